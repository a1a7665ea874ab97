"""The scaled pass of a semi-Markov model, on lanes. Its hidden state is a state and an age.

A stay either grows one row older, or ends with probability `hazard[age]` and leads to age 0 of
another state. So a row costs time linear in the ages, and needs only the densities of the states.
The ages of state j are entries edges[j] to edges[j + 1] of a vector, and the last holds itself.

Filtered probabilities are `predicted * weight[t, j]`. To keep those of every row would outgrow the
cache, so the backward pass computes them again, a block of rows at a time.

Data mostly rule out that a stay began long ago, so row t follows only the ages up to `live[t, j]`.
An age is dropped when it adds less than rounding error both to the stays of its state that go on
and to those that end. Later rows cannot bring it back: they have one density for all the ages.
"""

from typing import Any

import numpy as np

from markovlab.core.kernels import clear, empty, inlined, integers, subroutine
from markovlab.hmm.engine.functions import log, transitions_into
from markovlab.hmm.engine.lanes import WIDTH, any_positive, as_lanes, larger, second

BLOCK = 24
LEAST = 1e-120  # of a probability: products of smaller ones are subnormal, which is very slow
NEGLIGIBLE = 1e-15


@inlined
def _hazards(matrix: Any, factors: Any, edges: Any, hazard: Any, jump: Any) -> None:
    """Split a transition matrix into the chance of leaving at each age, and the next state."""
    for i in range(len(matrix)):
        leaving = second(0.0, 0.0)
        for j in range(len(matrix)):
            jump[i, j] = matrix[i, j] * (1.0 if j != i else 0.0)
            leaving += jump[i, j]
        for j in range(len(matrix)):
            jump[i, j] /= leaving
        staying = matrix[i, i] / leaving
        for r in range(edges[i], edges[i + 1]):
            hazard[r] = factors[r] / (factors[r] + staying)


@subroutine
def _forward(
    first: int, stop: int, keep: bool, moves: Any, density: Any, predicted: Any, weight: Any,
    left: Any, history: Any, live: Any, negligible: Any,
) -> Any:  # fmt: skip
    """Advance `predicted` over some rows, and `keep` the filtered law before each in `history`."""
    x, column, effects, matrix, factors, edges, hazard, jump = moves
    states, loglik = len(matrix), second(0.0, 0.0)
    for t in range(first, stop):
        if effects.shape[2]:
            transitions_into(effects, x, t, column, matrix)
            _hazards(matrix, factors, edges, hazard, jump)
        row = t - first
        for i in range(states):
            older, leaving, staying = second(0.0, 0.0), second(0.0, 0.0), second(0.0, 0.0)
            scale = weight[t, i]
            for r in range(edges[i], live[t, i]):
                alpha = larger(predicted[r] * scale, LEAST)
                if keep:
                    history[row, r] = alpha
                predicted[r], ending = older, alpha * hazard[r]
                older = alpha - ending
                leaving += ending
                staying += older
            oldest = min(live[t, i], edges[i + 1] - 1)
            predicted[oldest] += older
            left[t, i], weight[t + 1, i] = leaving, staying
            while oldest > edges[i] + 1:
                to_stay = predicted[oldest] - negligible * staying
                to_end = predicted[oldest] * hazard[oldest] - negligible * leaving
                if any_positive(larger(to_stay, to_end)):
                    break
                predicted[oldest] = second(0.0, 0.0)
                oldest -= 1
            live[t + 1, i] = oldest + 1
        total = second(0.0, 0.0)
        for j in range(states):
            entering = second(0.0, 0.0)
            for i in range(states):
                entering += left[t, i] * jump[i, j]
            predicted[edges[j]] = entering
            total += (weight[t + 1, j] + entering) * density[t, j]
        if not keep:
            loglik += log(total) + total * 0.0  # NaN would be lost in the bits of the log
        total = 1.0 / total
        for j in range(states):
            weight[t + 1, j] = density[t, j] * total
    return loglik


@subroutine
def _backward(
    first: int, stop: int, moves: Any, weight: Any, left: Any, history: Any, beta: Any,
    smoothed: Any, by_factors: Any, odds_score: Any, entered: Any, live: Any,
) -> None:  # fmt: skip
    """Take beta back over a block. `smoothed[t]` is of the row before t."""
    x, column, effects, matrix, factors, edges, hazard, jump = moves
    states, columns = len(matrix), effects.shape[2]
    for t in range(stop - 1, first - 1, -1):
        if columns:
            transitions_into(effects, x, t, column, matrix)
            _hazards(matrix, factors, edges, hazard, jump)
        row = t - first
        for j in range(states):
            entered[j] = weight[t + 1, j] * beta[edges[j]]
        for i in range(states):
            ended, share, excess = second(0.0, 0.0), second(0.0, 0.0), second(0.0, 0.0)
            for j in range(states):
                ended += jump[i, j] * entered[j]
            scale, last = weight[t + 1, i], edges[i + 1] - 1
            for r in range(edges[i], live[t, i]):
                stayed = scale * beta[min(r + 1, last)]
                earlier = stayed + hazard[r] * (ended - stayed)
                beta[r] = larger(earlier, LEAST)
                share += history[row, r] * earlier
                # Expected ends of stays at this age, less those that the hazard predicts.
                score = history[row, r] * hazard[r] * (ended - earlier)
                by_factors[r] += score
                excess += score
            for r in range(live[t, i], live[t + 1, i]):
                beta[r] = second(0.0, LEAST)
            smoothed[t, i] = share
            for j in range(states):
                score = jump[i, j] * (left[t, i] * (entered[j] - ended) + excess)
                odds_score[i, j, 0] += score
                for c in range(1, columns):
                    odds_score[i, j, c] += score * x[t, column + c]


