"""Clocks, processes confined to their cores, and the rows that workloads return."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from time import process_time
from typing import Any

# A confined process can no longer see the other cores, so they are handed down.
CORES = json.loads(os.environ.setdefault("BENCHMARK_CORES", str(sorted(os.sched_getaffinity(0)))))
THREADS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
JAX = {
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_X64": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}


@dataclass(frozen=True)
class Timed:
    seconds: float
    warmup: float = 0.0  # what the first call took beyond that: compiling, or loading a cache
    result: Any = None

    def times(self, factor: float) -> "Timed":
        return replace(self, seconds=self.seconds * factor)


def cpu_time() -> float:
    """Of this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


def once(work: Callable[[], Any], clock: Callable[[], float] = cpu_time) -> Timed:
    start = clock()
    result = work()
    return Timed(clock() - start, result=result)


def fastest(
    work: Callable[[], Any], budget: float = 0.5, clock: Callable[[], float] = cpu_time
) -> Timed:
    """The best of two to ten calls: as many as fit in `budget` seconds after the first."""
    first, later = once(work, clock), []
    while len(later) < 9 and sum(later) < budget:
        later.append(once(work, clock).seconds)
    best = min(first.seconds, *later)
    return Timed(best, first.seconds - best, first.result)


def row(
    workload: str,
    ours: Timed,
    peer: str | None = None,
    theirs: Timed | None = None,
    target: float | None = None,
    note: str = "",
) -> dict:
    found = {"workload": workload, "ours_s": ours.seconds, "ours_warmup_s": ours.warmup}
    if theirs:
        found |= {"peer": peer, "peer_s": theirs.seconds, "peer_warmup_s": theirs.warmup}
    return found | {"target": target, "note": note}


def skipped(workload: str, peer: str, reason: str = "not installed") -> dict:
    return {"workload": workload, "peer": peer, "verdict": "skipped", "note": reason}


def command(arguments: list[Any], cores: int = 1, **variables: str) -> str:
    """The output of Python with these arguments, on so many cores and as many threads."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[1],
        env=os.environ | dict.fromkeys(THREADS, str(cores)) | JAX | variables,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES[-cores:]),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise ChildProcessError(f"{arguments} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def isolated(function: str, *arguments: Any, cores: int = 1, **variables: str) -> Any:
    """Call "module.function" of this package in a process of its own."""
    call = ["-m", "benchmarks.timing", function, json.dumps(arguments)]
    return json.loads(command(call, cores, **variables))


if __name__ == "__main__":
    module, name = sys.argv[1].split(".")
    with redirect_stdout(sys.stderr):
        answer = getattr(import_module(f"benchmarks.{module}"), name)(*json.loads(sys.argv[2]))
    print(json.dumps(answer))
