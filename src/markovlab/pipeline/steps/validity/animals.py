"""Simulated animals. This shares no code with the models that are tested on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, ndtr

Rng = np.random.Generator


@dataclass(frozen=True)
class Animals:
    """A group that switches between states. Arrays that are returned are (animals, steps).

    Attributes
    ----------
    leaving
        The typical animal's probability of leaving each state, for any other state alike.
    odds_sd, speed_sd
        The sd between animals of each log-odds of a move against staying, and of the log of the
        speed, which scales the emissions of all states.
    odds_shift, speed
        Known effects on all the log-odds, broadcast to (animals, steps), and on each one's speed.
    first
        The first state, from 0; by default drawn from each animal's stationary law.
    correlation
        Between the normal scores of successive step lengths in one bout.
    """

    count: int
    steps: int = 200
    leaving: tuple[float, ...] = (0.15, 0.10)
    means: tuple[float, ...] = (1.0, 4.0)
    shapes: tuple[float, ...] = (2.0, 6.0)
    odds_sd: float = 0.2
    speed_sd: float = 0.25
    odds_shift: ArrayLike = 0.0
    speed: ArrayLike = 1.0
    first: int | None = None
    correlation: float = 0.0

    def states(self, rng: Rng) -> np.ndarray:
        matrices = self._matrices(rng)
        size, everyone = len(self.leaving), np.arange(self.count)
        uniform = rng.random((self.count, self.steps))
        following = (uniform[..., None, None] > matrices.cumsum(-1)[..., :-1]).sum(-1)
        path = np.empty((self.count, self.steps), int)
        if self.first is None:
            system = (np.eye(size) - matrices[:, 0] + 1).swapaxes(1, 2)
            stationary = np.linalg.solve(system, np.ones((self.count, size, 1)))[..., 0]
            path[:, 0] = (uniform[:, :1] > stationary.cumsum(-1)[:, :-1]).sum(-1)
        else:
            path[:, 0] = self.first
        for t in range(1, self.steps):
            path[:, t] = following[everyone, t, path[:, t - 1]]
        return path

    def lengths(self, rng: Rng) -> np.ndarray:
        """Gamma step lengths."""
        path = self.states(rng)
        shape = np.array(self.shapes)[path]
        scale = self._means(path, rng) / shape
        if not self.correlation:
            return rng.gamma(shape, scale)
        memory = self.correlation * (path == np.roll(path, 1, axis=1))
        return scale * gammaincinv(shape, ndtr(autoregression(memory, rng)))

    def counts(self, rng: Rng) -> np.ndarray:
        """Poisson counts."""
        return rng.poisson(self._means(self.states(rng), rng))

    def normals(self, rng: Rng) -> np.ndarray:
        """Normal values with an sd of 1."""
        return rng.normal(self._means(self.states(rng), rng))

    def angles(self, rng: Rng) -> np.ndarray:
        """Von Mises angles about 0, whose concentrations are the `means`."""
        return rng.vonmises(0, self._means(self.states(rng), rng))

    def _matrices(self, rng: Rng) -> np.ndarray:
        """The transition matrices, (animals, steps or 1, from, to)."""
        leaving, size = np.array(self.leaving)[:, None], len(self.leaving)
        log_odds = np.log(leaving / (size - 1) / (1 - leaving))
        log_odds = log_odds + rng.normal(0, self.odds_sd, (self.count, 1, size, size))
        odds = np.exp(log_odds + np.asarray(self.odds_shift)[..., None, None])
        odds[..., range(size), range(size)] = 1
        return odds / odds.sum(-1, keepdims=True)

    def _means(self, path: np.ndarray, rng: Rng) -> np.ndarray:
        speed = np.asarray(self.speed) * rng.lognormal(0, self.speed_sd, self.count)
        return np.array(self.means)[path] * speed[:, None]


def autoregression(memory: np.ndarray, rng: Rng) -> np.ndarray:
    """Rows of standard normals, each correlated by `memory` with the one before it."""
    scores = rng.standard_normal(memory.shape)
    fresh = np.sqrt(1 - memory**2)
    for t in range(1, memory.shape[1]):
        scores[:, t] = memory[:, t] * scores[:, t - 1] + fresh[:, t] * scores[:, t]
    return scores


def long_table(values: np.ndarray, prefix: str = "", **columns: np.ndarray) -> pd.DataFrame:
    """A row for each step. The `columns` hold one entry for each animal."""
    count, steps = values.shape
    columns["id"] = np.array([f"{prefix}{animal}" for animal in range(count)])
    repeated = {name: np.repeat(column, steps) for name, column in columns.items()}
    return pd.DataFrame({**repeated, "value": values.ravel()})
