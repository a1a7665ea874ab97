"""A study's methods, as a paragraph for a paper. It says what was done, not what was asked for."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import pandas as pd

from markovlab.core.specs import POOLED
from markovlab.report.results import ModelResults
from markovlab.report.wording import joined, lowered, model_in_words, sources
from markovlab.study.levels import percent
from markovlab.tracks import thresholds

MOST_LISTED = 10
ADJUSTMENTS = {"holm": "Holm's method", "bh": "the method of Benjamini and Hochberg"}


def methods(
    study: dict[str, Any],
    facts: dict[str, Any],
    models: list[ModelResults],
    seed: int,
    ranked: bool = False,
) -> str:
    said = list(_data(study, facts, models[0].animals))
    for model in models:
        said += _fits(model)
    if ranked:
        said.append(
            "Models of the same streams were ranked within each group by their cross-validated "
            "log-likelihood."
        )
    said += _tests(study, pd.concat([model.tests for model in models]))
    if "design" in study:
        said += _design(study["design"], models[0])
    for model in models:
        said += _equivalence(model)
    level = percent(study["level"])
    if models[0].groups["animals"].max() > 1:
        said.append(f"The {level} intervals allow for differences between animals, by a jackknife.")
        said.append("They are not adjusted for their number.")
    said.append(f"The significance level was {percent(models[0].alpha)}.")
    if any(model.hidden and len(model.shares) for model in models):
        said.append(
            "Time budgets were also compared on common states, from one fit to all the animals "
            "pooled, with Welch's intervals."
        )
    return " ".join([*said, f"We used markovlab {version('markovlab')}, with the seed {seed}."])


def _data(study: dict[str, Any], facts: dict[str, Any], animals: pd.DataFrame) -> Iterator[str]:
    counts = animals[animals["used"]].groupby("group", sort=False).size()
    sizes = f" ({', '.join(f'{name}: {n}' for name, n in counts.items())})" * (len(counts) > 1)
    if len(counts) > MOST_LISTED:
        sizes = f" in {len(counts)} groups of {counts.min()} to {counts.max()}"
    total = animals.loc[animals["used"], "id"].nunique()
    simulated = "simulated " * study["simulated"]
    yield f"We analysed {total} {simulated}animal{'s' * (total > 1)}{sizes}."
    if dropped := (~animals["used"]).sum():
        yield f"A further {dropped} gave no usable data."
    if study["data"]["exclude"]:
        yield f"We excluded {joined(study['data']['exclude'])} beforehand."
    interval, unit = facts["interval"], facts["units"].get("time")
    every = f" at intervals of {interval:g}{f' {unit}' if unit else ''}" if interval else ""
    if not study["data"]["values"]:
        yield from _cleaning(study["data"], facts.get("faults", {}))
        yield f"Positions{every} gave step lengths and turning angles, without interpolation."
    elif every:
        yield f"Values were taken{every}."


def _cleaning(data: dict[str, Any], faults: dict[str, int]) -> Iterator[str]:
    count = {name: faults.get(name, 0) for name in ("placeholders", "outliers", "jumps")}
    clean, limit = data.get("clean", True), data.get("max_speed")
    if clean:
        yield (
            "Positions that were a tracker's placeholder, such as (0, 0), were taken as missing "
            f"({count['placeholders']:,} in all)."
        )
    if clean or limit:
        times = f"{thresholds.TOO_FAST:g} times as fast as"
        back = f"{times} the {100 * thresholds.FAST:g}th percentile of the other moves"
        lone = f"{times} the fastest {percent(thresholds.FASTEST_SHARE)} of moves"
        if limit:
            back = lone = f"a speed of {limit:g}"
        yield (
            f"Where a track leapt away and back within {thresholds.RETURN_ROWS} positions, at over "
            f"{back}, the positions between were taken as missing ({count['outliers']:,}). No step "
            f"was drawn across a jump with no return, at over {lone} ({count['jumps']:,})."
        )
    else:
        yield "The tracks were not cleaned of tracking faults."
    if zone := data.get("within"):
        yield f"Positions outside the zone {zone} were taken as missing."


def _design(design: dict[str, Any], model: ModelResults) -> Iterator[str]:
    nesting = " within ".join(["animals", *reversed(design["blocks"])])
    yield (
        f"The design was {design['formula']}{f', with {nesting}' * bool(design['blocks'])}. Each "
        "cell had its own fit, and the jackknife pseudo-values of each quantity, on the scale of "
        "its link, were regressed on the design, with main effects averaged equally over the other "
        "factors (type III). Each term was tested on the largest units in which it was constant, "
        "by the largest Welch statistic over its contrasts and quantities (Westfall and Young's "
        "max-T), whose null distribution came from resampling those units."
    )
    yield from (text for code, text in model.design["notes"] if code == "unit")


def _equivalence(model: ModelResults) -> Iterator[str]:
    if model.equivalence.empty:
        return
    if isinstance(margin := model.spec["margin"], dict):
        labels = {model.labels[name]: size for name, size in margin.items()}
        limits = joined(f"{size * x.factor:g} in {lowered(str(x))}" for x, size in labels.items())
    else:
        limits = (
            f"a factor of {1 + margin:g} in each tested parameter (for a normal mean or a "
            f"direction, {margin:g} of its state's sd)"
        )
    several = model.equivalence[["a", "b"]].drop_duplicates().shape[0] > 1
    yield (
        "Equivalence was tested by Schuirmann's two one-sided tests of every quantity, with a "
        f"margin of {limits}{', and adjusted for the pairs as the other p-values were' * several}."
    )


def _fits(model: ModelResults) -> Iterator[str]:
    yield f"To each group we fitted, by maximum likelihood, {model_in_words(model.spec)}."
    if not model.hidden:
        return
    random, pooled = model.spec["random"], model.pooled
    if len(pooled) < len(model.fits):
        names = [random] if isinstance(random, str) else random
        what = "parameters" if random in ("auto", "all") else f"values of {joined(names)}"
        yield (
            f"Each animal had its own {what}, as normal random effects on the scale of their links "
            "(logs and log-odds), which were integrated out by Laplace's approximation."
        )
    if pooled:
        who = joined(pooled, MOST_LISTED) if len(pooled) < len(model.fits) else "each group"
        why = "" if random == POOLED else ", being too few or too alike for random effects"
        yield f"The animals of {who} shared one set of parameters{why}."
    laws = [fit["initial"] for fit in model.fits.values()]
    words = {"free": "was estimated", "stationary": "was the stationary one"}
    ways = [words[law] if isinstance(law, str) else f"was fixed at {law}" for law in laws]
    if len(set(ways)) > 1:
        groups = pd.Series(list(model.fits)).groupby(pd.Series(ways), sort=False)
        ways = [f"{way} for {joined(own, MOST_LISTED)}" for way, own in groups]
    yield (
        f"The law of the first hidden state {joined(list(dict.fromkeys(ways)))}, and each fit was "
        "started from several points."
    )


def _tests(study: dict[str, Any], tests: pd.DataFrame) -> Iterator[str]:
    made = tests.dropna(subset="method")
    by_z, by_ratio = (sources(made[made["z"].notna() == z]) for z in (True, False))
    if len(by_z):
        yield (
            "Hypotheses were tested by Welch's statistic on the jackknife pseudo-values of each "
            "quantity, combined by taking the largest (Westfall and Young's max-T), which also "
            "gives each quantity an adjusted p-value; more than six quantities were also tested "
            "together by their ranks. The null distribution came from "
            f"{', or from '.join(by_z)}; without pairing, also from normal draws with each "
            "sample's own variances, wherever those gave the larger p-value."
        )
    if len(by_ratio):
        yield (
            f"{'Other hypotheses' if len(by_z) else 'Hypotheses'} were tested by the likelihood "
            "ratio (Dannemann and Holzmann 2008), with p-values from "
            f"{', or from '.join(by_ratio)}."
        )
    if len(made) and (block := study["groups"].get("block")):
        nested = ", nested within the groups" * study["groups"].get("nested", False)
        yield f"The blocking factor was {block}{nested}."
    if len(effects := made[made["scope"] == "effect"]):
        adjusted = f", with adjustment for the groups by {ADJUSTMENTS[study['tests']['adjust']]}"
        yield (
            "The effects of covariates were tested within each group, as the hypothesis that their "
            f"slopes are zero{adjusted * (effects['a'].nunique() > 1)}."
        )
    if "control" in study["groups"]:
        yield "Each line was compared with its control only."
    if (made["scope"] == "pair").any():
        yield (
            f"Pairwise p-values were adjusted by {ADJUSTMENTS[study['tests']['adjust']]}, and "
            "those of single quantities by Bonferroni's factor for the pairs."
        )
