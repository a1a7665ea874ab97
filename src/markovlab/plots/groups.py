"""Figures of a study's animals, side by side in their groups."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from markovlab.plots import style

MOST_PANELS = 24
LONGEST_NAME = 40  # of an animal, under its bar
FARTHEST = 30  # times the groups' estimates; an animal beyond is drawn as a triangle at the edge


def estimates(animals: pd.DataFrame, groups: pd.DataFrame, labels: dict[str, str]) -> Figure:
    """For each labelled parameter, each animal's estimate beside its group's interval."""
    names = list(animals["group"].unique())
    shown = list(labels)[:MOST_PANELS]
    if not shown:
        return style.message("The model has no parameter to show.")
    figure, axes = _grid(len(shown), names)
    for ax, parameter in zip(axes, shown, strict=True):
        own = animals.reindex(columns=[parameter])[parameter]
        pooled = groups[groups["parameter"] == parameter]
        floor, ceiling = _scale(ax, own, pooled["estimate"])
        for place, name in enumerate(names):
            values = own[animals["group"] == name].dropna().to_numpy()
            # Multiples of the golden ratio spread the points evenly, with no randomness.
            x = place + 0.3 * (np.arange(len(values)) * 0.618 % 1) - 0.27
            y, colour = values.clip(floor, ceiling), style.group_colour(place)
            for marker, chosen in ("o", y == values), ("^", y < values), ("v", y > values):
                ax.plot(x[chosen], y[chosen], marker, color=colour, alpha=0.5, mew=0)
            for row in pooled[pooled["group"] == name].itertuples():
                ends = np.clip([row.lower, row.upper], floor, ceiling)
                ax.plot([place + 0.25] * 2, ends, color=colour)
                ax.plot(place + 0.25, row.estimate, "D", color=colour)
        ax.set_ylabel(textwrap.fill(labels[parameter], 24))
    return figure


def _scale(ax: Axes, own: pd.Series, pooled: pd.Series) -> tuple[float, float]:
    """The range to draw. One extreme animal must not flatten the rest."""
    if not (pooled.min() > 0 and own.min() >= 0 and own.max() > max(1, 20 * own.min())):
        return -np.inf, np.inf
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_locator(NullLocator())
    return pooled.min() / FARTHEST, pooled.max() * FARTHEST


def budgets(table: pd.DataFrame, prefix: str) -> Figure:
    """Each animal's share of time in each state, a panel for each group.

    In the legend, `prefix` stands before the name of each state.
    """
    groups = table.groupby("group", sort=False)
    states = list(table["state"].unique())
    longest = table["id"].astype("str").str.len().max()
    named = table["id"].nunique() <= 50 and longest <= LONGEST_NAME
    widths, height = list(groups["id"].nunique() + 1), 2.1 + 0.05 * longest * named
    figure, axes = style.panels(1, len(groups), height=height, sharey=True, width_ratios=widths)
    for ax, (group, rows) in zip(axes[0], groups, strict=True):
        shares = rows.pivot(index="id", columns="state", values="share").reindex(columns=states)
        shares = shares.fillna(0).sort_values(states[0])
        places, bottom = np.arange(len(shares)), np.zeros(len(shares))
        for number, state in enumerate(states, start=1):
            look = {
                "color": style.state_colour(number),
                "label": f"{prefix}{state}",
            }
            ax.bar(places, shares[state], 0.85 if len(shares) < 60 else 1, bottom, **look)
            bottom = bottom + shares[state].to_numpy()
        ax.set_xticks(places if named else [], shares.index if named else [], rotation=90, size=6)
        ax.set(title=group, ylim=(0, 1), xlim=(-0.8, len(shares) - 0.2))
    axes[0, 0].set_ylabel("Share of time")
    axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("Animal")
    if len(states) <= len(style.PALETTE):
        style.legend(figure, ncols=8)
    return figure


def _grid(count: int, names: list[str]) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4 if len(names) <= 3 else 3 if len(names) <= 6 else 2)
    figure, axes = style.grid(count, columns, height=1.8)
    # Names that do not fit under each panel are given once, and numbered there.
    crowded = max(map(len, names)) * len(names) * columns > 64
    ticks = [str(place + 1) for place in range(len(names))] if crowded else names
    for ax in axes:
        ax.set_xticks(range(len(names)), ticks)
        ax.set_xlim(-0.6, len(names) - 0.4)
    if crowded:
        keys = [
            Line2D([], [], marker="D", ls="", color=style.group_colour(i), label=f"{i + 1}: {name}")
            for i, name in enumerate(names)
        ]
        figure.legend(handles=keys, loc="outside upper center", ncols=4, handletextpad=0)
    return figure, axes
