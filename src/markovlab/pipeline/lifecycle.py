"""Where a run keeps its files, and how a step tells the run how far it is."""

import json
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from markovlab.core.errors import InputError

T = TypeVar("T")
RESULTS = Path("results")
LOGS, WORK = RESULTS / "logs", RESULTS / "work"
KEPT = WORK / "study" / "kept"
ANSWER = WORK / "study" / "answer.txt"
# Outputs are written here, and moved to their place only when their step has succeeded.
PARTIAL = Path(".snakemake/partial")
# Each job of the present run keeps its state here. Files reach the run from any node of a cluster.
RECORDS = Path(".snakemake/jobs")

_jobs: list[Callable[..., None]] = [lambda **_: None]  # outside a run, nobody is told


@contextmanager
def input_errors() -> Iterator[None]:
    """In the Snakefile, bad input ends the run with its message and no traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")


def counted(items: Collection[T], label: str) -> Iterator[T]:
    """The items of a step's main loop. The run shows "tests: 12 of 200", and the time left.

    Examples
    --------
    >>> [2 * x for x in counted([1, 2], "tests")]
    [2, 4]
    """
    began = time.monotonic()
    for done, item in enumerate(items):
        _jobs[-1](count=(label, done, len(items), time.monotonic() - began))
        yield item
    _jobs[-1](count=(label, len(items), len(items), time.monotonic() - began))


@contextmanager
def recording(log: Path) -> Iterator[Callable[..., None]]:
    """Within this, `counted` and the function given add to the record of the job with this log."""
    facts: dict[str, Any] = {}

    def update(**news: object) -> None:
        facts.update(news)
        with suppress(OSError):  # a display is not worth a job
            record(log, **facts)

    _jobs.append(update)
    try:
        yield update
    finally:
        _jobs.pop()


def name_of(log: str | Path) -> str:
    """A job is known by its log: results/logs/study/prepare.log is that of "study.prepare"."""
    return f"{Path(log).parent.name}.{Path(log).stem}"


def record(log: Path, **facts: object) -> None:
    RECORDS.mkdir(parents=True, exist_ok=True)
    (RECORDS / f"{name_of(log)}.json").write_text(json.dumps(facts))


def read_all(folder: Path) -> dict[str, Any]:
    """The folder's JSON files by name, without any that is damaged or half written."""
    found = {}
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError):
            found[path.stem] = json.loads(path.read_bytes())
    return found
