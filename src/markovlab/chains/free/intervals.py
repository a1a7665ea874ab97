"""Wilson's intervals for a free chain, widened where the units of replication differ.

The probabilities are shares of counts, so their jackknife is exact and needs no information matrix.
That lets it serve millions of cells.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, find
from scipy.special import ndtri, stdtrit

from markovlab.chains.support import Support
from markovlab.core.derivatives import jacobian


class Precision(NamedTuple):
    """For each probability that is estimated."""

    trials: np.ndarray  # the size of a binomial sample that would be as precise
    jackknife: np.ndarray  # the variance from the differences between units
    units: np.ndarray  # how many of them inform it


def transition_precision(support: Support, counts: csr_array, keys: np.ndarray) -> Precision:
    """From each unit's counts, for `keys`: every transition out of the contexts of `support`."""
    unit, cell, count = find(counts)
    context, totals = support.source[cell], counts.sum(axis=0)
    visits, p = support.sums(totals), support.shares(totals)
    by_unit = csr_array((count, (unit, context)), (counts.shape[0], len(visits)))

    def weight(own: np.ndarray, context: np.ndarray) -> np.ndarray:
        return 1 / np.maximum(visits[context] - own, 1) ** 2

    # The sum over units of weight * (count - p * own visits)^2, from the non-zero entries.
    entries, own = by_unit.tocoo(), by_unit[unit, context]
    squares = entries.data**2.0 * weight(entries.data, entries.col)
    total = p**2 * np.bincount(entries.col, squares, len(visits))[support.source]
    total += np.bincount(cell, count * (count - 2 * p[cell] * own) * weight(own, context), len(p))
    units, variance = np.bincount(entries.col, minlength=len(visits)), np.zeros(len(keys))
    correction = 1 - 1 / np.maximum(units, 1)[support.source]
    variance[np.searchsorted(keys, support.keys)] = np.maximum(total, 0) * correction
    return Precision(visits.repeat(support.size), variance, units.repeat(support.size))


def stationary_precision(support: Support, counts: csr_array, p: np.ndarray) -> Precision:
    """By the delta method, for the stationary law of the cells' probabilities p."""
    share = support.symbol_law(p[None])[0]
    expected = support.sums(counts.sum(axis=0))[support.source] * p
    # The change in the stationary law for one more count in each cell.
    slopes = jacobian(
        lambda logs: support.symbol_law(support.shares(np.exp(logs))), np.log(p)[None]
    )[0] / np.maximum(expected, 1e-9)
    variance, sizes = slopes**2 @ expected, counts.sum(axis=1)[:, None]
    trials = np.where(variance > 0, share * (1 - share) / np.maximum(variance, 1e-300), sizes.sum())
    changes = (counts @ slopes.T) / np.maximum(1 - sizes / sizes.sum(), 1e-12)
    between = (changes**2).sum(axis=0) * (1 - 1 / len(sizes))
    return Precision(trials, between, np.full(len(share), len(sizes)))


def wilson(estimates: pd.Series, parts: list[Precision], level: float, unit: str) -> pd.DataFrame:
    """The table of a summary. `unit` names the units of replication in its notes."""
    p = estimates.to_numpy()
    trials, jackknife, units = map(np.concatenate, zip(*parts, strict=True))
    z, t = ndtri((1 + level) / 2), stdtrit(np.maximum(units - 1, 1), (1 + level) / 2)
    binomial = np.maximum(p * (1 - p), 0)
    edge = binomial < 1e-12
    # Units can agree by chance, but never better than their own counts allow.
    shrink = np.maximum(
        z**2 / np.maximum(trials, 1e-9), t**2 * jackknife / np.where(edge, 1, binomial)
    )
    margin = np.sqrt(shrink * binomial + shrink**2 / 4)
    lower, upper = np.clip((p + shrink / 2 + np.outer([-1, 1], margin)) / (1 + shrink), 0, 1)
    note = np.where(units > 1, unit, "wilson").astype(object)
    note[edge] += ", on the boundary"
    note[trials == 0] = "context not seen"
    variance = np.maximum(binomial / np.maximum(trials, 1e-9), jackknife)
    columns = {
        "estimate": p,
        "se": np.where(edge | (trials == 0), np.nan, np.sqrt(variance)),
        "lower": np.minimum(lower, p),
        "upper": np.maximum(upper, p),
        "note": note,
    }
    return pd.DataFrame(columns, estimates.index)
