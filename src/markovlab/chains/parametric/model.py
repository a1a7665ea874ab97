"""Chains whose transition probabilities are a user's function of a few parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from markovlab.chains.chain import Chain, check_length
from markovlab.chains.counts import Sequences
from markovlab.chains.free.model import MarkovChain
from markovlab.chains.parametric.criteria import Criterion
from markovlab.chains.parametric.family import Bounds, KernelFamily, show
from markovlab.chains.parametric.likelihood import CompositeLikelihood
from markovlab.chains.parametric.result import ParametricFit
from markovlab.chains.parametric.theorem import Theorem, theorem
from markovlab.chains.parametric.variance import sandwich, unidentified
from markovlab.chains.symbols import Symbols, as_symbols, read_sequences
from markovlab.core.data import Data
from markovlab.core.display import Displayed
from markovlab.core.errors import InputError, LimitError, listing
from markovlab.core.inputs import VALUE
from markovlab.core.random import Seed

MOST_WINDOWS = 2**20


@dataclass(frozen=True)
class ParametricChain:
    """A family of stationary chains.

    function: takes a 1-D array theta, and returns the transition probabilities as an array of
        shape (symbols,) * (order + 1): the oldest symbol first, the next symbol last.
    bounds: (low, high) for each parameter. None leaves a side open.
    method, k: the estimator that `fit` and `compare` use. "ml" is maximum likelihood with the
        stationary law of the first context, "ql" is the quasi-likelihood of k consecutive
        symbols, and "pl" is the product of full conditionals.
    symbols: what the indices of the array stand for. By default 0, 1, ..., or the symbols of the
        data in sorted order.
    missing: symbols that stand for an unknown one. None, NaN and "" always do.
    names: of the parameters. By default "theta[0]", "theta[1]", ...
    """

    function: Callable[[np.ndarray], ArrayLike]
    bounds: Bounds
    method: str = "ml"
    k: int | None = None
    symbols: Any = None
    missing: Any = ()
    names: Any = None
    family: KernelFamily = field(init=False, repr=False, compare=False)
    criterion: Criterion = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        family = KernelFamily(self.function, self.bounds)
        criterion = Criterion(self.method, family.order, self.k)
        if family.size**criterion.width > MOST_WINDOWS:
            raise LimitError(
                f"{criterion.name} needs all {family.size**criterion.width:,} windows of "
                f"{criterion.width} symbols; the limit is {MOST_WINDOWS:,}."
            )
        names = [f"theta[{i}]" for i in range(family.dimension)]
        vars(self).update(
            family=family,
            criterion=criterion,
            bounds=tuple(zip(family.low.tolist(), family.high.tolist(), strict=True)),
            symbols=_exactly(self.symbols, family.size, "`symbols`"),
            missing=as_symbols(
                [self.missing] if np.isscalar(self.missing) else self.missing, "`missing`"
            ),
            names=_exactly(self.names, family.dimension, "`names`") or tuple(names),
        )

    def using(self, method: str | None = None, k: int | None = None) -> ParametricChain:
        """The same family with another estimator."""
        method = method or self.method
        k = self.k if k is None and method == self.method else k
        return self if (method, k) == (self.method, self.k) else replace(self, method=method, k=k)

    def fit(self, data: Any, method: str | None = None, k: int | None = None) -> ParametricFit:
        """The global maximum within the bounds, for one sequence or several."""
        likelihood = self.using(method, k).bind(self.read(data))
        everyone = np.arange(likelihood.data.individuals)
        return likelihood.result(likelihood.search(everyone, np.random.default_rng(0)), everyone)

    def at(self, theta: ArrayLike) -> ParametricLaw:
        """The chain at these parameter values."""
        return ParametricLaw(self, self.family.checked(theta)[0])

    def simulate(self, theta: ArrayLike, n: int, rng: Seed = None) -> np.ndarray:
        """A stationary sequence of n symbols."""
        return self.at(theta).simulate(n, rng)

    def asymptotic_variance(
        self, theta: ArrayLike, method: str | None = None, k: int | None = None
    ) -> np.ndarray:
        """The d x d limit of n times the variance of the estimator, with no truncated sum."""
        model = self.using(method, k)
        point, kernel = self.family.checked(theta)
        slopes = self.family.slopes(point)
        blind = unidentified(model.criterion, kernel, slopes)
        if len(blind):
            raise model._cannot_identify(blind, f" at theta = {show(point)}")
        return sandwich(model.criterion, kernel, slopes).variance

    def efficiency(
        self, theta: ArrayLike, method: str | None = None, k: int | None = None
    ) -> np.ndarray:
        """For each parameter, the asymptotic variance of ML over that of this estimator."""
        best = self.asymptotic_variance(theta, "ml")
        return np.diag(best) / np.diag(self.asymptotic_variance(theta, method, k))

    def theorem(self, theta: ArrayLike) -> Theorem:
        """The terms of the paper's Theorem 1, for a chain of order 2."""
        point, kernel = self.family.checked(theta)
        return theorem(kernel, self.family.slopes(point))

    def read(self, data: Any) -> Data:
        return read_sequences(data)

    def bind(self, data: Data) -> CompositeLikelihood:
        self.check_estimable()
        symbols = self.symbols or self._symbols_of(data)
        return CompositeLikelihood(self, data, Sequences.of(data, symbols, self.missing))

    def check_estimable(self) -> None:
        """Refuse a family that is reducible, or that the criterion cannot identify, everywhere."""
        faults = []
        for theta in self.family.typical_points:
            try:
                point, kernel = self.family.checked(theta)
            except InputError as error:
                faults.append(error)
                continue
            blind = unidentified(self.criterion, kernel, self.family.slopes(point))
            if not len(blind):
                return
            faults.append(self._cannot_identify(blind, ""))
        raise faults[0]

    def _cannot_identify(self, blind: np.ndarray, where: str) -> InputError:
        names = listing(self.names[i] for i in blind)
        what = names if len(blind) == 1 else f"{names}, or a combination of them,"
        reason = {
            "ml": "the transition probabilities",
            "ql": f"the stationary law of {self.criterion.width} consecutive symbols",
            "pl": "the full conditionals",
        }[self.method]
        advice = (
            ' Use a larger k, or method="ml".' if self.criterion.width <= self.family.order else ""
        )
        return InputError(
            f"{self.criterion.name} cannot identify {names}{where}: {what} can change without "
            f"changing {reason}.{advice}"
        )

    def _symbols_of(self, data: Data) -> Symbols:
        seen, size = Sequences.of(data, None, self.missing).symbols, self.family.size
        if set(seen) <= set(range(size)):
            return tuple(range(size))
        ordered = tuple(pd.factorize(np.array(seen, dtype=object), sort=True)[1])
        if len(seen) != size:
            raise InputError(
                f"The transition function has {size} symbols, but the data hold {len(seen)} "
                f"({listing(map(repr, seen), 12)}). Name those of the function in `symbols=`."
            )
        if seen != ordered and isinstance(data.columns[VALUE], pd.Categorical):
            raise InputError(
                f"The categories ({listing(seen, 12)}) are not in sorted order, so it is unclear "
                "which index of the transition function each has. Name them in `symbols=`."
            )
        return ordered


