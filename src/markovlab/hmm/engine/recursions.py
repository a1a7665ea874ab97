"""The scaled forward-backward pass, on `WIDTH` stretches of series at a time.

It knows no family. The log-density of row t in state j is `natural[:, j] . rows[:k, t]`, plus
`extra[j, t]` where that is given. A missing value is a row of zeros.

A stretch starts one step before its first row, from the law `entry`. For the start of a series
that is the stationary law, which the first transition leaves as it is.
"""

# numba's cache watches this file only, so it records the lanes.py it was built on: 0308df7b91f1

from typing import Any

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial

from markovlab.hmm.engine.lanes import (
    WIDTH,
    add_to_exponent,
    as_lanes,
    exponent_onto,
    fraction_onto,
    larger,
    second,
)

# A density below exp(-300) of the largest is raised to that. With transition probabilities of at
# least SMALLEST, no result changes by as much as a rounding error; `paths` serves the rest.
SMALLEST = 1e-50
TILE = 40  # rows copied into all the lanes at a time, so that they stay in the nearest cache
LOG_2 = float(np.log(2.0))
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
# (exp(r) - 1) / r on |r| <= log(2) / 2, to rounding error, lowest power first.
EXP_SERIES = tuple(
    Chebyshev.interpolate(lambda r: np.expm1(r) / r, 9, [-LOG_2 / 2, LOG_2 / 2])
    .convert(kind=Polynomial)
    .coef.tolist()
)


