"""Sign flips of each individual's efficient score: a test of some parameters between groups.

Permutation is not valid here, since the groups may differ in the other parameters. But under the
hypothesis each individual's score for it, cleared of those others, is centred on zero, however
much the individuals vary. The statistic is studentised and is recomputed whole for each flip,
so that it holds for groups of unequal size and spread. docs/formulas.md has the details.
"""

import numpy as np

from markovlab.comparison.design import Design
from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import Ratio
from markovlab.core.derivatives import positive
from markovlab.core.errors import InputError


class ScoreFlips:
    def __init__(
        self, samples: Samples, hypothesis: Hypothesis, ratio: Ratio, design: Design
    ) -> None:
        shifts, weights, variances = _one_step_shifts(samples, hypothesis, ratio)
        # A stratum that lacks a sample says nothing about the contrast.
        complete = design.counts.min(axis=1) > 0
        if not complete.any():
            raise InputError("No block or pair holds an individual of every sample.")
        kept = complete[design.stratum]
        stratum, sample = (np.cumsum(complete) - 1)[design.stratum[kept]], design.sample[kept]
        order = np.lexsort((sample, stratum))
        self.stratum, self.sample = stratum[order], sample[order]
        self.cell = self.stratum * len(samples) + self.sample
        self.cell_starts = np.flatnonzero(np.diff(self.cell, prepend=-1))

        weights = weights[kept][order]
        share = np.bincount(self.cell, weights).reshape(-1, len(samples))
        self.weight = (weights / share.ravel()[self.cell])[:, None]  # within its cell
        self.trust = (1 / (1 / share).sum(axis=1))[self.stratum, None]  # of its stratum
        spread = variances / share[:, :, None, None]
        # How much of a stratum's contrast each of its samples answers for.
        self.blame = spread @ np.linalg.inv(spread.sum(axis=1, keepdims=True))
        self.residuals = self._residuals(shifts[kept][order][None])[0]

        # Where a cell has one individual, its residual mirrors the others', so they flip together.
        whole = (design.counts[complete] == 1).any(axis=1) & (len(design.counts) > 1)
        begins = (np.diff(self.stratum, prepend=-1) != 0) | ~whole[self.stratum]
        self.cluster, self.cluster_starts = np.cumsum(begins) - 1, np.flatnonzero(begins)
        self.clusters = len(self.cluster_starts)

    def _residuals(self, shifts: np.ndarray) -> np.ndarray:
        """(draws, individuals, r): the shifts less their best fit that obeys the hypothesis."""
        means = np.add.reduceat(shifts * self.weight, self.cell_starts, axis=1)
        means = means.reshape(len(shifts), *self.blame.shape[:3])
        fitted = means - np.einsum("sjab,dsb->dsja", self.blame, means.sum(axis=2))
        return shifts - fitted[:, self.stratum, self.sample]

    def statistics(self, signs: np.ndarray) -> np.ndarray:
        """(draws,) for signs (draws, clusters). All ones gives the observed statistic."""
        residuals = self._residuals(signs[:, self.cluster, None] * self.residuals)
        parts = np.add.reduceat(residuals * self.weight * self.trust, self.cluster_starts, axis=1)
        total, variance = parts.sum(axis=1), parts.swapaxes(1, 2) @ parts
        # Few individuals cannot estimate a whole covariance, so lean on the model's shape.
        ridge = np.trace(variance, axis1=1, axis2=2) / self.clusters + 1e-200
        variance += ridge[:, None, None] * np.eye(total.shape[1])
        return (total * np.linalg.solve(variance, total[..., None])[..., 0]).sum(axis=1)


def _one_step_shifts(
    samples: Samples, hypothesis: Hypothesis, ratio: Ratio
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each individual alone would move the restriction, from the restricted fit.

    Returns shifts (individuals, r), each individual's share of its sample, and each sample's
    model variance (samples, r, r), in coordinates where those variances sum to the identity.
    """
    theta = ratio.restricted.theta
    slopes = samples.split(hypothesis.jacobian(samples, theta)[0])
    shifts, weights, variances = [], [], []
    for slope, free, (likelihood, mine, units) in zip(
        slopes, ratio.free, samples.each(theta), strict=True
    ):
        # Both estimate the information under the hypothesis; their mean is safe when it is false.
        both = likelihood.information(np.vstack([mine, free.theta]), np.repeat(units, 2, axis=0))
        gain = slope @ np.linalg.inv(positive(both, 0.1).mean(axis=0))
        scores = likelihood.evaluate(np.repeat(mine, units.shape[1], axis=0), units.T)[1]
        weights.append(likelihood.observed[units[0]] / likelihood.count(units))
        shifts.append(scores @ gain.T / weights[-1][:, None])
        variances.append(gain @ slope.T)
    total = np.sum(variances, axis=0)
    scale = np.sqrt(np.maximum(np.diag(total), 1e-300))
    values, vectors = np.linalg.eigh(total / np.outer(scale, scale))
    known = values > 1e-9
    whiten = vectors[:, known] / np.sqrt(values[known]) / scale[:, None]
    return (
        np.vstack(shifts) @ whiten,
        np.concatenate(weights),
        whiten.T @ np.array(variances) @ whiten,
    )
