"""Formulas, designs, controls and levels from the command line, against the library's results."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import markovlab as ml
from markovlab.cli import main
from markovlab.plots import cells, style

ONE = "d.csv --value y --states 1"
MODEL = ml.HMM(1, {"y": ml.Normal()})


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Simulated: 16 animals in a 2 by 2 design, with a daily cycle and a slope on x."""
    monkeypatch.chdir(tmp_path)
    rng, time, tables = np.random.default_rng(0), np.arange(48) * 1800, []
    for k in range(16):
        labels = {"id": f"f{k:02}", "line": ["wt", "ko"][k % 2], "dose": k // 8 * 0.5}
        x = rng.normal(size=48)
        y = x + np.cos(time / 86400 * 2 * np.pi) + 4 * (k % 2) * labels["dose"] + rng.normal(0, 0.5)
        columns = {"time": time, "x": x, "y": y + rng.normal(0, 0.3, 48), "dish": k // 4}
        tables.append(pd.DataFrame(labels | columns))
    table = pd.concat(tables, ignore_index=True)
    table.to_csv("d.csv", index=False)
    return table


@pytest.fixture
def run(data, capsys):
    def call(line, *more, code=0):
        found = main([*line.split(), *more])
        out, err = capsys.readouterr()
        assert found == code, err
        return err if code else json.loads(out) if "--json" in line else " ".join(out.split())

    return call


def test_an_emission_formula_with_a_lag_and_the_time(run, data):
    terms = "~ x + lag(y) + cycle(time, '24h')"
    found = run(
        f"fit {ONE} --random none --json --level 0.9 --against time=0,12 --at x=1 --save f.json",
        *("--formula", f"mean {terms}", "--predictions", "p.csv"),
    )
    fit = ml.HMM(1, {"y": ml.Normal(mean=terms)}, random=None).fit(data)
    assert found["loglik"] == pytest.approx(fit.loglik)
    assert found["coefficients"]["lower"] == pytest.approx(list(fit.coefficients_at(0.9)["lower"]))
    assert found["summary"]["upper"] == pytest.approx(list(fit.summary(0.9)["upper"]))
    expected = fit.predict({"time": [0, 43200], "x": 1}, 0.9).loc["mean[1]", "lower"]
    assert found["predictions"]["lower"] == pytest.approx(list(expected))
    assert pd.read_csv("p.csv")["value"].agg(["min", "max"]).tolist() == [0, 24]
    assert "Predictions against Time of day (h), with 90% intervals" in run("show f.json")
    with pytest.raises(ml.InputError, match=r"level 0\.9\."):
        ml.load("f.json").summary(0.95)


@pytest.mark.parametrize("name", ["x", "mean:x", "y.mean:x"])
def test_a_slope_can_be_shared(run, name):
    line = f"fit d.csv --value y --random none --starts 1 --json --formula mean~x --shared {name}"
    assert "mean:x" in run(line)["coefficients"]["parameter"]


def test_a_design_is_the_librarys(run, data, monkeypatch):
    drawn = []
    monkeypatch.setattr(cells, "cell_means", lambda *given: drawn.extend(given))
    monkeypatch.setattr(style, "save", lambda figure, path: path.touch() or [])
    found = run(f"anova {ONE} --design ~line*dose --level 0.9 --json --save a.json --plot m.png")
    expected = ml.anova(MODEL, data, "~ line * dose")
    assert found["table"]["pvalue"] == pytest.approx(list(expected.table["pvalue"]))
    assert found["effects"]["lower"] == pytest.approx(list(expected.effects(0.9)["lower"]))
    assert sorted(found["means"]["upper"]) == pytest.approx(
        sorted(expected.means(level=0.9)["upper"])
    )
    simple = pd.DataFrame(found["contrasts"]).query("by == 'dose'")["estimate"]
    assert list(simple) == pytest.approx(list(expected.contrasts("line", "dose")["estimate"]))
    assert "of each cell, with 90% intervals" in run("show a.json")
    own = drawn[1].sort_values(["line", "mean[1]"], key=lambda x: x.astype(object))
    truth = data.groupby("id").agg({"line": "first", "y": "mean"}).sort_values(["line", "y"])
    assert len(own) > 7 and own["line"].tolist() == truth["line"].tolist()
    assert list(own["mean[1]"]) == pytest.approx(list(truth["y"]), abs=0.4)


def test_factors_from_folders_and_from_a_sheet_with_decimal_commas(run, data):
    for (name, line, dose), rows in data.groupby(["id", "line", "dose"]):
        (folder := Path("tracks", line, str(dose))).mkdir(parents=True, exist_ok=True)
        rows[["id", "y"]].to_csv(folder / f"{name}.csv", index=False)
    sheet = data[["id", "line", "dose"]].drop_duplicates().rename(columns={"line": "time"})
    sheet.to_csv("sheet.csv", index=False, sep=";", decimal=",")
    expected = ml.anova(MODEL, data, "~ line * dose").effects()["estimate"]
    for design in (
        "~folder1*folder2 --levels folder1=wt,ko",
        "~time*dose --levels time=wt,ko --sheet sheet.csv",
    ):
        found = run(f"anova tracks --value y --id id --states 1 --json --design {design}")
        assert found["effects"]["estimate"] == pytest.approx(list(expected), abs=1e-3)


def test_each_line_against_its_own_control(run):
    line = f"compare {ONE} --by dish --control 1=0 --control 3=2"
    found = run(f"{line} --json --margin mean[1]=9")
    assert (found["a"], found["b"], found["equivalent"]) == (["0", "2"], ["1", "3"], [True, True])
    assert "Between 0 and 1, 2 and 3, the units are too few" in run(line)


def test_the_answer_says_how_blocks_were_read_and_what_a_level_rules_out(run):
    line = f"compare {ONE} --by line --block dish"
    assert "only share their numbers, give --nested" in run(line)
    printed = run(f"{line} --nested --level 0.99")
    assert "whole blocks are the units: 4 against 4" in printed
    assert "cannot be significant at 1%" in printed and "with 99% intervals" in printed


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("fit --formula ~x", 2, "NAME ~ TERMS"),
        ("fit --against x", 2, "needs covariates"),
        ("fit --formula mean~x --against z", 1, "Unknown covariate 'z'"),
        ("fit --formula mean~x --against x=big", 2, "takes a number"),
        ("fit --level 0.05", 2, "for tests at 1%, give 0.99"),
        ("compare --by line --control wild", 1, "Unknown sample 'wild'"),
        ("compare --by line --margin 1 --margin 2", 2, "one share"),
        ("anova --design ~lime", 1, "Unknown column 'lime'"),
        ("anova --design ~line --levels line=wt", 1, "--levels must list each line once"),
    ],
)
def test_refusals(run, line, code, words):
    assert words in run(f"{line} {ONE}", code=code)
