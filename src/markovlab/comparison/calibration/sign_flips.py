"""Sign flips of each individual's efficient score: a test of some parameters between groups.

Permutation is not valid here, since the groups may differ in the other parameters. But under the
hypothesis each individual's score for it, cleared of those others, is centred on zero, however
much the individuals vary. The statistic is studentised and is recomputed whole for each flip,
so that it holds for groups of unequal size and variance. docs/formulas.md has the details.
"""

import numpy as np

from markovlab.comparison.calibration.base import Calibrated, Case, against_null
from markovlab.core.derivatives import positive_definite
from markovlab.core.errors import InputError
from markovlab.core.progress import map_batches
from markovlab.core.random import stream
from markovlab.inference.influence import unit_scores


def sign_flips(case: Case, draws: int, seed: int) -> Calibrated:
    flips = ScoreFlips(case)
    count = flips.clusters
    exact = count < 60 and 2**count <= 2 * (draws + 1)
    # Flipping every sign changes nothing, so the last one can stay.
    total = 2 ** (count - 1) if exact else draws

    def draw(members: range) -> np.ndarray:
        if exact:
            bits = np.array(members)[:, None] >> np.arange(count) & 1
        else:
            bits = stream(seed, "flip", members.start).integers(2, size=(len(members), count))
        return flips.statistics(1.0 - 2.0 * bits)

    null = np.concatenate(map_batches(draw, total, 2**20 // flips.residuals.size + 1, "flips"))
    observed = flips.statistics(np.ones((1, count)))[0] if case.ratio.statistic[0] > 0 else 0.0
    method = f"{'all ' * exact}{total:,} sign flips of the individuals' efficient scores"
    found = against_null("individuals", method, observed, null, exact)
    if case.allocation.counts.sum(axis=0).min() > 1:
        return found
    return found.noting(
        "lone_individual",
        "A sample of one individual cannot show how its kind varies, so this test can miss even "
        "a large difference.",
    )


class ScoreFlips:
    """The studentised score statistic, for any signs of the individuals' residuals."""

    def __init__(self, case: Case) -> None:
        allocation, counts = case.allocation, case.allocation.counts
        shifts, weights, variances = _one_step_shifts(case)
        # A stratum that lacks a sample says nothing about the contrast.
        complete = counts.min(axis=1) > 0
        if not complete.any():
            raise InputError("No block or pair holds an individual of every sample.")
        kept = complete[allocation.stratum]
        stratum = (np.cumsum(complete) - 1)[allocation.stratum[kept]]
        sample = allocation.sample[kept]
        order = np.lexsort((sample, stratum))
        self.stratum, self.sample = stratum[order], sample[order]
        self.cell = self.stratum * counts.shape[1] + self.sample
        self.cell_starts = np.flatnonzero(np.diff(self.cell, prepend=-1))

        weights = weights[kept][order]
        share = np.bincount(self.cell, weights).reshape(-1, counts.shape[1])
        self.weight = (weights / share.ravel()[self.cell])[:, None]  # within its cell
        self.precision = (1 / (1 / share).sum(axis=1))[self.stratum, None]  # of its stratum
        variance = variances / share[:, :, None, None]
        # How much of a stratum's contrast each of its samples answers for.
        self.apportion = variance @ np.linalg.inv(variance.sum(axis=1, keepdims=True))
        self.residuals = self._residuals(shifts[kept][order][None])[0]

        # Where a cell has one individual, its residual mirrors the others', so they flip together.
        whole = (counts[complete] == 1).any(axis=1) & (len(counts) > 1)
        begins = (np.diff(self.stratum, prepend=-1) != 0) | ~whole[self.stratum]
        self.cluster, self.cluster_starts = np.cumsum(begins) - 1, np.flatnonzero(begins)
        self.clusters = len(self.cluster_starts)

    def _residuals(self, shifts: np.ndarray) -> np.ndarray:
        """(draws, individuals, r): the shifts less their best fit that obeys the hypothesis."""
        means = np.add.reduceat(shifts * self.weight, self.cell_starts, axis=1)
        means = means.reshape(len(shifts), *self.apportion.shape[:3])
        fitted = means - np.einsum("sjab,dsb->dsja", self.apportion, means.sum(axis=2))
        return shifts - fitted[:, self.stratum, self.sample]

    def statistics(self, signs: np.ndarray) -> np.ndarray:
        """(draws,) for signs (draws, clusters). All ones gives the observed statistic."""
        weighted = self._residuals(signs[:, self.cluster, None] * self.residuals) * self.weight
        parts = np.add.reduceat(weighted * self.precision, self.cluster_starts, axis=1)
        total, variance = parts.sum(axis=1), parts.swapaxes(1, 2) @ parts
        # Few individuals cannot estimate a whole covariance, so lean on the model's shape.
        ridge = np.trace(variance, axis1=1, axis2=2) / self.clusters + 1e-200
        variance += ridge[:, None, None] * np.eye(total.shape[1])
        return (total * np.linalg.solve(variance, total[..., None])[..., 0]).sum(axis=1)


def _one_step_shifts(case: Case) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each individual alone would move the restriction, from the restricted fit.

    Returns shifts (individuals, r), each individual's share of its sample, and each sample's
    model variance (samples, r, r), in coordinates where those variances sum to the identity.
    """
    samples, theta = case.samples, case.ratio.restricted.theta
    slopes = samples.split(case.hypothesis.jacobian(samples, theta)[0])
    shifts, weights, variances = [], [], []
    for slope, free, (likelihood, own, indices) in zip(
        slopes, case.ratio.free, samples.each(theta), strict=True
    ):
        # Both estimate the information under the hypothesis; their mean is safe when it is false.
        both = likelihood.information(np.vstack([own, free.theta]), np.repeat(indices, 2, axis=0))
        gain = slope @ np.linalg.inv(positive_definite(both, 0.1).mean(axis=0))
        scores, share = unit_scores(likelihood, own[0], indices.T)
        weights.append(share)
        shifts.append(scores @ gain.T / share[:, None])
        variances.append(gain @ slope.T)
    total = np.sum(variances, axis=0)
    scale = np.sqrt(np.maximum(np.diag(total), 1e-300))
    values, vectors = np.linalg.eigh(total / np.outer(scale, scale))
    known = values > 1e-9
    whiten = vectors[:, known] / np.sqrt(values[known]) / scale[:, None]
    return np.vstack(shifts) @ whiten, np.concatenate(weights), whiten.T @ variances @ whiten
