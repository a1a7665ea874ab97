"""The tables and figures of each kind of result. They are generators, made only if asked for."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from markovlab.cli import predictions
from markovlab.cli.request import GROUP, Request
from markovlab.core.display import FEW_SAMPLES
from markovlab.core.errors import listing
from markovlab.core.notes import UNLIKE
from markovlab.io.write import safe_name
from markovlab.study.fits import by_individual, meanings, with_states
from markovlab.study.levels import LEVEL, alpha_of, percent

MOST_ROWS, MOST_MEANS = 60, 120  # of a printed table of parameters, and of a design's cells
Parts = Iterator[str | pd.DataFrame]
Figures = Iterator[tuple[str, Any]]


def _intervals(result: Any) -> str:
    return f"with {percent(getattr(result, 'level', LEVEL))} intervals"


def fit_parts(fit: Any) -> Parts:
    yield from fit.describe()
    if getattr(fit, "parameters", 0) <= MOST_ROWS:
        yield from (f"Estimates {_intervals(fit)}:", fit.summary())
    yield from _coefficients(fit)
    yield from _predictions(fit)


def _coefficients(fit: Any) -> Parts:
    table = getattr(fit, "coefficients", None) if getattr(fit, "effects", None) else None
    if table is not None and len(table) <= MOST_ROWS:
        yield from (f"Coefficients on the scales of their links, {_intervals(fit)}:", table)


def _predictions(result: Any) -> Parts:
    if (table := getattr(result, "predictions", None)) is not None:
        for axis, rows in table.groupby("axis", sort=False):
            yield f"Predictions against {axis}, {_intervals(result)}:"
            yield _side_by_side(rows.rename(columns={"value": axis}), [axis])


def _side_by_side(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The estimates and intervals of each quantity together."""
    rows = rows.iloc[pd.factorize(rows["parameter"])[0].argsort(kind="stable")]
    return rows.round(dict.fromkeys(by, 4)).set_index(["parameter", *by])[
        ["estimate", "lower", "upper"]
    ]


def anova_parts(found: Any) -> Parts:
    from markovlab.study.designs import factors_of

    yield from found.describe()
    means = found.means()
    if len(means) <= MOST_MEANS:
        yield f"The typical individual of each cell, {_intervals(found)}:"
        yield _side_by_side(means, factors_of(means))
    else:
        yield f"The cells have {len(means):,} means, which --means writes."
    contrasts = getattr(found, "contrasts", None)
    if contrasts is not None and len(contrasts):
        clear = contrasts[contrasts["adjusted_pvalue"] <= alpha_of(found.level)]
        clear = clear.sort_values("pvalue").groupby(["factor", "by", "at"]).head(2).sort_index()
        if len(clear):
            yield "The clearest effects of one factor at each value of another:"
            shown = clear.drop(columns=["factor", "se", "pvalue"])
            yield shown.set_index(["by", "at", "contrast", "parameter"])


def group_parts(fits: dict[str, Any], failed: dict[str, str]) -> Parts:
    if len(fits) <= FEW_SAMPLES:
        for name, fit in fits.items():
            yield from (f"== {name} ==", *fit_parts(fit))
    else:
        columns = ("observations", "loglik", "converged")
        rows = [
            {name: getattr(fit, name) for name in columns} | _estimates(fit)
            for fit in fits.values()
        ]
        yield pd.DataFrame(rows, list(fits))
        spreads = {name: fit.spread for name, fit in fits.items() if getattr(fit, "mixed", False)}
        if spreads:
            yield "Spread between individuals, as logs and log-odds:"
            yield pd.DataFrame(spreads).T.round(3)
        for name, fit in fits.items():
            yield from (f"== {name} ==", *shown) if (shown := list(_predictions(fit))) else ()
        yield from (f"{name}: {note}" for name, fit in fits.items() for note in fit.notes)
    yield from (f"{name} was not fitted: {reason}" for name, reason in failed.items())


def _estimates(fit: Any) -> dict[str, float]:
    if not hasattr(fit, "emissions"):
        return {}
    table = fit.emissions.assign(dwell=fit.dwell_times)
    return {f"{name}[{state}]": x for name in table for state, x in table[name].items()}


def test_parts(test: Any) -> Parts:
    yield from test.describe()
    if len(test.fits) == 1:
        yield from _coefficients(test.fits[0])
        yield from _predictions(test)
    if 1 < len(test.fits) <= FEW_SAMPLES and getattr(test.fits[0], "parameters", 0) <= MOST_ROWS:
        table = test.differences()
        for (a, b), rows in table.groupby(["a", "b"], sort=False):
            yield f"{b} (b) less {a} (a), {_intervals(test)}:"
            yield rows.drop(columns=["a", "b", "se"])
        if "adjusted_pvalue" in table and table["adjusted_pvalue"].notna().any():
            yield "The adjusted p-values allow for all that was tested; the intervals do not."
    if hasattr(test, "equivalent"):
        from markovlab.comparison.equivalence import Equivalence

        yield from Equivalence(test.equivalence, test.level).describe()


