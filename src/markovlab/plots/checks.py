"""Figures that show whether a fitted model describes its data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import betaincinv, ndtri

from markovlab.core.links import wrap
from markovlab.core.random import generator
from markovlab.hmm.decoding import Decoder
from markovlab.hmm.families.base import Family, Values
from markovlab.hmm.families.categories import Categorical
from markovlab.hmm.families.circular import Circular
from markovlab.hmm.law import HMMLaw
from markovlab.hmm.result import HMMFit
from markovlab.io.store.plain import Saved
from markovlab.plots import scales, style
from markovlab.plots.layout import width as text_width
from markovlab.plots.scales import ROWS, RowTime
from markovlab.study.diagnostics import autocorrelation

Fitted: TypeAlias = HMMFit | HMMLaw | Saved | Decoder

MOST_POINTS = 2000  # in a series, or rows whose laws are mixed
MOST_QUANTILES = 300  # in a Q-Q plot, where so many dots already touch


def decoder_of(fit: Fitted, data: Any) -> Decoder:
    """A fit's individuals have their own parameters. Other data get the typical ones."""
    if isinstance(fit, Decoder):
        return fit
    if isinstance(fit, HMMFit):
        return fit.decoder(data)
    return (fit if isinstance(fit, HMMLaw) else fit.estimate).given(data)


