"""The global maximum in two or more dimensions: screen the box, then maximise from its peaks."""

import numpy as np
from scipy.special import logit

from markovlab.chains.parametric.layout import ParametricLayout
from markovlab.core.interfaces import Likelihood
from markovlab.core.optimiser import Optimum, maximise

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


def maximise_in_box(
    likelihood: Likelihood, layout: ParametricLayout, starts: np.ndarray, indices: np.ndarray
) -> Optimum:
    """For each member, the best local maximum from its starts (batch, each, d), but for NaNs."""
    each, family = starts.shape[1], layout.family
    starts, indices = starts.reshape(-1, layout.size), np.repeat(indices, each, axis=0)

    def local(theta: np.ndarray, own: np.ndarray, barrier: float) -> Optimum:
        """Of the criterion, plus `barrier` times the logarithm of every possible transition."""

        def objective(points: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            value, gradient = likelihood.evaluate(points, own[members])
            if not barrier:
                return value, gradient
            params = layout.natural(points)
            kernels = family.kernels(params)
            kernels = np.where(kernels > 0, kernels, 1)
            rise = (family.slopes(params) / kernels[:, None]).sum(axis=(2, 3))
            value = value + barrier * np.log(kernels).sum(axis=(1, 2))
            return value, gradient + barrier * (rise * layout.slope(points))

        diagonal = likelihood.fitter.curvature(theta) * likelihood.count(own)[:, None] + 1.0
        return maximise(objective, theta, np.eye(layout.size) / diagonal[:, None])

    maxima = Optimum(starts.copy(), np.full(len(starts), -np.inf), np.zeros(len(starts), bool))
    given = np.flatnonzero(~np.isnan(starts[:, 0]))
    maxima.put(given, local(starts[given], indices[given], 0.0))
    # A step out of the family stalls BFGS. A fading log barrier lets it slide along that edge.
    stalled = np.flatnonzero(np.isfinite(maxima.value) & ~maxima.converged)
    if len(stalled):
        theta = starts[stalled]
        for barrier in BARRIERS:
            slid = local(theta, indices[stalled], barrier)
            theta = slid.theta
        slid.value = likelihood.evaluate(theta, indices[stalled])[0]
        better = slid.value > maxima.value[stalled] - 10 * BARRIERS[-1] * family.contexts
        maxima.put(stalled[better], slid[better])
    return maxima.best_of(each)
