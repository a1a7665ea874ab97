"""The Markov chain of a given order, with a free probability for every transition."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovlab.chains.chain import Chain
from markovlab.chains.counts import Sequences, check_width, place_values, word_names
from markovlab.chains.free.likelihood import FreeLikelihood
from markovlab.chains.free.result import ChainFit
from markovlab.chains.parametric.family import SUM_TOLERANCE
from markovlab.chains.support import Support
from markovlab.chains.symbols import Symbols, as_symbols, read_sequences
from markovlab.core.data import Data
from markovlab.core.errors import FitError, InputError, require_count, unknown
from markovlab.core.inputs import VALUE


@dataclass(frozen=True, init=False)
class MarkovChain:
    """Each symbol depends on the `order` symbols before it.

    symbols: the alphabet, in the order to report it. By default, the symbols that occur.
    missing: symbols that stand for an unknown one, such as "N". None, NaN and "" always do.
    forbidden: runs of symbols that cannot occur (structural zeros), such as [("short", "short")].
    """

    order: int
    symbols: Symbols | None
    missing: Symbols
    forbidden: tuple[Symbols, ...]

    def __init__(
        self,
        order: int = 1,
        symbols: Iterable[Any] | None = None,
        missing: Iterable[Any] = (),
        forbidden: Iterable[Iterable[Any]] = (),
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
        absent = as_symbols([missing] if np.isscalar(missing) else missing, "`missing`")
        vars(self).update(order=order, symbols=alphabet, missing=absent, forbidden=words)

    def fit(self, data: Any) -> ChainFit:
        """Maximum likelihood, given the first `order` symbols of each unbroken run.

        data: one sequence (a string, list, array or Series), a list or dict with one for each
        individual, or a tidy table.
        """
        likelihood = self.bind(self.read(data))
        known = getattr(likelihood.data.columns[VALUE], "categories", ())
        if max(likelihood.support.size, len(known)) == 1:
            raise FitError(
                f"The sequence is constant: every symbol is {likelihood.sequences.symbols[0]!r}. "
                "To fit it anyway, name the possible symbols in `symbols=`."
            )
        everyone = np.arange(likelihood.data.individuals)
        return likelihood.result(likelihood.search(everyone, np.random.default_rng(0)), everyone)

    def at(self, transitions: ArrayLike) -> Chain:
        """The chain with these probabilities, of shape (symbols,) * (order + 1), oldest first."""
        table = np.asarray(transitions, float)
        size = len(self.symbols) if self.symbols else table.shape[-1] if table.ndim else 0
        shape = (size,) * (self.order + 1)
        if table.shape not in (shape, (size**self.order, size)):
            raise InputError(
                f"A chain of order {self.order} on {size} symbols needs transitions of shape "
                f"{shape}, not {table.shape}."
            )
        symbols, kernel = self.symbols or tuple(range(size)), table.reshape(-1, size)
        proper = (kernel >= 0).all(axis=1) & (np.abs(kernel.sum(axis=1) - 1) <= SUM_TOLERANCE)
        if not proper.all():
            context = np.flatnonzero(~proper)[:1]
            raise InputError(
                "Transition probabilities must not be negative and must sum to one, but after "
                f"{word_names(context, symbols, self.order)[0]!r} they are {kernel[context[0]]}."
            )
        keys = np.flatnonzero(kernel)
        barred = word_names(keys[self.forbids(keys, symbols)][:1], symbols, self.order + 1)
        if barred:
            raise InputError(f"The run {barred[0]!r} is forbidden, but its probability is not 0.")
        return Chain(self, symbols, keys, kernel.flat[keys], np.zeros(1, np.int64))

    def read(self, data: Any) -> Data:
        return read_sequences(data)

    def bind(self, data: Data) -> FreeLikelihood:
        sequences = Sequences.of(data, self.symbols, self.missing)
        likelihood = FreeLikelihood(self, data, sequences)
        for word in self.forbidden:
            if _key(word, sequences.symbols) in sequences.count(len(word)).keys:
                raise InputError(f"The run {word!r} is forbidden, but it occurs in the data.")
        return likelihood

    def template(self, blank: Sequences, support: Support) -> FreeLikelihood:
        """A likelihood that serves only to simulate, from the stationary law."""
        likelihood = FreeLikelihood(self, blank.holding(blank.codes), blank, support)
        likelihood.from_stationary = True
        return likelihood

    def forbids(self, keys: np.ndarray, symbols: Symbols) -> np.ndarray:
        """Which of these transitions would complete a forbidden run."""
        barred = np.zeros(keys.shape, bool)
        for word in self.forbidden:
            barred |= keys % len(symbols) ** len(word) == _key(word, symbols)
        return barred


def _key(word: Symbols, symbols: Symbols) -> int:
    for symbol in word:
        if symbol not in symbols:
            raise unknown("symbol in `forbidden`", symbol, symbols)
    return int([symbols.index(symbol) for symbol in word] @ place_values(len(symbols), len(word)))
