"""Recursions on one set of parameters, in logarithms, where zero probabilities are exact.

`density` is (rows, states). `moves` is (1 or rows, states, states): the matrix into each row.
`first_laws` is (segments, states), and segment s holds the rows bounds[s] to bounds[s + 1].
"""

import math
from typing import Any, NamedTuple

import numpy as np

from markovlab.core.kernels import empty, kernel


class RowDensities(NamedTuple):
    """A `density` in parts, which take no memory of their own for exponential families."""

    statistics: np.ndarray  # (k, rows)
    natural: np.ndarray  # (k, states)
    extra: np.ndarray  # (rows, states), or empty

    def whole(self) -> np.ndarray:
        linear = self.statistics.T @ self.natural
        return np.add(linear, self.extra, out=linear) if self.extra.size else linear


def viterbi(
    density: RowDensities, moves: np.ndarray, first_laws: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(rows,): the most probable path, counting states from 0."""
    rows, states = bounds[-1], first_laws.shape[1]
    path, came = np.empty(rows, dtype=np.int64), np.empty((rows, states), dtype=np.uint8)
    _viterbi((0,) * states, *density, moves, np.ascontiguousarray(first_laws), bounds, came, path)
    return path


@kernel
def _viterbi(
    each: tuple[int, ...], statistics: Any, natural: Any, extra: Any, moves: Any, first_laws: Any,
    bounds: Any, came: Any, path: Any,
) -> None:  # fmt: skip
    """The length of `each` is part of its type, so the loops over the states are unrolled.

    `came[t, j]` is the state before row t on the best path to state j there.
    """
    states = len(each)
    ahead, score = empty(states), empty(states)  # of the best paths, before and after row t is seen
    matrix = empty((states, states))
    for s in range(len(bounds) - 1):
        first, last = bounds[s], bounds[s + 1] - 1
        for j in range(states):
            ahead[j] = first_laws[s, j]
        for t in range(first, last + 1):
            for j in range(states):
                score[j] = extra[t, j] if extra.size else 0.0
            for k in range(len(natural)):
                for j in range(states):
                    score[j] += natural[k, j] * statistics[k, t]
            for j in range(states):
                score[j] += ahead[j]
            if t == last:
                break
            if t == first or len(moves) > 1:
                for i in range(states):
                    for j in range(states):
                        matrix[i, j] = moves[t + 1 if len(moves) > 1 else 0, i, j]
            for j in range(states):
                top, best = score[0] + matrix[0, j], 0
                for i in range(1, states):
                    value = score[i] + matrix[i, j]
                    later = i & -(value > top)  # without a branch, which would be mispredicted
                    best = later if later > best else best
                    top = value if value > top else top
                ahead[j], came[t + 1, j] = top, best
        state = 0
        for j in range(states):
            state = j if score[j] > score[state] else state
        for t in range(last, first, -1):
            path[t], state = state, came[t, state]
        path[first] = state


def log_predicted(
    density: np.ndarray, moves: np.ndarray, first_laws: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(rows, states): log P(earlier rows of the segment, state of this row)."""
    predicted = np.empty(density.shape)
    _predict(density, moves, np.ascontiguousarray(first_laws), bounds, predicted)
    return predicted


@kernel
def _predict(density: Any, moves: Any, first_laws: Any, bounds: Any, predicted: Any) -> None:
    states = density.shape[1]
    for s in range(len(bounds) - 1):
        for j in range(states):
            predicted[bounds[s], j] = first_laws[s, j]
        for t in range(bounds[s] + 1, bounds[s + 1]):
            m = t if len(moves) > 1 else 0
            for j in range(states):
                total = -np.inf
                for i in range(states):
                    term = predicted[t - 1, i] + density[t - 1, i] + moves[m, i, j]
                    low, total = (term, total) if term < total else (total, term)
                    if low != -np.inf:
                        total += math.log1p(math.exp(low - total))
                predicted[t, j] = total


def log_backward(density: np.ndarray, moves: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(rows, states): log P(later rows | state). It is `log_predicted`, backwards in time."""
    reversed_moves = np.ascontiguousarray(np.roll(moves[::-1], 1, axis=0).swapaxes(1, 2))
    ends = np.zeros((len(bounds) - 1, density.shape[1]))
    return log_predicted(density[::-1].copy(), reversed_moves, ends, bounds[-1] - bounds[::-1])[
        ::-1
    ]


def walk(
    cumulative: np.ndarray,
    matrix: np.ndarray,
    first_laws: np.ndarray,
    bounds: np.ndarray,
    uniform: np.ndarray,
) -> np.ndarray:
    """(rows,): random paths. Here probabilities are cumulated, and row t uses `matrix[t]`."""
    path = np.empty(len(uniform), dtype=np.int64)
    _walk(cumulative, matrix, first_laws, bounds, uniform, path)
    return path


@kernel
def _walk(
    cumulative: Any, matrix: Any, first_laws: Any, bounds: Any, uniform: Any, path: Any
) -> None:
    states = first_laws.shape[1]
    for s in range(len(bounds) - 1):
        state = 0
        for j in range(states - 1):
            state += uniform[bounds[s]] >= first_laws[s, j]
        path[bounds[s]] = state
        for t in range(bounds[s] + 1, bounds[s + 1]):
            before, m, state = state, matrix[t], 0
            if states == 2:  # both outcomes, so that no row waits for the one before
                state = (uniform[t] >= cumulative[m, 0, 0]) & (before ^ 1)
                state |= (uniform[t] >= cumulative[m, 1, 0]) & before
            else:
                for j in range(states - 1):
                    state += uniform[t] >= cumulative[m, before, j]
            path[t] = state
