"""The p-value of a statistic against a null sample."""

import numpy as np

from markovlab.core.thresholds import TIE


def resampled_pvalue(
    observed: float | np.ndarray, null: np.ndarray, exact: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The share of `null` at or above each observed value, and its Monte Carlo standard error.

    The observed value counts as one more draw (Phipson and Smyth 2010), unless `null` is `exact`:
    every arrangement, the observed one among them. NaNs in `null` are left out, and an observed
    NaN gives NaN.
    """
    null = np.sort(null[~np.isnan(null)])
    reached = len(null) - np.searchsorted(null, observed - TIE * np.maximum(1.0, observed))
    pvalue = np.maximum(reached, 1) / len(null) if exact else (reached + 1) / (len(null) + 1)
    pvalue = np.where(np.isnan(observed), np.nan, pvalue)[()]
    return pvalue, 0.0 * pvalue if exact else np.sqrt(pvalue * (1 - pvalue) / len(null))
