"""The sections of the config that reproduce the two papers. docs/pipeline.md has each key."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictStr

from markovlab.core.schema import ByName, Distinct, Number, Section, Whole, must_be
from markovlab.pipeline.study_config import Draws

Probability = Annotated[Number, Field(gt=0, lt=1)]
Transitions = Annotated[list[Probability], Field(min_length=2, max_length=2)]  # a12 and a21
Length = Annotated[Whole, Field(ge=10, le=100_000)]
Replicates = Annotated[Whole, Field(ge=1, le=1_000_000)]
Several = Annotated[Whole, Field(ge=2, le=1_000_000)]
Individuals = Annotated[
    Annotated[Distinct[StrictStr], Field(min_length=2)] | Literal["all"],
    must_be("a list of two or more different larvae, as text, or `all`"),
]


LarvaModel = Literal[
    "plain", "mixed", "autoregressive", "semi-Markov", "mixed autoregressive", "mixed semi-Markov",
    "autoregressive semi-Markov", "mixed autoregressive semi-Markov",
]  # fmt: skip


class Choice(Section):
    """The models that are ranked on held-out larvae."""

    models: Distinct[LarvaModel] = Field(
        default=["plain", "mixed", "autoregressive", "semi-Markov", "mixed autoregressive"],
        min_length=2,
    )
    dwell: Literal["negativebinomial", "poisson"] = "negativebinomial"
    folds: Whole = Field(default=5, ge=2)


class Larvae(Section):
    """Tables 1 and 2 and Figures 4 and 5 of the first paper."""

    individuals: Individuals = "all"
    angles: StrictStr | None = None
    degrees: StrictBool = False
    calibration: Literal["auto", "chi2", "bootstrap"] = "bootstrap"
    draws: Draws = 999
    replicates: Whole = Field(default=5000, ge=1, le=100_000)
    choice: Choice = Choice()


class Emission(Section):
    family: Literal["normal", "poisson"]
    theta: Distinct[Number] = Field(min_length=2, max_length=2)


class Sample(Emission):
    transitions: Transitions
    n: Length
    individuals: Whole = Field(default=1, ge=1)


class Cell(Section):
    hypothesis: Literal["hom", "reg", "stationary"]
    spread: Number = Field(default=0, ge=0)
    samples: list[Sample] = Field(min_length=2)


class Unequal(Section):
    replicates: Replicates
    n1: Length
    n2: Distinct[Length]


class Simulations(Section):
    """The size of the chi-square test (Section 4 of the first paper)."""

    replicates: Replicates
    chunk: Whole = Field(default=2500, ge=1, le=10_000)
    transitions: Distinct[Transitions]
    emissions: Distinct[Emission]
    hypotheses: Distinct[Literal["hom", "reg"]]
    n: Distinct[Length]
    unequal: Unequal
    extra: ByName[Cell] = {}


class Replication(Section):
    replicates: Whole = Field(ge=20, le=1_000_000)
    chunk: Whole = Field(default=1000, ge=20, le=10_000)
    draws: Whole | None = Field(default=None, ge=19, le=9999)
    power: Whole | None = Field(default=None, ge=20, le=1_000_000)


class PowerCurve(Section):
    hypothesis: Literal["hom", "reg"] = "hom"
    spread: Number = Field(default=0, ge=0)
    samples: list[Sample] = Field(min_length=2, max_length=2)
    individuals: Distinct[Several]


class Cases(Section):
    """Replicates of the default analyses on simulated animals."""

    light: Replicates = 2
    heavy: Replicates = 1000
    chunk: Whole = Field(default=20, ge=1, le=10_000)
    names: Distinct[StrictStr] | None = None


class Calibration(Section):
    """The default analyses beside their targets, the bootstrap beside chi-square, and power."""

    cases: Cases = Cases()
    light: Replication
    heavy: Replication
    cells: ByName[Cell] = Field(min_length=1)
    power: PowerCurve


class Variances(Section):
    theta: Distinct[Probability]
    n: Whole = Field(ge=10, le=10_000_000)
    replicates: Several


class Estimators(Section):
    theta: Distinct[Probability]
    n: Distinct[Length]
    replicates: Several


class Turns(Section):
    straight: Number = Field(default=15, gt=0, lt=180)
    max_order: Whole = Field(default=3, ge=1, le=10)
    draws: Draws = 999


class Chains(Section):
    """The second paper's Tables 1 and 2 and Theorem 1, and the larvae's turns as a chain."""

    delta: Number = Field(default=0.2, gt=0, lt=0.4375)
    k: Distinct[Several] = [2, 3, 10, 100]  # the orders of QL; ML and PL are always included
    variances: Variances
    study: Estimators
    turns: Turns = Turns()
