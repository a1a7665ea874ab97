"""What goes along an axis: plain numbers, time, names, and intervals that may have no end."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    ScalarFormatter,
)
from numpy.typing import ArrayLike

from markovlab.core.display import number
from markovlab.plots.layout import width, wrapped

ENDS = ["estimate", "lower", "upper"]
ROW = 0.15  # inches for one line of a name
MANY = 30  # rows, past which each name gets one line of small type
REACH = 4  # an end further out than this many typical spans would flatten the rest
FAR, ENDLESS = 1e6, 1e12  # times the typical value, and outright: such a number means "no limit"


class RowTime(NamedTuple):
    """How long a row of the data lasts."""

    length: float = 1.0
    unit: str = "rows"

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "RowTime":
        """From prepared rows. Without one interval in a known unit, time is counted in rows."""
        unit = rows.attrs.get("time")
        if not unit or "interval" not in rows or rows.empty:
            return cls()
        low, high = rows["interval"].min(), rows["interval"].max()
        return cls(float(low), unit) if 0 < low > 0.99 * high else cls()


ROWS = RowTime()


class Sparse(MaxNLocator):
    """A few round numbers, and none beyond the axis, where ticks cost as much but are not seen."""

    def __init__(self) -> None:
        super().__init__(5, steps=[1, 2, 5, 10], min_n_ticks=3)

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = np.asarray(super().tick_values(vmin, vmax))
        return ticks[np.abs(2 * ticks - vmin - vmax) <= (1 + 1e-9) * abs(vmax - vmin)]


class Grouped(ScalarFormatter):
    """Matplotlib's numbers, with commas between the thousands of long ones."""

    _long = False

    def set_locs(self, locs: Any) -> None:
        super().set_locs(locs)
        self._long = max(map(abs, locs), default=0) >= 10_000

    def __call__(self, x: float, pos: int | None = None) -> str:
        text = super().__call__(x, pos)
        return number(x) if text.lstrip("−").isdigit() and self._long else text


def logarithmic(ax: Axes, which: str, low: float, high: float) -> None:
    """Put "x" or "y" on a log scale between these limits, with a few plain numbers."""
    ax.set(**{f"{which}scale": "log"})
    ax.set(**{f"{which}lim": (low, high)})
    axis, decades = getattr(ax, f"{which}axis"), np.log10(high / low)
    subs = (1,) if decades > 3 else (1, 3) if decades > 1.7 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=subs, numticks=4 if which == "x" and decades > 3 else 7))
    if decades < 1:  # which might hold only one of those
        axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], min_n_ticks=2))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_locator(NullLocator())


def limits(
    values: ArrayLike, lower: ArrayLike, upper: ArrayLike, also: ArrayLike = ()
) -> tuple[float, float]:
    """The range of an axis for estimates, their intervals, and any other points to show.

    Examples
    --------
    >>> limits([1, 2], [0, 1], [2, 1e35])
    (-0.2, 2.7)
    """
    values, lower, upper, also = (np.asarray(x, float) for x in (values, lower, upper, also))
    points = np.append(values, also)
    sizes = np.abs(points[np.isfinite(points)])
    typical = np.quantile(sizes, 0.5, method="lower") if len(sizes) else 1
    points = points[np.abs(points) < min(FAR * max(typical, 1), ENDLESS)]
    if not len(points):
        return -1.0, 1.0
    low, high, size = points.min(), points.max(), np.abs(points).max()
    with np.errstate(invalid="ignore"):
        arms = np.fmin(values - lower, upper - values)
    arms = arms[(arms >= 0) & (arms < FAR**0.5 * max(size, 1))]
    span = max(high - low, np.median(arms) if len(arms) else 0) or size or 1.0
    # An interval that runs off gets half a span of room, so that it is seen to be long.
    low = np.where(lower < low - REACH * span, low - span / 2, lower)[lower < low].min(initial=low)
    high = np.where(upper > high + REACH * span, high + span / 2, upper)[upper > high].max(
        initial=high
    )
    margin = 0.08 * ((high - low) or span)
    return float(low - margin), float(high + margin)


