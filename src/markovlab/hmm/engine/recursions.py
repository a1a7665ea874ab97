"""The scaled forward-backward pass, on `WIDTH` tasks at a time. A task is a run of adjacent rows.

It knows no family. The log-density of row t in state j is `natural[:, j] . rows[:k, t]`, plus
`extra[j, t]` and any `regressions` where those are given. A missing value is a row of zeros.

With X[t] the state of row t, and Y its observations:

predicted[j]    P(X[t] = j | Y[:t])
alpha[t + 1, j] P(X[t] = j | Y[:t + 1]), the filtered probabilities
rescale[t]      1 / P(Y[t] | Y[:t]), for densities relative to the row's largest
beta[j]         P(Y[t + 1:] | X[t] = j) / P(Y[t + 1:] | Y[:t + 1]), the backward probabilities
smoothed[j]     P(X[t] = j | Y), which is alpha times beta

A task starts one step before its first row, from the law alpha[0]. For the start of a series that
is the stationary law, which the first transition leaves as it is. Any other initial law comes as
`first`: a term in the first row's log-density, which replaces what that transition predicts.
"""

# numba's cache watches this file only, so it records a hash of the four it imports: ef321036ab17

from typing import Any

import numpy as np
from numba import njit

from markovlab.hmm.engine.ages import pass_with_ages
from markovlab.hmm.engine.functions import LOG_2, exp, transitions_into
from markovlab.hmm.engine.lanes import (
    WIDTH,
    as_lanes,
    exponent_onto,
    fraction_onto,
    larger,
    second,
)
from markovlab.hmm.engine.regressions import COEFFICIENTS, add_densities, add_gradient

# A density below exp(-300) of the largest is raised to that. With transition probabilities of at
# least SMALLEST, no result changes by as much as a rounding error; `paths` serves the rest.
SMALLEST = 1e-50
TILE = 40  # rows copied into all the lanes at a time, so that they stay in the nearest cache


@njit(error_model="numpy", forceinline=True)
def _densities(states: int, steps: int, x: Any, eta: Any, has_extra: bool, density: Any) -> Any:
    """Fill `density`, relative to each row's largest. Returns the sum of the logs of those."""
    statistics, shift = eta.shape[0], second(0.0, 0.0)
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
            lesser = exp(density[t, 0] + density[t, 1])
            for j in range(2):
                density[t, j] = larger(lesser, density[t, j] * 1e300 + 1.0)
        else:
            for j in range(states):
                density[t, j] = exp(density[t, j])
    return shift


@njit(error_model="numpy", forceinline=True)
def _forward(
    states: int, steps: int, x: Any, statistics: int, effects: Any, matrix: Any, density: Any,
    alpha: Any, rescale: Any,
) -> Any:  # fmt: skip
    """Fill alpha with the filtered probabilities. Returns (a, b) with log-likelihood a + log(b)."""
    twos, product = second(0.0, 0.0), second(0.0, 1.0)
    for t in range(steps):
        if effects.shape[2]:
            transitions_into(effects, x, t, statistics, matrix)
        total = second(0.0, 0.0)
        for j in range(states):
            predicted = alpha[t, 0] * matrix[0, j]
            for i in range(1, states):
                predicted += alpha[t, i] * matrix[i, j]
            alpha[t + 1, j] = joint = predicted * density[t, j]
            total += joint
        inverse = 1.0 / total
        rescale[t] = inverse
        for j in range(states):
            alpha[t + 1, j] *= inverse
        # Carry the product's powers of two apart, so that it cannot underflow and needs no log.
        product *= total
        twos += exponent_onto(product, 2.0**52) - (2.0**52 + 1023)
        product = fraction_onto(product, 1.0)
    # NaN would be lost in the bits of the product; it stays in alpha.
    return twos * LOG_2 + alpha[steps, 0] * 0.0, product


