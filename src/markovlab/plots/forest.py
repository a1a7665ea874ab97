"""Estimates and intervals in named rows, a panel for each parameter, for any number of rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from markovlab.plots import scales, style
from markovlab.plots.layout import width

MOST_PANELS = 24
MARGIN = 2.4  # inches for the names
TALLEST = 36  # inches, past which further parameters are left out
FARTHEST = 30  # times the estimates; a unit's value beyond is drawn as a triangle at the edge


def forest(
    names: Sequence[str],
    table: pd.DataFrame,
    labels: Mapping[str, str],
    units: pd.DataFrame | None = None,
    reference: float | None = None,
    below: pd.DataFrame | None = None,
) -> Figure:
    """A row for each name and a panel for each labelled parameter.

    `table` has the columns group (one of `names`), parameter, estimate, lower and upper. `units`
    has the column group and one for each parameter: its values are drawn as dots. A line marks
    any `reference` value. `below` is such a table for one more row, which is no group.
    """
    if not labels:
        return style.message("The model has no parameter to show.")
    last = [] if below is None else list(below["group"][:1])
    figure, axes = rows_by_panels([*names, *last], list(labels.values()))
    index = pd.Index(names)
    colours = np.array([style.group_colour(k, len(names)) for k in range(len(names))])
    units = pd.DataFrame({"group": []}) if units is None else units[units["group"].isin(names)]
    owners = index.get_indexer(units["group"])
    for ax, parameter in zip(axes, labels, strict=False):
        rows = table[table["parameter"] == parameter]
        more = rows[:0] if below is None else below[below["parameter"] == parameter]
        own = units.reindex(columns=[parameter])[parameter].to_numpy(float)
        scale(ax, "x", pd.concat([rows, more]), own, reference)
        scales.intervals(ax, [len(names)] * len(more), more, color="black", marker="s", ms=3)
        places = index.get_indexer(rows["group"])
        for colour in dict.fromkeys(colours):
            chosen = colours[owners] == colour
            dots(ax, "x", owners[chosen] - 0.35, 0.35, own[chosen], colour, len(own))
            chosen = colours[places] == colour
            scales.intervals(
                ax, places[chosen] + 0.2 * bool(len(own)), rows[chosen], marker="D", ms=2.8,
                color="black" if colour == style.GREY else colour,
            )  # fmt: skip
        if reference is not None:
            ax.axvline(reference, color=style.GREY, lw=0.6, zorder=1)
    return figure


def rows_by_panels(
    names: Sequence[str], labels: Sequence[str], most: int = 4
) -> tuple[Figure, list[Axes]]:
    """A panel for as many labels as fit, up to `most` abreast, each with a row for every name."""
    texts, pitch = scales.row_names(names, MARGIN)
    margin = max(width(text, scales.name_size(len(texts))) for text in texts)
    columns = min(len(labels), most if margin < 1.3 or len(names) > scales.MANY else 3)
    height = 0.7 + len(names) * max(pitch, min(0.35, 2 / len(names)))
    count = min(len(labels), MOST_PANELS, columns * max(int(TALLEST / height), 1))
    figure, axes = style.grid(count, columns, min(style.PAGE, margin + 0.3 + 2.4 * columns), height)
    for panel, (ax, label) in enumerate(zip(axes, labels, strict=False)):
        scales.name_rows(ax, texts, labelled=panel % columns == 0)
        ax.set_xlabel(label)
        if len(names) > scales.MANY:  # the foot of the panel is far away
            ax.set_title(label, size=8)
    if count < len(labels):
        figure.suptitle(f"The first {count} of {len(labels):,} parameters")
    return figure, axes


def scale(
    ax: Axes, which: str, rows: pd.DataFrame, own: np.ndarray, reference: float | None = None
) -> None:
    """Set the range of "x" or "y". One extreme unit or interval must not flatten the rest."""
    value, lower, upper = rows[scales.ENDS].to_numpy(float).T
    known, own = value[np.isfinite(value)], own[~np.isnan(own)]
    positive = reference is None and len(known) and known.min() > 0 and own.min(initial=0) >= 0
    if positive and len(own) and own.max() > max(1, 20 * own.min()):
        top = scales.limits(known, known, known)[1]
        points = np.append(known, own).clip(known.min() / FARTHEST, top * FARTHEST)
        low, high = max(points.min(), points.max() / scales.FAR), points.max()
        low = np.nanmin([low, *lower.clip(low / 3)])
        high = np.nanmax([high, *upper.clip(max=high * 3)])
        scales.logarithmic(ax, which, low / 1.2, high * 1.2)
        return
    low, high = scales.limits(value, lower, upper, own if reference is None else [reference])
    ax.set(**{f"{which}lim": (max(low, -0.03 * high) if positive else low, high)})


def dots(
    ax: Axes,
    which: str,
    start: np.ndarray,
    spread: float,
    values: np.ndarray,
    colour: str,
    total: int,
) -> None:
    """Units' values along "x" or "y", of `total` in the panel, spread across it from `start`."""
    # Multiples of the golden ratio spread the points evenly, with no randomness.
    across = start + spread * (np.arange(len(values)) * 0.618 % 1)
    along = values.clip(*getattr(ax, f"get_{which}lim")())
    x, y, markers = (along, across, "o><") if which == "x" else (across, along, "o^v")
    dense = total > style.MOST_VECTORS
    for marker, chosen in zip(markers, (along == values, along < values, along > values)):  # noqa: B905
        if chosen.any():
            ax.plot(
                x[chosen], y[chosen], marker, color=colour, alpha=0.5, mew=0,
                ms=2 if total > 300 else 3, rasterized=dense, clip_on=False,
            )  # fmt: skip
