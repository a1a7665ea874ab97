"""Transition probabilities as log-odds against staying, linear in the covariates if any."""

from __future__ import annotations

import numpy as np

from markovlab.core.formulas import ModelMatrix
from markovlab.core.links import FAR, TINY
from markovlab.core.stationary import stationary_laws


class Transitions:
    """The working parameters of the transitions: every move's intercept, then each slope."""

    def __init__(self, states: int, design: ModelMatrix | None) -> None:
        self.states, self.design = states, design
        self.terms = ("a", *(design.names if design else ()))
        self.origin, self.target = np.nonzero(~np.eye(states, dtype=bool))
        moves = [f"[{i + 1},{j + 1}]" for i, j in zip(self.origin, self.target, strict=True)]
        self.names = [term + move for term in self.terms for move in moves]
        self.moves, self.size = len(moves), len(self.names)

    def effects(self, theta: np.ndarray) -> np.ndarray:
        """(states, states, terms, batch): log-odds and their slopes, zero on the diagonal."""
        table = np.zeros((self.states, self.states, len(self.terms), len(theta)))
        mine = theta.T[: self.size].reshape(len(self.terms), self.moves, len(theta))
        table[self.origin, self.target] = mine.swapaxes(0, 1)
        return table

    def flatten(self, table: np.ndarray) -> np.ndarray:
        """(batch, size): the inverse of `effects`."""
        return table[self.origin, self.target].swapaxes(0, 1).reshape(self.size, table.shape[3]).T

    def matrices(self, theta: np.ndarray) -> np.ndarray:
        """(states, states, batch), at the mean of the covariates."""
        return softmax(self.effects(theta)[:, :, 0])

    def stationary(self, theta: np.ndarray) -> np.ndarray:
        """(states, batch)."""
        return stationary_laws(np.ascontiguousarray(self.matrices(theta).transpose(2, 0, 1))).T


def softmax(odds: np.ndarray) -> np.ndarray:
    """Transition matrices (states, states, ...) from their log-odds."""
    weights = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -2.5 * FAR))
    return weights / weights.sum(axis=1, keepdims=True)


def log_odds(matrices: np.ndarray, sloped: bool = False) -> np.ndarray:
    """The inverse of `softmax`, with zeros taken as very small.

    Where there are slopes, they can bring a move back from however far out it is.
    """
    logs = np.log(np.maximum(matrices, TINY if sloped else np.exp(-FAR)))
    return logs - np.moveaxis(np.diagonal(logs), -1, 0)[:, None]
