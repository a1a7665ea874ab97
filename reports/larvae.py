# %% tags=["parameters"]
fits = tests = printed_fits = printed_tests = figure4 = figure5 = simulated = None
population = population_models = population_each = population_figure = None
larva_ranking = best_tests = dwell_figure = choice = angles = None

# %%
import pandas as pd

from markovlab.io.write import read_written
from markovlab.report import page, ranking, wording

table1 = read_written(fits, text=["larva"])
table2 = read_written(tests, text=["larva_a", "larva_b"])
printed1, printed2 = pd.read_csv(printed_fits), pd.read_csv(printed_tests)


def rejected(table, column):
    hom, reg = (table[table.hypothesis == name][column].dropna() for name in ("hom", "reg"))
    return (
        f"{(hom <= 0.05).sum()} of {len(hom)} pairs differ overall, and "
        f"{(reg <= 0.05).sum()} of {len(reg)} in their transitions"
    )


page.heading("Do larvae move alike?", 1)
page.answer(
    f"Among the {len(table1)} larvae here, {rejected(table2, 'pvalue')}, at the 5% level. "
    f"Among the paper's three, {rejected(printed2, 'chi2_pvalue')}."
)
if angles:
    page.warn(
        f"Our Tables 1 and 2 come from the angles in {angles}. Figures 4 and 5 and the comparison "
        "of dishes use the larvae of Thoener and Schleyer (2021), which are not the paper's own."
    )
else:
    page.warn(
        "These larvae are not the paper's own. Its tracks could not be found, so its Tables 1 and "
        "2 cannot be recomputed. The method is the paper's; the numbers are not expected to be."
    )

# %% [markdown]
# This repeats Section 5 of Dannemann and Holzmann (2008) on *Drosophila* larvae filmed by Thoener
# and Schleyer (2021, doi:10.12751/g-node.5e1ifd). Positions during a collision are missing. The
# second part of this page compares the two dishes, and adds a model of step length and turning
# angle together. Both dishes were in one condition. A track is taken to be one larva, although two
# short ones may be the same.
#
# ## The tracks

# %%
page.picture(
    figure4, "Figure 4. The paths of the larvae, on one scale. Gaps are missing positions."
)
page.picture(figure5, "Figure 5. Speed against turning angle.")

# %% [markdown]
# ## Table 1: a fit for each larva
#
# The turning angles follow a hidden Markov model with two states and von Mises laws of one mean
# direction μ. State 1 has the lower concentration κ: the larva turns. In state 2 it runs. a₁₂ and
# a₂₁ are the chances of leaving each state in one interval. π₁ is the long-run share of state 1.

# %%
SYMBOLS = {
    "a12": "a₁₂",
    "a21": "a₂₁",
    "mean": "μ (rad)",
    "kappa1": "κ₁",
    "kappa2": "κ₂",
    "pi1": "π₁",
}
places = dict(zip(SYMBOLS.values(), [".2f", ".2f", ".4f", ".3f", ".2f", ".2f"], strict=True))
both = pd.concat([table1.assign(source="here"), printed1.assign(source="paper")])
page.show(
    both[["source", "larva", *SYMBOLS, "observations", "loglik"]].rename(columns=SYMBOLS),
    "Maximum likelihood estimates, here and as the paper prints them.",
    places | {"observations": ".0f", "loglik": ".3f"},
    folded=False,
)
for row in table1[table1.loglik.isna()].itertuples():
    page.warn(f"{row.larva} could not be fitted. {row.note}")
for row in table1[table1.converged.eq(False)].itertuples():
    page.warn(f"The fit to {row.larva} did not converge.")

# %% [markdown]
# ## Table 2: a test for each pair
#
# The hypothesis *hom* is that all five parameters are equal, and *reg* that the two transition
# probabilities are. The paper takes its p-values from χ². The calibrated p-value does not rely on
# that limit: the parametric bootstrap simulates the same statistic from the restricted fit. Both
# trust the model, unlike the default of `compare`, which compares stretches of the two series by a
# statistic z. Neither is adjusted for the number of pairs.

# %%
NAMES = {"larva_a": "larva", "larva_b": "against", "chi2_pvalue": "p (χ²)"}
CALIBRATED = {"z": "z", "pvalue": "p (calibrated)", "mc_error": "Monte Carlo error"}
TEST_FORMATS = {"statistic": ".2f", "df": ".0f", "Monte Carlo error": ".3f"}
TEST_FORMATS |= dict.fromkeys(["p (χ²)", "p (calibrated)"], page.pvalue)
both = pd.concat([table2.assign(source="here"), printed2.assign(source="paper")])
columns = ["larva_a", "larva_b", "hypothesis", "statistic", "df", "chi2_pvalue", *CALIBRATED]
page.show(
    both.filter(["source", *columns, "calibration"]).rename(columns=NAMES | CALIBRATED),
    "Likelihood-ratio tests, here and as the paper prints them.",
    TEST_FORMATS,
)
for row in table2[table2.statistic.isna()].itertuples():
    page.warn(f"{row.larva_a} and {row.larva_b} could not be compared. {row.note}")


