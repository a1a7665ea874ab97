"""The cells of a design: their means, among the values of their units."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from markovlab.plots import scales, style
from markovlab.plots.forest import MOST_PANELS, dots, forest, scale
from markovlab.study.designs import MOST_DOSES, factors_of

MOST_LEVELS = 8  # of a factor along an axis; with more, each cell gets a row


def cell_means(means: pd.DataFrame, animals: pd.DataFrame, labels: dict[str, str]) -> Figure:
    """For each labelled parameter, a design's means and intervals among its units' values.

    A number, or else the first factor, runs along the axis. The others make the colours. A design
    with too many levels for that has a row for each cell.
    """
    along, *others = sorted(factors_of(means), key=lambda name: means[name].dtype.kind not in "fi")
    labels = {name: labels[name] for name in labels if name in set(means["parameter"])}
    numeric = means[along].dtype.kind in "fi"
    ticks = sorted(set(means[along])) if numeric else list(means[along].unique())
    position = {value: value if numeric else k for k, value in enumerate(ticks)}
    many = numeric and len(ticks) > MOST_DOSES

    def placed(rows: pd.DataFrame) -> pd.DataFrame:
        line = _joined(rows, others) if others else ""
        return rows.assign(_line=line, _x=rows[along].astype(object).map(position).astype(float))

    means, animals = placed(means), placed(animals)
    lines = list(means["_line"].unique())
    crowded = len(lines) > len(style.GROUP_PALETTE) or (len(ticks) > MOST_LEVELS and not numeric)
    if crowded or not labels:
        if many:  # the least and greatest values stand for the rest
            means = means[means[along].isin([ticks[0], ticks[-1]])]
        factors = [*others, along] if numeric else [along, *others]
        means, animals = (rows.assign(group=_joined(rows, factors)) for rows in (means, animals))
        figure = forest(list(means["group"].unique()), means, labels, animals)
        figure.supylabel(", ".join(factors))
        return figure
    shown = list(labels)[:MOST_PANELS]
    step = 0 if many else 0.6 * np.diff([*position.values()]).min(initial=np.ptp(means["_x"]))
    step /= len(lines)
    columns = min(len(shown), 4 if len(ticks) * len(lines) <= 4 else 3)
    figure, axes = style.grid(len(shown), columns, min(style.PAGE, 3 * columns), 1.9)
    for ax, parameter in zip(axes, shown, strict=True):
        own = animals.reindex(columns=[parameter])[parameter].to_numpy(float)
        cells = means[means["parameter"] == parameter]
        scale(ax, "y", cells, own)
        for k, line in enumerate(lines):
            rows, colour = cells[cells["_line"] == line].sort_values("_x"), style.group_colour(k)
            shift, chosen = step * (k - (len(lines) - 1) / 2), animals["_line"] == line
            start = animals["_x"][chosen].to_numpy() + shift - 0.55 * step
            dots(ax, "y", start, 0.35 * step, own[chosen], colour, len(own))
            x = rows["_x"] + shift
            if many:
                ends = (rows[end].clip(*ax.get_ylim()) for end in ("lower", "upper"))
                ax.fill_between(x, *ends, color=colour, alpha=0.16, lw=0)
            else:
                scales.intervals(ax, x, rows, vertical=True, color=colour, marker="D")
            ax.plot(x, rows["estimate"].clip(upper=scales.ENDLESS), c=colour, lw=0.7, label=line)
        if not numeric:
            inches = figure.get_figwidth() / columns - 0.8
            below = scales.name_columns(ax, range(len(ticks)), ticks, inches)
        ax.set(xlabel=along, ylabel=labels[parameter])
    if not numeric:
        style.grow(figure, below * math.ceil(len(shown) / columns))
    if others:
        style.legend(figure, title=", ".join(others))
    return figure


def _joined(rows: pd.DataFrame, factors: list[str]) -> list[str]:
    """The name of each row's cell."""
    return [
        ", ".join(scales.number(x, 6) if isinstance(x, float) else str(x) for x in row)
        for row in rows[factors].itertuples(index=False)
    ]
