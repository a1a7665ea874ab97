"""The errors that users see. Each message names its cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message says which, and why.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(2, ml.Normal()).fit([])
    Traceback (most recent call last):
    markovlab.core.errors.InputError: The series is empty.
    """


class FitError(InputError):
    """The model has no proper maximum on these data.

    Examples
    --------
    >>> import markovlab as ml
    >>> try:  # each state shrinks onto one value
    ...     ml.HMM(2, ml.Normal()).fit([1.0] * 20 + [5.0] * 20)
    ... except ml.FitError:
    ...     print("no maximum")
    no maximum
    """


class LimitError(InputError):
    """The job is past a stated limit of size.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.compare(ml.MarkovChain(), "abba", "baab", draws=10**8)
    Traceback (most recent call last):
    markovlab.core.errors.LimitError: The limit is 10,000,000 draws, not 100,000,000.
    """


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the place, such as "Sample 2", before the message of an error in the input."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the choices, with the likeliest intended one."""
    known = [str(choice) for choice in choices]
    close = get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} The choices are: {listing(known, 30)}.")


def require_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"The {name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items as text, and how many more there are."""
    items = list(items)
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
