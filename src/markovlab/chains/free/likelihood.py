"""The likelihood of a chain whose transition probabilities are all free.

Its cells are the windows seen in any of the data. In each context, the working parameters are the
log-odds of its other cells against its first.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from markovlab.chains.chain import Chain
from markovlab.chains.counts import Sequences, cell_names, find, spell, word_names
from markovlab.chains.free.result import ChainFit
from markovlab.chains.free.shuffle import Strata
from markovlab.chains.free.urns import is_restless, urn_null
from markovlab.chains.support import Support, draw_contexts
from markovlab.chains.tallied import TalliedLikelihood, distinct_rows, too_short
from markovlab.core.data import Data
from markovlab.core.errors import InputError, LimitError
from markovlab.core.likelihood import Search
from markovlab.core.links import PROBABILITY, Link
from markovlab.core.optimiser import Optimum

if TYPE_CHECKING:
    from markovlab.chains.free.model import MarkovChain

NEVER = 1e-20  # stands for a count or probability of zero, whose log-odds are not finite
MOST_CLIMBED = 1000  # parameters, where no closed form serves and matrices of their square are made
ENOUGH = 10  # in every cell, for chi-square


class FreeLikelihood(TalliedLikelihood):
    closed_form = True
    shuffle_note = (
        "Null statistics come from dealing the observed transitions out among the samples again, "
        "which stays valid where counts are sparse."
    )

    def __init__(
        self, model: MarkovChain, data: Data, sequences: Sequences, support: Support | None = None
    ) -> None:
        self.model, self.data, self.sequences = model, data, sequences
        self.width = model.order + 1
        self.from_stationary = False  # a template has no real openings to keep
        keys, counts = sequences.count(self.width)
        if support is None:
            if not len(keys):
                raise too_short(self.width)
            support = Support(keys, sequences.size, model.order, self.openings(sequences))
        else:
            counts = _recolumn(counts, find(support.keys, keys), len(support.keys))
        self.support, self.counts, self.observed = support, counts, counts.sum(axis=1)
        self.free = np.ones(len(support.keys), bool)
        self.free[support.first] = False

    def openings(self, sequences: Sequences) -> np.ndarray:
        """The context with which each unbroken run begins."""
        return sequences.keys_at(sequences.runs(self.width)[0], self.model.order)

    @property
    def size(self) -> int:
        return len(self.support.keys) - len(self.support.first)

    @cached_property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        cells = cell_names(self.support.keys[self.free], self.sequences.symbols, self.model.order)
        return tuple(f"odds[{name}]" for name in cells)

    def groups(self) -> dict[str, np.ndarray]:
        groups = dict.fromkeys(["all", "transitions"], np.ones(self.size, bool))
        if self.size <= MOST_CLIMBED:
            source = self.support.source[self.free]
            names = word_names(self.support.contexts, self.sequences.symbols, self.model.order)
            groups |= {f"after[{names[c]}]": source == c for c in np.unique(source)}
        return groups

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        """(batch, cells)."""
        odds = np.zeros((len(theta), len(self.free)))
        odds[:, self.free] = theta
        odds -= np.maximum.reduceat(odds, self.support.first, axis=1)[:, self.support.source]
        return self.support.shares(np.exp(np.maximum(odds, -700)))

    def log_odds(self, weights: np.ndarray) -> np.ndarray:
        """Theta from counts or probabilities of the cells."""
        logs = np.log(np.maximum(weights, NEVER))
        return (logs - logs[..., self.support.first[self.support.source]])[..., self.free]

    def evaluate(self, theta: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, probabilities = self.totals(units), self.probabilities(theta)
        expected = self.support.sums(counts)[:, self.support.source] * probabilities
        return (counts * np.log(probabilities)).sum(axis=1), (counts - expected)[:, self.free]

    def climb(self, theta: np.ndarray, units: np.ndarray, **_: Any) -> Optimum:
        counts = self.totals(units)
        value = self.support.best_loglik(counts)
        return Optimum(self._best(counts), value, np.ones(len(units), bool))

    def tied_maximum(self, tied: np.ndarray, samples: Sequence[np.ndarray]) -> Optimum | None:
        """The joint fit with whole contexts tied: there, every sample gets the pooled shares."""
        if (chosen := self._whole_contexts(tied)) is None:
            return None
        counts = np.stack([self.totals(units) for units in samples])
        weights = np.where(chosen[self.support.source], counts.sum(axis=0), counts)
        value = xlogy(counts, self.support.shares(weights)).sum(axis=(0, 2))
        return Optimum(np.hstack(list(self._best(weights))), value, np.ones(len(value), bool))

    def starts(self, individuals: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        self.require_windows(individuals)
        return np.zeros((count, self.size))

    def working(self, law: Any) -> np.ndarray:
        if not hasattr(law, "probabilities_of"):
            raise InputError(f"A law of {law.model!r} cannot be a start for {self.model!r}.")
        codes = spell(self.support.keys, self.support.size, self.width)
        return self.log_odds(law.probabilities_of(codes, self.sequences.symbols))

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        self._require_few()
        visits = self.support.sums(self.counts.sum(axis=0)) / self.observed.sum()
        return np.broadcast_to(0.25 * visits[self.support.source[self.free]], theta.shape)

    def information(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        self._require_few()
        source, p = self.support.source[self.free], self.probabilities(theta)[:, self.free]
        expected = self.support.sums(self.totals(units))[:, source] * p
        return expected[..., None] * (np.eye(self.size) - (source[:, None] == source) * p[:, None])

    def inside(self, theta: np.ndarray) -> np.ndarray:
        return self.log_odds(np.maximum(self.probabilities(theta), 1e-3))

    def on_boundary(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        zero = self.probabilities(theta) < 1e-9
        return (zero | zero[:, self.support.first[self.support.source]])[:, self.free]

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        self._require_few()
        points, which = distinct_rows(theta)
        support, probabilities = self.support, self.probabilities(points)
        if support.size**self.width > 100 * MOST_CLIMBED:
            raise LimitError(f"A restriction can refer to {100 * MOST_CLIMBED:,} cells at most.")
        transitions = np.zeros((support.size**self.width, len(points)))
        transitions[support.keys] = probabilities.T
        return {
            "transitions": transitions.reshape(*(support.size,) * self.width, -1)[..., which],
            "stationary": support.symbol_law(probabilities)[which].T,
        }

    def quantities(self, theta: np.ndarray) -> dict[str, tuple[np.ndarray, Link]]:
        self._require_few()
        probabilities = self.probabilities(theta)
        cells = cell_names(self.support.keys, self.sequences.symbols, self.model.order)
        names = [f"p[{name}]" for name in cells]
        names += [f"stationary[{symbol}]" for symbol in self.sequences.symbols]
        values = np.hstack([probabilities, self.support.symbol_law(probabilities)]).T
        return {name: (value, PROBABILITY) for name, value in zip(names, values, strict=True)}

    def degrees(self, tied: np.ndarray, samples: Sequence[np.ndarray]) -> np.ndarray:
        """In each context: (samples that visit it - 1) x (symbols seen after it - 1)."""
        visitors = np.zeros((len(samples[0]), len(self.support.first)), int)
        seen = np.zeros((len(samples[0]), len(self.support.keys)), bool)
        for units in samples:
            counts = self.totals(units)
            visitors += self.support.sums(counts) > 0
            seen |= counts > 0
        symbols = self.support.sums(seen.astype(int))
        odds = np.minimum(symbols - 1, self._per_context(tied))
        return (np.maximum(visitors - 1, 0) * odds).sum(axis=1)

    def is_large(self, theta: np.ndarray, individuals: np.ndarray) -> bool:
        cells = self.support.size**self.width
        if len(self.support.keys) < cells:
            return False
        # The bias of the statistic adds up over cells, faster than its spread does.
        counts = self.totals(individuals[None])
        return bool(counts.sum() >= 1000 and counts.min() >= max(ENOUGH, cells**0.5))

    def shuffled_null(
        self, tied: np.ndarray, samples: Sequence[np.ndarray], draws: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Null statistics, if the hypothesis ties whole contexts."""
        if (chosen := self._whole_contexts(tied)) is None:
            return None
        counts = np.concatenate([self.totals(individuals[None]) for individuals in samples])
        support = self.support
        sample, cell = np.nonzero(counts * chosen[support.source])
        if not len(cell):
            return np.zeros(draws)
        if is_restless(support, counts):
            return Strata(support.source[cell], sample, cell, counts[sample, cell]).null(draws, rng)
        runs = []
        for individuals in samples:
            sequences = self.sequences.take(individuals)
            starts, stops = sequences.runs(self.width)
            contexts = find(support.contexts, self.openings(sequences))
            runs.append(np.column_stack([contexts, stops - starts - self.model.order]))
        return urn_null(support, counts, runs, chosen, draws, rng)

    def simulate(
        self, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
    ) -> Data:
        """Each unbroken run keeps its first context, on which the likelihood is conditional."""
        sequences = self.sequences.take(individuals)
        starts, stops = sequences.runs(self.width)
        points, which = distinct_rows(theta)
        probabilities, rows = self.probabilities(points), which[sequences.owners(starts)]
        if self.from_stationary:
            contexts = draw_contexts(self.support.context_law(probabilities), rows, rng)
        else:
            contexts = find(self.support.contexts, self.openings(sequences))
        codes, runs = sequences.codes.copy(), np.column_stack([starts, stops, contexts, rows])
        self.support.walk(codes, runs, probabilities, rng, mark_dead_ends=True)
        return sequences.holding(codes)

    def rebind(self, data: Data) -> FreeLikelihood:
        sequences = Sequences.of(data, self.sequences.symbols)
        return FreeLikelihood(self.model, data, sequences, self.support)

    def result(self, search: Search, individuals: np.ndarray) -> ChainFit:
        """The fit at `search.theta`, which a hypothesis may have restricted."""
        counts = self.totals(individuals[None])[0]
        probabilities, own = self.probabilities(search.theta[None])[0], self.support.shares(counts)
        kept = seen = counts > 0
        if np.allclose(probabilities[seen], own[seen], rtol=1e-12, atol=0):
            probabilities = own  # exact, and with nothing borrowed from other samples
        else:
            kept = seen | (probabilities > 1e-15)
        sequences = self.sequences.take(individuals)
        keys, openings = self.support.keys[kept], self.openings(sequences)
        chain = Chain(self.model, sequences.symbols, keys, probabilities[kept], openings)
        if kept.all() and sequences.layout is self.sequences.layout:
            return ChainFit(chain, search.loglik, self)
        data = self.data.take(individuals)
        return ChainFit(
            chain, search.loglik, FreeLikelihood(self.model, data, sequences, chain.support)
        )

    def _best(self, counts: np.ndarray) -> np.ndarray:
        """Theta at the shares. A context never visited keeps the shares of all the data."""
        visited = (self.support.sums(counts) > 0)[..., self.support.source]
        return self.log_odds(np.where(visited, counts, self.counts.sum(axis=0)))

    def _per_context(self, mask: np.ndarray) -> np.ndarray:
        return np.bincount(self.support.source[self.free][mask], minlength=len(self.support.first))

    def _whole_contexts(self, tied: np.ndarray) -> np.ndarray | None:
        """The contexts with no parameter left untied; None if some context is tied only in part."""
        whole = self._per_context(~tied) == 0
        return None if self._per_context(tied)[~whole].any() else whole

    def _require_few(self) -> None:
        if self.size > MOST_CLIMBED:
            raise LimitError(
                f"The chain has {self.size:,} parameters. Past {MOST_CLIMBED:,}, only fits and "
                'the test of equal="all" are available.'
            )


def _recolumn(counts: csr_array, columns: np.ndarray, width: int) -> csr_array:
    """The counts moved to other columns; those sent to -1 are dropped."""
    entries = counts.tocoo()
    kept = columns[entries.col] >= 0
    places = entries.row[kept], columns[entries.col[kept]]
    return csr_array((entries.data[kept], places), (counts.shape[0], width))
