"""The one rule for every claim that rests on simulation.

Such a claim says that simulated numbers lie inside limits. It is settled once they are
`STANDARD_ERRORS` inside or outside. Until then, the replicates of the row that it hangs on are
doubled. If `MOST_REPLICATES` do not settle it, it is undecided.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

# With fewer, a rate of a few percent is too far from normal for its standard error to serve.
LEAST_REPLICATES = 1000
# Of one row: 64 times the first paper's. It tells a P-P gap of 0.046 from the limit of 0.05.
MOST_REPLICATES = 320_000
# Doubling from the least to the most looks at a number ten times. Each look puts it on the wrong
# side of its limit with a chance of at most 3.2e-5, so all ten do with a chance under 1 in 3,000.
STANDARD_ERRORS = 4.0
COUNTS = "replicates", "repaired", "failed"


@dataclass(frozen=True)
class Margin:
    """How many standard errors a claim lies inside its limit; negative if outside.

    `rows` are those of `table` that could settle it, the most telling first.
    """

    errors: float
    table: str
    rows: list[Hashable]

    @property
    def settled(self) -> bool:
        return bool(abs(self.errors) >= STANDARD_ERRORS)


def below(value: Any, limit: Any, error: Any, bias: Any = 0.0) -> Any:
    """The standard errors by which `value` is below `limit`. It may be too high by up to `bias`."""
    room = limit - value
    return (room + np.clip(-room, 0, bias)) / np.maximum(error, np.finfo(float).eps)


def between(value: Any, low: float, high: float, errors: tuple[Any, Any]) -> Any:
    """Likewise for two limits, with the standard error that `value` has at each."""
    return np.minimum(below(low, value, errors[0]), below(value, high, errors[1]))


def rate_error(rate: Any, trials: Any) -> Any:
    return np.sqrt(rate * (1 - rate) / trials)


def at_least(count: int, margins: pd.Series, table: str) -> Margin:
    """The claim that `count` rows are inside their limits, which hangs on the `count`-th best."""
    margins = margins.fillna(0.0)  # a row whose replicates all failed is no evidence either way
    pivot = margins.nlargest(count).iloc[-1]
    unsettled = margins[margins.abs() < STANDARD_ERRORS]
    return Margin(pivot, table, list((unsettled - pivot).abs().sort_values(kind="stable").index))


def jointly(errors: float, rows: pd.DataFrame, table: str) -> Margin:
    """A claim about one number made of several rows, which hangs on that with fewest replicates."""
    return Margin(errors, table, list(rows.replicates.sort_values(kind="stable").index))


def pooled(row: pd.Series, batch: Mapping[str, Any]) -> dict[str, Any]:
    """A row's values over its own replicates and those of an independent batch.

    Each is one of `COUNTS`, a standard error, whose name ends in `_se`, or an average.
    """
    new = batch["replicates"] / (row.replicates + batch["replicates"])

    def pool(name: str) -> Any:
        if name in COUNTS:
            return row[name] + batch[name]
        parts = (1 - new) * row[name], new * batch[name]
        return np.hypot(*parts) if name.endswith("_se") else parts[0] + parts[1]

    return {name: pool(name) for name in batch}
