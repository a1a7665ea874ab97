"""A study's results in words: labels, the answer, and a methods paragraph."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.io.write import read_written

LEVEL = 0.05
IN_WHAT = {
    "all": "overall",
    "transitions": "in how they switch between states",
    "emissions": "in how they behave within states",
}
STREAMS = {"step": "step length", "speed": "speed", "angle": "turning angle"}
FAMILIES = {
    "vonmises": "von Mises",
    "wrappedcauchy": "wrapped Cauchy",
    "lognormal": "log-normal",
    "negativebinomial": "negative binomial",
    "studentt": "Student t",
    **{name.lower(): name for name in ("Poisson", "Weibull", "Bernoulli")},
}
ADJUSTMENTS = {"holm": "Holm's method", "bh": "the method of Benjamini and Hochberg"}


def read_result(path: Path | str) -> pd.DataFrame:
    """One of a study's tables, with the user's names as text."""
    return read_written(path, text=["id", "group", "a", "b", "hypothesis", "state", "note"])


def stream_labels(units: dict[str, str]) -> dict[str, str]:
    length, time = units.get("length"), units.get("time")
    return {
        "step": f"Step length ({length})" if length else "Step length",
        "speed": f"Speed ({length}/{time})" if length and time else "Speed",
        "angle": "Turning angle",
    }


def parameter_labels(
    estimates: pd.DataFrame, meanings: pd.DataFrame, units: dict[str, str]
) -> dict[str, str]:
    """Plain names for the parameters that were estimated, from their fits' `meanings`."""
    labels = {row.name: _label(row, units) for row in meanings.itertuples()}
    return {name: labels[name] for name in estimates["parameter"][estimates["note"] != "fixed"]}


def _label(row: Any, units: dict[str, str]) -> str:
    if isinstance(row.state, str):  # a chain's context or symbol
        return f"P({row.state}→{row.target})" if row.target else f"Share of {row.state}"
    state, move = f"state {row.state + 1}", f"{row.state + 1}→{row.target + 1}"
    if row.kind == "transitions":
        return (
            f"P(state {move})" if row.parameter == "a" else f"Effect of {row.parameter} on {move}"
        )
    if row.kind != "emissions":
        known = {"stationary": f"Share of {state}", "dwell": f"Stay in {state} (intervals)"}
        return known.get(row.kind, row.name)
    words = f"{row.stream} {row.parameter.replace('_', ' ')}" + f", {state}" * (row.state >= 0)
    unit = {"step": units.get("length"), "angle": "rad"}.get(row.stream)
    words += f" ({unit})" if unit and row.parameter in ("mean", "sd") else ""
    return words[0].upper() + words[1:]


def answer(tests: pd.DataFrame, groups: list[str]) -> str:
    """What the tests between the groups found, or those between the animals of a single group."""
    between = tests[tests["scope"] == "groups"]
    rows = between if len(between) else tests
    if rows.empty:
        return "There is only one animal to analyse, so nothing was compared."
    who = joined(groups) if len(groups) <= 4 else f"the {len(groups)} groups"
    who = who if len(between) else "the animals"
    sentences = []
    for row in rows.itertuples():
        what = IN_WHAT.get(row.hypothesis, f"in {row.hypothesis}")
        if pd.isna(row.pvalue):
            sentences.append(f"No test could be made of whether {who} differ {what}.")
        else:
            p = "p < 0.001" if row.pvalue < 0.001 else f"p = {row.pvalue:.3f}"
            finding = "evidence" if row.pvalue <= LEVEL else "no clear evidence"
            sentences.append(f"There is {finding} that {who} differ {what} ({p}).")
        who = "they"
    pairs = tests[tests["scope"] == "pair"]
    if len(pairs) and (between["pvalue"] <= LEVEL).any():
        first = between.loc[between["pvalue"] <= LEVEL, "hypothesis"].iloc[0]
        pairs = pairs[pairs["hypothesis"] == first]
        sentences.append(
            f"After adjustment, {(pairs['adjusted_pvalue'] <= LEVEL).sum()} of the {len(pairs)} "
            f"pairs of groups differ {IN_WHAT.get(first, f'in {first}')}."
        )
    overall = rows["hypothesis"] == "all"
    if (rows["pvalue"][overall] > LEVEL).any() and (rows["pvalue"][~overall] <= LEVEL).any():
        sentences.append("A narrower test can find what the overall one misses.")
    return " ".join(sentences)


