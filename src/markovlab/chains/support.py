"""The transitions that a chain can make, as a graph: contexts are nodes and windows are edges."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from markovlab.chains.counts import find
from markovlab.chains.laws import closed_classes
from markovlab.core.errors import LimitError

SOLVED_DIRECTLY = 2048  # contexts; the stationary law of more is found by iteration
ONE = np.uint64(1)


@dataclass(frozen=True, eq=False)
class Support:
    """Windows of `order` + 1 symbols, here called cells. Arrays over cells have them last.

    A context that only ever ended a sequence is a dead end: nothing is known to follow it. The
    chain goes on from there as a new sequence would, from one of the contexts in `openings`.
    """

    keys: np.ndarray
    size: int
    order: int
    openings: np.ndarray

    @classmethod
    def full(cls, size: int, order: int) -> Support:
        return cls(np.arange(size ** (order + 1)), size, order, np.zeros(1, np.int64))

    @cached_property
    def first(self) -> np.ndarray:
        """The first cell of each context."""
        return np.flatnonzero(np.diff(self.keys // self.size, prepend=-1))

    @cached_property
    def contexts(self) -> np.ndarray:
        return self.keys[self.first] // self.size

    @cached_property
    def source(self) -> np.ndarray:
        """For each cell, the index of its context."""
        return np.repeat(np.arange(len(self.first)), np.diff(self.first, append=len(self.keys)))

    @cached_property
    def target(self) -> np.ndarray:
        """For each cell, the index of the context that it leads to; -1 for a dead end."""
        return find(self.contexts, self.keys % self.size**self.order)

    @cached_property
    def restart(self) -> np.ndarray:
        """The law of the context after a dead end."""
        places = np.maximum(find(self.contexts, self.openings), 0)
        return np.bincount(places, minlength=len(self.first)) / len(places)

    def sums(self, cells: np.ndarray) -> np.ndarray:
        """The total for each context."""
        return np.add.reduceat(cells, self.first, axis=-1)

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """Each cell's share of its context: the ML estimate. Zero in a context never seen."""
        totals = self.sums(counts)
        return counts / np.where(totals == 0, 1, totals)[..., self.source]

    def best_loglik(self, counts: np.ndarray) -> np.ndarray:
        return xlogy(counts, self.shares(counts)).sum(axis=-1)

    def classes(self, probabilities: np.ndarray) -> np.ndarray:
        """The `closed_classes` of the contexts. The stationary law is unique if there is one."""
        return closed_classes(self._moves(probabilities) > 0)

    def context_law(self, probabilities: np.ndarray) -> np.ndarray:
        """The stationary law of the contexts, for each row of probabilities."""
        n = len(self.first)
        if n > SOLVED_DIRECTLY:
            return np.stack([self._iterate(row) for row in probabilities])
        laws = []
        for rows in np.array_split(probabilities, -(-len(probabilities) // (1 + 2**16 // n**2))):
            moves = (self._by_move @ rows.T).T.reshape(-1, n, n + 1)
            # The leak gives a law also to a reducible chain, which a restricted fit can meet.
            system = (1 + 1e-14) * np.eye(n) + 1 - moves[..., :n] - moves[..., n:] * self.restart
            laws.append(np.linalg.solve(system.swapaxes(1, 2), np.ones(n)))
        return np.maximum(np.concatenate(laws), 0)

    def symbol_law(self, probabilities: np.ndarray) -> np.ndarray:
        """The stationary law of one symbol, for each row of probabilities."""
        flow = self.context_law(probabilities)[:, self.source] * probabilities
        return (self._by_symbol @ flow.T).T

    def walk(
        self,
        codes: np.ndarray,
        runs: np.ndarray,
        probabilities: np.ndarray,
        rng: np.random.Generator,
        mark_dead_ends: bool = False,
    ) -> None:
        """Simulate into `codes`. A run is: start, stop, first context, row of probabilities.

        With `mark_dead_ends`, a missing symbol keeps the jump after one from being counted.
        """
        _walk(
            codes, runs, np.append(self.first, len(self.keys)), self.target, self.keys,
            np.ascontiguousarray(probabilities), np.cumsum(self.restart), self.size, self.order,
            mark_dead_ends, rng,
        )  # fmt: skip

    @cached_property
    def _by_move(self) -> csr_array:
        n = len(self.first)
        return adder(self.source * (n + 1) + self.target % (n + 1), n * (n + 1))

    @cached_property
    def _by_symbol(self) -> csr_array:
        return adder(self.keys % self.size, self.size)

    def _moves(self, probabilities: np.ndarray) -> csr_array:
        """The transition matrix of the contexts, with one more node through which dead ends go."""
        n = len(self.first)
        rows = np.concatenate([self.source, np.full(n, n)])
        columns = np.concatenate([self.target % (n + 1), np.arange(n)])
        return csr_array((np.append(probabilities, self.restart), (rows, columns)), (n + 1, n + 1))

    def _iterate(self, probabilities: np.ndarray) -> np.ndarray:
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import spsolve

        moves = self._moves(probabilities).T.tocsr()
        n = moves.shape[0]
        law = np.full(n, 1 / n)
        if len(self.keys) - n < SOLVED_DIRECTLY:
            # With few forks the chain mixes slowly, but its matrix factorises with little fill.
            law = spsolve(((1 + 1e-13) * eye_array(n) - moves).tocsc(), law)
            return law[:-1] / law[:-1].sum()
        for _ in range(20_000):
            change = (moves @ law - law) * 0.9  # pausing now and then breaks any period
            law += change
            if np.abs(change).sum() < 1e-11:
                return law[:-1] / law[:-1].sum()
        raise LimitError(
            f"The chain of {n - 1:,} contexts mixes too slowly for its stationary law."
        )


def adder(places: np.ndarray, size: int) -> csr_array:
    """The matrix that adds each cell to its place."""
    cells = np.arange(len(places))
    return csr_array((np.ones(len(cells)), (places, cells)), (size, len(cells)))


def draw_contexts(laws: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One context from each of these rows of `laws`."""
    contexts = laws.shape[1]
    cumulative = np.cumsum(laws / laws.sum(axis=1, keepdims=True))
    drawn = np.searchsorted(cumulative, rows + rng.random(len(rows)), side="right")
    return np.clip(drawn - rows * contexts, 0, contexts - 1)


@numba.njit(cache=True, nogil=True)
def _walk(
    codes: np.ndarray,
    runs: np.ndarray,
    first: np.ndarray,
    target: np.ndarray,
    keys: np.ndarray,
    probabilities: np.ndarray,
    restart: np.ndarray,
    size: int,
    order: int,
    mark_dead_ends: bool,
    rng: np.random.Generator,
) -> None:
    symbol = keys % size
    for run in range(len(runs)):
        t, stop, context, row = runs[run]
        law = probabilities[row]
        while t < stop:
            if context < 0:
                context = min(np.searchsorted(restart, rng.random(), side="right"), len(first) - 2)
            key = keys[first[context]] // size
            for lag in range(order - 1, -1, -1):
                if t + lag < stop:
                    codes[t + lag] = key % size
                key //= size
            t += order
            while t < stop and context >= 0:
                # Unsigned indices spare a test for negative ones, in a loop bound by latency.
                here = np.uint64(context)
                left, cell = rng.random(), np.uint64(first[here])
                for other in range(cell, np.uint64(first[here + ONE]) - ONE):
                    left -= law[other]
                    cell += np.uint64(left >= 0)  # adding is faster than a branch on a coin toss
                codes[t] = symbol[cell]
                t, context = t + 1, target[cell]
            if mark_dead_ends and t < stop:
                codes[t] = -1
                t += 1
