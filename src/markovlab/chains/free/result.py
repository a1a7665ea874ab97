"""The fit of a `MarkovChain`: estimates, intervals and information criteria."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, find
from scipy.special import ndtri, stdtrit

from markovlab.chains.chain import Chain
from markovlab.chains.counts import cell_names
from markovlab.chains.support import Support
from markovlab.chains.symbols import Symbols
from markovlab.core.derivatives import jacobian
from markovlab.core.display import Displayed
from markovlab.core.errors import LimitError
from markovlab.core.selection import aic, bic
from markovlab.inference.intervals import require_level

if TYPE_CHECKING:
    from markovlab.chains.free.likelihood import FreeLikelihood
    from markovlab.chains.free.model import MarkovChain

# Past this share of transitions seen just once, which is the Good-Turing chance that the next one
# is new, the empty cells are taken to be empty for want of data.
SATURATED = 0.05
MOST_SUMMARISED = 10**7
MOST_FOR_STATIONARY = 300  # cells, for the stationary law to join the summary


@dataclass(frozen=True, eq=False, repr=False)
class ChainFit(Displayed):
    """`loglik` is conditional on the first `order` symbols of each unbroken run."""

    estimate: Chain
    loglik: float
    likelihood: FreeLikelihood  # of this sample alone, with the cells of the estimate

    converged = True  # the maximum has a closed form

    @property
    def theta(self) -> np.ndarray:
        return self.likelihood.log_odds(self.estimate.probabilities)

    @property
    def individuals(self) -> np.ndarray:
        return np.arange(self.likelihood.data.individuals)

    @property
    def missing(self) -> int:
        return self.likelihood.sequences.missing()

    @property
    def order(self) -> int:
        return self.estimate.model.order

    @property
    def symbols(self) -> Symbols:
        return self.estimate.symbols

    @property
    def transitions(self) -> pd.DataFrame:
        """A row for each context seen, oldest symbol first, and a column for each next symbol."""
        return self.estimate.transitions

    @property
    def counts(self) -> pd.DataFrame:
        return self.estimate.tabulate(self._counts)

    @property
    def stationary(self) -> pd.Series:
        return self.estimate.stationary

    @property
    def observations(self) -> int:
        """The transitions that were counted."""
        return int(self.likelihood.observed.sum())

    @property
    def parameters(self) -> int:
        return count_parameters(
            self.estimate.model, self.estimate.support, self.symbols, self._counts
        )

    @property
    def aic(self) -> float:
        return aic(self.loglik, self.parameters)

    @property
    def bic(self) -> float:
        return bic(self.loglik, self.parameters, self.observations)

    @property
    def notes(self) -> tuple[str, ...]:
        support, notes = self.estimate.support, []
        empty = _allowed(self.estimate.model, support, self.symbols) - len(support.keys)
        if len(self.symbols) == 1:
            notes.append(f"The sequence is constant: every symbol is {self.symbols[0]!r}.")
        if self.missing:
            notes.append(
                f"{self.missing:,} missing symbol(s): no transition is counted across one."
            )
        if is_saturated(self._counts):
            notes.append(
                "Many transitions were seen only once: the data are too few for this order."
            )
        if empty:
            notes.append(f"{empty:,} transition(s) never seen are estimated at 0, on the boundary.")
        if (support.target < 0).any():
            notes.append(
                "Some contexts occur only at the end of a run. For simulation and the stationary "
                "law, the chain goes on from them as if a new sequence began."
            )
        return tuple(notes)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Every transition out of a context seen, then the stationary law, with Wilson intervals.

        With several individuals the intervals allow for differences between them, by a jackknife.
        """
        require_level(level)
        chain, support = self.estimate, self.estimate.support
        if len(support.first) * support.size > MOST_SUMMARISED:
            raise LimitError(f"A summary can have {MOST_SUMMARISED:,} rows. Use `.transitions`.")
        keys = (support.contexts[:, None] * support.size + np.arange(support.size)).ravel()
        places = np.searchsorted(keys, support.keys)
        p, spread = np.zeros((2, len(keys)))
        p[places], spread[places] = chain.probabilities, self._jackknife_variance()
        visits = np.repeat(support.sums(self._counts), support.size)
        visitors = np.repeat((self._visits > 0).sum(axis=0), support.size)
        names = [f"p[{name}]" for name in cell_names(keys, self.symbols, self.order)]
        table = _intervals(names, p, visits, spread, visitors, level)
        barred = chain.model.forbids(keys, self.symbols)
        table.loc[barred] = [0.0, 0.0, 0.0, 0.0, "fixed"]
        if len(support.keys) > MOST_FOR_STATIONARY or not support.has_one_law(chain.probabilities):
            return table
        return pd.concat([table, self._stationary_summary(level)])

    def describe(self) -> list[str | pd.DataFrame]:
        return [
            f"Markov chain of order {self.order} on {len(self.symbols)} symbols, from "
            f"{self.observations:,} transitions. Log-likelihood {self.loglik:.3f}, "
            f"{self.parameters:,} parameters, AIC {self.aic:.1f}, BIC {self.bic:.1f}.",
            *self.estimate.head(),
            *self.notes,
        ]

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.likelihood.counts.sum(axis=0)

    @cached_property
    def _visits(self) -> csr_array:
        """(individuals, contexts)."""
        who, cell, count = find(self.likelihood.counts)
        support = self.estimate.support
        return csr_array((count, (who, support.source[cell])), (who.max() + 1, len(support.first)))

    def _jackknife_variance(self) -> np.ndarray:
        """Of each probability, from the changes when one individual is left out."""
        who, cell, count = find(self.likelihood.counts)
        support = self.estimate.support
        visits, p = support.sums(self._counts), support.shares(self._counts)

        def weight(own: np.ndarray, context: np.ndarray) -> np.ndarray:
            return 1 / np.maximum(visits[context] - own, 1) ** 2

        # The sum over individuals of weight * (count - p * own)^2, from the non-zero entries.
        entries = self._visits.tocoo()
        squares = entries.data**2.0 * weight(entries.data, entries.col)
        total = p**2 * np.bincount(entries.col, squares, len(visits))[support.source]
        own = self._visits[who, support.source[cell]]
        cross = count * (count - 2 * p[cell] * own) * weight(own, support.source[cell])
        visitors = np.maximum(np.bincount(entries.col, minlength=len(visits)), 1)[support.source]
        return np.maximum(total + np.bincount(cell, cross, len(p)), 0) * (1 - 1 / visitors)

    def _stationary_summary(self, level: float) -> pd.DataFrame:
        support, p = self.estimate.support, self.estimate.probabilities
        expected = support.sums(self._counts)[support.source] * p
        # The change in the stationary law for one more count in each cell.
        slopes = jacobian(
            lambda logs: support.symbol_law(support.shares(np.exp(logs))), np.log(p)[None]
        )[0] / np.maximum(expected, 1e-9)
        share, variance = self.stationary.to_numpy(), slopes**2 @ expected
        counts, sizes = self.likelihood.counts, self.likelihood.observed[:, None]
        influence = (counts @ slopes.T) / np.maximum(1 - sizes / sizes.sum(), 1e-12)
        visitors = np.count_nonzero(sizes)
        trials = np.where(
            variance > 0, share * (1 - share) / np.maximum(variance, 1e-300), sizes.sum()
        )
        names = [f"stationary[{symbol}]" for symbol in self.symbols]
        spread = (influence**2).sum(axis=0) * (1 - 1 / visitors)
        return _intervals(names, share, trials, spread, np.full(len(share), visitors), level)


