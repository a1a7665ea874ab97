"""Figures 4 and 5 of the first paper, and its printed statistics against simulated ones."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from markovlab.plots import style


def paths(tracks: dict[str, pd.DataFrame]) -> Figure:
    """Each larva's path from its first position, all on one scale."""
    figure, axes = _grid(len(tracks), 1.0)
    moved = {
        name: track[["x", "y"]] - track[["x", "y"]].dropna().head(1).sum()
        for name, track in tracks.items()
    }
    reach = 0.55 * np.nanmax([(path.max() - path.min()).max() for path in moved.values()])
    for ax, (name, path) in zip(axes, moved.items(), strict=True):
        ax.plot(path.x, path.y, ".-", color="black", linewidth=0.6, markersize=1.5)
        ax.plot(0, 0, "o", color=style.group_colour(2), markersize=5, label="Start")
        x, y = ((path.max() + path.min()) / 2).fillna(0)
        ax.set(title=name, aspect="equal", xlim=(x - reach, x + reach), ylim=(y - reach, y + reach))
    style.legend(figure, "upper right", handletextpad=0)
    figure.supxlabel("x (mm)")
    figure.supylabel("y (mm)")
    return figure


def speed_and_turn(tracks: dict[str, pd.DataFrame]) -> Figure:
    """The speed of each step against the turn that began it."""
    figure, axes = _grid(len(tracks), 0.9, sharex=True, sharey=True)
    for ax, (name, track) in zip(axes, tracks.items(), strict=True):
        ax.scatter(track.angle, track.speed, s=7, color="black", alpha=0.5, linewidth=0)
        ax.set(title=name, xlim=(-3.3, 3.3))
        ax.set_xticks(np.pi * np.linspace(-1, 1, 5), ["−π", "−π/2", "0", "π/2", "π"])
    axes[0].set_ylim(bottom=0)
    figure.supxlabel("Turning angle (rad)")
    figure.supylabel("Speed (mm/s)")
    return figure


def printed_statistics(printed: pd.DataFrame, simulated: pd.DataFrame) -> Figure:
    """Where each statistic of Table 2 falls. `simulated` has a column for each of its rows."""
    figure, axes = style.panels(2, len(printed) // 2, height=1.8)
    rows = printed.sort_values("hypothesis", kind="stable")
    for ax, row in zip(axes.flat, rows.itertuples(), strict=True):
        draws = simulated.iloc[:, row.Index].dropna()
        end = 1.05 * max(draws.quantile(0.999), row.statistic)
        ax.hist(draws, 40, (0, end), density=True, color="#BDBDBD", label="Simulated")
        ax.axvline(row.statistic, color=style.group_colour(2), label="Printed")
        ax.set(title=f"Larvae {row.larva_a} and {row.larva_b}, {row.hypothesis}", xlim=(0, end))
    style.legend(figure, "upper right", ncols=2)
    figure.supxlabel("Likelihood-ratio statistic")
    figure.supylabel("Density")
    return figure


def _grid(count: int, aspect: float, **options: bool) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3 if count <= 9 else 5)
    height = aspect * style.PAGE / max(columns, 3)
    return style.grid(count, columns, style.PAGE, height, **options)
