"""An HMM at given parameter values: what it simulates, and what it says of data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from markovlab.core.data import Data
from markovlab.core.display import Result
from markovlab.core.errors import InputError, LimitError, require_count, unknown
from markovlab.core.formulas import ModelMatrix
from markovlab.core.inputs import DataLike
from markovlab.core.random import Seed, generator
from markovlab.hmm.decoding import ByRow, Decoder
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.emissions.table import by_name
from markovlab.hmm.families.base import Values
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.observations import Observations
from markovlab.hmm.simulation import simulate_streams
from markovlab.hmm.spec import HMMSpec
from markovlab.hmm.transitions.constant import HiddenChain

Table: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike]

LONGEST = 2 * 10**8


@dataclass(frozen=True, eq=False, repr=False)
class HMMLaw(Result):
    """An HMM at given values. `HMM.at` makes one, and a fit has one as its `estimate`.

    The methods take data in any form that `HMM.fit` does. Arrays count the states from 0, and
    tables from 1.

    Attributes
    ----------
    model
        The `HMM`.
    transitions, stationary, dwell_times, emissions, effects
        The parameters, and what follows from them.

    Examples
    --------
    >>> import markovlab as ml
    >>> law = ml.HMM(2, ml.Normal(sd=1.0)).at([[0.9, 0.1], [0.3, 0.7]], mean=[0, 5])
    >>> law.stationary, law.dwell_times.round(2)
    (array([0.75, 0.25]), array([10.  ,  3.33]))
    >>> law.decode([0.2, -0.4, 5.1, 4.6, 0.3])
    array([0, 0, 1, 1, 0])
    """

    kind = "hmm"
    stored = ("transitions", "stationary", "emissions", "dwell_times", "effects")

    model: HMMSpec
    streams: tuple[Stream, ...]
    values: tuple[Values, ...]  # for each stream; (states, 1)
    chain: HiddenChain  # a batch of one
    design: ModelMatrix | None = None
    covariates: pd.DataFrame | None = None  # those that simulations follow by default

    @property
    def transitions(self) -> np.ndarray:
        """Row i holds the probabilities of moving from state i; with covariates, at their mean."""
        return self.chain.matrices[..., 0]

    @property
    def stationary(self) -> np.ndarray:
        """The long-run share of time in each state."""
        return self.chain.stationary[:, 0]

    @property
    def dwell_times(self) -> np.ndarray:
        """The mean length of a stay in each state, in rows."""
        return self.chain.dwell_times[:, 0]

    @property
    def emissions(self) -> pd.DataFrame:
        """A row for each state, numbered from 1, and a column for each parameter."""
        columns = {name: x[:, 0] for name, x in by_name(self.streams, self.values).items()}
        return pd.DataFrame(columns, index=pd.RangeIndex(1, self.model.states + 1, name="state"))

    @property
    def effects(self) -> dict[str, np.ndarray]:
        """For each term of the formula, its slopes on the log-odds of moving from i to j."""
        return {name: slopes[..., 0] for name, slopes in self.chain.effects.items()}

    def transitions_at(self, covariates: Table) -> np.ndarray:
        """(rows, states, states): the matrix for each row of a table of covariates."""
        columns = self._columns(pd.DataFrame(covariates))
        return self.chain.along(np.zeros(columns.shape[1], dtype=np.int64), columns)[0]

    def simulate(
        self, n: int, rng: Seed = None, covariates: Table | None = None
    ) -> np.ndarray | pd.DataFrame:
        """Draw one series.

        Parameters
        ----------
        n
            Its length.
        rng
            A seed or a generator.
        covariates
            n rows of them. By default the law's own, repeated as often as needed.

        Returns
        -------
        numpy.ndarray or pandas.DataFrame
            A table if there are several streams, or covariates.

        Examples
        --------
        >>> import markovlab as ml
        >>> ml.HMM(2, ml.Bernoulli()).at([[0, 1], [1, 0]], probability=[0, 1]).simulate(5, rng=0)
        array([1, 0, 1, 0, 1])
        """
        if require_count("length", n) > LONGEST:
            raise LimitError(f"The limit is {LONGEST:,} simulated rows, not {n:,}.")
        table, member = self._covariates(n, covariates), np.zeros(n, dtype=np.int64)
        drawn = simulate_streams(
            self.chain, self.streams, self.values, member, self._columns(table),
            np.array([0, n]), generator(rng),
        )  # fmt: skip
        if len(drawn) == 1 and self.design is None:
            return next(iter(drawn.values()))
        return pd.DataFrame(drawn | dict(table.items()))

    def loglik(self, data: DataLike) -> float:
        """The log-likelihood, summed over individuals; -inf if the law cannot produce the data."""
        return self.given(data).loglik()

    def decode(self, data: DataLike) -> ByRow:
        """The most probable path (Viterbi), counting states from 0 as `transitions` does.

        One array in the order of the input's rows, or a list or mapping if the input was one.
        """
        decoder = self.given(data)
        return decoder.like(data, decoder.path())

    def state_probabilities(self, data: DataLike) -> ByRow:
        """(rows, states): the law of each row's state given all the data, shaped as `decode`."""
        decoder = self.given(data)
        return decoder.like(data, decoder.posterior())

    def state_table(self, data: DataLike) -> pd.DataFrame:
        """A row for each input row: `id`, the Viterbi `state` (from 1) and `p1`, `p2`, ..."""
        return self.given(data).state_table()

    def time_budget(self, data: DataLike) -> pd.DataFrame:
        """By individual and state: the `share` of time, the `bouts` and their mean `dwell`."""
        return self.given(data).time_budget()

    def residuals(self, data: DataLike, rng: Seed = 0) -> pd.DataFrame:
        """Forecast pseudo-residuals of each stream: independent standard normals if all is well."""
        return self.given(data).residuals(generator(rng))

    def describe(self) -> list[str | pd.DataFrame]:
        table = self.emissions.assign(stationary=self.stationary, dwell=self.dwell_times)
        # An estimate on the boundary stops a little short of it.
        shares = [
            s.prefix + p.name for s in self.streams for p in s.family.reported() if p.link.high == 1
        ]
        table[shares] = table[shares].round(7)
        return [repr(self.model), table.join(by_move(self.transitions.round(7)))]

    # For the rest of the library.

    def given(self, data: DataLike) -> Decoder:
        return Decoder(self._observe(self.model.read(data)), self.chain, self.values)

    def template(self, n: int) -> HMMLikelihood:
        columns = pd.DataFrame(self.simulate(n, rng=0))
        names = [stream.column for stream in self.streams] + list(self.model.covariates)
        data = self.model.read(columns.set_axis(names[: columns.shape[1]], axis=1))
        return HMMLikelihood(self.model, self._observe(data))

    def values_of(self, stream: Stream) -> Values:
        """The values for another model's stream. A law's only stream serves under any name."""
        columns = {own.column: x for own, x in zip(self.streams, self.values, strict=True)}
        return self.values[0] if len(self.values) == 1 else columns.get(stream.column, {})

    def _observe(self, data: Data) -> Observations:
        return Observations(data, self.streams, self.model.covariates, self.design)

    def _columns(self, covariates: pd.DataFrame) -> np.ndarray:
        return self.design.columns(covariates) if self.design else np.empty((0, 0))

    def _covariates(self, n: int, given: Table | None) -> pd.DataFrame:
        if self.covariates is None:
            return pd.DataFrame()
        table = self.covariates if given is None else covariates_of(self.model, given)
        if given is not None and len(table) != n:
            raise InputError(f"The covariates have {len(table)} rows, not {n}.")
        return table.iloc[np.arange(n) % len(table)].reset_index(drop=True)


def covariates_of(spec: HMMSpec, given: Table) -> pd.DataFrame:
    """The columns of the user's table that the formula reads."""
    table = pd.DataFrame(given)
    for name in set(spec.covariates) - set(table):
        raise unknown("covariate", name, table.columns)
    return table[list(spec.covariates)]


def by_move(matrix: np.ndarray) -> pd.DataFrame:
    """A row for each state that is left, and a column for each that is entered."""
    states = pd.RangeIndex(1, len(matrix) + 1, name="state")
    return pd.DataFrame(matrix, states, [f"to {state}" for state in states])
