"""Times as numbers, clock readings or dates."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from markovlab.io.tables.numbers import BadCell, is_text, refuse, without_missing

_DAY_AND_MONTH = r"^(?P<a>\d\d?)[-/. ]+(?P<b>\d\d?)[-/. ]+(?P<year>\d{4}|\d\d)\b,?(?P<rest>.*)"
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
        return _dates(pa.chunked_array([days.astype(int).astype(str)]))
    return days


def to_times(column: pa.ChunkedArray, dayfirst: bool | None) -> tuple[np.ndarray, bool]:
    """Dates in UTC, or seconds for clock readings and durations; and whether the order of day and
    month was guessed, which is done only where the time between rows is the same either way."""
    if pa.types.is_duration(column.type):
        return np.asarray(column.to_numpy() / np.timedelta64(1, "s")), False
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return np.asarray(column.to_numpy(), dtype=_DATE), False
    text = without_missing(column.cast(pa.string()))
    present = np.asarray(text.is_valid())
    first_cell = text[int(present.argmax())].as_py() or ""
    if re.search(r":\d\d,\d", first_cell):
        text = pc.replace_substring_regex(text, r"(:\d\d),(\d)", r"\1.\2")
    if re.match(_CLOCK, first_cell.replace(",", ".")):
        return _clock(text.to_pandas(), present), False
    if (dates := _iso(text)) is not None:
        return dates, False
    readings = _readings(text, dayfirst)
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
            "set the option `dayfirst`",
        )
    return valid[0], bool((first != other).any())


def _readings(text: pa.ChunkedArray, dayfirst: bool | None) -> list[np.ndarray]:
    """The dates under each order of day and month. A parser is never left to guess that order."""
    parts = pc.extract_regex(text, _DAY_AND_MONTH)
    one, two, year = (pc.struct_field(parts, [i]).cast(pa.int32()).to_numpy() for i in range(3))
    rest = pc.binary_join_element_wise("1970-01-01", pc.struct_field(parts, [3]), "")
    base, split = _dates(pc.coalesce(rest, text)), np.asarray(parts.is_valid())
    one, two, year = (part[split].astype(int) for part in (one, two, year))
    year += np.select([year < 70, year < 100], [2000, 1900])
    readings = []
    for day_is_first in (True, False) if dayfirst is None else (dayfirst,):
        day, month = (one, two) if day_is_first else (two, one)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months + (day - 1).astype("timedelta64[D]")
        days[(month < 1) | (month > 12) | (days.astype(months.dtype) != months)] = "NaT"
        readings.append(base.copy())
        readings[-1][split] += days - np.datetime64("1970-01-01")
    return readings


def _iso(text: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for dates as programs write them."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            pc.cast(text[:100], kind)  # a cast is slow to fail on every cell
            return np.asarray(pc.cast(text, kind).to_numpy())
    return None


def _dates(cells: pa.ChunkedArray) -> np.ndarray:
    if (quick := _iso(cells)) is not None:
        return quick
    text = cells.to_pandas()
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


def refuse_midnight(seconds: np.ndarray) -> None:
    """Times of day with no date cannot be sorted once they pass midnight."""
    wraps = (seconds[:-1] >= 20 * 3600) & (seconds[1:] <= 4 * 3600) & (seconds.max() < 86_400)
    refuse(np.append(False, wraps), "seems to follow midnight, so it needs a date beside it")
