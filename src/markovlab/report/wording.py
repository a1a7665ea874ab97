"""Words that the parts of a report share: for numbers, hypotheses, groups and models."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.core import display
from markovlab.hmm.transitions.dwell import SIZE
from markovlab.io.write import read_written

IN_WHAT = {
    "all": "overall",
    "transitions": "in how they switch between states",
    "emissions": "in how they behave within states",
    "stationary": "in their shares of time in the states",
    "dwell": "in how long they stay in the states",
    "weights": "in how far back their memory reaches",
    SIZE: "in how regular their stays are",
    "spread": "in how much their animals vary",
}
STREAMS = {"step": "step length", "speed": "speed", "angle": "turning angle"}
FAMILIES = {
    "vonmises": "von Mises",
    "wrappedcauchy": "wrapped Cauchy",
    "lognormal": "log-normal",
    "negativebinomial": "negative binomial",
    "multivariatenormal": "multivariate normal",
    "studentt": "Student t",
    **{name.lower(): name for name in ("Poisson", "Weibull", "Bernoulli")},
}


def read_result(path: Path | str) -> pd.DataFrame:
    """One of a study's tables, with the user's names as text."""
    return read_written(path, text=["id", "group", "a", "b", "hypothesis", "state", "note", "at"])


def lowered(label: str) -> str:
    return label[0].lower() + label[1:]


def number(value: float, digits: int = 3) -> str:
    return "no limit" if math.isinf(value) else display.number(value, digits, zeros=True)


def p_equals(pvalue: float) -> str:
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"


def in_what(hypothesis: str) -> str:
    return IN_WHAT.get(hypothesis, f"in {hypothesis}")


def for_a_config(note: str) -> str:
    """The library's advice on its arguments, as a config spells them."""
    return note.replace("paired=False", "`paired: false`").replace("nested=True", "`nested: true`")


def sources(tests: pd.DataFrame) -> list[str]:
    """Where the p-values come from. Pairs differ in their draws, so one stands for all."""
    said = []
    for _, methods in tests.dropna(subset="method").groupby(["scope", "calibration"])["method"]:
        more = " (or as many as each test needed or allowed)" * (methods.nunique() > 1)
        said.append(methods.mode()[0] + more)
    return list(dict.fromkeys(said))


def group_name(name: str, by: str | None) -> str:
    """A group that is only a number or a letter reads better with its column: "dose 2"."""
    return f"{by} {name}" if by and re.fullmatch(r"[-\d.,]+|\w", name) else name


def model_in_words(spec: dict[str, Any]) -> str:
    if "order" in spec:
        cuts = f", cut at {joined([f'{cut:g}' for cut in spec['cuts']])}" if "cuts" in spec else ""
        stream = STREAMS.get(spec["stream"], spec["stream"])
        kind = "mixture" if spec.get("mixture") else "Markov"
        return f"a {kind} chain of order {spec['order']} for {stream}{cuts}"
    laws = []
    for stream, law in spec["streams"].items():
        family = family_in_words(law["family"])
        ties = [f"{name} shared by the states" for name in law["shared"]]
        ties += [f"{name} fixed at {value}" for name, value in law.get("fixed", {}).items()]
        ties += [f"{name} following {text}" for name, text in law.get("formulas", {}).items()]
        ties += [f"{name}: {law[name]}" for name in ("trials", "covariance") if name in law]
        columns = joined([STREAMS.get(x, x) for x in law.get("columns", [stream])])
        laws.append(f"{family} laws for {columns}" + (f" ({joined(ties)})" if ties else ""))
    if dwell := spec.get("dwell"):
        laws.append(f"shifted {family_in_words(dwell)} dwell times")
    if formula := spec.get("transitions"):
        laws.append(f"transition log-odds that follow the formula {formula}")
    if moves := spec.get("forbidden"):
        laws.append("no move " + " or ".join(f"from state {i} to {j}" for i, j in moves))
    if known := spec.get("known"):
        column = known if isinstance(known, str) else next(iter(known))
        laws.append(f"states that are known where {column} was scored")
    kind = "semi-Markov" if dwell else "Markov"
    return f"a {spec['states']}-state hidden {kind} model with {joined(laws)}"


def family_in_words(name: str) -> str:
    return FAMILIES.get(re.sub("[^a-z]", "", name.lower()), name)


def joined(items: Iterable[str], most: int | None = None) -> str:
    """As in "a, b and c"; past the `most`, as in "a, b and 7 others"."""
    items = list(items)
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
