"""What a model offers, so that one optimiser, `compare` and every calibration can serve it.

Two arrays run through everything:

theta     (batch, d): working parameters, as a `Layout` describes them.
indices   (batch, u): for each member, the individuals whose log-likelihoods it sums; -1 pads.

Starts, replicates, bootstrap draws and permutations are all members of a batch. One sample's
individuals, with no batch axis, are called `individuals`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from markovlab.core import thresholds
from markovlab.core.data import Data
from markovlab.core.derivatives import jacobian
from markovlab.core.errors import FitError
from markovlab.core.layout import Layout
from markovlab.core.notes import Note
from markovlab.core.optimiser import Objective, Optimum, maximise

UNSCORED, MASS, DENSITY = range(3)  # what a likelihood gives a value


@dataclass(frozen=True)
class Search:
    """The best of a search on one sample, and how sure that is."""

    theta: np.ndarray
    loglik: float
    converged: bool
    starts: int = 1
    agreeing: int = 1
    notes: tuple[Note, ...] = ()  # about the other starts

    def as_optimum(self) -> Optimum:
        """A batch of one."""
        return Optimum(np.array([self.theta]), np.array([self.loglik]), np.array([self.converged]))


class Likelihood(ABC):
    """A model bound to the data of some individuals."""

    layout: Layout
    data: Data
    observed: np.ndarray  # (individuals,): how many observations each holds

    @property
    @abstractmethod
    def fitter(self) -> Fitter: ...

    @abstractmethod
    def evaluate(self, theta: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-likelihoods (batch,) and their gradients (batch, d)."""

    @abstractmethod
    def simulate(
        self, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
    ) -> Data:
        """A new individual for each row of theta, with the lengths and gaps of `individuals`."""

    @abstractmethod
    def with_data(self, data: Data) -> Self:
        """The likelihood of other data, with the same meaning of theta."""

    @property
    def seen(self) -> np.ndarray:
        """(rows,): which hold an observation."""
        return ~np.any([pd.isna(column) for column in self.data.columns.values()], axis=0)

    @property
    def measures(self) -> dict[str, np.ndarray]:
        """(rows,) for each modelled column: whether a value is UNSCORED, or has a MASS or DENSITY.

        A value is unscored where it is missing, or lacks the earlier ones that its law depends on.
        """
        raise NotImplementedError

    @property
    def conditional(self) -> Likelihood:
        """The likelihood of an individual's own parameters, which a mixed model integrates."""
        return self

    @property
    def coarse(self) -> Likelihood:
        """A cheaper one with almost the same maxima, on which starts can be tried."""
        return self

    def own(self, theta: np.ndarray, individuals: np.ndarray) -> np.ndarray:
        """(individuals, d): each one's own parameters, as `conditional` takes them."""
        return np.tile(theta, (len(individuals), 1))

    def scores(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """(batch, d): the gradient, as a jackknife should weigh it."""
        return self.evaluate(theta, indices)[1]

    def count(self, indices: np.ndarray) -> np.ndarray:
        """(batch,): the observations of each member."""
        return np.where(indices >= 0, self.observed[indices], 0).sum(axis=-1)

    def information(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """(batch, d, d): minus the Hessian, by differences of the exact gradient."""
        repeated = np.repeat(indices, 2 * theta.shape[1], axis=0)
        hessian = jacobian(lambda points: self.evaluate(points, repeated)[1], theta)
        return -(hessian + hessian.swapaxes(1, 2)) / 2


class Fitter(ABC):
    """Finds the maxima of a likelihood, and says which of them are proper."""

    round_starts = 1  # starts in one round of the search for the global maximum
    resample_starts = 0  # starts for a resample, besides the fit that it came from
    is_brief = False

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood

    @property
    def brief(self) -> Self:
        """For tests between samples: it does not rank maxima that only fit chance patterns."""
        other = copy(self)
        other.is_brief = True
        return other

    @abstractmethod
    def starts(self, individuals: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, d) starting points for a fit to these individuals."""

    def local(
        self,
        theta: np.ndarray,
        indices: np.ndarray,
        *,
        inverse_hessian: np.ndarray | None = None,
        tolerance: float = thresholds.TOLERANCE,
        steps: int | None = None,
    ) -> Optimum:
        """The local maximum above each start."""
        return self._maximise(theta, indices, inverse_hessian, tolerance=tolerance, steps=steps)

    def _maximise(
        self,
        theta: np.ndarray,
        indices: np.ndarray,
        inverse_hessian: np.ndarray | None = None,
        **options: Any,
    ) -> Optimum:
        """With any of the options of `maximise`."""

        def objective(points: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.likelihood.evaluate(points, indices[members])

        def degenerate(points: np.ndarray, members: np.ndarray) -> np.ndarray:
            return self.degenerate(points, indices[members])

        if inverse_hessian is None:
            theta, inverse_hessian = self._set_out(objective, theta, self.likelihood.count(indices))
        optimiser = self._optimiser(indices)
        return optimiser(objective, theta, inverse_hessian, degenerate=degenerate, **options)

    def _optimiser(self, indices: np.ndarray) -> Callable[..., Optimum]:
        return maximise

    def _set_out(
        self, objective: Objective, theta: np.ndarray, count: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where BFGS starts, and its first inverse Hessian."""
        return theta, np.eye(theta.shape[1]) / self._diagonal(theta, count)[:, None]

    def _diagonal(self, theta: np.ndarray, count: np.ndarray) -> np.ndarray:
        return self.curvature(theta) * count[:, None] + 1.0

    def search(
        self, individuals: np.ndarray, rng: np.random.Generator, starts: int | None = None
    ) -> Search:
        """The global maximum for one sample. Raises `FitError` if there is none."""
        points = self.starts(individuals, starts or self.round_starts, rng)
        return best_of(self.local(points, np.tile(individuals, (len(points), 1))))

    def require_enough(self, individuals: np.ndarray) -> None:  # noqa: B027
        """Raise `InputError` if these individuals are too few data for any fit."""

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, d): the rough information per observation, which scales the first step."""
        return np.full(theta.shape, 0.25)

    def degenerate(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """(batch,): which points owe their likelihood to a density shrunk onto a few values."""
        return np.zeros(len(theta), dtype=bool)

    def on_boundary(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """(batch, d): which estimates lie on the edge of their range."""
        return np.zeros(theta.shape, dtype=bool)


def best_of(maxima: Optimum) -> Search:
    """The best of several local maxima on one sample."""
    best = maxima.best_of(len(maxima.value))
    if not np.isfinite(best.value[0]):
        raise FitError("The data have probability zero under the model from every start.")
    agreeing = int((maxima.value > best.value[0] - thresholds.SAME_OPTIMUM).sum())
    converged = bool(best.converged[0])
    return Search(best.theta[0], float(best.value[0]), converged, len(maxima.value), agreeing)


class Law(Protocol):
    """A model at given parameter values."""

    def template(self, n: int) -> Likelihood:
        """A likelihood of one individual of length n, whose `simulate` can follow this law."""


# Optional interfaces. A likelihood that has one also inherits from it.


class ClosedForm(ABC):
    """Of a contingency table: `local` needs no start, and equality has exact answers."""

    @abstractmethod
    def tied_maximum(self, tied: np.ndarray, samples: Sequence[np.ndarray]) -> Optimum | None:
        """The joint fit with the `tied` parameters equal; None if that has no closed form."""

    @abstractmethod
    def degrees_of_freedom(self, tied: np.ndarray, samples: Sequence[np.ndarray]) -> np.ndarray:
        """(batch,): for equality of the `tied` parameters, given each sample's indices."""

    @abstractmethod
    def has_ample_counts(self, individuals: np.ndarray) -> bool:
        """Whether chi-square is as good as resampling."""

    @abstractmethod
    def shuffled_null(
        self, tied: np.ndarray, samples: Sequence[np.ndarray], draws: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        """(draws,) statistics under equality, from dealing out the counts again, if possible."""


class Composite(ABC):
    """Of a criterion that may not be a true likelihood, so that its ratio is not chi-square."""

    @property
    @abstractmethod
    def full(self) -> Likelihood:
        """The true likelihood of the same data."""

    @abstractmethod
    def adjustment(
        self,
        restricted: Sequence[np.ndarray],
        samples: Sequence[np.ndarray],
        restriction: Callable[[], np.ndarray],
    ) -> np.ndarray | float:
        """(batch,): the factor that makes the statistic chi-square in large samples.

        `restricted` and `samples` hold each sample's theta and indices. `restriction()` gives the
        Jacobian (batch, r, total d) of the hypothesis by all the samples' parameters.
        """

    @abstractmethod
    def is_precise(self, theta: np.ndarray, individuals: np.ndarray) -> bool:
        """Whether the sandwich, too, gives each entry of theta (d,) `LARGE_INFORMATION`."""
