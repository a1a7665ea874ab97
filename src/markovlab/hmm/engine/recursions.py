"""The scaled forward-backward pass, on `WIDTH` tasks at a time. A task is a run of adjacent rows.

It knows no family. The log-density of row t in state j is `natural[:, j] . rows[:k, t]`, plus
`extra[j, t]` and any `regressions` where those are given. A missing value is a row of zeros.

With X[t] the state of row t, Y its observations, and densities relative to the row's largest:

predicted[j]    P(X[t] = j, Y[:t]), times the product of rescale[:t]
alpha[t + 1, j] P(X[t] = j, Y[:t + 1]), times that of rescale[:t + 1]: the forward probabilities
rescale[t]      the power of two that brings the sum of alpha[t] between 1 and 2
beta[j]         P(Y[t + 1:] | X[t] = j), the backward probabilities, up to a factor such that
smoothed[j]     P(X[t] = j | Y) is alpha times beta

A task starts one step before its first row, from the law alpha[0]. For the start of a series that
is the stationary law, which the first transition leaves as it is. Any other initial law comes as
`first`: a term in the first row's log-density, which replaces what that transition predicts.
"""

# numba's cache watches this file only, so it records a hash of the five it imports: 3c7a0669d4a2

import math
from typing import Any

import numpy as np

from markovlab.core.kernels import clear, empty, inlined, integers, kernel, subroutine
from markovlab.hmm.engine.ages import pass_with_ages
from markovlab.hmm.engine.functions import LOG_2, exp, transitions_into
from markovlab.hmm.engine.lanes import (
    DEPTH,
    WIDTH,
    add_exponent,
    as_lanes,
    inverse_power,
    larger,
    second,
    transposed,
)
from markovlab.hmm.engine.regressions import COEFFICIENTS, add_densities, add_gradient

# A density below exp(-300) of the largest is raised to that. With transition probabilities of at
# least SMALLEST, no result changes by as much as a rounding error; `paths` serves the rest.
SMALLEST = 1e-50
START, LENGTH, MEMBER, SLOT = range(4)  # the columns of `tasks`


@subroutine
def _load(source: Any, k: int, starts: Any, lengths: Any, target: Any, held: bool) -> None:
    """Put a run of `source[k]` into each lane of `target[:, k]`, padded with missing values.

    The `lengths` descend. What all the lanes have is left alone if it is `held` there already.
    """
    whole, lanes = lengths[WIDTH - 1] & -DEPTH, as_lanes(target)
    for t in range(0, 0 if held else whole, DEPTH):
        runs = transposed(source, k * source.shape[1] + t, starts)
        lanes[t, k], lanes[t + 1, k], lanes[t + 2, k], lanes[t + 3, k] = runs
    for t in range(whole, lengths[0]):
        for lane in range(WIDTH):
            target[t, k, lane] = source[k, starts[lane] + t] if t < lengths[lane] else 0.0


@inlined
def _densities(states: int, steps: int, x: Any, eta: Any, has_extra: bool, density: Any) -> Any:
    """Fill `density`, relative to each row's largest. Returns the sum of the logs of those."""
    shift = second(0.0, 0.0)
    for t in range(steps):
        top = second(0.0, -1e300)
        for j in range(states):
            value = density[t, j] if has_extra else second(0.0, 0.0)
            for k in range(len(eta)):
                value += eta[k, j] * x[t, k]
            density[t, j] = value
            top = larger(value, top)
        shift += top
        if states == 2:
            # One of the two is 0, so one exp serves: that state gets 1, and the other gets it.
            one, other = density[t, 0] - top, density[t, 1] - top
            lesser = exp(one + other)
            density[t, 0] = larger(lesser, one * 1e300 + 1.0)
            density[t, 1] = larger(lesser, other * 1e300 + 1.0)
        else:
            for j in range(states):
                density[t, j] = exp(density[t, j] - top)
    return shift


@inlined
def _forward(
    states: int, steps: int, x: Any, statistics: int, effects: Any, matrix: Any, density: Any,
    alpha: Any, rescale: Any,
) -> Any:  # fmt: skip
    """Fill alpha. Returns (a, b) with log-likelihood a + log(b)."""
    twos, total = second(0.0, 2.0**52), second(0.0, 1.0)
    for t in range(steps):
        if effects.shape[2]:
            transitions_into(effects, x, t, statistics, matrix)
        # A power of two needs no division, and its exponents add up without a logarithm.
        rescale[t] = scale = inverse_power(total, 0.0)
        twos, total = add_exponent(total, twos), second(0.0, -0.0)
        for j in range(states):
            predicted = alpha[t, 0] * matrix[0, j]
            for i in range(1, states):
                predicted += alpha[t, i] * matrix[i, j]
            alpha[t + 1, j] = joint = predicted * (density[t, j] * scale)
            total += joint
    return (twos - (2.0**52 + 1023 * steps)) * LOG_2, total


@inlined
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
            weight[j] = density[t, j] * rescale[t] * beta[j]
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


