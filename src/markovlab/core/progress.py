"""Long work in batches: on all the cores, with a progress bar where somebody is watching."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config

T = TypeVar("T")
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

    hidden = False if "ipykernel" in sys.modules else None  # None: only in a terminal
    with tqdm(total=total, desc=label, delay=1.0, leave=False, disable=hidden) as bar:
        for part, result in results:
            yield result
            bar.update(len(part))
