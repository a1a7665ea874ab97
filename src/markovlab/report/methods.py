"""A study's methods, as a paragraph for a paper. It says what was done, not what was asked for."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import pandas as pd

from markovlab.core.specs import POOLED
from markovlab.report.results import ModelResults
from markovlab.report.wording import joined, model_in_words

ADJUSTMENTS = {"holm": "Holm's method", "bh": "the method of Benjamini and Hochberg"}


def methods(
    study: dict[str, Any], facts: dict[str, Any], models: list[ModelResults], seed: int
) -> str:
    said = list(_data(study, facts, models[0].animals))
    for model in models:
        said += _fits(model)
    said += _tests(study, pd.concat([model.tests for model in models]))
    if models[0].groups["animals"].max() > 1:
        said.append("The 95% intervals allow for differences between animals, by a jackknife.")
    if any(model.hidden and len(model.shares) for model in models):
        said.append(
            "Shares of time were compared on common states, from one fit to all the animals pooled."
        )
    return " ".join([*said, f"We used markovlab {version('markovlab')}, with the seed {seed}."])


def _data(study: dict[str, Any], facts: dict[str, Any], animals: pd.DataFrame) -> Iterator[str]:
    counts = animals[animals["used"]].groupby("group", sort=False).size()
    sizes = f" ({', '.join(f'{name}: {n}' for name, n in counts.items())})" * (len(counts) > 1)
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
        yield f"Positions{every} gave step lengths and turning angles, without interpolation."
    elif every:
        yield f"Values were taken{every}."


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
        who = joined(pooled) if len(pooled) < len(model.fits) else "each group"
        why = "" if random == POOLED else ", being too few or too alike for random effects"
        yield f"The animals of {who} shared one set of parameters{why}."
    laws = [fit["initial"] for fit in model.fits.values()]
    words = {"free": "was estimated", "stationary": "was the stationary one"}
    ways = [words[law] if isinstance(law, str) else f"was fixed at {law}" for law in laws]
    if len(set(ways)) > 1:
        ways = [f"{way} for {group}" for way, group in zip(ways, model.fits, strict=True)]
    yield (
        f"The law of the first hidden state {joined(list(dict.fromkeys(ways)))}, and each fit was "
        "started from several points."
    )


def _tests(study: dict[str, Any], tests: pd.DataFrame) -> Iterator[str]:
    made = tests.dropna(subset="method")
    by_z, by_ratio = (made.loc[made["z"].notna() == z, "method"].unique() for z in (True, False))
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
        yield f"The blocking factor was {block}."
    if (made["scope"] == "pair").any():
        yield (
            f"Pairwise p-values were adjusted by {ADJUSTMENTS[study['tests']['adjust']]}, and "
            "those of single quantities by Bonferroni's factor for the pairs."
        )
