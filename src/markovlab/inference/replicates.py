"""The units of replication of a sample: its blocks, its individuals, or stretches of one series."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core import thresholds
from markovlab.core.data import ranges
from markovlab.core.errors import InputError
from markovlab.core.interfaces import Likelihood


@dataclass(frozen=True)
class Replicates:
    """Parts of the data whose scores are independent, however wrong the model is in each."""

    kind: str  # "blocks", "individuals" or "stretches"
    likelihood: Likelihood
    indices: np.ndarray  # (units, u)
    # Each stretch begins with rows of the one before, from which the recursion learns its state.
    # These are the indices (units, 1) of those rows alone. The first stretch's is a dummy.
    overlaps: np.ndarray | None = None

    @classmethod
    def of(cls, likelihood: Likelihood, individuals: np.ndarray) -> Replicates:
        """The largest units of which there are several; a short series is its own only unit."""
        individuals = individuals[likelihood.observed[individuals] > 0]
        if is_long_series(likelihood, individuals):
            return cls.stretches(likelihood, int(individuals[0]))
        blocks = likelihood.data.blocks
        codes = pd.factorize(pd.Index([blocks[i] for i in individuals] if blocks else []))[0]
        if codes.any():
            return cls("blocks", likelihood, grouped(individuals, codes))
        return cls("individuals", likelihood, individuals[:, None])

    @classmethod
    def for_intervals(
        cls, likelihood: Likelihood, individuals: np.ndarray, method: str
    ) -> Replicates | None:
        """Those for a jackknife, if there are several; `method` "individuals" insists on it."""
        units = cls.of(likelihood, individuals)
        if method == "individuals" and (len(units) < 2 or units.kind == "stretches"):
            raise InputError(
                "Intervals from the differences between individuals need at least two."
            )
        return units if len(units) > 1 else None

    @classmethod
    def stretches(cls, likelihood: Likelihood, individual: int) -> Replicates:
        """Consecutive parts of one series, with equally many observations."""
        first, last = likelihood.data.first_row[individual : individual + 2]
        rows, count = first + np.flatnonzero(likelihood.seen[first:last]), thresholds.STRETCHES
        places = len(rows) * np.arange(1, count) // count
        cuts, early = rows[places], rows[np.maximum(places - thresholds.OVERLAP, 0)]
        windows = likelihood.data.windows(np.r_[first, early, early], np.r_[cuts, last, cuts])
        indices = np.arange(windows.individuals)[:, None]
        return cls(
            "stretches", likelihood.with_data(windows), indices[:count], indices[count - 1 :]
        )

    def __len__(self) -> int:
        return len(self.indices)

    def each(self, total: Callable[[np.ndarray], Any]) -> Any:
        """(units, ...): each unit's part of any sum over rows, which `total` gives for indices."""
        values = total(self.indices)
        if self.overlaps is None:
            return values
        later = (np.arange(len(self)) > 0).reshape(-1, *[1] * (values.ndim - 1))
        return values - total(self.overlaps) * later

    def shares(self) -> np.ndarray:
        """(units,): of the observations."""
        counts = self.each(self.likelihood.count)
        return counts / counts.sum()

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """(units, d)."""
        return self.each(lambda u: self.likelihood.scores(np.tile(theta, (len(u), 1)), u))

    def information(self, theta: np.ndarray) -> np.ndarray:
        """(units, d, d)."""
        return self.each(lambda u: self.likelihood.information(np.tile(theta, (len(u), 1)), u))


def is_long_series(likelihood: Likelihood, individuals: np.ndarray) -> bool:
    """Whether this is one series, long enough for its stretches to stand in for individuals."""
    least = thresholds.STRETCHES * max(thresholds.SHORTEST_STRETCH, likelihood.layout.size)
    return len(individuals) == 1 and likelihood.observed[individuals[0]] >= least


def grouped(individuals: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(codes, u): the individuals that have each code from 0, padded with -1."""
    order, sizes = codes.argsort(kind="stable"), np.bincount(codes)
    indices = np.full((len(sizes), sizes.max()), -1)
    indices[codes[order], ranges(0 * sizes, sizes)] = individuals[order]
    return indices