# %%
shares, pvalues = printed1.pi1_agrees, printed2.pvalue_agrees
page.heading("What can be checked of the paper's own larvae")
page.say(
    "π₁ follows from a₁₂ and a₂₁, and each p-value from its statistic. Given that a printed number "
    f"may have been rounded or cut short, {shares.sum()} of {len(shares)} printed values of π₁ "
    f"agree with ours, and {pvalues.sum()} of {len(pvalues)} p-values."
    + "".join(
        f" For larvae {row.larva_a} and {row.larva_b}, the statistic {row.statistic:.2f} gives "
        f"{row.pvalue_recomputed:.4f}, where the paper prints {row.chi2_pvalue:.3f}."
        for row in printed2[~pvalues].itertuples()
    )
)
stationary = {"pi1": "π₁ printed", "pi1_recomputed": "recomputed"}
stationary |= {"pi1_lowest": "lowest possible", "pi1_highest": "highest possible"}
page.show(
    printed1[["larva", *stationary]].rename(columns=stationary),
    "π₁ from the printed transition probabilities, and the range that their printed digits allow.",
    {"π₁ printed": ".2f"},
)
page.say(
    f"We also simulated {printed2.replicates.max():,} pairs of three-minute series at the printed "
    f"estimates, for each test. Of the {len(printed2)} printed statistics, "
    f"{printed2.percentile.between(0.025, 0.975).sum()} lie in the central 95% of the simulated "
    "ones. This is a check of plausibility, not a test: the printed estimates already differ by "
    "their own sampling error, and the simulation adds that error again, so its statistics tend to "
    "be the larger."
    + f" {printed2.failed.sum():,} replicates failed."
    * bool(printed2.failed.sum())
)
page.picture(simulated, "The printed statistics among those simulated at the printed estimates.")
checks = {"chi2_pvalue": "p printed", "pvalue_recomputed": "p recomputed"}
checks |= {
    "simulated_025": "simulated 2.5%",
    "simulated_median": "median",
    "simulated_975": "97.5%",
}
page.show(
    printed2[[*columns[:4], *checks, "percentile"]].rename(columns=NAMES | checks),
    "The paper's Table 2, checked. The percentile is the share of simulated statistics below it.",
    {"statistic": ".2f", "p printed": ".3f", "p recomputed": ".4f", "percentile": ".0%"},
)

# %% [markdown]
# ## All the larvae: pooled, or as a population
#
# Steps follow gamma laws here, beside the von Mises angles. State 1 has the shorter steps: the
# larva turns. The *pooled* fit is the paper's likelihood, in which all larvae share their
# parameters. In the *mixed* fit, the default, each larva has its own, drawn around those of a
# typical larva, and the law of the first state is estimated. Where animals differ much, a pooled
# fit can use its states to tell animals apart, which lengthens its bouts. A fit to each larva alone
# is noisy, but free of that fault.


# %%
def with_interval(row, model):
    values = (wording.number(row[model + end]) for end in ("", "_lower", "_upper"))
    return "{} ({} to {})".format(*values)


estimates = pd.read_csv(population)
models = pd.read_csv(population_models).set_index("model")
alone = pd.read_csv(population_each).query("parameter == 'dwell[1]'").alone
bout = estimates.set_index("parameter").loc["dwell[1]"]
page.answer(
    f"A turning bout lasts {bout.mixed:.1f} steps by the mixed fit and {bout.pooled:.1f} by the "
    f"pooled fit, against a median of {bout.own_median:.1f} in the larvae's own fits. AIC prefers "
    f"the {models.aic.idxmin()} model, by {models.aic.max() - models.aic.min():,.0f}."
)
page.picture(
    population_figure,
    f"The {len(alone)} larvae, of which {alone.count()} could be fitted alone. A grey line joins a "
    "larva's own fit to its estimate in the mixed model, which borrows from the other larvae.",
)
side_by_side = {
    "parameter": estimates.parameter,
    **{model: estimates.apply(with_interval, axis=1, model=model) for model in models.index},
    "spread": estimates.spread,
    "median of own fits": estimates.own_median,
}
page.show(
    pd.DataFrame(side_by_side),
    "Estimates with 95% intervals, whose unit is the larva. dwell is the mean bout in steps. The "
    "spread is the mixed model's sd between larvae: of log-odds for a, in radians for the mean "
    "direction, and otherwise of logs.",
)
page.show(
    models[["loglik", "aic"]].reset_index().set_axis(["model", "log-likelihood", "AIC"], axis=1),
    "The mixed model's likelihood is marginal, over the larvae's own parameters.",
    dict.fromkeys(["log-likelihood", "AIC"], ".1f"),
)
page.bullets(f"The {model} fit: {note}" for model, note in models.note.dropna().items())
for model in models.index[~models.converged]:
    page.warn(f"The {model} fit did not converge.")

