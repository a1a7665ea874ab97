"""An HMM at given parameter values: what it simulates, and what it says of data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from markovlab.core.data import Data
from markovlab.core.display import Displayed
from markovlab.core.errors import InputError, LimitError, listing, require_count, unknown
from markovlab.core.formulas import ModelMatrix
from markovlab.core.links import PROBABILITY, REAL
from markovlab.core.random import Seed, generator
from markovlab.core.stationary import stationary_law, stationary_laws
from markovlab.hmm.emissions import Stream, fixed_values
from markovlab.hmm.families.base import Values
from markovlab.hmm.families.categories import Categorical
from markovlab.hmm.inference import Inference
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.observations import Observations, encode, framed
from markovlab.hmm.simulation import simulate_columns
from markovlab.hmm.transitions import log_odds, softmax

if TYPE_CHECKING:
    from markovlab.hmm.model import HMM

LONGEST = 2 * 10**8


@dataclass(frozen=True, eq=False, repr=False)
class HMMLaw(Displayed):
    """Made by `HMM.at`, and by a fit as its `estimate`."""

    model: HMM
    streams: tuple[Stream, ...]
    values: tuple[Values, ...]  # for each stream; (states, 1)
    transitions: np.ndarray  # at the mean of the covariates, if there are any
    design: ModelMatrix | None = None
    slopes: np.ndarray | None = None  # (states, states, terms): log-odds per unit of each term
    covariates: pd.DataFrame | None = None  # those that simulations follow by default

    @cached_property
    def stationary(self) -> np.ndarray:
        """The long-run share of time in each state."""
        return stationary_law(self.transitions)

    @property
    def dwell_times(self) -> np.ndarray:
        """The mean length of a stay in each state, in rows."""
        with np.errstate(divide="ignore"):
            return 1 / (self.transitions * (1 - np.eye(self.model.states))).sum(axis=1)

    @property
    def emissions(self) -> pd.DataFrame:
        """A row for each state, numbered from 1, and a column for each parameter."""
        columns = {
            stream.prefix + name: x[:, 0]
            for stream, values in zip(self.streams, self.values, strict=True)
            for name, x in values.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(1, self.model.states + 1, name="state"))

    @property
    def effects(self) -> dict[str, np.ndarray]:
        """For each term of the formula, its slopes on the log-odds of moving from i to j."""
        if self.design is None or self.slopes is None:
            return {}
        return {name: self.slopes[:, :, k] for k, name in enumerate(self.design.names)}

    def transitions_at(self, covariates: Any) -> np.ndarray:
        """(rows, states, states): the matrix for each row of a table of covariates."""
        if self.design is None:
            return self.transitions[None]
        return self.matrices(self.design.columns(pd.DataFrame(covariates)))

    def simulate(self, n: int, rng: Seed = None, covariates: Any = None) -> Any:
        """A series of length n: an array, or a table if there are streams or covariates."""
        table = self._covariates(n, covariates)
        matrices = self.transitions_at(table)
        initial = stationary_laws(matrices[:1]) if self.design else self.stationary[None]
        same = np.zeros(n, dtype=np.int64)
        columns = simulate_columns(
            self.streams, self.values, same, matrices, np.arange(n) if self.design else same,
            initial, np.array([0, n]), generator(rng),
        )  # fmt: skip
        if len(columns) == 1 and self.design is None:
            return next(iter(columns.values()))
        return pd.DataFrame(columns | dict(table.items()))

    def loglik(self, data: Any) -> float:
        return self.given(data).loglik()

    def decode(self, data: Any) -> Any:
        """The most probable path (Viterbi), counting states from 0 as `transitions` does.

        One array in the order of the input's rows, or a list or mapping if the input was one.
        """
        inference = self.given(data)
        return inference.like(data, inference.path())

    def state_probabilities(self, data: Any) -> Any:
        """(rows, states): the law of each row's state given all the data, shaped as `decode`."""
        inference = self.given(data)
        return inference.like(data, inference.posterior())

    def state_table(self, data: Any) -> pd.DataFrame:
        """A row for each input row: `id`, the Viterbi `state` (from 1) and `p1`, `p2`, ..."""
        return self.given(data).state_table()

    def time_budget(self, data: Any) -> pd.DataFrame:
        """By individual and state: the `share` of time, the `bouts` and their mean `dwell`."""
        return self.given(data).time_budget()

    def residuals(self, data: Any, rng: Seed = 0) -> pd.DataFrame:
        """Forecast pseudo-residuals of each stream: independent standard normals if all is well."""
        return self.given(data).residuals(generator(rng))

    def describe(self) -> list[str | pd.DataFrame]:
        table = self.emissions.assign(stationary=self.stationary, dwell=self.dwell_times)
        # An estimate on the boundary stops a little short of it.
        shares = [
            s.prefix + p.name for s in self.streams for p in s.family.reported() if p.link.high == 1
        ]
        table[shares] = table[shares].round(7)
        moves = pd.DataFrame(
            self.transitions.round(7), table.index, [f"to {i}" for i in table.index]
        )
        return [repr(self.model), table.join(moves)]

    # For the rest of the library.

    def given(self, source: Any) -> Inference:
        return Inference(self, self._observe(self.model.read(source)))

    def template(self, n: int) -> HMMLikelihood:
        columns = pd.DataFrame(self.simulate(n, rng=0))
        names = [stream.column for stream in self.streams] + list(self.model.covariates)
        data = self.model.read(columns.set_axis(names[: columns.shape[1]], axis=1))
        return HMMLikelihood(self.model, self._observe(data))

    def moves(self) -> np.ndarray:
        """(states, states, terms, 1), as the recursions take them."""
        if self.design is None or self.slopes is None:
            return np.ascontiguousarray(self.transitions[:, :, None, None])
        intercepts = log_odds(self.transitions, sloped=True)
        return np.dstack([intercepts, self.slopes * self.design.scale])[..., None]

    def matrices(self, columns: np.ndarray) -> np.ndarray:
        """(rows, states, states) from the design's columns."""
        return np.ascontiguousarray(softmax(self.moves()[..., 0] @ columns).transpose(2, 0, 1))

    def values_for(self, stream: Stream) -> Values:
        """The values that another likelihood's stream needs."""
        mine = dict(zip((s.column for s in self.streams), self.values, strict=True))
        known = self.values[0] if len(self.values) == 1 else mine.get(stream.column, {})
        values = {}
        for parameter in stream.family.reported():
            if parameter.name not in known and parameter.absent is None:
                raise InputError(f"The law has no {parameter.name!r} for {stream.family!r}.")
            default = np.full((self.model.states, 1), parameter.absent, dtype=float)
            values[parameter.name] = known.get(parameter.name, default)
        return values

    def _observe(self, data: Data) -> Observations:
        values = [encode(stream, data) for stream in self.streams]
        streams = [framed(stream, y) for stream, y in zip(self.streams, values, strict=True)]
        return Observations(data, streams, values, self.model.covariates, self.design)

    def _covariates(self, n: int, given: Any) -> pd.DataFrame:
        if require_count("length", n) > LONGEST:
            raise LimitError(f"The limit is {LONGEST:,} simulated rows, not {n:,}.")
        if self.covariates is None:
            return pd.DataFrame()
        table = self.covariates if given is None else pd.DataFrame(given)
        if given is not None and len(table) != n:
            raise InputError(f"The covariates have {len(table)} rows, not {n}.")
        rows = table.iloc[np.arange(n) % len(table)].reset_index(drop=True)
        return _columns(rows, self.model.covariates)


