"""A parametric chain at given parameter values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from markovlab.chains.counts import Sequences
from markovlab.chains.free.law import Chain
from markovlab.chains.free.model import MarkovChain
from markovlab.chains.parametric.family import show
from markovlab.chains.parametric.likelihood import CompositeLikelihood
from markovlab.chains.parametric.spec import ParametricSpec
from markovlab.chains.symbols import Symbols
from markovlab.core.display import Result
from markovlab.core.inputs import DataLike
from markovlab.core.random import Seed


@dataclass(frozen=True, eq=False, repr=False)
class ParametricLaw(Result):
    """What `ParametricChain.at` returns, and the `estimate` of a fit.

    Attributes
    ----------
    params
        The values of the family's parameters.
    transitions, stationary
        The transition probabilities as a table, and the long-run share of each symbol.

    Examples
    --------
    >>> from markovlab.chains import azzalini
    >>> azzalini().at([0.5]).transitions[1].round(2).tolist()
    [0.2, 0.45, 0.45, 0.7]
    """

    kind, stored = "parametric chain", ("params", "transitions", "stationary")

    model: ParametricSpec
    params: np.ndarray

    @cached_property
    def chain(self) -> Chain:
        family = self.model.family
        free = MarkovChain(family.order, self.model.symbols, self.model.missing)
        return free.at(family.kernels(self.params))

    @property
    def transitions(self) -> pd.DataFrame:
        return self.chain.transitions

    @property
    def stationary(self) -> pd.Series:
        return self.chain.stationary

    def simulate(self, n: int, rng: Seed = None) -> np.ndarray:
        """A stationary sequence of n symbols."""
        return self.chain.simulate(n, rng)

    def loglik(self, data: DataLike) -> float:
        """The log-likelihood, with the stationary law of the first context."""
        model, read = self.model.using("ml"), self.model.read(data)
        return CompositeLikelihood(model, read, model.encode(read)).value_at(self.params)

    def probabilities_of(self, words: np.ndarray, symbols: Symbols) -> np.ndarray:
        return self.chain.probabilities_of(words, symbols)

    def template(self, n: int) -> CompositeLikelihood:
        blank = Sequences.blank(n, self.chain.symbols)
        return CompositeLikelihood(self.model, blank.holding(blank.codes), blank)

    def describe(self) -> list[str | pd.DataFrame]:
        return [f"A parametric chain at theta = {show(self.params)}.", *self.chain.head()]
