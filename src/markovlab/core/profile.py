"""Profile-likelihood limits for any smooth function of the parameters.

The maximum of the log-likelihood with a quadratic pull on a quantity lies on that quantity's
profile, wherever it ends. So each limit is a search over where to pull, and all the limits of
all the quantities form one batch.
"""

import numpy as np

from markovlab.core.derivatives import jacobian, positive
from markovlab.core.likelihood import Likelihood
from markovlab.core.optimiser import Optimum, maximise

STIFFNESS = 20.0  # of the pull, relative to the curvature of the profile
ROUNDS = 40
EDGE = 20.0  # log-odds from which the search leaves a boundary
ENDLESS = 60.0  # standard errors, or log-odds: a profile still high this far out never falls


def linked_quantities(likelihood: Likelihood, theta: np.ndarray) -> np.ndarray:
    """(batch, q): every reported quantity, on the scale of its link."""
    pairs = likelihood.quantities(theta).values()
    return np.stack([link.forward(values) for values, link in pairs], axis=1)


def profile_limits(
    likelihood: Likelihood,
    theta: np.ndarray,
    individuals: np.ndarray,
    which: np.ndarray,
    extreme: np.ndarray,
    scale: np.ndarray,
    quantile: float,
) -> np.ndarray:
    """(len(which), 2) on the linked scale: where twice the fall in the profile is quantile**2."""
    count = 2 * len(which)
    column, unit = np.repeat(which, 2), np.repeat(scale, 2) * np.tile([-1.0, 1.0], len(which))
    units = np.tile(individuals, (count, 1))
    top = likelihood.evaluate(theta[None], units[:1])[0][0]
    centre = linked_quantities(likelihood, theta[None])[0, column]
    bounded = np.array([link.bounded for _, link in likelihood.quantities(theta[None]).values()])
    centre = np.where(bounded[column] & extreme[column], centre.clip(-EDGE, EDGE), centre)
    information = positive(likelihood.information(theta[None], units[:1])[0], 0.25)

    def distance(points: np.ndarray, members: np.ndarray) -> np.ndarray:
        members = np.repeat(members, len(points) // len(members))
        values = linked_quantities(likelihood, points)[np.arange(len(points)), column[members]]
        return ((values - centre[members]) / unit[members])[:, None]

    def pull(start: np.ndarray, active: np.ndarray, target: np.ndarray) -> Optimum:
        def objective(points: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            value, gradient = likelihood.evaluate(points, units[active[k]])
            miss = distance(points, active[k]) - target[k, None]
            slope = jacobian(lambda shifted: distance(shifted, active[k]), points)[:, 0]
            return value - STIFFNESS / 2 * miss[:, 0] ** 2, gradient - STIFFNESS * miss * slope

        slope = jacobian(lambda shifted: distance(shifted, active), start)
        metric = np.linalg.inv(information + STIFFNESS * slope * slope.swapaxes(1, 2))
        return maximise(objective, start, metric, spikes=likelihood.spikes, tolerance=1e-7)

    # Each row holds a target and the root of twice the fall there: the last inside, and outside.
    inner, outer = np.zeros((count, 2)), np.full((count, 2), np.inf)
    points, limit = np.tile(theta, (count, 1)), np.full(count, np.inf)
    active, target = np.arange(count), np.full(count, quantile)
    for lap in range(ROUNDS):
        ends = pull(likelihood.inside(points[active]), active, target[active])
        value = likelihood.evaluate(ends.theta, units[active])[0]
        root = np.sqrt(2 * np.maximum(top - np.where(np.isfinite(ends.value), value, top), 0))
        within = root < quantile
        reached = np.column_stack([target[active], root])
        inner[active[within]], outer[active[~within]] = reached[within], reached[~within]
        points[active[within]] = ends.theta[within]
        limit[active] = distance(ends.theta, active)[:, 0]
        endless = within & (target[active] >= ENDLESS) & np.isinf(outer[active, 0])
        limit[active[endless]] = np.inf
        active = active[(np.abs(root - quantile) > 1e-3) & ~endless]
        if len(active) == 0:
            break
        target[active] = _next_target(inner[active], outer[active], quantile, lap % 3 == 2)
    return (centre + unit * limit).reshape(-1, 2)


def _next_target(inner: np.ndarray, outer: np.ndarray, quantile: float, halve: bool) -> np.ndarray:
    """Interpolate once the limit is bracketed; until then, extrapolate a little past it."""
    with np.errstate(invalid="ignore", divide="ignore"):
        fraction = np.clip((quantile - inner[:, 1]) / (outer[:, 1] - inner[:, 1]), 0.05, 0.95)
        fraction = 0.5 if halve else fraction  # a sharply curved profile defeats interpolation
        between = inner[:, 0] + fraction * (outer[:, 0] - inner[:, 0])
        beyond = inner[:, 0] * np.minimum(1.02 * quantile / inner[:, 1], 2.0)
    return np.where(np.isfinite(outer[:, 0]), between, beyond)
