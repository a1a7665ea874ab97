"""The default analyses on simulated animals, beside their targets."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from markovlab.plots import style

# The kinds of case in a panel, its title and its axis.
PANELS = [
    (["level"], "Level", "False alarms (%, square-root scale)"),
    (["coverage"], "Coverage", "Truth in the 95% interval (%)"),
    (["power"], "Power", "Detected (%)"),
    (["selection", "agreement"], "Selection and agreement", "Right (%)"),
]
ROW = 0.19  # inches


def case_rates(cases: pd.DataFrame) -> Figure:
    """The cases that are rates: false alarms on the left, and the other kinds on the right."""
    rates = cases[cases.measure == "rate"]
    parts = [(rates[rates.kind.isin(kinds)], title, axis) for kinds, title, axis in PANELS]
    parts = [part for part in parts if len(part[0])]
    if not parts:
        return style.message("The config has no cases for this figure.")
    (first, *_), *others = parts
    heights = [len(part) for part, *_ in others] or [1]
    inches = max(0.9 + ROW * len(first), 0.3 + ROW * sum(heights) + 0.65 * len(others))
    figure, ax = style.single(style.PAGE, inches)
    axes = [ax]
    if others:
        ax.remove()
        places: Any = [[0, k + 1] for k in range(len(others))]
        axes = list(figure.subplot_mosaic(places, height_ratios=heights).values())
    for panel, (part, title, axis) in zip(axes, parts, strict=True):
        _rates(panel, part)
        panel.set(title=title, xlabel=axis)
    style.legend(figure, ncols=3)
    return figure


def _rates(ax: Axes, cases: pd.DataFrame) -> None:
    place, colour = np.arange(len(cases)), style.group_colour(2)
    least, most = 100 * cases.least.clip(0, 1), 100 * cases.most.clip(0, 1)
    ax.barh(place, most - least, 1, least, color=style.BAND, label="Target")
    ax.hlines(place, 100 * cases.lower, 100 * cases.upper, color=colour)
    label = f"Default analysis, {cases.replicates.max():,} runs"
    ax.plot(100 * cases.value, place, "o", color=colour, clip_on=False, label=label)
    ax.set_yticks(place, cases.case)
    ax.tick_params(axis="y", length=0, pad=5)
    left = 10 * np.floor((100 * min(cases.lower.min(), cases.least.min()) - 1).clip(0) / 10)
    if (cases.kind == "level").all():
        look: Any = {
            "color": style.group_colour(1),
            "clip_on": False,
            "label": "Likelihood ratio by χ²",
        }
        ax.plot(100 * cases.chi2_rate, place, "x", **look)
        ax.axvline(5, color=style.GREY, linewidth=0.7, zorder=1)
        ax.set_xscale("function", functions=(lambda x: np.sqrt(np.abs(x)), np.square))
        ax.set_xticks([0, 1, 5, 10, 25, 50, 100])
    ax.set(xlim=(left, 100), ylim=(len(cases) - 0.5, -0.5))
