"""The default test: Welch's t on each quantity's pseudo-values, and the null law of the largest.

This is Westfall and Young's max-T, so it also says which quantities differ. No resample needs a
refit. The formulas page of the manual has the details.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from markovlab.comparison.calibration.base import Calibrated, Case, against_null
from markovlab.comparison.calibration.columns import Columns
from markovlab.comparison.pseudovalues import PseudoValues
from markovlab.comparison.spare import SPARE_STATES
from markovlab.core.progress import map_batches
from markovlab.core.random import stream
from markovlab.core.thresholds import FEWEST_NORMAL_DRAWS, TIED_DEVIATES, UNGUARDED
from markovlab.inference.resampling import resampled_pvalue


def max_t(case: Case, draws: int, seed: int) -> Calibrated:
    found = largest_z(case.tested, case.jackknife.units[0].kind, draws, seed)
    return found.noting(SPARE_STATES.code, SPARE_STATES) if case.spare_states else found


def largest_z(tested: PseudoValues, kind: str, draws: int, seed: int) -> Calibrated:
    """`kind` names the units, in the plural."""
    allocation, regression = tested.allocation, tested.regression
    calibration = "stretches" if kind == "stretches" else "individuals"
    if not tested.names:
        return Calibrated(calibration, f"the {kind}", 1.0)
    parts = [Columns(tested)]
    if tested.blind:
        parts = [Columns(tested, ranked=False), Columns(tested.blind, ranked=True)]

    def sample(draw: Callable[[Columns, range], np.ndarray], total: int) -> np.ndarray:
        def batch(some: range) -> np.ndarray:
            return np.hstack([draw(part, some) for part in parts])

        return np.vstack(map_batches(batch, total, parts[0].batch_size, "draws"))

    def simulated(draw: Callable[..., np.ndarray], total: int) -> np.ndarray:
        return sample(lambda x, some: draw(x, len(some), stream(seed, "normal", some.start)), total)

    if not regression.comparative:
        method, exact = f"{draws:,} rotations of {allocation.describe(kind)}", False
        null = simulated(Columns.rotated, draws)
    else:
        places = allocation.by(np.hstack([regression.tested, regression.nuisance]))
        orders, total, exact = places.resamples(draws, seed)
        method = f"{'all ' * exact}{total:,} permutations of {allocation.describe(kind)}"
        null = sample(lambda part, some: part.permuted(orders(some)), total)
        if not allocation.paired and allocation.counts.sum(axis=0).min() < UNGUARDED:
            normal = simulated(Columns.normal, max(draws, FEWEST_NORMAL_DRAWS))
            null = _guarded(null, normal, [x for part in parts for x in part.guards])
    z, null = _combined(np.concatenate([part.observed() for part in parts]), null)
    return replace(against_null(calibration, method, z, null, exact), z=z)


def adjusted_pvalues(found: Calibrated, z: np.ndarray) -> np.ndarray:
    """The chance of so large a z in any column of the test, were the whole hypothesis true."""
    return np.maximum(resampled_pvalue(np.abs(z), found.null, found.exact)[0], found.pvalue)


def _guarded(null: np.ndarray, normal: np.ndarray, weights: list[float]) -> np.ndarray:
    """Each permuted statistic, raised towards the same quantile of the normal draws.

    Permutations are exact for samples that are alike, but liberal for a few units if one sample
    is the more variable. The normal draws allow for that. The largest z, which names a parameter,
    is always guarded. The ranks are guarded as far as the design is unbalanced, which is where
    permutations fail even in large samples.
    """
    levels = (null.argsort(axis=0).argsort(axis=0) + 0.5) / len(null)
    grid, normal = (np.arange(len(normal)) + 0.5) / len(normal), np.sort(normal, axis=0)
    quantiles = [np.interp(at, grid, own) for at, own in zip(levels.T, normal.T, strict=True)]
    return null + np.maximum(np.transpose(quantiles) - null, 0) * weights


def _combined(observed: np.ndarray, null: np.ndarray) -> tuple[float, np.ndarray]:
    """Each further statistic joins the first as the z that has the same p-value (Tippett)."""
    both, ordered = np.vstack([observed, null]), np.sort(null, axis=0)
    largest = both[:, 0]
    for k in 1 + np.flatnonzero(np.ptp(null[:, 1:], axis=0) > 0):
        below = ordered[:, k].searchsorted(both[:, k] - TIED_DEVIATES).clip(0, len(null) - 1)
        beyond = np.maximum(both[:, k] - ordered[-1, k], 0)
        largest = np.maximum(largest, ordered[below, 0] * (below > 0) + beyond)
    return float(largest[0]), largest[1:]
