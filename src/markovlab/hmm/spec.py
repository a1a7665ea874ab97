"""What a user says of an HMM before there are data or values."""

from collections.abc import Mapping
from typing import Self

from markovlab.core.data import Data
from markovlab.core.errors import InputError, LimitError, require_count
from markovlab.core.formulas import variables
from markovlab.core.inputs import VALUE, DataLike, as_data
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.families.base import Family

MOST_STATES = 32
MOST_CELLS = 10**9  # rows times states
# What results and `equal=` call the transitions, and sets of parameters.
RESERVED = ("a", "stationary", "dwell", "dwell_times", "all", "transitions", "emissions", "effects")


class HMMSpec:
    """The arguments of `HMM`, checked. `HMM` adds the methods that need the modules between."""

    def __init__(
        self, states: int, family: Family | Mapping[str, Family], transitions: str | None = None
    ) -> None:
        self.states = require_count("number of states", states)
        if states > MOST_STATES:
            raise LimitError(f"The limit is {MOST_STATES} states, not {states}.")
        self.family, self.streams = family, _streams(family, states)
        if not isinstance(transitions, str | None):
            raise InputError("`transitions` is a formula, such as '~ x'. Give a matrix to `at`.")
        self.covariates = variables(transitions) if transitions else ()
        self.transitions = transitions if self.covariates else None
        self._check_covariates()

    def _check_covariates(self) -> None:
        for name in {stream.column for stream in self.streams}.intersection(self.covariates):
            raise InputError(
                f"The stream {name!r} cannot be a covariate too: a row's value would govern the "
                "move into that same row."
            )
        taken = {s.prefix + name for s in self.streams for name in s.family.settable()}
        for name in taken.union(RESERVED).intersection(self.covariates):
            raise InputError(
                f"The covariate {name!r} has the name of a parameter, so their estimates could not "
                "be told apart. Rename its column."
            )
        if self.covariates and self.states == 1:
            raise InputError("A model with one state has no transitions for covariates to affect.")

    def __repr__(self) -> str:
        formula = f", transitions={self.transitions!r}" if self.transitions else ""
        return f"HMM({self.states}, {self.family!r}{formula})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HMMSpec) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return self.states, self.streams, self.transitions

    def with_states(self, states: int) -> Self:
        """The same model with another number of states."""
        return type(self)(states, self.family, self.transitions if states > 1 else None)

    def read(self, data: DataLike) -> Data:
        """The columns that the model needs, from data in any form that `fit` takes."""
        found = as_data(data, [*(stream.column for stream in self.streams), *self.covariates])
        if found.rows * self.states > MOST_CELLS:
            raise LimitError(
                f"{found.rows:,} rows by {self.states} states is past the limit, {MOST_CELLS:,}."
            )
        return found


def _streams(family: Family | Mapping[str, Family], states: int) -> tuple[Stream, ...]:
    families = dict(family) if isinstance(family, Mapping) else {VALUE: family}
    if not families or not all(isinstance(one, Family) for one in families.values()):
        raise InputError(
            f"The family must be like Normal() or {{'step': Gamma()}}, not {family!r}."
        )
    several = len(families) > 1
    streams = tuple(Stream(name, one, f"{name}." * several) for name, one in families.items())
    for stream in streams:
        for name in stream.family.fixed:
            stream.fixed_values(name, states)  # refuses a list of the wrong length
    return streams