@njit(error_model="numpy")
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0: x = k log 2 + r, with the series for the small r."""
    x = larger(-300.0, x)
    rounded = x * (1 / LOG_2) + ROUNDER
    r = x - (rounded - ROUNDER) * LOG_2
    c, square = EXP_SERIES, r * r
    # Grouped in pairs, so that the processor works on several products at once.
    low = (c[0] + c[1] * r) + square * (c[2] + c[3] * r)
    high = (c[4] + c[5] * r) + square * ((c[6] + c[7] * r) + square * (c[8] + c[9] * r))
    return add_to_exponent(1.0 + r * (low + square * square * high), rounded)


@njit(error_model="numpy", forceinline=True)
def _transitions(effects: Any, x: Any, t: int, first: int, matrix: Any) -> None:
    """The matrix into row t: a softmax of log-odds linear in the columns of x from `first`."""
    states, _, columns = effects.shape
    for i in range(states):
        top = second(0.0, 0.0)
        for j in range(states):
            odds = second(0.0, 0.0)
            for c in range(columns):
                odds += effects[i, j, c] * x[t, first + c]
            matrix[i, j] = odds
            top = larger(odds, top)
        total = second(0.0, 0.0)
        for j in range(states):
            matrix[i, j] = _exp(larger(matrix[i, j] - top, -100.0))
            total += matrix[i, j]
        total = 1.0 / total
        for j in range(states):
            matrix[i, j] *= total


@njit(error_model="numpy", forceinline=True)
def _forward(
    states: int, steps: int, x: Any, eta: Any, has_extra: bool, effects: Any, matrix: Any,
    density: Any, alpha: Any, rescale: Any,
) -> Any:  # fmt: skip
    """Fill alpha with filtered laws. Returns (a, b) with log-likelihood a + log(b)."""
    statistics = eta.shape[0]
    shift, twos, product = second(0.0, 0.0), second(0.0, 0.0), second(0.0, 1.0)
    for t in range(steps):
        top = second(0.0, -1e300)
        for j in range(states):
            value = density[t, j] if has_extra else second(0.0, 0.0)
            for k in range(statistics):
                value += eta[k, j] * x[t, k]
            density[t, j] = value
            top = larger(value, top)
        shift += top
        for j in range(states):
            density[t, j] -= top
    for t in range(steps):
        if states == 2:
            # One of the two is 0, so one exp serves: that state gets 1, and the other gets it.
            lesser = _exp(density[t, 0] + density[t, 1])
            for j in range(2):
                density[t, j] = larger(lesser, density[t, j] * 1e300 + 1.0)
        else:
            for j in range(states):
                density[t, j] = _exp(density[t, j])
    for t in range(steps):
        if effects.shape[2]:
            _transitions(effects, x, t, statistics, matrix)
        total = second(0.0, 0.0)
        for j in range(states):
            value = alpha[t, 0] * matrix[0, j]
            for i in range(1, states):
                value += alpha[t, i] * matrix[i, j]
            value *= density[t, j]
            alpha[t + 1, j] = value
            total += value
        inverse = 1.0 / total
        rescale[t] = inverse
        for j in range(states):
            alpha[t + 1, j] *= inverse
        # Carry the product's powers of two apart, so that it cannot underflow and needs no log.
        product *= total
        twos += exponent_onto(product, 2.0**52) - (2.0**52 + 1023)
        product = fraction_onto(product, 1.0)
    # NaN would be lost in the bits of the product; it stays in alpha.
    return shift + twos * LOG_2 + alpha[steps, 0] * 0.0, product


@njit(error_model="numpy", forceinline=True)
def _backward(
    states: int, steps: int, x: Any, effects: Any, matrix: Any, density: Any, alpha: Any,
    rescale: Any, beta: Any, weight: Any, totals: Any, flow: Any,
) -> None:  # fmt: skip
    """Turn alpha into smoothed laws, and sum what the gradient needs into totals and flow."""
    statistics, columns = totals.shape[0], effects.shape[2]
    total = second(0.0, 0.0)
    for j in range(states):
        total += alpha[steps, j] * beta[j]
    for j in range(states):
        beta[j] /= total
    for t in range(steps - 1, -1, -1):
        for j in range(states):
            posterior = alpha[t + 1, j] * beta[j]
            alpha[t + 1, j] = posterior
            for k in range(statistics):
                totals[k, j] += posterior * x[t, k]
            weight[j] = density[t, j] * beta[j] * rescale[t]
        if columns:
            _transitions(effects, x, t, statistics, matrix)
        for i in range(states):
            ahead = matrix[i, 0] * weight[0]
            for j in range(1, states):
                ahead += matrix[i, j] * weight[j]
            beta[i] = ahead
            # Expected moves from i to j, less those the matrix predicts: the score of the log-odds.
            before = alpha[t, i]
            if columns == 0:
                for j in range(states):
                    if j != i:
                        flow[i, j, 0] += before * (weight[j] - ahead)
                continue
            for j in range(states):
                excess = before * matrix[i, j] * (weight[j] - ahead)
                for c in range(columns if j != i else 0):
                    flow[i, j, c] += excess * x[t, statistics + c]
    if columns == 0:
        for i in range(states):
            for j in range(states):
                flow[i, j, 0] *= matrix[i, j]


@njit(cache=True, nogil=True, error_model="numpy")
def sweep(
    rows: np.ndarray,  # (k + c, n): statistics, then the covariates of the transitions
    extra: np.ndarray,  # (states, slots), or empty
    stretches: np.ndarray,  # (tasks, 4): first row, length, member, first slot
    order: np.ndarray,  # (tasks,): the stretches, longest first
    natural: np.ndarray,  # (k, states, members)
    moves: np.ndarray,  # (states, states, max(c, 1), members): probabilities, or effects if c > 0
    entry: np.ndarray,  # (tasks, states): in, the law before the stretch; out, that at its end
    beyond: np.ndarray,  # (tasks, states): in, beta at the end; out, before. Empty: forward only
    posterior: np.ndarray,  # (states, slots) to fill with smoothed laws, or empty
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Log-likelihoods (tasks,), and by member the derivatives by `natural` and by the log-odds."""
    statistics, states, _ = natural.shape
    columns, tasks = len(rows) - statistics, len(stretches)
    longest = stretches[order[0], 1] if tasks else 0
    loglik = np.empty(tasks)
    by_natural, by_odds = np.zeros(natural.shape), np.zeros(moves.shape)

    x, held = np.zeros((longest, len(rows), WIDTH)), np.zeros((2, WIDTH), dtype=np.int64)
    stale = np.zeros(WIDTH, dtype=np.int64)
    density, alpha = np.zeros((longest, states, WIDTH)), np.ones((longest + 1, states, WIDTH))
    eta, totals = np.zeros((statistics, states, WIDTH)), np.zeros((statistics, states, WIDTH))
    matrix, effects = np.ones((states, states, WIDTH)), np.zeros((states, states, columns, WIDTH))
    flow = np.zeros((states, states, moves.shape[2], WIDTH))
    beta, ends = np.ones((states, WIDTH)), np.empty((2, WIDTH))
    x_, density_, alpha_, eta_ = as_lanes(x), as_lanes(density), as_lanes(alpha), as_lanes(eta)
    matrix_, effects_, beta_, ends_ = (
        as_lanes(matrix), as_lanes(effects), as_lanes(beta), as_lanes(ends),
    )  # fmt: skip
    totals_, flow_ = as_lanes(totals), as_lanes(flow)
    rescale_, weight_ = as_lanes(np.empty((longest, WIDTH))), as_lanes(np.empty((states, WIDTH)))

    for first in range(0, tasks, WIDTH):
        used, steps = min(WIDTH, tasks - first), stretches[order[first], 1]
        for lane in range(used):
            task = order[first + lane]
            start, length = stretches[task, 0], stretches[task, 1]
            member, slot = stretches[task, 2], stretches[task, 3]
            # Starts and permutations come back to the same rows, which then need no new copy.
            stale[lane] = held[0, lane] != start or held[1, lane] != length
            if stale[lane]:
                for t in range(length, held[1, lane]):
                    for k in range(len(rows)):
                        x[t, k, lane] = 0.0  # padding is missing values
                held[0, lane], held[1, lane] = start, length
            for j in range(states):
                alpha[0, j, lane] = entry[task, j]
                for k in range(statistics):
                    eta[k, j, lane] = natural[k, j, member]
                for i in range(states):
                    matrix[i, j, lane] = moves[i, j, 0, member]
                    for c in range(columns):
                        effects[i, j, c, lane] = moves[i, j, c, member]
                if extra.size:
                    for t in range(steps):
                        density[t, j, lane] = extra[j, slot + t] if t < length else 0.0
        for tile in range(0, steps, TILE):
            for lane in range(used):
                stop = min(tile + TILE, held[1, lane]) if stale[lane] else 0
                for k in range(len(rows)):
                    for t in range(np.uint64(tile), np.uint64(stop)):
                        x[t, k, lane] = rows[k, np.uint64(held[0, lane]) + t]

        # Two states, the common case, get their own copy with the loops unrolled.
        ahead = (steps, x_, eta_, extra.size > 0, effects_, matrix_, density_, alpha_, rescale_)
        ends_[0], ends_[1] = _forward(2, *ahead) if states == 2 else _forward(states, *ahead)
        for lane in range(used):
            task = order[first + lane]
            loglik[task] = ends[0, lane] + np.log(ends[1, lane])
            for j in range(states):
                entry[task, j] = alpha[stretches[task, 1], j, lane]
                beta[j, lane] = beyond[task, j] if beyond.size else 1.0
        if beyond.size == 0:
            continue

        totals.fill(0.0)
        flow.fill(0.0)
        back = (steps, x_, effects_, matrix_, density_, alpha_, rescale_, beta_, weight_)
        if states == 2:
            _backward(2, *back, totals_, flow_)
        else:
            _backward(states, *back, totals_, flow_)
        for lane in range(used):
            task = order[first + lane]
            member, slot = stretches[task, 2], stretches[task, 3]
            for j in range(states):
                beyond[task, j] = beta[j, lane]
                for k in range(statistics):
                    by_natural[k, j, member] += totals[k, j, lane]
                for i in range(states):
                    for c in range(moves.shape[2]):
                        by_odds[i, j, c, member] += flow[i, j, c, lane]
                if posterior.size:
                    for t in range(stretches[task, 1]):
                        posterior[j, slot + t] = alpha[t + 1, j, lane]
    return loglik, by_natural, by_odds
