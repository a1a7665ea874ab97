"""A progress bar that appears only for long work, and only where somebody is watching."""

from collections.abc import Iterator
from contextvars import ContextVar

_showing = ContextVar("showing", default=False)


def batches(total: int, size: int, label: str) -> Iterator[range]:
    """Consecutive ranges that cover `total` items. Only the outermost loop gets a bar."""
    parts = [range(first, min(first + size, total)) for first in range(0, total, size)]
    if len(parts) < 2 or _showing.get():
        yield from parts
        return
    from tqdm.autonotebook import tqdm

    _showing.set(True)
    try:
        with tqdm(total=total, desc=label, delay=1.0, leave=False, disable=None) as bar:
            for part in parts:
                yield part
                bar.update(len(part))
    finally:
        _showing.set(False)
