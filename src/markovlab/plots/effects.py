"""What a fitted model predicts, against one covariate."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from markovlab.hmm.result import HMMFit
from markovlab.plots import scales, style
from markovlab.plots.scales import ENDS, ROWS, RowTime
from markovlab.study.covariates import Curves, curves

TITLES = {"transitions": "Transition probability", "stationary": "Share of time"}


def effects(
    fit: HMMFit,
    covariate: str,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    names: Sequence[str] | None = None,
    time: RowTime = ROWS,
) -> Figure:
    """All that depends on a covariate, with pointwise intervals, over the range that the data hold.

    A clock in `cycle` is shown over one period, and a factor by its levels.

    Parameters
    ----------
    covariate
        A column that a formula reads, or a lag or elapsed time such as "lag(step)".
    at
        Values of other covariates. The rest are held at their mean.
    level
        The confidence level.
    labels
        For the covariate and for emission parameters, such as {"step.mean": "Mean step (km)"}.
    names
        Of the states; by default "State 1" and so on.
    time
        How long a row lasts, such as `RowTime(0.5, "s")`.

    Examples
    --------
    >>> import markovlab as ml
    >>> table = {"value": [1.1, 2.9, 4.9, 7.1], "x": [0, 1, 2, 3]}
    >>> fit = ml.HMM(1, ml.Normal(mean="~ x", sd=1.0)).fit(table)
    >>> effects(fit, "x", labels={"mean": "Speed (mm/s)"}).axes[0].get_ylabel()
    'Speed (mm/s)'
    """
    return drawn(curves(fit, covariate, at, level), fit.model.states, labels, names, time)


def drawn(
    found: Curves,
    states: int,
    labels: Mapping[str, str] | None = None,
    names: Sequence[str] | None = None,
    time: RowTime = ROWS,
) -> Figure:
    """The figure of `effects`, from its predictions."""
    labels = {**TITLES, "dwell": f"Mean stay ({time.unit})", **(labels or {})}
    panels = list(_panels(found, style.state_names(states, names)))
    table = found.table.set_index("parameter")
    columns = len(panels) if len(panels) < 4 else 2 if len(panels) == 4 else 3
    width = style.COLUMN if columns == 1 else style.PAGE
    figure, axes = style.grid(len(panels), columns, width, 2.3)
    below = 0.0
    for ax, (kind, title, lines) in zip(axes, panels, strict=True):
        rows = table.loc[list(lines)]
        if kind == "dwell":
            rows[ENDS] *= time.length
        _limit(ax, kind, rows, time)
        for k, (name, state) in enumerate(lines.items()):
            colour = style.state_colour(state + 1) if state >= 0 else "k"
            own = rows.loc[[name]]
            if found.factor:
                places = np.arange(len(own)) + 0.6 * ((k + 0.5) / len(lines) - 0.5)
                scales.intervals(ax, places, own, vertical=True, color=colour)
            else:
                _curve(ax, own, colour)
        if found.factor:
            inches = width / columns - 0.7
            below = scales.name_columns(ax, np.arange(len(own)), own["value"], inches)
            ax.set_xlim(-0.5, len(own) - 0.5)
        xlabel = labels.get(found.covariate, found.label)
        ax.set(title=title, xlabel=xlabel, ylabel=labels.get(kind, kind))
        if len(rug := np.array(found.rug)):
            where = ax.get_xaxis_transform()
            ax.plot(rug, 0 * rug, ls="", marker=2, ms=3, mew=0.4, c=style.GREY, transform=where)
    style.grow(figure, below * math.ceil(len(panels) / columns))
    style.legend(figure, "lower center", style.state_keys(states, names))
    return figure


def _panels(found: Curves, names: list[str]) -> Iterator[tuple[str, str, dict[str, int]]]:
    """The kind and title of each panel, and its quantities with the states that colour them."""
    for kind, rows in found.panels.items():
        if kind != "transitions" or len(names) == 2:
            title = "Out of each state" if kind == "transitions" else ""
            yield kind, title, {name: state for name, state, _ in rows}
            continue
        for origin in sorted({state for _, state, _ in rows}):
            moves = {name: target for name, state, target in rows if state == origin}
            yield kind, f"From {names[origin]} to each other state", moves


def _limit(ax: Axes, kind: str, rows: pd.DataFrame, time: RowTime) -> None:
    """The estimates set a panel's height: an interval with no limit leaves it."""
    low, high = scales.limits(*rows[ENDS].to_numpy(float).T)
    if kind == "dwell":
        scales.logarithmic(ax, "y", time.length, max(2 * high, 10 * time.length))
    elif kind in TITLES:
        ax.set_ylim(0, 1 if kind == "stationary" else min(high, 1))
    else:
        ax.set_ylim(low, high)


def _curve(ax: Axes, rows: pd.DataFrame, colour: str) -> None:
    x, (low, high) = rows["value"].to_numpy(float), ax.get_ylim()
    y, lower, upper = rows[ENDS].to_numpy(float).T
    ax.fill_between(x, lower.clip(low), upper.clip(max=high), color=colour, alpha=0.16, lw=0)
    ax.plot(x, y.clip(max=scales.ENDLESS), color=colour)
    ax.set_xlim(x[0], x[-1])
    ax.locator_params("x", nbins=4, steps=[1, 2, 5, 6, 10])
