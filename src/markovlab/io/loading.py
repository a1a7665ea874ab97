"""Loading compiled code without the compiler."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.caching import Cache
from numba.core.runtime import rtsys


@contextmanager
def quick_loading() -> Iterator[None]:
    """Before it reads its cache, numba imports all that it could compile, with `scipy.linalg`.

    That is a quarter of a short command's time. Our cached code needs only numba's runtime, and
    whatever does have to be compiled makes those imports itself.
    """
    usual = Cache.load_overload

    def load(cache: Cache, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        context.refresh = lambda: None  # numba holds its compiler's lock meanwhile
        try:
            return usual(cache, signature, context)
        finally:
            del context.refresh

    Cache.load_overload = load  # type: ignore[method-assign]
    try:
        yield
    finally:
        Cache.load_overload = usual  # type: ignore[method-assign]