def make_law(
    model: HMM,
    transitions: Any,
    given: Mapping[str, Any],
    effects: Mapping[str, Any] | None,
    covariates: Any,
) -> HMMLaw:
    """Check the arguments of `HMM.at`."""
    matrix = _matrix("transition probabilities", transitions, model.states, PROBABILITY)
    if np.abs(matrix.sum(axis=1) - 1).max() > 1e-6:
        sums = listing(f"{x:g}" for x in matrix.sum(axis=1))
        raise InputError(f"Each row of the transitions must sum to one, not to {sums}.")
    matrix /= matrix.sum(axis=1, keepdims=True)
    stationary_law(matrix)
    flat: dict[str, Any] = {}
    for name, value in given.items():
        inner = value if isinstance(value, Mapping) else {"": value}
        prefix = name + "." if len(model.streams) > 1 else ""
        flat |= {(prefix + key if key else name): x for key, x in inner.items()}
    streams, values = zip(*(_values(s, flat, model.states) for s in model.streams), strict=True)
    known = [s.prefix + name for s, mine in zip(streams, values, strict=True) for name in mine]
    for name in flat.keys() - known:
        raise unknown("parameter", name, known)
    if model.transitions is None:
        if effects or covariates is not None:
            raise InputError("The model has no transition formula, so it takes no effects.")
        return HMMLaw(model, streams, values, matrix)
    if covariates is None:
        raise InputError("A model with a transition formula needs a table of `covariates`.")
    table = _columns(pd.DataFrame(covariates), model.covariates)
    design = ModelMatrix.learn(model.transitions, table)
    slopes = np.zeros((model.states, model.states, len(design.names)))
    for name, value in (effects or {}).items():
        if name not in design.names:
            raise unknown("term", name, design.names)
        slope = _matrix(f"effects of {name}", value, model.states, REAL)
        slopes[:, :, design.names.index(name)] = slope - np.diag(slope)[:, None]
    return HMMLaw(model, streams, values, matrix, design, slopes, table)


def _columns(table: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    for name in set(names) - set(table):
        raise unknown("covariate", name, table.columns)
    return table[list(names)]


def _matrix(name: str, value: Any, states: int, link: Any) -> np.ndarray:
    matrix = link.require(name, value)
    if matrix.shape != (states, states):
        raise InputError(f"The {name} must be {states} by {states}, not of shape {matrix.shape}.")
    return matrix


def _values(stream: Stream, given: Mapping[str, Any], states: int) -> tuple[Stream, Values]:
    mine = {
        k.removeprefix(stream.prefix): x for k, x in given.items() if k.startswith(stream.prefix)
    }
    family, values = stream.family.having(list(mine)), {}
    for parameter in family.reported():
        name, fixed = parameter.name, fixed_values(family, parameter.name, states)
        label = stream.prefix + name
        if name not in mine and np.isnan(fixed).any():
            for typed in mine.keys() - {p.name for p in family.reported()}:
                raise unknown("parameter", typed, [p.name for p in family.reported()])
            raise InputError(f"A value is needed for {label!r}.")
        value = parameter.link.require(label, mine.get(name, fixed))
        if value.shape not in ((), (states,)):
            raise InputError(f"Give one value of {label!r}, or {states}, not {value.size}.")
        value = np.broadcast_to(value, states)
        if (np.abs(value - fixed) > 0).any():
            raise InputError(f"The model fixes {label!r} at {family.fixed[name]}.")
        if name in family.shared and np.ptp(value) > 0:
            raise InputError(f"The model shares {label!r}, so it must be the same in all states.")
        values[name] = value[:, None].copy()
    if isinstance(family, Categorical) and np.abs(sum(values.values()) - 1).max() > 1e-6:
        raise InputError("The probabilities of the levels must sum to one in each state.")
    return replace(stream, family=family), values
