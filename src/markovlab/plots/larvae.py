"""Figures 4 and 5 of the first paper, its printed statistics, and the larvae as a population."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from markovlab.plots import style

QUANTITIES = {
    "dwell": "Mean bout (steps)",
    "step.mean": "Mean step (mm)",
    "angle.concentration": "Concentration κ",
}
STATES = {1: "Turning", 2: "Running"}
REACH = 30  # an axis ends at this multiple of the mixed estimate, and at this fraction of it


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
        ax.plot(0, 0, "o", color=style.ACCENT, markersize=5, label="Start")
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
        ax.axvline(row.statistic, color=style.ACCENT, label="Printed")
        ax.set(title=f"Larvae {row.larva_a} and {row.larva_b}, {row.hypothesis}", xlim=(0, end))
    style.legend(figure, "upper right", ncols=2)
    figure.supxlabel("Likelihood-ratio statistic")
    figure.supylabel("Density")
    return figure


def pooled_and_mixed(estimates: pd.DataFrame, each: pd.DataFrame) -> Figure:
    """Each larva alone and within the mixed model, then the typical larva and the pooled fit."""
    figure, axes = style.panels(len(STATES), len(QUANTITIES), height=2.1, sharex=True)
    for (state, title), row in zip(STATES.items(), axes, strict=True):
        for (quantity, label), ax in zip(QUANTITIES.items(), row, strict=True):
            name = f"{quantity}[{state}]"
            fits = estimates.set_index("parameter").loc[name]
            _larvae_and_fits(ax, each[each.parameter == name], fits, style.state_colour(state))
            ax.set(title=title, ylabel=label)
    style.legend(figure, ncols=4)
    return figure


def _larvae_and_fits(ax: Axes, larvae: pd.DataFrame, fits: pd.Series, colour: str) -> None:
    values = larvae[["alone", "mixed"]].to_numpy().T
    shown = values.clip(fits.mixed / REACH, fits.mixed * REACH)
    x = np.add.outer([0, 1], np.linspace(-0.18, 0.18, len(larvae)))
    beyond = np.abs(shown - values) > 0
    ax.plot(x, shown, color=style.BAND, linewidth=0.5, zorder=0)
    ax.plot(x[~beyond], shown[~beyond], "o", color=colour, markersize=2, label="A larva")
    ax.plot(x[beyond], shown[beyond], "x", color=colour, label="Beyond the axis")
    ax.axhline(fits.own_median, color=style.GREY, ls=":", label="Median of the larvae alone")
    for place, model in (2, "mixed"), (3, "pooled"):
        ax.vlines(place, fits[f"{model}_lower"], fits[f"{model}_upper"], color="black")
    ax.plot([2, 3], [fits.mixed, fits.pooled], "s", color="black", label="Fit, 95% interval")
    ax.set(xlim=(-0.4, 3.4))
    ax.set_xticks(range(4), ["Each\nalone", "Each,\nmixed", "Typical,\nmixed", "Pooled"])
    if np.nanmax(shown) > 5 * np.nanmin(shown):
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=[1, 2, 5]))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())


def _grid(count: int, aspect: float, **options: bool) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3 if count <= 9 else 5)
    height = aspect * style.PAGE / max(columns, 3)
    return style.grid(count, columns, style.PAGE, height, **options)
