"""Runs the recursions over series of any number and length.

Long series are cut into pieces, so that one series fills all the lanes and memory stays small.
The laws at the cuts are exact: they come from the product of the matrices around each cut, taken
far enough for it to have forgotten where it began, or over the whole piece if it never does.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from markovlab.core.data import Data, offsets, ranges
from markovlab.core.stationary import stationary_gradient, stationary_laws
from markovlab.hmm.engine.recursions import sweep
from markovlab.hmm.transitions.logits import softmax, stacked

PIECE = 2048
STRIP = 32  # each stretch has a whole number of strips in the arrays that are indexed by slot
WINDOWS = (32, 96, 384, PIECE)
FORGOTTEN = 1e-11  # relative
NONE = np.empty((0, 0))
START, LENGTH, MEMBER, SLOT = range(4)


@dataclass(frozen=True)
class Plan:
    """The stretches of one batch, in the order of their members, series and rows."""

    stretches: np.ndarray  # (tasks, 4), as `sweep` takes them
    pieces: np.ndarray  # (tasks,)
    order: np.ndarray
    slots: int


@dataclass(frozen=True)
class Densities:
    """The log-density of row t in state j is `natural[:, j] . statistics[:, t] + extra[j, t]`."""

    natural: np.ndarray  # (k, states, batch)
    extra: np.ndarray  # (states, slots), or empty


@dataclass(frozen=True)
class Pass:
    """Each member's log-likelihood, and its derivatives."""

    loglik: np.ndarray  # (batch,)
    by_natural: np.ndarray  # (k, states, batch)
    by_odds: np.ndarray  # (states, states, terms, batch)
    posterior: np.ndarray  # (states, slots), or empty. It is the derivative by `extra`


