"""Every design of docs/studies.md, from its files to the text of its report.

The steps and the notebook run in this process. test_workflow.py sends a study through Snakemake.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from studies import run_study

import markovlab as ml
from markovlab.pipeline import ROOT
from markovlab.pipeline.config import load
from markovlab.pipeline.steps.study import prepare
from markovlab.pipeline.studies import reading

ROWS = 80
COUNTS = {"states": 2, "streams": {"count": {"family": "poisson"}}}
BEHAVIOURS = {"order": 1, "stream": "behaviour"}
POINT = {"family": "multivariatenormal", "columns": ["light", "x"]}
SHEET = {"files": ["data"], "sheet": "sheet.csv", "values": ["count"]}
TWO = "that control and mutant differ overall"
# The row of the manual's table, what it changes in a study of counts, and words of the answer.
DESIGNS = {
    "A folder for each group, and no sheet": (
        {
            "data": {"files": ["data"]},
            "groups": {"by": "folder"},
            "models": {"m": {"states": 2, "streams": {"step": {"family": "gamma"}}}},
        },
        "a tracker's placeholder, such as (0, 0), were taken as missing (0 in all)",
    ),
    "Counts or other measured values": ({}, TWO),
    "Behaviours scored by name": (
        {"data": SHEET | {"values": ["behaviour"]}, "models": {"m": BEHAVIOURS}},
        TWO,
    ),
    "or FASTA": (
        {
            "data": {"files": ["genes"], "values": ["value"]},
            "groups": {"by": "file"},
            "models": {"m": {"order": 1, "stream": "value"}},
        },
        TWO,
    ),
    "A stimulus that may change the switching": (
        {"models": {"m": COUNTS | {"transitions": "~ light"}}, "hypotheses": ["light"]},
        "that control and mutant differ in light",
    ),
    "A part of the arena that may change it": (
        {
            "data": {"files": ["data"], "zones": {"centre": "circle 0 0 60"}},
            "groups": {"by": "folder"},
            "models": {
                "m": {
                    "states": 2,
                    "streams": {"step": {"family": "gamma"}},
                    "transitions": "~ centre",
                }
            },
        },
        "What the model predicts against centre",
    ),
    "A settling time to leave out": ({"data": SHEET | {"window": [10, None]}}, TWO),
    "Animals tested in dishes, or on several days": (
        {"groups": {"by": "line", "block": "day"}},
        "The blocking factor was day",
    ),
    "The same animals before and after": (
        {"data": SHEET | {"sheet": "phases.csv"}, "groups": {"by": "phase", "paired": True}},
        "that after and before differ overall",
    ),
    "More than two groups": ({"groups": {"by": "day"}}, "adjusted by Holm"),
    "Lines with their controls": (
        {"groups": {"by": "line", "control": "control"}},
        "that mutant differs from control overall",
    ),
    "Several factors, a dose, or dishes within days": (
        {"groups": None, "design": {"formula": "~ folder", "blocks": "day"}},
        "The unit for folder is the individual, of which there are 6, compared within each day",
    ),
    "A rescue that should be like the wild type": (
        {"models": {"m": COUNTS | {"margin": {"rate[2]": 0.5}}}},
        "is not shown for mutant and control",
    ),
    "A question about variability": (
        {"hypotheses": ["spread"]},
        "that control and mutant differ in",
    ),
    "A reason to give all the animals of a group the same parameters": (
        {"models": {"m": COUNTS | {"random": "none"}}},
        TWO,
    ),
    "No groups": ({"groups": None}, "that the animals differ overall"),
    "No groups, and one animal": (
        {"data": {"files": ["data/control/control0.csv"], "values": ["count"]}, "groups": None},
        "only one animal",
    ),
    "Bouts of a typical length, impossible moves, or some rows scored": (
        {"models": {"m": COUNTS | {"known": "behaviour"}}},
        TWO,
    ),
    "Several body points": (
        {
            "data": SHEET | {"values": ["light", "x"]},
            "models": {"m": {"states": 1, "streams": {"point": POINT}}},
        },
        "control and mutant",
    ),
    "Several models": (
        {"models": {"m": COUNTS, "n": {"order": 1, "stream": "count", "cuts": [2]}}},
        "a Markov chain of order 1 for count",
    ),
}


def write_study(folder, changes):
    """Three animals in each of two lines, with all the columns and sheets that a design needs."""
    rng, sheet = np.random.default_rng(0), []
    (folder / "genes").mkdir()
    for line, rate in ("control", 6), ("mutant", 12):
        (folder / "data" / line).mkdir(parents=True)
        law = ml.HMM(2, ml.Poisson()).at([[0.8, 0.2], [0.2, 0.8]], rate=[0.5, rate])
        records = ""
        for i in range(3):
            count = law.simulate(ROWS, rng=rng)
            place = np.cumsum((count + rng.random(ROWS)) * np.exp(1j * rng.normal(size=ROWS)))
            columns = {"count": count, "x": place.real, "y": place.imag, "light": rng.random(ROWS)}
            columns["behaviour"] = np.where(count > 2, "walk", "rest")
            path = f"data/{line}/{line}{i}.csv"
            pd.DataFrame(columns).to_csv(folder / path, index=False)
            phase = "before" if line == "control" else "after"
            sheet.append({"file": path, "id": f"fly{i}", "line": line, "day": i, "phase": phase})
            records += f">gene{i}\n{''.join(rng.choice(list('ACGT'), 200))}\n"
        (folder / "genes" / f"{line}.fasta").write_text(records)
    pd.DataFrame(sheet).drop(columns="id").to_csv(folder / "sheet.csv", index=False)
    pd.DataFrame(sheet).to_csv(folder / "phases.csv", index=False)
    study = {"data": SHEET, "groups": {"by": "line"}, "models": {"m": COUNTS}}
    study = {key: value for key, value in (study | changes).items() if value is not None}
    config = {"version": 1, "study": study | {"tests": {"draws": 19}}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_gives_a_report(design, tmp_path, monkeypatch):
    changes, words = DESIGNS[design]
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, changes)
    report = run_study(monkeypatch)
    assert words in report
    assert "No test could be made" not in report
    assert not re.search(r"\bnan\b", report, re.IGNORECASE)


def test_a_formula_reads_its_columns_and_no_function_as_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = COUNTS | {"transitions": "~ np.clip(light, 0.2, 0.8)"}
    write_study(tmp_path, {"models": {"m": model}})
    study = load(Path("config.yaml"))["study"]
    prepare.run(Path("steps.parquet"), Path("checks.csv"), Path("notes.json"), **reading(study))
    table = pd.read_parquet("steps.parquet").assign(clipped=lambda t: t["light"].clip(0.2, 0.8))
    found, expected = (
        ml.HMM(2, {"count": ml.Poisson()}, formula).fit(table, starts=2).loglik
        for formula in (study["models"]["m"]["transitions"], "~ clipped")
    )
    assert found == pytest.approx(expected)


def test_no_design_of_the_manual_is_left_out():
    table = (ROOT / "docs" / "studies.md").read_text().split("## Other designs")[1].split("##")[0]
    rows = re.findall(r"^\| (.+?) \|", table, re.MULTILINE)[1:]
    assert rows
    assert [row for row in rows if row not in ", ".join(DESIGNS)] == []
