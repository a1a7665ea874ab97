"""The columns of one file that say whose a row is, when it was taken, and under what label."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing
from markovlab.io.readers.sheets import ID_NAMES
from markovlab.io.tables.table import Table, key

Names: TypeAlias = Sequence[str] | Mapping[str, str]
TIME_NAMES = (
    "timestamp", "datetime", "time", "time s", "seconds", "frame", "frame number", "t", "date",
)  # fmt: skip
_TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "seconds", "times"), "s"),
    **dict.fromkeys(("frame", "frames", "framenumber"), "frames"),
    **{unit: unit for unit in ("ms", "min", "h")},
}
NO_COLUMN = "none"


@dataclass(frozen=True)
class Roles:
    """The columns that the user named. `None` looks for a usual name, and "none" for nothing."""

    id: str | None = None
    time: str | None = None
    covariates: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # name in the table: column

    def __post_init__(self) -> None:
        if clash := {"id", "segment", "interval", "time"} & set(self.labels):
            raise InputError(
                f"A label cannot be called {clash.pop()!r}. Rename it: labels={{'name': 'column'}}."
            )

    @property
    def expected(self) -> list[str]:
        """The names that mark a header."""
        named = [self.id, self.time, *self.covariates, *self.labels.values()]
        return [*filter(None, named), *ID_NAMES, *TIME_NAMES]


@dataclass
class Part:
    """What one file holds. `ids` says whether they hold everywhere, in the file, or are unsure."""

    rows: pd.DataFrame
    ids: str = "local"
    notes: list[str] = field(default_factory=list)


def named(columns: Names) -> dict[str, str]:
    """A dict from names to columns, where a list keeps each column's name."""
    if isinstance(columns, Mapping):
        return dict(columns)
    return {name: name for name in ([columns] if isinstance(columns, str) else columns)}


def constant(text: str, length: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(length, dtype=np.int8), pd.Index([text], dtype="str"))


def read_roles(table: Table, roles: Roles, measured: list[str], text: Iterable[str] = ()) -> Part:
    """Load a table and convert the columns that say whose row it is, and when.

    The `measured` columns are loaded too, as are those that must stay `text`.
    """
    labels = {name: table.find(column) for name, column in roles.labels.items()}
    covariates = {name: table.find(name) for name in roles.covariates}

    def column(given: str | None, usual: Sequence[str], taken: Iterable[str | None]) -> str | None:
        if given is None:
            return table.usual(usual, taken)
        return None if given == NO_COLUMN else table.find(given)

    id = column(roles.id, ID_NAMES, measured)
    time = column(roles.time, TIME_NAMES, [*measured, id, *labels.values()])
    segment = table.usual(["segment"], [*measured, id])
    date = table.usual(["date"], [*measured, id, time]) if time else None
    names = [id, date, segment, *labels.values(), *text]
    table.load(names, [time, *measured, *covariates.values()], measured)

    rows: dict[str, object] = {"id": table.labels(id)} if id else {}
    rows["segment"] = (
        table.labels(segment).codes.astype(np.int32) if segment else np.zeros(len(table), np.int32)
    )
    if time:
        rows["time"] = times = table.times(time, date)
    rows |= {name: table.covariate(found) for name, found in covariates.items() if name not in rows}
    rows |= {name: table.labels(found) for name, found in labels.items() if name not in rows}
    for role, given, found in (("animal", roles.id, id), ("time", roles.time, time)):
        if given is None and found:
            table.notes.append(f"The column {found!r} gives the {role}.")
    used = {*names, *measured, *covariates.values()}
    if not (id or roles.id or time) and (spare := [c for c in table.steady() if c not in used]):
        table.notes.append(
            f"Each file is taken as one animal. If a column ({listing(spare)}) tells several "
            "apart, name it as the id."
        )
    part = Part(pd.DataFrame(rows, copy=False), "global" if roles.id else "unsure", table.notes)
    if time and (unit := _time_unit(table, time, times)):
        part.rows.attrs["time"] = unit
    return part


def _time_unit(table: Table, column: str, times: np.ndarray) -> str:
    if times.dtype.kind == "M" or table.is_dated(column):
        return "s"
    return _TIME_UNITS.get(key(table.units.get(column, column)), "")
