"""Example 1 of Mohammadpour, Nematollahi and Yaripour (2017)."""

from dataclasses import dataclass

import numpy as np

from markovlab.chains.parametric.model import ParametricChain
from markovlab.core.errors import InputError


@dataclass(frozen=True)
class _Azzalini:
    delta: float

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        t = float(theta[0])
        older, newer = t * (1 - t), (1 - t) / 2
        a, b, c, d = self.delta, self.delta + newer, self.delta + older, self.delta + older + newer
        return np.array((1 - a, a, 1 - b, b, 1 - c, c, 1 - d, d)).reshape(2, 2, 2)


def azzalini(delta: float = 0.2, method: str = "ml", k: int | None = None) -> ParametricChain:
    """The binary second-order chain with P(1 | i, j) = i θ(1 − θ) + j (1 − θ)/2 + δ.

    Parameters
    ----------
    delta
        The known δ, between 0 and 7/16.
    method, k
        The estimator, as in `ParametricChain`.

    Returns
    -------
    ParametricChain

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.azzalini(delta=0.2).asymptotic_variance([0.5]).round(4)
    array([[2.2355]])
    """
    if not 0 < delta < 7 / 16:
        raise InputError(f"delta must lie between 0 and 7/16, not {delta}.")
    return ParametricChain(_Azzalini(delta), [(0, 1)], method=method, k=k)
