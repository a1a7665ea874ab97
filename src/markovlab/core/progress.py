"""Long work in batches: on all the cores, with its progress shown to whoever is watching."""

import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

T = TypeVar("T")
# Seconds between plain lines of progress: a fifth of the time so far, within these limits.
SHORTEST_PAUSE, LONGEST_PAUSE = 5.0, 300.0


class Count(NamedTuple):
    label: str
    done: int
    total: int
    seconds: float  # that those done have taken

    def __str__(self) -> str:
        return f"{self.label}: {self.done:,} of {self.total:,}"


Listener = Callable[[Count | None], None]
_listeners: list[Listener] = [lambda _: None]
_within = threading.local()  # in a batch: `stop`, the event that ends the outermost loop


def map_batches(work: Callable[[range], T], total: int, size: int, label: str) -> list[T]:
    """`work` on consecutive ranges that cover `total` items, at most `size` at a time.

    Only the outermost loop gets threads and a bar. NUMBA_NUM_THREADS limits the threads.
    """
    count = -(-total // size)
    count = min(total, count + count % 2) if count > 1 else count  # so that two cores end together
    parts = [range(k * total // count, (k + 1) * total // count) for k in range(count)]
    if count < 2 or hasattr(_within, "stop"):
        results = []
        for part in parts:
            check_interrupt()
            results.append(work(part))
        return results
    from numba import config  # not at the top, so that the command line starts without it

    stop = threading.Event()
    threads = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    with ThreadPoolExecutor(threads, initializer=_enter, initargs=(stop,)) as pool:
        try:
            return list(_watch(zip(parts, pool.map(work, parts), strict=True), total, label))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def check_interrupt() -> None:
    """Ctrl-C reaches only the main thread; the others call this often, to stop with it."""
    if hasattr(_within, "stop") and _within.stop.is_set():
        raise KeyboardInterrupt


def _enter(stop: threading.Event) -> None:
    _within.stop = stop


def _watch(results: Iterator[tuple[range, T]], total: int, label: str) -> Iterator[T]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a notebook without widgets gets the text bar
        from tqdm.auto import tqdm

    tell, began = _listeners[-1], time.monotonic()
    hidden = False if "ipykernel" in sys.modules else None  # None: only in a terminal
    with tqdm(total=total, desc=label, delay=1.0, leave=False, disable=hidden) as bar:
        try:
            tell(Count(label, 0, total, 0.0))
            for part, result in results:
                yield result
                bar.update(len(part))
                tell(Count(label, part.stop, total, time.monotonic() - began))
        finally:
            tell(None)


@contextmanager
def told_to(listener: Listener) -> Iterator[None]:
    """Only `listener` hears of each batch that ends, and then gets None at the end of its loop."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


@contextmanager
def reported() -> Iterator[None]:
    """Write an occasional line to stderr, for as long as the work lasts and no bar shows it."""
    latest: Count | None = None
    began, over = time.monotonic(), threading.Event()

    def listen(count: Count | None) -> None:
        nonlocal latest
        latest = count

    def report() -> None:
        while not over.wait(pause(time.monotonic() - began)):
            count = latest
            if _listeners[-1] is listen and not (count and count.done and sys.stderr.isatty()):
                line = f"[{duration(time.monotonic() - began)}] {count or 'still working'}"
                if count and count.done:
                    left = count.seconds * (count.total / count.done - 1)
                    line += f", about {duration(left)} left"
                print(line, file=sys.stderr, flush=True)

    with told_to(listen):
        threading.Thread(target=report, daemon=True).start()
        try:
            yield
        finally:
            over.set()


def pause(elapsed: float) -> float:
    """The seconds until the next plain line. They grow, so that a long run's log stays short."""
    return min(max(SHORTEST_PAUSE, elapsed / 5), LONGEST_PAUSE)


def duration(seconds: float) -> str:
    """Such as "40 s", "12 min" or "2.5 h"."""
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
