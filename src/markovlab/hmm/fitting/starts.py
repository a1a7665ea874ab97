"""Starting values from the data, so that users give none."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from markovlab.core.data import ranges
from markovlab.hmm.transitions import log_odds

if TYPE_CHECKING:
    from markovlab.hmm.likelihood import HMMLikelihood

ROWS = 1024  # for each state, up to four: more would not make better starts
SMOOTHING = (1, 1, 5, 25)  # rows; states that overlap show only in a running mean


def from_partitions(
    likelihood: HMMLikelihood, individuals: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, d). Each start cuts some function of the data into a class for each state."""
    observations, states = likelihood.observations, likelihood.states
    rows = _some_rows(likelihood, individuals)
    series = [y[rows] for y in observations.y]
    keys = []
    for stream, y in zip(observations.streams, series, strict=True):
        present = ~np.isnan(y)
        for key in stream.family.keys(y[present], stream.frame, rng):
            keys.append(np.full(len(y), np.median(key)))
            keys[-1][present] = key
    labels = _labels(keys, states, count, rng)
    classes = (labels == np.arange(states)[:, None, None]) * 1.0  # (states, count, rows)

    values = []
    for stream, y in zip(observations.streams, series, strict=True):
        weights = classes[:, :, ~np.isnan(y)] + 1e-6  # an empty class takes the overall moments
        weights /= weights.sum(axis=2, keepdims=True)
        values.append(stream.family.guess(y[~np.isnan(y)], weights.__matmul__))

    by_start = classes.swapaxes(0, 1)
    pairs = (by_start[:, :, :-1] @ by_start[:, :, 1:].swapaxes(1, 2)).transpose(1, 2, 0) + 1.0
    # Classes flicker more than the states behind them do.
    stay = rng.choice([0.0, 0.5, 0.85], count)
    matrices = (1 - stay) * pairs / pairs.sum(axis=1, keepdims=True) + stay * np.eye(states)[
        ..., None
    ]
    theta = np.zeros((count, likelihood.size))
    layout = likelihood.transitions
    theta[:, : layout.moves] = log_odds(matrices)[layout.origin, layout.target].T
    theta[:, likelihood.emissions.slots] = likelihood.emissions.working(values)
    plain = np.arange(count) < max(len(keys), count // 3)
    return np.where(plain[:, None], theta, _shaken(likelihood, theta, 0.7, rng))


def further(
    likelihood: HMMLikelihood,
    individuals: np.ndarray,
    best: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Starts for a later round: variations of the best fit so far, wild ones and fresh ones."""
    points, third = likelihood.starts(individuals, count, rng), count // 3
    # The first starts are much the same in every round, so those are the ones to replace.
    if best is not None and third:
        points[:third] = _variations(likelihood, best, points[:third], rng)
    wild = points[third : 2 * third]
    moves, bounded = likelihood.transitions.moves, likelihood.emissions.bounded()
    wild[:, :moves] = rng.normal(-1.0, 2.0, (third, moves))
    wild[:, bounded] += rng.normal(0.0, 1.5, (third, len(bounded)))
    return likelihood.inside(points)


def _variations(
    likelihood: HMMLikelihood, best: np.ndarray, fresh: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Starts that keep part of the best fit so far, and take the rest from `fresh` ones."""
    layout, emissions, count = likelihood.transitions, likelihood.emissions, len(fresh)
    theta = np.tile(likelihood.inside(best[None]), (count, 1))
    kind = np.arange(count) % 3
    # Move one state elsewhere: the way out when two states share the work of one.
    for b in np.flatnonzero(kind == 0):
        state, source = rng.integers(likelihood.states, size=2)
        slots = emissions.slot[emissions.per_state]
        theta[b, slots[:, state]] = fresh[b, slots[:, source]]
        touching = np.flatnonzero((layout.origin == state) | (layout.target == state))
        theta[b, touching] = rng.normal(-1.5, 1.0, len(touching))
    # Keep the states and rewire them: optima often differ in which moves never happen.
    theta[kind == 1, : layout.moves] = rng.normal(-0.5, 2.0, ((kind == 1).sum(), layout.moves))
    theta[kind == 2] = _shaken(likelihood, theta, 1.0, rng)[kind == 2]
    return theta


def _shaken(
    likelihood: HMMLikelihood, theta: np.ndarray, size: float, rng: np.random.Generator
) -> np.ndarray:
    reach = np.full(theta.shape, 2.0)
    reach[:, likelihood.transitions.moves :] = 0.5
    information = likelihood.emissions.curvature(theta) * likelihood.states
    reach[:, likelihood.emissions.slots] = np.maximum(information, 1.0) ** -0.5
    return theta + size * reach * rng.standard_normal(theta.shape)


def _some_rows(likelihood: HMMLikelihood, individuals: np.ndarray) -> np.ndarray:
    """The rows with an observation; of many, evenly spaced runs, in which each stream is seen."""
    first_row, observations = likelihood.data.first_row, likelihood.observations
    rows = ranges(first_row[individuals], np.diff(first_row)[individuals])
    rows = rows[observations.seen[rows]]
    most = ROWS * min(likelihood.states, 4)
    if len(rows) <= most:
        return rows
    firsts = np.linspace(0, len(rows) - 64, most // 64).astype(np.int64)
    some = rows[ranges(firsts, np.full(len(firsts), 64))]
    for y in observations.y:
        if not np.fmax.reduce(y[some]) > np.fmin.reduce(y[some]):
            some = np.append(some, rows[[np.nanargmin(y[rows]), np.nanargmax(y[rows])]])
    return some


def _labels(
    keys: list[np.ndarray], states: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, rows): a class for each row, from cuts in the ranks of a key."""
    rows = len(keys[0])
    ranked: dict[tuple[int, int], np.ndarray] = {}
    cuts = rng.dirichlet(np.full(states, 1.5), count).cumsum(axis=1)[:, :-1] * (rows - 1)
    ranks = np.empty((count, rows))
    for b in range(count):
        lap, k = divmod(b, len(keys))
        width = min(SMOOTHING[lap % len(SMOOTHING)], rows)
        if (k, width) not in ranked:
            smooth = np.convolve(_ranks(keys[k], rng), np.ones(width), mode="same")
            ranked[k, width] = _ranks(smooth, rng)
        ranks[b] = ranked[k, width]
        if lap == 0 and k % 2 == 0:
            cuts[b] = np.arange(1, states) * rows / states
        elif lap % len(SMOOTHING) == 0:
            cuts[b] = _cluster_cuts(np.sort(keys[k]), states, rng)
    return (ranks[:, None] >= cuts[:, :, None]).sum(axis=1)


def _ranks(key: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ties are broken at random, so that discrete data also give classes of any size."""
    return np.lexsort((rng.random(len(key)), key)).argsort()


def _cluster_cuts(ordered: np.ndarray, states: int, rng: np.random.Generator) -> np.ndarray:
    """The boundaries of k-means, seeded far apart, which finds small and distant states."""
    ordered = ordered - ordered[len(ordered) // 2]
    centres = [rng.choice(ordered)]
    for _ in range(states - 1):
        weight = np.abs(ordered - np.array(centres)[:, None]).min(axis=0) ** 2
        centres.append(ordered[np.argmax(weight / rng.exponential(size=len(ordered)))])
    sums, means = np.append(0.0, ordered.cumsum()), np.sort(centres)
    for _ in range(2 * states):
        edges = np.searchsorted(ordered, [-np.inf, *(means[1:] + means[:-1]) / 2, np.inf])
        sizes = edges[1:] - edges[:-1]
        means = np.where(sizes > 0, (sums[edges[1:]] - sums[edges[:-1]]) / (sizes + 1e-9), means)
    return edges[1:-1]


def split_states(small: HMMLikelihood, large: HMMLikelihood, theta: np.ndarray) -> np.ndarray:
    """(batch, starts, d) for one more state: the same law, and each state split in three ways."""
    states, mine, points = small.states, large.emissions, []
    values, matrices = small.emissions.values(theta), small.transitions.matrices(theta)
    for state in range(states):
        source = np.append(np.arange(states), state)
        twins = np.isin(np.arange(states + 1), [state, states])
        effects = small.transitions.effects(theta)[source][:, source]
        effects[:, :, 0] = log_odds(matrices[source][:, source] / (1 + twins)[:, None])
        emissions = mine.working([{name: x[source] for name, x in v.items()} for v in values])
        same = np.hstack([large.transitions.flatten(effects), emissions])
        points += [same] if state == 0 else []
        apart = np.zeros(large.size)
        slots = mine.slot[mine.per_state]
        apart[slots[:, state]], apart[slots[:, states]] = -0.5, 0.5
        apart = apart / np.sqrt(np.maximum(large.curvature(same) * large.states, 1.0))
        between = np.zeros(large.size)
        between[: large.transitions.moves] = (
            twins[large.transitions.origin] & twins[large.transitions.target]
        )
        points += [large.inside(same + apart + shift * between) for shift in (-2.5, 0.0, 2.5)]
    return np.stack(points, axis=1)
