"""Figures for chains: efficiencies, variances, errors of estimators and fitted transitions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from markovlab.plots import scales, style
from markovlab.plots.forest import forest


def efficiency(curves: pd.DataFrame) -> Figure:
    """From the columns theta, estimator and efficiency."""
    figure, ax = style.single(style.COLUMN * 1.4, height=2.7)
    for index, (name, line) in enumerate(curves.groupby("estimator", sort=False), start=1):
        ax.plot(line.theta, line.efficiency, label=name, **_look(index, name))
    ax.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="θ", ylabel="Variance of ML / variance")
    style.legend(figure, "right center")
    return figure


def variances(table: pd.DataFrame) -> Figure:
    """Exact, simulated and printed asymptotic variances, a panel for each estimator."""
    groups = list(table.sort_values("theta", kind="stable").groupby("estimator", sort=False))
    figure, axes = style.grid(len(groups), 3, height=2.0, sharex=True, sharey=True)
    for ax, (name, rows) in zip(axes, groups, strict=True):
        ax.plot(rows.theta, rows.variance, color=style.PALETTE[1], label="exact")
        ax.errorbar(
            rows.theta, rows.simulated, 1.96 * rows.simulated_se,
            fmt="o", color="black", markersize=2.5, linewidth=0.7, label="simulated, 95% interval",
        )  # fmt: skip
        ax.plot(rows.theta, rows.published, "x", color=style.PALETTE[0], ms=5, label="printed")
        ax.set(title=name, yscale="log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    figure.supxlabel("θ")
    figure.supylabel("Asymptotic variance")
    style.legend(figure, ncols=3)
    return figure


def errors(study: pd.DataFrame) -> Figure:
    """The root mean squared error of each estimator over that of ML, against the length."""
    groups = list(study.sort_values("n", kind="stable").groupby("theta"))
    figure, axes = style.panels(1, len(groups), height=2.5, sharey=True)
    for ax, (theta, cells) in zip(axes.flat, groups, strict=True):
        best = cells[cells.estimator == "ML"].rmse.to_numpy()
        others = cells[cells.estimator != "ML"].groupby("estimator", sort=False)
        ax.axhline(1, color=style.GREY, linewidth=0.6)
        for index, (name, rows) in enumerate(others, start=1):
            error = 1.96 * rows.excess_mse_se / (2 * rows.rmse * best)
            ax.errorbar(
                rows.n, rows.rmse / best, error, marker="o", label=name, **_look(index, name)
            )
        ax.set(title=f"θ = {theta:g}", xscale="log", xlabel="Length of the chain, n")
        ax.set_xticks(cells.n.unique(), cells.n.unique())
        ax.xaxis.set_minor_locator(NullLocator())
    axes[0, 0].set_ylabel("RMSE / RMSE of ML")
    style.legend(figure, "right center")
    return figure


def transitions(cells: pd.DataFrame) -> Figure:
    """From summaries of chain fits with their `sample` and meanings: a panel for each symbol."""
    cells = cells[cells["kind"] == "transitions"]
    contexts, symbols, samples = (
        pd.Index(cells[c].unique()) for c in ("state", "target", "sample")
    )
    if len(samples) > len(style.GROUP_PALETTE):
        moves = "P(" + cells["state"] + " → " + cells["target"] + ")"
        table = cells.assign(group=cells["sample"], parameter=moves)
        return forest(list(samples), table, dict(zip(moves, moves, strict=True)))
    texts, pitch = scales.row_names(c.replace(",", ", ") or "any" for c in contexts)
    height = 1.1 + max(pitch, 0.4) * len(contexts)
    figure, axes = style.panels(1, len(symbols), height=height, sharey=True)
    shifts = np.linspace(-0.3, 0.3, len(samples) + 2)[1:-1] * 1.4
    for ax, symbol in zip(axes.flat, symbols, strict=True):
        for index, sample in enumerate(samples):
            rows = cells[(cells["target"] == symbol) & (cells["sample"] == sample)]
            ax.errorbar(
                rows.estimate, contexts.get_indexer(rows.state) + shifts[index],
                xerr=[rows.estimate - rows.lower, rows.upper - rows.estimate],
                fmt="o", color=style.group_colour(index), linewidth=0.8, label=sample,
            )  # fmt: skip
        ax.set(xlim=(-0.02, 1.02), xlabel=f"Probability that the next is {symbol}")
    scales.name_rows(axes[0, 0], texts, striped=False)
    axes[0, 0].set_ylabel("After")
    style.legend(figure, ncols=4)
    return figure


def _look(index: int, name: object) -> dict[str, Any]:
    if name == "PL":
        return {"color": style.GREY, "linestyle": "--"}
    return {"color": style.state_colour(index)}
