"""Recursions on one set of parameters, in logarithms, where zero probabilities are exact.

`density` is (rows, states). `moves` is (1 or rows, states, states): the matrix into each row.
`initial` is (segments, states), and segment s holds the rows bounds[s] to bounds[s + 1].
"""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def viterbi(
    density: np.ndarray, moves: np.ndarray, initial: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(rows,): the most probable path, counting states from 0."""
    rows, states = density.shape
    path, came_from = np.empty(rows, dtype=np.int64), np.empty((rows, states), dtype=np.uint8)
    best, ahead = np.empty(states), np.empty(states)
    for s in range(len(bounds) - 1):
        for j in range(states):
            best[j] = initial[s, j] + density[bounds[s], j]
        for t in range(np.uint64(bounds[s] + 1), np.uint64(bounds[s + 1])):
            m = t if len(moves) > 1 else np.uint64(0)
            for j in range(states):
                top, origin = best[0] + moves[m, 0, j], 0
                for i in range(1, states):
                    value = best[i] + moves[m, i, j]
                    origin = i if value > top else origin
                    top = max(top, value)
                ahead[j], came_from[t, j] = top + density[t, j], origin
            best, ahead = ahead, best
        state = 0
        for j in range(states):
            state = j if best[j] > best[state] else state
        for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
            path[t] = state
            state = came_from[t, state]
    return path


@njit(cache=True, nogil=True)
def log_filter(
    density: np.ndarray, moves: np.ndarray, initial: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(rows, states): log P(earlier rows of the segment, state of this row)."""
    rows, states = density.shape
    predicted = np.full((rows, states), -np.inf)
    for s in range(len(bounds) - 1):
        for j in range(states):
            predicted[bounds[s], j] = initial[s, j]
        for t in range(bounds[s] + 1, bounds[s + 1]):
            m = t if len(moves) > 1 else 0
            for i in range(states):
                before = predicted[t - 1, i] + density[t - 1, i]
                for j in range(states):
                    predicted[t, j] = np.logaddexp(predicted[t, j], before + moves[m, i, j])
    return predicted


def log_backward(density: np.ndarray, moves: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(rows, states): log P(later rows | state). It is the filter, run backwards in time."""
    reversed_moves = np.ascontiguousarray(np.roll(moves[::-1], 1, axis=0).swapaxes(1, 2))
    ends = np.zeros((len(bounds) - 1, density.shape[1]))
    return log_filter(density[::-1].copy(), reversed_moves, ends, bounds[-1] - bounds[::-1])[::-1]


@njit(cache=True, nogil=True)
def walk(
    cumulative: np.ndarray,
    matrix: np.ndarray,
    initial: np.ndarray,
    bounds: np.ndarray,
    uniform: np.ndarray,
) -> np.ndarray:
    """(rows,): random paths. Here probabilities are cumulated, and row t uses `matrix[t]`."""
    path = np.empty(len(uniform), dtype=np.int64)
    for s in range(len(bounds) - 1):
        state = 0
        for j in range(initial.shape[1] - 1):
            state += uniform[bounds[s]] >= initial[s, j]
        path[bounds[s]] = state
        for t in range(np.uint64(bounds[s] + 1), np.uint64(bounds[s + 1])):
            before, state = np.uint64(state), 0
            for j in range(initial.shape[1] - 1):
                state += uniform[t] >= cumulative[np.uint64(matrix[t]), before, j]
            path[t] = state
    return path
