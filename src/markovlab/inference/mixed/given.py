"""The likelihood of a population's typical parameters, given each individual's effects."""

from __future__ import annotations

import numpy as np

from markovlab.core.data import Data
from markovlab.core.derivatives import positive_definite
from markovlab.core.interfaces import Fitter, Likelihood
from markovlab.core.optimiser import maximise
from markovlab.inference.mixed.likelihood import MixedLikelihood, one_by_one, totals


class GivenEffects(Likelihood):
    """It costs no more than a pooled likelihood."""

    def __init__(self, inner: Likelihood, effects: np.ndarray) -> None:
        self.inner, self.effects = inner, effects  # (individuals of `inner`, d)
        self.layout, self.data, self.observed = inner.layout, inner.data, inner.observed

    @classmethod
    def at(
        cls, mixed: MixedLikelihood, theta: np.ndarray, individuals: np.ndarray
    ) -> tuple[GivenEffects, np.ndarray]:
        """With the effects at their modes; and its own maximum, which is close to beta."""
        beta = theta[mixed.layout.typical]
        effects = np.zeros((mixed.data.individuals, len(beta)))
        effects[individuals] = mixed.own(theta, individuals) - beta
        given = cls(mixed.inner, effects)
        indices = individuals[None]
        information = positive_definite(given.information(beta[None], indices), 1.0)
        found = maximise(
            lambda x, _: given.evaluate(x, indices), beta[None], np.linalg.inv(information)
        )
        return given, found.theta[0]

    @property
    def fitter(self) -> Fitter:
        return self.inner.fitter

    def evaluate(self, theta: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        members, individuals = one_by_one(indices)
        own = theta[members] + self.effects[individuals]
        value, gradient = self.inner.evaluate(own, individuals[:, None])
        return totals(value, indices), totals(gradient, indices)

    def simulate(
        self, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
    ) -> Data:
        return self.inner.simulate(theta + self.effects[individuals], individuals, rng)

    def with_data(self, data: Data) -> GivenEffects:
        """Of the same individuals."""
        return GivenEffects(self.inner.with_data(data), self.effects)
