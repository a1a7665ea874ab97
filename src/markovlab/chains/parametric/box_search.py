"""The global maximum in two or more dimensions: screen the whole box, then climb from the peaks."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from markovlab.core.optimiser import Optimum, maximise

if TYPE_CHECKING:
    from markovlab.chains.parametric.likelihood import CompositeLikelihood

BARRIERS = 10.0 ** -np.arange(8)


def highest_peaks(
    values: np.ndarray, points: np.ndarray, neighbours: np.ndarray, count: int, fill: bool
) -> np.ndarray:
    """(batch, count, d): as working parameters, the highest points that top their neighbours.

    If there are too few, the rest are NaN, or with `fill` the highest other points.
    """
    peak = np.isfinite(values)
    for column in neighbours.T:
        peak &= values >= values[:, column]
    best = np.lexsort([-values, ~peak], axis=1)[:, :count]
    wanted = np.take_along_axis(peak, best, axis=1) | fill | (np.arange(best.shape[1]) == 0)
    return np.where(wanted[..., None], logit(points[best]), np.nan)


def climb_from(likelihood: CompositeLikelihood, starts: np.ndarray, units: np.ndarray) -> Optimum:
    """For each member, the best climb from its starts (batch, each, d), leaving out NaNs."""
    each = starts.shape[1]
    starts, units = starts.reshape(-1, likelihood.size), np.repeat(units, each, axis=0)
    ends = Optimum(starts.copy(), np.full(len(starts), -np.inf), np.zeros(len(starts), bool))
    real = np.flatnonzero(~np.isnan(starts[:, 0]))
    ends.put(real, _climb(likelihood, starts[real], units[real], 0.0))
    # A step out of the family stalls a climb. A fading barrier lets it slide along that edge.
    stalled = np.flatnonzero(np.isfinite(ends.value) & ~ends.converged)
    if len(stalled):
        theta = starts[stalled]
        for barrier in BARRIERS:
            slid = _climb(likelihood, theta, units[stalled], barrier)
            theta = slid.theta
        slid.value = likelihood.evaluate(theta, units[stalled])[0]
        better = slid.value > ends.value[stalled] - 10 * BARRIERS[-1] * likelihood.family.contexts
        ends.put(stalled[better], slid[better])
    return ends.best_of(each)


def _climb(
    likelihood: CompositeLikelihood, theta: np.ndarray, units: np.ndarray, barrier: float
) -> Optimum:
    objective = partial(_objective, likelihood, units, barrier)
    return maximise(objective, theta, likelihood.metric(theta, units))


def _objective(
    likelihood: CompositeLikelihood,
    units: np.ndarray,
    barrier: float,
    theta: np.ndarray,
    members: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The criterion, plus `barrier` times the logarithm of every possible transition."""
    value, gradient = likelihood.evaluate(theta, units[members])
    if not barrier:
        return value, gradient
    family, params = likelihood.family, likelihood.natural(theta)
    kernels = family.kernels(params)
    kernels = np.where(kernels > 0, kernels, 1)
    pull = (family.slopes(params) / kernels[:, None]).sum(axis=(2, 3)) * likelihood.stretch(theta)
    return value + barrier * np.log(kernels).sum(axis=(1, 2)), gradient + barrier * pull
