"""The exports of video trackers that hold a column, or a block of rows, for each animal."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing, unknown
from markovlab.core.limits import check_rows
from markovlab.io import files
from markovlab.io.readers.roles import TIME_NAMES, Part
from markovlab.io.tables.cells import Cells, Dialect
from markovlab.io.tables.grid import Grid
from markovlab.io.tables.header import under_header
from markovlab.io.tables.table import key, matching

_CENTRES = (
    "centroid", "center", "centre", "body center", "body centre", "mouse center",
    "body", "trunk", "thorax", "mid back", "abdomen", "spine2",
)  # fmt: skip
_LARVA = re.compile(r"larva\W?\d", re.IGNORECASE)
SCHLEYER_COLUMNS = 78
Tracks = dict[str, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Pose:
    """Which body point stands for the animal, and how sure the tracker must be of it."""

    point: str | None
    confidence: float

    def choose(self, points: list[str], where: object) -> str:
        if self.point is not None:
            if found := matching(points, self.point):
                return found[0]
            raise InputError(f"{where}: {unknown('body point', self.point, points)}")
        central = [found[0] for name in _CENTRES if (found := matching(points, name))]
        if not central and len(points) > 1:
            raise InputError(
                f"{where} tracks several body points. Choose one with the option `point`: "
                f"{listing(points, 30)}."
            )
        return (central or points)[0]

    def confident(self, x: np.ndarray, score: np.ndarray) -> np.ndarray:
        # A point with no score was placed by a person.
        return np.where(score < self.confidence, np.nan, x)

    def note(self, point: str, tracks: Tracks) -> str:
        rule = f"Positions are the point {point!r}, missing below confidence {self.confidence:g}."
        if all(np.isnan(x).all() for x, _ in tracks.values()):
            return f"{rule} Where that leaves none, choose another point or a lower confidence."
        return rule


def _stack(time: np.ndarray, tracks: Tracks, unit: str, notes: list[str]) -> Part:
    """One table from a track for each animal. A lone track with no name takes its file's."""
    rows = pd.DataFrame(
        {
            "time": np.tile(time, len(tracks)),
            "x": np.concatenate([x for x, _ in tracks.values()]),
            "y": np.concatenate([y for _, y in tracks.values()]),
        }
    )
    if list(tracks) != [""]:
        codes = np.repeat(np.arange(len(tracks)), len(time))
        rows["id"] = pd.Categorical.from_codes(codes, pd.Index(list(tracks), dtype="str"))
    rows.attrs["time"] = unit
    return Part(rows, notes=notes)


def first_cells(cells: Cells) -> list[str]:
    return [key(row[0]) for row in cells.head]


def deeplabcut(cells: Cells, pose: Pose, dialect: Dialect) -> Part:
    labels = first_cells(cells)
    if "bodyparts" not in labels or "coords" not in labels:
        raise InputError(f"{cells.name} lacks DeepLabCut's header rows `bodyparts` and `coords`.")
    parts, coords = cells.head[labels.index("bodyparts")], cells.head[labels.index("coords")]
    animals = cells.head[labels.index("individuals")] if "individuals" in labels else None
    heads = list(zip(animals or [""] * len(parts), parts, map(key, coords), strict=False))
    names = [" ".join(head).strip() for head in heads]
    # "single" is DeepLabCut's owner of landmarks, which belong to no animal.
    tracked = [head for head in heads[1:] if head[1] and head[0] != "single"]
    point = pose.choose(list(dict.fromkeys(part for _, part, _ in tracked)), cells.name)
    table = Grid(cells, names, labels.index("coords") + 1, dialect)
    columns = {
        animal: [table.find(f"{animal} {point} {c}".strip()) for c in ("x", "y", "likelihood")]
        for animal, part, _ in tracked
        if part == point
    }
    table.load([], [names[0], *(name for three in columns.values() for name in three)])
    tracks = {
        animal: (pose.confident(table.numbers(x), table.numbers(score)), table.numbers(y))
        for animal, (x, y, score) in columns.items()
    }
    return _stack(table.times(names[0]), tracks, "frames", [pose.note(point, tracks)])


