"""What a check reads and returns, and the tolerances that several checks share.

Each tolerance follows from a convention or from sampling error. None is fitted to a result.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

# Of Monte Carlo standard errors: over 30 cells, one passes it by chance about once in 70 runs.
STANDARD_ERRORS = 3.5
# With fewer replicates, the error of a rejection rate is not small beside its tolerance.
LEAST_REPLICATES = 1000


class Unavailable(Exception):
    """This run lacks what a check needs. The message is the reason."""


@dataclass(frozen=True)
class Finding:
    """`matches` is None if nothing can be checked. A table's cells set `part` and `published`."""

    matches: bool | None
    reproduced: str
    tolerance: str
    reason: str
    part: str = ""
    published: str = ""


@dataclass(frozen=True)
class Evidence:
    """The tables of a run, and those printed in the papers, by name."""

    tables: Mapping[str, pd.DataFrame]

    def rows(self, name: str, where: str | None = None, count: int | None = None) -> pd.DataFrame:
        """The rows of a table that a claim is about: all `count` of them, or none will do."""
        if name not in self.tables:
            raise Unavailable(f"The config leaves out the stage that makes {name}.")
        rows = self.tables[name] if where is None else self.tables[name].query(where)
        if rows.empty or count not in (None, len(rows)):
            raise Unavailable("The config does not include all of the paper's settings for this.")
        return rows

    def simulated(
        self, name: str, where: str | None = None, count: int | None = None
    ) -> pd.DataFrame:
        """Likewise, for rows that rest on a number of replicates."""
        rows = self.rows(name, where, count)
        if rows.replicates.min() < LEAST_REPLICATES:
            raise Unavailable(
                f"This run has {rows.replicates.min():,} replicates; a verdict needs "
                f"{LEAST_REPLICATES:,}."
            )
        return rows


def printed_value(
    part: str, printed: float, places: int, ours: float, span: tuple[float, float] | None = None
) -> Finding:
    """A printed number, which may be rounded or cut short, against ours or its range."""
    low, high = span or (ours, ours)
    unit, gap = 10.0**-places, max(low - printed, printed - high, 0)
    if abs(printed - ours) <= unit / 2:
        reason = "Equal after rounding."
    elif gap <= unit / 2:
        reason = "Equal for some inputs that round to the printed ones."
    elif gap < unit:
        reason = "Less than a unit of the last digit apart, though rounding gives another digit."
    elif printed > 1.5 * ours:
        reason = f"The printed value is {printed / ours:.1f} times ours."
    else:
        side = "above" if printed > ours else "below"
        reason = f"The printed value is {abs(printed - ours):.{places + 2}f} {side} ours."
    tolerance = f"{unit:.{places}f}" + (", beyond the rounding of its inputs" if span else "")
    return Finding(
        bool(gap < unit), f"{ours:.{places + 2}f}", tolerance, reason, part, f"{printed:.{places}f}"
    )


def identity(error: float, reason: str) -> Finding:
    """Two ways to one quantity. The error is shown only if it is more than rounding."""
    equal = bool(error < 1e-8)
    return Finding(equal, "equal" if equal else f"apart by up to {error:.3g}", "1e-8", reason)
