"""What a model must offer for the one optimiser, `compare` and the calibrations to serve it.

Two arrays run through everything:

theta   (batch, d): working parameters, free on the real line and of order one.
units   (batch, u): for each member, the individuals whose log-likelihoods it sums; -1 is padding.

Starts, replicates, bootstrap draws and permutations are all members of a batch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from markovlab.core.data import Data
from markovlab.core.derivatives import jacobian
from markovlab.core.errors import FitError
from markovlab.core.links import Link
from markovlab.core.optimiser import TOLERANCE, Optimum, maximise

SAME_OPTIMUM = 1e-3  # two starts agree when their log-likelihoods are this close


class Model(Protocol):
    """A family of laws. Samples whose models compare equal share one `Likelihood`."""

    def read(self, data: Any) -> Data:
        """The user's data, in any form that `as_data` takes."""

    def bind(self, data: Data) -> Likelihood: ...


class Law(Protocol):
    """A model at given parameter values."""

    @property
    def model(self) -> Model: ...

    def template(self, n: int) -> Likelihood:
        """A likelihood of one individual of length n, whose `simulate` can follow this law."""


class Fit(Protocol):
    @property
    def estimate(self) -> Law: ...

    @property
    def loglik(self) -> float: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Indexed by quantity, with the columns estimate, se, lower, upper and note."""


@dataclass(frozen=True)
class Search:
    """The best of a search on one sample, and how sure that is."""

    theta: np.ndarray
    loglik: float
    converged: bool
    starts: int = 1
    agreeing: int = 1
    remark: str = ""  # about the other starts


class Likelihood(ABC):
    """A model bound to the data of some individuals."""

    data: Data
    names: tuple[str, ...]  # of the working parameters, such as "a[1,2]" and "mean[1]"
    observed: np.ndarray  # (individuals,): how many observations each holds
    closed_form = False  # `climb` finds the maximum from any start, and needs no metric
    shuffle_note = ""  # says what `shuffled_null` does
    searches: int = 1  # starts in a round of the search for the global maximum
    resample_searches: int = 0  # starts for a resample, besides the fit that it came from

    @abstractmethod
    def evaluate(self, theta: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-likelihoods (batch,) and their gradients (batch, d)."""

    @abstractmethod
    def starts(self, individuals: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, d) starting points for a fit to these individuals."""

    @abstractmethod
    def working(self, law: Any) -> np.ndarray:
        """(d,): the working parameters of a `Law`."""

    @abstractmethod
    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """What a user's restriction may refer to, by name, with the batch as the last axis."""

    @abstractmethod
    def quantities(self, theta: np.ndarray) -> dict[str, tuple[np.ndarray, Link]]:
        """What a summary reports: (batch,) values, and the scale for their intervals."""

    @abstractmethod
    def simulate(
        self, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
    ) -> Data:
        """A new individual for each row of theta, with the lengths and gaps of `individuals`."""

    @abstractmethod
    def rebind(self, data: Data) -> Likelihood:
        """The likelihood of simulated data, with the same meaning of theta."""

    @abstractmethod
    def result(self, search: Search, individuals: np.ndarray) -> Fit:
        """What the user gets for a fit to these individuals."""

    @property
    def size(self) -> int:
        return len(self.names)

    def count(self, units: np.ndarray) -> np.ndarray:
        """(batch,): the observations of each member."""
        return np.where(units >= 0, self.observed[units], 0).sum(axis=-1)

    def groups(self) -> dict[str, np.ndarray]:
        """The names that `equal=` takes besides single parameters, each with a mask (d,)."""
        stems = np.array([name.split("[")[0] for name in self.names])
        return {"all": np.ones(self.size, dtype=bool)} | {str(s): stems == s for s in stems}

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, d): the rough information per observation, which scales the first step."""
        return np.full(theta.shape, 0.25)

    def metric(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        """(batch, d, d): a first guess at the inverse information, far from any maximum."""
        diagonal = self.curvature(theta) * self.count(units)[:, None] + 1.0
        return np.eye(self.size) / diagonal[:, None]

    def information(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        """(batch, d, d): minus the Hessian, by differences of the exact gradient."""
        repeated = np.repeat(units, 2 * self.size, axis=0)
        hessian = jacobian(lambda points: self.evaluate(points, repeated)[1], theta)
        return -(hessian + hessian.swapaxes(1, 2)) / 2

    def climb(
        self,
        theta: np.ndarray,
        units: np.ndarray,
        *,
        metric: Callable[[], np.ndarray] | None = None,
        tolerance: float = TOLERANCE,
        steps: int | None = None,
    ) -> Optimum:
        """The maximum above each start. A model with a closed form overrides this."""
        return maximise(
            lambda points, members: self.evaluate(points, units[members]),
            theta,
            metric() if metric else self.metric(theta, units),
            spikes=lambda points, members: self.spikes(points, units[members]),
            tolerance=tolerance,
            steps=steps,
        )

    def search(
        self, individuals: np.ndarray, rng: np.random.Generator, starts: int | None = None
    ) -> Search:
        """The global maximum for one sample. Raises `FitError` if there is none."""
        points = self.starts(individuals, starts or self.searches, rng)
        return self.choose(self.climb(points, np.tile(individuals, (len(points), 1))), individuals)

    def choose(self, ends: Optimum, individuals: np.ndarray) -> Search:
        """The best of the climbs on one sample."""
        best = ends.best_of(len(ends.value))
        if not np.isfinite(best.value[0]):
            raise FitError(self.explain_failure(ends.theta, individuals))
        agreeing = int((ends.value > best.value[0] - SAME_OPTIMUM).sum())
        converged = bool(best.converged[0])
        return Search(best.theta[0], float(best.value[0]), converged, len(ends.value), agreeing)

    def spikes(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        """(batch,): which points owe their likelihood to a density shrunk onto a few values."""
        return np.zeros(len(theta), dtype=bool)

    def explain_failure(self, theta: np.ndarray, individuals: np.ndarray) -> str:
        return "The data have probability zero under the model from every start."

    def inside(self, theta: np.ndarray) -> np.ndarray:
        """Theta drawn back from the boundary, where a vanishing gradient would hold a climb."""
        return theta

    def on_boundary(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        """(batch, d): which estimates lie on the edge of their range."""
        return np.zeros(theta.shape, dtype=bool)

    def align(self, theta: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
        """Theta with hidden states in their stated order, or matched to those of `reference`."""
        return theta

    def labels(self) -> np.ndarray:
        """(d,): the parameters by which `align` tells hidden states apart."""
        return np.zeros(self.size, dtype=bool)

    def near(self, theta: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Theta with periodic parameters taken to their value nearest to `reference`."""
        return theta

    def angles(self) -> list[str]:
        """The quantities that are directions."""
        return []

    def variation(self, theta: np.ndarray) -> np.ndarray:
        """(d,): how far each parameter varies between individuals when `spread` is one."""
        return np.ones(self.size)

    def degrees(self, tied: np.ndarray, samples: Sequence[np.ndarray]) -> np.ndarray:
        """(batch,): the df for equality of the `tied` parameters, given each sample's units."""
        return np.full(len(samples[0]), int(tied.sum()) * (len(samples) - 1))

    def is_large(self, theta: np.ndarray, individuals: np.ndarray) -> bool:
        """Whether chi-square is as good as the bootstrap: many data, every estimate precise."""
        units = individuals[None]
        if self.count(units)[0] < 1000 or self.on_boundary(theta[None], units).any():
            return False
        return bool(np.linalg.eigvalsh(self.information(theta[None], units)[0]).min() > 25)

    def tied_maximum(self, tied: np.ndarray, samples: Sequence[np.ndarray]) -> Optimum | None:
        """The joint fit with the `tied` parameters equal, where it has a closed form."""
        return None

    def shuffled_null(
        self, tied: np.ndarray, samples: Sequence[np.ndarray], draws: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        """(draws,) statistics under equality, where the model has a better way than simulation."""
        return None

    def chi2_pvalue(
        self,
        statistic: np.ndarray,
        df: np.ndarray,
        restricted: Sequence[np.ndarray],
        samples: Sequence[np.ndarray],
        restriction: Callable[[], np.ndarray],
    ) -> np.ndarray:
        """(batch,): asymptotic p-values. A quasi-likelihood overrides this to adjust them.

        `restricted` and `samples` hold each sample's theta and units. `restriction()` gives the
        Jacobian (batch, r, total d) of the hypothesis by all the samples' parameters.
        """
        return np.where(df > 0, chdtrc(np.maximum(df, 1), statistic), 1.0)