def is_saturated(counts: np.ndarray) -> bool:
    return bool(np.count_nonzero(counts == 1) > SATURATED * counts.sum())


def count_parameters(
    model: MarkovChain, support: Support, symbols: Symbols, counts: np.ndarray
) -> int:
    """The free probabilities that are not zero; or all, out of the contexts seen, if saturated.

    Counting only those that are not zero would make a very high order look free of charge: with
    each context seen once, the fit is perfect and has no such parameter.
    """
    cells = _allowed(model, support, symbols) if is_saturated(counts) else len(support.keys)
    return cells - len(support.first)


def _allowed(model: MarkovChain, support: Support, symbols: Symbols) -> int:
    """The transitions out of the contexts seen that are not forbidden."""
    last = {symbols.index(word[-1]) for word in model.forbidden}
    barred = (model.forbids(support.contexts * support.size + code, symbols).sum() for code in last)
    return len(support.first) * support.size - int(sum(barred))


def _intervals(
    names: list[str],
    p: np.ndarray,
    trials: np.ndarray,
    spread: np.ndarray,
    visitors: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """Wilson's interval, with fewer effective trials where individuals differ (`spread`)."""
    z = ndtri((1 + level) / 2)
    t = stdtrit(np.maximum(visitors - 1, 1), (1 + level) / 2)
    binomial = np.maximum(p * (1 - p), 0)
    edge = binomial < 1e-12
    # Individuals can agree by chance, but never better than their own counts allow.
    shrink = np.maximum(
        z**2 / np.maximum(trials, 1e-9), t**2 * spread / np.where(edge, 1, binomial)
    )
    reach = np.sqrt(shrink * binomial + shrink**2 / 4)
    lower, upper = np.clip((p + shrink / 2 + np.outer([-1, 1], reach)) / (1 + shrink), 0, 1)
    note = np.where(visitors > 1, "individuals", "wilson").astype(object)
    note[edge] += ", on the boundary"
    note[trials == 0] = "context not seen"
    variance = np.maximum(binomial / np.maximum(trials, 1e-9), spread)
    columns = {
        "estimate": p,
        "se": np.where(edge | (trials == 0), np.nan, np.sqrt(variance)),
        "lower": np.minimum(lower, p),
        "upper": np.maximum(upper, p),
        "note": note,
    }
    return pd.DataFrame(columns, pd.Index(names, name="parameter"))
