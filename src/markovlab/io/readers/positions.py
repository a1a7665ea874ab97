"""Positions from any supported file, as one tidy table, and the steps between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing, unknown
from markovlab.io import files
from markovlab.io.readers import trackers
from markovlab.io.readers.roles import Names, Part, Roles, constant, named, read_roles
from markovlab.io.readers.sources import Source, gather
from markovlab.io.tables.cells import Cells, Dialect, read_cells
from markovlab.io.tables.header import choose_sheet, under_header
from markovlab.io.tables.numbers import refuse
from markovlab.io.tables.table import NoColumn, Table, Typed, bare, key
from markovlab.tracks.clock import Prepared
from markovlab.tracks.steps import steps_between

FORMATS = (
    "auto", "table", "deeplabcut", "sleap", "movebank", "ethovision", "idtracker", "fimtrack",
    "schleyer",
)  # fmt: skip
_PLANAR = (
    ("x", "y"), ("easting", "northing"), ("x center", "y center"), ("position x", "position y"),
    ("pos x", "pos y"), ("x pos", "y pos"), ("centroid x", "centroid y"), ("x mm", "y mm"),
    ("x cm", "y cm"), ("x px", "y px"),
)  # fmt: skip
_GEOGRAPHIC = (
    ("location-long", "location-lat"), ("longitude", "latitude"), ("lon", "lat"), ("long", "lat"),
    ("lng", "lat"),
)  # fmt: skip


def read_positions(
    source: Source = None,
    *,
    format: str = "auto",
    id: str | None = None,
    time: str | None = None,
    x: str | None = None,
    y: str | None = None,
    lonlat: bool | None = None,
    fps: float | None = None,
    point: str | None = None,
    confidence: float = 0.6,
    covariates: Sequence[str] = (),
    labels: Names = (),
    sheet: str | Path | None = None,
    separate: bool = False,
    **dialect: Any,
) -> pd.DataFrame:
    """Read tracks from files of any supported format.

    Parameters
    ----------
    source : path, list, dict or DataFrame, optional
        A file, folder or pattern, a list of them, or a dict from names to files. It may be left
        out if the `sheet` names the files.
    format : str
        One of `FORMATS`. By default it is recognised from each file.
    id, time, x, y : str, optional
        Columns. Those that are not named are found by their usual names; "none" uses no column.
    lonlat : bool, optional
        Whether x and y are degrees. By default their names tell.
    fps : float, optional
        Frames a second, which turns frames into seconds.
    point : str, optional
        The body point of a pose tracker. By default, a central one.
    confidence : float
        A point with a lower score is missing.
    covariates, labels : list of str
        Further columns to keep, from the files or the `sheet`. Labels are text, such as the group,
        and may be a dict from new names to columns.
    sheet : path, optional
        A sample sheet: see `read_sheet`.
    separate : bool
        Whether ids restart in every file.
    **dialect
        What a file cannot say of itself: `dayfirst`, `decimal`, `encoding` and `worksheet`.

    Returns
    -------
    DataFrame
        With the columns id, segment, time, and x, y or longitude, latitude.

    Examples
    --------
    >>> frames = pd.DataFrame({"Animal": "fly", "Frame": [0, 5], "X": [1, 2], "Y": [0, 4]})
    >>> read_positions(frames, fps=25)
        id  segment  time    x    y
    0  fly        0   0.0  1.0  0.0
    1  fly        0   0.2  2.0  4.0
    """
    if format.lower() not in FORMATS:
        raise unknown("format", format, FORMATS)
    if (x is None) != (y is None):
        raise InputError("Name both of the columns `x` and `y`, or neither.")
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"The option `fps` must be positive, not {fps}.")
    if not 0 <= confidence <= 1:
        raise InputError(f"The option `confidence` lies between 0 and 1, not at {confidence}.")
    pose = trackers.Pose(point, confidence)
    reader = _Reader(format.lower(), x, y, lonlat, fps, pose, Dialect(**dialect))
    roles = Roles(id, time, list(named(covariates)), named(labels))
    return gather(source, reader.read, roles, sheet, separate, reader.dialect)


def to_steps(
    positions: pd.DataFrame,
    interval: float | str | None = None,
    *,
    scale: float = 1.0,
    tolerance: float = 0.2,
    max_gap: int = 100,
) -> Prepared:
    """Steps, speeds and turning angles between positions one `interval` apart.

    Each row is a position, with the step that leaves it and the turn made at it, in radians from
    the x axis toward the y axis. Nothing is interpolated: a step needs both of its ends, and an
    angle two steps of positive length.

    Parameters
    ----------
    positions : DataFrame
        From `read_positions`, or any table that it can read with no options.
    interval : float or str, optional
        In the unit of the times, or a duration like "10min". By default, as recorded.
    scale : float
        Multiplies lengths, which are geodesic metres for longitude and latitude.
    tolerance : float
        With irregular times, a step may last the interval give or take this fraction.
    max_gap : int
        More missing positions in a row than this start a new segment.

    Returns
    -------
    Prepared
        Its `table` has the columns id, segment, interval, time, x, y, step, speed and angle.

    Examples
    --------
    >>> corner = pd.DataFrame({"time": [0, 2, 4], "x": [0, 3, 3], "y": [0, 0, 4]})
    >>> to_steps(corner).table[["step", "speed", "angle"]].round(2)
       step  speed  angle
    0   3.0    1.5    NaN
    1   4.0    2.0   1.57
    2   NaN    NaN    NaN
    """
    read = "notes" in positions.attrs and "segment" in positions
    if not (read and positions["id"].dtype == "category"):
        positions = read_positions(positions)
    return steps_between(positions, interval, scale, tolerance, max_gap)


@dataclass(frozen=True)
class _Reader:
    format: str
    x: str | None
    y: str | None
    lonlat: bool | None
    fps: float | None
    pose: trackers.Pose
    dialect: Dialect

    def read(self, source: Path | pd.DataFrame, roles: Roles) -> Part:
        part = self._by_format(source, roles)
        rows = part.rows
        if self.fps is not None:
            if "time" not in rows:
                within = rows.groupby("id").cumcount() if "id" in rows else np.arange(len(rows))
                rows["time"] = np.asarray(within, dtype=float)
            timed = rows["time"].dtype.kind != "f" or rows.attrs.get("time") == "s"
            if timed or (rows["time"] % 1 != 0).any():
                raise InputError(f"The times in {source} are not frames, so `fps` does not apply.")
            rows["time"] /= self.fps
            rows.attrs["time"] = "s"
        return part

    def _by_format(self, source: Path | pd.DataFrame, roles: Roles) -> Part:
        if isinstance(source, pd.DataFrame) or files.ending(source) in files.PARQUET:
            return self._table(Typed(source, self.dialect), roles)
        if self.format == "sleap" or files.ending(source) in files.HDF5:
            return trackers.sleap(source, self.pose)
        grids = read_cells(source, self.dialect)
        arenas = [cells for cells in grids.values() if self._format(cells) == "ethovision"]
        if arenas:
            return self._ethovision(arenas, roles)
        pairs = [(self.x, self.y)] if self.x else _PLANAR + _GEOGRAPHIC
        expected = [*roles.expected, *(str(name) for pair in pairs for name in pair)]
        cells = choose_sheet(grids, expected, source)
        match self._format(cells):
            case "deeplabcut":
                return trackers.deeplabcut(cells, self.pose, self.dialect)
            case "idtracker":
                return trackers.idtracker(cells, self.dialect)
            case "fimtrack":
                return trackers.fimtrack(cells, self.dialect)
            case "schleyer":
                return trackers.schleyer(cells, self.dialect)
        return self._table(under_header(cells, expected, self.dialect), roles)

    def _format(self, cells: Cells) -> str:
        if self.format != "auto":
            return self.format
        labels = trackers.first_cells(cells)
        if "numberofheaderlines" in labels:
            return "ethovision"
        if "bodyparts" in labels or "coords" in labels:
            return "deeplabcut"
        if self.x is not None:
            return "table"
        if trackers.is_fimtrack(cells):
            return "fimtrack"
        if trackers.is_schleyer(cells):
            return "schleyer"
        return "idtracker" if trackers.is_idtracker(cells) else "table"

    def _coordinates(self, table: Table) -> tuple[str, str]:
        if self.x is not None and self.y is not None:
            return table.find(self.x), table.find(self.y)
        if self.pose.point is not None:
            point = self.pose.point
            pairs: tuple[tuple[str, str], ...] = (
                (f"x {point}", f"y {point}"),
                (f"{point} x", f"{point} y"),
            )
        else:
            pairs = _GEOGRAPHIC + _PLANAR if self.lonlat else _PLANAR + _GEOGRAPHIC
        for names in pairs:
            x, y = (table.usual([name]) for name in names)
            if x and y:
                return x, y
        raise NoColumn(
            f"{table.name} has no columns called {pairs[0][0]!r} and {pairs[0][1]!r}. Name the "
            "positions with the options `x` and `y`, or a measured series with `value`. "
            f"The columns are: {listing(filter(None, table.columns), 30)}.",
            pairs[0][0],
        )

    def _table(self, table: Table, roles: Roles) -> Part:
        x, y = self._coordinates(table)
        if any(bare(x) == key(lat) for _, lat in _GEOGRAPHIC):
            raise InputError(f"{table.name}: the longitude is `x`, and the latitude `y`.")
        named_lonlat = any(bare(x) == key(lon) for lon, _ in _GEOGRAPHIC)
        movebank = bare(x) == "locationlong"
        visible = table.usual(["visible"]) if movebank else None
        if movebank and roles.id is None:
            usual = ("individual-local-identifier", "individual id", "tag-local-identifier")
            roles = replace(roles, id=table.usual(usual))
        part = read_roles(table, roles, [x, y], text=filter(None, [visible]))
        east, north = table.numbers(x), table.numbers(y)
        if visible and (hidden := table.numbers(visible) == 0).any():
            east = np.where(hidden, np.nan, east)
            part.notes.append(f"{table.name}: marked outliers are missing ({hidden.sum()}).")
        if named_lonlat if self.lonlat is None else self.lonlat:
            with table.checking(x):
                refuse((east < -180) | (east > 360), "is not a longitude in degrees")
            with table.checking(y):
                refuse(np.abs(north) > 90, "is not a latitude in degrees")
            coordinates, unit = {"longitude": east, "latitude": north}, "m"
        else:
            coordinates, unit = {"x": east, "y": north}, table.units.get(x, "")
        attrs = part.rows.attrs | ({"length": unit.lower()} if unit else {})
        part.rows = pd.DataFrame({**part.rows, **coordinates}, copy=False)
        part.rows.attrs = attrs
        return part

    def _ethovision(self, arenas: list[Cells], roles: Roles) -> Part:
        """A sheet for each arena and subject, with facts about the trial above the table."""
        parts = []
        for cells in arenas:
            table = under_header(cells, ["trial time", "recording time", "x center"], self.dialect)
            time = roles.time or table.usual(["trial time", "recording time"])
            facts = {key(row[0]): row[1] for row in cells.head if len(row) > 1 and not any(row[2:])}
            stated = {n: facts[key(c)] for n, c in roles.labels.items() if facts.get(key(c))}
            labels = {n: c for n, c in roles.labels.items() if n not in stated}
            part = self._table(table, replace(roles, id="none", time=time, labels=labels))
            for name, fact in stated.items():
                part.rows[name] = constant(fact, len(part.rows))
            if len(arenas) > 1:
                part.rows["id"] = cells.name.rpartition(", sheet ")[2][1:-1]
            parts.append(part.rows)
        rows = pd.concat(parts, ignore_index=True)
        text = rows.select_dtypes(include=["object", "string"]).columns
        rows = rows.astype(dict.fromkeys(text, "category"))
        rows.attrs = parts[0].attrs
        return Part(rows)
