"""The search for the global maximum of an HMM's likelihood."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from markovlab.core.data import Data, offsets, ranges
from markovlab.core.derivatives import positive
from markovlab.core.errors import InputError
from markovlab.core.likelihood import SAME_OPTIMUM, Search
from markovlab.core.links import wrap
from markovlab.core.optimiser import TOLERANCE, Optimum
from markovlab.hmm.emissions import Stream
from markovlab.hmm.families.circular import Circular
from markovlab.hmm.fitting.starts import further

if TYPE_CHECKING:
    from markovlab.hmm.likelihood import HMMLikelihood

ROUNDS = 8
EXCERPT = 8192  # rows on which the starts of a long series race
MARGIN = 30.0  # in log-likelihood on the excerpt; a maximum further behind is not tried in full
COSTLY = 16_000  # as `_cost` counts
RUGGED = 2_000  # likewise
ALONE = np.array([0])
WINDOW = 256
FINALISTS = 3


def require_enough(likelihood: HMMLikelihood, individuals: np.ndarray) -> None:
    """Refuse data that are empty, constant, or fewer than the parameters."""
    if likelihood.size == 0:
        raise InputError("Every parameter of the model is fixed, so there is nothing to fit.")
    observations, count = likelihood.observations, 0
    rows = _rows(likelihood.data, individuals)
    for stream, y, present in zip(
        observations.streams, observations.y, observations.present, strict=True
    ):
        subject = f"The stream {stream.column!r}" if stream.prefix else "The series"
        low, high, seen = np.fmin.reduce(y[rows]), np.fmax.reduce(y[rows]), present[rows].sum()
        if seen == 0:
            raise InputError(f"{subject} is empty: every value is missing.")
        if low == high and seen > 1:
            raise InputError(f"{subject} is constant: every value is {_shown(stream, low)}.")
        count += seen
    if count < max(likelihood.size, 2):
        raise InputError(
            f"There are fewer values ({count}) than the model has parameters ({likelihood.size})."
        )


def until_settled(
    likelihood: HMMLikelihood, individuals: np.ndarray, rng: np.random.Generator
) -> Search:
    """Rounds of starts, until many agree or further rounds find nothing better."""
    excerpt = _excerpt(likelihood, individuals)
    if excerpt is None:
        return likelihood.choose(_rounds(likelihood, individuals, rng, TOLERANCE), individuals)

    # Starts race on the excerpt; the best few distinct ones go on to all the data.
    ends = _rounds(excerpt, ALONE, rng, 1e-3, most=2)
    order = np.argsort(-ends.value, kind="stable")
    order = order[np.isfinite(ends.value[order]) & ends.converged[order]]
    if len(order) == 0:
        return likelihood.choose(_rounds(likelihood, individuals, rng, TOLERANCE, 1), individuals)
    distinct = np.diff(ends.value[order], prepend=np.inf) < -0.05
    close = ends.value[order] > ends.value[order[0]] - MARGIN
    theta = ends.theta[order[distinct & close][:FINALISTS]]
    final = _finish(likelihood, excerpt, likelihood.inside(theta), individuals)
    found = likelihood.choose(final, individuals)
    winners = np.flatnonzero(final.value > found.loglik - SAME_OPTIMUM)
    agreeing = int(np.isin(distinct.cumsum() - 1, winners).sum())
    return replace(found, starts=len(ends.value), agreeing=agreeing)


def from_start(likelihood: HMMLikelihood, individuals: np.ndarray, theta: np.ndarray) -> Search:
    """The maximum above one start."""
    require_enough(likelihood, individuals)
    points = theta[None]
    if likelihood.on_boundary(points, individuals[None]).any():
        points = np.vstack([points, likelihood.inside(points)])
    elif (excerpt := _excerpt(likelihood, individuals)) is not None:
        # Most of the way can be gone on an excerpt, unless it lacks a state that the start has.
        ahead = excerpt.climb(points, ALONE[None], tolerance=1e-3)
        points = np.vstack([points, likelihood.inside(ahead.theta)])
        values = likelihood.evaluate(points, np.tile(individuals, (2, 1)))[0]
        better = points[[int(np.isfinite(ahead.value[0]) and values[1] > values[0])]]
        return likelihood.choose(_finish(likelihood, excerpt, better, individuals), individuals)
    ends = likelihood.climb(points, np.tile(individuals, (len(points), 1)))
    return likelihood.choose(ends.best_of(len(points)), individuals)


def _finish(
    likelihood: HMMLikelihood, excerpt: HMMLikelihood, theta: np.ndarray, individuals: np.ndarray
) -> Optimum:
    """Climb on all the data, with the excerpt's information as the first metric."""
    growth = likelihood.count(individuals) / excerpt.observed[0]
    information = excerpt.information(theta, np.tile(ALONE, (len(theta), 1)))
    metric = np.linalg.inv(growth * positive(np.nan_to_num(information), 0.1))
    units = np.tile(individuals, (len(theta), 1))
    return likelihood.climb(theta, units, metric=lambda: metric, tolerance=10 * TOLERANCE)


