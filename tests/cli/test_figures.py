import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import markovlab as ml
from markovlab.cli import main
from markovlab.plots import checks, overview, style, tests
from markovlab.study.diagnostics import autocorrelation

MOVES = [[0.8, 0.2], [0.3, 0.7]]


@pytest.mark.parametrize(
    ("family", "values"),
    [
        (ml.Normal(), {"mean": [0, 3], "sd": 1}),
        (ml.Gamma(), {"mean": [2, 5], "sd": 1, "zero_mass": [0.3, 0.1]}),
        (ml.VonMises(degrees=True), {"mean": [3, 0], "concentration": [1, 4]}),
        (ml.Poisson(), {"rate": [1, 6]}),
        (ml.Poisson(), {"rate": [500, 900]}),
        (ml.Categorical(["a", "b"]), {"p_a": [0.9, 0.2], "p_b": [0.1, 0.8]}),
    ],
)
def test_the_true_density_lies_on_the_histogram(family, values):
    law = ml.HMM(2, family).at(MOVES, **values)
    ax = checks.densities(law, law.simulate(50_000, rng=0)).axes[0]
    x, total = ax.lines[-1].get_data()
    if family.discrete:
        bars = [bar.get_height() for bar in ax.patches]
    else:
        bars, edges, _ = ax.patches[0].get_data()
        total = np.interp((edges[1:] + edges[:-1]) / 2, x, total)
    assert_allclose(total, bars, atol=0.12 * max(bars))


def test_autocorrelation_skips_gaps_and_never_pairs_two_segments():
    rng = np.random.default_rng(0)
    z = np.repeat(rng.normal(size=5000), 2)  # equal within pairs, independent between them
    lags, found, pairs = autocorrelation(z, np.arange(10_000) // 2)
    assert (lags.tolist(), pairs.tolist()) == ([1], [5000])
    assert_allclose(found, 1)
    z[rng.random(len(z)) < 0.3] = np.nan
    assert_allclose(autocorrelation(z, np.zeros(len(z)))[1][:2], [0.5, 0], atol=0.05)


def test_tracks_colour_each_step_and_draw_none_across_a_gap():
    columns = {"x": [0, 1, 2, 9], "y": 0, "step": [1, 1, np.nan, np.nan], "state": [2, 1, 1, 1]}
    table = pd.DataFrame({"id": "a", **columns})
    figure = checks.tracks(pd.concat([table, table.assign(id="b", step=np.nan)]))
    (ax,) = figure.axes
    moves = {line.get_color(): line.get_xdata()[:-1].tolist() for line in ax.lines}
    assert moves == {style.state_colour(2): [0, 1], style.state_colour(1): [1, 2]}


def test_each_pair_is_in_its_own_cell():
    pairs = pd.DataFrame(
        {"a": list("xxy"), "b": list("yzz"), "adjusted_pvalue": [0.5, 1e-5, np.nan]}
    )
    ax = tests.pairwise(pairs).axes[0]
    columns, rows = (
        [t.get_text() for t in x] for x in (ax.get_xticklabels(), ax.get_yticklabels())
    )
    cells = {
        columns[int(t.get_position()[0])] + rows[int(t.get_position()[1])]: t.get_text()
        for t in ax.texts
    }
    assert cells == {"xy": "0.500", "xz": "<0.001", "yz": "no test"}


def test_many_or_unbounded_differences_are_drawn():
    gap = np.linspace(-1, 1, 101)
    columns = {"a": "a", "b": "b", "difference": gap, "lower": gap - 0.1, "upper": gap + 0.1}
    table = pd.DataFrame(columns, [f"p[{i}]" for i in range(101)])
    table.loc["p[100]", "upper"] = np.inf
    figure = tests.differences(table, table.assign(stream="", parameter="p", term=""))
    figure.savefig(io.BytesIO())
    shown = {label.get_text() for label in figure.axes[0].get_yticklabels()}
    assert len(shown) == tests.MOST_DIFFERENCES
    assert {"p[0]", "p[100]"} <= shown
    assert "p[50]" not in shown


def test_a_population_is_checked_at_each_individuals_own_parameters():
    rng = np.random.default_rng(0)
    animals = [rng.normal(level, 1, 500) for level in (-10, 0, 10)]
    fit = ml.HMM(1, ml.Normal(sd=1.0)).fit(animals)
    for data in None, animals:
        x, total = checks.densities(fit, data).axes[0].lines[-1].get_data()
        assert_allclose(np.interp([-10, 0, 10], x, total), 0.399 / 3, rtol=0.02)
        assert abs(checks.residuals(fit, data).axes[0].lines[-1].get_ydata()).max() < 4.5
    x, total = checks.densities(fit, animals[1]).axes[0].lines[-1].get_data()
    assert total.max() == pytest.approx(0.399, rel=0.02)  # other data: the typical individual


def test_the_command_draws_stays_in_seconds_and_names_a_missing_font_once(
    tmp_path, monkeypatch, capsys
):
    law, rng = ml.HMM(2, ml.Normal()).at(MOVES, mean=[0, 5], sd=1), np.random.default_rng(0)
    columns = {"id": np.repeat(["a", "b"], 200), "time (s)": np.tile(np.arange(200) / 4, 2)}
    pd.DataFrame(columns).assign(value=law.simulate(400, rng)).to_csv(tmp_path / "d.csv")
    drawn = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(overview, "every", lambda *_: [])
    monkeypatch.setattr(style, "save", lambda x, path: drawn.append(x) or path.touch() or ["Font."])
    main(shlex.split("compare d.csv --value value --by id --draws 19 --json --plot figures"))
    out, err = capsys.readouterr()
    assert (len(drawn), err.count("Font.")) == (2, 1)
    rows = pd.DataFrame(json.loads(out)["differences"]).set_index("parameter")["difference"]
    stays = drawn[1].axes[-1]
    assert stays.get_yticklabels()[-1].get_text() == "Stay in state 2 (s)"
    assert stays.lines[-2].get_xdata()[-1] == pytest.approx(rows["dwell[2]"] / 4)
