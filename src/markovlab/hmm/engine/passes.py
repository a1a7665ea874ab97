"""Runs the recursions over series of any number and length.

Long series are cut into pieces, so that one series fills all the lanes and memory stays small.
The laws at the cuts are exact: they come from the product of the matrices around each cut, taken
far enough for it to have forgotten where it began, or over the whole piece if it never does.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from markovlab.core.data import Data, offsets, ranges
from markovlab.core.kernels import kernel
from markovlab.core.stationary import stationary_gradient, stationary_laws
from markovlab.hmm.engine.lanes import WIDTH
from markovlab.hmm.engine.recursions import LENGTH, MEMBER, SLOT, START, sweep
from markovlab.hmm.engine.regressions import COEFFICIENTS, INPUTS, KERNELS
from markovlab.hmm.transitions.logits import softmax, stacked

PIECE = 2048
STRIP = 32  # each task has a whole number of strips in the arrays that are indexed by slot
WINDOWS = (32, 96, 384)  # rows at each end of a piece, tried in turn before the whole
FORGOTTEN = 1e-11  # relative
NONE = np.empty((0, 0))

# glibc hands freed memory back to the system, so every pass would fault its pages in again, until
# it has once seen a larger block freed (see M_MMAP_THRESHOLD in mallopt). This is about its limit.
np.empty(31 * 2**20, dtype=np.uint8)


class Plan(NamedTuple):
    """The tasks of one batch, in the order of their members, series and rows."""

    tasks: np.ndarray  # (tasks, 4), as `sweep` takes them
    pieces: np.ndarray  # (tasks,)
    order: np.ndarray
    slots: int
    # Where parameters differ between tasks, each is a member; this is its owner in the batch.
    owner: np.ndarray | None
    batch: int

    @property
    def members(self) -> int:
        return self.batch if self.owner is None else len(self.owner)

    @property
    def starts(self) -> np.ndarray:
        """The first row of each task."""
        return self.tasks[:, START]

    def totals(self, by_task: np.ndarray) -> np.ndarray:
        """(..., batch): the sums over the tasks of each `owner`."""
        assert self.owner is not None
        flat = by_task.reshape(-1, len(self.owner)).T
        sums = sum_by(np.ascontiguousarray(flat), self.owner, np.ones(len(flat), bool), self.batch)
        return sums.T.reshape(*by_task.shape[:-1], self.batch)


class Densities(NamedTuple):
    """The log-density of row t in state j is `natural[:, j] . statistics[:, t] + extra[j, t]`."""

    natural: np.ndarray  # (k, states, batch), followed by the coefficients of any regressions
    extra: np.ndarray  # (states, slots), or empty


class Pass(NamedTuple):
    """Each member's log-likelihood, and its derivatives."""

    loglik: np.ndarray  # (batch,)
    by_natural: np.ndarray  # (k, states, batch)
    by_odds: np.ndarray  # (states, states, terms, batch)
    posterior: np.ndarray  # (states, slots), or empty. It is the derivative by `extra`
    begun: np.ndarray  # (states, batch): the derivative by the logs of `initial`, if given
    by_factors: np.ndarray = NONE  # (ages, states, batch): by the logs of those of dwell laws


