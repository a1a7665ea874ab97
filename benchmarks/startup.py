"""What a user waits for in a new process, with numba's cache full and with it empty."""

import tempfile
from functools import partial

import numpy as np

from benchmarks.accuracy import require
from benchmarks.models import normal
from benchmarks.timing import command, fastest, once, row


def _series(folder: str, rows: int, seed: int = 0) -> str:
    path = f"{folder}/{rows}_{seed}.csv"
    np.savetxt(path, normal(2).simulate(rows, rng=seed), "%.4f", header="y", comments="")
    return path


def _cli(*arguments: str, **variables: str) -> str:
    return command(["-m", "markovlab", *arguments], **variables)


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
        return [
            row(f"Command: markovlab {name}", fastest(partial(_cli, *arguments), 0.2))
            for name, arguments in jobs.items()
        ]


def first_call() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["fit", _series(folder, 200), "--value", "y"]
        first, second = (
            once(partial(_cli, *arguments, NUMBA_CACHE_DIR=f"{folder}/cache")) for _ in range(2)
        )
    require(first.result == second.result, "the cached kernels give another result")
    note = f"numba's cache is empty; the second call takes {second.seconds:.1f} s"
    return [row("First command after installation: fit, 200 rows", first, note=note)]
