"""The commands and configs of docs/designs.md and docs/covariates.md, on smaller simulated data."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from studies import run_study, table

import markovlab as ml
from markovlab.cli import main
from markovlab.core.errors import InputError
from markovlab.pipeline import ROOT
from markovlab.pipeline.config import load
from markovlab.plots import overview, style

MODEL = ml.HMM(2, ml.Gamma())
# By section: each recording's speed and labels, and what the command and the report must say.
EXAMPLES = {
    "Genotype by temperature": (
        [
            (1 + (heat == "warm") * (line == "mutant"), {"line": line, "heat": heat})
            for line in ("wild", "mutant")
            for heat in ("cold", "warm") * 4
        ],
        "is the individual, of which there are 16",
        "There is evidence that the effect of line depends on heat",
    ),
    "A dose": (
        [(0.8 ** (k % 3), {"dose": k % 3}) for k in range(9)],
        "per unit of dose",
        "There is evidence that the animals differ with dose, in how they behave within states",
    ),
    "Before and after, and repeated trials": (
        [
            (0.7 ** (k % 2 * after), {"id": k, "drug": ["none", "some"][k % 2], "phase": phase})
            for k in range(8)
            for after, phase in enumerate(["before", "after"])
        ],
        "each by the change within it",
        "drug:phase is the individual, of which there are 8, each by the change within it",
    ),
    "Dishes within days": (
        [
            (1.4 ** (dish % 2), {"day": day, "dish": dish, "food": "ab"[dish % 2], "sex": sex})
            for day in range(2)
            for dish in range(4)
            for sex in "FM"
        ],
        "The unit for food is the dish, of which there are 8, compared within each day",
        "The unit for food is the dish, of which there are 8, compared within each day",
    ),
    "Lines against their controls": (
        [(0.7 if line == "slow" else 1, {"line": line}) for line in ["wild", "slow", "rescue"] * 5],
        "wild slow",
        "1 of the 2 lines differs from its control overall: slow",
    ),
    "Does the rescue restore normal behaviour?": (
        [(1, {"line": line}) for line in ["wild", "rescue"] * 10],
        "The samples are equivalent within the margin",
        "is shown for rescue and wild",
    ),
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(style, "save", lambda figure, path: path.touch() or [])
    # The checking plots have their own tests, and would take half the time here.
    monkeypatch.setattr(overview, "every", lambda *_, **__: [("check", None)] * 3)


def blocks(page, heading, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    section = text.split(f"# {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def commands(block):
    return [shlex.split(line)[1:] for line in block.replace("\\\n", "").splitlines()]


def simulated(recordings):
    rng, tables = np.random.default_rng(0), []
    for k, (speed, labels) in enumerate(recordings):
        mean = speed * rng.lognormal(0, 0.04) * np.array([1, 6])
        law = MODEL.at([[0.8, 0.2], [0.2, 0.8]], mean=mean, sd=mean / 4)
        tables.append(pd.DataFrame({"value": law.simulate(100, rng), "id": k} | labels))
    return pd.concat(tables)


def configure(study):
    config = yaml.safe_load(blocks("designs.md", "Experiments with several factors", "yaml")[0])
    config["study"] |= study
    Path("config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize("heading", EXAMPLES)
def test_each_design_as_a_command_and_as_a_study(heading, capsys, monkeypatch):
    recordings, printed, reported = EXAMPLES[heading]
    (command,) = commands(*blocks("designs.md", heading, "sh"))
    simulated(recordings).to_csv(command[1], index=False)
    assert main(command) == 0
    assert printed in " ".join(capsys.readouterr().out.split())
    configure(yaml.safe_load(*blocks("designs.md", heading, "yaml")))
    report = run_study(monkeypatch)
    assert reported in report
    assert not re.search(r"\bnan\b", report, re.IGNORECASE)


def test_covariates_as_commands_and_as_a_study(capsys, monkeypatch):
    heading, rows = "From the command line and a study", np.arange(400)
    law = ml.HMM(2, {"step": ml.Gamma(mean="~ cover")}, "~ light").at(
        [[0.8, 0.2], [0.2, 0.8]],
        mean=[0.5, 3],
        sd=[0.3, 0.6],
        effects={"light": [[0, 2], [-2, 0]], "mean:cover": [0, -0.5]},
        covariates={"light": np.sin(rows / 10), "cover": rows % 7 / 7},
    )
    pd.DataFrame(law.simulate(400, rng=0)).to_csv("walk.csv", index=False)
    for command in commands(*blocks("covariates.md", heading, "sh")):
        assert main(command) == 0
    printed = capsys.readouterr().out
    assert "Predictions against light" in printed and "Test of no effect of light" in printed
    Path("config.yaml").write_text(*blocks("covariates.md", heading, "yaml"))
    report = run_study(monkeypatch)
    assert "There is evidence that light has an effect" in report
    assert "Effect of cover on mean step length in “fast”" in report
    assert "Effect of light on switches from “slow” to “fast”" in report
    assert len(list(Path("movement").glob("against_*.png"))) == 2
    slopes = table("movement", "coefficients").set_index("parameter")
    assert slopes.loc["mean:cover[2]", "estimate"] == pytest.approx(-0.5, abs=0.15)


def test_own_controls_another_level_and_numbered_dishes(monkeypatch):
    lines = [(1, {"line": line, "dish": k // 4 % 3}) for k, line in enumerate([*"wxyz"] * 3)]
    simulated(lines).to_csv("d.csv", index=False)
    groups = {"by": "line", "control": {"x": "w", "z": "y"}, "block": "dish", "nested": True}
    configure({"data": {"files": "d.csv", "values": "value"}, "groups": groups, "level": 0.8})
    report = run_study(monkeypatch)
    tests = table("movement", "tests")
    assert tests[["scope", "a", "b"]].to_numpy().tolist() == [["pair", *"wx"], ["pair", *"yz"]]
    assert "whole blocks are the units: 3 against 3" in report
    assert "80% interval" in report and "95% interval" not in report
    gaps = table("movement", "differences").dropna(subset="pvalue")
    assert (((gaps["lower"] > 0) | (gaps["upper"] < 0)) == (gaps["pvalue"] < 0.2)).all()


def test_a_study_says_where_its_animals_are_too_few(monkeypatch):
    simulated([(1, {"line": line}) for line in [*"wxy"] * 4]).to_csv("d.csv", index=False)
    configure(
        {"data": {"files": "d.csv", "values": "value"}, "groups": {"by": "line", "control": "w"}}
    )
    # 4 against 4 can give 2 / 70, which is over 0.05 / 2.
    assert "line x against line w and line y against line w, no p-value below 0.029" in run_study(
        monkeypatch
    )


def test_a_covariate_of_whole_animals_on_an_emission_leaves_none_out(monkeypatch):
    simulated([(0.8**k, {"size": k}) for k in range(4)]).to_csv("d.csv", index=False)
    stream = {"family": "gamma", "formulas": {"mean": "~ size + log(lag(value))"}}
    model = {"states": 1, "streams": {"value": stream}, "random": "none", "effects": "size"}
    configure({"data": {"files": "d.csv", "values": "value"}, "models": {"m": model}})
    assert "that size has an effect" in run_study(monkeypatch)
    assert table("m", "animals")["used"].all()


def hidden(**keys):
    return {"models": {"m": {"states": 2, "streams": {"value": {"family": "gamma"}}, **keys}}}


@pytest.mark.parametrize(
    ("study", "words"),
    [
        (hidden(transitions="~ light^2"), r"Write light for that, or I\(light\*\*2\)"),
        (hidden(effects="light"), "needs covariates"),
        (hidden(margin=0.2), "needs `groups`"),
        ({"level": 0.05}, "study.level: 0.05 must be between 0.5 and 1"),
        ({"groups": {"by": "line", "control": 1}}, "put numbers in quotes"),
        ({"groups": {"by": "line", "nested": True}}, "needs a `block`"),
        ({"groups": {"by": "line"}, "design": {"formula": "~ line"}}, "not both"),
        ({"design": {"formula": "~ line:heat"}}, "study.design.formula: .* without line"),
    ],
)
def test_a_config_that_cannot_be_run_is_refused_at_once(study, words):
    configure({"data": {"files": "d.csv", "values": "value"}} | study)
    with pytest.raises(InputError, match=words):
        load(Path("config.yaml"))


def test_a_chain_against_a_weight_with_ids_that_start_again(monkeypatch):
    animals = [(1, {"id": k % 4, "day": k // 4, "weight": 1 + k / 7}) for k in range(8)]
    simulated(animals).to_csv("d.csv", index=False)
    configure(
        {
            "data": {"files": "d.csv", "values": "value"},
            "design": {"formula": "~ weight", "blocks": "day", "paired": False},
            "models": {"m": {"order": 1, "stream": "value", "cuts": [3]}},
        }
    )
    assert "individual, of which there are 8, compared within each day" in run_study(monkeypatch)
    assert len(table("m", "animals")) == 8
    own = pd.read_parquet("results/work/study/m.own.parquet")
    assert sorted(own["weight"]) == pytest.approx(1 + np.arange(8) / 7)
