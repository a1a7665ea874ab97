"""The one figure that holds a study: two groups with their effect sizes, or a screen's lines."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from markovlab.plots import forest, scales, style

WIDEST_RATIO = 100  # an interval past this factor runs off its axis
# How far the evidence goes, from the least: each kind's key in the legend, and its colour.
KINDS = {
    "No clear difference": "#9A9A9A",
    "The line differs": "black",
    "It differs in this": style.ACCENT,
}


def two_groups(
    names: Sequence[str],
    estimates: pd.DataFrame,
    dots: pd.DataFrame,
    changes: pd.DataFrame,
    labels: Mapping[str, str],
) -> Figure:
    """Each group's animals and estimate, above the difference (Gardner and Altman's plot).

    `estimates` and `dots` are as `forest` takes them. For each `parameter`, `changes` has the first
    group's value as `origin`, the difference's `estimate`, `lower` and `upper` added to that, the
    same in words as `text`, and whether it was `found`.
    """
    figure = forest.forest(names, estimates, labels, dots, below=changes.assign(group="Difference"))
    for ax, parameter in zip(figure.axes, labels, strict=False):
        for row in changes[changes["parameter"] == parameter].itertuples():
            ax.axvline(row.origin, color=style.GREY, lw=0.6, ls=":", zorder=1)
            ax.set_title(row.text, size=7.5, color=style.ACCENT if row.found else "black")
    style.grow(figure, 0.3 * -(-len(labels) // 4))
    return figure


def screen(names: Sequence[str], changes: pd.DataFrame, labels: Mapping[str, str]) -> Figure:
    """A row for each named line, and a panel for each labelled parameter.

    `changes` has the columns `group` (one of `names`), `parameter`, `estimate`, `lower`, `upper`,
    whether these are a `ratio`, whether the line is a `hit`, and whether the parameter was `found`.
    """
    if not labels:
        return style.message("There is no difference to show.")
    figure, axes = forest.rows_by_panels(names, list(labels.values()), most=5)
    kinds = changes["hit"].to_numpy(int) + changes["found"].to_numpy(int)
    changes = changes.assign(kind=kinds, place=pd.Index(names).get_indexer(changes["group"]))
    for ax, parameter in zip(axes, labels, strict=False):
        rows = changes[changes["parameter"] == parameter]
        if ratio := rows["ratio"].all():
            ends = np.log(rows[scales.ENDS].to_numpy().clip(1 / WIDEST_RATIO, WIDEST_RATIO))
            low, high = np.exp(scales.limits(ends[:, 0], ends[:, 1], ends[:, 2], [-0.1, 0.1]))
            scales.logarithmic(ax, "x", low, high)
        else:
            forest.scale(ax, "x", rows, np.empty(0), 0.0)
        ax.axvline(int(ratio), color=style.GREY, lw=0.6, zorder=1)
        for kind, colour in enumerate(KINDS.values()):
            own = rows[rows["kind"] == kind]
            scales.intervals(ax, own["place"], own, color=colour, ms=2.5 + 0.6 * kind)
    hits = set(changes["place"][changes["hit"]])
    for ax in axes:
        for place, label in enumerate(ax.get_yticklabels()):
            label.set_color(style.ACCENT if place in hits else "black")
    keys = {text: Line2D([], [], marker="o", color=colour) for text, colour in KINDS.items()}
    style.legend(figure, keys=keys)
    style.grow(figure, 0.35)  # for labels of three lines under a few rows
    return figure
