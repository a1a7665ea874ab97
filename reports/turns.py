# %% tags=["parameters"]
orders = None
fits = None
tests = None
mixture_orders = None
mixture_fits = None
mixture_tests = None
plot = None
straight = None
seed = None

# %%
from markovlab.io.write import read_written
from markovlab.report import page, wording


def differ(test):
    word = "differ" if test.pvalue <= 0.05 else "do not clearly differ"
    return f"{word} ({wording.p_equals(test.pvalue)})"


def read_estimates(path):
    return read_written(path, text=["sample"]).rename(columns={"note": "interval by"})


choices = read_written(orders, text=["sample"])
results = read_written(tests, text=["comparison"])
pooled = choices[choices["sample"] == choices["sample"][0]].set_index("order")
among, pairs, parts = results.iloc[0], results.iloc[1:], read_written(mixture_tests)
mixtures = read_written(mixture_orders, text=["sample"])
everyone = choices["sample"][0]
rivals = mixtures[mixtures["sample"] == everyone].set_index("order").bic
said = [
    f"Over all larvae, BIC chooses order {among['order']} among free chains. In that chain the "
    f"larvae {differ(among)}, and {(pairs.pvalue <= 0.05).sum()} of {len(pairs)} comparisons of "
    "two dishes or two larvae reject equality at the 5% level."
]
if len(rivals):
    gain = pooled.bic.min() - rivals.min()
    said.append(
        f"A mixture chain of order {rivals.idxmin()} does {'better' if gain > 0 else 'worse'} "
        f"than that chain, by {abs(gain):.1f} in BIC."
    )
if len(parts):
    said.append(f"In the mixture chain, the dishes {differ(parts.iloc[0])}.")

page.heading("The larvae's turns as a Markov chain", 1)
page.answer(" ".join(said))
page.say(
    "This puts the second paper's model to the first paper's question. The tracks are those of "
    "Thoener and Schleyer (2021, doi:10.12751/g-node.5e1ifd), not the first paper's own, and "
    "both dishes were in one condition. Each "
    f"second's turning angle is called straight within {straight:g}° of no turn, and otherwise "
    "left (anticlockwise in the tracker's coordinates) or right. Nothing is counted across a "
    f"missing angle or two larvae. The seed is {seed}."
)

# %% [markdown]
# ## The order
#
# All orders are fitted to the same turns. Each row tests the order below against its own. Where
# counts are sparse, the p-value comes from shuffling. Pooling larvae that differ would itself raise
# the order, since a longer past tells more about which larva it is. So in the rows for all larvae,
# each may have its own chain: the statistic adds up the larvae's own, and so is not twice the gain
# in the log-likelihood shown. Single larvae are shown as well.

# %%
best = choices.groupby("sample").bic.transform("min") == choices.bic
names = {
    "aic": "AIC",
    "bic": "BIC",
    "chi2_pvalue": "χ² p",
    "pvalue": "p",
    "mc_error": "its Monte Carlo se",
}
formats = dict.fromkeys(["loglik", "AIC", "BIC", "statistic"], ".1f") | {"df": ".0f"}
formats |= {"χ² p": page.pvalue, "p": page.pvalue, "its Monte Carlo se": ".3f"}
hidden = ["mc_error", "note", "observations", "calibration", "fit", "shared_statistic"]
shown = choices.drop(columns=hidden, errors="ignore").rename(columns=names)
page.show(
    shown.assign(chosen=best.map({True: "✓", False: ""})),
    "Order selection; the least BIC is ticked. All the larvae together have "
    f"{pooled.observations.iloc[0]:,} turns.",
    formats,
)

# %%
page.heading("The fitted chains")
page.picture(
    plot,
    "Transition probabilities with 95% intervals, the older turn first. Those for all larvae allow "
    "for the differences between them.",
)
page.show(read_estimates(fits), "Every estimate.", folded=True)

# %% [markdown]
# ## Do they differ?
#
# The hypothesis is that all transition probabilities are equal. Two dishes are compared by
# permuting whole larvae, because χ² treats every turn as independent evidence about its dish. The
# p-values are not adjusted for the number of comparisons.

# %%
page.show(results.drop(columns="order").rename(columns=names), "Likelihood-ratio tests.", formats)

# %% [markdown]
# ## A longer memory with fewer parameters
#
# Each further order triples the parameters of a free chain. In Raftery's mixture chain it adds one:
# a lag is drawn by its weight, and the next turn follows the turn that far back, by one transition
# matrix for all lags.

# %%
if len(mixtures):
    least = mixtures["sample"].map(choices.groupby("sample").bic.min())
    page.show(
        mixtures.rename(columns=names).assign(**{"less the best free BIC": mixtures.bic - least}),
        "Mixture chains on the same turns as the free chains. A negative last column favours the "
        "mixture.",
        formats | {"less the best free BIC": "+.1f"},
    )
estimates = read_estimates(mixture_fits)
weights = estimates.pop("kind") == "weights"
page.show(
    estimates[weights],
    "The weight of each lag, in seconds, with 95% intervals. These fits pool the larvae, so "
    "lasting differences between them also add weight to the older lags.",
    dict.fromkeys(["estimate", "se", "lower", "upper"], ".3f"),
)
page.show(estimates[~weights], "The mixture chains' matrices and shares of turns.", folded=True)
if len(parts):
    page.show(
        parts.rename(columns=names),
        "Do the dishes differ in the weights, or in the matrix? Here p takes the larva as its "
        "unit, and χ² ignores their differences. Neither is adjusted for the other tests.",
        formats,
    )