@kernel
def sweep(
    rows: np.ndarray,  # (k + c + ..., n): statistics, the transitions' columns, regressions' inputs
    uniform: np.ndarray,  # which of those are the same throughout, and so need only one copy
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
    loglik: np.ndarray,  # out: (tasks,)
    by_natural: np.ndarray,  # out, added to: the derivatives by `natural`
    by_odds: np.ndarray,  # likewise by the log-odds, shaped as `moves`
) -> None:
    """A forward pass can have several adjacent rows of `filtered` for each task.

    They share its densities, and each gets a log-likelihood.
    """
    coefficients, states, _ = natural.shape
    columns, count = moves.shape[2] if moves.shape[2] > 1 else 0, len(tasks)
    longest = tasks[order[0], LENGTH] if count else 0
    has_extra = extra.size + first.size > 0
    laws = len(filtered) // count if count else 0
    statistics = coefficients
    if regressions is not None:
        statistics, has_extra = regressions[0, COEFFICIENTS], True
        scores_ = as_lanes(empty((len(regressions), 2, states, longest, WIDTH)))

    never = count < 0  # for the literal False, numba would compile a copy
    starts, lengths, slots = integers(WIDTH), integers(WIDTH), integers(WIDTH)
    x, density = empty((longest, len(rows), WIDTH)), empty((longest, states, WIDTH))
    eta, expected = empty((coefficients, states, WIDTH)), empty((coefficients, states, WIDTH))
    matrix, effects = empty((states, states, WIDTH)), empty((states, states, columns, WIDTH))
    odds_score = empty((states, states, moves.shape[2], WIDTH))
    alpha, beta = empty((longest + 1, states, WIDTH)), empty((states, WIDTH))
    ends = empty((2, WIDTH))
    x_, density_, alpha_ = as_lanes(x), as_lanes(density), as_lanes(alpha)
    matrix_, effects_, beta_ = as_lanes(matrix), as_lanes(effects), as_lanes(beta)
    eta_, expected_ = as_lanes(eta[:statistics]), as_lanes(expected[:statistics])
    odds_score_, ends_ = as_lanes(odds_score), as_lanes(ends)
    rescale_, weight_ = as_lanes(empty((longest, WIDTH))), as_lanes(empty((states, WIDTH)))

    for done in range(0, count, WIDTH):
        used, steps, stale = min(WIDTH, count - done), tasks[order[done], LENGTH], done == 0
        for lane in range(WIDTH):  # idle lanes repeat the last task
            task = order[done + min(lane, used - 1)]
            start, length, member = tasks[task, START], tasks[task, LENGTH], tasks[task, MEMBER]
            stale = stale or starts[lane] != start or lengths[lane] != length
            starts[lane], lengths[lane], slots[lane] = start, length, tasks[task, SLOT]
            for j in range(states):
                for k in range(coefficients):
                    eta[k, j, lane] = natural[k, j, member]
                for i in range(states):
                    matrix[i, j, lane] = moves[i, j, 0, member]
                    for c in range(columns):
                        effects[i, j, c, lane] = moves[i, j, c, member]
        # Starts and permutations come back to the same rows, which then need no new copy.
        for k in range(len(rows) if stale else 0):
            _load(rows, k, starts, lengths, x, done > 0 and uniform[k])
        for j in range(len(extra)):
            _load(extra, j, slots, lengths, density, never)
        if has_extra and not extra.size:
            clear(density[:steps])
        for lane in range(used if first.size else 0):
            for j in range(states):
                density[0, j, lane] += first[order[done + lane], j]

        if regressions is not None:
            add_densities(regressions, steps, x_, as_lanes(eta), density_, scores_)
        # Two states, the common case, get their own copy with the loops unrolled.
        inputs = (steps, x_, eta_, has_extra, density_)
        shift = _densities(2, *inputs) if states == 2 else _densities(states, *inputs)
        clear(expected)
        clear(odds_score)
        for law in range(laws):
            if stays is None:
                for lane in range(WIDTH):
                    task = order[done + min(lane, used - 1)]
                    for j in range(states):
                        alpha[0, j, lane] = filtered[task * laws + law, j]
                        beta[j, lane] = backward[task, j] if backward.size else 1.0
                ahead = (steps, x_, statistics, effects_, matrix_, density_, alpha_, rescale_)
                twos, rest = _forward(2, *ahead) if states == 2 else _forward(states, *ahead)
            else:
                twos, rest = pass_with_ages(
                    steps, x_, effects_, matrix_, density_, alpha_, expected_, odds_score_, stays,
                    order[done : done + used], tasks[:, MEMBER], filtered, backward,
                ), second(0.0, 1.0)  # fmt: skip
            ends_[0], ends_[1] = twos + shift, rest
            for lane in range(used):
                task = order[done + lane]
                loglik[task * laws + law] = ends[0, lane] + math.log(ends[1, lane])
                if stays is not None:
                    continue
                total = 0.0
                for j in range(states):
                    total += alpha[lengths[lane], j, lane]
                for j in range(states):
                    filtered[task * laws + law, j] = alpha[lengths[lane], j, lane] / total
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
            member = tasks[task, MEMBER]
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
                    for t in range(lengths[lane]):
                        posterior[j, slots[lane] + t] = alpha[t + 1, j, lane]
