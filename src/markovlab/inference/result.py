"""What every fit has, whatever its model."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
import pandas as pd

from markovlab.core.data import Data
from markovlab.core.display import Result
from markovlab.core.inputs import DataLike
from markovlab.core.interfaces import Law, Likelihood, Search
from markovlab.core.notes import Note
from markovlab.core.random import Seed
from markovlab.inference.mixed.population import Random
from markovlab.inference.selection import aic, bic

L = TypeVar("L", bound=Likelihood)


class Model(Protocol):
    """A family of laws. Samples whose models compare equal share one `Likelihood`."""

    def read(self, data: DataLike) -> Data:
        """The user's data, in any form that `as_data` takes."""

    def bind(self, data: Data) -> Likelihood: ...

    def fit(self, data: DataLike, *, rng: Seed = 0) -> FitResult[Any]: ...

    def result(self, likelihood: Any, search: Search, individuals: np.ndarray) -> FitResult[Any]:
        """The fit at a maximum of a likelihood that `bind` gave."""


@runtime_checkable
class Hierarchical(Model, Protocol):
    """A model whose individuals can have parameters of their own."""

    random: Random

    def resolved(self, individuals: int) -> Self:
        """The model that its settings of "auto" stand for, with so many individuals."""


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Result, Generic[L]):
    """A maximum-likelihood estimate, with the data that it came from."""

    likelihood: L
    search: Search
    individuals: np.ndarray  # which of the likelihood's individuals were fitted

    @property
    @abstractmethod
    def estimate(self) -> Law:
        """The model at the estimates, which can simulate and evaluate other data."""

    @property
    @abstractmethod
    def missing(self) -> int:
        """How many values are missing."""

    @property
    @abstractmethod
    def notes(self) -> tuple[Note, ...]:
        """What a reader should know before trusting this fit."""

    @abstractmethod
    def summary(self, level: float = 0.95, method: str = "auto") -> pd.DataFrame:
        """Indexed by quantity, with the columns estimate, se, lower, upper and note."""

    def estimates(self) -> pd.Series:
        """The first column of `summary`, without the cost of its intervals."""
        quantities = self.likelihood.layout.quantities(self.theta[None])
        values = {name: float(one.values[0]) for name, one in quantities.items()}
        return pd.Series(values, name="estimate").rename_axis("parameter")

    def meanings(self) -> pd.DataFrame:
        """For each row of `summary`: its kind, parameter, stream, state and target."""
        quantities = self.likelihood.layout.quantities(self.theta[None])
        table = pd.DataFrame(quantities.values(), pd.Index(quantities, name="name"))
        return table.drop(columns=["values", "link"])

    @abstractmethod
    def state_table(self) -> pd.DataFrame:
        """A row for each input row, with its index: `id` and `state` (a chain's symbol)."""

    @abstractmethod
    def time_budget(self) -> pd.DataFrame:
        """A row for each `id` and `state`, with the `share` of time."""

    @cached_property
    def data(self) -> Data:
        return self.likelihood.data.take(self.individuals)

    @property
    def theta(self) -> np.ndarray:
        """The working parameters, as `likelihood.layout.table` lists them."""
        return self.search.theta

    @property
    def loglik(self) -> float:
        return self.search.loglik

    @property
    def converged(self) -> bool:
        return self.search.converged

    @property
    def parameters(self) -> float:
        """How many parameters were estimated."""
        return self.likelihood.layout.size

    @property
    def observations(self) -> int:
        """The rows with a value; for a chain, the transitions or windows that were counted."""
        return int(self.likelihood.count(self.individuals))

    @property
    def aic(self) -> float:
        return aic(self.loglik, self.parameters)

    @property
    def bic(self) -> float:
        return bic(self.loglik, self.parameters, self.observations)