@njit(error_model="numpy", forceinline=True)
def _backward(
    states: int, steps: int, x: Any, effects: Any, matrix: Any, density: Any, alpha: Any,
    rescale: Any, beta: Any, weight: Any, expected: Any, odds_score: Any,
) -> None:  # fmt: skip
    """Turn alpha into the smoothed probabilities, and add up what the gradient needs.

    `expected` gets each state's sum of the statistics, and `odds_score` the score of the log-odds.
    """
    statistics, columns = expected.shape[0], effects.shape[2]
    total = second(0.0, 0.0)
    for j in range(states):
        total += alpha[steps, j] * beta[j]
    for j in range(states):
        beta[j] /= total
    for t in range(steps - 1, -1, -1):
        for j in range(states):
            alpha[t + 1, j] = smoothed = alpha[t + 1, j] * beta[j]
            for k in range(statistics):
                expected[k, j] += smoothed * x[t, k]
            weight[j] = density[t, j] * beta[j] * rescale[t]
        if columns:
            transitions_into(effects, x, t, statistics, matrix)
        for i in range(states):
            earlier_beta = matrix[i, 0] * weight[0]
            for j in range(1, states):
                earlier_beta += matrix[i, j] * weight[j]
            beta[i] = earlier_beta
            # Expected moves from i to j, less those that the matrix predicts.
            before = alpha[t, i]
            if columns == 0:
                for j in range(states):
                    if j != i:
                        odds_score[i, j, 0] += before * (weight[j] - earlier_beta)
                continue
            for j in range(states):
                excess = before * matrix[i, j] * (weight[j] - earlier_beta)
                for c in range(columns if j != i else 0):
                    odds_score[i, j, c] += excess * x[t, statistics + c]
    if columns == 0:
        for i in range(states):
            for j in range(states):
                odds_score[i, j, 0] *= matrix[i, j]


