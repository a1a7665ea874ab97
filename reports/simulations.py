# %% tags=["parameters"]
sizes = figure1 = figure2 = figure3 = grid_hom = grid_reg = extra = overview = None
seed = None

# %%
import pandas as pd

from markovlab.report import page

cells = pd.read_csv(sizes)
grid = cells[cells.part == "grid"]
first = grid.iloc[0]


def span(part):
    return f"{part.size_05.min():.1%} to {part.size_05.max():.1%}"


def show(part, caption, leading):
    interval = [
        f"{a:.3f} to {b:.3f}" for a, b in zip(part.size_05_lower, part.size_05_upper, strict=True)
    ]
    rates = {"size_10": "10%", "size_05": "5%", "interval": "95% interval at 5%", "size_01": "1%"}
    columns = [*leading, "df", *rates, "repaired", "boundary", "failed"]
    formats = dict.fromkeys(["10%", "5%", "1%"], ".3f") | dict.fromkeys(SETTING[1:], "g")
    page.show(part.assign(interval=interval)[columns].rename(columns=rates), caption, formats)


SETTING = ["family", "theta1", "theta2", "a12", "a21"]
paper = grid[(grid[SETTING] == first[SETTING]).all(axis="columns")]
longest, shortest = (grid[grid.n1 == n] for n in (grid.n1.max(), grid.n1.min()))

page.heading("Does the χ² test hold its level?", 1)
page.answer(
    f"In the paper's main setting, the test rejects {span(paper)} of true hypotheses at the 5% "
    f"level. Over all {len(grid)} cells it rejects {span(shortest)} with {grid.n1.min()} "
    f"observations a sample, and {span(longest)} with {grid.n1.max()}."
)
page.say(
    "This repeats Section 4 of Dannemann and Holzmann (2008). All data here are simulated, from "
    "two-state hidden Markov models for which the hypothesis is true. As in the paper, each chain "
    "starts in its stationary law, each fit starts at the truth, and normal laws have a known "
    f"standard deviation of 1. Each cell of the grid has {first.replicates:,} replicates, and the "
    f"seed is {seed}. The front page adds replicates to a cell where a verdict needs them, so its "
    "rates may differ from these within Monte Carlo error."
)

# %% [markdown]
# ## The paper's figures
#
# A P-P plot shows, for each probability, how often the statistic is at most that quantile of χ².
# A curve below the diagonal means that the test rejects too often. The lower row magnifies the gap.
# Were χ² exact, each point would lie in the grey band 95% of the time.

# %%
setting = (
    f"{first.family.capitalize()} emissions with means {first.theta1:g} and {first.theta2:g}; "
    f"a₁₂ = {first.a12:g}, a₂₁ = {first.a21:g}."
)
unequal = cells[cells.part == "unequal"]
page.picture(figure1, f"Figure 1. Equal parameters (hom). {setting}")
page.picture(figure2, "Figure 2. Equal transitions (reg), in the same setting.")
page.picture(
    figure3,
    f"Figure 3. Equal parameters at unequal lengths, with {unequal.replicates.max():,} replicates.",
)
show(pd.concat([paper, unequal]), "Rejection rates in Figures 1 to 3.", ["hypothesis", "n1", "n2"])

# %% [markdown]
# ## The whole grid
#
# The paper describes these cells in words, without figures.

# %%
page.picture(overview, "Rejection rates at the 5% level, with exact 95% Monte Carlo intervals.")
page.picture(grid_hom, "P-P plots for equal parameters, with the pointwise 95% band in grey.")
page.picture(grid_reg, "P-P plots for equal transitions.")
show(grid, "Rejection rates in every cell of the grid.", [*SETTING, "hypothesis", "n1"])

# %%
beyond = cells[cells.part == "extra"]
if len(beyond):
    page.heading("Beyond the paper's simulations")
    page.say(
        "Theorem 1 also covers samples of different families and nonlinear restrictions, and the "
        f"authors note that it extends to more than two samples. These cells reject {span(beyond)} "
        "at the 5% level."
    )
    page.picture(extra, "P-P plots of the extra cells.")
    show(beyond, "Rejection rates in the extra cells.", ["cell", "hypothesis", "n1"])

# %%
total = cells[["replicates", "repaired", "boundary", "failed"]].sum()
page.heading("What became of every replicate")
page.bullets(
    [
        f"{total.replicates:,} were run. One fails if a fit does not converge, or if its statistic "
        "is still negative after repair.",
        f"{total.repaired:,} were repaired: the restricted fit beat a free one, which was then "
        "restarted from it.",
        f"{total.boundary:,} had an estimate on the boundary, which becomes rare as the series "
        "grow. They are kept in the rates.",
        f"{total.failed:,} failed, at most {cells.failed.max():,} in one cell. They are left out "
        "of the rates."
        if total.failed
        else "None failed.",
    ]
)
