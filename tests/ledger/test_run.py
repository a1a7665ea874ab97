"""The chain stage, the ledger and the archive through the real workflow."""

import subprocess
import sys
import zipfile

import pandas as pd

CONFIG = """
version: 1
seed: 5
chains:
  variances: {theta: [0.5], n: 500, replicates: 20}
  study: {theta: [0.4], n: [50], replicates: 20}
"""


def markovlab(*arguments):
    command = [sys.executable, "-m", "markovlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_an_archive_agrees_with_a_fresh_run_and_not_with_a_changed_one(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG)
    tables, archive = tmp_path / "results/tables", tmp_path / "results/archive.zip"
    tables.mkdir(parents=True)
    (tables / "left_over.csv").write_text("from,another,config\n")
    made = markovlab("run", tmp_path, "archive")
    assert made.returncode == 0, made.stderr

    names = zipfile.ZipFile(archive).namelist()
    assert {"results/reports/index.html", "results/tables/paper_match.csv"} <= set(names)
    assert "results/tables/left_over.csv" not in names
    ledger = pd.read_csv(tables / "paper_match.csv").set_index("item")
    assert ledger.verdict["Table 1, θ = 0.5, ML"] == "matches"
    assert ledger.verdict["Table 1, θ = 0.5, QL2"] == "differs"
    assert "leaves out" in ledger.reason["Figure 1"]
    front = (tmp_path / "results/reports/index.html").read_text()
    assert front.count("Use the exact variances") == 1 and "too small" in front

    again = markovlab("verify", archive, "--rerun")
    assert again.returncode == 0 and "agrees" in again.stdout, again.stdout + again.stderr
    study = pd.read_csv(tables / "estimator_study.csv")
    study.assign(sd=1.1 * study.sd).to_csv(tables / "estimator_study.csv", index=False)
    changed = markovlab("verify", archive, "--against", tmp_path)
    assert changed.returncode == 1 and "estimator_study.csv" in changed.stdout
