"""`markovlab run` on a workflow of toy steps, which cost nothing and fail when told to."""

import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

SNAKEFILE = """
from markovlab.pipeline.rules import execute
from markovlab.pipeline.supervisor import Supervisor

SUPERVISOR = Supervisor(workflow)
configfile: "config.yaml"
MODELS = config["models"]
wildcard_constraints: model="|".join(MODELS)

rule all:
    input: "results/reports/toy.html", "results/tables/other.csv"
rule fit:
    output:
        table="results/tables/{model}.csv", folder=directory("results/figures/{model}")
    log: "results/logs/toy/{model}.fit.log"
    threads: 64
    params: step="toy:fit", settings=lambda wildcards: '{"how": "%s"}' % MODELS[wildcards.model]
    run: execute(params, input, output, log, threads)
rule page:
    input: tables=expand("results/tables/{model}.csv", model=MODELS)
    output: page="results/reports/toy.html", answer="results/work/study/answer.txt"
    log: "results/logs/toy/report.log"
    params: step="toy:report", settings="{}"
    run: execute(params, input, output, log, threads)
rule other:
    output: table="results/tables/other.csv", folder=directory("results/figures/other")
    log: "results/logs/other/fit.log"
    params: step="toy:fit", settings='{"how": "well"}'
    run: execute(params, input, output, log, threads)

SUPERVISOR.accept(config)
onstart: SUPERVISOR.start()
onsuccess: SUPERVISOR.end(succeeded=True)
onerror: SUPERVISOR.end(succeeded=False)
"""
STEPS = """
import os, time
from pathlib import Path
from markovlab.core.errors import InputError
from markovlab.pipeline.lifecycle import counted

def fit(table, folder, how):
    print("chatter")
    if how == "badly":
        raise InputError("Row 7 of a.csv is {not} a number.")
    if how == "buggily":
        {}["key"]
    if how == "fatally":
        os._exit(9)
    for number in counted(range(200), "tests"):
        while how == "slowly" and number == 12 and not Path("go").exists():
            time.sleep(0.05)
    table.write_text(f"{how} on {os.environ['NUMBA_NUM_THREADS']} threads")
    folder.mkdir()
    (folder / "figure.png").write_text(how)

def report(tables, page, answer):
    page.write_text("<html><body><h1>Toy</h1></body></html>")
    answer.write_text(f"{len(tables)} lines differ by 3 µm.", encoding="utf-8")
"""


class Toy:
    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"
        (folder / "Toyfile").write_text(SNAKEFILE)
        (folder / "code").mkdir()
        (folder / "code/toy.py").write_text(STEPS, encoding="utf-8")
        (folder / "code/sitecustomize.py").write_text(
            f"import markovlab.pipeline.steps as s; s.__path__.append({str(folder / 'code')!r})"
        )
        (folder / "json.py").write_text("raise SystemExit('a script of the user was imported')")

    def start(self, models, *arguments):
        (self.folder / "config.yaml").write_text(f"models: {models}" if models else "model: 1")
        path = os.pathsep.join([str(self.folder / "code"), *sys.path])
        return subprocess.Popen(
            [sys.executable, "-m", "markovlab", "run", self.folder, "-s", "Toyfile", *arguments],
            env=os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )

    def run(self, models, *arguments, code=0):
        process = self.start(models, *arguments)
        self.out, self.err = process.communicate()
        assert process.returncode == code, self.err

    def files(self):
        """What a reader of the results sees."""
        paths = [x for x in self.results.rglob("[!.]*") if x.is_file()]
        names = {path.relative_to(self.results).as_posix() for path in paths}
        return {name for name in names if not name.startswith(("work/", "logs/"))}


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path)


def made(*models):
    return {x for m in ("other", *models) for x in (f"tables/{m}.csv", f"figures/{m}/figure.png")}


