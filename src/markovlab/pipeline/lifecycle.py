"""The start and the end of one run of the workflow."""

import contextlib
import fcntl
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from markovlab.core.errors import InputError

LOGS = Path("results/logs")
# Outputs are written here, and moved to their place only when their step has succeeded.
PARTIAL = Path(".snakemake/partial")
# Each job of the present run leaves its cost and its error here.
RECORDS = Path(".snakemake/jobs")


def start() -> None:
    """Take the folder's lock, which ends with this process, and clear what a killed run left."""
    lock = os.open(PARTIAL.with_name("markovlab.lock"), os.O_CREAT | os.O_WRONLY, 0o666)
    with contextlib.suppress(OSError):  # some cluster file systems have no locks
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit("Error: another run is at work in this folder. Wait for it, or stop it.")
    for folder in PARTIAL, RECORDS:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def input_errors() -> Iterator[None]:
    """In the Snakefile, bad input ends the run with its message and no traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")


def announce(work: str) -> None:
    """Tell the user what has begun. A job's other output goes to its log."""
    print(work, file=sys.__stderr__, flush=True)


def record(log: Path, **facts: object) -> None:
    RECORDS.mkdir(parents=True, exist_ok=True)
    entry = {"stage": log.parent.name, "job": log.stem, **facts}
    (RECORDS / f"{log.parent.name}.{log.stem}.json").write_text(json.dumps(entry))


def report_time() -> None:
    """Print the CPU time of each stage of this run, and save that of each job among the logs."""
    if not (records := _records()):
        return
    import pandas as pd

    jobs = pd.DataFrame(records).drop(columns="error")
    jobs.to_csv(LOGS / "cpu_time.csv", index=False)
    stages = jobs.groupby("stage").agg(
        jobs=("job", "size"), cpu_seconds=("cpu_seconds", "sum"), peak_mb=("peak_mb", "max")
    )
    print(f"\n{stages.reset_index().to_string(index=False)}\n", file=sys.stderr)
    for page in sorted(Path("results/reports").glob("*.html")):
        print(f"Report: {page.resolve()}", file=sys.stderr)


def report_errors() -> None:
    """Repeat the causes of failure last, where Snakemake's own messages cannot bury them."""
    for error in dict.fromkeys(entry["error"] for entry in _records() if entry["error"]):
        print(f"\nError: {error}", file=sys.stderr)


def _records() -> list[dict[str, Any]]:
    return [json.loads(path.read_text()) for path in sorted(RECORDS.glob("*.json"))]
