"""Tests of the order below: does the oldest symbol of a context tell anything of the next one?

Pooled counts cannot answer that for individuals that differ. An older symbol then tells whose
sequence this is, so a population of first-order chains looks second-order.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, find
from scipy.special import chdtrc, xlogy

from markovlab.chains.counts import Sequences
from markovlab.chains.free.euler import Trails, number_pairs, shuffled_counts
from markovlab.chains.free.shuffle import DEALT_AT_ONCE, Strata
from markovlab.chains.support import Support, adder
from markovlab.core.progress import map_batches
from markovlab.core.random import draw_seed, stream
from markovlab.core.thresholds import (
    AMPLE_COUNT,
    PILOT_SHUFFLES,
    POOLED_CELLS,
    VISITS_PER_INDIVIDUAL,
)
from markovlab.inference.resampling import resampled_pvalue


class OrderTest(NamedTuple):
    statistic: float = np.nan
    df: float = np.nan
    chi2_pvalue: float = np.nan
    pvalue: float = np.nan
    mc_error: float = np.nan
    calibration: str = ""


def pooled_test(
    support: Support, counts: np.ndarray, draws: int, rng: np.random.Generator
) -> OrderTest:
    """For sequences that follow one chain."""
    strata = Strata(*_split(support), counts)
    if _sparse(strata).any():
        return _shuffled(strata, strata.statistic, strata.null(draws, rng))
    return _chi_square(strata)


def population_test(
    support: Support,
    counts: csr_array,
    sequences: Sequences,
    max_order: int,
    draws: int,
    rng: np.random.Generator,
) -> tuple[OrderTest, float]:
    """For individuals that each follow their own chain, from their counts of the cells.

    The `statistic` adds up the individuals' own likelihood ratios, and finds any dependence. The
    second result, the shared statistic, is the distance of the pooled counts from their mean over
    shuffles, in the manner of Mantel and Haenszel. It finds a weak dependence that all share,
    which the sum would lose among its many degrees of freedom. The p-value is that of the two
    together.
    """
    owner, cell, count = find(counts)
    recent, oldest, symbol = (part[cell] for part in _split(support))
    stratum = number_pairs(owner.astype(np.int64), recent)
    strata = Strata(stratum, oldest, symbol, count)
    if not strata.df:
        return _chi_square(strata), 0.0

    # For speed, an individual with ample counts is not shuffled: it is drawn from the normal limit.
    few = strata.totals < VISITS_PER_INDIVIDUAL * len(np.unique(owner))
    sparse = _sparse(strata) | (few & (strata.degrees > 0))
    short = np.isin(owner, owner[sparse[stratum]])
    margins = np.stack([number_pairs(stratum, oldest), number_pairs(stratum, symbol), stratum])
    cells = min(support.size ** (support.order + 1), POOLED_CELLS)
    place = support.keys[cell] % cells
    limit = _NormalLimit(count[~short], margins[:, ~short], adder(place[~short], cells))

    starts, stops = sequences.runs(max_order + 1)
    chosen = np.isin(sequences.owners(starts), owner[short])
    starts, stops = starts[chosen] + max_order - support.order, stops[chosen]
    trails = Trails.of(sequences, starts, stops, support.order) if short.any() else None
    # The shuffles keep each individual's likelihood under the order below.
    columns, totals = (np.bincount(margin, count)[margin] for margin in margins[1:])
    below = xlogy(count, columns / totals)[short].sum()
    seed = draw_seed(rng)

    def draw(name: str, part: range) -> tuple[np.ndarray, np.ndarray]:
        source = stream(seed, name, part.start)
        own, pooled = limit.draw(len(part), source)
        if trails is None:
            return own, pooled
        loglik, shuffled = shuffled_counts(trails, support.size, cells, len(part), source)
        return own + 2 * (loglik - below), pooled + shuffled

    # The mean and variance come from shuffles of their own, which keeps the test exact.
    size = 1 + DEALT_AT_ONCE // int(count[short].sum() + 10 * (len(count) + cells))
    parts = map_batches(lambda x: draw("pilot", x)[1], min(draws, PILOT_SHUFFLES), size, "pilot")
    pilot = np.concatenate(parts)
    mean, variance = pilot.mean(axis=0), pilot.var(axis=0) + 1  # no rare cell may outweigh the rest

    def statistics(own: np.ndarray | float, pooled: np.ndarray) -> np.ndarray:
        return np.column_stack([own, ((pooled - mean) ** 2 / variance).sum(axis=-1)])

    observed = statistics(strata.statistic, np.bincount(place, count, cells))
    null = map_batches(lambda x: statistics(*draw("null", x)), draws, size, "shuffles")
    # Adding the reciprocals of the two p-values follows the smaller, and lets the other break ties.
    pvalues = [resampled_pvalue(x, x, exact=True)[0] for x in np.vstack([observed, *null]).T]
    score = 1 / pvalues[0] + 1 / pvalues[1]
    return _shuffled(strata, score[0], score[1:]), float(observed[0, 1])


class _NormalLimit:
    """Large tables with fixed margins, under independence.

    `margins` (3, cells) numbers each cell's row, column and stratum. `pool` adds up the tables.
    """

    def __init__(self, count: np.ndarray, margins: np.ndarray, pool: csr_array) -> None:
        self.margins, self.pool = [adder(x, x.max(initial=0) + 1) for x in margins], pool
        self.totals = [self.total(margin, count[:, None]) for margin in self.margins]
        self.expected = self.totals[0] * self.totals[1] / self.totals[2]

    @staticmethod
    def total(margin: csr_array, values: np.ndarray) -> np.ndarray:
        """For each cell, the total of the values in its row, column or stratum."""
        return margin.T @ (margin @ values)

    def draw(self, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The summed statistics (draws,), and the pooled counts (draws, cells)."""
        noise = np.sqrt(self.expected) * rng.standard_normal((len(self.expected), draws))
        pairs = zip(self.margins, self.totals, strict=True)
        rows, columns, strata = (self.total(margin, noise) / n for margin, n in pairs)
        residual = noise - self.expected * (rows + columns - strata)
        pooled = self.pool @ (self.expected + residual)
        return (residual**2 / self.expected).sum(axis=0), pooled.T


def _split(support: Support) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell: its context without the oldest symbol, that symbol, and the next one."""
    context, symbol = np.divmod(support.keys, support.size)
    oldest, recent = np.divmod(context, support.size ** (support.order - 1))
    return recent, oldest, symbol


def _sparse(strata: Strata) -> np.ndarray:
    """Which strata have an expected count too small for the large-sample limit."""
    return (strata.degrees > 0) & (strata.least_expected < max(AMPLE_COUNT, strata.df**0.5))


def _chi_square(strata: Strata) -> OrderTest:
    pvalue = float(chdtrc(strata.df, strata.statistic)) if strata.df else 1.0
    return OrderTest(strata.statistic, strata.df, pvalue, pvalue, 0.0, "chi2")


def _shuffled(strata: Strata, observed: float, null: np.ndarray) -> OrderTest:
    pvalue, error = map(float, resampled_pvalue(observed, null))
    return _chi_square(strata)._replace(pvalue=pvalue, mc_error=error, calibration="shuffle")
