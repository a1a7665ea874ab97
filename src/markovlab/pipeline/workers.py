"""The processes that run steps. Each serves one job after another, and so starts up only once.

Importing the libraries and loading numba's code takes longer than most steps of a small study.
"""

import atexit
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

# A process seldom gives memory back, so one that has needed more than this is not kept waiting.
RETIRING_MB = 1000

_idle: list[subprocess.Popen] = []


def submit(job: dict[str, Any], log: Path, threads: int) -> dict[str, Any]:
    """Wait for a worker to do the job. Returns its `error`, which may be empty, and its cost."""
    worker: Any = _take()
    with suppress(OSError):  # it has died, as the empty reply will show
        print(json.dumps([job, str(log), threads]), file=worker.stdin, flush=True)
    if not (reply := worker.stdout.readline()):
        return {
            "error": f"The step {job['name']} was ended from outside or crashed (code "
            f"{_end(worker)}). It may have run out of memory. Its log is {log.resolve()}."
        }
    outcome = json.loads(reply)
    if outcome["error"] or outcome["peak_mb"] > RETIRING_MB:
        _end(worker)
    else:
        _idle.append(worker)
    return outcome


def _take() -> subprocess.Popen:
    """The worker that ended a job last, which has most of the next job's code, or a new one."""
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _end(worker)
        return worker
    command = [sys.executable, "-P", "-X", "utf8", "-m", "markovlab.pipeline.steps"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _end(worker: subprocess.Popen) -> int:
    worker.communicate()  # a worker ends when its input does
    return worker.returncode


@atexit.register
def _end_all() -> None:
    while _idle:
        _end(_idle.pop())
