"""Figures of a study's animals, side by side in their groups."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from markovlab.plots import scales, style
from markovlab.plots.forest import MOST_PANELS, dots, forest, scale
from markovlab.study.designs import MOST_DOSES, factors_of

MOST_LEVELS = 8  # of a factor along an axis; with more, each cell gets a row
MOST_GROUPS = 4  # whose animals each get a bar; with more, each group gets one
MOST_NAMED, MOST_KEYS = 50, 32  # animals under their bars, and states or symbols in a legend


def estimates(animals: pd.DataFrame, groups: pd.DataFrame, labels: dict[str, str]) -> Figure:
    """For each labelled parameter, each animal's estimate above its group's interval."""
    return forest(list(animals["group"].unique()), groups, labels, animals)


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


def budgets(table: pd.DataFrame, prefix: str, names: Sequence[str] | None = None) -> Figure:
    """Each animal's share of time in each state, or each group's mean if the groups are many.

    In the legend, `prefix` stands before each state, unless they are given `names`.
    """
    states, groups = list(table["state"].unique()), list(table["group"].unique())
    shares = table.pivot(index=["group", "id"], columns="state", values="share")[states].fillna(0)
    if len(groups) > MOST_GROUPS:
        texts, pitch = scales.row_names(groups)
        figure, ax = style.single(style.PAGE, 0.8 + pitch * len(groups))
        _stack(ax, shares.groupby("group").mean().loc[groups].to_numpy(), vertical=False)
        scales.name_rows(ax, texts, striped=False)
        ax.set(xlim=(0, 1), xlabel="Share of time, mean of the animals")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    else:
        figure = _by_animal({group: shares.loc[group] for group in groups})
    if len(states) <= MOST_KEYS:
        names = [f"{prefix}{state}" for state in states] if names is None else names
        style.legend(figure, keys=style.state_keys(len(states), names))
    return figure


def _by_animal(groups: dict[str, pd.DataFrame]) -> Figure:
    sizes = np.array([len(shares) for shares in groups.values()])
    widths = np.maximum(sizes + 1, sizes.sum() / 4)  # a small group needs room for its name
    figure, axes = style.panels(1, len(groups), height=2.3, sharey=True, width_ratios=widths)
    inches, below = (style.PAGE - 1) * widths / widths.sum(), [0.0]
    for ax, room, (group, shares) in zip(axes[0], inches, groups.items(), strict=True):
        shares = shares.sort_values(shares.columns[0])
        _stack(ax, shares.to_numpy(), vertical=True)
        ax.set(title=group, ylim=(0, 1), xlim=(-0.6, len(shares) - 0.4), xticks=[])
        if sizes.sum() <= MOST_NAMED:
            below.append(scales.name_columns(ax, range(len(shares)), shares.index, room))
    style.grow(figure, max(below))
    axes[0, 0].set_ylabel("Share of time")
    axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("Animal")
    return figure


def _stack(ax: Axes, shares: np.ndarray, vertical: bool) -> None:
    """A bar for each row of (bars, states) shares. One artist a state is far faster than `bar`."""
    half = 0.5 if vertical and len(shares) >= 60 else 0.425
    across = np.arange(len(shares))[:, None] + half * np.array([-1, 1, 1, -1])
    for state, (share, end) in enumerate(zip(shares.T, shares.cumsum(axis=1).T, strict=True), 1):
        along = end[:, None] - np.outer(share, [1, 1, 0, 0])
        boxes = np.dstack([across, along] if vertical else [along, across])
        bars = PolyCollection(list(boxes), fc=style.state_colour(state), lw=0)
        ax.add_collection(bars).set_rasterized(shares.size > style.MOST_VECTORS)
