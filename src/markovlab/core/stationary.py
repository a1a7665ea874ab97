"""Stationary laws of batches of transition matrices, and their derivatives.

State reduction (Grassmann, Taksar and Heyman) never subtracts, so it keeps full precision for
chains that almost never leave a state, where solving (I - P) does not.
"""

import numpy as np

from markovlab.core.errors import InputError
from markovlab.core.kernels import empty, inlined, kernel


@inlined
def _reduce(matrices: np.ndarray, b: int, work: np.ndarray) -> None:
    """Remove the states from the last down, leaving each one's rate of exit on the diagonal."""
    states = len(work)
    for i in range(states):
        for j in range(states):
            work[i, j] = matrices[b, i, j]
    for k in range(states - 1, 0, -1):
        leaving = 0.0
        for j in range(k):
            leaving += work[k, j]
        work[k, k] = leaving
        for i in range(k):
            work[i, k] /= leaving
            for j in range(k):
                work[i, j] += work[i, k] * work[k, j]


def stationary_laws(matrices: np.ndarray) -> np.ndarray:
    """(batch, states) for matrices (batch, states, states) whose state 0 can always be reached."""
    laws = np.empty(matrices.shape[:2])
    _laws(matrices, laws)
    return laws


@kernel
def _laws(matrices: np.ndarray, laws: np.ndarray) -> None:
    batch, states, _ = matrices.shape
    work = empty((states, states))
    for b in range(batch):
        _reduce(matrices, b, work)
        laws[b, 0] = total = 1.0
        for k in range(1, states):
            weight = 0.0
            for i in range(k):
                weight += laws[b, i] * work[i, k]
            laws[b, k] = weight
            total += weight
        for k in range(states):
            laws[b, k] /= total


def stationary_gradient(matrices: np.ndarray, laws: np.ndarray, payoff: np.ndarray) -> np.ndarray:
    """The derivative of `law . payoff` by the log-odds of each transition within its row.

    With z solving (I - P) z = payoff - law . payoff, a change dP gives law dP z.
    """
    gradient = np.empty(matrices.shape)
    _gradient(matrices, laws, payoff, gradient)
    return gradient


@kernel
def _gradient(
    matrices: np.ndarray, laws: np.ndarray, payoff: np.ndarray, gradient: np.ndarray
) -> None:
    batch, states, _ = matrices.shape
    work, z = empty((states, states)), empty(states)
    for b in range(batch):
        _reduce(matrices, b, work)
        mean = 0.0
        for k in range(states):
            mean += laws[b, k] * payoff[b, k]
        for k in range(states):
            z[k] = payoff[b, k] - mean
        for k in range(states - 1, 0, -1):
            for i in range(k):
                z[i] += work[i, k] * z[k]
        z[0] = 0.0
        for k in range(1, states):
            for j in range(k):
                z[k] += work[k, j] * z[j]
            z[k] /= work[k, k]
        for i in range(states):
            for j in range(states):
                gain = 0.0
                for k in range(states):
                    gain += matrices[b, i, k] * (z[j] - z[k])
                gradient[b, i, j] = laws[b, i] * matrices[b, i, j] * gain


def stationary_law(matrix: np.ndarray) -> np.ndarray:
    """The stationary law of one matrix, which may hold zeros. Refuses if there are several."""
    reach = (matrix > 0) | np.eye(len(matrix), dtype=bool)
    for _ in range(len(matrix).bit_length()):
        reach = reach.astype(float) @ reach > 0
    recurrent = reach.all(axis=0)
    if not recurrent.any():
        raise InputError(
            "The chain is reducible: no state can be reached from all the others, so it has no "
            "single stationary law."
        )
    law = np.zeros(len(matrix))
    law[recurrent] = stationary_laws(np.ascontiguousarray(matrix[recurrent][:, recurrent])[None])[0]
    return law
