"""Times as numbers, clock readings or dates."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from markovlab.core.errors import InputError
from markovlab.io.numbers import BadCell, is_text, refuse, without_missing

_DAY_AND_MONTH = r"^(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})\b,?"
_CLOCK = r"^\+? ?(?:(\d+):)?(\d+):(\d{1,2}(?:\.\d*)?)$"
_DATE = "datetime64[us]"


def is_dated(column: pa.ChunkedArray) -> bool:
    """Whether a time column holds dates or clock readings rather than plain numbers."""
    if not is_text(column):
        return bool(pa.types.is_temporal(column.type))
    first = without_missing(column[:1000]).drop_null()[:9].to_pylist()
    dated = r"\d[-/:]\d|\d\.\d+\.\d{2}(\d\d)?\b|[A-Za-z]{3}|\dT\d"
    return sum(bool(re.search(dated, cell)) for cell in first) > len(first) / 2


def from_serial(days: np.ndarray) -> np.ndarray:
    """Dates from a spreadsheet's count of days, or from 20240131; other numbers as they are."""
    if np.all((days > 25_569) & (days < 73_050)):  # 1970 to 2100
        return np.rint((days - 25_569) * 86_400e3).astype("datetime64[ms]").astype(_DATE)
    if np.all((days > 1900_00_00) & (days < 2100_00_00) & (days % 1 == 0)):
        return _dates(pd.Series(days.astype(int)).astype("str"))
    return days


def to_times(column: pa.ChunkedArray, dayfirst: bool | None) -> tuple[np.ndarray, bool]:
    """Dates in UTC, or seconds for clock readings and durations; and whether the order of day and
    month was guessed, which is done only where the time between rows is the same either way."""
    if pa.types.is_duration(column.type):
        return np.asarray(column.to_numpy() / np.timedelta64(1, "s")), False
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return np.asarray(column.to_numpy(), dtype=_DATE), False
    with suppress(pa.ArrowException):
        pc.cast(column[:100], pa.timestamp("us"))
        return np.asarray(pc.cast(column, pa.timestamp("us")).to_numpy()), False

    text = without_missing(column.cast(pa.string())).to_pandas()
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    present = text.notna().to_numpy()
    if text[present].head(1).str.match(_CLOCK).all():
        return _clock(text, present), False
    # Both readings are rewritten year first, so that neither is left to a parser's guess.
    readings = [
        _dates(_year_first(text, day_is_first))
        for day_is_first in ((True, False) if dayfirst is None else (dayfirst,))
    ]
    valid = [dates for dates in readings if not np.isnat(dates[present]).any()]
    if not valid:
        best = min(readings, key=lambda dates: np.isnat(dates).sum())
        refuse(np.isnat(best) & present, "is not a date or time like the others")
    first, other = valid[0][present], valid[-1][present]
    changed = np.flatnonzero(first - first[:1] != other - other[:1])
    if len(changed):
        raise BadCell(
            int(np.flatnonzero(present)[changed[0]]),
            "could be day first or month first, and that changes the time between rows: "
            "set the option `dayfirst` (--dayfirst or --monthfirst)",
        )
    return valid[0], bool((first != other).any())


def _year_first(text: pd.Series, dayfirst: bool) -> pd.Series:
    text = text.str.replace(_DAY_AND_MONTH, r"\3@\2-\1" if dayfirst else r"\3@\1-\2", regex=True)
    text = text.str.replace(r"^([7-9]\d)@", r"19\1@", regex=True)
    return text.str.replace(r"^(\d\d)@", r"20\1@", regex=True).str.replace("@", "-")


def _dates(text: pd.Series) -> np.ndarray:
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # Month names and AM or PM: in the first such row's format, then one by one.
    for style in (None, "mixed"):
        left = text[dates.isna() & text.str.contains(r"[A-Za-z]{2}") & text.str.contains(r"\d")]
        if len(left):
            with warnings.catch_warnings(action="ignore"):
                parsed = pd.to_datetime(left, format=style, errors="coerce", utc=True)
            dates[left.index] = parsed.dt.as_unit("us")
    return np.asarray(dates.dt.tz_localize(None), dtype=_DATE)


def _clock(text: pd.Series, present: np.ndarray) -> np.ndarray:
    hours, minutes, seconds = text.str.extract(_CLOCK).astype(float).to_numpy().T
    refuse(np.isnan(seconds) & present, "is not a clock time like the others")
    # Two parts are hours and minutes, unless fractions show that the second part is seconds.
    short = np.isnan(hours) & ~(seconds[present] % 1 > 0).any()
    total = (np.nan_to_num(hours) * 3600 + minutes * 60 + seconds) * np.where(short, 60, 1)
    return np.asarray(total)


def to_interval(interval: float | str, unit: str | None) -> float:
    """An interval as a number. A duration, such as `10min`, is put in the `unit` of the times."""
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


def refuse_midnight(seconds: np.ndarray) -> None:
    """Times of day with no date cannot be sorted once they pass midnight."""
    wraps = (seconds[:-1] >= 20 * 3600) & (seconds[1:] <= 4 * 3600) & (seconds.max() < 86_400)
    refuse(np.append(False, wraps), "seems to follow midnight, so it needs a date beside it")
