"""Dwell laws, structure, further families, forecasts and rankings, from commands and studies."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from studies import run_study, table

import markovlab as ml
from markovlab import io
from markovlab.cli import main
from markovlab.plots import style
from markovlab.report import ranking
from markovlab.report.labels import Labeller
from markovlab.study.fits import meanings

JOINT = {("a", "b"): ml.MultivariateNormal()}
NORMAL = {"a": ml.Normal()}


def animal(name, group, size, rng, n=80):
    """Simulated. Stays last 6 rows on average, and are the more regular the larger their size."""
    stays = 1 + rng.negative_binomial(size, size / (size + 5), n)
    state = (np.arange(n) % 2).repeat(stays)[:n]
    a, seen = 5 * state + rng.normal(size=n), rng.integers(5, 15, n)
    scored = np.where(np.arange(n) % 5, "", np.array(["rest", "run"])[state])
    columns = {"id": name, "line": group, "time": range(n), "a": a, "scored": scored, "seen": seen}
    return pd.DataFrame(columns).assign(
        b=a + rng.normal(size=n),
        hits=rng.binomial(seen, 0.2 + 0.6 * state),
        share=rng.beta(2 + 10 * state, 8),
        light=rng.random(n),
        side=np.where(a > 2.5, "up", "down"),
    )


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    sizes = {"wild": 0.6, "mutant": 30}
    rows = pd.concat(animal(f"{x}{i}", x, sizes[x], rng) for x in sizes for i in range(3))
    rows.to_csv("d.csv", index=False)
    return rows.reset_index(drop=True)


@pytest.fixture
def run(data, capsys):
    def call(line, code=0):
        command, *rest = shlex.split(line)
        found = main([command, "d.csv", *rest])
        out, err = capsys.readouterr()
        assert found == code, err
        return err if code else json.loads(out) if "--json" in line else out

    return call


@pytest.mark.parametrize(
    ("options", "family", "settings"),
    [
        ("--value a --dwell poisson --starts 1", NORMAL, {"dwell": "poisson"}),
        ("--value a --forbidden 2,1", NORMAL, {"forbidden": [(2, 1)]}),
        ("--value a --known scored=run,rest", NORMAL, {"known": {"scored": ["run", "rest"]}}),
        ("--value share --family beta", {"share": ml.Beta()}, {}),
        ("--value hits --family binomial --trials seen", {"hits": ml.Binomial("seen")}, {}),
        ("--value hits --family binomial --trials 20", {"hits": ml.Binomial(20)}, {}),
        ("--value a --value b --family multivariatenormal", JOINT, {}),
        (
            "--columns a,b --covariance diagonal --shared sd --value share --family beta",
            {"share": ml.Beta(), ("a", "b"): ml.MultivariateNormal("diagonal", shared="sd")},
            {},
        ),
    ],
)
def test_a_command_fits_the_librarys_model(run, data, options, family, settings):
    found = run(f"fit {options} --random none --json")
    expected = ml.HMM(2, family, random=None, **settings).fit(
        data, starts=1 if "dwell" in settings else None
    )
    assert found["loglik"] == pytest.approx(expected.loglik, abs=1e-4)
    assert_allclose(found["transitions"], expected.transitions, atol=1e-3)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("fit --value hits --family binomial", "one --trials for each"),
        ("fit --value a --covariance diagonal", "jointly normal --columns"),
        ("fit --value a --family multivariatenormal", "Name the jointly normal columns"),
        ("fit --value a --forbidden 1-2", "FROM,TO"),
        ("fit --value side --order 1 --dwell poisson", "--dwell is for hidden"),
        ("fit --value side --order 1 --filter f.csv", "no hidden states to --filter"),
        ("fit --value a --steps 3", "for a --forecast"),
        ("cross-validate --value a --model one", "two models or more"),
        ("cross-validate --value a --model x --model 'y=--fps 2'", "In --model y: No such option"),
    ],
)
def test_options_that_do_not_go_together(run, line, said):
    assert said in run(line, code=2)


def test_filtering_forecasts_and_the_dwell_figure(run, data, monkeypatch):
    monkeypatch.setattr(style, "save", lambda figure, path: path.touch() or [])
    run(
        "fit --value a --formula 'mean ~ light' --random none --filter now.csv --plot figures "
        "--forecast ahead.csv --steps 2 --future light=0,1"
    )
    fit = ml.HMM(2, {"a": ml.Normal(mean="~ light")}, random=None).fit(data)
    now, ahead = pd.read_csv("now.csv"), pd.read_csv("ahead.csv")
    assert_allclose(now.p1, fit.filter().p1, atol=1e-4)
    expected = fit.forecast(steps=2, covariates={"light": [0, 1]})
    assert_allclose(ahead[["p1", "p2"]], expected.states, atol=1e-4)
    assert_allclose(ahead["mean"], expected.values["mean"], atol=1e-2)
    assert Path("figures/dwell.png").exists()


def test_models_are_ranked_as_the_library_ranks_them(run, data):
    line = "cross-validate --value a --value b --random none --folds 2 --model apart"
    said = run(f"{line} --model 'joint=--columns a,b --known scored' --save r.json")
    models = {
        "apart": ml.HMM(2, {"a": ml.Normal(), "b": ml.Normal()}, random=None),
        "joint": ml.HMM(2, JOINT, random=None, known="scored"),
    }
    assert_allclose(ml.load("r.json").loglik, ml.cross_validate(models, data, folds=2).loglik)
    assert "“joint” predicts best" in said
    line = "cross-validate --value side --by line --model 'chain=--order 1' --folds 2 --json"
    found = run(f"{line} --model 'hmm=--family categorical --states 1 --random none'")
    assert [table["model"] for table in found.values()] == [["chain", "hmm"]] * 2


def study(monkeypatch, values, **models):
    settings = {
        "data": {"files": "d.csv", "values": values},
        "groups": {"by": "line", "order": ["wild", "mutant"]},
        "models": {
            name: ({"states": 2, "random": "none"} if "streams" in spec else {}) | spec
            for name, spec in models.items()
        },
        "tests": {"draws": 19},
    }
    Path("config.yaml").write_text(
        yaml.safe_dump({"version": 1, "study": settings}, sort_keys=False)
    )
    return run_study(monkeypatch)


def test_a_study_ranks_models_of_the_same_streams(data, monkeypatch):
    streams = {"a": {"family": "normal"}}
    text = study(
        monkeypatch,
        ["a", "side"],
        flat={"streams": streams, "states": 1},
        plain={"streams": streams},
        chain={"order": 1, "stream": "side"},
        hmm={"states": 1, "streams": {"side": {"family": "categorical"}}},
    )
    assert "In wild: The model “plain” predicts best" in text
    assert text.count("The model “chain” predicts best") == 2


def test_the_size_of_a_dwell_law_is_not_worded_as_a_move(data):
    fit = ml.HMM(2, NORMAL, dwell="negativebinomial").fit(data[data.id == "mutant0"], starts=1)
    rows = {row.Index: row for row in meanings(fit).itertuples()}
    label = Labeller({}, 0.5, convert=True)(rows["dwell_size[2]"])
    assert label == ("Regularity of stays in state 2", "", 1)


def test_a_study_takes_further_families_and_structure(data, monkeypatch):
    streams = {
        "pose": {"family": "multivariatenormal", "columns": ["a", "b"]},
        "hits": {"family": "binomial", "trials": "seen"},
        "share": {"family": "beta"},
    }
    text = study(
        monkeypatch,
        ["a", "b", "hits", "share"],
        rich={"streams": streams, "known": "scored", "dwell": "poisson"},
        once={"streams": {"a": {"family": "normal"}}, "forbidden": [[2, 1]]},
    )
    families = JOINT | {"hits": ml.Binomial("seen"), "share": ml.Beta()}
    expected = ml.HMM(2, families, known="scored", dwell="poisson", random=None)
    expected = expected.fit(data[data.line == "wild"], starts=1)
    assert table("rich", "groups").loglik[0] == pytest.approx(expected.loglik, abs=1e-3)
    assert "multivariate normal laws for a and b" in text
    assert "hidden semi-Markov model" in text
    assert "no move from state 2 to 1" in text
    assert "predicts best" not in text
    with pytest.raises(ml.InputError, match="stream 'b'"):
        study(monkeypatch, ["a", "hits", "share"], rich={"streams": streams})


def test_a_lead_within_its_error_is_called_so():
    rows = pd.DataFrame({"model": list("abc"), "difference": [0, -1, -30], "upper": [0, 3, -20]})
    said = ranking.verdict(rows.assign(loglik=0.0, se=2.0, method="5 folds", note=""))
    assert "over “b” (by 1.0, se 2.0) is within its error" in said
    assert "clearly ahead of “c”" in said


def test_known_states_are_not_carried_into_other_rows():
    rows = pd.DataFrame({"time": [0, 1, 2, 4], "x": [0, 1.3, 2.1, 5.7], "y": [0, 2.2, 1.9, 3.1]})
    rows["scored"] = ["rest", None, "run", None]
    positions = io.read_positions(rows, covariates=["scored"])
    for found in (
        io.to_steps(positions, 1, sparse=["scored"]),
        io.read_values(rows, "x", covariates=["scored"], sparse=["scored"], interval=1),
    ):
        assert found.table["scored"].dropna().to_dict() == {0: "rest", 2: "run"}
