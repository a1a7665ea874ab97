"""The default test: Welch's t on each quantity's pseudo-values, and the null law of the largest.

This is Westfall and Young's max-T, so it also says which quantities differ. Studentising keeps
it valid for samples that differ in all else, and no resample needs a refit. The formulas page of
the manual has the details.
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
from markovlab.inference.resampling import resampled_pvalue

MOST_PAIRWISE = 12  # samples. Of more, each is set against the mean of the others
AT_ONCE = 2**16  # numbers in a batch of resamples, which then stays in the cache


def max_t(case: Case, draws: int, seed: int) -> Calibrated:
    tested = case.tested
    kind, allocation = case.jackknife.units[0].kind, tested.allocation
    calibration = "stretches" if kind == "stretches" else "individuals"
    if not tested.names:
        return Calibrated(calibration, f"the {kind}", 1.0)
    family = _Family(tested)
    observed = family.welch(family.values, family.floor)
    resample, total, exact = _resampler(family, tested, draws, seed)
    size = AT_ONCE // max(family.values.size, observed.se.size) + 1
    null = np.vstack(map_batches(lambda some: family.summarise(resample(some)), total, size, kind))
    largest, quadratic = np.vstack([family.summarise(observed), null]).T
    # The quadratic form is one more column, on the scale of the largest z. It sees what is spread
    # thinly over many quantities.
    if quadratic.std() > 0 and len(family.primary) * len(observed.se) > 1:
        quadratic = (quadratic - quadratic.mean()) / quadratic.std()
        largest = np.maximum(largest, largest.mean() + largest.std() * quadratic)

    scheme = "permutations" if allocation.sample.any() else "rotations"
    method = f"{'all ' * exact}{total:,} {scheme} of {allocation.describe(kind)}"
    found = against_null(calibration, method, largest[0], largest[1:], exact)
    return replace(found, z=float(largest[0]))


def adjusted_pvalues(found: Calibrated, z: np.ndarray) -> np.ndarray:
    """The chance of so large a z in any column of the test, were the whole hypothesis true."""
    return np.maximum(resampled_pvalue(np.abs(z), found.null, found.exact)[0], found.pvalue)


class _Family:
    """The columns of a test: each quantity, and each parameter's sum over the states."""

    def __init__(self, tested: PseudoValues) -> None:
        self.welch = Welch(tested.allocation, _contrasts(len(tested.variances)))
        names, values = pd.Index(tested.names), self.welch.centred(tested.values)
        # These scales are blind to the samples, so no resample changes them.
        sd = np.sqrt((values**2).mean(axis=0) + tested.floor) + 1e-300
        sums = np.array([names.isin(one) / sd for one in tested.families]).reshape(-1, len(sd))
        self.values = np.hstack([values, values @ sums.T])
        self.floor = np.append(tested.floor, sums**2 @ tested.floor)
        self.primary = np.flatnonzero(~names.isin(tested.derived) | names.isin(tested.derived).all())
        # Few units cannot estimate a whole correlation matrix, so it is shrunk.
        own, count = values[:, self.primary], len(self.primary)
        own = own / (np.sqrt((own**2).mean(axis=0)) + 1e-300)
        correlation = (own.T @ own + count * np.eye(count)) / (len(own) + count)
        self.whiten = np.linalg.cholesky(np.linalg.inv(correlation))

    def summarise(self, contrasts: Contrasts) -> np.ndarray:
        """(arrangements, 2): the largest |z|, and the root of a quadratic form in them."""
        z = contrasts.z.reshape(-1, *contrasts.se.shape[-2:])
        form = ((z[..., self.primary] @ self.whiten) ** 2).sum(axis=(1, 2))
        return np.column_stack([np.abs(z).max(axis=(1, 2)), np.sqrt(form)])


def _contrasts(samples: int) -> np.ndarray:
    each = np.eye(samples)
    if samples > MOST_PAIRWISE:
        return (samples * each - 1) / (samples - 1)
    return np.array([b - a for a, b in combinations(each, 2)] or each)


def _resampler(
    family: _Family, tested: PseudoValues, draws: int, seed: int
) -> tuple[Callable[[range], Contrasts], int, bool]:
    """The contrasts of any range of resamples; how many there are; and whether they are all."""
    values, allocation = family.values, tested.allocation
    orders, total, exact = allocation.resamples(draws, seed)

    def permute(members: range) -> Contrasts:
        return family.welch(values[orders(members).T], family.floor)

    def rotate(members: range) -> Contrasts:
        """One sample has no labels to permute. But if its normal pseudo-values have mean zero,
        their mean is no special direction (Langsrud 2005). For one column this is Student's t."""
        turn = stream(seed, "rotate", members.start).standard_normal((len(members), len(values)))
        along, df = turn @ values / np.linalg.norm(turn, axis=1, keepdims=True), len(values) - 1
        variance = np.maximum(((values**2).sum(axis=0) - along**2) / df, family.floor)
        return Contrasts(along[:, None], np.sqrt(variance)[:, None], np.array(df))

    return (permute, total, exact) if allocation.sample.any() else (rotate, draws, False)
