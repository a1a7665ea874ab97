# %% tags=["parameters"]
orders = None
fits = None
tests = None
plot = None
straight = None
seed = None

# %%
from markovlab.io.write import read_written
from markovlab.report import page

choices = read_written(orders, text=["sample"])
results = read_written(tests, text=["comparison"])
pooled = choices[choices["sample"] == choices["sample"][0]].set_index("order")
among, pairs = results.iloc[0], results.iloc[1:]

page.heading("The larvae's turns as a Markov chain", 1)
page.answer(
    f"Over all larvae, BIC chooses a chain of order {among['order']}. The larvae "
    f"{'differ' if among.pvalue <= 0.05 else 'do not clearly differ'} from one another in it "
    f"(p-value {page.pvalue(among.pvalue)}), and {(pairs.pvalue <= 0.05).sum()} of the "
    f"{len(pairs)} further comparisons below reject equality at the 5% level."
)
page.say(
    "This puts the second paper's model to the first paper's question. The tracks are those of "
    "Thoener and Schleyer (2021, doi:10.12751/g-node.5e1ifd), not the first paper's own. Each "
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
# each may have its own chain. Single larvae are shown as well.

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
page.show(read_written(fits, text=["sample"]), "Every estimate.", folded=True)

# %% [markdown]
# ## Do they differ?
#
# The hypothesis is that all transition probabilities are equal. Two dishes are compared by
# permuting whole larvae, because χ² treats every turn as independent evidence about its dish. The
# p-values are not adjusted for the number of comparisons.

# %%
page.show(results.drop(columns="order").rename(columns=names), "Likelihood-ratio tests.", formats)
