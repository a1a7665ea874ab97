"""Runs the study of the working folder in this process, as workflow/rules/study.smk does."""

import html
import json
import re
import shutil
from pathlib import Path

from markovlab.pipeline import studies
from markovlab.pipeline.config import load
from markovlab.pipeline.steps import report
from markovlab.pipeline.steps.study import choice, design, figures, model, prepare
from markovlab.plots import overview, style
from markovlab.report.results import ModelResults
from markovlab.report.wording import read_result

STEPS, NOTES, CHECKS = Path("steps.parquet"), Path("notes.json"), Path("checks.csv")
PIXEL = b"RIFF\x1a\0\0\0WEBPVP8L\r\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0"


def analyse():
    """The steps that compute. It returns the study's settings."""
    study = load(Path("config.yaml"))["study"]
    prepare.run(STEPS, CHECKS, NOTES, **studies.reading(study))
    for name, spec in study["models"].items():
        made, designed = _paths(study, name, "model"), _paths(study, name, "design")
        common = {"steps": STEPS, "name": name, "spec": studies.model_only(spec), "seed": 0}
        shutil.rmtree(fits := Path(f"{name}_fits"), ignore_errors=True)
        made["details"].parent.mkdir(parents=True, exist_ok=True)
        model.run(fits=fits, settings=studies.settings_of_tests(study, name), **common, **made)
        if designed:
            design.run(
                animals=made["animals"], design=studies.design(study), level=study["level"],
                hypotheses=studies.hypotheses(study, name), draws=study["tests"]["draws"],
                **common, **designed,
            )  # fmt: skip
    return study


def results(name="m"):
    """Of the last analysis, as its report reads them."""
    study = load(Path("config.yaml"))["study"]
    return ModelResults(
        study, name, json.loads(NOTES.read_text()), studies.all_outputs(study, name)
    )


def drawn(name="m"):
    """Its figures in turn, with their names."""
    return figures.every(results(name), STEPS, Path(f"{name}_fits"))


def table(name, kind):
    return read_result(f"results/tables/study_{name}_{kind}.csv")


def run_study(monkeypatch, checks=False):
    """The text of its report. The figures are built but not rendered, which would take longest."""
    monkeypatch.setattr(style, "save", lambda _, paths: [p.write_bytes(PIXEL) for p in paths] * 0)
    if not checks:  # they have tests of their own
        monkeypatch.setattr(overview, "every", lambda *_: ())
    study, given = analyse(), {"data_checks": CHECKS, "data_notes": NOTES}
    for name in study["models"]:
        files = {
            k: x
            for step in ("model", "design", "figures")
            for k, x in _paths(study, name, step).items()
        }
        shutil.rmtree(name, ignore_errors=True)
        fits = Path(f"{name}_fits")
        figures.run(
            Path(name), notes=NOTES, study=study, name=name, steps=STEPS, fits=fits, **files
        )
    if sets := studies.rivals(study):
        animals = [_paths(study, name, "model")["animals"] for own in sets for name in own]
        choice.run(STEPS, animals, Path("choice.csv"), sets, seed=0)
        given["choice_table"] = "choice.csv"
    report.run(
        Path("study.html"), ["study"], study=study, seed=0, answer_text="answer.txt", **given
    )
    body = Path("study.html").read_text("utf-8").partition("<body>")[2].partition("<script>")[0]
    return html.unescape(re.sub(r"<[^>]*>", " ", body))


def _paths(study, name, step):
    return {kind: Path(path) for kind, path in studies.outputs(study, name)[step].items()}
