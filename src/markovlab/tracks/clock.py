"""Putting recordings on an even clock: sorted, without repeats, and with their gaps kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from markovlab.core.data import ranges
from markovlab.core.errors import InputError, listing
from markovlab.core.limits import check_rows
from markovlab.tracks.ticks import Spacing, every_nth, nearest, spacing_of, to_interval


@dataclass(frozen=True)
class Prepared:
    """Recordings on an even clock, with an account of how they were read.

    Attributes
    ----------
    table : DataFrame
        A row for each animal and tick, which any model can take.
    report : DataFrame
        A row for each animal: what was read, dropped and missing.
    notes : tuple of str
        What the reader decided, in sentences.
    """

    table: pd.DataFrame
    report: pd.DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Aligned:
    """A table with a row per tick, ordered by animal."""

    table: pd.DataFrame
    report: pd.DataFrame
    notes: list[str]
    ends: np.ndarray  # the last row of each segment
    irregular: list[slice]  # the recordings whose rows are only about one interval apart

    def count(self, marked: np.ndarray) -> list[int]:
        """How many of the marked rows each animal has."""
        last = self.ends[self.report["segments"].cumsum() - 1]
        edges = [0, *(last + 1).tolist()]
        return [int(np.count_nonzero(marked[start:stop])) for start, stop in pairwise(edges)]


@dataclass(frozen=True)
class _Recording:
    animal: int
    rows: np.ndarray  # in time order, without repeats
    duplicates: int
    spacing: Spacing


def align(
    table: pd.DataFrame,
    measured: list[str],
    present: np.ndarray,
    interval: float | str | None,
    tolerance: float,
    max_gap: int,
) -> Aligned:
    """Take a row every `interval`. Ticks with no row have their `measured` columns missing.

    A gap of more than `max_gap` ticks is not filled, but starts a new segment.
    """
    if not 0 <= tolerance < 0.5:
        raise InputError(f"The option `tolerance` lies between 0 and 0.5, not at {tolerance}.")
    if max_gap < 1:
        raise InputError(f"The option `max_gap` must be at least 1, not {max_gap}.")
    if interval is not None:
        interval = to_interval(interval, table.attrs.get("time", "s") if "time" in table else None)
    ids = table["id"].cat.categories.tolist()
    groups = _groups(table)
    if "time" not in table:
        numbered = np.empty(len(table))
        for rows in groups:
            numbered[rows] = np.arange(len(rows))
        table = table.assign(time=numbered)
    clock = table["time"].to_numpy()
    recordings = list(_recordings(table, groups, present))
    length = _common_spacing(recordings, ids) if interval is None else interval

    sources, counts, ends, irregular, total = [], [], [], {}, 0
    for recording in recordings:
        id, rows = ids[recording.animal], recording.rows
        time, has = seconds(_at(clock, rows)), _at(present, rows)
        if recording.spacing.regular:
            picked, jumps = every_nth(time, recording.spacing, length, id)
        else:
            picked, jumps = nearest(time, has, length, tolerance)
        # A tick with no row of its own repeats the row before it, until its values are blanked.
        source, gaps = rows[picked], np.count_nonzero(jumps > 1)
        breaks = np.flatnonzero(jumps > max_gap + 1).tolist() if gaps else []
        last = [*breaks, len(source) - 1]
        if gaps > len(breaks):
            jumps[breaks] = 1
            copies = np.append(jumps, 1).astype(np.int64)
            check_rows(total + int(copies.sum()), "With its gaps filled, the input")
            source, last = np.repeat(source, copies), (np.cumsum(copies)[last] - 1).tolist()
        if not recording.spacing.regular:
            irregular[total] = id, slice(total, total + len(source))
        sources.append(source)
        ends += [total + row for row in last]
        total += len(source)
        there, used = np.count_nonzero(has), np.count_nonzero(has[picked])
        size, repeats = len(rows), recording.duplicates
        counts.append((size + repeats, repeats, size - there, there - used, gaps, len(last)))

    names = ["rows", "duplicates", "missing", "unused", "gaps", "segments"]
    report = pd.DataFrame(np.array(counts), columns=names)
    report.insert(0, "id", [ids[recording.animal] for recording in recordings])
    report = report.groupby("id", sort=False, as_index=False).sum()
    segment_ends = np.array(ends)
    numbers = ranges(np.ones(len(report), int), report["segments"].to_numpy()).astype(np.int32)
    columns = _take(table, np.concatenate(sources), measured, length)
    head = {
        "id": columns.pop("id"),
        "segment": np.repeat(numbers, np.diff(segment_ends, prepend=-1)),
        "interval": np.full(total, length),
        "time": columns.pop("time"),
    }
    aligned = pd.DataFrame(head | columns, copy=False)
    notes = [*table.attrs.get("notes", ()), *_fill_covariates(aligned, measured)]
    if irregular:
        notes.append(
            f"The times of {listing(dict.fromkeys(id for id, _ in irregular.values()))} are "
            f"irregular. After each row, the one nearest to {length:g} later is taken, if it is "
            f"within {tolerance:.0%} of that."
        )
    return Aligned(aligned, report, notes, segment_ends, [rows for _, rows in irregular.values()])


def seconds(times: np.ndarray) -> np.ndarray:
    """Dates as seconds from the first of them; numbers as they are."""
    return (times - times[0]) / np.timedelta64(1, "s") if times.dtype.kind == "M" else times


def _at(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`column[rows]`, without a copy where many rows lie together."""
    whole = (
        len(rows) > 1000 and rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    )
    return column[rows[0] : rows[-1] + 1] if whole else column[rows]


