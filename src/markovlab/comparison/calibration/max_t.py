"""The default test: Welch's t on each quantity's pseudo-values, and the null law of the largest.

This is Westfall and Young's max-T, so it also says which quantities differ. No resample needs a
refit. The formulas page of the manual has the details.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from markovlab.comparison.calibration.base import Calibrated, Case, against_null
from markovlab.comparison.pseudovalues import PseudoValues
from markovlab.comparison.welch import Contrasts, Welch
from markovlab.core.progress import map_batches
from markovlab.core.random import stream
from markovlab.core.thresholds import DIFFUSE_COLUMNS, FEWEST_NORMAL_DRAWS, MOST_PAIRWISE
from markovlab.inference.resampling import resampled_pvalue

AT_ONCE = 2**16  # numbers in a batch of resamples, which then stays in the cache


def max_t(case: Case, draws: int, seed: int) -> Calibrated:
    kind, allocation = case.jackknife.units[0].kind, case.tested.allocation
    calibration = "stretches" if kind == "stretches" else "individuals"
    if not case.tested.names:
        return Calibrated(calibration, f"the {kind}", 1.0)
    columns = Columns(case.tested, seed)
    parts = [columns.summarise(columns.contrasts(columns.values[:, None]))]
    if allocation.sample.any():
        orders, total, exact = allocation.resamples(draws, seed)
        method = f"{'all ' * exact}{total:,} permutations of {allocation.describe(kind)}"
        parts.append(columns.null(lambda some: columns.permuted(orders(some)), total))
        # Permutations are exact for samples that are alike, but liberal for a few units if one
        # sample is the more variable. Normal draws allow for that. Pairs need no such guard.
        if not allocation.paired:
            parts.append(columns.null(columns.normal, max(draws, FEWEST_NORMAL_DRAWS)))
    else:
        method, exact = f"{draws:,} rotations of {allocation.describe(kind)}", False
        parts.append(columns.null(columns.rotated, draws))
    (z,), null, *guards = _combined(parts, columns.diffuse)
    for guard in guards:  # the larger of the two, quantile by quantile
        null = np.maximum(np.sort(null), np.quantile(guard, (np.arange(total) + 0.5) / total))
    return replace(against_null(calibration, method, z, null, exact), z=float(z))


def adjusted_pvalues(found: Calibrated, z: np.ndarray) -> np.ndarray:
    """The chance of so large a z in any column of the test, were the whole hypothesis true."""
    return np.maximum(resampled_pvalue(np.abs(z), found.null, found.exact)[0], found.pvalue)


def _combined(parts: list[np.ndarray], diffuse: bool) -> list[np.ndarray]:
    """Of many columns, their root mean square is one more, put on the scale of their maximum.

    It sees a difference that is spread thinly over them.
    """
    every = np.vstack(parts)
    mean, sd = every.mean(axis=0), every.std(axis=0) + 1e-300
    if not diffuse:
        return [part[:, 0] for part in parts]
    return [mean[0] + sd[0] * ((part - mean) / sd).max(axis=1) for part in parts]


class Columns:
    """What a test looks at: each quantity, and each parameter's sum over the states."""

    def __init__(self, tested: PseudoValues, seed: int) -> None:
        self.welch, self.seed = Welch(tested.allocation, _contrasts(len(tested.variances))), seed
        centred, self.sample = self.welch.centred(tested.values), tested.allocation.sample
        kept = _distinct(centred)
        names, self.values, floor = (
            pd.Index(tested.names)[kept],
            centred[:, kept],
            tested.floor[kept],
        )
        # These scales are blind to the samples, so no permutation changes them.
        sd = np.sqrt((self.values**2).mean(axis=0) + floor)
        sums = [names.isin(family) / np.where(sd > 0, sd, np.inf) for family in tested.families]
        self.sums = np.reshape(sums, (-1, len(names))).T
        self.floor = np.append(floor, floor @ self.sums**2)
        self.primary = np.flatnonzero(~names.isin(tested.derived))
        self.diffuse = len(self.primary) * len(self.welch.weights) > DIFFUSE_COLUMNS
        self.roots = self._roots(tested.unit_variances[:, kept])

    def widened(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, values @ self.sums], axis=-1)

    def contrasts(self, values: np.ndarray) -> Contrasts:
        """Of arrangements (units, count, q)."""
        return self.welch(self.widened(values), self.floor)

    def summarise(self, contrasts: Contrasts) -> np.ndarray:
        """(count, 2): the largest |z|, and the root of the sum of their squares."""
        z = contrasts.z
        squares = (z[..., self.primary] ** 2).sum(axis=(1, 2))
        return np.column_stack([np.abs(z).max(axis=(1, 2)), np.sqrt(squares)])

    def null(self, draw: Callable[[range], Contrasts], total: int) -> np.ndarray:
        size = AT_ONCE // (len(self.floor) * max(len(self.values), len(self.welch.weights))) + 1
        return np.vstack(map_batches(lambda some: self.summarise(draw(some)), total, size, "draws"))

    def permuted(self, orders: np.ndarray) -> Contrasts:
        return self.contrasts(self.values[orders.T])

    def normal(self, members: range) -> Contrasts:
        """Normal pseudo-values with one mean, and with each sample's own covariance."""
        count, width = self.values.shape
        noise = stream(self.seed, "normal", members.start).standard_normal(
            (count, len(members), width)
        )
        for j, root in enumerate(self.roots):
            noise[self.sample == j] = noise[self.sample == j] @ root
        return self.contrasts(self.welch.centred(noise))

    def rotated(self, members: range) -> Contrasts:
        """One sample has no labels to permute. But if its pseudo-values are normal around zero,
        their mean is no special direction among them. For one column, this is Student's t."""
        values, df = self.widened(self.values), max(len(self.values) - 1, 1)
        rng = stream(self.seed, "rotate", members.start)
        direction = rng.standard_normal((len(members), len(values)))
        along = direction @ values / np.linalg.norm(direction, axis=1, keepdims=True)
        variance = np.maximum(((values**2).sum(axis=0) - along**2) / df, self.floor)
        return Contrasts(along[:, None], np.sqrt(variance)[:, None], np.array(df))

    def _roots(self, floors: np.ndarray) -> list[np.ndarray]:
        """Of each sample's covariance. Few units overstate correlations, so those are shrunk."""
        residuals, width, roots = self.welch.residuals(self.values), self.values.shape[1], []
        for member, df, floor in zip(self.welch.informing.T, self.welch.df, floors, strict=True):
            covariance = residuals.T @ (residuals * member[:, None]) / df
            sd = np.sqrt(np.maximum(np.diag(covariance), floor)) + 1e-150
            correlation = covariance / np.outer(sd, sd) * df / (df + width)
            np.fill_diagonal(correlation, 1.0)
            roots.append(np.linalg.cholesky(correlation).T * sd)
        return roots


def _distinct(values: np.ndarray) -> np.ndarray:
    """A mask of the columns that repeat no earlier one, as a dwell time repeats its move."""
    unit = values / (np.linalg.norm(values, axis=0) + 1e-300)
    return ~np.triu(np.abs(unit.T @ unit) > 1 - 1e-9, 1).any(axis=0) | (len(values) < 4)


def _contrasts(samples: int) -> np.ndarray:
    each = np.eye(samples)
    if samples > MOST_PAIRWISE:
        return (samples * each - 1) / (samples - 1)
    return np.array([b - a for a, b in combinations(each, 2)] or each)
