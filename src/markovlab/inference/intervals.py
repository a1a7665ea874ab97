"""Standard errors and intervals for the quantities that a fit reports."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from markovlab.core.derivatives import jacobian
from markovlab.core.errors import InputError, unknown
from markovlab.core.interfaces import Likelihood
from markovlab.core.layout import Quantity
from markovlab.core.links import ANGLE
from markovlab.core.thresholds import BOUNDARY_LOG_ODDS, FLAT_INFORMATION, FLAT_SHARE, WIDEST_WALD
from markovlab.inference.influence import influence, jackknife_interval, replicates, unit_scores
from markovlab.inference.profile import linked_quantities, profile_limits

METHODS = ("auto", "wald", "profile", "individuals")


@dataclass(frozen=True)
class Uncertainty:
    """The linear theory of a fit, for each quantity on the scale of its link."""

    linked: np.ndarray  # (q,) estimates
    se: np.ndarray  # (q,) from the observed information
    units: np.ndarray  # (units, u): the individuals of each unit of replication
    influence: np.ndarray  # (units, q): the change when each unit is left out
    fixed: np.ndarray  # (q,) masks, as are the next two
    boundary: np.ndarray
    flat: np.ndarray


def uncertainty(likelihood: Likelihood, theta: np.ndarray, individuals: np.ndarray) -> Uncertainty:
    layout, point, indices = likelihood.layout, theta[None], individuals[None]
    both = np.vstack([point, layout.interior(point)])
    slopes, inner = jacobian(lambda points: linked_quantities(layout, points), both)
    edge = likelihood.fitter.on_boundary(point, indices)[0]
    information = likelihood.information(point, indices)[0]
    values, vectors = np.linalg.eigh(information)
    known = values > FLAT_INFORMATION
    covariance = (vectors[:, known] / values[known]) @ vectors[:, known].T
    size = np.abs(slopes).max(axis=1, initial=0.0)
    units = replicates(likelihood, individuals)
    linked = linked_quantities(layout, point)[0]
    flat = np.linalg.norm(slopes @ vectors[:, ~known], axis=1) > FLAT_SHARE * size
    boundary = flat & (np.abs(slopes[:, edge]).max(axis=1, initial=0.0) > FLAT_SHARE * size)
    # Far out, a probability rounds to 0 or 1 and its slope is lost.
    fixed = ~inner.any(axis=1)
    capped = np.array([q.link.high < np.inf for q in layout.quantities(point).values()])
    rounded = capped & (np.abs(linked) > BOUNDARY_LOG_ODDS)
    boundary |= ~fixed & (rounded | (size == 0))
    se = np.sqrt(np.einsum("qi,ij,qj->q", slopes, covariance, slopes).clip(0))
    changes = influence(*unit_scores(likelihood, theta, units), covariance, slopes.T)
    return Uncertainty(linked, se, units, changes, fixed, boundary, flat & ~boundary & ~fixed)


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, not {level}.")


def summarise(
    likelihood: Likelihood,
    theta: np.ndarray,
    individuals: np.ndarray,
    level: float = 0.95,
    method: str = "auto",
) -> pd.DataFrame:
    """Estimates, standard errors and intervals; `note` says how each interval was made.

    "individuals" is a one-step jackknife over the `replicates`, with Student's t.
    "auto" takes it when there are several. Otherwise it takes "wald", on the scale of each
    link, and "profile" for the quantities that are near a boundary.
    """
    if method not in METHODS:
        raise unknown("interval method", method, METHODS)
    require_level(level)
    theory = uncertainty(likelihood, theta, individuals)
    count = len(theory.units)
    if method == "individuals" and count < 2:
        raise InputError("Intervals from the differences between individuals need at least two.")
    between = count > 1 and method in ("auto", "individuals")
    quantities = likelihood.layout.quantities(theta[None])
    se, quantile = theory.se, ndtri((1 + level) / 2)
    margin = quantile * se
    if between:
        se, margin = jackknife_interval(se, theory.influence, level)
    limits = theory.linked[:, None] + np.outer(margin, [-1, 1])

    limits[theory.boundary | theory.flat] = [-np.inf, np.inf]
    bounded = np.array([quantity.link.bounded for quantity in quantities.values()])
    profiled = np.full(len(bounded), method == "profile")
    if method == "auto":
        profiled = theory.boundary | (bounded & (theory.se > WIDEST_WALD) & (not between))
    profiled &= ~theory.fixed & ~theory.flat
    # On the side of the boundary, the limit is the boundary.
    outward = theory.boundary[:, None] & (np.outer(theory.linked, [-1, 1]) > 0)
    column, side = np.nonzero(profiled[:, None] & ~outward)
    if len(column):
        scale = np.where(theory.boundary, 1.0, theory.se.clip(1e-12, None))
        step = np.where(bounded, np.minimum(scale, 1.0), scale)[column] * (2 * side - 1)
        limits[column, side] = profile_limits(
            likelihood, theta, individuals, column, step, quantile
        )

    unit = "blocks" if theory.units.shape[1] > 1 else "individuals"
    notes = np.where(profiled, "profile", unit if between else "wald")
    rows = [
        _row(quantity, se[q], limits[q], str(notes[q]), theory, q)
        for q, quantity in enumerate(quantities.values())
    ]
    index = pd.Index(list(quantities), name="parameter")
    return pd.DataFrame(rows, index, ["estimate", "se", "lower", "upper", "note"])


def _row(
    quantity: Quantity, se: float, limits: np.ndarray, note: str, theory: Uncertainty, q: int
) -> tuple[float, float, float, float, str]:
    """One quantity on its natural scale, from `se` and `limits` on the linked one."""
    estimate, link = float(quantity.values[0]), quantity.link
    if theory.fixed[q]:
        return estimate, 0.0, estimate, estimate, "fixed"
    lower, upper = np.where(np.isinf(limits), [link.low, link.high], link.inverse(limits))
    if link is ANGLE:
        lower, upper = max(lower, estimate - np.pi), min(upper, estimate + np.pi)
    if theory.flat[q]:
        return estimate, np.nan, lower, upper, "not identified"
    if theory.boundary[q]:
        end = link.low if theory.linked[q] < 0 else link.high
        estimate = end if abs(estimate - end) < 1e-6 else estimate
        return estimate, np.nan, lower, upper, "profile, " * (note == "profile") + "on the boundary"
    down, up = link.inverse(theory.linked[q] + np.array([-1e-4, 1e-4]))
    return estimate, se * ((up - down) / 2e-4 if link.bounded else 1.0), lower, upper, note
