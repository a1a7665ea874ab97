"""The hidden Markov model that users build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from markovlab.core.data import Data
from markovlab.core.errors import InputError, LimitError, require_count
from markovlab.core.formulas import variables
from markovlab.core.inputs import VALUE, as_data
from markovlab.core.random import Seed, generator
from markovlab.hmm.emissions import Stream, fixed_values
from markovlab.hmm.families.base import Family
from markovlab.hmm.fit import HMMFit
from markovlab.hmm.fitting.search import from_start
from markovlab.hmm.law import HMMLaw, make_law
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.observations import Observations, encode, framed

MOST_STATES = 32
MOST_STARTS = 100_000
MOST_CELLS = 10**9  # rows times states
# What results and `equal=` call the transitions, and groups of parameters.
OWN_NAMES = {
    "a",
    "stationary",
    "dwell",
    "dwell_times",
    "all",
    "transitions",
    "emissions",
    "effects",
}


class HMM:
    """A hidden Markov model whose first state follows the stationary law.

    states       the number of hidden states.
    family       the law of an observation given the state, or a mapping from column names to
                 families for several streams, which are independent given the state.
    transitions  a formula such as "~ dist_water" for the log-odds of each move against staying.
                 The covariates of a row govern the move into that row.
    """

    def __init__(
        self, states: int, family: Family | Mapping[str, Family], transitions: str | None = None
    ) -> None:
        self.states = require_count("number of states", states)
        if states > MOST_STATES:
            raise LimitError(f"The limit is {MOST_STATES} states, not {states}.")
        self.family = family
        families = dict(family) if isinstance(family, Mapping) else {VALUE: family}
        if not families or not all(isinstance(one, Family) for one in families.values()):
            raise InputError(
                f"The family must be like Normal() or {{'step': Gamma()}}, not {family!r}."
            )
        self.streams = tuple(
            Stream(column, one, f"{column}." if len(families) > 1 else "")
            for column, one in families.items()
        )
        for one in families.values():
            for name in one.fixed:
                fixed_values(one, name, states)
        if not isinstance(transitions, str | None):
            raise InputError("`transitions` is a formula, such as '~ x'. Give a matrix to `at`.")
        self.covariates = variables(transitions) if transitions else ()
        for name in set(self.covariates) & set(families):
            raise InputError(
                f"The stream {name!r} cannot be a covariate too: a row's value would govern the "
                "move into that same row."
            )
        taken = {s.prefix + name for s in self.streams for name in s.family.settable()} | OWN_NAMES
        for name in taken.intersection(self.covariates):
            raise InputError(
                f"The covariate {name!r} has the name of a parameter, so their estimates could not "
                "be told apart. Rename its column."
            )
        self.transitions = transitions if self.covariates else None
        if self.covariates and states == 1:
            raise InputError("A model with one state has no transitions for covariates to affect.")

    def __repr__(self) -> str:
        formula = f", transitions={self.transitions!r}" if self.transitions else ""
        return f"HMM({self.states}, {self.family!r}{formula})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HMM) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[Any, ...]:
        return self.states, self.streams, self.transitions

    def with_states(self, states: int) -> HMM:
        """The same model with another number of states."""
        return HMM(states, self.family, self.transitions if states > 1 else None)

    def fit(
        self, data: Any, *, start: HMMLaw | None = None, starts: int | None = None, rng: Seed = 0
    ) -> HMMFit:
        """Maximise the likelihood of one series, or of several that share their parameters.

        By default, rounds of starts are drawn from the data until they agree. `starts` sets their
        number instead, and `start`, a law from `at` or a fit, is climbed from alone.
        """
        likelihood = self.bind(self.read(data))
        everyone = np.arange(likelihood.data.individuals)
        if starts is not None and require_count("number of starts", starts) > MOST_STARTS:
            raise LimitError(f"The limit is {MOST_STARTS:,} starts, not {starts:,}.")
        if start is None:
            found = likelihood.search(everyone, generator(rng), starts)
        elif starts is not None:
            raise InputError("Give `start` or `starts`, not both.")
        else:
            found = from_start(
                likelihood, everyone, likelihood.working(getattr(start, "estimate", start))
            )
        theta = likelihood.align(found.theta[None])[0]
        return likelihood.result(replace(found, theta=theta), everyone)

    def at(
        self,
        transitions: Any = ((1.0,),),
        *,
        effects: Mapping[str, Any] | None = None,
        covariates: Any = None,
        **values: Any,
    ) -> HMMLaw:
        """The model at given values, to simulate from, evaluate or start a fit from.

        Name each free parameter: `mean=[0, 2]`, or with several streams `step={"mean": ...}`.
        With a formula, `covariates` is a table of them, `transitions` holds at their mean, and
        `effects` maps each term to the matrix of its slopes on the log-odds.
        """
        return make_law(self, transitions, values, effects, covariates)

    def read(self, data: Any) -> Data:
        columns = [stream.column for stream in self.streams]
        found = as_data(data, list(dict.fromkeys([*columns, *self.covariates])))
        if found.rows * self.states > MOST_CELLS:
            raise LimitError(
                f"{found.rows:,} rows by {self.states} states is past the limit, {MOST_CELLS:,}."
            )
        return found

    def bind(self, data: Data) -> HMMLikelihood:
        streams = [replace(s, family=s.family.adapt(data.columns[s.column])) for s in self.streams]
        values = [encode(stream, data) for stream in streams]
        streams = [framed(stream, y) for stream, y in zip(streams, values, strict=True)]
        return HMMLikelihood(
            self, Observations(data, streams, values, self.covariates, self.transitions)
        )
