"""The one rule for printed numbers, and the first paper's tables set against themselves by it."""

from typing import Any

import pandas as pd
from scipy.special import chdtrc

RULE = "rounded or cut short"


def stands_for(printed: Any, places: int) -> tuple[Any, Any]:
    """The range of positive values that print so, whether they were rounded or cut short."""
    unit = 10.0**-places
    return printed - unit / 2, printed + unit


def agrees(printed: Any, places: int, lowest: Any, highest: Any) -> Any:
    """Whether any value from `lowest` to `highest` could have been printed so."""
    low, high = stands_for(printed, places)
    return (highest >= low) & (lowest < high)


def checked_shares(fits: pd.DataFrame) -> pd.DataFrame:
    """Table 1, with the stationary shares that its printed transition probabilities allow."""
    (low12, high12), (low21, high21) = stands_for(fits.a12, 2), stands_for(fits.a21, 2)
    lowest, highest = low21 / (high12 + low21), high21 / (low12 + high21)
    return fits.assign(
        pi1_recomputed=fits.a21 / (fits.a12 + fits.a21),
        pi1_lowest=lowest,
        pi1_highest=highest,
        pi1_agrees=agrees(fits.pi1, 2, lowest, highest),
    )


def checked_pvalues(tests: pd.DataFrame) -> pd.DataFrame:
    """Table 2, with the p-values that its printed statistics allow."""
    highest, lowest = (chdtrc(tests["df"], end) for end in stands_for(tests.statistic, 2))
    return tests.assign(
        pvalue_recomputed=chdtrc(tests["df"], tests.statistic),
        pvalue_lowest=lowest,
        pvalue_highest=highest,
        pvalue_agrees=agrees(tests.chi2_pvalue, 3, lowest, highest),
    )
