"""Two cores against one, by the wall clock. The results must be identical."""

import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import markovlab as ml
from benchmarks.accuracy import require
from benchmarks.models import FIGURE_1, LARVA, pooled, two_groups, two_larvae
from benchmarks.timing import CORES, Timed, command, fastest, isolated, once, row, skipped

TARGET = 1.8
JOBS = {
    "999 bootstrap draws": lambda: ml.compare(LARVA, *two_larvae(), calibration="bootstrap").null,
    "999 permutations of pooled fits": lambda: (
        ml.compare(pooled(LARVA), *two_groups(), calibration="permutation").null
    ),
    "simulate_test, 10,000 replicates": lambda: (
        ml.simulate_test(FIGURE_1.model, FIGURE_1, FIGURE_1, n=200, replicates=10_000).statistics
    ),
}
STAGES = ("simulations", "chains")  # those that need no download


def library() -> list[dict]:
    if len(CORES) < 2:
        return [skipped("Two cores", "one core", "there is only one")]
    one, two = (isolated("cores.time_jobs", cores=cores) for cores in (1, 2))
    return [_row(job, Timed(*two[job]), Timed(*one[job])) for job in JOBS]


def time_jobs() -> dict[str, tuple]:
    timed = {job: fastest(work, 1.5, perf_counter) for job, work in JOBS.items()}
    return {job: (t.seconds, t.warmup, t.result.tobytes().hex()) for job, t in timed.items()}


def pipeline() -> list[dict]:
    if len(CORES) < 2:
        return [skipped("Two cores: the pipeline", "one core", "there is only one")]
    one, two = (once(partial(_tables, cores), perf_counter) for cores in (1, 2))
    return [_row(f"the pipeline ({' and '.join(STAGES)}, in full)", two, one)]


def _tables(cores: int) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        command(["-m", "markovlab", "init", folder, "--paper"])
        command(["-m", "markovlab", "run", folder, *STAGES, "--cores", cores, "--quiet"], cores)
        return {path.name: path.read_bytes() for path in Path(folder).glob("results/tables/*.csv")}


def _row(job: str, two: Timed, one: Timed) -> dict:
    require(bool(one.result) and one.result == two.result, f"{job} depends on the cores")
    return row(f"Two cores: {job}", two, "one core", one, TARGET)
