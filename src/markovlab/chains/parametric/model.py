"""Chains whose transition probabilities are a user's function of a few parameters."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from markovlab.chains.parametric.family import show
from markovlab.chains.parametric.law import ParametricLaw
from markovlab.chains.parametric.likelihood import CompositeLikelihood
from markovlab.chains.parametric.result import ParametricFit
from markovlab.chains.parametric.spec import ParametricSpec
from markovlab.chains.parametric.theorem import Theorem, theorem
from markovlab.chains.parametric.variance import sandwich
from markovlab.core.data import Data
from markovlab.core.inputs import DataLike
from markovlab.core.interfaces import Search
from markovlab.core.random import Seed, generator


class ParametricChain(ParametricSpec):
    """A family of stationary chains.

    Parameters
    ----------
    function
        Takes a 1-D array theta, and returns the transition probabilities as an array of shape
        (symbols,) * (order + 1): the oldest symbol first, the next symbol last.
    bounds
        (low, high) for each parameter. None leaves a side open.
    method, k
        The estimator that `fit` and `compare` use. "ml" is maximum likelihood with the stationary
        law of the first context, "ql" is the quasi-likelihood of k consecutive symbols, and "pl"
        is the pseudo-likelihood, the product of full conditionals.
    symbols
        What the indices of the array stand for. By default 0, 1, ..., or the symbols of the data
        in sorted order.
    missing
        Symbols that stand for an unknown one. None, NaN and "" always do.
    names
        Of the parameters. By default "theta[0]", "theta[1]", ...

    Examples
    --------
    >>> import markovlab as ml
    >>> def switching(theta):
    ...     return [[1 - theta[0], theta[0]], [theta[0], 1 - theta[0]]]
    >>> family = ml.ParametricChain(switching, bounds=[(0, 1)], names=["switch"])
    >>> family.fit("aaaabbbbaaa").estimates().round(3).to_dict()
    {'switch': 0.2}
    """

    def fit(
        self, data: DataLike, method: str | None = None, k: int | None = None, *, rng: Seed = 0
    ) -> ParametricFit:
        """The global maximum within the bounds.

        Parameters
        ----------
        data
            One sequence or several, as for `MarkovChain.fit`.
        method, k
            Another estimator than the family's own.
        rng
            Taken by the `fit` of every model. The search is deterministic, and draws nothing.

        Returns
        -------
        ParametricFit
        """
        model = self.using(method, k)
        likelihood = model.bind(self.read(data))
        everyone = np.arange(likelihood.data.individuals)
        search = likelihood.fitter.search(everyone, generator(rng))
        return model.result(likelihood, search, everyone)

    def at(self, theta: ArrayLike) -> ParametricLaw:
        """The chain at these parameter values."""
        return ParametricLaw(self, self.family.checked(theta)[0])

    def simulate(self, theta: ArrayLike, n: int, rng: Seed = None) -> np.ndarray:
        """A stationary sequence of n symbols."""
        return self.at(theta).simulate(n, rng)

    def asymptotic_variance(
        self, theta: ArrayLike, method: str | None = None, k: int | None = None
    ) -> np.ndarray:
        """The limit of n times the variance of the estimator, with no truncated sum.

        Parameters
        ----------
        theta
            The true value of the parameters.
        method, k
            Another estimator than the family's own.

        Returns
        -------
        numpy.ndarray
            The d x d sandwich J^-1 K J^-1.

        Examples
        --------
        >>> import markovlab as ml
        >>> ml.azzalini().asymptotic_variance([0.5], method="ql", k=3).round(4)
        array([[2.5991]])
        """
        model = self.using(method, k)
        point, kernel = self.family.checked(theta)
        slopes = self.family.slopes(point)
        model.check_identified(kernel, slopes, f" at theta = {show(point)}")
        return sandwich(model.criterion, kernel, slopes).variance

    def efficiency(
        self, theta: ArrayLike, method: str | None = None, k: int | None = None
    ) -> np.ndarray:
        """For each parameter, the `asymptotic_variance` of ML over that of this estimator.

        Examples
        --------
        >>> import markovlab as ml
        >>> ml.azzalini().efficiency([0.5], method="ql", k=3).round(2)
        array([0.86])
        """
        best = self.asymptotic_variance(theta, "ml")
        return np.diag(best) / np.diag(self.asymptotic_variance(theta, method, k))

    def theorem(self, theta: ArrayLike) -> Theorem:
        """The terms of Theorem 1 of Mohammadpour et al. (2017), for a chain of order 2.

        Examples
        --------
        >>> import markovlab as ml
        >>> ml.azzalini().theorem([0.5]).variance(3, corrected=False).round(4)
        array([[2.1039]])
        """
        point, kernel = self.family.checked(theta)
        return theorem(kernel, self.family.slopes(point))

    def bind(self, data: Data) -> CompositeLikelihood:
        self.check_estimable()
        return CompositeLikelihood(self, data, self.encode(data))

    def result(
        self, likelihood: CompositeLikelihood, search: Search, individuals: np.ndarray
    ) -> ParametricFit:
        model = replace(self, symbols=likelihood.sequences.symbols)
        full = likelihood if model.method == "ml" else likelihood.full
        law = model.at(likelihood.layout.natural(search.theta))
        return ParametricFit(full, search, individuals, likelihood, law)
