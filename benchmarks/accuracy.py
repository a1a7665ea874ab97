"""A time counts only if both sides found the same thing."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import ks_2samp


def require(holds: bool, failure: str) -> None:
    if not holds:
        raise AssertionError(f"Accuracy check failed: {failure}")


def require_close(
    what: str, ours: ArrayLike, theirs: ArrayLike, tolerance: float, share: float = 1.0
) -> None:
    """`share` is below one where two local searches may now and then end at different maxima."""
    gaps = np.abs(np.subtract(ours, theirs))
    close = np.mean(gaps <= tolerance)
    require(
        close >= share,
        f"{what}: {close:.1%} are within {tolerance:g}, and the largest gap is {gaps.max():.3g}",
    )


def require_same_law(what: str, ours: ArrayLike, theirs: ArrayLike) -> None:
    """For statistics that each side computes on draws of its own."""
    pvalue = ks_2samp(ours, theirs).pvalue
    require(pvalue > 0.001, f"{what}: the laws differ (Kolmogorov-Smirnov p = {pvalue:.2g})")
