"""Whether two runs made the same table.

On one machine they agree to the last digit. Another processor or library rounds differently, which
moves an optimum slightly and, through it, a few simulated replicates across a threshold. The
tolerances allow that much, and are below the Monte Carlo error of a change of seed.
"""

import re

import numpy as np
import pandas as pd

# The names of columns, then absolute and relative tolerances. The first that fits applies.
RULES = [
    (r"loglik|aic|bic|statistic|z", 0.002, 0.0),
    (r"repaired|boundary|failed", 3.0, 0.05),
    (r".*size_.*|.*rate.*|power|percentile|pp_distance|empirical|(adjusted_)?pvalue", 0.002, 0.0),
    (r".*", 1e-4, 1e-3),
]
TOLERANCES = (
    "Log-likelihoods, statistics, rejection rates and resampled p-values must agree to 0.002; "
    "counts of repaired, boundary and failed replicates to 3 plus 5%; other decimals to 0.0001 "
    "plus 0.1%, or to their last digit within a sentence; and all other whole numbers and text "
    "exactly."
)
DECIMAL = re.compile(r"(\d+\.\d+)")


def disagreement(archived: pd.DataFrame, fresh: pd.DataFrame) -> str:
    """The first difference beyond tolerance between two tables read as text; empty if none."""
    if list(archived) != list(fresh):
        return f"the columns are not the same: {sorted({*archived} ^ {*fresh}) or 'their order'}."
    if len(archived) != len(fresh):
        return f"it has {len(fresh):,} rows, and the archived one {len(archived):,}."
    wrong = pd.DataFrame({name: ~_agree(name, archived[name], fresh[name]) for name in archived})
    if not wrong.any(axis=None):
        return ""
    row, column = np.argwhere(wrong.to_numpy())[0]
    return (
        f"{wrong.to_numpy().sum():,} cell(s) differ. In line {row + 2}, {archived.columns[column]} "
        f"is {fresh.iat[row, column]!r}, and was {archived.iat[row, column]!r}."
    )


def _agree(name: str, old: pd.Series, new: pd.Series) -> np.ndarray:
    same = (old == new).to_numpy(copy=True)
    absolute, relative = next(rule[1:] for rule in RULES if re.fullmatch(rule[0], name))
    a, b = (pd.to_numeric(side, errors="coerce").to_numpy(float) for side in (old, new))
    if (np.isnan(a) & (old != "").to_numpy()).any():
        for row in np.flatnonzero(~same):
            same[row] = _same_sentence(old.iat[row], new.iat[row])
        return same
    if absolute < 1 and not old.str.contains(r"[.e]").any():
        return same
    return same | np.isclose(b, a, rtol=relative, atol=absolute)


def _same_sentence(old: str, new: str) -> bool:
    first, second = DECIMAL.split(old), DECIMAL.split(new)
    return first[::2] == second[::2] and all(
        abs(float(a) - float(b)) <= 1.5 * 10.0 ** -len(a.partition(".")[2])
        for a, b in zip(first[1::2], second[1::2], strict=True)
    )
