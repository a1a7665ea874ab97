"""The law of the first state of every series: stationary, fixed, or estimated."""

import numpy as np
from numpy.typing import ArrayLike

from markovlab.core.errors import InputError
from markovlab.core.layout import Coefficient
from markovlab.core.links import FAR, PROBABILITY
from markovlab.hmm.transitions.logits import softmax

CHOICES = ("auto", "stationary", "free")


class Initial:
    """Only a "free" law has parameters: from theta[first] on, log-odds against state 1."""

    def __init__(self, states: int, setting: str | tuple[float, ...], first: int) -> None:
        self.fixed = None if isinstance(setting, str) else np.array(setting)
        self.coefficients = [
            Coefficient(f"initial[{k + 1}]", "initial", "initial", PROBABILITY, state=k)
            for k in range(1, states if setting == "free" else 1)
        ]
        self.size = len(self.coefficients)
        self.span = slice(first, first + self.size)
        # States can swap their numbers only where this is equal.
        self.marks = np.zeros(states) if self.fixed is None else self.fixed

    def laws(self, theta: np.ndarray) -> np.ndarray | None:
        """(states, batch), or None for the stationary law."""
        if self.size:
            return softmax(self._log_odds(theta).T[None])[0]
        return None if self.fixed is None else self.fixed[:, None].repeat(len(theta), axis=1)

    def pack(self, laws: np.ndarray) -> np.ndarray:
        """(batch, size): the inverse of `laws`, with zeros taken as very small."""
        logs = np.log(np.maximum(laws.T, np.exp(-FAR)))
        return (logs[:, 1:] - logs[:, :1])[:, : self.size]

    def pullback(self, laws: np.ndarray, begun: np.ndarray) -> np.ndarray:
        """(batch, size): the series that have `begun` in each state, less the law's share."""
        return (begun - laws * begun.sum(axis=0))[1 : 1 + self.size].T

    def relabel(self, theta: np.ndarray, order: np.ndarray) -> np.ndarray:
        """(batch, size) of a free law, with the state `order[b, i]` of member b now called i."""
        odds = np.take_along_axis(self._log_odds(theta), order, axis=1)
        return odds[:, 1:] - odds[:, :1]

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, size): the information in one series whose first state is plain to see."""
        if not self.size:
            return theta[:, :0]
        p = softmax(self._log_odds(theta))[:, 1:]
        return p * (1 - p)

    def _log_odds(self, theta: np.ndarray) -> np.ndarray:
        return np.column_stack([np.zeros(len(theta)), theta[:, self.span]])


def require_law(states: int, initial: ArrayLike) -> np.ndarray:
    """(states,): the user's probabilities of the first state."""
    law = PROBABILITY.require("initial probabilities", initial)
    if law.shape != (states,):
        raise InputError(f"Give {states} initial probabilities, one a state, not {initial!r}.")
    if abs(law.sum() - 1) > 1e-6:
        raise InputError(f"The initial probabilities must sum to one, not to {law.sum():g}.")
    return law if abs(law.sum() - 1) < 1e-12 else law / law.sum()
