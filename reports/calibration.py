# %% tags=["parameters"]
sizes = curve = size_figure = power_figure = None
cases = case_figure = None
cells = design = None

# %%
import pandas as pd

from markovlab.report import page, wording

rates = pd.read_csv(sizes)
power = pd.read_csv(curve)
found = pd.read_csv(cases)
found["targeted"] = (found.measure == "difference") | (found.least != 0)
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


def target(case):
    if case.measure == "difference":
        return f"within {wording.number(case.most)} of 0"
    if not case.targeted:
        return "none: a yardstick"
    return f"at most {case.most:.1%}" if case.kind == "level" else f"at least {case.least:.1%}"


def result(case):
    write = "{:.1%}".format if case.measure == "rate" else wording.number
    if pd.isna(case.lower):
        return "" if pd.isna(case.value) else write(case.value)
    return f"{write(case.value)} ({write(case.lower)} to {write(case.upper)})"


def verdict(case):
    if not case.targeted:
        return ""
    word = "met" if case.met else "missed"
    return word if case.settled else f"{word}, within error" if telling else "too few runs"


def total(kind):
    part = found[found.kind == kind]
    return f"{(part.value * part.replicates).sum():,.0f} of {part.replicates.sum():,}"


runs, misses = found.replicates.max(), found[~found.met]
sure, met = misses[misses.settled], found.met[found.targeted]
telling = runs >= 100  # with fewer, one false alarm moves a rate by over a point

page.heading("Can the default analyses be trusted?", 1)
if telling:
    page.answer(
        f"The defaults meet {met.sum()} of their {len(met)} targets, over {runs:,} "
        "simulated experiments each."
        + f" They miss: {'; '.join(misses.case)}." * bool(len(misses))
        + f" Of those, {len(sure)} lie beyond Monte Carlo error." * bool(len(misses))
    )
else:
    page.answer(
        f"This run is too small to say: it has {runs} simulated experiments for each of "
        f"{len(found)} cases. Of the analyses, {found.failed.sum() or 'none'} failed, and of the "
        f"cases, {len(sure) or 'none'} missed a target beyond Monte Carlo error"
        + (f": {'; '.join(sure.case)}." if len(sure) else ".")
    )
    page.warn(
        f"So few runs show only that the analyses work and are not grossly wrong. A test that "
        f"rejects 20% of true hypotheses would raise no false alarm in {0.8**runs:.0%} of such "
        "runs, and a sound one can look bad by chance. The target calibration_heavy measures the "
        "rates, and docs/validation.md records them."
    )
page.say(
    f"All data here are simulated. Over all cases, {total('level')} runs raised a false alarm, "
    f"where 5% is nominal, and {total('coverage')} intervals held the truth, where 95% is."
)

# %% [markdown]
# ## Animals that differ, and models that are not quite right
#
# Each case simulates an experiment, with code that shares nothing with the models, and analyses it
# as a user would: with the default settings, but 199 draws, at the 5% level. A failed analysis
# counts against its case.
#
# Unless a case says otherwise, an animal takes 200 steps in two gamma states, with means 1 and 4
# and shapes 2 and 6, which it leaves with probabilities 0.15 and 0.10. Between animals each
# log-odds has sd 0.2, and the log of the speed, which scales both states, has sd 0.25. "All",
# "Transitions" and "Spread" name what the hypothesis holds equal.

# %%
page.picture(
    case_figure,
    "Rates with exact 95% Monte Carlo intervals. The line marks the nominal 5%. The cases that are "
    "differences, not rates, are in the table alone.",
)
listed = {
    "case": found.case,
    "kind": found.kind,
    "result (95% interval)": found.apply(result, axis="columns"),
    "target": found.apply(target, axis="columns"),
    "verdict": found.apply(verdict, axis="columns"),
    "χ²": found.chi2_rate,
    "runs": found.replicates,
    "failed": found.failed,
}
page.show(
    pd.DataFrame(listed).sort_values("kind", kind="stable"),
    "Every case. χ² is the share that the likelihood ratio of the same fits rejects by that limit. "
    "A verdict is within error if the interval reaches both sides of the target.",
    {"χ²": ".1%"},
    folded=not telling,
)
page.show(found[["case", "description"]], "What was simulated.", folded=True)
for case in found[found.failed > 0].itertuples():
    page.warn(f"{case.case}: {case.failed} failed. The first said: {case.first_error}")

# %%
page.heading("Short single series")
page.say(
    "The χ² law is a limit for long series. Series too short to cut into stretches are compared by "
    "a parametric bootstrap from the restricted fit. At the 5% level, χ² rejects "
    f"{span('chi2_size_05')} of true hypotheses in these {len(rates)} settings, and the default "
    f"test {span('size_05')}, over {replicates:,} replicates each."
)
if pd.isna(draws):
    page.warn(
        "In this light version fits start at the true values, and the replicates pool a few "
        "resamples each for one critical value. That estimates the level of the default test, but "
        "does not run it as a user would, and the intervals leave out the error of the critical "
        "value. The target calibration_heavy runs every test in full."
    )
else:
    page.say(
        f"Each replicate was searched and tested as a user's data are, with {draws} draws. The "
        f"Monte Carlo interval excludes 5% in {missed('chi2_size_05').sum()} settings for χ², and "
        f"in {missed('size_05').sum()} for the default test."
    )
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
page.heading("A power curve")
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
page.picture(power_figure, "Power of the default test at the 5% level, with its 95% interval.")
page.show(
    power[["individuals", "power", "lower", "upper"]],
    "The points of the curve.",
    dict.fromkeys(["power", "lower", "upper"], ".1%"),
)