def _rounds(
    likelihood: HMMLikelihood,
    individuals: np.ndarray,
    rng: np.random.Generator,
    tolerance: float,
    most: int = ROUNDS,
) -> Optimum:
    count, same = likelihood.searches, max(SAME_OPTIMUM, 50 * tolerance)
    ends = _race(likelihood, likelihood.starts(individuals, count, rng), individuals, tolerance)
    # Short series with three states or more hide maxima that few starts find, and starts are cheap.
    rugged = likelihood.states > 2 and _cost(likelihood, individuals) < RUGGED
    idle = -1 if rugged else 0
    for _ in range(most - 1):
        top, finished = ends.value.max(), np.sum(ends.converged | np.isinf(ends.value))
        share = np.sum(ends.value > top - same) / max(finished, 1)
        if (idle >= 0 and share >= 0.6) or (idle >= 1 and share >= 0.25) or idle >= 3:
            break
        best = ends.theta[ends.value.argmax()] if np.isfinite(top) else None
        points = further(likelihood, individuals, best, count * (3 if rugged else 1), rng)
        more = _race(likelihood, points, individuals, tolerance)
        idle = min(idle, 0) if more.value.max() > top + same else idle + 1
        ends = Optimum.join([ends, more])
    return ends


def _race(
    likelihood: HMMLikelihood, points: np.ndarray, individuals: np.ndarray, tolerance: float
) -> Optimum:
    """Climb from every point; where that is costly, only the leaders go beyond the first steps."""
    units = np.tile(individuals, (len(points), 1))
    if _cost(likelihood, individuals) < COSTLY:
        return likelihood.climb(points, units, tolerance=tolerance)
    ends = Optimum(points, np.zeros(len(points)), np.zeros(len(points), dtype=bool))
    for leaders, steps in ((len(points), 12), (16, 20), (8, None)):
        members = np.argsort(-ends.value, kind="stable")[:leaders]
        members = members[np.isfinite(ends.value[members]) & ~ends.converged[members]]
        if len(members):
            start = ends.theta[members]
            ends.put(
                members, likelihood.climb(start, units[members], tolerance=tolerance, steps=steps)
            )
    return ends


def _cost(likelihood: HMMLikelihood, individuals: np.ndarray) -> int:
    """The work of one pass: rows times states, and more for densities that NumPy computes."""
    slowness = 6 if likelihood.observations.general else 1
    return int(likelihood.count(individuals)) * likelihood.states * slowness


def _rows(data: Data, individuals: np.ndarray) -> np.ndarray | slice:
    if (np.diff(individuals) == 1).all():
        return slice(data.first_row[individuals[0]], data.first_row[individuals[-1] + 1])
    return ranges(data.first_row[individuals], np.diff(data.first_row)[individuals])


def _excerpt(likelihood: HMMLikelihood, individuals: np.ndarray) -> HMMLikelihood | None:
    """Evenly spaced windows of long data, and those around its extremes, as one individual."""
    data, observations = likelihood.data, likelihood.observations
    if likelihood.count(individuals) < 4 * EXCERPT:
        return None
    rows = np.arange(data.rows)[_rows(data, individuals)]
    rows = rows[observations.seen[rows]]
    width = int(min(WINDOW, np.diff(data.bounds).mean()))
    middles = rows[np.linspace(0, len(rows) - 1, EXCERPT // width).astype(np.int64)]
    for y in observations.y:
        middles = np.append(middles, rows[[np.nanargmin(y[rows]), np.nanargmax(y[rows])]])
    segment = np.searchsorted(data.bounds, middles, side="right") - 1
    low, high = data.bounds[segment], data.bounds[segment + 1]
    lengths = np.minimum(width, high - low)
    taken = ranges(np.clip(middles - width // 2, low, high - lengths), lengths)
    columns = {name: column[taken] for name, column in data.columns.items()}
    if observations.covariates is not None:
        columns |= {name: x.array[taken] for name, x in observations.covariates.items()}
    return likelihood.rebind(Data(columns, offsets(lengths), np.array([0, len(lengths)])))


def describe_spike(likelihood: HMMLikelihood, theta: np.ndarray, individuals: np.ndarray) -> str:
    """Name the value onto which a state shrank."""
    spikes = np.argwhere(likelihood.spiked_states(theta, individuals[None]))
    if len(spikes) == 0:
        return "it is zero, or cannot be computed, at the start"
    s, state, member = spikes[0]
    stream = likelihood.emissions.streams[s]
    y = likelihood.observations.y[s][_rows(likelihood.data, individuals)]
    y = y[~np.isnan(y)]
    values = {name: x[state, member] for name, x in likelihood.emissions.values(theta)[s].items()}
    with np.errstate(all="ignore"):
        y = y[y > 0] if "zero_mass" in values else y  # a mass at zero is no spike
        value = y[np.nanargmax(stream.family.logpdf(y, **values))]
    gaps = wrap(y - value) if isinstance(stream.family, Circular) else y - value
    ties = int((np.abs(gaps) <= stream.family.narrowest * stream.frame.scale).sum())
    shown = _shown(stream, value) + f" of {stream.column!r}" * bool(stream.prefix)
    if ties > 1:
        return f"a state shrinks onto the tied value {shown}, which occurs {ties} times"
    return f"a state shrinks onto the value {shown} and holds almost no other observation"


def _shown(stream: Stream, value: np.ndarray) -> str:
    """A value as the user gave it."""
    given = stream.family.decode(value)
    return f"{given:.10g}" if isinstance(given, float) else str(given)
