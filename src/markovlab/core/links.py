"""Links between a parameter's natural range and the whole real line, where it is optimised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

FAR = 40.0  # log-odds past this are 0 or 1 for every purpose, and their exp is still safe
TINY = 1e-300


@dataclass(frozen=True)
class Link:
    """`forward` maps natural values in [low, high] to the line, and `inverse` maps them back."""

    name: str
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    low: float = -np.inf
    high: float = np.inf


def wrap(angle: np.ndarray) -> np.ndarray:
    """The same direction in (-pi, pi]. An angle already there keeps every bit."""
    return angle - 2 * np.pi * np.ceil(angle / (2 * np.pi) - 0.5)


def log(value: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(value, TINY))


def _exp(linked: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(linked, 300.0))


def _logit(value: np.ndarray) -> np.ndarray:
    return np.clip(log(value) - log(1 - value), -FAR, FAR)


def _expit(linked: np.ndarray) -> np.ndarray:
    return 1 / (1 + _exp(-linked))


def _same(value: np.ndarray) -> np.ndarray:
    return value


REAL = Link("real", _same, _same)
LOCATION = Link("location", _same, _same)  # in the units of the data, so scaled with them
ANGLE = Link("angle", _same, _same)
POSITIVE = Link("positive", log, _exp, 0.0)
PROBABILITY = Link("probability", _logit, _expit, 0.0, 1.0)
