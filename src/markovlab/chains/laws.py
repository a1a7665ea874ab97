"""Exact laws of a stationary chain of any order.

A kernel has shape (..., contexts, symbols): the law of the next symbol after each context, with
contexts and windows keyed as in `counts`. Kernels may be complex, which is how `variance` takes
exact derivatives of these laws.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from markovlab.core.errors import InputError

SUM_TOLERANCE = 1e-8  # how far the user's probabilities may be from summing to one


def order_of(kernel: np.ndarray) -> int:
    contexts, size = kernel.shape[-2:]
    return round(np.log(contexts) / np.log(size))


def context_matrix(kernel: np.ndarray) -> np.ndarray:
    """The transition matrix of the first-order chain whose states are the contexts."""
    contexts, size = kernel.shape[-2:]
    if contexts == 1:
        return np.ones((*kernel.shape[:-2], 1, 1), kernel.dtype)
    windows = np.arange(contexts * size).reshape(contexts, size)
    matrix = np.zeros((*kernel.shape[:-1], contexts), kernel.dtype)
    matrix[..., windows // size, windows % contexts] = kernel
    return matrix


def closed_classes(moves: csr_array) -> np.ndarray:
    """For each state, the number of its closed class, from 0; -1 if it is left for good."""
    classes, label = connected_components(moves, connection="strong")
    source, target = moves.nonzero()
    closed = np.ones(classes, bool)
    closed[label[source[label[source] != label[target]]]] = False
    return np.where(closed, np.cumsum(closed) - 1, -1)[label]


def require_one_class(closed: np.ndarray, where: str = "") -> None:
    """Refuse a chain whose long-run behaviour depends on its start, given its `closed_classes`."""
    if closed.max() > 0:
        raise InputError(
            f"The chain is reducible{where}: it has sets of contexts that never reach one another, "
            "so it has no single stationary law."
        )


def check_irreducible(kernel: np.ndarray, where: str = "") -> None:
    """Also refuse one that leaves out a symbol, but not a context: structural zeros do that."""
    closed = closed_classes(csr_array(context_matrix(kernel) > 0))
    require_one_class(closed, where)
    lost = np.flatnonzero(kernel[closed == 0].sum(axis=0) == 0)
    if len(lost):
        raise InputError(
            f"The chain is reducible{where}: in the long run it never returns to the symbol at "
            f"index {lost[0]}."
        )


def context_law(kernel: np.ndarray) -> np.ndarray:
    """The stationary law of the contexts, shape (..., contexts); NaN where it is not unique."""
    contexts, size = kernel.shape[-2:]
    system = np.swapaxes(np.eye(contexts) - context_matrix(kernel) + 1, -1, -2)
    try:
        law = np.linalg.solve(system, np.ones(contexts))
    except np.linalg.LinAlgError:
        if kernel.ndim == 2:
            return np.full(contexts, np.nan, kernel.dtype)
        return np.stack([context_law(one) for one in kernel])
    # A few steps of the chain turn rounding noise on impossible contexts into exact zeros.
    law = np.where(law.real < 0, 0, law)
    for _ in range(order_of(kernel)):
        law = (law[..., None] * kernel).reshape(*law.shape[:-1], size, contexts).sum(axis=-2)
    return law


def extend(law: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """From a law of windows no shorter than a context, the law of windows one symbol longer."""
    batch, contexts = law.shape[:-1], kernel.shape[-2]
    return (law.reshape(*batch, -1, contexts, 1) * kernel[..., None, :, :]).reshape(*batch, -1)


def window_law(kernel: np.ndarray, width: int) -> np.ndarray:
    """The stationary law of `width` consecutive symbols, shape (..., symbols ** width)."""
    law = context_law(kernel)
    for _ in range(width - order_of(kernel)):
        law = extend(law, kernel)
    return law.reshape(*law.shape[:-1], kernel.shape[-1] ** width, -1).sum(axis=-1)


def fundamental_matrix(kernel: np.ndarray) -> np.ndarray:
    """The sum over j >= 0 of (Q^j - limit), for the chain Q of contexts, with no truncation."""
    limit = context_law(kernel)[..., None, :]
    return np.linalg.inv(np.eye(kernel.shape[-2]) - context_matrix(kernel) + limit) - limit


def long_run_variance(
    kernel: np.ndarray, values: np.ndarray, width: int, pairs: np.ndarray | None = None
) -> np.ndarray:
    """The limit of Var(sum of values[window at t]) / n, for values of shape (..., windows, d).

    It is the variance of one term plus its covariances with all later terms. The first few are
    summed one lag at a time, and the fundamental matrix sums the rest.

    Short or broken sequences hold fewer pairs of windows than one long one. `pairs`, of shape
    (..., lags), gives the pairs per window at lags 1, 2, ...; the last value stands for all later.
    """
    *batch, contexts, size = kernel.shape
    order, d = order_of(kernel), values.shape[-1]
    if width <= order:  # pad on the right, so that a window holds a context and its next symbol
        values, width = np.repeat(values, size ** (order + 1 - width), axis=-2), order + 1
    law = window_law(kernel, width)[..., None]
    values = values - (law * values).sum(axis=-2, keepdims=True)
    weighted = np.swapaxes(law * values, -1, -2)
    pairs = np.ones((*batch, width - order)) if pairs is None else pairs
    later, ahead, step = np.zeros((*batch, d, d)), values, context_matrix(kernel)
    for lag in range(1, pairs.shape[-1] + 1):
        # The expected value of the later window, given the symbols of the first that it depends on.
        if lag <= width - order:
            ahead = ahead.reshape(*batch, -1, contexts, size, d)
            ahead = np.einsum("...wcsd,...cs->...wcd", ahead, kernel).reshape(*batch, -1, d)
        else:
            ahead = step @ ahead
        if lag == pairs.shape[-1]:
            ahead = fundamental_matrix(kernel) @ ahead
        first = weighted.reshape(*batch, d, -1, ahead.shape[-2]).sum(axis=-2)
        later += pairs[..., lag - 1, None, None] * (first @ ahead)
    return weighted @ values + later + np.swapaxes(later, -1, -2)
