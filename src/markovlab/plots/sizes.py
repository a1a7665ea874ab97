"""Figures of the size and the power of tests, from the tables of the simulation studies."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import bdtrik

from markovlab.plots import style

HYPOTHESES = {"hom": "Equal parameters", "reg": "Equal transitions"}
NOMINAL = "Probability under χ²"
EMPIRICAL = "Empirical probability"
DASHES = ["-", "--", ":", "-."]


def pp_row(cells: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """A P-P plot for each cell, above its gap from the diagonal, where the band can be seen."""
    if cells.empty:
        return _absent()
    width = min(style.PAGE, 1 + 2.1 * len(cells))
    figure, axes = style.panels(
        2, len(cells), width, 1.85, sharex=True, sharey="row", height_ratios=[5, 3]
    )
    for (top, bottom), cell in zip(axes.T, cells.itertuples(), strict=True):
        curve = curves[curves.cell == cell.cell]
        for ax, offset in (top, 0), (bottom, curve.nominal):
            _band(ax, curve.nominal, cell.replicates - cell.failed, offset)
            ax.plot(curve.nominal, curve.empirical - offset, color=style.ACCENT)
        lengths = f"n = {cell.n1}" if cell.n1 == cell.n2 else f"n₁ = {cell.n1}, n₂ = {cell.n2}"
        name = f"{cell.cell}\n" if cell.part == "extra" else ""
        top.set(title=f"{name}{lengths}, {cell.df} df", xlim=(0, 1), ylim=(0, 1))
        bottom.set_xlabel(NOMINAL)
    axes[0, 0].set_ylabel(EMPIRICAL)
    axes[1, 0].set_ylabel("Empirical − χ²")
    figure.align_ylabels()
    return figure


def pp_grid(cells: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """P-P plots with a row for each emission law, a column for each chain, a curve for each n."""
    if cells.empty:
        return _absent()
    cells = _labelled(cells)
    laws, chains, lengths = (list(cells[key].unique()) for key in ("law", "chain", "n1"))
    width = min(style.PAGE, 1.5 + 1.7 * len(chains))
    figure, axes = style.panels(len(laws), len(chains), width, 1.8, sharex=True, sharey=True)
    for (law, chain), panel in cells.groupby(["law", "chain"], sort=False):
        ax = axes[laws.index(law), chains.index(chain)]
        _band(ax, curves.nominal.unique(), panel.replicates.min(), 0)
        for cell in panel.itertuples():
            curve, index = curves[curves.cell == cell.cell], lengths.index(cell.n1)
            look = {"color": style.group_colour(index + 1), "ls": DASHES[index % len(DASHES)]}
            ax.plot(curve.nominal, curve.empirical, label=f"n = {cell.n1}", **look)
        ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    for ax, chain in zip(axes[0], chains, strict=True):
        ax.set_title(chain)
    for ax, law in zip(axes[:, 0], laws, strict=True):
        ax.set_ylabel(law)
    axes[0, 0].legend(loc="upper left")
    figure.supxlabel(NOMINAL)
    figure.supylabel(EMPIRICAL)
    return figure


def size_overview(cells: pd.DataFrame) -> Figure:
    """The rejection rate at the 5% level in every cell of the grid."""
    cells = _labelled(cells)
    cells["row"] = cells.law + ";  " + cells.chain
    rows, lengths = list(cells.row.unique()), list(cells.n1.unique())
    hypotheses = cells.groupby("hypothesis", sort=False)
    figure, axes = style.panels(
        1, len(hypotheses), height=1.1 + 0.27 * len(rows), sharex=True, sharey=True
    )
    for ax, (hypothesis, panel) in zip(axes[0], hypotheses, strict=True):
        for index, n in enumerate(lengths):
            part = panel[panel.n1 == n]
            place = part.row.map(rows.index) + 0.7 * ((index + 0.5) / len(lengths) - 0.5)
            _rates(ax, part, "size_05", place, index + 1, f"n = {n}")
        _level_axis(ax, rows)
        ax.set_title(HYPOTHESES[str(hypothesis)])
    style.legend(figure, "upper right", ncols=4)
    return figure


def calibrated_sizes(cells: pd.DataFrame) -> Figure:
    """Chi-square beside the calibrated test, at the 5% level."""
    parts = cells.groupby("part", sort=False)
    figure, axes = style.panels(
        len(parts),
        height=0.9 + 0.3 * len(cells) / len(parts),
        height_ratios=list(parts.size() + 0.5),
    )
    titles = {"series": "One series against another", "groups": "Groups of individuals"}
    for ax, (name, part) in zip(axes[:, 0], parts, strict=True):
        place = np.arange(len(part))
        _rates(ax, part, "chi2_size_05", place - 0.15, 1, "χ²")
        _rates(ax, part, "size_05", place + 0.15, 2, "Calibrated (the default)")
        _level_axis(ax, list(part.cell))
        ax.set_title(titles[str(name)])
    style.legend(figure, "upper right", ncols=4)
    return figure


def _band(ax: Axes, nominal: pd.Series, replicates: int, offset: float | pd.Series) -> None:
    """Where 95% of the points of a curve would lie if the chi-square law were exact."""
    inside = np.clip(nominal, 1e-9, 1 - 1e-9)
    lower, upper = (np.ceil(bdtrik(q, replicates, inside)) / replicates for q in (0.025, 0.975))
    ax.fill_between(nominal, lower - offset, upper - offset, color=style.BAND, linewidth=0)
    ax.plot(nominal, nominal - offset, color=style.GREY, linewidth=0.5)


def _rates(
    ax: Axes, cells: pd.DataFrame, column: str, place: np.ndarray, index: int, label: str
) -> None:
    rate, lower, upper = (100 * cells[column + end] for end in ("", "_lower", "_upper"))
    colour = style.group_colour(index)
    ax.hlines(place, lower, upper, color=colour)
    ax.plot(rate, place, "os^D"[(index - 1) % 4], color=colour, label=label, clip_on=False)


def _level_axis(ax: Axes, rows: list[str]) -> None:
    ax.axvline(5, color=style.GREY, linewidth=0.7, zorder=0)
    for row in range(1, len(rows), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#F5F5F5", linewidth=0, zorder=-1)
    ax.set_yticks(range(len(rows)), rows)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Rejected at the 5% level (%)")
    ax.set_xlim(left=0, auto=None)
    ax.tick_params(axis="y", length=0)


def _labelled(cells: pd.DataFrame) -> pd.DataFrame:
    names = {"normal": "Normal, means", "poisson": "Poisson, rates"}
    rows = list(cells.itertuples())
    return cells.assign(
        law=[f"{names[row.family]} {row.theta1:g} and {row.theta2:g}" for row in rows],
        chain=[f"a₁₂ = {row.a12:g}, a₂₁ = {row.a21:g}" for row in rows],
    )


def _absent() -> Figure:
    return style.message("The config has no cells for this figure.")
