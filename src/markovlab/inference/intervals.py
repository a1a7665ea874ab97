"""Standard errors and intervals for the quantities that a fit reports."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from markovlab.core.derivatives import jacobian
from markovlab.core.errors import InputError, unknown
from markovlab.core.likelihood import Likelihood
from markovlab.core.links import ANGLE, Link
from markovlab.inference.profile import EDGE, linked_quantities, profile_limits

METHODS = ("auto", "wald", "profile", "individuals")
FLAT = 1e-4  # information below this, on the working scale, says nothing about a direction
WIDE = 1.0  # a standard error on the log or log-odds scale past which Wald limits mislead


@dataclass(frozen=True)
class Uncertainty:
    """The linear theory of a fit, for each quantity on the scale of its link."""

    linked: np.ndarray  # (q,) estimates
    se: np.ndarray  # (q,) from the observed information
    influence: np.ndarray  # (individuals, q): the change when each individual is left out
    fixed: np.ndarray  # (q,) masks, as are the next two
    boundary: np.ndarray
    flat: np.ndarray


def uncertainty(likelihood: Likelihood, theta: np.ndarray, individuals: np.ndarray) -> Uncertainty:
    point, units = theta[None], individuals[None]
    both = np.vstack([point, likelihood.inside(point)])
    slopes, inner = jacobian(lambda points: linked_quantities(likelihood, points), both)
    edge = likelihood.on_boundary(point, units)[0]
    information = likelihood.information(point, units)[0]
    values, vectors = np.linalg.eigh(information)
    known = values > FLAT
    covariance = (vectors[:, known] / values[known]) @ vectors[:, known].T
    size = np.abs(slopes).max(axis=1, initial=0.0)
    scores = likelihood.evaluate(np.tile(theta, (len(individuals), 1)), individuals[:, None])[1]
    share = likelihood.observed[individuals] / likelihood.count(individuals)
    influence = (scores - share[:, None] * scores.sum(axis=0)) @ covariance @ slopes.T
    linked = linked_quantities(likelihood, point)[0]
    flat = np.linalg.norm(slopes @ vectors[:, ~known], axis=1) > 0.01 * size
    boundary = flat & (np.abs(slopes[:, edge]).max(axis=1, initial=0.0) > 0.01 * size)
    # Far out, a probability rounds to 0 or 1 and its slope is lost.
    fixed = ~inner.any(axis=1)
    links = [link for _, link in likelihood.quantities(point).values()]
    rounded = np.array([link.high < np.inf for link in links]) & (np.abs(linked) > EDGE)
    boundary |= ~fixed & (rounded | (size == 0))
    return Uncertainty(
        linked,
        np.sqrt(np.einsum("qi,ij,qj->q", slopes, covariance, slopes).clip(0)),
        influence / np.maximum(1 - share, 1e-12)[:, None],
        fixed=fixed,
        boundary=boundary,
        flat=flat & ~boundary & ~fixed,
    )


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, not {level}.")


def between_individuals(
    se: np.ndarray, influence: np.ndarray, count: int, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Standard errors and half-widths, from the model's `se` and a jackknife over individuals.

    A few individuals can agree by chance, but never better than their own data allow.
    """
    spread, share = np.sqrt((influence**2).sum(axis=0) * (count - 1) / count), (1 + level) / 2
    return np.maximum(se, spread), np.maximum(ndtri(share) * se, stdtrit(count - 1, share) * spread)


def summarise(
    likelihood: Likelihood,
    theta: np.ndarray,
    individuals: np.ndarray,
    level: float = 0.95,
    method: str = "auto",
) -> pd.DataFrame:
    """Estimates, standard errors and intervals; `note` says how each interval was made.

    "individuals" treats the individual as the unit: a one-step jackknife, with Student's t.
    "auto" takes it when there are several. Otherwise it takes "wald", on the scale of each
    link, and "profile" for the quantities that are near a boundary.
    """
    if method not in METHODS:
        raise unknown("interval method", method, METHODS)
    require_level(level)
    count = int((likelihood.observed[individuals] > 0).sum())
    if method == "individuals" and count < 2:
        raise InputError("Intervals from the differences between individuals need at least two.")
    between = count > 1 and method in ("auto", "individuals")
    quantities = likelihood.quantities(theta[None])
    links = [link for _, link in quantities.values()]
    theory = uncertainty(likelihood, theta, individuals)
    se, quantile = theory.se, ndtri((1 + level) / 2)
    reach = quantile * se
    if between:
        se, reach = between_individuals(se, theory.influence, count, level)
    limits = theory.linked[:, None] + np.outer(reach, [-1, 1])

    limits[theory.boundary | theory.flat] = [-np.inf, np.inf]
    bounded = np.array([link.bounded for link in links])
    profiled = np.full(len(links), method == "profile")
    if method == "auto":
        profiled = theory.boundary | (bounded & (theory.se > WIDE) & (not between))
    profiled &= ~theory.fixed & ~theory.flat
    # On the side of the boundary, the limit is the boundary.
    outward = theory.boundary[:, None] & (np.outer(theory.linked, [-1, 1]) > 0)
    column, side = np.nonzero(profiled[:, None] & ~outward)
    if len(column):
        scale = np.where(theory.boundary, 1.0, theory.se.clip(1e-12, None))
        unit = np.where(bounded, np.minimum(scale, 1.0), scale)[column] * (2 * side - 1)
        limits[column, side] = profile_limits(
            likelihood, theta, individuals, column, unit, quantile
        )

    notes = np.where(profiled, "profile", "individuals" if between else "wald")
    rows = [
        _row(float(values[0]), link, se[q], limits[q], str(notes[q]), theory, q)
        for q, (values, link) in enumerate(quantities.values())
    ]
    index = pd.Index(list(quantities), name="parameter")
    return pd.DataFrame(rows, index, ["estimate", "se", "lower", "upper", "note"])


def _row(
    estimate: float,
    link: Link,
    se: float,
    limits: np.ndarray,
    note: str,
    theory: Uncertainty,
    q: int,
) -> tuple[float, float, float, float, str]:
    """One quantity on its natural scale, from `se` and `limits` on the linked one."""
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