def sleap(path: Path, pose: Pose) -> Part:
    import h5py

    with files.opened(path) as stream, h5py.File(stream) as file:
        if not {"tracks", "node_names"} <= set(file):
            raise InputError(
                f"{path} is not a SLEAP analysis file. From DeepLabCut, use the CSV export."
            )
        points = list(file["node_names"].asstr("utf-8")[:])
        point = pose.choose(points, path)
        stored = file["tracks"]
        if stored.ndim != 4 or stored.shape[1:3] != (2, len(points)):
            raise InputError(f"{path}: the tracks are not laid out as (track, xy, node, frame).")
        check_rows(stored.shape[0] * stored.shape[3], path)
        xy = stored[:, :, points.index(point)].astype(float)
        if "point_scores" in file:
            xy[:, 0] = pose.confident(xy[:, 0], file["point_scores"][:, points.index(point)])
        named = "track_names" in file and len(file["track_names"]) > 0
        names = list(file["track_names"].asstr("utf-8")[:]) if named else [""]
    if len(set(names)) != len(xy):
        raise InputError(f"{path} has {len(xy)} tracks, but not a distinct name for each.")
    tracks = {name: (x, y) for name, (x, y) in zip(names, xy, strict=True)}
    return _stack(np.arange(xy.shape[2], dtype=float), tracks, "frames", [pose.note(point, tracks)])


def is_idtracker(cells: Cells) -> bool:
    rows = ({key(cell) for cell in row} for row in cells.head[:50])
    return any({"x1", "y1"} <= names and "x" not in names for names in rows)


def idtracker(cells: Cells, dialect: Dialect) -> Part:
    table = under_header(cells, ["x1", "y1", "seconds"], dialect)
    table.find("x1")
    numbers = [found[1] for name in table.columns if (found := re.fullmatch(r"x(\d+)", key(name)))]
    columns = {number: (table.find(f"x{number}"), table.find(f"y{number}")) for number in numbers}
    measured = [name for pair in columns.values() for name in pair]
    time = table.usual(TIME_NAMES)
    table.load([], [time, *measured], measured)
    tracks = {number: (table.numbers(x), table.numbers(y)) for number, (x, y) in columns.items()}
    times = table.times(time) if time else np.arange(len(table), dtype=float)
    unit = "s" if time and "frame" not in key(time) else "frames"
    note = "Each pair of columns (x1, y1), (x2, y2), ... is one animal."
    return _stack(times, tracks, unit, [*table.notes, note])


def is_fimtrack(cells: Cells) -> bool:
    return any(label.startswith("momx(") for label in first_cells(cells))


def fimtrack(cells: Cells, dialect: Dialect) -> Part:
    if not is_fimtrack(cells):
        raise InputError(f"{cells.name} lacks FIMTrack's rows `mom_x(0)`, `mom_x(1)`, ...")
    start = next(i for i, label in enumerate(first_cells(cells)) if label.startswith("momx("))
    header = next((row for row in cells.head[:start] if any(map(_LARVA.match, row[1:]))), [])
    if not header:
        raise InputError(f"{cells.name} lacks FIMTrack's header `larva(0)`, `larva(1)`, ...")
    table = Grid(cells, ["feature", *header[1:]], start, dialect)
    larvae = [table.find(name) for name in header[1:] if _LARVA.match(name)]
    table.load(["feature"], larvae)
    feature = pd.Series(table.labels("feature")).astype("str").str.lower()
    axis, frame = feature.str.extract(r"^mom_([xy])\((\d+)\)$").to_numpy(na_value="").T
    is_x, is_y = axis == "x", axis == "y"
    if not np.array_equal(frame[is_x], frame[is_y]):
        raise InputError(f"{cells.name}: the rows mom_x and mom_y do not cover the same frames.")
    columns = {name: table.numbers(name) for name in larvae}
    tracks = {name: (column[is_x], column[is_y]) for name, column in columns.items()}
    return _stack(frame[is_x].astype(float), tracks, "frames", [])


def is_schleyer(cells: Cells) -> bool:
    start = _first_wide_row(cells)
    row = [] if start is None else cells.head[start]
    return bool(row) and row[0].isdigit() and not any(row[SCHLEYER_COLUMNS:])


def _first_wide_row(cells: Cells) -> int | None:
    return next((i for i, row in enumerate(cells.head) if any(row[SCHLEYER_COLUMNS - 1 :])), None)


def schleyer(cells: Cells, dialect: Dialect) -> Part:
    """Thoener and Schleyer's larvae: no header, 16 frames a second, and a flag for collisions."""
    start = _first_wide_row(cells)
    if start is None:
        raise InputError(f"{cells.name} lacks the {SCHLEYER_COLUMNS} columns of a Schleyer track.")
    table = Grid(cells, [str(j + 1) for j in range(len(cells.head[start]))], start, dialect)
    frame, x, y, collision = "1", "70", "71", "78"
    table.load([], [frame, x, y, collision])
    flag = table.numbers(collision)
    track = np.where(flag == 0, table.numbers(x), np.nan), table.numbers(y)
    part = _stack(table.times(frame) / 16, {"": track}, "s", ["Collisions are missing positions."])
    part.rows.attrs["length"] = "mm"
    return part
