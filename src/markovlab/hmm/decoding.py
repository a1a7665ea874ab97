"""What given parameters say of given data: the likelihood, the states and the residuals."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from markovlab.core.errors import InputError
from markovlab.core.inputs import DataLike, is_collection
from markovlab.hmm.emissions.values import StreamValues
from markovlab.hmm.engine import stay_paths
from markovlab.hmm.engine.passes import Pass
from markovlab.hmm.engine.paths import RowDensities, log_backward, log_predicted, viterbi
from markovlab.hmm.engine.recursions import SMALLEST
from markovlab.hmm.families.base import Values
from markovlab.hmm.observations import Observations
from markovlab.hmm.transitions.constant import HiddenChain

ByRow: TypeAlias = np.ndarray | list[np.ndarray] | dict[object, np.ndarray]


def by_state(probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {f"p{j + 1}": p for j, p in enumerate(probabilities.T)}


class Decoder:
    """The batch of `chain` and `values` has one member for all individuals, or one for each.

    For paths alone, `members` can give each individual any one.
    """

    def __init__(
        self,
        observations: Observations,
        chain: HiddenChain,
        values: Sequence[StreamValues],
        members: np.ndarray | None = None,
    ) -> None:
        self.observations, self.data = observations, observations.data
        self.chain, self.values = chain, values
        self.states, _, self.batch = chain.matrices.shape
        self.members = np.arange(self.batch) if members is None else members
        on_boundary = any(
            np.isin(own[p.name], (p.link.low, p.link.high)).any()
            for stream, own in zip(observations.streams, values, strict=True)
            for p in stream.family.reported()
        )
        # The scaled pass is exact only while no probability is zero or nearly so.
        self.in_logs = on_boundary or chain.matrices.min() < SMALLEST

    def loglik(self) -> float:
        if self.in_logs:
            forward = np.add(*self._forward())[self.data.bounds[1:] - 1]
            return float(special.logsumexp(forward, axis=1).sum())
        base = self.observations.base
        return float(self._pass(False).loglik.sum()) + (0.0 if base is None else float(base.sum()))

    def posterior(self) -> np.ndarray:
        """(rows, states): P(state of the row | all the data)."""
        if self.in_logs:
            predicted, density = self._forward()
            forward = self._possible(predicted + density)
            if self.chain.dwell is None:
                moves, _, bounds = self._logs(self.data.bounds)
                return special.softmax(forward + log_backward(density, moves, bounds), axis=1)
        unbroken, engine = len(self.data.bounds) == 2, self.observations.engine
        slots = slice(self.data.rows) if unbroken else engine.row_slots()
        return self._pass(True).posterior[:, slots].T

    def path(self, bounds: np.ndarray | None = None) -> np.ndarray:
        """(rows,): the most probable states, from 0. Other `bounds` cut the series further."""
        bounds = self.data.bounds if bounds is None else bounds
        if self.in_logs:
            self._possible(np.add(*self._forward()))
        if self.chain.dwell:
            return stay_paths.viterbi(self._density().whole(), self._stays(bounds))
        return viterbi(self._density(), *self._logs(bounds))

    def predicted(self) -> np.ndarray:
        """(rows, states): P(state of the row | the earlier rows)."""
        return special.softmax(self._possible(self._forward()[0]), axis=1)

    def filtered(self) -> pd.DataFrame:
        """P(state of the row | that row and the earlier ones)."""
        return self._table(
            by_state(special.softmax(self._possible(np.add(*self._forward())), axis=1))
        )

    def last_ages(self) -> np.ndarray:
        """(segments, states, ages): in each last row, given its state and the earlier rows."""
        return stay_paths.log_predicted(self._density().whole(), self._stays(self.data.bounds))[1]

    def bouts(self) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) each: the most probable state, and whether a bout begins there.

        The rows after a series' last observation are padding, and have the state -1.
        """
        data, starts = self.data, self.data.bounds[:-1]
        after = np.where(self.observations.seen, np.arange(1, data.rows + 1), 0)
        ends = np.maximum(np.maximum.reduceat(after, starts), starts)
        counted = np.arange(data.rows) < ends.repeat(np.diff(data.bounds))
        path = np.where(counted, self.path(np.union1d(data.bounds, ends)), -1)
        begins = np.append(True, path[1:] != path[:-1])
        begins[starts] = True
        return path, begins

    def state_table(self) -> pd.DataFrame:
        return self._table({"state": self.path() + 1} | by_state(self.posterior()))

    def time_budget(self) -> pd.DataFrame:
        """Shares are means of the state probabilities; bouts are runs in the Viterbi path."""
        data, (path, begins) = self.data, self.bouts()
        counted = path >= 0
        posterior, lengths = self.posterior(), data.totals(counted)
        tables = []
        for j in range(self.states):
            rows, bouts = data.totals(path == j), data.totals(begins & (path == j))
            share = data.totals(posterior[:, j] * counted) / np.where(lengths > 0, lengths, np.nan)
            dwell = rows / np.where(bouts > 0, bouts, np.nan)
            columns = {"state": j + 1, "share": share, "bouts": bouts, "dwell": dwell}
            tables.append(pd.DataFrame({"id": self.ids} | columns))
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def residuals(self, rng: np.random.Generator) -> pd.DataFrame:
        return self._table(self._residuals(rng))

    def autocorrelation(self, rng: np.random.Generator) -> pd.Series:
        residuals = pd.DataFrame(self._residuals(rng))
        before = residuals.shift()
        before.iloc[self.data.bounds[:-1]] = np.nan
        return residuals.corrwith(before)

    def _residuals(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """The normal quantile of each value under its forecast from the earlier rows.

        A point mass is spread evenly over its jump in the distribution function. Angles are
        measured from the direction opposite to the mean, so that the cut falls where few lie.
        """
        predicted = self.predicted().T
        streams, columns = self.observations.streams, {}
        for stream, values, y in zip(streams, self.by_row(), self.observations.y, strict=True):
            with np.errstate(all="ignore"):
                low, high = stream.family.jump(y, stream.frame, **values)
            uniform = (predicted * (low + rng.random(len(y)) * (high - low))).sum(axis=0)
            normal = special.ndtri(uniform.clip(1e-16, 1 - 1e-16))
            columns[stream.column] = np.where(np.isnan(y), np.nan, normal)
        return columns

    def like(self, source: DataLike, rows: np.ndarray) -> ByRow:
        """Values by row, in the form in which the data came."""
        made = {x.key for x in self.observations.sources if x.key != x.column}
        if not is_collection(source, [name for name in self.data.columns if name not in made]):
            return rows if self.data.position is None else rows[self.data.position.argsort()]
        parts = np.split(rows, self.data.first_row[1:-1])
        return dict(zip(source, parts, strict=True)) if isinstance(source, Mapping) else parts

    @property
    def ids(self) -> pd.Index:
        return pd.Index(self.data.ids or range(self.data.individuals), tupleize_cols=False)

    def _table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        owners = self.ids.repeat(np.diff(self.data.first_row))
        table = pd.DataFrame({"id": owners} | columns, index=self.data.index)
        return table if self.data.position is None else table.iloc[self.data.position.argsort()]

    def _member(self) -> np.ndarray:
        """(rows,): the member of the batch that each row follows."""
        if self.batch == 1:
            return np.broadcast_to(0, self.data.rows)
        return self.members.repeat(np.diff(self.data.first_row))

    def by_row(self) -> Sequence[Values]:
        """Each stream's values as (states, 1 or rows)."""
        return self.observations.along(self.values, self._member() if self.batch > 1 else slice(1))

    def _pass(self, smooth: bool) -> Pass:
        everyone = np.arange(self.data.individuals).reshape(self.batch, -1)
        plan = self.observations.engine.plan(everyone)
        return self.observations.run(self.chain, self.values, plan, smooth, smooth)

    def _density(self) -> RowDensities:
        return self.observations.by_row(self.by_row(), self.in_logs or self.batch > 1)

    def _forward(self) -> tuple[np.ndarray, np.ndarray]:
        """(rows, states) each: log P(earlier rows, state of this row), and the log-densities."""
        density, bounds = self._density().whole(), self.data.bounds
        if self.chain.dwell:
            return stay_paths.log_predicted(density, self._stays(bounds))[0], density
        return log_predicted(density, *self._logs(bounds)), density

    def _stays(self, bounds: np.ndarray) -> stay_paths.Stays:
        return self.chain.stays(self._member(), self.observations.columns, bounds)

    def _logs(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What the recursions in `paths` take after the densities."""
        member = self._member()
        matrices, into = self.chain.along(member, self.observations.columns)
        first = self.chain.first_laws(member[bounds[:-1]], matrices[into[bounds[:-1]]])
        with np.errstate(divide="ignore"):
            moves = np.log(matrices)[into if self.batch > 1 else slice(None)]
            return moves, np.log(first), bounds

    def _possible(self, joint: np.ndarray) -> np.ndarray:
        impossible = joint.max(axis=1) == -np.inf
        if impossible.any():
            raise InputError(
                f"The law cannot produce the data: see {self.data.locate(impossible)}."
            )
        return joint
