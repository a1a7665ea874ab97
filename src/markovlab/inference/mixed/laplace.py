"""Laplace's approximation to each individual's marginal likelihood, and its exact gradient.

Everything is for a batch with one individual a member, whose theta is beta + L z. The formulas
page of the manual derives it, with the same letters.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from markovlab.core.derivatives import STEP, positive_definite
from markovlab.core.interfaces import Likelihood
from markovlab.core.optimiser import Optimum, maximise
from markovlab.core.thresholds import LEAST_CURVATURE, MODE_TOLERANCE, VANISHING_CURVATURE

SECOND_STEP = 1e-2  # in posterior sds, for the second differences of the score


@dataclass(frozen=True)
class Expansion:
    """Each individual's log-likelihood to second order, around some theta of its own."""

    theta: np.ndarray  # (n, d)
    score: np.ndarray  # (n, d)
    information: np.ndarray  # (n, d, d), positive semi-definite

    @classmethod
    def at(cls, likelihood: Likelihood, theta: np.ndarray, individuals: np.ndarray) -> Expansion:
        score, information = _derivatives(likelihood, theta, individuals)
        return cls(theta, score, positive_definite(information, 0.0))

    def __getitem__(self, members: np.ndarray) -> Expansion:
        return Expansion(self.theta[members], self.score[members], self.information[members])

    def posterior(self, beta: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of z, were the expansion exact."""
        across = loadings.swapaxes(-1, -2)
        covariance = np.linalg.inv(np.eye(across.shape[-2]) + across @ self.information @ loadings)
        score = self.score - times(self.information, beta - self.theta)
        return times(covariance, times(across, score)), covariance

    def integral(
        self, beta: np.ndarray, loadings: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The marginal log-likelihood less a constant, were the expansion exact; and its
        derivatives by beta and L."""
        mean, covariance = self.posterior(beta, loadings)
        gap = beta + times(loadings, mean) - self.theta
        score = self.score - times(self.information, gap)
        twice = ((self.score + score) * gap).sum(axis=1) - (mean**2).sum(axis=1)
        by_loadings = score[:, :, None] * mean[:, None] - self.information @ loadings @ covariance
        return (twice + np.linalg.slogdet(covariance)[1]) / 2, score, by_loadings

    def marginal(self, beta: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The score (n, d) and information (n, d, d) for beta, were the expansion exact."""
        mean, covariance = self.posterior(beta, loadings)
        pulled = self.information @ loadings
        score = self.score - times(self.information, beta - self.theta) - times(pulled, mean)
        return score, self.information - pulled @ covariance @ pulled.swapaxes(1, 2)


@dataclass(frozen=True)
class Laplace:
    """A degenerate individual has the value -inf."""

    value: np.ndarray  # (n,)
    by_beta: np.ndarray  # (n, d)
    by_loadings: np.ndarray  # (n, d, effects)
    modes: Optimum  # of z
    curvature: np.ndarray  # (n, effects): the eigenvalues of the log-posterior's, 1 for the prior
    expansion: Expansion  # at the modes

    @property
    def scores(self) -> np.ndarray:
        """(n, d): `by_beta`, but without the log-determinant where a mode is about to vanish.

        That term's slope is then huge, and belongs to the approximation and not to the individual.
        """
        vanishing = self.curvature.min(axis=1, keepdims=True) < VANISHING_CURVATURE
        return np.where(vanishing, self.expansion.score, self.by_beta)


def find_modes(
    likelihood: Likelihood,
    beta: np.ndarray,
    loadings: np.ndarray,
    individuals: np.ndarray,
    start: np.ndarray,
    inverse_hessian: np.ndarray,
    tolerance: float = MODE_TOLERANCE,
    steps: int | None = None,
) -> Optimum:
    """The local maximum over z of each individual's log-likelihood plus its log-prior."""

    def own(z: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return beta[members] + times(loadings[members], z), individuals[members, None]

    def objective(z: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, score = likelihood.evaluate(*own(z, members))
        return value - (z**2).sum(axis=1) / 2, times(loadings[members].swapaxes(1, 2), score) - z

    return maximise(
        objective,
        start,
        inverse_hessian,
        degenerate=lambda z, members: likelihood.fitter.degenerate(*own(z, members)),
        tolerance=tolerance,
        steps=steps,
    )


def approximate(
    likelihood: Likelihood,
    beta: np.ndarray,
    loadings: np.ndarray,
    individuals: np.ndarray,
    guide: Expansion,
) -> Laplace:
    """The approximation around the modes that `guide` leads to."""
    from scipy.linalg import helmert  # a pooled fit need not wait for this

    start, covariance = guide.posterior(beta, loadings)
    modes = find_modes(likelihood, beta, loadings, individuals, start, covariance)
    if len(lost := np.flatnonzero(np.isinf(modes.value))):  # try from the typical individual
        again = beta[lost], loadings[lost], individuals[lost], 0 * start[lost], covariance[lost]
        modes.put(lost, find_modes(likelihood, *again))
    z, across = modes.theta, loadings.swapaxes(1, 2)
    theta = beta + times(loadings, z)
    score, information = _derivatives(likelihood, theta, individuals)
    curvature, axes = np.linalg.eigh(np.eye(z.shape[1]) + across @ information @ loadings)
    floored, slope = _floor(curvature)
    weight, directions = (slope / floored)[:, None], loadings @ axes

    # The log-determinant changes with theta through the third derivatives. Only their trace
    # against the posterior covariance is needed: a second difference over the corners of a simplex
    # that has that covariance, whose first differences cancel.
    corners = SECOND_STEP * (directions * np.sqrt(weight)) @ helmert(z.shape[1] + 1)
    around = _scores_around(likelihood, theta, corners.swapaxes(1, 2), individuals)
    skew = (around - score[:, None]).sum(axis=1) / SECOND_STEP**2
    # The mode moves with beta and L, which carries that change to them.
    along = times(directions.swapaxes(1, 2), skew) / np.maximum(curvature, LEAST_CURVATURE / 4)
    carried = skew - times(information, times(directions, along))
    by_loadings = (
        (score + carried)[:, :, None] * z[:, None]
        + score[:, :, None] * times(across, carried)[:, None]
        - information @ (directions * weight) @ axes.swapaxes(1, 2)
    )
    value = modes.value - np.log(floored).sum(axis=1) / 2
    expansion = Expansion(theta, score, positive_definite(information, 0.0))
    return Laplace(value, score + carried, by_loadings, modes, curvature, expansion)


def _derivatives(
    likelihood: Likelihood, theta: np.ndarray, individuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The score and information. Forward differences are exact enough, at half the cost."""
    size = theta.shape[1]
    scores = _scores_around(likelihood, theta, STEP * np.eye(size + 1, size, -1), individuals)
    slopes = np.nan_to_num(scores[:, :1] - scores[:, 1:]) / STEP
    return np.nan_to_num(scores[:, 0]), (slopes + slopes.swapaxes(1, 2)) / 2


def _scores_around(
    likelihood: Likelihood, theta: np.ndarray, steps: np.ndarray, individuals: np.ndarray
) -> np.ndarray:
    """(n, k, d): each individual's score at k `steps` from its theta."""
    points = theta[:, None] + steps
    indices = individuals.repeat(points.shape[1])[:, None]
    return likelihood.evaluate(np.concatenate(points), indices)[1].reshape(points.shape)


def _floor(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curvature held above its floor, with a rounded corner; and the slope of that function.

    Where a mode is about to split in two its curvature vanishes, and Laplace's formula would
    grow without bound although the integral does not. The optimiser would seek those points.
    """
    corner = 0.3 * LEAST_CURVATURE
    slope = np.clip((curvature - LEAST_CURVATURE + corner) / (2 * corner), 0, 1)
    return np.maximum(curvature, LEAST_CURVATURE + corner * slope**2), slope


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]
