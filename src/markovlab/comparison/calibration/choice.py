"""The calibrations by name, and the one that "auto" takes."""

from dataclasses import replace
from fractions import Fraction

from markovlab.comparison.allocation import Allocation
from markovlab.comparison.calibration.base import Calibrated, Case
from markovlab.comparison.calibration.bootstrap import bootstrap
from markovlab.comparison.calibration.chi_square import chi_square, is_large
from markovlab.comparison.calibration.permutation import permutation
from markovlab.comparison.calibration.sign_flips import sign_flips
from markovlab.core.errors import InputError, LimitError, require_count, unknown

MOST_DRAWS = 10**7


def between_individuals(case: Case, draws: int, seed: int) -> Calibrated:
    """No test of individuals can say more than their arrangements allow."""
    found = (permutation if case.hypothesis.total else sign_flips)(case, draws, seed)
    least = case.allocation.least_pvalue()
    found = replace(found, pvalue=max(found.pvalue, least))
    if least <= 0.05:
        return found
    sizes = " against ".join(map(str, case.allocation.counts.sum(axis=0)))
    return found.noting(
        "few_individuals",
        f"With {sizes} individuals, no p-value below {Fraction(least).limit_denominator(1000)} is "
        "possible, however large the difference.",
    )


METHODS = {"chi2": chi_square, "bootstrap": bootstrap, "individuals": between_individuals}


def require_calibration(calibration: str, draws: int, allocation: Allocation | None = None) -> None:
    if calibration not in ("auto", *METHODS):
        raise unknown("calibration", calibration, ("auto", *METHODS))
    if require_count("number of draws", draws) > MOST_DRAWS:
        raise LimitError(f"The limit is {MOST_DRAWS:,} draws, not {draws:,}.")
    if calibration == "individuals" and allocation and not allocation.several:
        raise InputError("calibration='individuals' needs several individuals in a sample.")


def calibrate(case: Case, calibration: str, draws: int, seed: int) -> Calibrated:
    found = METHODS[_choose(case) if calibration == "auto" else calibration](case, draws, seed)
    if found.calibration == "individuals" or not case.allocation.several:
        return found
    return found.noting(
        "individuals_ignored",
        "This p-value takes the individuals of a sample to be alike and the samples to be "
        "independent. Real animals differ, which makes it too small: see 'individuals'.",
    )


def _choose(case: Case) -> str:
    if case.allocation.several:
        return "individuals"
    thetas = case.ratio.restricted.theta, case.ratio.theta
    large = all(is_large(*sample) for theta in thetas for sample in case.samples.each(theta))
    return "chi2" if large else "bootstrap"