class Engine:
    """The series in pieces. Emissions ask for rows, which `allocate` then makes all at once."""

    def __init__(self, data: Data, wide: bool = False) -> None:
        """Rows that are `wide` go in shorter pieces, which fill the lanes and fit the cache."""
        piece = int(np.clip(-(-data.rows // WIDTH), PIECE // 4, PIECE)) if wide else PIECE
        self.windows = [*(width for width in WINDOWS if 5 * width < piece), piece]
        self.by_task = False  # whether parameters differ between pieces
        self.natural = 0  # how many natural parameters and coefficients a state has
        self._statistics = self._inputs = 0
        self._regressions: list[list[int]] = []
        lengths = np.diff(data.bounds)
        counts, self.longest = -(-lengths // piece), int(lengths.max(initial=0))
        place = ranges(np.zeros_like(counts), counts)
        self.start = np.repeat(data.bounds[:-1], counts) + piece * place
        self.length = np.diff(self.start, append=data.rows)
        self.opens = place == 0
        self.cut = not self.opens.all()
        self.first_piece = offsets(counts)[data.first_segment]
        self.piece_counts = np.append(np.diff(self.first_piece), 0)  # the index -1 pads
        self.rank = np.argsort(np.argsort(-self.length, kind="stable"), kind="stable")
        self.strips = -(-self.length // STRIP)
        self.first_strip = offsets(self.strips)

    def is_steady(self, columns: np.ndarray) -> bool:
        """Whether columns (terms, rows) stay the same within every piece."""
        changes = (columns[1:, 1:] != columns[1:, :-1]).any(axis=0)
        changes[self.start[1:] - 1] = False
        return not changes.any()

    def add_statistics(self, count: int) -> slice:
        """Their place in `statistics`, and that of their natural parameters."""
        self._statistics, self.natural = self._statistics + count, self.natural + count
        return slice(self._statistics - count, self._statistics)

    def add_regression(
        self, kernel: str, responses: int, terms: list[int]
    ) -> tuple[list[slice], slice]:
        """The places of each parameter's coefficients after the natural ones; and its `inputs`."""
        first, start = self.natural - self._statistics, self._inputs
        row = [KERNELS.index(kernel), *[*terms, 0][:2], first, start, start + 1 + responses]
        self._regressions.append(row)
        columns = 0 if kernel == "joint" else sum(terms) - len(terms)
        self.natural, self._inputs = self.natural + sum(terms), row[-1] + columns
        ends = (first + offsets(np.array(terms))).tolist()
        return list(map(slice, ends, ends[1:])), slice(start, self._inputs)

    def allocate(self, covariates: np.ndarray) -> None:
        """`covariates` are the transitions' columns (c, rows), if those change by row."""
        ends = np.cumsum([self._statistics, len(covariates), self._inputs])
        self.rows = np.empty((ends[2], covariates.shape[1]))
        self.statistics, self.covariates, self.inputs = np.split(self.rows, ends[:2])
        self.covariates[:] = covariates
        self.regressions = np.array(self._regressions) if self._regressions else None
        if self.regressions is not None:
            self.regressions[:, COEFFICIENTS] += ends[0]
            self.regressions[:, INPUTS:] += ends[1]

    @cached_property
    def uniform(self) -> np.ndarray:
        """Which `rows` have one value, as a constant term does where nothing is missing."""
        same = (self.rows[:, :STRIP] == self.rows[:, :1]).all(axis=1)
        for k in np.flatnonzero(same):
            same[k] = (self.rows[k] == self.rows[k, :1]).all()
        return same

    def plan(self, indices: np.ndarray) -> Plan:
        indices = np.array(indices, dtype=np.int64, order="C")
        count = self.piece_counts[indices].sum()
        tasks, pieces = np.empty((count, 4), dtype=np.int64), np.empty(count, dtype=np.int64)
        slots = _tasks(indices, self.first_piece, self.start, self.length, tasks, pieces)
        order, owner = self.rank[pieces].argsort(kind="stable"), None
        if self.by_task:
            owner, tasks[:, MEMBER] = tasks[:, MEMBER].copy(), np.arange(len(tasks))
        return Plan(tasks, pieces, order, slots, owner, len(indices))

    def row_slots(self) -> np.ndarray:
        """The slot of each row, in the plan of one member that holds every individual."""
        return ranges(self.first_strip[:-1] * STRIP, self.length)

    def strips_of(self, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
        """For each strip of a plan's slots: the strip of the data that it is, and its member."""
        counts = self.strips[plan.pieces]
        strips = ranges(self.first_strip[plan.pieces], counts)
        return strips, np.repeat(plan.tasks[:, MEMBER], counts)

    def run(
        self,
        plan: Plan,
        densities: Densities,
        moves: np.ndarray,
        initial: np.ndarray | None,
        gradient: bool = True,
        smooth: bool = False,
    ) -> Pass:
        """Each series starts from `initial` (states, batch), or else from the stationary law.

        `moves` is as `sweep` takes it. Derivatives are computed if `gradient`, and `smooth` also
        keeps the posterior.
        """
        posterior = np.zeros((len(moves), plan.slots)) if smooth else NONE
        tasks, batch = plan.tasks, densities.natural.shape[2]
        member, opens = tasks[:, MEMBER], self.opens[plan.pieces]
        matrices, head = self.openings(plan, moves)
        if initial is None:
            laws = stationary_laws(matrices)
            filtered, first = laws.take(head, axis=0), NONE
        else:
            # From a row of ones, the first transition predicts the sums of the matrix's columns.
            # In logs, the initial law stays exact even where it rules out the likeliest state.
            filtered = np.ones((len(tasks), len(moves)))
            with np.errstate(divide="ignore"):
                first = np.log(initial.T)[member] - np.log(matrices.sum(axis=1))[head]
            first[~opens] = 0.0
        backward = np.ones_like(filtered) if gradient else NONE
        if self.cut:
            later = np.flatnonzero(~opens)
            wanted = np.zeros((2, len(tasks)), dtype=bool)
            wanted[0, later - 1], wanted[1, later] = True, gradient
            after, weights = self._transfer(tasks, densities, moves, first, wanted)
            _carry_forward(filtered, later, after[0, later - 1], weights[0, later - 1])
            if gradient:
                _carry_back(backward, later, after[1, later], weights[1, later])
        loglik, by_natural, by_odds = self.sweep(
            densities, tasks, plan.order, moves, (filtered, backward, first), opens, posterior
        )
        begun = sum_by(first, member, opens, batch).T if gradient and first.size else NONE
        if gradient and initial is None:
            payoff = sum_by(backward, head, opens, len(laws))
            by_odds += self.by_openings(plan, stationary_gradient(matrices, laws, payoff))
        return Pass(np.bincount(member, loglik, batch), by_natural, by_odds, posterior, begun)

    def sweep(
        self, densities: Densities, tasks: np.ndarray, order: np.ndarray, moves: np.ndarray,
        ends: tuple[np.ndarray, ...], opens: np.ndarray, posterior: np.ndarray = NONE,
        stays: tuple[np.ndarray, ...] | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
        """The three outputs of `sweep`. The `ends` are its `filtered`, `backward` and `first`."""
        (natural, extra), (filtered, backward, first) = densities, ends
        found = np.empty(len(filtered)), np.zeros(natural.shape), np.zeros(moves.shape)
        sweep(
            self.rows, self.uniform, extra, tasks, order, natural, moves,
            filtered, backward, first, opens, posterior, self.regressions, stays, *found,
        )  # fmt: skip
        return found

    def openings(self, plan: Plan, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrices (m, states, states) into the series' first rows, and each task's."""
        member, opens = plan.tasks[:, MEMBER], self.opens[plan.pieces]
        if not len(self.covariates):
            return stacked(moves[:, :, 0]), member
        odds = (moves[..., member[opens]] * self.covariates[:, plan.starts[opens]]).sum(axis=2)
        return stacked(softmax(odds)), np.cumsum(opens) - 1

    def by_openings(self, plan: Plan, by_odds: np.ndarray) -> np.ndarray:
        """Derivatives by the log-odds of those matrices, as a `Pass` has them."""
        by_odds, opens = by_odds.transpose(1, 2, 0)[:, :, None], self.opens[plan.pieces]
        if not len(self.covariates):
            return by_odds
        firsts = np.searchsorted(plan.tasks[opens, MEMBER], np.arange(plan.members))
        return np.add.reduceat(by_odds * self.covariates[:, plan.starts[opens]], firsts, axis=3)

    def _transfer(
        self,
        tasks: np.ndarray,
        densities: Densities,
        moves: np.ndarray,
        first: np.ndarray,
        wanted: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """From each state before an end of a task: the law after it, and a relative likelihood.

        `wanted` (2, tasks) marks those whose last rows are needed, and then those whose first.
        """
        states = len(moves)
        laws, logs = np.empty((*wanted.shape, states, states)), np.zeros((*wanted.shape, states))
        for width in self.windows:
            spare = np.maximum(tasks[:, LENGTH] - width, 0)
            whole = wanted[0] & wanted[1] & (spare == 0)  # one window serves both ends
            wanted[1, whole] = False
            side, task = np.nonzero(wanted)
            windows, skipped = tasks[task], spare[task] * (side == 0)
            windows[:, LENGTH] -= spare[task]
            windows[:, START] += skipped
            windows[:, SLOT] += skipped
            # Only a window that reaches back to the task's first row meets the initial law.
            met = np.where(skipped[:, None] > 0, 0.0, first[task]) if first.size else NONE
            if len(task) * states <= WIDTH:  # there is a lane for each state
                windows, met = windows.repeat(states, axis=0), met.repeat(states, axis=0)
            order = np.argsort(-windows[:, LENGTH], kind="stable")
            filtered = np.tile(np.eye(states), (len(task), 1))
            ends, opens = (filtered, NONE, met), np.zeros(len(order), bool)
            found = self.sweep(densities, windows, order, moves, ends, opens)[0]
            logs[side, task] = found.reshape(-1, states)
            laws[side, task] = after = filtered.reshape(-1, states, states)
            logs[1, whole], laws[1, whole] = logs[0, whole], laws[0, whole]
            remembers = (np.abs(after - after[:, :1]) > FORGOTTEN * after).any(axis=(1, 2))
            wanted[side, task] = remembers & (spare[task] > 0)
            if not wanted.any():
                break
        return laws, np.exp(logs - logs.max(axis=2, keepdims=True))


@kernel
def _tasks(
    indices: np.ndarray, first_piece: np.ndarray, start: np.ndarray, length: np.ndarray,
    tasks: np.ndarray, pieces: np.ndarray,
) -> int:  # fmt: skip
    """Fill `tasks` and `pieces`, and return the number of slots."""
    task = slot = 0
    for member in range(len(indices)):
        for k in range(indices.shape[1]):
            individual = indices[member, k]
            if individual < 0:
                continue
            for piece in range(first_piece[individual], first_piece[individual + 1]):
                tasks[task, START], tasks[task, LENGTH] = start[piece], length[piece]
                tasks[task, MEMBER], tasks[task, SLOT] = member, slot
                pieces[task] = piece
                slot += (length[piece] + STRIP - 1) & -STRIP
                task += 1
    return slot


def sum_by(values: np.ndarray, group: np.ndarray, wanted: np.ndarray, groups: int) -> np.ndarray:
    """(groups, columns): the sums of the `wanted` rows."""
    sums = np.zeros((groups, values.shape[1]))
    _add_by(values, np.ascontiguousarray(group), wanted, sums)
    return sums


@kernel
def _add_by(values: np.ndarray, group: np.ndarray, wanted: np.ndarray, sums: np.ndarray) -> None:
    for k in range(len(values)):
        for j in range(values.shape[1] if wanted[k] else 0):
            sums[group[k], j] += values[k, j]


@kernel
def _carry_forward(
    filtered: np.ndarray, later: np.ndarray, laws: np.ndarray, weights: np.ndarray
) -> None:
    """P(state before a `later` task | earlier rows), from the task before and its `_transfer`."""
    states = filtered.shape[1]
    for k in range(len(later)):
        task, total = later[k], 0.0
        for i in range(states):
            total += filtered[task - 1, i] * weights[k, i]
        for j in range(states):
            value = 0.0
            for i in range(states):
                value += filtered[task - 1, i] * weights[k, i] * laws[k, i, j]
            filtered[task, j] = value / total


@kernel
def _carry_back(
    backward: np.ndarray, later: np.ndarray, laws: np.ndarray, weights: np.ndarray
) -> None:
    """P(rows from a `later` task on | state before it), up to a factor, from its `_transfer`."""
    states = backward.shape[1]
    for k in range(len(later) - 1, -1, -1):
        task, total = later[k], 0.0
        for i in range(states):
            value = 0.0
            for j in range(states):
                value += laws[k, i, j] * backward[task, j]
            backward[task - 1, i] = weights[k, i] * value
            total += backward[task - 1, i]
        for i in range(states):
            backward[task - 1, i] /= total
