"""Figures of comparisons: the null law, the differences, all pairs, and power."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import chdtri, gammaln, xlogy

from markovlab.plots import scales, style
from markovlab.plots.forest import MARGIN, forest
from markovlab.plots.layout import width as text_width
from markovlab.study.levels import alpha_of, percent

_LEVELS = (0.001, 0.01)  # shaded apart, where they are stricter than the study's
_SHADES = ["#08306B", "#2171B5", "#9ECAE1", "#F0F0F0"]
MOST_DIFFERENCES = 36
MOST_IN_MATRIX = 20  # groups; the cells of more cannot be read
NAMES = 3.6  # inches for the names of a figure's only panel
LEAST_P = 1e-6  # on an axis; a smaller p-value is an arrow at its end


def null_distribution(statistic: float, df: int | None, null: np.ndarray | None = None) -> Figure:
    """The observed statistic against its resampled values, if any.

    A likelihood ratio has `df`, and is shown with its chi-square law. A test's `z` has None.
    """
    figure, ax = style.single()
    draws = np.zeros(0) if null is None else np.asarray(null)[np.isfinite(null)]
    reach = 1 if df is None else chdtri(max(df, 1), 0.001)
    reach = max(reach, scales.limits(draws, draws, draws)[1] if len(draws) else 0)
    beyond = statistic > scales.REACH * reach  # it would squeeze the null law into one bar
    end = 1.05 * (1.2 * reach if beyond else max(reach, statistic))
    top = None
    if len(draws):
        bins = int(np.clip(25 * end / (draws.max() or end), 40, 200))
        heights, edges = np.histogram(draws, bins, (0, end), density=True)
        ax.stairs(heights, edges, fill=True, color="#C8C8C8", label=f"{len(draws):,} resamples")
        top = 1.3 * heights.max()  # a far narrower chi-square law runs off the top
    if df:
        grid = np.union1d(np.linspace(0, end, 300), np.linspace(0, min(end, 5 * df), 300))[1:]
        density = np.exp(xlogy(df / 2 - 1, grid / 2) - grid / 2 - gammaln(df / 2)) / 2
        ax.plot(grid, density, color=style.GREY, label=f"χ², {df} df")
    look: dict[str, Any] = {"color": style.ACCENT, "label": f"Observed, {scales.number(statistic)}"}
    if beyond:
        where = ax.transAxes
        ax.plot([0.85, 1], [0.5, 0.5], marker=5, markevery=[1], ms=6, transform=where, **look)
    else:
        ax.axvline(statistic, **look)
    ax.set(
        xlabel="Largest z" if df is None else "Likelihood-ratio statistic", ylabel="Null density"
    )
    ax.set(xlim=(0, end), ylim=(0, top))
    style.legend(figure, handlelength=1, columnspacing=1)
    return figure


def differences(
    table: pd.DataFrame,
    meanings: pd.DataFrame,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
) -> Figure:
    """The intervals of `test.differences()`: a panel for each parameter of a fit's `meanings`.

    Comparisons have colours, or rows if they outnumber the colours. `labels` names the parameters.
    """
    if table.empty:
        return style.message("There is no difference to show.")
    panel = meanings.groupby(["stream", "parameter", "term"]).ngroup()
    labels = {name: (labels or {}).get(name, name) for name in table.index}
    table = table.assign(
        kind=panel[table.index].array,
        estimate=table["difference"],
        group=[f"{b} − {a}" for a, b in zip(table["a"], table["b"], strict=True)],
    )
    pairs, title = list(table["group"].unique()), f"Difference, with {percent(level)} interval"
    if len(pairs) >= len(style.GROUP_PALETTE):
        each = table.drop_duplicates("group")
        short = scales.paired(each["b"], "−", each["a"], MARGIN)
        rows = table["group"].map(dict(zip(pairs, short, strict=True)))
        figure = forest(short, table.assign(parameter=table.index, group=rows), labels, reference=0)
        figure.supxlabel(title)
        return figure
    names = table.index.unique()
    if len(names) > MOST_DIFFERENCES:
        reach = np.where(table["difference"] > 0, -table["lower"], table["upper"])
        clear = table["difference"].abs() / (table["difference"].abs() + reach)
        chosen = clear.sort_values(ascending=False).index.unique()[:MOST_DIFFERENCES]
        table = table[table.index.isin(chosen)]
    kinds = [rows for _, rows in table.groupby("kind", sort=False)]
    texts = [scales.row_names(map(labels.get, rows.index.unique()), 1.5) for rows in kinds]
    heights = [len(shown) * max(pitch, 0.08 * len(pairs) + 0.1) for shown, pitch in texts]
    columns = min(len(kinds), 2)
    heights = [max(heights[k : k + columns]) for k in range(0, len(kinds), columns)]
    width = style.COLUMN if columns == 1 else style.PAGE
    figure, axes = style.grid(
        len(kinds), columns, width, np.mean(heights) + 0.4, height_ratios=heights
    )
    style.grow(figure, 0.5)
    for ax, rows, (shown, _) in zip(axes, kinds, texts, strict=True):
        ax.set_xlim(scales.limits(rows["estimate"], rows["lower"], rows["upper"], also=[0]))
        scales.name_rows(ax, shown)
        for j, pair in enumerate(pairs):
            own = rows[rows["group"] == pair]
            y = rows.index.unique().get_indexer(own.index) + 0.7 * ((j + 0.5) / len(pairs) - 0.5)
            scales.intervals(ax, y, own, color=style.group_colour(j + 1), label=pair)
        ax.axvline(0, color=style.GREY, lw=0.6)
    cut = f" (the clearest {MOST_DIFFERENCES} of {len(names):,})" * (len(names) > MOST_DIFFERENCES)
    figure.supxlabel(title + cut)
    style.legend(figure)
    return figure


def criteria(table: pd.DataFrame) -> Figure:
    """AIC and BIC above their least values, from `select_states` or `select_order`."""
    figure, ax = style.single()
    for j, (name, line) in enumerate({"aic": "o-", "bic": "s--"}.items()):
        excess = table[name] - table[name].min()
        look: dict[str, Any] = {"color": style.group_colour(j), "clip_on": False}
        if "model" in table.index.names:
            mixtures = excess.drop("free").droplevel("model")
            ax.plot(mixtures, line, mfc="white", label=f"{name.upper()}, mixture", **look)
            excess = excess["free"]
        ax.plot(excess, line, label=name.upper(), **look)
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set(
        xlabel=str(excess.index.name).capitalize(),
        ylabel="Above its least value",
        ylim=(0, None),
    )
    ax.set_xticks(excess.index)
    style.legend(figure)
    return figure


def pairwise(pairs: pd.DataFrame, column: str = "adjusted_pvalue", level: float = 0.95) -> Figure:
    """A heat map of the p-values of pairs of samples.

    Of more than 20 samples, it shows how many others each differs from.

    Parameters
    ----------
    pairs : DataFrame
        From `compare_pairs`.
    column : str
        The p-values to show.
    level : float
        The confidence level. Pairs that are not significant at it are grey.

    Examples
    --------
    >>> pairs = pd.DataFrame({"a": ["wild"], "b": ["mutant"], "adjusted_pvalue": [0.02]})
    >>> pairwise(pairs).axes[0].texts[0].get_text()
    '0.020'
    """
    names = pd.Index(pd.unique(pairs[["a", "b"]].to_numpy().ravel()))
    first, second = names.get_indexer(pairs["a"]), names.get_indexer(pairs["b"])
    size, alpha = len(names) - 1, alpha_of(level)
    label = "Adjusted p-value" if column == "adjusted_pvalue" else "p-value"
    if len(names) > MOST_IN_MATRIX:
        hit = pairs[column].to_numpy(float) <= alpha
        counts = np.bincount(np.append(first[hit], second[hit]), minlength=len(names))
        return _counts(pd.Series(counts, names), f"{label.lower()} ≤ {alpha:g}")
    rows, columns = np.maximum(first, second) - 1, np.minimum(first, second)
    grid = np.full((size, size), np.nan)
    grid[rows, columns] = pairs[column]

    texts, pitch = scales.row_names(names[1:], 1.8)
    margin = max(map(text_width, texts)) + 1.0  # with the colour bar
    width = float(np.clip(margin + 0.5 * size, style.COLUMN, style.PAGE))
    cell = (width - margin) / size
    figure, ax = style.single(width, max(0.6 + size * max(pitch, min(cell, 0.35)), 1.8))
    # A p-value of exactly 0.05 is significant, so it belongs to the darker class.
    edges = [*(edge for edge in _LEVELS if edge < alpha), alpha]
    norm = BoundaryNorm([0, *np.nextafter([*edges, 1], 2)], len(edges) + 1)
    shades = ListedColormap([*_SHADES[: len(edges)], _SHADES[-1]])
    sides = np.arange(size + 1) - 0.5
    mesh = ax.pcolormesh(sides, sides, grid, cmap=shades, norm=norm, ec="white", lw=0.5)
    if cell > 0.38:
        for row, place, p in zip(rows, columns, pairs[column], strict=True):
            text = "no test" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
            colour = "white" if p <= min(alpha, _LEVELS[-1]) else "black"
            ax.text(place, row, text, ha="center", va="center", color=colour, size=6.5)
    scales.name_rows(ax, texts, striped=False)
    style.grow(figure, scales.name_columns(ax, range(size), names[:-1], width - margin))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    figure.colorbar(mesh, label=label, shrink=min(1, 4 / size), format="%g").outline.set_visible(
        False
    )
    return figure


def _counts(counts: pd.Series, rule: str) -> Figure:
    counts = counts.sort_values(ascending=False, kind="stable")
    figure, ax = _rows(list(counts.index))
    ax.hlines(range(len(counts)), 0, counts, color=style.GREY)
    ax.plot(counts.to_numpy(), range(len(counts)), "o", color="black", clip_on=False)
    ax.set(xlim=(0, len(counts) - 1), xlabel=f"Other groups from which it differs ({rule})")
    ax.locator_params("x", integer=True)
    return figure


def _rows(names: list[str]) -> tuple[Figure, Axes]:
    texts, pitch = scales.row_names(names, NAMES)
    margin = max(text_width(text, scales.name_size(len(texts))) for text in texts)
    figure, ax = style.single(min(margin + style.COLUMN, style.PAGE), 1.4 + pitch * len(texts))
    scales.name_rows(ax, texts)
    return figure, ax


def against_controls(pairs: pd.DataFrame, level: float = 0.95) -> Figure:
    """Each line's adjusted p-value against its control, from `compare_pairs`, the least first."""
    pairs = pairs.sort_values("adjusted_pvalue", kind="stable")
    alpha, pvalues = alpha_of(level), pairs["adjusted_pvalue"].to_numpy(float)
    one = pairs["a"].nunique() == 1
    figure, ax = _rows(
        list(pairs["b"]) if one else scales.paired(pairs["b"], "against", pairs["a"], NAMES)
    )
    ax.set_xlabel("Adjusted p-value" + f" against {pairs['a'].iloc[0]}" * one)
    scales.logarithmic(ax, "x", max(np.nanmin([*pvalues, alpha]) / 3, LEAST_P), 1)
    hit, attainable = pvalues <= alpha, pairs["attainable"].to_numpy(bool)
    kinds = {
        "Differs": (hit & (pvalues >= LEAST_P), "o", style.ACCENT),
        "Differs, beyond the axis": (pvalues < LEAST_P, "<", style.ACCENT),
        "No clear difference": (~hit & attainable, "o", style.GREY),
        "Too few units": (~hit & ~attainable, "x", style.GREY),
    }
    for label, (chosen, marker, colour) in kinds.items():
        if chosen.any():
            y = np.flatnonzero(chosen)
            ax.plot(
                pvalues[y].clip(LEAST_P), y, marker, color=colour, label=label, ms=5, clip_on=False
            )
    ax.axvline(alpha, color=style.GREY, ls=":", label=f"p = {alpha:g}")
    style.legend(figure)
    return figure


def power_curve(curve: pd.DataFrame, needed: int | None = None, target: float = 0.8) -> Figure:
    """Power against the number of individuals, with its Monte Carlo band."""
    figure, ax = style.single()
    size = curve["individuals"]
    ax.fill_between(size, curve["lower"], curve["upper"], color=style.BAND, label="95% Monte Carlo")
    ax.plot(size, curve["power"], "o-", color="black", clip_on=False)
    ax.axhline(target, color=style.GREY, ls=":")
    if needed is not None:
        ax.axvline(needed, color=style.ACCENT, label=f"{needed} for {target:.0%}")
    ax.set(xlabel="Individuals in each group", ylabel="Power", ylim=(0, 1))
    ax.locator_params("x", integer=True)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(figure)
    return figure
