"""Results that print well in a terminal and in a notebook, from one description."""

from abc import ABC, abstractmethod
from html import escape
from textwrap import fill

import pandas as pd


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


def _number(value: float) -> str:
    return f"{value:.4g}"