def cautions(tests: pd.DataFrame) -> list[str]:
    """The tests' cautions, once each. A boundary matters only where chi-square is used."""
    said = (
        text
        for row in tests.itertuples()
        for code, text in row.cautions
        if code != "boundary" or row.calibration == "chi2"
    )
    return list(dict.fromkeys(said))


def group_name(name: str, by: str | None) -> str:
    """A group that is only a number or a letter reads better with its column: "dose 2"."""
    return f"{by} {name}" if by and re.fullmatch(r"[-\d.,]+|\w", name) else name


def clearest(differences: pd.DataFrame, labels: dict[str, str], by: str | None) -> str:
    """The difference that is the most standard errors from zero, if its interval excludes zero."""
    clear = differences[(differences["lower"] > 0) | (differences["upper"] < 0)]
    size = (clear["difference"] / clear["se"]).abs().dropna()
    if size.empty:
        return ""
    row = clear.loc[size.idxmax()]
    return (
        f"The clearest difference: {labels.get(row.parameter, row.parameter)} is "
        f"{row.estimate_a:.3g} in {group_name(row.a, by)} and {row.estimate_b:.3g} in "
        f"{group_name(row.b, by)}."
    )


def model_in_words(spec: dict[str, Any]) -> str:
    if "order" in spec:
        cuts = f", cut at {joined([f'{cut:g}' for cut in spec['cuts']])}" if "cuts" in spec else ""
        stream = STREAMS.get(spec["stream"], spec["stream"])
        return f"a Markov chain of order {spec['order']} for {stream}{cuts}"
    laws = []
    for stream, law in spec["streams"].items():
        family = FAMILIES.get(re.sub("[^a-z]", "", law["family"].lower()), law["family"])
        ties = [f"{name} shared by the states" for name in law["shared"]]
        ties += [f"{name} fixed at {value}" for name, value in law.get("fixed", {}).items()]
        laws.append(
            f"{family} laws for {STREAMS.get(stream, stream)}"
            + (f" ({joined(ties)})" if ties else "")
        )
    if formula := spec.get("transitions"):
        laws.append(f"transition log-odds that follow the formula {formula}")
    return f"a {spec['states']}-state hidden Markov model with {joined(laws)}"


def methods(
    study: dict[str, Any],
    facts: dict[str, Any],
    animals: pd.DataFrame,
    tests: pd.DataFrame,
    seed: int,
) -> str:
    """A paragraph for a paper. `animals` is that of the first model, and `tests` of all."""
    counts = animals[animals["used"]].groupby("group", sort=False).size()
    sizes = (
        f" ({', '.join(f'{name}: {n}' for name, n in counts.items())})" if len(counts) > 1 else ""
    )
    simulated = "simulated " if study["simulated"] else ""
    total = animals.loc[animals["used"], "id"].nunique()
    said = [f"We analysed {total} {simulated}animal{'s' * (total > 1)}{sizes}."]
    if dropped := (~animals["used"]).sum():
        said.append(f"A further {dropped} gave no usable data.")
    if study["data"]["exclude"]:
        said.append(f"We excluded {joined(study['data']['exclude'])} beforehand.")
    unit = facts["units"].get("time")
    every = (
        f" at intervals of {facts['interval']:g}{f' {unit}' if unit else ''}"
        if facts["interval"]
        else ""
    )
    if study["data"]["values"]:
        said.append(f"Values were taken{every}." if every else "")
    else:
        said.append(
            f"Positions{every} gave step lengths and turning angles, without interpolation."
        )
    models = "; and ".join(map(model_in_words, study["models"].values()))
    said.append(f"To each animal and each group we fitted, by maximum likelihood, {models}.")
    if any("streams" in spec for spec in study["models"].values()):
        said.append(
            "The first hidden state followed the stationary law, and each fit was started from "
            "several points."
        )
    if len(used := tests["method"].dropna().unique()):
        block = study["groups"].get("block")
        said.append(
            "Hypotheses of equal parameters were tested in the likelihood-ratio framework of "
            "Dannemann and Holzmann (2008), with p-values from "
            f"{', or from '.join(used)}{f', with {block} as the blocking factor' if block else ''}."
        )
    if (tests["scope"] == "pair").any():
        said.append(f"Pairwise p-values were adjusted by {ADJUSTMENTS[study['tests']['adjust']]}.")
    if counts.max() > 1:
        said.append("The 95% intervals allow for differences between animals, by a jackknife.")
    said.append(f"We used markovlab {version('markovlab')}, with the seed {seed}.")
    return " ".join(filter(None, said))


def joined(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
