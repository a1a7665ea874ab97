"""What was read: every track with what cleaning removed, and the steps at several intervals."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from markovlab.plots import scales, style
from markovlab.plots.layout import wrapped
from markovlab.tracks.clock import Prepared

PANELS, PAGES = 24, 5  # past these, a panel holds several animals
_MARKS = {
    "placeholders": ("placeholder", "s", style.PALETTE[3]),
    "outliers": ("outlier", "x", style.PALETTE[0]),
    "jumps": ("end of a jump", "^", style.PALETTE[1]),
    "outside": ("outside the zone", "+", style.PALETTE[4]),
}


def paths(prepared: Prepared) -> Iterator[Figure]:
    """Pages on which every animal's track is drawn, with the positions that were at fault.

    Parameters
    ----------
    prepared : Prepared
        From `to_steps`. Positions in a zone are coloured.

    Examples
    --------
    >>> import markovlab as ml
    >>> corner = pd.DataFrame({"id": "fly", "x": [0, 3, 3], "y": [0, 0, 4]})
    >>> [page.axes[0].get_title() for page in paths(ml.to_steps(corner))]
    ['fly']
    """
    table, removed, ids = prepared.table, prepared.removed, pd.Index(prepared.report["id"])
    together = math.ceil(len(ids) / (PANELS * PAGES))
    tracks, faults = (
        dict(iter(rows.groupby(ids.get_indexer(rows["id"]) // together)))
        for rows in (table, removed)
    )
    unit = "degrees" if table.attrs.get("geographic") else table.attrs.get("length")
    for first in range(0, len(tracks), PANELS):
        count = min(PANELS, len(tracks) - first)
        columns = min(count, 4)
        width = min(style.PAGE, 4.5 * columns)
        figure, axes = style.grid(count, columns, width, width / columns + 0.2)
        for panel, ax in enumerate(axes, first):
            _path(ax, tracks[panel], faults.get(panel, removed[:0]))
            own = ids[panel * together : (panel + 1) * together]
            title = own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}"
            ax.set_title(wrapped(title, 1.1 * width / columns, lines=1))
        style.legend(figure)
        figure.supxlabel(f"x ({unit})" if unit else "x")
        figure.supylabel(f"y ({unit})" if unit else "y")
        yield figure


def _path(ax: Axes, rows: pd.DataFrame, faults: pd.DataFrame) -> None:
    points = rows[["x", "y"]].to_numpy()
    broken = np.insert(points, np.flatnonzero(rows["step"].isna()) + 1, np.nan, axis=0)
    ax.plot(*broken.T, color=style.GREY, lw=0.5, rasterized=len(rows) > style.MOST_VECTORS)
    zones = [name for name in rows["zone"].cat.categories if name in rows] if "zone" in rows else []
    few = len(zones) < len(style.GROUP_PALETTE)
    for number, zone in enumerate(zones, start=1):
        colour, label = (style.group_colour(number), zone) if few else (style.ACCENT, "a zone")
        inside = points[rows["zone"] == zone]
        ax.plot(*inside.T, ".", ms=2, color=colour, label=f"in {label}", rasterized=True)
    for reason, own in faults.groupby("reason"):
        label, marker, colour = _MARKS[reason]
        ax.plot(own["x"], own["y"], marker, color=colour, label=label, mew=0.8, mfc="none")
    geographic = rows.attrs.get("geographic") and rows["y"].notna().any()
    ax.set_aspect(1 / np.cos(np.radians(rows["y"].mean())) if geographic else 1, "datalim")
    ax.locator_params(nbins=3, min_n_ticks=2)


def intervals(tables: Sequence[pd.DataFrame]) -> Figure:
    """Histograms of steps and turns, with a column for each interval.

    Spikes show the pixel lattice, and turns that pile up at 180° show the tracker's jitter.

    Parameters
    ----------
    tables : list of DataFrame
        The same tracks from `to_steps`, each at one interval.

    Examples
    --------
    >>> import markovlab as ml
    >>> walk = pd.DataFrame({"x": [0, 3, 3, 5, 6], "y": [0, 0, 4, 4, 7]})
    >>> intervals([ml.to_steps(walk, k).table for k in (1, 2)]).axes[1].get_title()
    'every 2\\n2 steps'
    """
    figure, axes = style.panels(2, len(tables), height=1.8)
    for table, (above, below) in zip(tables, axes.T, strict=True):
        step, length = table["step"].dropna(), table.attrs.get("length")
        unit = table.attrs.get("time", "").replace("frames", "frame(s)")
        interval = f"{scales.number(table['interval'].iloc[0])} {unit}".strip()
        above.set_title(f"every {interval}\n{len(step):,} steps")
        top = step.quantile(0.995) if len(step) else 1
        above.stairs(*np.histogram(step, 50, (0, top or 1)), fill=True, color=style.GREY)
        above.set_xlabel(f"Step ({length})" if length else "Step")
        turns = np.histogram(np.degrees(table["angle"].dropna()), 45, (-180, 180))
        below.stairs(*turns, fill=True, color=style.GREY)
        below.set(xlabel="Turn (degrees)", xticks=[-180, 0, 180])
    figure.supylabel("Count")
    return figure