def table_parts(table: pd.DataFrame) -> Parts:
    """A table of pairs, or of numbers of states or orders, with its notes below it."""
    pairs = "adjusted_pvalue" in table
    rows = table.set_index(["a", "b"]) if pairs else table
    if UNLIKE in rows and rows[UNLIKE].any():
        unlike = listing(f"{a} and {b}" for a, b in rows.index[rows[UNLIKE]])
        yield (
            f"The states do not correspond between {unlike}. So their transitions, shares of time "
            "and dwell times are not comparable. Compare such a pair alone, with --group, for time "
            "budgets on common states."
        )
    if "attainable" in rows and not rows["attainable"].all():
        few = listing(f"{a} and {b}" for a, b in rows.index[~rows["attainable"]])
        yield f"Between {few}, the units are too few for any difference to be significant alone."
    if "model" in table.index.names:
        labels = [f"{order} ({model})" for model, order in table.index]
        rows = table = table.set_axis(pd.Index(labels, name="order"))
    if not pairs and "bic" in table and table["bic"].notna().any():
        yield (
            f"BIC prefers {table.index.name} = {table['bic'].idxmin()}, and AIC "
            f"{table['aic'].idxmin()}. Each p-value tests the row above against its own."
        )
    from markovlab.study.tests import behind_pvalues  # a fit need not wait for the tests' import

    unprinted = ["note", "observations", "attainable", UNLIKE]
    yield behind_pvalues(rows).drop(columns=unprinted, errors="ignore")
    for note, which in rows.groupby("note", sort=False) if "note" in rows else ():
        names = [" and ".join(i) if pairs else f"{table.index.name} {i}" for i in which.index]
        if note:
            yield note if len(which) == len(rows) else f"For {listing(names)}: {note}"


def ranking_parts(table: pd.DataFrame) -> Parts:
    from markovlab.report.ranking import CAPTION, verdict

    yield from (verdict(table.reset_index()), CAPTION)
    scores = table[["difference", "se", "lower", "upper"]].map("{:.2f}".format, na_action="ignore")
    yield table.drop(columns=["method", "note"]).assign(**scores)


def parts(result: Any) -> Parts:
    """What is printed of any result, fresh or saved."""
    if isinstance(result, pd.DataFrame):
        yield from (ranking_parts if result.index.name == "model" else table_parts)(result)
    elif isinstance(result, dict) and result.keys() == {"fits", "failed"}:
        yield from group_parts(**result)
    elif isinstance(result, dict | list | tuple):
        for name, one in result.items() if isinstance(result, dict) else enumerate(result, 1):
            yield from (f"== {name} ==", *parts(one))
    elif hasattr(result, "means"):
        yield from anova_parts(result)
    elif hasattr(result, "differences"):
        yield from test_parts(result)
    elif hasattr(result, "summary"):
        yield from fit_parts(result)
    else:
        yield from result.describe() if hasattr(result, "describe") else [str(result)]


def figures(result: Any, request: Request) -> Figures:
    """Each figure of a result, with a name for its file."""
    from markovlab.plots import tests

    level = request.options.get("level", LEVEL)
    if request.options.get("against"):
        yield from _effects(result, request)
    if isinstance(result, pd.DataFrame) and result.index.name == "id":
        yield from _tracks(request)
    elif isinstance(result, pd.DataFrame) and "adjusted_pvalue" not in result:
        yield "criteria", tests.criteria(result)
    elif isinstance(result, pd.DataFrame):
        draw = tests.against_controls if request.options["control"] else tests.pairwise
        yield "pairs", draw(result, level=level)
    elif hasattr(result, "means"):
        yield "means", _means(result, request)
    elif hasattr(result, "curve"):
        yield "power", tests.power_curve(result.curve, result.needed, result.target)
    elif hasattr(result, "differences"):
        resampled = len(result.null) > 0
        observed = result.null_reference if resampled else result.statistic
        df = result.df if math.isnan(result.z) else None
        yield "null", tests.null_distribution(observed, df, result.null)
        if 1 < len(result.fits) <= FEW_SAMPLES:
            fits = result.result.fits
            yield "differences", _differences(result, request, level)
            yield from _checks(request, dict(zip(result.names, fits, strict=True)))
    else:
        yield from _checks(request, _by_group(result))
    if "against" in request.options and not request.options["against"]:
        yield from _effects(result, request)


