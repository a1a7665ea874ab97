"""Summaries for figures and reports: the autocorrelation of residuals, and mean time budgets."""

import numpy as np
import pandas as pd

LAGS = 30


def autocorrelation(z: np.ndarray, segment: np.ndarray) -> tuple[np.ndarray, ...]:
    """Lags, correlations and numbers of pairs. A pair is two present values of one segment."""
    present = ~np.isnan(z)
    z = np.where(present, z - z[present].mean(), 0.0) if present.any() else np.zeros(len(z))
    lags = np.arange(1, min(LAGS, len(z) // 4) + 1)
    sums, pairs = np.zeros((2, len(lags)))
    for i, lag in enumerate(lags):
        both = present[lag:] & present[:-lag] & (segment[lag:] == segment[:-lag])
        sums[i], pairs[i] = (z[lag:] * both) @ z[:-lag], np.count_nonzero(both)
    some = pairs > 0
    return lags[some], sums[some] / pairs[some] / (z @ z) * present.sum(), pairs[some]


def mean_budgets(budgets: pd.DataFrame) -> pd.DataFrame:
    """By group and state, the mean of the animals' time budgets."""
    keys = ["group", "state"]
    means = budgets.drop(columns="id").groupby(keys, sort=False).mean()
    if "dwell" in means:  # a mean of means would be ruled by the animals that seldom switch
        time = budgets.assign(rows=(budgets["bouts"] * budgets["dwell"]).fillna(0))
        means["dwell"] = time.groupby(keys, sort=False)["rows"].mean() / means["bouts"]
    return means.reset_index()
