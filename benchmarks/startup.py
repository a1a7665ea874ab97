"""What a user waits for in a new process, with numba's cache full and with it empty."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import require
from benchmarks.models import normal
from benchmarks.timing import Timed, command, fastest, once, row

BASELINE = "import numba, pandas, scipy.special"
# The most that a fit may take, in multiples of the baseline.
FIRST, LATER = 6, 1.4
ROUNDS = 5


def _series(folder: str, rows: int, seed: int = 0) -> str:
    path = f"{folder}/{rows}_{seed}.csv"
    np.savetxt(path, normal(2).simulate(rows, rng=seed), "%.4f", header="y", comments="")
    return path


def _beside_baseline(workload: str, ours: Timed, baseline: Timed, most: float | None) -> dict:
    times = ours.seconds / baseline.seconds
    note = f"{times:.2f} times the baseline" + (f"; the target is {most}" if most else "")
    return row(workload, ours, note=note) | {"met": times <= most if most else None}


def commands() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        small, other, large = _series(folder, 200), _series(folder, 200, 1), _series(folder, 10**6)
        jobs = {
            "--help": ["--help"],
            "fit, 200 rows": ["fit", small, "--value", "y"],
            "fit --plot, 200 rows": ["fit", small, "--value", "y", "--plot", f"{folder}/plots"],
            "fit, 10^6 rows": ["fit", large, "--value", "y"],
            "compare, 200 rows each": ["compare", small, other, "--value", "y", "--by", "file"],
        }
        calls = {f"Command: markovlab {name}": ["-m", "markovlab", *x] for name, x in jobs.items()}
        calls |= {code: ["-c", code] for code in ("import markovlab", BASELINE)}
        # In turns, so that a slow spell of the machine falls on all alike.
        rounds = [
            [once(partial(command, x)).seconds for x in calls.values()] for _ in range(ROUNDS)
        ]
    best = dict(zip(calls, map(Timed, np.min(rounds, axis=0).tolist()), strict=True))
    baseline, targets = best.pop(BASELINE), {"Command: markovlab fit, 200 rows": LATER}
    return [
        row(f"Baseline: {BASELINE}", baseline),
        *(_beside_baseline(name, x, baseline, targets.get(name)) for name, x in best.items()),
    ]


def first_call() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["-m", "markovlab", "fit", _series(folder, 200), "--value", "y"]
        first, second = (
            once(partial(command, arguments, NUMBA_CACHE_DIR=f"{folder}/cache")) for _ in range(2)
        )
    require(first.result == second.result, "the cached kernels give another result")
    baseline = fastest(partial(command, ["-c", BASELINE]), budget=2)
    workload = "First command after installation: fit, 200 rows"
    return [_beside_baseline(workload, first, baseline, FIRST)]


def example_study() -> list[dict]:
    """Beside the release that the script BENCHMARK_RELEASE starts. The first round compiles."""
    programs = [["-m", "markovlab"], *([x] for x in [os.environ.get("BENCHMARK_RELEASE")] if x)]

    def run(program: list[str]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            command([*program, "init", folder])
            seconds = once(partial(command, [*program, "run", folder, "--cores", 1])).seconds
            require(Path(folder, "results/reports/study.html").exists(), "there is no report")
        return seconds

    rounds = [[run(program) for program in programs] for _ in range(3)]
    ours, *release = map(Timed, np.min(rounds[1:], axis=0).tolist())
    return [row("The example study", ours, *(("the release", *release, 2) if release else ()))]
