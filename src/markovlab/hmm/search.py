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
from markovlab.hmm.families.circular import Circular
from markovlab.hmm.starts import variations

if TYPE_CHECKING:
    from markovlab.hmm.likelihood import HMMLikelihood

ROUNDS = 8
EXCERPT = 4096  # rows for each state, on which the starts of a long series race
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
            raise InputError(f"{subject} is constant: every value is {stream.family.decode(low)}.")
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
    alone = np.array([0])
    ends = _rounds(excerpt, alone, rng, 1e-3, most=2)
    order = np.argsort(-ends.value, kind="stable")
    order = order[np.isfinite(ends.value[order])]
    if len(order) == 0:
        return likelihood.choose(ends, individuals)
    distinct = np.diff(ends.value[order], prepend=np.inf) < -0.05
    close = ends.value[order] > ends.value[order[0]] - 10 * likelihood.size
    theta = likelihood.inside(ends.theta[order[distinct & close][:FINALISTS]])
    growth = likelihood.count(individuals) / excerpt.observed[0]
    information = excerpt.information(theta, np.zeros((len(theta), 1), dtype=np.int64))
    metric = np.linalg.inv(growth * positive(information, 0.1))
    final = likelihood.climb(theta, np.tile(individuals, (len(theta), 1)), metric=lambda: metric)
    found = likelihood.choose(final, individuals)
    winners = np.flatnonzero(final.value > found.loglik - SAME_OPTIMUM)
    agreeing = int(np.isin(distinct.cumsum() - 1, winners).sum())
    return replace(found, starts=len(ends.value), agreeing=agreeing)


def _rounds(
    likelihood: HMMLikelihood,
    individuals: np.ndarray,
    rng: np.random.Generator,
    tolerance: float,
    most: int = ROUNDS,
) -> Optimum:
    count = likelihood.searches
    units = np.tile(individuals, (count, 1))
    same = max(SAME_OPTIMUM, 50 * tolerance)
    ends = likelihood.climb(likelihood.starts(individuals, count, rng), units, tolerance=tolerance)
    idle = 0
    for _ in range(most - 1):
        top = ends.value.max()
        share = np.mean(ends.value > top - same)
        if share >= 0.5 or (idle >= 1 and share >= 0.15) or idle >= 3:
            break
        points = likelihood.starts(individuals, count, rng)
        if np.isfinite(top):
            # The first starts of a round are much the same in every round, so replace those.
            half, best = count // 2, ends.theta[ends.value.argmax()]
            points[:half] = variations(likelihood, best, points[:half], rng)
        more = likelihood.climb(points, units, tolerance=tolerance)
        idle = 0 if more.value.max() > top + same else idle + 1
        ends = Optimum.join([ends, more])
    return ends


def _rows(data: Data, individuals: np.ndarray) -> np.ndarray | slice:
    if (np.diff(individuals) == 1).all():
        return slice(data.first_row[individuals[0]], data.first_row[individuals[-1] + 1])
    return ranges(data.first_row[individuals], np.diff(data.first_row)[individuals])


def _excerpt(likelihood: HMMLikelihood, individuals: np.ndarray) -> HMMLikelihood | None:
    """Evenly spaced windows of long data, and those around its extremes, as one individual."""
    data, observations = likelihood.data, likelihood.observations
    size = EXCERPT * min(likelihood.states, 3)
    if likelihood.count(individuals) < 4 * size:
        return None
    rows = np.arange(data.rows)[_rows(data, individuals)]
    rows = rows[observations.seen[rows]]
    width = int(min(WINDOW, np.diff(data.bounds).mean()))
    middles = rows[np.linspace(0, len(rows) - 1, size // width).astype(np.int64)]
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


def explain_spikes(likelihood: HMMLikelihood, theta: np.ndarray, individuals: np.ndarray) -> str:
    """Name the value onto which a state shrank, when no start found anything else."""
    spikes = np.argwhere(likelihood.spiked_states(theta, individuals[None]))
    if len(spikes) == 0:
        return "The likelihood is zero, or cannot be computed, at every start."
    s, state, member = spikes[0]
    stream = likelihood.emissions.streams[s]
    y = likelihood.observations.y[s][_rows(likelihood.data, individuals)]
    y = y[~np.isnan(y)]
    values = {name: x[state, member] for name, x in likelihood.emissions.values(theta)[s].items()}
    with np.errstate(all="ignore"):
        value = y[np.nanargmax(stream.family.logpdf(y, **values))]
    gaps = wrap(y - value) if isinstance(stream.family, Circular) else y - value
    ties = int((np.abs(gaps) <= stream.family.narrowest * stream.frame.scale).sum())
    shown = f"{stream.family.decode(value):.10g}" + f" of {stream.column!r}" * bool(stream.prefix)
    if ties > 1:
        cause = f"the tied value {shown}, which occurs {ties} times"
    else:
        cause = f"the value {shown} and holds almost no other observation"
    return (
        f"The likelihood has no proper maximum: a state shrinks onto {cause}. "
        "Use fewer states, share or fix the spread, or treat that value as missing."
    )
