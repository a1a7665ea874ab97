"""The real DAG, on the small config and on the example study."""

import html
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from markovlab.pipeline import ROOT, launch

SIZES = "results/tables/lrt_size.csv"
ONE_BATCH = "results/work/simulations/unequal.0.parquet"


def command(folder, *arguments, root=ROOT):
    config = ["--configfile", root / "config" / "small.yaml"]
    where = ["--snakefile", root / "Snakefile", "--directory", folder]
    return [sys.executable, "-m", "snakemake", *config, *where, *arguments]


def snakemake(folder, *arguments, root=ROOT):
    environment = os.environ | {"PYTHONPATH": str(root / "src")}
    done = subprocess.run(
        command(folder, *arguments, root=root), env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout + done.stderr


def planned(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


@pytest.fixture(scope="module")
def finished(tmp_path_factory, wheel):
    folder = tmp_path_factory.mktemp("papers")
    (folder / "data" / "downloads").mkdir(parents=True)
    (folder / "data" / "downloads" / wheel.name).symlink_to(wheel)
    snakemake(folder, "--cores", "2")
    return folder


def test_the_larvae_give_independently_computed_values(finished):
    fits = pd.read_csv(finished / "results/tables/larva_fits.csv")
    tests = pd.read_csv(finished / "results/tables/larva_tests.csv")
    assert list(fits.observations) == [165, 160, 173]
    assert list(fits.loglik) == pytest.approx([-47.5989, 24.1206, 43.2466], abs=1e-3)
    assert list(fits.kappa2) == pytest.approx([62.09, 53.17, 60.58], abs=0.02)
    expected = [19.082, 4.254, 31.499, 4.784, 6.006, 1.626]
    assert list(tests.statistic) == pytest.approx(expected, abs=2e-3)
    assert list(tests.df) == [5, 2] * 3
    assert set(tests.calibration) == {"bootstrap"}
    animals = pd.read_csv(finished / "results/tables/study_angle_animals.csv")
    assert (len(animals), animals.fitted.sum()) == (38, 38)


def test_the_mixed_fit_is_set_beside_the_pooled_one(finished):
    tables = finished / "results/tables"
    loglik = pd.read_csv(tables / "larva_population_models.csv", index_col="model").loglik
    assert loglik["pooled"] == pytest.approx(-1000.990, abs=1e-2)
    assert loglik["mixed"] > loglik["pooled"] + 500
    bout = pd.read_csv(tables / "larva_population.csv", index_col="parameter").loc["dwell[1]"]
    assert 1 / 1.3 < bout.mixed / bout.own_median < 1.3
    assert pd.read_csv(tables / "larva_population_each.csv").larva.nunique() == 38


def test_the_cases_have_all_their_replicates(finished):
    cases = pd.read_csv(finished / "results/tables/calibration_cases.csv")
    assert cases[["replicates", "failed"]].to_numpy().tolist() == [[3, 0]] * 3


def test_the_cells_have_their_degrees_of_freedom(finished):
    cells = pd.read_csv(finished / SIZES)
    assert list(cells.query("part == 'extra'").df) == [2, 1, 8]
    assert set(cells.query("part == 'grid'").df) == {2, 4}
    assert cells.failed.sum() == 0


def test_reports_lead_with_an_answer_and_fetch_nothing(finished):
    pages = {path.stem: path.read_text() for path in finished.glob("results/reports/*.html")}
    assert {"larvae", "simulations", "calibration"} <= set(pages)
    for text in pages.values():
        assert re.search(r'</h1>\s*<div class="answer">', text)
        assert not re.search(r'<script|<link|src="(?!data:)', text)
    assert "not the paper's own" in html.unescape(pages["larvae"])


def test_a_second_run_does_nothing(finished):
    assert "Everything is up to date" in snakemake(finished, "--cores", "1")


def test_a_change_reruns_what_depends_on_it(finished, tmp_path):
    def after(path, old, new):
        text = (tmp_path / path).read_text(encoding="utf-8")
        (tmp_path / path).write_text(text.replace(old, new, 1), encoding="utf-8")
        return planned(
            snakemake(finished, "--dry-run", "--rerun-triggers", "params", root=tmp_path)
        )

    for name in "config", "data", "reports", "src", "workflow":
        skipped = shutil.ignore_patterns("downloads", "__pycache__")
        shutil.copytree(ROOT / name, tmp_path / name, ignore=skipped)
    shutil.copy(ROOT / "Snakefile", tmp_path)

    plot = after("src/markovlab/plots/sizes.py", "import", "import ")
    assert {"size_figures", "size_report"} <= plot
    assert not plot & {"size_chunk", "size_table", "larva_figures"}
    setting = after("config/small.yaml", "larvae: {draws: 19", "larvae: {draws: 29")
    assert "larva_tables" in setting
    assert not setting & {"size_chunk", "study_model", "published_larvae"}
    library = after("src/markovlab/hmm/engine/recursions.py", "import", "import ")
    assert {"size_chunk", "study_model", "published_larvae"} <= library
    assert not library & {"download", "study_prepare"}


@pytest.mark.long
def test_a_killed_run_on_one_core_ends_with_the_same_table(finished, tmp_path):
    arguments = "--cores", "1", SIZES
    with subprocess.Popen(command(tmp_path, *arguments), start_new_session=True) as run:
        while len(list(tmp_path.glob("results/logs/simulations/*.log"))) < 2:
            assert run.poll() is None
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGKILL)
    assert not (tmp_path / SIZES).exists()
    snakemake(tmp_path, *arguments)
    assert (tmp_path / SIZES).read_bytes() == (finished / SIZES).read_bytes()


@pytest.mark.long
def test_a_cluster_gives_the_local_result(finished, tmp_path):
    submit = tmp_path / "submit"
    submit.write_text('#!/bin/sh\nsh "$1" >> cluster.log 2>&1 &\necho $!\n')
    submit.chmod(0o755)
    cluster = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", submit]
    snakemake(tmp_path, *cluster, "--seconds-between-status-checks", "1", "--jobs", "2", ONE_BATCH)
    assert "size_chunk" in (tmp_path / "cluster.log").read_text()
    assert (tmp_path / ONE_BATCH).read_bytes() == (finished / ONE_BATCH).read_bytes()


def test_the_example_runs_and_the_users_text_stays_text(tmp_path):
    folder = tmp_path / "l'étude {1} $x"
    launch.init(folder)
    sheet = folder / "simulated_samples.csv"
    text = sheet.read_text().replace(",control", ",<b>$a$").replace(",mutant", ",=1+1")
    sheet.write_text(text + "stuck{1},=1+1\n")
    stuck = "".join(f"{second},1,1\n" for second in range(50))
    (folder / "simulated_tracks" / "stuck{1}.csv").write_text("time,x,y\n" + stuck)
    assert launch.run(folder) == 0

    page = (folder / "results/reports/study.html").read_text()
    assert "There is evidence that &lt;b&gt;$a$ and =1+1 differ overall" in page
    assert "<b>$a$" not in page
    assert "These data are simulated" in page
    assert re.search(r"leave out stuck\{1\}.*constant", page)
    assert "\n'=1+1," in (folder / "results/tables/study_movement_groups.csv").read_text()
