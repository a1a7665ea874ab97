"""A study's results, laid out for its summary figure and its ethogram."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from markovlab.plots import cells, summary
from markovlab.plots.ethogram import ethogram
from markovlab.plots.forest import forest
from markovlab.plots.scales import ENDS, RowTime
from markovlab.report import findings
from markovlab.report.results import ModelResults
from markovlab.report.wording import read_result
from markovlab.study.columns import common_share, stream_columns

MOST_PANELS, MOST_IN_SCREEN = 8, 5
MOST_ROWS = 200  # of a figure; in a larger screen, the clearest lines
MOST_COLOURS = 32  # symbols of a chain in an ethogram
SPARSE = 5  # a record that lasts this many times its rows is drawn without its long gaps


def of_results(model: ModelResults) -> Iterator[tuple[str, Figure]]:
    """The `summary`; and where that shows only differences, the `animals` too."""
    if len(model.means):
        shown = [
            x for x in model.key_quantities(MOST_PANELS) if x in model.means["parameter"].array
        ]
        yield "summary", cells.cell_means(model.means, model.own, _labels(model, shown))
    elif len(model.pairs) == 1:
        yield "summary", _two_groups(model)
    elif len(model.pairs):
        yield "summary", _screen(model)
        yield "animals", _animals(model)
    else:
        yield "summary", _animals(model)


def _labels(model: ModelResults, names: list[str]) -> dict[str, str]:
    return {name: str(model.labels[name]) for name in names}


def _estimates_and_dots(model: ModelResults) -> tuple[pd.DataFrame, pd.DataFrame]:
    """With the shares of time in the common states, and without what names an unlike state."""
    estimates, dots = model.estimates, model.dots.copy()
    own = model.meanings.index[~model.stateless(model.meanings["name"])]
    estimates = estimates[
        ~(estimates["group"].isin(model.astray) & estimates["parameter"].isin(own))
    ]
    dots.loc[dots["group"].isin(model.astray), dots.columns.isin(own)] = np.nan
    if not model.hidden or model.shares.empty:
        return estimates, dots
    shares = model.shares.assign(parameter=model.shares["state"].map(common_share))
    shares["estimate"] = 100 * shares["share"]
    means = shares.groupby(["group", "parameter"], as_index=False)["estimate"].mean()
    wide = shares.pivot(index=["group", "id"], columns="parameter", values="estimate")
    return pd.concat([estimates, means]), dots.merge(wide.reset_index(), "outer", ["group", "id"])


def _animals(model: ModelResults) -> Figure:
    names = ordered_groups(model)[:MOST_ROWS]
    estimates, dots = _estimates_and_dots(model)
    keys = model.key_quantities(MOST_PANELS if len(names) <= 12 else 4)
    return forest(names, estimates[estimates["group"].isin(names)], _labels(model, keys), dots)


def ordered_groups(model: ModelResults) -> list[str]:
    """Those that were fitted. In a screen, each control leads its lines, the clearest first."""
    lines = model.pairs.groupby("a", sort=False)["b"] if model.controlled else ()
    names = [name for control, own in lines for name in (control, *own)]
    return [name for name in dict.fromkeys([*names, *model.fits]) if name in model.fits]


def _two_groups(model: ModelResults) -> Figure:
    (names, rows), keys = *model.sizes_by_pair.items(), model.key_quantities(MOST_PANELS)
    estimates, dots = _estimates_and_dots(model)
    rows = rows[rows["parameter"].isin(keys)]
    changes = rows[["parameter", "found"]].assign(origin=rows["estimate_a"])
    changes[ENDS] = rows[["difference", "lower", "upper"]].add(rows["estimate_a"], axis=0)
    each = ((row, model.labels[row.parameter]) for row in rows.itertuples())
    changes["text"] = [f"{findings.change(*x)}\n({findings.span(*x)})" for x in each]
    estimates = estimates[estimates["group"].isin(names)]
    return summary.two_groups(names, estimates, dots, changes, _labels(model, keys))


def _screen(model: ModelResults) -> Figure:
    pairs, keys = model.pairs[:MOST_ROWS], model.key_quantities(MOST_IN_SCREEN)
    shared = model.controlled and pairs["a"].nunique() == 1
    plain = shared or (model.controlled and len(pairs) > 12)
    pairs = pairs[["a", "b"]].assign(group=pairs["b"] + ("" if plain else " against " + pairs["a"]))
    rows = model.sizes[model.sizes["parameter"].isin(keys)].merge(pairs)
    ratio = pd.Series([findings.has_ratio(row) for row in rows.itertuples()], dtype=bool)
    changes = rows[["group", "parameter", "hit", "found"]].assign(ratio=ratio)
    ratios, gaps = ["ratio", "ratio_lower", "ratio_upper"], ["difference", "lower", "upper"]
    changes[ENDS] = np.where(changes[["ratio"]], rows[ratios], rows[gaps]).astype(float)
    labels = {}
    for key in keys:
        words, unit, _ = model.labels[key]
        how = f"change in {'points' if unit == '%' else unit}" if unit else "change"
        how = "ratio" if ratio[rows["parameter"] == key].all() else how
        labels[key] = f"{words} ({how})"
    return summary.screen(list(pairs["group"]), changes, labels)


def of_states(model: ModelResults, table: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    """The ethogram, on the common states unless the groups' own correspond.

    `table` has the rows of the fitted groups, in the order of the table of states.
    """
    rows = read_result(model.files["states"])
    if not model.hidden:
        state, names = pd.factorize(rows["state"], sort=True)
    elif model.unlike and "common_state" in rows:
        state, names = rows["common_state"].to_numpy() - 1, model.labeller.common
    else:
        state, names = rows["state"].astype(int).to_numpy() - 1, model.labeller.states
    if not 1 < len(names) <= MOST_COLOURS:
        return
    animals, time = table.groupby(["group", "id"]), RowTime(*model.labeller.row)
    place = animals.cumcount()
    if model.labeller.interval and "time" in table:
        elapsed = table["time"] - animals["time"].transform("min")
        seconds = elapsed.dt.total_seconds() if elapsed.dtype.kind == "m" else elapsed
        timed = (seconds / model.labeller.interval).round()
        place = timed.astype(int) if timed.max(skipna=False) <= SPARSE * place.max() else place
    seen = table[stream_columns(model.spec)].notna().any(axis=1).to_numpy() & (state >= 0)
    rows = rows[["group", "id"]].assign(state=state, place=place.to_numpy())[seen]
    order = pd.Index(ordered_groups(model)[:MOST_ROWS]).get_indexer(rows["group"])
    rows = rows.iloc[np.argsort(order, kind="stable")[np.count_nonzero(order < 0) :]]
    yield "ethogram", ethogram(rows, list(names), time)
