"""How far each unit of replication moves an estimate: its score, and the one-step jackknife."""

from functools import reduce

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from markovlab.core.data import ranges
from markovlab.core.interfaces import Likelihood


def replicates(likelihood: Likelihood, individuals: np.ndarray) -> np.ndarray:
    """(units, u): the indices of each block, or else of each individual, that has observations.

    One block alone cannot show how blocks vary, so its individuals are then the units.
    """
    individuals, blocks = individuals[likelihood.observed[individuals] > 0], likelihood.data.blocks
    codes = pd.factorize(pd.Index([blocks[i] for i in individuals] if blocks else []))[0]
    if not codes.any():
        return individuals[:, None]
    order, sizes = codes.argsort(kind="stable"), np.bincount(codes)
    indices = np.full((len(sizes), sizes.max()), -1)
    indices[codes[order], ranges(0 * sizes, sizes)] = individuals[order]
    return indices


def unit_scores(
    likelihood: Likelihood, theta: np.ndarray, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's score (units, d) at one theta, and its share (units,) of the observations."""
    counts = likelihood.count(indices)
    return likelihood.evaluate(np.tile(theta, (len(indices), 1)), indices)[1], counts / counts.sum()


def influence(scores: np.ndarray, share: np.ndarray, *gain: np.ndarray) -> np.ndarray:
    """(units, q): the one-step change in q quantities when each unit is left out.

    `gain` (d, q) is the inverse information times the quantities' gradients, or its factors.
    """
    centred = reduce(np.matmul, gain, scores - share[:, None] * scores.sum(axis=0))
    return centred / np.maximum(1 - share, 1e-12)[:, None]


def jackknife_variance(changes: np.ndarray) -> np.ndarray:
    """(q,), from each unit's `influence`."""
    return (changes**2).sum(axis=0) * (len(changes) - 1) / len(changes)


def jackknife_interval(
    se: np.ndarray, changes: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Standard errors and half-widths, from the model's `se` and each unit's `influence`.

    A few units can agree by chance, but never better than their own data allow.
    """
    sd, tail = np.sqrt(jackknife_variance(changes)), (1 + level) / 2
    return np.maximum(se, sd), np.maximum(ndtri(tail) * se, stdtrit(len(changes) - 1, tail) * sd)