def test_a_run_ends_with_its_answer_and_a_failed_one_leaves_nothing_stale(toy):
    toy.run("{a: well, b: well}")
    ending = f"\n2 lines differ by 3 µm.\n\nReport: {toy.results / 'reports/toy.html'}\n"
    assert toy.out == ending
    assert toy.err.startswith("To do:") and "Job stats" not in toy.err and "chatter" not in toy.err
    assert "Job stats" in next(toy.folder.glob(".snakemake/log/*")).read_text()
    assert (toy.results / "logs/toy/a.fit.log").read_text() == "chatter\n"
    toy.run("{a: well, b: well}")
    assert (toy.out, toy.err) == (ending, "Everything is up to date.\n")

    (toy.results / "figures/a/notes.txt").write_text("mine")
    before = toy.files()
    changed = "{a: again, c: badly, d: buggily, e: fatally}"
    toy.run(changed, "--dry-run")
    assert "rule fit:" in toy.out and toy.files() == before

    toy.run(changed, code=1)
    assert toy.files() == made("a") | {"figures/a/notes.txt", "reports/toy.outdated.html"}
    assert "OUT OF DATE" in (toy.results / "reports/toy.outdated.html").read_text()
    assert not (toy.results / "work/study/answer.txt").exists() and not toy.out
    causes = toy.err[toy.err.index("Error:") :].splitlines()
    assert causes[0] == "Error: Row 7 of a.csv is {not} a number."
    assert "KeyError: 'key'" in causes[1] and "d.fit.log" in causes[2] and "(code 9)" in causes[3]
    assert len(causes) == 4


@pytest.mark.long
def test_a_refused_config_marks_the_results_and_a_partial_run_keeps_other_stages(toy):
    toy.run("{a: well}")
    toy.run(None, code=1)
    assert toy.files() == made("a") | {"OUT_OF_DATE.txt", "reports/toy.outdated.html"}
    toy.run("{b: well}", "results/tables/other.csv", "--force", "--verbose")
    assert made("a") <= toy.files() and "Job stats" in toy.err and "differ" not in toy.out
    toy.run("{b: well}")
    assert toy.files() == made("b") | {"reports/toy.html"}
    toy.run("{b: anew}", "results/tables/b.csv")
    assert toy.files() == made("b") | {"reports/toy.outdated.html"}
    shutil.rmtree(toy.results / "work/written")  # as a release with no manifest left it
    (toy.results / "reports/toy.outdated.html").unlink()
    toy.run("{c: well}")
    assert toy.files() == made("c") | {"reports/toy.html"}
    toy.run("{b: anew}")
    (toy.folder / ".snakemake").rename(toy.folder / "lost")
    toy.run("{b: again}")
    assert (toy.results / "figures/b/figure.png").read_text() == "again"


def wait_for_test_12(process):
    line = next(line for line in process.stderr if "tests: 12 of 200" in line)
    assert "left" in line


@pytest.mark.long
@pytest.mark.parametrize("how", ["interrupted", "killed"])
def test_a_stopped_run_leaves_no_report_no_lock_and_no_process(toy, how):
    toy.run("{a: well}")
    with toy.start("{a: slowly}") as process:
        wait_for_test_12(process)
        toy.run("{a: slowly}", code=1)
        assert toy.err.startswith("Error: another run is at work")
        snakemake, *workers = psutil.Process(process.pid).children(recursive=True)
        if how == "killed":
            snakemake.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()
    assert how == "killed" or (process.returncode == 130 and "unfinished" in said), said
    assert "Traceback" not in said
    while any(x.is_running() and x.status() != psutil.STATUS_ZOMBIE for x in workers):
        time.sleep(0.05)
    assert toy.files() == made() | {"reports/toy.outdated.html"}
    (toy.folder / "go").touch()
    toy.run("{a: slowly}")
    assert toy.files() == made("a") | {"reports/toy.html"}


@pytest.mark.long
def test_a_cluster_job_shows_its_progress_and_may_have_more_threads_than_the_login_node(toy):
    (toy.folder / "json.py").unlink()  # Snakemake starts a cluster's jobs in its own way
    submit = toy.folder / "submit"
    submit.write_text('#!/bin/sh\necho $1 >> asked\nsh "$2" >> cluster.log 2>&1 &\necho $!\n')
    submit.chmod(0o755)
    cluster = ["--executor", "cluster-generic", "--seconds-between-status-checks", "1", "-j", "2"]
    with toy.start(
        "{a: slowly}", *cluster, "--cluster-generic-submit-cmd", f"{submit} {{threads}}"
    ) as process:
        wait_for_test_12(process)
        (toy.folder / "go").touch()
        assert "1 lines differ" in process.communicate()[0]
    assert "64" in (toy.folder / "asked").read_text().split()
    toy.run("{a: badly}", *cluster, "--cluster-generic-submit-cmd", f"{submit} 1", code=1)
    assert toy.err.endswith("\nError: Row 7 of a.csv is {not} a number.\n")
    toy.run("{a: well}", *cluster, "--cluster-generic-submit-cmd", "false", code=1)
    assert "Error: The job toy.a.fit failed. Error submitting" in toy.err