class Engine:
    """The series in pieces, with room for each row's `statistics` and `covariates`."""

    def __init__(self, data: Data, statistics: int, covariates: int) -> None:
        self.rows, self._split = np.empty((statistics + covariates, data.rows)), statistics
        counts = -(-np.diff(data.bounds) // PIECE)
        place = ranges(np.zeros_like(counts), counts)
        self.start = np.repeat(data.bounds[:-1], counts) + PIECE * place
        self.length = np.diff(self.start, append=data.rows)
        self.opens = place == 0
        self.cut = not self.opens.all()
        self.first_piece = offsets(counts)[data.first_segment]
        self.rank = np.argsort(np.argsort(-self.length, kind="stable"), kind="stable")
        self.strips = -(-self.length // STRIP)
        self.first_strip = offsets(self.strips)

    @property
    def statistics(self) -> np.ndarray:
        return self.rows[: self._split]

    @property
    def covariates(self) -> np.ndarray:
        return self.rows[self._split :]

    def plan(self, indices: np.ndarray) -> Plan:
        indices = np.array(indices, dtype=np.int64, order="C")
        stretches, pieces, slots = _stretches(indices, self.first_piece, self.start, self.length)
        return Plan(stretches, pieces, self.rank[pieces].argsort(kind="stable"), slots)

    def row_slots(self) -> np.ndarray:
        """The slot of each row, in the plan of one member that holds every individual."""
        return ranges(self.first_strip[:-1] * STRIP, self.length)

    def strips_of(self, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
        """For each strip of a plan's slots: the strip of the data that it is, and its member."""
        counts = self.strips[plan.pieces]
        strips = ranges(self.first_strip[plan.pieces], counts)
        return strips, np.repeat(plan.stretches[:, MEMBER], counts)

    def run(
        self,
        plan: Plan,
        densities: Densities,
        moves: np.ndarray,
        backward: bool = True,
        smooth: bool = False,
    ) -> Pass:
        """Each series starts from the stationary law. `moves` is as `sweep` takes it.

        Derivatives need the `backward` recursion, and `smooth` also keeps the posterior.
        """
        natural, extra = densities.natural, densities.extra
        posterior = np.zeros((len(moves), plan.slots)) if smooth else NONE
        stretches, batch = plan.stretches, natural.shape[2]
        member, opens = stretches[:, MEMBER], self.opens[plan.pieces]
        if len(self.covariates):
            # Each series has its own: the stationary law of the matrix in its first row.
            first = self.covariates[:, stretches[opens, START]]
            matrices = softmax((moves[..., member[opens]] * first).sum(axis=2))
            head = np.cumsum(opens) - 1
        else:
            matrices, head = moves[:, :, 0], member
        matrices = stacked(matrices)
        laws = stationary_laws(matrices)
        entry = laws.take(head, axis=0)
        beyond = np.ones_like(entry) if backward else NONE
        if self.cut:
            later = np.flatnonzero(~opens)
            ends = self._transfer(stretches[later - 1], densities, moves, from_end=True)
            _carry_forward(entry, later, *ends)
            if backward:
                starts = self._transfer(stretches[later], densities, moves, from_end=False)
                _carry_back(beyond, later, *starts)
        loglik, by_natural, by_odds = sweep(
            self.rows, extra, stretches, plan.order, natural, moves, entry, beyond, posterior
        )
        if backward:
            payoff = _sum_by(beyond, head, opens, len(laws))
            by_start = stationary_gradient(matrices, laws, payoff).transpose(1, 2, 0)[:, :, None]
            if len(self.covariates):
                firsts = np.searchsorted(member[opens], np.arange(batch))
                by_start = np.add.reduceat(by_start * first, firsts, axis=3)
            by_odds += by_start
        return Pass(np.bincount(member, loglik, batch), by_natural, by_odds, posterior)

    def _transfer(
        self, stretches: np.ndarray, densities: Densities, moves: np.ndarray, from_end: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """From each state before one end of a stretch: the law after it, and the log-likelihood."""
        states, natural, extra = len(moves), densities.natural, densities.extra
        laws, logs = np.empty((len(stretches), states, states)), np.empty((len(stretches), states))
        open_ = np.arange(len(stretches))
        for width in WINDOWS:
            windows = stretches[open_]
            spare = np.maximum(windows[:, LENGTH] - width, 0)
            windows[:, LENGTH] -= spare
            if from_end:
                windows[:, [START, SLOT]] += spare[:, None]
            windows = np.repeat(windows, states, axis=0)
            order = np.argsort(-windows[:, LENGTH], kind="stable")
            entry = np.tile(np.eye(states), (len(open_), 1))
            found = sweep(self.rows, extra, windows, order, natural, moves, entry, NONE, NONE)[0]
            logs[open_] = found.reshape(-1, states)
            laws[open_] = after = entry.reshape(-1, states, states)
            remembers = (np.abs(after - after[:, :1]) > FORGOTTEN * after).any(axis=(1, 2))
            open_ = open_[remembers & (spare > 0)]
            if len(open_) == 0:
                break
        return laws, np.exp(logs - logs.max(axis=1, keepdims=True))


@njit(cache=True, nogil=True)
def _stretches(
    indices: np.ndarray, first_piece: np.ndarray, start: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    tasks = 0
    for individual in indices.flat:
        if individual >= 0:
            tasks += first_piece[individual + 1] - first_piece[individual]
    stretches, pieces = np.empty((tasks, 4), dtype=np.int64), np.empty(tasks, dtype=np.int64)
    task = slot = 0
    for member in range(len(indices)):
        for individual in indices[member]:
            if individual < 0:
                continue
            for piece in range(first_piece[individual], first_piece[individual + 1]):
                stretches[task, START], stretches[task, LENGTH] = start[piece], length[piece]
                stretches[task, MEMBER], stretches[task, SLOT] = member, slot
                pieces[task] = piece
                slot += (length[piece] + STRIP - 1) // STRIP * STRIP
                task += 1
    return stretches, pieces, slot


@njit(cache=True, nogil=True)
def _sum_by(values: np.ndarray, group: np.ndarray, wanted: np.ndarray, groups: int) -> np.ndarray:
    sums = np.zeros((groups, values.shape[1]))
    for k in range(len(values)):
        for j in range(values.shape[1] if wanted[k] else 0):
            sums[group[k], j] += values[k, j]
    return sums


@njit(cache=True, nogil=True, error_model="numpy")
def _carry_forward(
    entry: np.ndarray, later: np.ndarray, laws: np.ndarray, weights: np.ndarray
) -> None:
    states = entry.shape[1]
    for k, task in enumerate(later):
        total = 0.0
        for i in range(states):
            total += entry[task - 1, i] * weights[k, i]
        for j in range(states):
            value = 0.0
            for i in range(states):
                value += entry[task - 1, i] * weights[k, i] * laws[k, i, j]
            entry[task, j] = value / total


@njit(cache=True, nogil=True, error_model="numpy")
def _carry_back(
    beyond: np.ndarray, later: np.ndarray, laws: np.ndarray, weights: np.ndarray
) -> None:
    states = beyond.shape[1]
    for k in range(len(later) - 1, -1, -1):
        task, total = later[k], 0.0
        for i in range(states):
            value = 0.0
            for j in range(states):
                value += laws[k, i, j] * beyond[task, j]
            beyond[task - 1, i] = weights[k, i] * value
            total += beyond[task - 1, i]
        for i in range(states):
            beyond[task - 1, i] /= total