def densities(
    fit: Fitted,
    data: Any = None,
    labels: Mapping[str, str] | None = None,
    names: Sequence[str] | None = None,
) -> Figure:
    """Each stream's histogram under the states' densities, weighted by the time in each state.

    Parameters
    ----------
    fit : HMM fit, saved fit or law
    data : array, list or DataFrame, optional
        Anything that the model can read; by default what was fitted. The fitted individuals each
        have their own parameters. Other data, and a saved fit, use the typical individual's.
    labels : dict, optional
        A label for each stream, such as "Step length (mm)".
    names : list of str, optional
        Of the states; by default "State 1" and so on.

    Examples
    --------
    >>> import markovlab as ml
    >>> law = ml.HMM(2, ml.Poisson()).at([[0.9, 0.1], [0.2, 0.8]], rate=[1, 6])
    >>> densities(law, law.simulate(200, rng=0), {"value": "Calls"}).axes[0].get_xlabel()
    'Calls'
    """
    decoder = decoder_of(fit, data)
    known, posterior, count = decoder.observations, decoder.posterior(), len(decoder.values)
    columns = 2 if count == 4 else min(count, 3)
    figure, axes = style.grid(count, columns, style.COLUMN if count == 1 else style.PAGE)
    streams = zip(axes, known.streams, decoder.values, decoder.by_row(), known.y, strict=True)
    for ax, stream, own, by_row, y in streams:
        seen, values = ~np.isnan(y), dict(own)
        label = (labels or {}).get(stream.column, stream.column)
        ax.set_xlabel(f"{label} (radians)" if isinstance(stream.family, Circular) else label)
        if seen.any():
            draw = _masses if stream.family.discrete else _curves
            held = np.array([decoder.data.totals(p * seen) for p in posterior.T]) / seen.sum()
            weights = held.reshape(decoder.states, decoder.batch, -1).sum(axis=2)
            if stream.designs or stream.family.given:  # mix the laws of evenly spaced rows
                rows = np.flatnonzero(seen)[:: seen.sum() // MOST_POINTS + 1]
                shape, weights = posterior.T.shape, posterior[rows].T / len(rows)
                values = {name: np.broadcast_to(x, shape)[:, rows] for name, x in by_row.items()}
            draw(ax, stream.family, values, y[seen], weights)
    total = {"All states": Line2D([], [], color="black", ls="--", lw=0.8)}
    style.legend(figure, keys=style.state_keys(decoder.states, names) | total)
    return figure


def _mixed(
    function: Callable[..., np.ndarray], x: np.ndarray, values: Values, weights: np.ndarray
) -> np.ndarray:
    """(states, x): a function of each individual's values, summed with its (states,) weights."""
    total = np.zeros((len(weights), len(x)))
    for i in range(weights.shape[1]):
        total += weights[:, [i]] * function(x, **{name: v[:, [i]] for name, v in values.items()})
    return total


def _curves(ax: Axes, family: Family, values: Values, y: np.ndarray, weights: np.ndarray) -> None:
    total, left_out = len(y), []
    if "zero_mass" in values:
        left_out += [f"{np.count_nonzero(y == 0):,} at zero"] if (y == 0).any() else []
        y = y[y > 0]
    if isinstance(family, Circular):
        y, low, high = wrap(y), -np.pi, np.pi
        ax.set_xticks(np.pi * np.arange(-1, 1.1, 0.5), ["−π", "−π/2", "0", "π/2", "π"])
    else:
        # A few far values would otherwise squeeze the rest into one bar.
        inner = np.quantile(y, [0.025, 0.975])
        margin = np.ptp(inner) / 3 or 1.0
        low, high = max(y.min(), inner[0] - margin), min(y.max(), inner[1] + margin)
        if far := np.count_nonzero((y < low) | (y > high)):
            left_out.append(f"{far:,} beyond the axis")
    counts, edges = np.histogram(y, int(np.clip(2 * len(y) ** 0.5, 8, 70)), (low, high))
    heights = counts / total / np.diff(edges)
    ax.stairs(heights, edges, fill=True, color=style.BAND)
    grid = np.linspace(edges[0], edges[-1], 801)[1:]
    with np.errstate(all="ignore"):
        curves = _mixed(lambda x, **own: np.exp(family.logpdf(x, **own)), grid, values, weights)
    for state, curve in enumerate(curves, start=1):
        ax.plot(grid, curve, color=style.state_colour(state))
    ax.plot(grid, curves.sum(axis=0), "k--", lw=0.8)
    top = 1.05 * np.clip(curves.sum(axis=0).max(), heights.max(), 1.5 * heights.max())
    ax.set(ylabel="Density", ylim=(0, top))
    if left_out:
        ax.set_title(f"Not shown: {', '.join(left_out)}", loc="right", size=7, color=style.GREY)


def _masses(ax: Axes, family: Family, values: Values, y: np.ndarray, weights: np.ndarray) -> None:
    width = np.ceil((np.ptp(y) + 1) / 100)  # large counts are grouped
    edges = np.arange(y.min(), y.max() + width + 1, width)
    centres = edges[:-1] + (width - 1) / 2
    ax.bar(centres, np.histogram(y, edges)[0] / len(y), 0.9 * width, color=style.BAND)
    masses = np.diff(_mixed(family.cdf, edges - 1, values, weights), axis=1)
    unordered = isinstance(family, Categorical) or len(centres) <= 2
    for state, mass in enumerate(masses, start=1):
        ax.plot(centres, mass, "o" if unordered else ".-", color=style.state_colour(state))
    ax.plot(centres, masses.sum(axis=0), "k_" if unordered else "k--", lw=0.8, ms=14)
    ax.set(ylabel="Probability", ylim=(0, None))
    if unordered:
        names = [scales.number(x) if isinstance(x, float) else x for x in family.decode(centres)]
        figure: Any = ax.figure
        inches = figure.get_figwidth() / ax.get_gridspec().ncols - 0.7  # type: ignore[union-attr]
        style.grow(figure, scales.name_columns(ax, centres, names, inches))
    else:
        ax.locator_params("x", integer=True)


def residuals(
    fit: Fitted, data: Any = None, labels: Mapping[str, str] | None = None, time: RowTime = ROWS
) -> Figure:
    """Q-Q and autocorrelation plots of each stream's pseudo-residuals, with pointwise 95% bands.

    Parameters
    ----------
    fit, data, labels
        As for `densities`.
    time : RowTime
        How long a row lasts, such as `RowTime(0.5, "s")`.

    Examples
    --------
    >>> import markovlab as ml
    >>> law = ml.HMM(2, ml.Poisson()).at([[0.9, 0.1], [0.2, 0.8]], rate=[1, 6])
    >>> [ax.get_ylabel() for ax in residuals(law, law.simulate(200, rng=0)).axes]
    ['Pseudo-residual', 'Autocorrelation']
    """
    decoder = decoder_of(fit, data)
    rows, streams = decoder.data, decoder.observations.streams
    table = decoder.residuals(generator(0))
    table = table if rows.position is None else table.iloc[rows.position]
    segment = np.repeat(np.arange(len(rows.bounds) - 1), np.diff(rows.bounds))
    figure, axes = style.grid(2 * len(streams), 2, height=2.0)
    for left, right, stream in zip(axes[::2], axes[1::2], streams, strict=True):
        z = table[stream.column].to_numpy()
        left.set_title((labels or {}).get(stream.column, stream.column), loc="left")
        _quantiles(left, np.sort(z[~np.isnan(z)]))
        lags, found, pairs = autocorrelation(z, segment)
        lags = lags * time.length
        right.fill_between(lags, -1.96 / pairs**0.5, 1.96 / pairs**0.5, color=style.BAND, lw=0)
        right.vlines(lags, 0, found, color="black")
        right.axhline(0, color=style.GREY, lw=0.6)
        right.set(xlabel=f"Lag ({time.unit})", ylabel="Autocorrelation")
        right.locator_params("x", integer=time.length >= 1)
    return figure


def _quantiles(ax: Axes, z: np.ndarray) -> None:
    n = len(z)
    rank = np.arange(1, n + 1)
    expected = ndtri((rank - 0.5) / n)
    if n > MOST_QUANTILES:  # evenly along the axis, which keeps every point of the tails
        evenly = np.linspace(expected[0], expected[-1], MOST_QUANTILES)
        kept = np.unique(np.searchsorted(expected, evenly))
        rank, expected, z = rank[kept], expected[kept], z[kept]
    low, high = (ndtri(betaincinv(rank, n + 1 - rank, p)) for p in (0.025, 0.975))
    ax.fill_between(expected, low, high, color=style.BAND, lw=0)
    ax.axline((0, 0), slope=1, color=style.GREY, lw=0.6)
    ax.plot(expected, z, ".", color="black", ms=2.5)
    ax.set(xlabel="Standard normal quantile", ylabel="Pseudo-residual")


def tracks(
    table: pd.DataFrame, most: int = 12, unit: str = "", names: Sequence[str] | None = None
) -> Figure:
    """The first few animals' paths, each step in the colour of its state.

    Parameters
    ----------
    table : DataFrame
        With the columns id, x, y and state, counted from 1. A missing `step` is not drawn.
    most : int
        How many animals to draw.
    unit : str
        Of x and y; "degrees" draws them as longitude and latitude.
    names : list of str, optional
        Of the states.

    Examples
    --------
    >>> table = pd.DataFrame({"id": "fly", "x": [0, 1, 1], "y": [0, 0, 2], "state": [1, 2, 2]})
    >>> tracks(table, unit="mm").get_supxlabel()
    'x (mm)'
    """
    moved = table["step" if "step" in table else "x"].notna().groupby(table["id"]).transform("any")
    if not (animals := _first(table[moved], most)):
        return style.message("There is no step to draw.")
    columns = min(len(animals), 3 if len(animals) in (5, 6, 9) else 4)
    width = style.COLUMN if columns == 1 else style.PAGE
    figure, axes = style.grid(len(animals), columns, width, width / columns + 0.25)
    dense = sum(len(rows) for _, rows in animals) > style.MOST_VECTORS
    for ax, (id, rows) in zip(axes, animals, strict=True):
        points = rows[["x", "y"]].to_numpy()
        drawn = np.isfinite(points[:-1] + points[1:]).all(axis=1)
        if "step" in rows:
            drawn &= rows["step"].notna().to_numpy()[:-1]
        # Each move is its start, its end and a break.
        moves = np.stack([points[:-1], points[1:], np.nan * points[1:]], axis=1)[drawn]
        states = rows["state"].to_numpy()[:-1][drawn]
        # Without the dots, a resting state's short steps would vanish.
        size = np.clip(600 / max(len(moves), 1), 0.3, 3) ** 0.5
        for state in pd.Series(states).value_counts().index:  # the rarest on top
            ax.plot(
                *moves[states == state].reshape(-1, 2).T, "o-", color=style.state_colour(state),
                lw=0.6, solid_capstyle="round", ms=size, mew=0, markevery=3, rasterized=dense,
            )  # fmt: skip
        aspect = 1 / np.cos(np.radians(np.nanmean(points[:, 1]))) if unit == "degrees" else 1
        ax.set_aspect(aspect, adjustable="datalim")
        ax.locator_params(nbins=3, min_n_ticks=2)
        ax.tick_params(labelsize=6)
        ax.set_title(str(id))
    axis = ["Longitude (°)", "Latitude (°)"] if unit == "degrees" else ["x", "y"]
    suffix = f" ({unit})" if unit not in ("", "degrees") else ""
    figure.supxlabel(axis[0] + suffix)
    figure.supylabel(axis[1] + suffix)
    _state_legend(figure, table, len(animals), names)
    return figure


def series(
    table: pd.DataFrame,
    stream: str,
    most: int = 6,
    label: str | None = None,
    names: Sequence[str] | None = None,
) -> Figure:
    """The start of the first few animals' series, each value in the colour of its `state`."""
    animals, time = _first(table, most), RowTime.of(table)
    height = max(1.0, 2.3 / len(animals))
    if categorical := not pd.api.types.is_numeric_dtype(table[stream]):
        kinds = pd.Index(table[stream].dropna().unique()).sort_values()
        texts, pitch = scales.row_names(kinds, 2.0)
        height = max(height, 0.4 + pitch * len(kinds))
    figure, axes = style.panels(len(animals), height=height, sharex=True)
    for ax, (id, rows) in zip(axes[:, 0], animals, strict=True):
        shown = rows.iloc[:MOST_POINTS].reset_index(drop=True).dropna(subset=stream)
        values = kinds.get_indexer(shown[stream]) if categorical else shown[stream].to_numpy(float)
        for state, own in shown.groupby("state").indices.items():
            ax.plot(
                (shown.index[own] + 1) * time.length, values[own], "o", ms=2.2, mew=0,
                color=style.state_colour(state), rasterized=len(table) > style.MOST_VECTORS,
            )  # fmt: skip
        if categorical:
            scales.name_rows(ax, texts)
        cut = f" (first {MOST_POINTS:,} of {len(rows):,} rows)" if len(rows) > MOST_POINTS else ""
        ax.set_title(f"{id}{cut}", loc="left")
    axes[-1, 0].set_xlabel("Row" if time == ROWS else f"Time observed ({time.unit})")
    figure.supylabel(label or stream)
    _state_legend(figure, table, len(animals), names)
    return figure


def transitions(fit: Any, most: int = 32) -> Figure:
    """A chain's transition probabilities, for its commonest contexts and symbols."""
    counts = fit.counts
    rows, columns = (
        np.sort(np.argsort(-counts.sum(axis=k).to_numpy(), kind="stable")[:most]) for k in (1, 0)
    )
    table = fit.transitions.iloc[rows, columns]
    contexts = [" ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in table.index]
    contexts, pitch = scales.row_names(contexts, 1.8)
    margin = max(map(text_width, contexts)) + 1.3  # with the colour bar
    width = style.COLUMN if margin + 0.22 * len(columns) <= style.COLUMN else style.PAGE
    figure, ax = style.single(width, height=max(2.0, 0.9 + pitch * len(rows)))
    x, y = (np.arange(count + 1) - 0.5 for count in table.shape[::-1])
    mesh = ax.pcolormesh(x, y, table.to_numpy(), cmap="Blues", vmin=0, ec="white", lw=0.5)
    scales.name_rows(ax, contexts, striped=False)
    style.grow(figure, scales.name_columns(ax, x[1:] - 0.5, table.columns, width - margin))
    ax.set(xlabel="Next symbol", ylabel="Context, oldest first")
    if table.shape != counts.shape:
        ax.set_title(f"The commonest {len(rows)} of {len(counts):,} contexts", loc="left")
    figure.colorbar(mesh, label="Probability")
    return figure


def _first(table: pd.DataFrame, most: int) -> list[tuple[Any, pd.DataFrame]]:
    return [(id, table[table["id"] == id]) for id in table["id"].unique()[:most]]


def _state_legend(
    figure: Figure, table: pd.DataFrame, shown: int, names: Sequence[str] | None
) -> None:
    count, states = table["id"].nunique(), max(table["state"].max(), len(names or ()))
    title = f"The first {shown} of {count:,} individuals" if shown < count else None
    style.legend(figure, keys=style.state_keys(states, names), title=title)
