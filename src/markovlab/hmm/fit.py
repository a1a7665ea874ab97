"""A fitted HMM."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax

from markovlab.core.data import Data
from markovlab.core.display import Displayed
from markovlab.core.likelihood import Search
from markovlab.core.random import Seed, generator
from markovlab.core.selection import aic, bic
from markovlab.hmm.law import HMMLaw
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.notes import notes_on
from markovlab.inference.intervals import summarise

if TYPE_CHECKING:
    from markovlab.hmm.model import HMM


@dataclass(frozen=True, eq=False, repr=False)
class HMMFit(Displayed):
    """The maximum-likelihood estimate, with the data that it came from."""

    likelihood: HMMLikelihood
    search: Search
    individuals: np.ndarray  # which of the likelihood's individuals were fitted

    @property
    def model(self) -> HMM:
        return self.likelihood.model

    @property
    def theta(self) -> np.ndarray:
        return self.search.theta

    @cached_property
    def data(self) -> Data:
        return self.likelihood.data.take(self.individuals)

    @cached_property
    def estimate(self) -> HMMLaw:
        """The model at the estimates, which can simulate, decode and evaluate other data."""
        likelihood, theta = self.likelihood, self.theta[None]
        layout, design = likelihood.transitions, likelihood.transitions.design
        effects = layout.effects(theta)[..., 0]
        return HMMLaw(
            self.model,
            likelihood.emissions.streams,
            tuple(likelihood.emissions.values(theta)),
            softmax(effects[:, :, 0], axis=1) if design else layout.matrices(theta)[..., 0],
            design,
            effects[:, :, 1:] / design.scale if design else None,
            likelihood.observations.covariates,
        )

    @property
    def loglik(self) -> float:
        return self.search.loglik

    @property
    def parameters(self) -> int:
        """How many parameters were estimated."""
        return self.likelihood.size

    @property
    def observations(self) -> int:
        """The rows in which at least one stream is present."""
        return int(self.likelihood.count(self.individuals))

    @property
    def missing(self) -> int:
        """The missing values, over all streams."""
        streams, data = self.likelihood.observations.present, self.likelihood.data
        return int(sum(data.totals(~present)[self.individuals].sum() for present in streams))

    @property
    def aic(self) -> float:
        return aic(self.loglik, self.parameters)

    @property
    def bic(self) -> float:
        return bic(self.loglik, self.parameters, self.observations)

    @property
    def converged(self) -> bool:
        return self.search.converged

    @property
    def starts(self) -> int:
        return self.search.starts

    @property
    def starts_agreeing(self) -> int:
        """How many starts ended within 0.001 of this log-likelihood."""
        return self.search.agreeing

    @property
    def transitions(self) -> np.ndarray:
        """Row i holds the probabilities of moving from state i; with covariates, at their mean."""
        return self.estimate.transitions

    @property
    def stationary(self) -> np.ndarray:
        return self.estimate.stationary

    @property
    def dwell_times(self) -> np.ndarray:
        return self.estimate.dwell_times

    @property
    def emissions(self) -> pd.DataFrame:
        return self.estimate.emissions

    @property
    def effects(self) -> dict[str, np.ndarray]:
        return self.estimate.effects

    @cached_property
    def information(self) -> pd.DataFrame:
        """The observed information of the working parameters (see docs/formulas.md)."""
        matrix = self.likelihood.information(self.theta[None], self.individuals[None])[0]
        return pd.DataFrame(matrix, list(self.likelihood.names), list(self.likelihood.names))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know before trusting this fit."""
        return tuple(notes_on(self))

    def summary(self, level: float = 0.95, method: str = "auto") -> pd.DataFrame:
        """Estimates, standard errors and intervals, also of stationary shares and dwell times.

        `method` is "wald", "profile", "individuals", or "auto": "individuals" if there are
        several, and otherwise "wald", with "profile" near a boundary.
        """
        return summarise(self.likelihood, self.theta, self.individuals, level, method)

    def state_table(self) -> pd.DataFrame:
        """A row for each input row: `id`, the Viterbi `state` (from 1) and `p1`, `p2`, ..."""
        return self.estimate.state_table(self.data)

    def time_budget(self) -> pd.DataFrame:
        """By individual and state: the `share` of time, the `bouts` and their mean `dwell`."""
        return self.estimate.time_budget(self.data)

    def residuals(self, rng: Seed = 0) -> pd.DataFrame:
        """Forecast pseudo-residuals of each stream: independent standard normals if all is well."""
        return self.estimate.residuals(self.data, rng)

    def autocorrelation(self, rng: Seed = 0) -> pd.Series:
        """Of each stream's pseudo-residuals, from one row to the next: near zero if all is well."""
        return self.estimate.given(self.data).autocorrelation(generator(rng))

    def describe(self) -> list[str | pd.DataFrame]:
        count, ranking = len(self.individuals), self.likelihood.emissions.ranking()
        headline = (
            f"{self.model!r}, fitted to {self.observations:,} observations"
            + (f" of {count} individuals" if count > 1 else "")
            + (f" ({self.missing:,} values missing)" if self.missing else "")
            + f". Log-likelihood {self.loglik:.4f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}; "
            + f"{'converged' if self.converged else 'not converged'}, and "
            + f"{self.starts_agreeing} of {self.starts} starts agree."
        )
        if ranking and self.model.states > 1:
            name = self.model.streams[ranking[0]].prefix + ranking[1]
            if self.emissions[name].is_monotonic_increasing:
                headline += f" States are in order of {name}."
        parts = [headline, *self.estimate.describe()[1:]]
        for name, slopes in self.effects.items():
            states = self.emissions.index
            parts.append(f"Change in the log-odds of each move per unit of {name}:")
            parts.append(pd.DataFrame(slopes, states, [f"to {i}" for i in states]))
        return [*parts, *self.notes]