def _effects(result: Any, request: Request) -> Figures:
    from markovlab.plots.effects import drawn
    from markovlab.plots.scales import RowTime
    from markovlab.report.labels import panel_labels

    fits = _by_group(result)
    for name, fit in fits.items():
        prefix = f"{safe_name(name)}-" if len(fits) > 1 else ""
        for found in predictions.every_curve(fit, request):
            labels = panel_labels(found, fit.meanings(), request.table.attrs)
            yield (
                f"{prefix}against-{safe_name(found.covariate)}",
                drawn(found, fit.model.states, labels, time=RowTime.of(request.table)),
            )


def _means(found: Any, request: Request) -> Any:
    from markovlab.plots.cells import cell_means
    from markovlab.report.labels import converted

    labels = _labels(found.result.fits[0], request)
    means, own = (converted(table, labels) for table in (found.means(), found.result.by_unit))
    return cell_means(means, own, {name: str(label) for name, label in labels.items()})


def _differences(test: Any, request: Request, level: float) -> Any:
    from markovlab.plots.tests import differences
    from markovlab.report.labels import converted

    labels = _labels(fit := test.result.fits[0], request)
    table = converted(test.differences().reset_index(), labels).set_index("parameter")
    return differences(table, meanings(fit), level, {x: str(label) for x, label in labels.items()})


def _labels(fit: Any, request: Request) -> dict[str, Any]:
    """A fit's quantities in the words and units of a study's report."""
    from markovlab.report.labels import Labeller

    table = request.table
    labeller = Labeller(table.attrs, float(table["interval"].iloc[0]), convert=True)
    rows = meanings(fit).rename_axis("name").reset_index()
    return {row.name: labeller(row) for row in rows.itertuples()}


def _tracks(request: Request) -> Figures:
    from markovlab.plots import tracks

    for page, figure in enumerate(tracks.paths(request.prepared), 1):
        yield f"tracks-{page}" if page > 1 else "tracks", figure
    tables = [request.prepared.table, *map(request.coarser, (2, 5, 10, 20))]
    yield "intervals", tracks.intervals(tables)


def _checks(request: Request, fits: dict[str, Any]) -> Figures:
    """The checks of each group's fit."""
    from markovlab.plots import checks, overview
    from markovlab.report.labels import stream_labels

    samples, labels = request.samples(), stream_labels(request.table.attrs)
    for name, fit in fits.items():
        rows, prefix = samples[name], f"{safe_name(name)}-" if len(fits) > 1 else ""
        if not fit.likelihood.layout.states:
            yield f"{prefix}transitions", checks.transitions(fit)
            continue
        for title, figure in overview.every(fit.decoder(), rows, labels, request.from_positions):
            yield prefix + title, figure


def decoded(result: Any, request: Request) -> pd.DataFrame:
    """The rows of every group that was fitted, with their most probable states."""
    samples = request.samples()
    return pd.concat(
        with_states(fit.state_table(), samples[name]) for name, fit in _by_group(result).items()
    )


def filtered(result: Any, request: Request) -> pd.DataFrame:
    samples, fits = request.samples(), _by_group(result)
    return pd.concat(with_states(fit.filter(), samples[name]) for name, fit in fits.items())


def forecasts(result: Any, request: Request) -> pd.DataFrame:
    fits = _by_group(result)
    tables = {name: predictions.forecast(fit, request) for name, fit in fits.items()}
    return _after_groups(tables, request)


def individuals(result: Any, request: Request) -> pd.DataFrame:
    """A row of estimates for each individual, after its group if there are groups."""
    model, samples, fits = request.model(), request.samples(), _by_group(result)
    tables = {name: by_individual(model, fit, samples[name]) for name, fit in fits.items()}
    return _after_groups({name: table.reset_index() for name, table in tables.items()}, request)


def predicted(result: Any, request: Request) -> pd.DataFrame:
    fits = _by_group(result)
    return _after_groups(
        {k: predictions.table_of(fit, request) for k, fit in fits.items()}, request
    )


def _after_groups(tables: dict[str, pd.DataFrame], request: Request) -> pd.DataFrame:
    table = pd.concat(tables, names=[GROUP]).reset_index(GROUP).reset_index(drop=True)
    return table if request.options.get("by") else table.drop(columns=GROUP)


def prepared(result: Any, request: Request) -> pd.DataFrame:
    return request.prepared.table


def _by_group(result: Any) -> dict[str, Any]:
    """The library's own fits, from the result of `fit` or of `effects`."""
    if isinstance(result, dict):
        return {name: fit.result for name, fit in result["fits"].items()}
    return {"all": result.result.fits[0] if result.kind == "test" else result.result}
