"""Transition matrices (states, states, ...), and the log-odds of each move against staying."""

import numpy as np

from markovlab.core.links import FAR


def softmax(odds: np.ndarray) -> np.ndarray:
    """Matrices from their log-odds. No probability is exactly zero."""
    weights = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -2.5 * FAR))
    return weights / weights.sum(axis=1, keepdims=True)


def log_odds(matrices: np.ndarray, zero: float = np.exp(-FAR)) -> np.ndarray:
    """The inverse of `softmax`, with `zero` standing for any smaller probability."""
    logs = np.log(np.maximum(matrices, zero))
    return logs - np.moveaxis(np.diagonal(logs), -1, 0)[:, None]


def stacked(matrices: np.ndarray) -> np.ndarray:
    """(batch, states, states), as compiled code takes them."""
    return np.ascontiguousarray(matrices.transpose(2, 0, 1))
