"""The fit of a `ParametricChain`: estimates, sandwich standard errors and a test of one value."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri

from markovlab.chains.parametric.variance import unidentified
from markovlab.core.display import Displayed
from markovlab.core.errors import listing
from markovlab.core.selection import aic, bic
from markovlab.inference.intervals import between_individuals, require_level

if TYPE_CHECKING:
    from markovlab.chains.parametric.likelihood import CompositeLikelihood
    from markovlab.chains.parametric.model import ParametricLaw


class PointTest(NamedTuple):
    """`statistic` is twice the gain in the criterion; `adjusted` is what is chi-square."""

    statistic: float
    adjusted: float
    df: int
    pvalue: float


@dataclass(frozen=True, eq=False, repr=False)
class ParametricFit(Displayed):
    """`loglik` is the maximum of the criterion: for QL and PL, not a true log-likelihood."""

    estimate: ParametricLaw
    loglik: float
    converged: bool
    observations: int
    missing: int
    objective: CompositeLikelihood
    theta: np.ndarray
    individuals: np.ndarray

    @cached_property
    def likelihood(self) -> CompositeLikelihood:
        """The true likelihood of the same data, whose scores show how individuals vary."""
        return self.estimate.model.using("ml").bind(self.objective.data)

    @property
    def params(self) -> np.ndarray:
        return self.estimate.params

    @property
    def transitions(self) -> pd.DataFrame:
        return self.estimate.transitions

    @property
    def stationary(self) -> pd.Series:
        return self.estimate.stationary

    @cached_property
    def covariance(self) -> np.ndarray:
        """The sandwich J^-1 K J^-1 at the estimate, for sequences of these lengths and gaps."""
        return self.objective.sandwich(self.params[None], self.individuals[None]).variance[0]

    @property
    def se(self) -> np.ndarray:
        """The standard errors of `summary`."""
        return self.summary()["se"].to_numpy()

    @property
    def aic(self) -> float:
        return aic(self.loglik, self._effective_parameters)

    @property
    def bic(self) -> float:
        return bic(self.loglik, self._effective_parameters, self.observations)

    @property
    def notes(self) -> tuple[str, ...]:
        names, notes = np.array(self.objective.names), []
        if not self.converged:
            notes.append("The search did not converge.")
        if self.missing:
            notes.append(f"{self.missing:,} missing symbol(s): no window is counted across one.")
        if self._boundary.any():
            notes.append(f"On a bound: {listing(names[self._boundary])}.")
        if self._flat.any():
            notes.append(f"The criterion is flat here in {listing(names[self._flat])}.")
        return tuple(notes)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates with sandwich standard errors, and Wald intervals cut at the bounds.

        With several individuals they allow for differences between them, by a one-step jackknife.
        """
        require_level(level)
        objective, family = self.objective, self.objective.family
        se = np.sqrt(np.diag(self.covariance).clip(0))
        reach, note = ndtri((1 + level) / 2) * se, "sandwich"
        count = int(np.count_nonzero(objective.observed[self.individuals]))
        if count > 1:
            se, reach = between_individuals(se, self._influence(), count, level)
            note = "individuals"
        reach[self._flat] = np.inf
        remarks = np.select(
            [self._flat, self._boundary], [", not identified", ", on the boundary"], ""
        )
        columns = {
            "estimate": self.params,
            "se": np.where(self._flat, np.nan, se),
            "lower": np.maximum(self.params - reach, family.low),
            "upper": np.minimum(self.params + reach, family.high),
            "note": [note + remark for remark in remarks],
        }
        return pd.DataFrame(columns, pd.Index(objective.names, name="parameter"))

    def test(self, theta: ArrayLike) -> PointTest:
        """The large-sample likelihood-ratio test of this value, adjusted for QL and PL.

        It takes all the sequences to follow one chain.
        """
        objective, units = self.objective, self.individuals[None]
        null = objective.working(self.estimate.model.at(theta))[None]
        statistic = 2 * np.maximum(self.loglik - objective.evaluate(null, units)[0], 0)
        everything = np.eye(objective.size)[None]
        adjusted = statistic * objective.adjustment([null], [units], lambda: everything)
        pvalue = chdtrc(objective.size, adjusted[0])
        return PointTest(float(statistic[0]), float(adjusted[0]), objective.size, float(pvalue))

    def describe(self) -> list[str | pd.DataFrame]:
        family, criterion = self.objective.family, self.objective.criterion
        kind = {"ml": "Log-likelihood", "ql": "Log quasi-likelihood", "pl": "Log pseudo-likelihood"}
        return [
            f"Parametric chain of order {family.order} on {family.size} symbols, fitted by "
            f"{criterion.name} to {self.observations:,} windows. "
            f"{kind[criterion.method]} {self.loglik:.3f}.",
            self.summary(),
            *self.notes,
        ]

    @property
    def _boundary(self) -> np.ndarray:
        return self.objective.on_boundary(self.theta[None], self.individuals[None])[0]

    @cached_property
    def _flat(self) -> np.ndarray:
        family = self.objective.family
        kernel, slopes = family.kernels(self.params), family.slopes(self.params)
        blind = unidentified(self.objective.criterion, kernel, slopes)
        return np.isin(np.arange(family.dimension), blind)

    @cached_property
    def _sensitivity(self) -> np.ndarray:
        return self.objective.sandwich(self.params[None], self.individuals[None]).sensitivity[0]

    @property
    def _effective_parameters(self) -> float:
        """The trace of J^-1 K, which for ML is the number of parameters."""
        if self.objective.model.method == "ml":
            return len(self.params)
        return float(np.trace(self.covariance @ self._sensitivity))

    def _influence(self) -> np.ndarray:
        """(individuals, d): the change in the estimate when each is left out."""
        objective, each = self.objective, self.individuals[:, None]
        scores = objective.scores(np.tile(self.theta, (len(each), 1)), each)
        share = objective.observed[each] / self.observations
        centred = (scores - share * scores.sum(axis=0)) / np.maximum(1 - share, 1e-12)
        return centred @ np.linalg.pinv(self._sensitivity)
