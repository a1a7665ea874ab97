"""The look of every figure: journal widths, one colour-blind-safe palette, a colour per state."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette. States take it from the front and groups from further on, so that the
# first few of each never share a colour.
PALETTE = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]
GROUP_PALETTE = [PALETTE[i] for i in (6, 3, 2, 4, 5, 0, 1, 7)]
GREY = "#666666"
BAND = "#E2E2E2"
COLUMN, PAGE = 3.5, 7.2  # inches

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "figure.labelsize": 8,
    "pdf.fonttype": 42,
    # A label such as "$5 or $10" stays text. Write symbols in Unicode.
    "text.parse_math": False,
}


def panels(
    rows: int = 1, columns: int = 1, width: float = PAGE, height: float = 2.3, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its 2-D array of axes. `height` is that of one row, in inches."""
    mpl.rcParams.update(STYLE)
    figure = Figure(figsize=(width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def grid(
    count: int, columns: int, width: float = PAGE, height: float = 2.3, **options: Any
) -> tuple[Figure, list[Axes]]:
    """`count` panels, row by row. The rest of the last row stays blank."""
    figure, axes = panels(math.ceil(count / columns), columns, width, height, **options)
    for spare in axes.flat[count:]:
        spare.set_axis_off()
    return figure, list(axes.flat[:count])


def single(width: float = COLUMN, height: float = 2.3) -> tuple[Figure, Axes]:
    figure, axes = panels(1, 1, width, height)
    return figure, axes[0, 0]


def legend(figure: Figure, place: str = "upper center", **options: Any) -> None:
    """The legend of the first panel, outside all of them."""
    options["loc"] = f"outside {place}"
    figure.legend(*figure.axes[0].get_legend_handles_labels(), **options)


def state_colour(state: int) -> str:
    """The colour of a state, counted from 1."""
    return PALETTE[(state - 1) % len(PALETTE)]


def group_colour(index: int) -> str:
    """The colour of a group, counted from 0."""
    return GROUP_PALETTE[index % len(GROUP_PALETTE)]


def save(figure: Figure, paths: Path | Iterable[Path]) -> None:
    """Write the figure in the format of each path, with no date, so that reruns are identical."""
    for path in [paths] if isinstance(paths, Path) else paths:
        undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(path.suffix)
        figure.savefig(path, dpi=300, metadata=undated)
        # Laying out is most of the cost, and once is enough.
        with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
            figure.set_layout_engine(None)


def message(text: str) -> Figure:
    """A figure that says why there is nothing to draw."""
    figure, ax = single(PAGE, 0.5)
    ax.set_axis_off()
    ax.text(0.5, 0.5, text, ha="center", va="center", color=GREY)
    return figure