@njit(cache=True, nogil=True, error_model="numpy")
def sweep(
    rows: np.ndarray,  # (k + c + ..., n): statistics, the transitions' columns, regressions' inputs
    extra: np.ndarray,  # (states, slots), or empty
    tasks: np.ndarray,  # (tasks, 4): first row, length, member, first slot
    order: np.ndarray,  # (tasks,): longest first
    natural: np.ndarray,  # (k + ..., states, members), with the regressions' coefficients
    moves: np.ndarray,  # (states, states, max(c, 1), members): probabilities, or effects if c > 0
    filtered: np.ndarray,  # (tasks, states): in, alpha before the task; out, at its end
    backward: np.ndarray,  # likewise beta, at its end and then before it. Empty: forward only
    first: np.ndarray,  # (tasks, states), or empty: in, see above; out, the first row's smoothed
    opens: np.ndarray,  # (tasks,): where `first` replaces the first transition, which has no score
    posterior: np.ndarray,  # (states, slots) to fill with smoothed probabilities, or empty
    regressions: np.ndarray | None,  # with None, numba compiles none of their code
    stays: tuple[np.ndarray, ...] | None,  # likewise. With dwell laws: see `pass_with_ages`
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Log-likelihoods (tasks,), and by member the derivatives by `natural` and by the log-odds.

    A forward pass can have several adjacent rows of `filtered` for each task. They share its
    densities, and each gets a log-likelihood.
    """
    coefficients, states, _ = natural.shape
    columns, count = moves.shape[2] if moves.shape[2] > 1 else 0, len(tasks)
    longest = tasks[order[0], 1] if count else 0
    loglik, has_extra = np.empty(len(filtered)), extra.size + first.size > 0
    laws = len(filtered) // max(count, 1)
    by_natural, by_odds = np.zeros(natural.shape), np.zeros(moves.shape)
    statistics = coefficients
    if regressions is not None:
        statistics, has_extra = regressions[0, COEFFICIENTS], True
        scores_ = as_lanes(np.empty((len(regressions), 2, states, longest, WIDTH)))

    x, held = np.zeros((longest, len(rows), WIDTH)), np.zeros((2, WIDTH), dtype=np.int64)
    stale = np.zeros(WIDTH, dtype=np.int64)
    density, alpha = np.zeros((longest, states, WIDTH)), np.ones((longest + 1, states, WIDTH))
    eta, expected = np.zeros((coefficients, states, WIDTH)), np.zeros((coefficients, states, WIDTH))
    matrix, effects = np.ones((states, states, WIDTH)), np.zeros((states, states, columns, WIDTH))
    odds_score = np.zeros((states, states, moves.shape[2], WIDTH))
    beta, ends = np.ones((states, WIDTH)), np.empty((2, WIDTH))
    x_, density_, alpha_ = as_lanes(x), as_lanes(density), as_lanes(alpha)
    matrix_, effects_, beta_, ends_ = (
        as_lanes(matrix), as_lanes(effects), as_lanes(beta), as_lanes(ends),
    )  # fmt: skip
    eta_, expected_ = as_lanes(eta[:statistics]), as_lanes(expected[:statistics])
    odds_score_ = as_lanes(odds_score)
    rescale_, weight_ = as_lanes(np.empty((longest, WIDTH))), as_lanes(np.empty((states, WIDTH)))

    for done in range(0, count, WIDTH):
        used, steps = min(WIDTH, count - done), tasks[order[done], 1]
        if has_extra and not extra.size:
            density[:steps] = 0.0
        for lane in range(used):
            task = order[done + lane]
            start, length = tasks[task, 0], tasks[task, 1]
            member, slot = tasks[task, 2], tasks[task, 3]
            # Starts and permutations come back to the same rows, which then need no new copy.
            stale[lane] = held[0, lane] != start or held[1, lane] != length
            if stale[lane]:
                for t in range(length, held[1, lane]):
                    for k in range(len(rows)):
                        x[t, k, lane] = 0.0  # padding is missing values
                held[0, lane], held[1, lane] = start, length
            for j in range(states):
                for k in range(coefficients):
                    eta[k, j, lane] = natural[k, j, member]
                for i in range(states):
                    matrix[i, j, lane] = moves[i, j, 0, member]
                    for c in range(columns):
                        effects[i, j, c, lane] = moves[i, j, c, member]
                if extra.size:
                    for t in range(steps):
                        density[t, j, lane] = extra[j, slot + t] if t < length else 0.0
                if first.size:
                    density[0, j, lane] += first[task, j]
        for tile in range(0, steps, TILE):
            for lane in range(used):
                stop = min(tile + TILE, held[1, lane]) if stale[lane] else 0
                for k in range(len(rows)):
                    for t in range(np.uint64(tile), np.uint64(stop)):
                        x[t, k, lane] = rows[k, np.uint64(held[0, lane]) + t]

        if regressions is not None:
            add_densities(regressions, steps, x_, as_lanes(eta), density_, scores_)
        # Two states, the common case, get their own copy with the loops unrolled.
        inputs = (steps, x_, eta_, has_extra, density_)
        shift = _densities(2, *inputs) if states == 2 else _densities(states, *inputs)
        expected.fill(0.0)
        odds_score.fill(0.0)
        for law in range(laws):
            if stays is None:
                for lane in range(used):
                    for j in range(states):
                        alpha[0, j, lane] = filtered[order[done + lane] * laws + law, j]
                ahead = (steps, x_, statistics, effects_, matrix_, density_, alpha_, rescale_)
                twos, product = _forward(2, *ahead) if states == 2 else _forward(states, *ahead)
            else:
                twos, product = pass_with_ages(
                    steps, x_, effects_, matrix_, density_, alpha_, expected_, odds_score_, stays,
                    order[done : done + used], tasks[:, 2], filtered, backward,
                ), second(0.0, 1.0)  # fmt: skip
            ends_[0], ends_[1] = twos + shift, product
            for lane in range(used):
                task = order[done + lane]
                loglik[task * laws + law] = ends[0, lane] + np.log(ends[1, lane])
                for j in range(states if stays is None else 0):
                    filtered[task * laws + law, j] = alpha[tasks[task, 1], j, lane]
                    beta[j, lane] = backward[task, j] if backward.size else 1.0
                    if first.size and opens[task]:
                        alpha[0, j, lane] = 0.0
        if backward.size == 0:
            continue

        if stays is None:
            back = (steps, x_, effects_, matrix_, density_, alpha_, rescale_, beta_, weight_)
            if states == 2:
                _backward(2, *back, expected_, odds_score_)
            else:
                _backward(states, *back, expected_, odds_score_)
        if regressions is not None:
            add_gradient(regressions, steps, x_, alpha_, scores_, as_lanes(expected))
        for lane in range(used):
            task = order[done + lane]
            member, slot = tasks[task, 2], tasks[task, 3]
            for j in range(states):
                if stays is None:
                    backward[task, j] = beta[j, lane]
                if first.size:
                    first[task, j] = alpha[1, j, lane]
                for k in range(coefficients):
                    by_natural[k, j, member] += expected[k, j, lane]
                for i in range(states):
                    for c in range(moves.shape[2]):
                        by_odds[i, j, c, member] += odds_score[i, j, c, lane]
                if posterior.size:
                    for t in range(tasks[task, 1]):
                        posterior[j, slot + t] = alpha[t + 1, j, lane]
    return loglik, by_natural, by_odds