@subroutine
def pass_with_ages(
    steps: int, x: Any, effects: Any, matrix: Any, density: Any, smoothed: Any, expected: Any,
    odds_score: Any, stays: Any, tasks: Any, members: Any, filtered: Any, backward: Any,
) -> Any:  # fmt: skip
    """The log-likelihoods of some `tasks`, one a lane, and their derivatives as in a plain pass.

    `filtered` and `backward` are as in `sweep`, with a column for each state and age. Only the
    longest of the tasks get their `filtered` back, which is all that a cut needs.
    """
    all_factors, ages, all_scores = stays
    states, most, statistics = len(matrix), all_factors.shape[2], len(expected)
    edges = integers(states + 1)
    edges[0] = size = 0
    for j in range(states):
        own = 2
        for task in tasks:
            own = max(own, ages[members[task], j])
        size += own
        edges[j + 1] = size
    vectors, live = empty((6, size, WIDTH)), integers((steps + 1, states))
    clear(vectors)
    for lane in range(WIDTH):
        task = tasks[min(lane, len(tasks) - 1)]
        vectors[5, 0, lane] = NEGLIGIBLE if lane < len(tasks) else np.inf  # an idle lane needs none
        for j in range(states):
            for r in range(most):
                at = min(edges[j] + r, edges[j + 1] - 1)
                vectors[0, at, lane] = all_factors[members[task], j, r]
                vectors[1, at, lane] += filtered[task, j * most + r]
                vectors[2, at, lane] = backward[task, j * most + r] if backward.size else 1.0
    lanes = as_lanes(vectors)
    factors, predicted, beta, by_factors, hazard = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    by_row, small = (
        as_lanes(empty((2, steps + 1, states, WIDTH))),
        as_lanes(empty((states + 1, states, WIDTH))),
    )
    weight, left, jump, entered = by_row[0], by_row[1], small[:states], small[states]
    history = as_lanes(empty((BLOCK, size, WIDTH)))
    saved = as_lanes(empty((steps // BLOCK + 1, size, WIDTH)))
    moves = x, statistics, effects, matrix, factors, edges, hazard, jump
    _hazards(matrix, factors, edges, hazard, jump)

    loglik, keep = second(0.0, 0.0), steps < 0  # not a literal, for which numba compiles a copy
    for j in range(states):
        weight[0, j], live[0, j] = second(0.0, 1.0), edges[j + 1]
    kept = weight, left, history, live, lanes[5, 0]
    for first in range(0, steps, BLOCK):
        for k in range(size):
            saved[first // BLOCK, k] = predicted[k]
        stop = min(first + BLOCK, steps)
        loglik += _forward(first, stop, keep, moves, density, predicted, *kept)
    total = second(0.0, 0.0)
    for j in range(states):
        smoothed[steps, j] = second(0.0, 0.0)
        for age in range(edges[j], edges[j + 1]):
            predicted[age] = larger(predicted[age] * weight[steps, j], LEAST)
            smoothed[steps, j] += predicted[age] * beta[age]
        total += smoothed[steps, j]

    if backward.size:
        for j in range(states):
            smoothed[steps, j] /= total
            for age in range(edges[j], edges[j + 1]):
                beta[age] = beta[age] / total if age < live[steps, j] else second(0.0, LEAST)
        for first in range((steps - 1) // BLOCK * BLOCK, -1, -BLOCK):
            stop, start = min(first + BLOCK, steps), saved[first // BLOCK]
            _forward(first, stop, not keep, moves, density, start, *kept)
            _backward(
                first, stop, moves, weight, left, history, beta, smoothed, by_factors, odds_score,
                entered, live,
            )  # fmt: skip
        for t in range(steps):
            for j in range(states):
                for k in range(statistics):
                    expected[k, j] += smoothed[t + 1, j] * x[t, k]
    for lane in range(len(tasks)):
        task = tasks[lane]
        for j in range(states):
            for r in range(most):
                at = min(edges[j] + r, edges[j + 1] - 1)
                own = at == edges[j] + r
                filtered[task, j * most + r] = vectors[1, at, lane] * own
                if backward.size:
                    backward[task, j * most + r] = vectors[2, at, lane]
                    all_scores[members[task], j, r] += vectors[3, at, lane] * own
    return loglik