@dataclass(frozen=True, eq=False, repr=False)
class ParametricLaw(Displayed):
    """What `ParametricChain.at` returns, and the `estimate` of a fit."""

    model: ParametricChain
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

    def loglik(self, data: Any) -> float:
        """The log-likelihood, with the stationary law of the first context."""
        model, read = self.model.using("ml"), self.model.read(data)
        sequences = Sequences.of(read, model.symbols or model._symbols_of(read), model.missing)
        return CompositeLikelihood(model, read, sequences).value_at(self.params)

    def probabilities_of(self, words: np.ndarray, symbols: Symbols) -> np.ndarray:
        return self.chain.probabilities_of(words, symbols)

    def template(self, n: int) -> CompositeLikelihood:
        check_length(n)
        blank = Sequences.blank(n, self.chain.symbols)
        return CompositeLikelihood(self.model, blank.holding(blank.codes), blank)

    def describe(self) -> list[str | pd.DataFrame]:
        return [f"A parametric chain at theta = {show(self.params)}.", *self.chain.head()]


def _exactly(items: Iterable[Any] | None, count: int, what: str) -> Symbols | None:
    listed = None if items is None else as_symbols(items, what)
    if listed is not None and len(listed) != count:
        raise InputError(f"{what} must name {count}, but it names {len(listed)}.")
    return listed
