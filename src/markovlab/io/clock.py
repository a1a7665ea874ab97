"""Putting recordings on an even clock: sorted, without repeats, and with their gaps kept."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing
from markovlab.io import files
from markovlab.io.times import to_interval

SAME_RATE = 0.01  # relative difference within which two intervals are one


@dataclass(frozen=True)
class Prepared:
    """A table that models can take, a `report` with a row per animal, and `notes` on reading."""

    table: pd.DataFrame
    report: pd.DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Aligned:
    """A row per tick. `elapsed` is the time to the next one, or NaN at the end of a segment."""

    table: pd.DataFrame
    elapsed: np.ndarray
    report: pd.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class _Recording:
    animal: int
    rows: np.ndarray  # in time order, without repeats
    time: np.ndarray
    duplicates: int
    spacing: float  # the usual time between rows; NaN for a single row
    steady: bool  # nearly every row follows the one before at about that spacing
    regular: bool  # every row lies on a lattice of that spacing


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
    untimed = "time" not in table or table.attrs.get("time") == "frames"
    if untimed and isinstance(interval, str) and interval.strip()[-1:].isalpha():
        raise InputError(
            f"The interval {interval!r} needs real times: give the option `time` or `fps`."
        )
    ids = table["id"].cat.categories
    recordings = list(_recordings(table, measured, present))
    length = _common_spacing(recordings, ids) if interval is None else to_interval(interval)

    counts = np.zeros((len(ids), 5), dtype=np.int64)
    pieces, total = [], 0
    for recording in recordings:
        if recording.regular:
            picked, ticks = _every_nth(recording, length, ids[recording.animal])
        else:
            picked, ticks = _nearest(recording, present[recording.rows], length, tolerance)
        count = counts[recording.animal]
        jump = np.diff(ticks)
        files.check_rows(total := total + int(jump[jump <= max_gap + 1].sum()), "The filled input")
        piece = _lay_out(recording, picked, jump, length, max_gap)
        piece["segment"] += count[4]
        pieces.append(piece)
        unused = np.count_nonzero(present[recording.rows]) - np.count_nonzero(
            present[recording.rows[picked]]
        )
        count[:4] += len(recording.rows), recording.duplicates, unused, np.count_nonzero(jump > 1)
        count[4] = piece["segment"][-1]
    irregular = list(dict.fromkeys(ids[r.animal] for r in recordings if not r.regular))
    del recordings

    def joined(name: str) -> np.ndarray:
        return np.concatenate([piece.pop(name) for piece in pieces])

    source, filler = joined("source"), joined("filler")
    out = {
        "id": table["id"].array.take(source),
        "segment": joined("segment"),
        "interval": np.full(len(source), length),
        "time": _times(table, source, joined("time"), filler),
    }
    for name in table.columns.difference(list(out), sort=False):
        out[name] = table[name].values.take(source)
        if name in measured:
            out[name][filler] = np.nan
    aligned = pd.DataFrame(out, copy=False)
    notes = [*table.attrs.get("notes", ()), *_fill_covariates(aligned, measured)]
    if irregular:
        notes.append(
            f"The times of {listing(irregular)} are irregular. From each row, the one nearest to "
            f"{length:g} later is taken, if it is within {tolerance:.0%} of that."
        )
    rows, duplicates, unused, gaps, segments = counts.T
    absent = np.bincount(table["id"].cat.codes[~present], minlength=len(ids))
    report = pd.DataFrame(
        {"id": ids, "rows": rows + duplicates, "duplicates": duplicates, "missing": absent}
        | {"unused": unused, "gaps": gaps, "segments": segments}
    )
    return Aligned(aligned, joined("elapsed"), report, notes)


def count_by_animal(table: pd.DataFrame, marked: np.ndarray) -> np.ndarray:
    """How many marked rows each animal has, in an aligned table."""
    edges = np.searchsorted(table["id"].cat.codes, np.arange(len(table["id"].cat.categories)))
    return np.add.reduceat(marked, edges, dtype=np.int64)


def _recordings(
    table: pd.DataFrame, measured: list[str], present: np.ndarray
) -> Iterator[_Recording]:
    animal = table["id"].cat.codes.to_numpy()
    segment = table["segment"].to_numpy()
    group = animal.astype(np.int64) * (int(segment.max()) + 1) + segment
    order = np.arange(len(group), dtype=np.int32)
    if (group[1:] < group[:-1]).any():
        # Small integers sort in linear time.
        order = np.argsort(group.astype(np.min_scalar_type(group.max())), kind="stable")
        group = group[order]
    edges = np.flatnonzero(group[1:] != group[:-1]) + 1
    del group
    clock = table["time"].to_numpy() if "time" in table else None
    for rows in np.split(order, edges):
        if clock is None:
            time = np.arange(len(rows), dtype=float)
        elif clock.dtype.kind == "M":
            time = (clock[rows] - clock[rows].min()) / np.timedelta64(1, "s")
        else:
            time = clock[rows]
        size, gaps = len(rows), np.diff(time)
        if (gaps <= 0).any():
            keep = _in_order(table, measured, rows, time, present[rows])
            rows, time = rows[keep], time[keep]
            gaps = np.diff(time)
        yield _Recording(int(animal[rows[0]]), rows, time, size - len(rows), *_spacing(gaps))


def _in_order(
    table: pd.DataFrame, measured: list[str], rows: np.ndarray, time: np.ndarray, has: np.ndarray
) -> np.ndarray:
    """Indices in time order, with one row for each time. A row with no values yields."""
    order = np.lexsort((~has, time))
    repeat = np.flatnonzero(np.diff(time[order]) == 0) + 1
    rivals = repeat[has[order[repeat]]]
    later, earlier = (table.iloc[rows[order[i]]].reset_index() for i in (rivals, rivals - 1))
    names = [name for name in table if name not in ("id", "segment", "time")]
    differs = (later[names] != earlier[names]) & (later[names].notna() | earlier[names].notna())
    if len(clash := later[differs.any(axis=1)]):
        raise InputError(
            f"{clash['id'].iloc[0]!r} has rows with the same time but different "
            f"{listing(differs.columns[differs.any()])}, at {listing(clash['time'].unique())}. "
            "Remove the wrong rows or, if they are of several animals, set the option `id`."
        )
    return np.delete(order, repeat)


def _spacing(gaps: np.ndarray) -> tuple[float, bool, bool]:
    if not len(gaps):
        return np.nan, True, True
    # Rounding moves a time stamp by at most one unit; more than that is a real delay.
    if np.ptp(gaps) <= min(gaps.min() / 4, 1):
        return float(gaps.mean()), True, True
    # The lower quartile survives many lost frames; the mean near it undoes rounded time stamps.
    base = np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]
    spacing = float(gaps[np.rint(gaps / base) == 1].mean())
    frames = gaps[gaps < 10 * spacing] / spacing
    if np.all(np.abs(frames - np.maximum(np.rint(frames), 1)) <= min(0.25, 1 / spacing)):
        return spacing, True, True
    spacing = float(np.median(gaps))
    return spacing, bool(np.mean(np.abs(gaps / spacing - 1) < 0.2) > 0.8), False


def _common_spacing(recordings: list[_Recording], ids: pd.Index) -> float:
    timed = [recording for recording in recordings if len(recording.rows) > 1]
    if not timed:
        return 1.0
    usual = float(np.median([recording.spacing for recording in timed]))
    # Rounded time stamps blur the spacing of a short recording more than that of a long one.
    if all(
        r.steady and abs(r.spacing / usual - 1) <= max(SAME_RATE, 0.2 / len(r.rows)) for r in timed
    ):
        return float(f"{usual:.6g}")
    extremes = sorted(timed, key=lambda r: r.spacing)
    shown = extremes if len(extremes) <= 8 else extremes[:4] + extremes[-4:]
    cause = "were recorded at different rates" if all(r.steady for r in timed) else "are irregular"
    raise InputError(
        f"The times {cause}, and transitions depend on the time between rows. Choose it with the "
        "option `interval`, or set `time` to none to take the rows as evenly spaced. The usual "
        f"spacing is: {', '.join(f'{ids[r.animal]} {r.spacing:.4g}' for r in shown)}."
    )


def _every_nth(recording: _Recording, interval: float, id: str) -> tuple[np.ndarray, np.ndarray]:
    """The frames on the ticks of a clock that starts with the first row, and those ticks."""
    size = len(recording.time)
    if size == 1:
        return np.zeros(1, dtype=int), np.zeros(1)
    stride = interval / recording.spacing
    if abs(stride - round(stride)) <= max(SAME_RATE, 0.2 / size) * stride:
        stride = round(stride)
    elif stride < 5:  # whole frames would make steps differ in duration by more than a fifth
        near = sorted({max(int(stride), 1), int(stride) + 1})
        raise InputError(
            f"{id!r} has a row every {recording.spacing:.6g}, so an interval of {interval:g} falls "
            f"between rows. Use a multiple, such as "
            f"{' or '.join(f'{n * recording.spacing:.6g}' for n in near)}."
        )
    frame = np.zeros(size)
    np.cumsum(np.rint(np.diff(recording.time) / recording.spacing), out=frame[1:])
    if stride == 1:
        return np.arange(size), frame
    tick = np.rint(frame / stride)
    picked = np.flatnonzero(np.floor(tick * stride + 0.5) == frame)
    return picked, tick[picked]


def _nearest(
    recording: _Recording, present: np.ndarray, interval: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Chain each fix to the one nearest an interval later; with none, resume at the next."""
    usable = np.flatnonzero(present) if present.any() else np.zeros(1, dtype=int)
    time = recording.time[usable]
    after = np.searchsorted(time, time + interval)
    early = time + interval - time[after - 1]
    late = np.append(time, np.inf)[after] - time - interval
    linked = np.minimum(early, late) <= tolerance * interval
    following = np.where(linked & (early < late), after - 1, after).tolist()
    chain, i = [], 0
    while i < len(following):
        chain.append(i)
        i = following[i]
    skipped = np.maximum(np.rint(np.diff(time[chain]) / interval), 2)
    return usable[chain], np.append(0, np.cumsum(np.where(linked[chain[:-1]], 1, skipped)))