def intervals(
    ax: Axes,
    places: ArrayLike,
    rows: pd.DataFrame,
    *,
    vertical: bool = False,
    color: str,
    marker: str = "o",
    **look: Any,
) -> None:
    """The `estimate`, `lower` and `upper` of each row. Past the limits, set before, is an arrow."""
    places = np.asarray(places, float)
    values, lower, upper = rows[ENDS].to_numpy(float).T
    low, high = ax.get_ylim() if vertical else ax.get_xlim()

    def plot(x: np.ndarray, place: np.ndarray, **look: Any) -> None:
        both = (place, x) if vertical else (x, place)
        ax.plot(*both, color=color, clip_on=False, in_layout=False, **look)

    ends = np.clip([lower, upper, np.full(len(places), np.nan)], low, high)
    plot(ends.T.ravel(), places.repeat(3), solid_capstyle="butt")
    below, above = np.fmin(lower, values) < low, np.fmax(upper, values) > high
    for edge, past, head in zip((low, high), (below, above), (7, 6) if vertical else (4, 5)):  # noqa: B905
        if past.any():  # Matplotlib's carets, whose tips lie at the point
            plot(np.full(past.sum(), edge), places[past], ls="", marker=head, ms=5, mew=0)
    inside = np.where((low <= values) & (values <= high), values, np.nan)
    plot(inside, places, **{"ls": "", "marker": marker} | look)


def name_size(count: int) -> float:
    """In points, for the names of this many rows."""
    return 6 if count > MANY else 8


def row_names(names: Iterable[object], inches: float = 2.6) -> tuple[list[str], float]:
    """Names for the rows of a panel, wrapped to this width, and the inches that a row needs."""
    names = list(names)
    size = name_size(len(names))
    shown = _distinct(names, inches, size, 1 if len(names) > MANY else 3)
    return shown, ROW * size / 8 * max((1 + name.count("\n") for name in shown), default=1)


def paired(first: Iterable[str], word: str, second: Iterable[str], inches: float) -> list[str]:
    """Names for `row_names` such as "a against b". On one line, each half is shortened alone."""
    first, second = list(first), list(second)
    if len(first) > MANY:
        size = name_size(len(first))
        room = inches - width(f" {word} ", size)
        second = [wrapped(name, 0.4 * room, size, 1) for name in second]
        first = _distinct(first, room - max(width(name, size) for name in second), size, 1)
    return [f"{a} {word} {b}" for a, b in zip(first, second, strict=True)]


def _distinct(names: list[Any], inches: float, size: float, lines: int) -> list[str]:
    """Names that shortening would make alike are numbered."""
    shown = [wrapped(name, inches, size, lines) for name in names]
    if len(set(shown)) < len(set(names)):
        return [wrapped(f"{k}: {name}", inches, size, lines) for k, name in enumerate(names, 1)]
    return shown


def name_rows(ax: Axes, names: list[str], labelled: bool = True, striped: bool = True) -> None:
    """A row for each of `row_names`, from the top. Stripes lead the eye along many rows."""
    ax.set_yticks(range(len(names) * labelled), names * labelled)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0, labelsize=name_size(len(names)))
    if striped and len(names) > 6:
        corners = np.array([[0, -0.5], [1, -0.5], [1, 0.5], [0, 0.5]])
        boxes = [corners + np.array([0, row]) for row in range(1, len(names), 2)]
        stripes = PolyCollection(boxes, fc="#F2F2F2", zorder=0, transform=ax.get_yaxis_transform())
        ax.add_collection(stripes, autolim=False)


def name_columns(ax: Axes, places: ArrayLike, names: Iterable[object], inches: float) -> float:
    """Names under a panel this wide, upright if need be. Returns the further inches they take.

    Where even upright names would touch, they are given at even steps.
    """
    names = list(map(str, names))
    room = inches / max(len(names), 1)
    level = [wrapped(name, 0.9 * room, lines=99) for name in names]
    whole = all(width(word) <= 0.9 * room for x in names for word in re.split("[ _/-]", str(x)))
    if whole and (breaks := max((name.count("\n") for name in level), default=0)) < 4:
        ax.set_xticks(places, level)
        return ROW * breaks
    size = 8 if room > ROW else 6
    step = int(0.7 * ROW / room) + 1
    upright = _distinct(names, 1.7, size, int(np.clip(room / ROW, 1, 3)))[::step]
    ax.set_xticks(np.asarray(places)[::step], upright, rotation=90, size=size)
    return max(width(name, size) for name in upright) - ROW
