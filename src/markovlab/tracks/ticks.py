"""Which rows of one recording lie on an even clock. Times come sorted and distinct."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError

Picks = tuple[np.ndarray | slice, np.ndarray]  # the rows taken, and the ticks from each to the next


@dataclass(frozen=True)
class Spacing:
    """The usual time between rows, and how well a recording keeps to it."""

    usual: float
    rows: int
    steady: bool = True  # most rows follow the one before at about that spacing
    regular: bool = True  # all rows lie on a lattice of that spacing, as video frames do
    complete: bool = False  # and no frame is lost

    def divides(self, interval: float, times: int) -> bool:
        """Whether `interval` is this many spacings, as far as rounded time stamps can tell."""
        return abs(times * self.usual / interval - 1) <= max(0.01, 0.2 / self.rows)


def to_interval(interval: float | str, unit: str | None) -> float:
    """An interval as a number. A duration, such as `10min`, is put in the `unit` of the times."""
    if "," in str(interval):  # pandas would read 1,5s as 15 seconds
        raise InputError(f"Write the interval {interval!r} with a decimal point and no comma.")
    try:
        length = float(interval)
    except ValueError:
        try:
            duration = pd.Timedelta(re.sub(r"(?<=[\d ])d$", "D", str(interval)))
        except ValueError:
            duration = pd.Timedelta(0)
        if unit in (None, "frames") and duration:
            raise InputError(
                f"The interval {interval!r} needs real times: give the option `time` or `fps`."
            ) from None
        length = duration / pd.Timedelta(1, unit) if duration else 0
    if not 0 < length < np.inf:
        raise InputError(
            f"The interval must be a positive number or a duration like 10min, not {interval!r}."
        )
    return length


def spacing_of(gaps: np.ndarray) -> Spacing:
    rows = len(gaps) + 1
    if rows == 1:
        return Spacing(np.nan, rows)
    # Rounding moves a time stamp by at most one unit; more than that is a real delay.
    shortest = gaps.min()
    if gaps.max() - shortest <= min(shortest / 4, 1):
        return Spacing(float(gaps.sum()) / len(gaps), rows, complete=True)
    # The lower quartile survives many lost frames; the mean near it undoes the rounding.
    base = np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]
    usual = float(gaps[np.rint(gaps / base) == 1].mean())
    frames = gaps[gaps < 10 * usual] / usual
    if np.all(np.abs(frames - np.maximum(np.rint(frames), 1)) <= min(0.25, 1 / usual)):
        return Spacing(usual, rows)
    usual = float(np.median(gaps))
    return Spacing(usual, rows, bool(np.mean(np.abs(gaps / usual - 1) < 0.2) > 0.8), regular=False)


def every_nth(time: np.ndarray, spacing: Spacing, interval: float, id: str) -> Picks:
    """The frames on the ticks of a clock that starts with the first row."""
    if len(time) == 1:
        return slice(None), np.zeros(0)
    stride = interval / spacing.usual
    if spacing.divides(interval, round(stride)):
        stride = round(stride)
    elif stride < 5:  # whole frames would make steps differ in duration by more than a fifth
        near = [n * spacing.usual for n in sorted({max(int(stride), 1), int(stride) + 1})]
        raise InputError(
            f"{id!r} has a row every {spacing.usual:.6g}, so an interval of {interval:g} falls "
            f"between rows. Use a multiple, such as {' or '.join(f'{n:.6g}' for n in near)}."
        )
    if spacing.complete and isinstance(stride, int):
        return slice(None, None, stride), np.ones((len(time) - 1) // stride)
    frames = np.rint(np.diff(time) / spacing.usual)
    if stride == 1:
        return slice(None), frames
    frame = np.append(0, np.cumsum(frames))
    tick = np.rint(frame / stride)
    picked = np.flatnonzero(np.floor(tick * stride + 0.5) == frame)
    return picked, np.diff(tick[picked])


def nearest(time: np.ndarray, present: np.ndarray, interval: float, tolerance: float) -> Picks:
    """Chain each fix to the one nearest an interval later; with none, resume at the next."""
    usable = np.flatnonzero(present) if present.any() else np.zeros(1, dtype=int)
    time = time[usable]
    after = np.searchsorted(time, time + interval, side="right")
    early = time + interval - time[after - 1]
    late = np.append(time, np.inf)[after] - time - interval
    linked = np.minimum(early, late) <= tolerance * interval
    following = np.where(linked & (early < late), after - 1, after).tolist()
    chain, i = [], 0
    while i < len(following):
        chain.append(i)
        i = following[i]
    skipped = np.maximum(np.rint(np.diff(time[chain]) / interval), 2)
    return usable[chain], np.where(linked[chain[:-1]], 1, skipped)
