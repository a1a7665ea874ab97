# %% tags=["parameters"]
variances = None
terms = None
curves = None
study = None
times = None
efficiency = None
table1 = None
table2 = None
delta = None
seed = None

# %%
import pandas as pd

from markovlab.papers import printed
from markovlab.report import page, wording

cells = pd.read_csv(variances)
quasi = cells[cells.estimator.str.startswith("QL")]
ratio = (quasi.published / quasi.variance).dropna()

page.heading("How much does quasi-likelihood lose?", 1)
kept = quasi.groupby("estimator", sort=False).efficiency.min()
ranges = (f"{low:.2%} for {name}" for name, low in kept.items())
said = [
    "At the tabulated values of θ, the efficiency relative to maximum likelihood is at least "
    f"{wording.joined(list(ranges))}."
]
full = cells[cells.estimator == "ML"].dropna(subset="published")
if len(full) and printed.agrees(full.published, 2, full.variance, full.variance).all():
    said.append("The paper's ML variances are reproduced.")
if len(ratio):
    said.append(f"The printed QL variances are up to {ratio.max():.0f} times the exact ones.")
page.answer(" ".join(said))
page.say(
    "This repeats Example 1 of Mohammadpour, Nematollahi and Yaripour (2017): a binary chain of "
    "order 2, where a 1 follows i, j with probability i θ(1 − θ) + j (1 − θ)/2 + δ, and δ = "
    f"{delta:g}. ML is maximum likelihood. QLk multiplies the stationary probabilities of runs of "
    "k symbols. PL, which the paper mentions but does not evaluate, multiplies the probabilities "
    f"of each symbol given its neighbours. All data here are simulated, with the seed {seed}."
)
page.picture(efficiency, "Exact asymptotic efficiency of each estimator, relative to ML.")

# %%
page.heading("Table 1: asymptotic variances")
gaps = ((cells.simulated - cells.variance) / cells.simulated_se).abs()
page.say(
    "The exact values sum the covariances of the score with the chain's fundamental matrix, so "
    f"no sum is cut short. The simulated ones are n times the variance of {cells.replicates[0]:,} "
    f"estimates from chains of length n = {cells.n[0]:,}, searched over −0.1 to 1.1 so that no "
    f"bound trims them. Of the {len(cells)}, {(gaps < 2).sum()} are within two standard errors of "
    f"the exact value, and the furthest is {gaps.max():.1f} away."
)
page.picture(table1, "The variances, on a logarithmic scale. The paper prints none for PL.")
names = {"theta": "θ", "variance": "exact", "simulated_se": "its se", "published": "printed"}
page.show(
    cells[["theta", "estimator", "variance", "simulated", "simulated_se", "published"]].rename(
        columns=names
    ),
    "Table 1, three ways.",
    {"θ": "g", "exact": ".4f", "simulated": ".2f", "its se": ".2f", "printed": ".2f"},
)

# %% [markdown]
# ## Theorem 1, term by term
#
# The theorem gives the variance of QLk as Jₖ⁻¹ Kₖ Jₖ⁻¹. Its Kₖ lacks three covariances, each with
# its transpose: **K0**, a pair with the next pair; **R0**, a triple with its own last pair, times
# k − 2; and **N**, a state with later pairs. The first-order result has no such terms. The
# derivation is in `docs/formulas.md`.

# %%
parts = pd.read_csv(terms).rename(columns={"theta": "θ"})
page.show(
    parts,
    "The eight printed terms, then the three omitted.",
    dict.fromkeys(parts, ".4f") | {"θ": "g"},
)
best = quasi.variance * quasi.efficiency
page.say(
    f"Summed as printed, the theorem puts {(quasi.theorem_printed < best).sum()} of {len(quasi)} "
    "QL variances below that of ML, which is the least possible. With the three terms added, it "
    "differs from the exact value by at most "
    f"{(quasi.theorem_corrected - quasi.variance).abs().max():.0e}."
)
names |= {
    "theorem_printed": "theorem as printed",
    "theorem_corrected": "corrected",
    "published": "Table 1",
}
sums = quasi.assign(ML=best)[
    ["theta", "estimator", "ML", "theorem_printed", "theorem_corrected", "variance", "published"]
]
sums = sums.rename(columns=names)
formats = dict.fromkeys(sums.columns[2:], ".4f") | {"θ": "g", "Table 1": ".2f"}
page.show(sums, "The theorem's variance, as printed and as corrected.", formats, folded=True)

# %%
runs = pd.read_csv(study)


def wide(table, values):
    spread = table.assign(value=values).pivot(
        index=["theta", "n"], columns="estimator", values="value"
    )
    return spread[table.estimator.unique()].reset_index().rename(columns={"theta": "θ"})


page.heading("Table 2: short chains")
against = runs[runs.estimator != "ML"]
relative_error = against.rmse / (against.rmse**2 - against.excess_mse) ** 0.5
page.say(
    f"Each cell has {runs.replicates[0]:,} chains, the same for every estimator, and each "
    f"estimate is the global maximum over 0 ≤ θ ≤ 1. Up to {runs.on_bound.max():.0%} of them lie "
    f"on a bound. The other estimators have {relative_error.min():.2f} to "
    f"{relative_error.max():.2f} times the root mean squared error of ML. Our copy of the paper "
    "lacks the body of its Table 2, so there are no printed values to set beside these."
)
text = [f"{mean:.3f} ({sd:.3f})" for mean, sd in zip(runs["mean"], runs.sd, strict=True)]
page.show(wide(runs, text), "Mean (standard deviation) of the estimates.", {"θ": "g"})
page.picture(table2, "Root mean squared error relative to ML, with 95% Monte Carlo intervals.")

# %%
clock = pd.read_csv(times)
each = wide(clock, clock.cpu_seconds / runs.replicates[0] * 1e6)
relative = each[list(quasi.estimator.unique())].div(each.ML, axis=0).median()
page.heading("Computing time", 3)
page.say(
    "The paper reports that QL is cheaper than ML, and that its cost rises with k. Those are times "
    "of the authors' program, which ours can neither confirm nor refute. In ours, every estimator "
    "needs the stationary law and one pass to count the symbols, and from k = 3 on, k is only a "
    "weight in the same sum. In the median cell, the time relative to ML is "
    + wording.joined([f"{value:.2f} for {name}" for name, value in relative.items()])
    + "."
)
formats = dict.fromkeys(each.columns[2:], ".1f") | {"θ": "g"}
page.show(
    each,
    "CPU microseconds for each estimate, counting included; the fastest of three runs.",
    formats,
)
