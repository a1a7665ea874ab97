"""The calibrations by name, and the one that "auto" takes."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from markovlab.comparison.allocation import Allocation
from markovlab.comparison.calibration.base import Calibrated, Case
from markovlab.comparison.calibration.bootstrap import bootstrap
from markovlab.comparison.calibration.chi_square import chi_square, is_large
from markovlab.comparison.calibration.max_t import max_t
from markovlab.comparison.calibration.permutation import permutation
from markovlab.core.errors import FitError, InputError, LimitError, require_count, unknown
from markovlab.core.thresholds import SHORTEST_STRETCH, STRETCHES

MOST_DRAWS = 10**7


def between_individuals(case: Case, draws: int, seed: int) -> Calibrated:
    """A large chain's cells are too sparse for a t each, but not for one likelihood ratio."""
    method = permutation if case.hypothesis.total and not case.jackknife.small else max_t
    return method(case, draws, seed)


def between_stretches(case: Case, draws: int, seed: int) -> Calibrated:
    if not case.jackknife.long_series:
        raise InputError(
            "calibration='stretches' needs one series in each sample, with at least "
            f"{STRETCHES * SHORTEST_STRETCH} observations and {STRETCHES} for each parameter."
        )
    return max_t(case, draws, seed)


METHODS = {
    "individuals": between_individuals,
    "stretches": between_stretches,
    "permutation": permutation,
    "bootstrap": bootstrap,
    "chi2": chi_square,
}


def require_calibration(calibration: str, draws: int, allocation: Allocation | None = None) -> None:
    if calibration not in ("auto", *METHODS):
        raise unknown("calibration", calibration, ("auto", *METHODS))
    if require_count("number of draws", draws) > MOST_DRAWS:
        raise LimitError(f"The limit is {MOST_DRAWS:,} draws, not {draws:,}.")
    if calibration in ("individuals", "permutation") and allocation and not allocation.several:
        raise InputError(f"calibration={calibration!r} needs several individuals in a sample.")


def calibrate(case: Case, calibration: str, draws: int, seed: int) -> Calibrated:
    if np.isnan(case.ratio.statistic[0]) and calibration not in ("auto", "individuals"):
        raise FitError(f"No proper maximum was found under {case.hypothesis.text}.")
    found = METHODS[_choose(case) if calibration == "auto" else calibration](case, draws, seed)
    if not case.allocation.several:
        return found
    if found.calibration in ("individuals", "permutation"):
        return _within_reach(found, case.allocation)
    return found.noting(
        "individuals_ignored",
        "This p-value trusts the model for how individuals differ, and ignores pairs and blocks. "
        "For real animals that makes it too small: see calibration='individuals'.",
    )


def _choose(case: Case) -> str:
    if case.allocation.several:
        return "individuals"
    if case.jackknife.long_series and case.jackknife.small:
        return "stretches"
    thetas = case.ratio.restricted.theta, case.ratio.theta
    large = all(is_large(*sample) for theta in thetas for sample in case.samples.each(theta))
    return "chi2" if large else "bootstrap"


def _within_reach(found: Calibrated, allocation: Allocation) -> Calibrated:
    """No test of individuals can say more than their arrangements allow."""
    least = allocation.least_pvalue()
    found = replace(found, pvalue=max(found.pvalue, least))
    if least <= 0.05:
        return found
    sizes = " against ".join(map(str, allocation.counts.sum(axis=0)))
    return found.noting(
        "few_individuals",
        f"With {sizes} {'blocks' if allocation.nested else 'individuals'}, no p-value below "
        f"{Fraction(least).limit_denominator(1000)} is possible, however large the difference.",
    )
