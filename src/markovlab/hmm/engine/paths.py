"""Recursions on one set of parameters, in logarithms, where zero probabilities are exact.

`density` is (rows, states). `moves` is (1 or rows, states, states): the matrix into each row.
`first_laws` is (segments, states), and segment s holds the rows bounds[s] to bounds[s + 1].
"""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def viterbi(
    density: np.ndarray, moves: np.ndarray, first_laws: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(rows,): the most probable path, counting states from 0. Overwrites `density`.

    The forward pass keeps only the best scores. Where each came from is worked out on the way
    back, for the one state on the path, which is far less work than for all of them.
    """
    rows, states = density.shape
    path = np.empty(rows, dtype=np.int64)
    for s in range(len(bounds) - 1):
        first, stop = bounds[s], bounds[s + 1]
        for j in range(states):
            density[first, j] += first_laws[s, j]
        for t in range(first + 1, stop):
            before, m = np.uint64(t - 1), np.uint64(t if len(moves) > 1 else 0)
            for j in range(states):
                top = -np.inf
                for i in range(states):
                    value = density[before, i] + moves[m, i, j]
                    top = value if value > top else top
                density[np.uint64(t), j] += top
        state = 0
        for t in range(stop - 1, first - 1, -1):
            after, m = np.uint64(state), np.uint64(t + 1 if len(moves) > 1 else 0)
            top = -np.inf
            for i in range(states):
                value = density[np.uint64(t), i] + (moves[m, i, after] if t + 1 < stop else 0.0)
                state = i if value > top else state
                top = value if value > top else top
            path[t] = state
    return path


@njit(cache=True, nogil=True)
def log_predicted(
    density: np.ndarray, moves: np.ndarray, first_laws: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(rows, states): log P(earlier rows of the segment, state of this row)."""
    rows, states = density.shape
    predicted = np.full((rows, states), -np.inf)
    for s in range(len(bounds) - 1):
        for j in range(states):
            predicted[bounds[s], j] = first_laws[s, j]
        for t in range(bounds[s] + 1, bounds[s + 1]):
            m = t if len(moves) > 1 else 0
            for i in range(states):
                before = predicted[t - 1, i] + density[t - 1, i]
                for j in range(states):
                    predicted[t, j] = np.logaddexp(predicted[t, j], before + moves[m, i, j])
    return predicted


def log_backward(density: np.ndarray, moves: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(rows, states): log P(later rows | state). It is `log_predicted`, backwards in time."""
    reversed_moves = np.ascontiguousarray(np.roll(moves[::-1], 1, axis=0).swapaxes(1, 2))
    ends = np.zeros((len(bounds) - 1, density.shape[1]))
    return log_predicted(density[::-1].copy(), reversed_moves, ends, bounds[-1] - bounds[::-1])[
        ::-1
    ]


@njit(cache=True, nogil=True)
def walk(
    cumulative: np.ndarray,
    matrix: np.ndarray,
    first_laws: np.ndarray,
    bounds: np.ndarray,
    uniform: np.ndarray,
) -> np.ndarray:
    """(rows,): random paths. Here probabilities are cumulated, and row t uses `matrix[t]`."""
    path = np.empty(len(uniform), dtype=np.int64)
    for s in range(len(bounds) - 1):
        state = 0
        for j in range(first_laws.shape[1] - 1):
            state += uniform[bounds[s]] >= first_laws[s, j]
        path[bounds[s]] = state
        for t in range(np.uint64(bounds[s] + 1), np.uint64(bounds[s + 1])):
            before, state = np.uint64(state), 0
            for j in range(first_laws.shape[1] - 1):
                state += uniform[t] >= cumulative[np.uint64(matrix[t]), before, j]
            path[t] = state
    return path
