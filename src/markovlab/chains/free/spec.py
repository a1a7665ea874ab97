"""What defines a free chain: its order, its symbols and its structural zeros."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from markovlab.chains.counts import check_width, place_values
from markovlab.chains.symbols import Symbols, as_missing, as_symbols, read_sequences
from markovlab.core.data import Data
from markovlab.core.errors import InputError, require_count, unknown
from markovlab.core.inputs import DataLike


@dataclass(frozen=True, init=False)
class ChainSpec:
    """The settings of a `MarkovChain`, which describes them."""

    order: int
    symbols: Symbols | None
    missing: Symbols
    forbidden: tuple[Symbols, ...]

    def __init__(
        self,
        order: int = 1,
        symbols: Iterable[Hashable] | None = None,
        missing: Iterable[Hashable] | float = (),
        forbidden: Iterable[Iterable[Hashable]] = (),
    ) -> None:
        order = require_count("order", order, 0)
        alphabet = None if symbols is None else as_symbols(symbols, "`symbols`")
        check_width(len(alphabet or "ab"), order + 1)
        words = tuple(tuple(word) for word in forbidden)
        for word in words:
            if not 1 <= len(word) <= order + 1:
                raise InputError(
                    f"A chain of order {order} can forbid runs of 1 to {order + 1} symbols, but "
                    f"{word!r} has {len(word)}. Give a list of runs, each a tuple of symbols."
                )
        absent = as_missing(missing)
        vars(self).update(order=order, symbols=alphabet, missing=absent, forbidden=words)

    def read(self, data: DataLike) -> Data:
        return read_sequences(data)

    def forbids(self, keys: np.ndarray, symbols: Symbols) -> np.ndarray:
        """Which of these transitions would complete a forbidden run."""
        barred = np.zeros(keys.shape, bool)
        for word in self.forbidden:
            barred |= keys % len(symbols) ** len(word) == forbidden_key(word, symbols)
        return barred


def forbidden_key(word: Symbols, symbols: Symbols) -> int:
    for symbol in word:
        if symbol not in symbols:
            raise unknown("symbol in `forbidden`", symbol, symbols)
    return int([symbols.index(symbol) for symbol in word] @ place_values(len(symbols), len(word)))