# %% [markdown]
# ## Which model predicts new larvae?
#
# Each model of steps and angles is fitted without some of the larvae, and scored on those. The
# *plain* model is the pooled one above, and every model pools the larvae unless it is called
# *mixed*. In an *autoregressive* one, the mean and sd of a step are powers of the step before
# (plus 0.01 mm), a form that was fixed beforehand. In a *semi-Markov* one, the length of a bout has
# a law of its own. Larvae are held out, not dishes, so the answer is about new larvae of these
# two dishes.

# %%
ranked = pd.read_csv(larva_ranking)
best, lagged = ranked.iloc[0], ranked[ranked.lagged].dropna(subset="loglik")
under = read_written(best_tests, text=["larva_a", "larva_b"])


def on_gaps():
    """What the scoring of the first step after a gap does to the answer, and why."""
    if lagged.empty:
        return "", ""
    said = (
        "The first step of a track, or after a gap, is scored for no model. One without a lag "
        "still learns the larva's state and parameters from it, which favours such models"
    )
    if best.lagged:
        return "", f"{said}, and the best model wins despite that."
    rival, gain = lagged.iloc[0], best.loglik - best.loglik_without_first_steps
    lead, margin = -rival.difference - gain, rival.upper - rival.difference
    doubt = f" But the data do not firmly separate it from “{rival.model}”."
    return doubt * bool(abs(lead) <= margin), (
        f"{said}. Denied those steps, “{best.model}” leads “{rival.model}” by {lead:,.1f} and not "
        f"{-rival.difference:,.1f}, which is {'beyond' if abs(lead) > margin else 'within'} the "
        f"95% margin of {margin:,.1f}."
    )


def differing(table, column):
    return (table[column] <= 0.05).groupby(table.hypothesis).mean().to_dict()


def conclusion():
    ours, theirs = differing(under, "pvalue"), differing(printed2, "chi2_pvalue")
    hom, reg = ("the same" if ours[x] == theirs[x] else "different" for x in ("hom", "reg"))
    close = under[(under.pvalue - 0.05).abs() <= 2 * under.mc_error]
    said = (
        f"Under “{best.model}”, {rejected(under, 'pvalue')}, at the 5% level. In the paper, "
        f"{rejected(printed2, 'chi2_pvalue')}. So the share of pairs is {hom} overall, and {reg} "
        "for the transitions. These are other larvae and another model, so that neither "
        "confirms nor refutes the paper's own result."
    )
    if close.empty:
        return said
    listed = wording.joined(list(close.pvalue.map(page.pvalue)))
    return f"{said} Within two Monte Carlo errors of 0.05, and so in doubt: p = {listed}."


doubt, gaps = on_gaps()
page.answer(f"Of the {len(ranked)} models, “{best.model}” scores highest on new larvae.{doubt}")
page.say(f"{ranking.verdict(ranked)} {gaps}")
page.show(
    ranking.shown(ranked),
    f"{ranking.CAPTION} The dwell law of a semi-Markov model is a shifted "
    f"{wording.family_in_words(choice['dwell'])}.",
    ranking.FORMATS,
)
page.picture(
    dwell_figure,
    f"The bouts of all the larvae under “{best.model}”. A row is one step. If the model's dwell "
    "law is right, the bars follow the dashed line.",
)
page.heading("Does the paper's pattern recur under the best model?", 3)
page.answer(conclusion())
page.show(
    under.filter([*columns, "calibration"]).rename(columns=NAMES | CALIBRATED),
    f"Table 2 again, with the states and laws of “{best.model}”. Each larva of a pair has its own "
    "parameters, so nothing is left to mix. Unlike the paper's tests, these use the steps too. No "
    "p-value is adjusted for the number of pairs.",
    TEST_FORMATS,
)
for note, noted in under.groupby("note", sort=False):
    pairs = (noted.larva_a + " against " + noted.larva_b).unique()
    page.warn(f"{wording.joined(list(pairs))}. {note}")
