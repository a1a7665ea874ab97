"""A worker: it runs the steps that come on stdin, one a line, and answers each on stdout."""

import gc
import importlib
import json
import os
import queue
import shutil
import signal
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from markovlab.core import progress
from markovlab.core.errors import InputError
from markovlab.io.compiled import with_sound_cache
from markovlab.pipeline import lifecycle, written


def serve() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, also within compiled code
    # BLAS always gets one thread, because its rounding depends on their number.
    pools = "OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"
    os.environ.update({f"{pool}_THREADS": "1" for pool in pools})
    if not os.access(Path(__file__).parent, os.W_OK):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(".snakemake/numba").resolve()))
    gc.set_threshold(50_000)  # or a fifth of the imports' time goes to looking for garbage

    # The two pipes leave the standard streams, where a step or a library could disturb them.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    jobs: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    spent = 0.0
    while True:
        job, log, threads = json.loads(jobs.get())
        error = attempt(job, Path(log), threads)
        before, spent = spent, sum(os.times()[:4])  # with that of the processes it waited for
        cost = {"cpu_seconds": round(spent - before, 1), "peak_mb": _peak_mb()}
        print(json.dumps({"error": error, **cost}), file=replies, flush=True)


def _listen(requests: TextIO, jobs: queue.SimpleQueue[str]) -> None:
    for line in requests:
        jobs.put(line)
    os._exit(0)  # also in mid-job: no worker may outlive a run that was killed


def attempt(job: dict[str, Any], log: Path, threads: int) -> str:
    """Do the job with all output going to its log. Returns the cause of its failure, if any."""
    # Snakemake may be told of more cores than there are, so no library may choose for itself.
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()
    with log.open("wb") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    try:
        with lifecycle.recording(log) as update, progress.told_to(lambda x: update(batches=x)):
            with_sound_cache(lambda: run(**job, log=log, update=update))
    except InputError as cause:
        print(cause)
        return str(cause)
    except Exception as cause:
        traceback.print_exc()
        gist = traceback.format_exception_only(cause)[-1].strip().splitlines()[-1][:300]
        return f"The step {job['name']} failed with {gist}\nThe details are in {log.resolve()}."
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return ""


def run(
    name: str,
    inputs: dict,
    outputs: dict,
    settings: dict,
    log: Path = Path("step.log"),
    update: Callable[..., None] = lambda **_: None,
) -> None:
    """Call the step, and move its outputs into place only once all of them are written."""
    staging, began = lifecycle.PARTIAL / uuid.uuid4().hex[:12], time.monotonic()
    staged: dict[str, Path] = {}

    def stage(path: str) -> Path:
        staged[path] = staging / path
        staged[path].parent.mkdir(parents=True, exist_ok=True)
        return staged[path]

    written.note(log, {})
    module, _, function = name.partition(":")
    step = getattr(importlib.import_module(f"markovlab.pipeline.steps.{module}"), function or "run")
    with _compilation_told(update):
        step(**_paths(inputs, Path), **_paths(outputs, stage), **settings)
    used = [x for value in inputs.values() for x in ([value] if isinstance(value, str) else value)]
    written.note(log, staged, inputs=used, seconds=time.monotonic() - began)
    for path, made in staged.items():
        shutil.move(made, path)
    shutil.rmtree(staging)


@contextmanager
def _compilation_told(update: Callable[..., None]) -> Iterator[None]:
    if "numba" not in sys.modules:
        yield
        return
    from numba.core import event

    class Listener(event.Listener):
        depth = 0

        def on_start(self, _: object) -> None:
            self.depth += 1
            update(compiling=True)

        def on_end(self, _: object) -> None:
            self.depth -= 1
            update(compiling=self.depth > 0)

    with event.install_listener("numba:compile", Listener()):
        yield


def _peak_mb() -> int:
    """The most memory that this process, or one that it waited for, has held so far."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset // 2**20
    import resource

    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return max(part.ru_maxrss for part in usage) // (2**20 if sys.platform == "darwin" else 2**10)


def _paths(named: dict[str, Any], convert: Callable[[str], Path]) -> dict[str, Any]:
    return {
        name: convert(value) if isinstance(value, str) else [convert(path) for path in value]
        for name, value in named.items()
    }


if __name__ == "__main__":
    serve()