def _groups(table: pd.DataFrame) -> list[np.ndarray]:
    """The rows of each recording, by animal."""
    group, segment = table["id"].array.codes, table["segment"].to_numpy()
    if segment.max() > segment.min():
        group = group.astype(np.int64) * (int(segment.max()) + 1) + segment
    if (group[1:] < group[:-1]).any():
        # Small integers sort in linear time.
        order = np.argsort(group.astype(np.min_scalar_type(group.max())), kind="stable")
        group = group[order]
    else:
        order = np.arange(len(group), dtype=np.int32)
    edges = [0, *(np.flatnonzero(group[1:] != group[:-1]) + 1).tolist(), len(order)]
    return [order[start:stop] for start, stop in pairwise(edges)]


def _recordings(
    table: pd.DataFrame, groups: list[np.ndarray], present: np.ndarray
) -> Iterator[_Recording]:
    animal, clock = table["id"].array.codes, table["time"].to_numpy()
    for rows in groups:
        kept, gaps = rows, np.diff(seconds(_at(clock, rows)))
        if (gaps <= 0).any():
            kept = _in_order(table, rows[np.lexsort((~present[rows], clock[rows]))], present)
            gaps = np.diff(seconds(clock[kept]))
        yield _Recording(int(animal[rows[0]]), kept, len(rows) - len(kept), spacing_of(gaps))


def _in_order(table: pd.DataFrame, rows: np.ndarray, present: np.ndarray) -> np.ndarray:
    """One of the sorted rows for each time. A row with no values yields to one with some."""
    time = table["time"].to_numpy()[rows]
    repeats = np.flatnonzero(time[1:] == time[:-1]) + 1
    if len(rivals := repeats[present[rows[repeats]]]):
        later, earlier = (table.iloc[rows[i]].reset_index(drop=True) for i in (rivals, rivals - 1))
        differs = (later != earlier) & (later.notna() | earlier.notna())
        if len(clash := later[differs.any(axis=1)]):
            raise InputError(
                f"{clash['id'].iloc[0]!r} has rows with the same time but different "
                f"{listing(differs.columns[differs.any()])}, at {listing(clash['time'].unique())}. "
                "Remove the wrong rows or, if they are of several animals, set the option `id`."
            )
    return np.delete(rows, repeats)


def _common_spacing(recordings: list[_Recording], ids: list[str]) -> float:
    timed = sorted((r for r in recordings if len(r.rows) > 1), key=lambda r: r.spacing.usual)
    if not timed:
        return 1.0
    usual = max(timed, key=lambda r: len(r.rows)).spacing.usual
    steady = all(r.spacing.steady for r in timed)
    if steady and all(r.spacing.divides(usual, 1) for r in timed):
        return float(f"{usual:.6g}")
    shown = timed if len(timed) <= 8 else timed[:4] + timed[-4:]
    raise InputError(
        f"The times {'were recorded at different rates' if steady else 'are irregular'}, and "
        "transitions depend on the time between rows. Choose it with the option `interval`, or "
        "set `time` to none to take the rows as evenly spaced. The usual spacing is: "
        f"{', '.join(f'{ids[r.animal]} {r.spacing.usual:.4g}' for r in shown)}."
    )


def _take(table: pd.DataFrame, source: np.ndarray, measured: list[str], interval: float) -> dict:
    """The columns at the rows of `source`, in which a repeat stands for a tick with no row."""
    names = table.columns.difference(["segment", "interval"], sort=False)
    if len(source) == len(table) and (source[1:] > source[:-1]).all():
        return {name: table[name].reset_index(drop=True) for name in names}  # shared, not copied
    columns = {name: table[name].values[source] for name in names}
    empty = np.flatnonzero(source[1:] == source[:-1]) + 1
    for name in measured:
        columns[name][empty] = np.nan
    last_real = np.maximum.accumulate(np.where(np.diff(empty, prepend=-1) > 1, empty - 1, 0))
    delay = (empty - last_real) * interval
    dated = columns["time"].dtype.kind == "M"
    columns["time"][empty] += np.rint(delay * 1e6).astype("timedelta64[us]") if dated else delay
    return columns


def _fill_covariates(table: pd.DataFrame, measured: list[str]) -> Iterator[str]:
    """A transition needs its covariates even where nothing was observed."""
    for name in table.columns.difference(["id", "segment", "interval", "time", *measured]):
        if empty := int(table[name].isna().sum()):
            by = [table["id"], table["segment"]]
            table[name] = table[name].groupby(by).ffill().groupby(by).bfill()
            filled = empty - int(table[name].isna().sum())
            yield f"Missing values of {name!r} take the animal's last known value ({filled:,})."
