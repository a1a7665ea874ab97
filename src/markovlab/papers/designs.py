"""The models and hypotheses of the first paper."""

from collections.abc import Mapping
from typing import Any

from markovlab.comparison.hypotheses import Equal
from markovlab.core.interfaces import Law
from markovlab.hmm.families import Normal, Poisson, VonMises
from markovlab.hmm.model import HMM

# The paper's likelihood: all the series of a sample share their parameters, and start stationary.
POOLED: dict[str, Any] = {"random": None, "initial": "stationary"}
LARVA = HMM(2, {"angle": VonMises(shared="mean")}, **POOLED)
LENGTH = 180  # a direction change a second, for three minutes
HYPOTHESES: dict[str, Equal] = {
    "hom": "all",
    "reg": "transitions",
    "stationary": lambda first, *others: [first.stationary[0] - o.stationary[0] for o in others],
}


def model_and_truth(sample: dict[str, Any]) -> tuple[HMM, Law]:
    normal = sample["family"] == "normal"
    model = HMM(2, Normal(sd=1.0) if normal else Poisson())
    emissions = {"mean" if normal else "rate": sample["theta"]}
    return model, model.at(transitions=two_states(*sample["transitions"]), **emissions)


def printed_larva(row: Mapping[str, float]) -> Law:
    """The law at a row of Table 1."""
    moves, concentration = two_states(row["a12"], row["a21"]), [row["kappa1"], row["kappa2"]]
    return LARVA.at(moves, mean=row["mean"], concentration=concentration)


def two_states(a12: float, a21: float) -> list[list[float]]:
    return [[1 - a12, a12], [a21, 1 - a21]]
