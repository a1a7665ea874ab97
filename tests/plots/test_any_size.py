"""Every figure at small and large sizes, with awkward names. All data here are simulated."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from figures import faults

import markovlab as ml
from markovlab.plots import chains, checks, effects, overview, tests, tracks
from markovlab.plots.cells import cell_means
from markovlab.plots.forest import forest
from markovlab.plots.scales import RowTime
from markovlab.study.covariates import Curves

LONG = "_w1118; UAS-TNT/GMR_57C10_AE_01 <b>$5 or $6 "
LABELS = {"a": "Step mean, in slow and tortuous turning (mm)", "b": "Mean stay (ms)", "c": "Share"}


def named(count, long):
    return [f"{LONG if long else 'line '}{k}" for k in range(count)]


def with_intervals(rows, **columns):
    """Each row with each parameter. One interval has no end, and one estimate."""
    table = pd.DataFrame(rows, columns=list(columns)).merge(
        pd.Series(list(LABELS), name="parameter"), how="cross"
    )
    size = table["parameter"].map({"a": 1, "b": 120_000, "c": 0.002})
    value = size * np.random.default_rng(0).uniform(1, 2, len(table))
    table = table.assign(estimate=value, lower=0.8 * value, upper=1.2 * value)
    table.loc[0, "upper"] = 1e35
    table.loc[len(table) - 2, ["estimate", "upper"]] = 1e35, np.inf
    return table


def animals(cells):
    table = pd.concat([cells] * 5, ignore_index=True)
    values = np.random.default_rng(1).lognormal(0.4, [0.3, 1.5, 0.2], (len(table), 3))
    return table.join(pd.DataFrame(values * [1, 120_000, 0.002], columns=list(LABELS)))


def estimates(names):
    own = animals(pd.DataFrame({"group": names}))
    return forest(names, with_intervals(names, group=str), LABELS, own)


def means(names, levels=(0.0, 0.5, 1.0)):
    cells = list(product(names, levels))
    table = with_intervals(cells, line=str, dose=float).assign(se=1.0)
    table = table[["line", "dose", "parameter", "estimate", "se", "lower", "upper"]]
    return cell_means(table, animals(pd.DataFrame(cells, columns=["line", "dose"])), LABELS)


def two_factors(names):
    return means(names, ["fed on a diet of yeast and sugar", "starved"])


def differences(names):
    table = with_intervals(names, b=str).set_index("parameter").assign(a="control")
    meanings = pd.DataFrame({"stream": "", "parameter": list(LABELS), "term": ""}, list(LABELS))
    table = table.rename(columns={"estimate": "difference"})
    return tests.differences(table, meanings, labels=LABELS)


def pvalues(pairs):
    table = pd.DataFrame(pairs, columns=["a", "b"]).assign(attainable=True)
    table["adjusted_pvalue"] = np.random.default_rng(0).uniform(size=len(table)) ** 3
    table.loc[0, "adjusted_pvalue"] = 1e-35
    return table


def pairwise(names):
    return tests.pairwise(pvalues(combinations(["control", *names], 2)))


def controls(names):
    figure = tests.against_controls(pvalues([(names[k % 2], x) for k, x in enumerate(names)]))
    figure.axes[0].set_title(f"Equal: {LONG * 2}")
    return figure


def moves(names):
    table = with_intervals(names, sample=str).assign(estimate=0.5, lower=0.4, upper=0.7)
    return chains.transitions(
        table.assign(kind="transitions", state="L", target=table["parameter"])
    )


def cases(quick, *choices):
    """Every combination of the choices; all but the `quick` ones are left to `make validate`."""
    return [
        pytest.param(*case, marks=() if case in quick else pytest.mark.long)
        for case in product(*choices)
    ]


BY_GROUP = [estimates, means, two_factors, differences, pairwise, controls, moves]
QUICK = [(estimates, 9, True), (means, 2, True), (differences, 2, True)]


@pytest.mark.parametrize(
    ("draw", "count", "long"),
    cases([*QUICK, (pairwise, 100, True)], BY_GROUP, [1, 2, 4, 9, 19, 100], [False, True]),
)
def test_any_number_of_groups(draw, count, long):
    assert faults(draw(named(count, long))) == []


def checks_of(states, streams, long):
    kinds = [
        (ml.Gamma(), {"mean": 1e5 * np.arange(1, states + 1), "sd": 3e4}),
        (ml.VonMises(), {"mean": 0, "concentration": 2}),
        (ml.Poisson(), {"rate": 3}),
        (ml.Categorical([f"{LONG * long}{k}" for k in "ab"]), {}),
        (ml.Normal(), {"mean": 0, "sd": 1e-4}),
    ][:streams]
    values = {f"s{k}.{x}": v for k, (_, own) in enumerate(kinds) for x, v in own.items()}
    values |= {f"s3.p_{LONG * long}{k}": 0.5 for k in "ab" if streams > 3}
    values = values if streams > 1 else kinds[0][1]
    model = ml.HMM(states, {f"s{k}": family for k, (family, _) in enumerate(kinds)})
    law = model.at(0.8 * np.eye(states) + 0.2 / states, **values)
    rng = np.random.default_rng(0)
    rows = pd.concat(
        pd.DataFrame(
            {"s0": x} if isinstance(x := law.simulate(150, rng), np.ndarray) else x
        ).assign(id=id)
        for id in named(4, long)
    )
    rows[["x", "y"]] = 5e6 + 100 * rng.normal(size=(len(rows), 2)).cumsum(axis=0)
    rows = rows.assign(interval=120_000.0).reset_index(drop=True)
    rows.attrs = {"time": "ms", "length": "m"}
    labels = {f"s{k}": f"{LONG * long}stream {k} (mm)" for k in range(streams)}
    names = named(states, long)
    yield from overview.every(law.given(rows), rows, labels, streams > 1, names=names)
    if streams > 3:
        yield "series", checks.series(rows.assign(state=1), "s3")


@pytest.mark.parametrize(
    ("states", "streams", "long"), cases([(2, 1, True)], [2, 8], [1, 2, 5], [False, True])
)
def test_any_number_of_states_and_streams(states, streams, long):
    found = dict(checks_of(states, streams, long))
    assert {name: faults(figure) for name, figure in found.items()} == {x: [] for x in found}
    assert found["dwell"].axes[0].get_xlabel() == "Length of a stay (ms)"
    assert found["dwell"].axes[0].lines[0].get_xdata()[0] >= 120_000


def predictions(states, places):
    own = [(j, -1) for j in range(states)]
    kinds = {"transitions": [(j, k) for j in range(states) for k in range(states) if j != k]}
    kinds |= {"stationary": own, "dwell": own, "step.mean": own}
    panels = {kind: [(f"{kind}{x}", *x) for x in rows] for kind, rows in kinds.items()}
    rows = [
        (name, x, (20 if kind == "dwell" else 0.1) * (1 + (j + abs(k) + i / len(places)) / states))
        for kind, lines in panels.items()
        for name, j, k in lines
        for i, x in enumerate(places)
    ]
    table = pd.DataFrame(rows, columns=["parameter", "value", "estimate"])
    table = table.assign(se=1, lower=0.9 * table["estimate"], upper=1.1 * table["estimate"])
    table.loc[table["value"] == places[-1], "upper"] = 1e35
    found = Curves("x", LONG, isinstance(places[0], str), (), panels, table.to_dict("list"))
    return effects.drawn(found, states, names=named(states, True), time=RowTime(0.5, "s"))


PLACES = {"number": list(np.linspace(0, 1e5, 20)), "two": named(2, True), "nine": named(9, True)}


@pytest.mark.parametrize(("states", "places"), cases([(2, "two")], [2, 3, 8], PLACES))
def test_predictions(states, places):
    figure = predictions(states, PLACES[places])
    assert faults(figure) == []
    stays = next(ax for ax in figure.axes if ax.get_ylabel() == "Mean stay (s)")
    assert stays.lines[0].get_ydata()[0] == pytest.approx(10 * (1 + 1 / states), rel=0.11)


def others(long):
    rng = np.random.default_rng(0)
    for statistic in 3, 123_456:
        yield tests.null_distribution(statistic, 2, rng.chisquare(2, 999))
    criteria = pd.DataFrame({"aic": [9e5, 8e5, 7e5], "bic": [9e5, 7e5, 7.1e5]})
    yield tests.criteria(criteria.rename_axis("states"))
    for symbols in 2, 40:
        fit = ml.MarkovChain().fit([list(rng.choice(named(symbols, long), 2000))])
        yield checks.transitions(fit)
    walks = pd.DataFrame(5e6 + rng.normal(size=(900, 2)).cumsum(axis=0), columns=["x", "y"])
    walks = walks.assign(id=np.repeat(named(9, long), 100), time=np.tile(np.arange(100), 9) * 12e4)
    walks.attrs["time"] = "ms"
    yield from tracks.paths(ml.to_steps(walks))
    yield tracks.intervals([ml.to_steps(walks, 12e4 * k).table for k in (1, 2, 5, 10, 20)])


@pytest.mark.long
@pytest.mark.parametrize("long", [False, True])
def test_the_other_figures(long):
    assert [fault for figure in others(long) for fault in faults(figure)] == []