def _lay_out(
    recording: _Recording, picked: np.ndarray, jump: np.ndarray, interval: float, max_gap: int
) -> dict[str, np.ndarray]:
    """A row for every tick. A tick with no row of its own is a filler after the last real one."""
    ends = np.append(jump > max_gap + 1, True)
    time = recording.time[picked]
    elapsed = np.full(len(time), interval) if recording.regular else np.diff(time, append=np.nan)
    elapsed[ends] = np.nan
    piece = {
        "source": recording.rows[picked],
        "segment": np.cumsum(ends, dtype=np.int32) - ends + np.int32(1),
        "time": time,
        "elapsed": elapsed,
        "filler": np.zeros(len(time), dtype=bool),
    }
    if jump.max(initial=1) > 1:
        copies = np.where(ends, 1, np.append(jump, 1)).astype(np.int64)
        piece = {name: np.repeat(column, copies) for name, column in piece.items()}
        behind = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
        piece["filler"] = behind > 0
        piece["time"] = piece["time"] + behind * interval
    return piece


def _times(
    table: pd.DataFrame, source: np.ndarray, seconds: np.ndarray, filler: np.ndarray
) -> np.ndarray:
    if "time" not in table or table["time"].dtype.kind != "M":
        return seconds
    dates = table["time"].to_numpy()[source]
    real = np.maximum.accumulate(np.where(filler, 0, np.arange(len(filler))))[filler]
    dates[filler] += np.rint((seconds[filler] - seconds[real]) * 1e6).astype("timedelta64[us]")
    return np.asarray(dates)


def _fill_covariates(table: pd.DataFrame, measured: list[str]) -> Iterator[str]:
    """A transition needs its covariates even where nothing was observed."""
    for name in table.columns.difference(["id", "segment", "interval", "time", *measured]):
        if empty := int(table[name].isna().sum()):
            by = [table["id"], table["segment"]]
            table[name] = table[name].groupby(by).ffill().groupby(by).bfill()
            filled = empty - int(table[name].isna().sum())
            yield f"Missing values of {name!r} take the animal's last known value ({filled:,})."
