"""The likelihood-ratio test of independence within strata, and its null law by shuffling.

Both of a chain's tests have this form. Within each context, the next symbol must not depend on
the sample (two chains are equal), or on one more symbol of the past (the order is enough).
Shuffling keeps every total of every stratum. Short samples are compared by `urns` instead.
"""

import numba
import numpy as np
from scipy.special import xlogy

from markovlab.core.data import offsets
from markovlab.core.progress import map_batches
from markovlab.core.random import draw_seed, stream
from markovlab.core.thresholds import CHI_SQUARE_COUNT

DEALT_AT_ONCE = 10**7


class Strata:
    """Positive counts, each with a stratum, a row and a column, all whole numbers from 0."""

    def __init__(
        self, stratum: np.ndarray, row: np.ndarray, column: np.ndarray, counts: np.ndarray
    ) -> None:
        stratum = np.unique(stratum, return_inverse=True)[1]
        self.totals = np.bincount(stratum, counts)
        self.rows, self.row_totals = _margin(stratum, row, counts)
        self.columns, self.column_totals = _margin(stratum, column, counts)
        self.degrees = (self.rows - 1) * (self.columns - 1)
        self.least_expected = (
            np.minimum.reduceat(self.row_totals, offsets(self.rows)[:-1])
            * np.minimum.reduceat(self.column_totals, offsets(self.columns)[:-1])
            / self.totals
        )
        self._margins = (
            _entropy_terms(self.row_totals, self.rows)
            + _entropy_terms(self.column_totals, self.columns)
            - xlogy(self.totals, self.totals)
        )
        parts = np.bincount(stratum, xlogy(counts, counts)) - self._margins
        self.statistic = 2 * float(np.abs(parts[self.degrees > 0]).sum())  # abs: rounding only
        self.df = int(self.degrees.sum())

    def null(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Statistics under independence."""
        ample = self.least_expected >= CHI_SQUARE_COUNT
        shuffled = (self.degrees > 0) & ~ample
        rows, columns = self.rows[shuffled], self.columns[shuffled]
        row_totals = self.row_totals[np.repeat(shuffled, self.rows)]
        column_totals = self.column_totals[np.repeat(shuffled, self.columns)]
        seed, work = draw_seed(rng), int(row_totals.sum())

        def deal(part: range) -> np.ndarray:
            margins = offsets(rows), row_totals, offsets(columns), column_totals
            return _shuffle(*margins, len(part), stream(seed, part.start))

        null = np.zeros(draws)
        if work:
            sums = np.concatenate(map_batches(deal, draws, 1 + DEALT_AT_ONCE // work, "shuffles"))
            null = 2 * np.abs(sums - self._margins[shuffled].sum())
        df = self.degrees[ample].sum()
        return null + rng.chisquare(df, draws) if df else null


def _margin(
    stratum: np.ndarray, label: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many labels each stratum has, and their totals, stratum by stratum."""
    span = int(label.max()) + 1
    pairs, index = np.unique(stratum * span + label, return_inverse=True)
    return np.bincount(pairs // span), np.bincount(index, counts).astype(np.int64)


def _entropy_terms(totals: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.add.reduceat(xlogy(totals, totals), offsets(lengths)[:-1])


@numba.njit(cache=True, nogil=True)
def _shuffle(
    first_row: np.ndarray,
    row_totals: np.ndarray,
    first_column: np.ndarray,
    column_totals: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The sum of n log n over the cells, for random tables with these margins."""
    counts = np.arange(column_totals.max() + 1)
    n_log_n = counts * np.log(np.maximum(counts, 1))
    sums = np.zeros(draws)
    for stratum in range(len(first_row) - 1):
        totals = row_totals[first_row[stratum] : first_row[stratum + 1]]
        labels, cells = np.repeat(np.arange(len(totals)), totals), np.zeros(len(totals), np.int64)
        for draw in range(draws):
            dealt = 0
            for column in range(first_column[stratum], first_column[stratum + 1]):
                hand = column_totals[column]
                last = column == first_column[stratum + 1] - 1
                for i in range(dealt, dealt + hand):
                    if not last:  # the last column takes whatever is left
                        j = i + int(rng.random() * (len(labels) - i))
                        labels[i], labels[j] = labels[j], labels[i]
                    cells[labels[i]] += 1
                for i in range(dealt, dealt + hand):
                    sums[draw] += n_log_n[cells[labels[i]]]
                    cells[labels[i]] = 0
                dealt += hand
    return sums
