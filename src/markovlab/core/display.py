"""Results that print well in a terminal and in a notebook, from one description."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from html import escape
from textwrap import fill
from typing import ClassVar

import pandas as pd

from markovlab.core.errors import InputError

FEW_SAMPLES = 6  # whose fits are described one by one


class Displayed(ABC):
    @abstractmethod
    def describe(self) -> list[str | pd.DataFrame]:
        """Paragraphs and tables, the most important first."""

    def __repr__(self) -> str:
        return "\n\n".join(
            fill(part, 100) if isinstance(part, str) else part.to_string(float_format=_number)
            for part in self.describe()
        )

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<p>{escape(part)}</p>"
            if isinstance(part, str)
            else part.to_html(float_format=_number)
            for part in self.describe()
        )


class Result(Displayed):
    """A result that can be saved. Users' files hold these names: add to them, but rename none."""

    kind: ClassVar[str]  # such as "hmm fit"
    stored: ClassVar[tuple[str, ...]]  # attributes, and methods that need no argument

    def to_dict(self) -> dict[str, object]:
        """The public attributes, with the tables of `summary` and the like at the 95% level."""
        found = {}
        for name in filter(self._affordable, self.stored):
            with suppress(InputError):  # such as the stationary law of a chain that has several
                value = getattr(self, name)
                found[name] = value() if callable(value) else value
        return found

    def _affordable(self, name: str) -> bool:
        """False for a table that would be too large to compute unasked."""
        return True


def _number(value: float) -> str:
    return f"{value:.4g}"


def number(value: float, digits: int = 4, zeros: bool = False) -> str:
    """A number as a journal prints it: so many digits, with any final `zeros` among them.

    Examples
    --------
    >>> number(120000.0), number(1 / 3), number(-0.00002), number(2.0, 3, zeros=True)
    ('120,000', '0.3333', '−0.00002', '2.00')
    """
    size = abs(float(f"{value:.{digits}g}"))
    if size and not 1e-7 <= size < 1e12:
        return f"{value:.{digits}g}".replace("-", "−")
    places = max(digits - 1 - math.floor(math.log10(size)), 0) if size else 0
    text = f"{value + 0.0:,.{places if size < 1000 else 0}f}".replace("-", "−")
    return text if zeros or "." not in text else text.rstrip("0").rstrip(".")
