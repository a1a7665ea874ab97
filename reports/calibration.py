# %% tags=["parameters"]
sizes = curve = size_figure = power_figure = None
cells = design = None

# %%
import pandas as pd

from markovlab.report import page

rates = pd.read_csv(sizes)
power = pd.read_csv(curve)
replicates, draws = rates.replicates.max(), rates.draws.max()


def span(column):
    return f"{rates[column].min():.1%} to {rates[column].max():.1%}"


def missed(column):
    return (rates[f"{column}_lower"] > 0.05) | (rates[f"{column}_upper"] < 0.05)


def with_interval(row, column):
    return "{:.1%} ({:.1%} to {:.1%})".format(
        *(row[column + end] for end in ("", "_lower", "_upper"))
    )


def describe(samples):
    laws = [
        "{}, means {:g} and {:g}, a₁₂ = {:g}, a₂₁ = {:g}, n = {}".format(
            sample["family"], *sample["theta"], *sample["transitions"], sample["n"]
        )
        for sample in samples
    ]
    return "; against ".join(dict.fromkeys(laws))


page.heading("Which p-values can be trusted?", 1)
page.answer(
    f"At the 5% level, χ² rejects {span('chi2_size_05')} of true hypotheses in these {len(rates)} "
    f"settings, and the calibrated test {span('size_05')}."
)
page.say(
    f"All data here are simulated, with {replicates:,} replicates of each setting. A rate near 5% "
    f"has a standard error of {100 * (0.05 * 0.95 / replicates) ** 0.5:.1f} percentage points."
)
if pd.isna(draws):
    page.warn(
        "This is the light version of the study. Fits start at the true values, and the replicates "
        "pool a few resamples each for one critical value. That estimates the level of the "
        "calibrated test, but does not run it as a user would, and the intervals leave out the "
        "error of the critical value. The target calibration_heavy runs every test in full."
    )
else:
    page.say(
        f"Each replicate was searched and tested as a user's data are, with {draws} draws. The "
        f"Monte Carlo interval excludes 5% in {missed('chi2_size_05').sum()} settings for χ², and "
        f"in {missed('size_05').sum()} for the calibrated test."
    )

# %% [markdown]
# ## The level
#
# The χ² law is a limit for long series, and it takes all the individuals of a group to share their
# parameters. The default test needs neither. It compares single series by a parametric bootstrap
# from the restricted fit. For groups it resamples whole individuals, so that their differences are
# part of the noise.

# %%
page.picture(size_figure, "Rejection rates, with 95% Monte Carlo intervals.")
summary = {
    "setting": rates.cell,
    "χ²": rates.apply(with_interval, axis="columns", column="chi2_size_05"),
    "calibrated": rates.apply(with_interval, axis="columns", column="size_05"),
    **rates[["repaired", "boundary", "failed"]],
}
page.show(pd.DataFrame(summary), "Rejection rates at the 5% level, and counts of replicates.")
settings = [
    {
        "setting": name,
        "equal": {"hom": "all", "reg": "transitions"}.get(cell["hypothesis"], cell["hypothesis"]),
        "spread": cell["spread"],
        "model": describe(cell["samples"]),
    }
    for name, cell in cells.items()
]
caption = "What was simulated. The spread is the sd between individuals, on the working scale."
page.show(pd.DataFrame(settings), caption, {"spread": "g"}, folded=True)

# %%
page.heading("The power")
enough = power[power.power >= 0.8].individuals
page.say(
    f"Two groups differ as follows: {describe(design['samples'])}. Their individuals vary with a "
    f"spread of {design['spread']:g}. "
    + (
        f"Of the sizes tried, {enough.min()} individuals a group is the first with 80% power."
        if len(enough)
        else f"With up to {power.individuals.max()} individuals a group, the power stays under 80%."
    )
)
page.picture(power_figure, "Power of the calibrated test at the 5% level, with its 95% interval.")
page.show(
    power[["individuals", "power", "lower", "upper"]],
    "The points of the curve.",
    dict.fromkeys(["power", "lower", "upper"], ".1%"),
)
