"""What a law says of given data: their likelihood, their states, and how well they fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from markovlab.core.errors import InputError
from markovlab.core.inputs import is_collection
from markovlab.core.stationary import stationary_laws
from markovlab.hmm.engine.passes import NONE, STRIP
from markovlab.hmm.engine.paths import log_backward, log_filter, viterbi
from markovlab.hmm.engine.recursions import SMALLEST
from markovlab.hmm.observations import Observations

if TYPE_CHECKING:
    from markovlab.hmm.law import HMMLaw


class Inference:
    def __init__(self, law: HMMLaw, observations: Observations) -> None:
        self.law, self.observations, self.data = law, observations, observations.data
        on_edge = any(
            np.isin(values[p.name], (p.link.low, p.link.high)).any()
            for stream, values in zip(law.streams, law.values, strict=True)
            for p in stream.family.reported()
        )
        # The scaled pass is exact only while no probability is zero or nearly so.
        self.exact = on_edge or law.transitions.min() < SMALLEST

    def loglik(self) -> float:
        if self.exact:
            density, *chain = self._in_logs()
            joint = (log_filter(density, *chain) + density)[self.data.bounds[1:] - 1]
            return float(special.logsumexp(joint, axis=1).sum())
        base = self.observations.base
        return self._scaled_pass(NONE) + (0.0 if base is None else float(base.sum()))

    def posterior(self) -> np.ndarray:
        if self.exact:
            density, moves, initial, bounds = self._in_logs()
            joint = log_filter(density, moves, initial, bounds) + density
            return special.softmax(self._possible(joint) + log_backward(density, moves, bounds), 1)
        engine = self.observations.engine
        posterior = np.empty((self.law.model.states, engine.first_strip[-1] * STRIP))
        self._scaled_pass(posterior)
        whole = len(self.data.bounds) == 2
        return posterior[:, slice(self.data.rows) if whole else engine.row_slots()].T

    def path(self) -> np.ndarray:
        density, *chain = self._in_logs()
        if self.exact:
            self._possible(log_filter(density, *chain) + density)
        return viterbi(density, *chain)

    def state_table(self) -> pd.DataFrame:
        columns = {f"p{j + 1}": p for j, p in enumerate(self.posterior().T)}
        return self._table({"state": self.path() + 1} | columns)

    def time_budget(self) -> pd.DataFrame:
        """Shares are means of the state probabilities; bouts are runs in the Viterbi path."""
        data, path, posterior = self.data, self.path(), self.posterior()
        begins = np.append(True, path[1:] != path[:-1])
        begins[data.bounds[:-1]] = True
        tables = []
        for j in range(self.law.model.states):
            rows, bouts = data.totals(path == j), data.totals(begins & (path == j))
            share = data.totals(posterior[:, j]) / np.diff(data.first_row)
            dwell = rows / np.where(bouts > 0, bouts, np.nan)
            columns = {"state": j + 1, "share": share, "bouts": bouts, "dwell": dwell}
            tables.append(pd.DataFrame({"id": self._ids()} | columns))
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
        density, *chain = self._in_logs()
        forecast = special.softmax(self._possible(log_filter(density, *chain)), axis=1).T
        columns = {}
        for stream, values, y in zip(
            self.observations.streams, self.law.values, self.observations.y, strict=True
        ):
            with np.errstate(all="ignore"):
                low, high = stream.family.jump(y, stream.frame, **values)
            uniform = (forecast * (low + rng.random(len(y)) * (high - low))).sum(axis=0)
            normal = special.ndtri(uniform.clip(1e-16, 1 - 1e-16))
            columns[stream.column] = np.where(np.isnan(y), np.nan, normal)
        return columns

    def like(self, source: Any, rows: np.ndarray) -> Any:
        """Values by row, in the form in which the data came."""
        if not is_collection(source, list(self.data.columns)):
            return rows if self.data.position is None else rows[self.data.position.argsort()]
        parts = np.split(rows, self.data.first_row[1:-1])
        return dict(zip(source, parts, strict=True)) if isinstance(source, Mapping) else parts

    def _ids(self) -> pd.Index:
        return pd.Index(self.data.ids or range(self.data.individuals), tupleize_cols=False)

    def _table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        owners = self._ids().repeat(np.diff(self.data.first_row))
        table = pd.DataFrame({"id": owners} | columns, index=self.data.index)
        return table if self.data.position is None else table.iloc[self.data.position.argsort()]

    def _scaled_pass(self, posterior: np.ndarray) -> float:
        observations, values = self.observations, self.law.values
        plan = observations.engine.plan(np.arange(self.data.individuals)[None])
        natural, extra = observations.natural(values), observations.extra(plan, values)
        moves = np.ascontiguousarray(self.law.moves())
        found = observations.engine.run(plan, natural, moves, extra, posterior, posterior.size > 0)
        return float(found.loglik[0])

    def _in_logs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The arguments of the recursions in `paths`."""
        law, bounds = self.law, self.data.bounds
        if law.design:
            matrices = law.matrices(self.observations.engine.covariates)
            initial = stationary_laws(matrices[bounds[:-1]])
        else:
            matrices, initial = law.transitions[None], np.tile(law.stationary, (len(bounds) - 1, 1))
        density = self.observations.log_densities(law.values, self.exact)
        with np.errstate(divide="ignore"):
            return density, np.log(matrices), np.log(initial), bounds

    def _possible(self, joint: np.ndarray) -> np.ndarray:
        impossible = joint.max(axis=1) == -np.inf
        if impossible.any():
            raise InputError(
                f"The law cannot produce the data: see {self.data.locate(impossible)}."
            )
        return joint
