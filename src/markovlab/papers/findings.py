"""What a check reads and returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from markovlab.papers import printed
from markovlab.papers.sequential import LEAST_REPLICATES, MOST_REPLICATES, Margin, pooled

# Given a row and a number of replicates, the values of that many new ones.
Simulator = Callable[[pd.Series, int], Mapping[str, Any]]


class Unavailable(Exception):
    """This run lacks what a check needs. The message is the reason."""


@dataclass(frozen=True)
class Finding:
    """`matches` is None if nothing can be checked, and a margin if the check is by simulation.

    The front page says `lesson` of a claim that matches or cannot be checked, and `objection` of
    one that differs. A table's cells set `part` and `published`, and share those sentences.
    """

    matches: bool | Margin | None
    reproduced: str
    tolerance: str
    reason: str
    part: str = ""
    published: str = ""
    lesson: str = ""
    objection: str = ""


@dataclass
class Evidence:
    """The tables of a run and those printed in the papers, and the means to add replicates."""

    tables: dict[str, pd.DataFrame]
    simulators: Mapping[str, Simulator] = field(default_factory=dict)
    added: int = 0

    def rows(self, name: str, where: str | None = None, count: int | None = None) -> pd.DataFrame:
        """The rows of a table that a claim is about: all `count` of them, or none will do."""
        if name not in self.tables:
            raise Unavailable(f"The config leaves out the stage that makes {name}.")
        rows = self.tables[name] if where is None else self.tables[name].query(where)
        if rows.empty or count not in (None, len(rows)):
            raise Unavailable("The config does not include all of the paper's settings for this.")
        return rows

    def simulated(
        self, name: str, where: str, count: int | None = None, least: int = LEAST_REPLICATES
    ) -> pd.DataFrame:
        """Likewise, for rows that rest on a number of replicates."""
        rows = self.rows(name, where, count)
        if rows.replicates.min() < least:
            raise Unavailable(
                f"This run has {rows.replicates.min():,} replicates; a verdict needs {least:,}."
            )
        return rows

    def extend(self, margin: Margin) -> bool:
        """Double the replicates of the first of its rows that may have more, if there is one."""
        if margin.settled or margin.table not in self.simulators:
            return False
        table = self.tables[margin.table].copy()
        for index in margin.rows:
            row = table.loc[index]
            if (count := int(min(row.replicates, MOST_REPLICATES - row.replicates))) > 0:
                batch = {**self.simulators[margin.table](row, count), "replicates": count}
                for name, value in pooled(row, batch).items():
                    table.at[index, name] = value
                self.tables[margin.table], self.added = table, self.added + count
                return True
        return False


def printed_value(
    part: str, value: float, places: int, ours: float, span: tuple[float, float] | None = None
) -> Finding:
    """A printed number against ours, or against the range that its printed inputs allow."""
    matches = bool(printed.agrees(value, places, *(span or (ours, ours))))
    if abs(value - ours) <= 10.0**-places / 2:
        reason = "Equal after rounding."
    elif printed.agrees(value, places, ours, ours):
        reason = "Equal if cut short, though rounding gives the next digit."
    elif matches:
        reason = "Equal for some inputs that print as the paper's do."
    elif value > 1.5 * ours:
        reason = f"The printed value is {value / ours:.1f} times ours."
    else:
        side = "above" if value > ours else "below"
        reason = f"The printed value is {abs(value - ours):.{places + 2}f} {side} ours."
    tolerance = printed.RULE + (", as its inputs may be" if span else "")
    return Finding(
        matches, f"{ours:.{places + 2}f}", tolerance, reason, part, f"{value:.{places}f}"
    )


def identity(error: float, reason: str) -> Finding:
    """Two ways to one quantity. The error is shown only if it is more than rounding."""
    equal = bool(error < 1e-8)
    return Finding(equal, "equal" if equal else f"apart by up to {error:.3g}", "1e-8", reason)


def span(values: pd.Series, form: str) -> str:
    """The least to the greatest, or one value if they print alike."""
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))


def effort(rows: pd.DataFrame) -> str:
    return f"From {span(rows.replicates, ',')} replicates{' each' * (len(rows) > 1)}."
