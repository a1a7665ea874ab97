"""How far each unit of replication moves an estimate: the one-step jackknife."""

import numpy as np
from scipy.special import ndtri, stdtrit

from markovlab.core.thresholds import MOST_LEVERAGE
from markovlab.inference.replicates import Replicates

# With more units than this, each holds too little of the information for its shape to matter.
# With more parameters, a matrix for each unit is too costly.
MOST_SHAPED = 200


def influence(units: Replicates, theta: np.ndarray, root: np.ndarray) -> np.ndarray:
    """(units, d): the change in theta when each unit is left out, (I - I_i)^-1 s_i.

    `root` (d, k) times its transpose is the inverse of I, in the directions that are identified.
    """
    scores, share = units.scores(theta) @ root, units.shares()[:, None]
    scores -= share * scores.sum(axis=0)
    if max(len(units), len(theta)) > MOST_SHAPED:
        return scores / np.maximum(1 - share, 1 - MOST_LEVERAGE) @ root.T
    # A unit's observed information can be negative in some direction. The positive parts are
    # shared out so that they again add up to the whole.
    values, axes = np.linalg.eigh(root.T @ np.nan_to_num(units.information(theta)) @ root)
    parts = (axes * values.clip(0)[:, None]) @ axes.swapaxes(1, 2)
    values, axes = np.linalg.eigh(parts.sum(axis=0))
    shrink = (axes / np.sqrt(np.maximum(values, 1.0))) @ axes.T
    leverage, axes = np.linalg.eigh(shrink @ parts @ shrink)
    along = np.einsum("uij,ui->uj", axes, scores) / (1 - leverage.clip(0, MOST_LEVERAGE))
    return np.einsum("uij,uj->ui", axes, along) @ root.T


def inverse_root(information: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """A root of the inverse in the directions with over `least` information; and the others."""
    values, vectors = np.linalg.eigh(information)
    known = values > least
    return vectors[:, known] / np.sqrt(values[known]), vectors[:, ~known]


def jackknife_interval(
    se: np.ndarray, changes: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Standard errors and half-widths, from the model's `se` and each unit's `influence`.

    A few units can agree by chance, but never better than their own data allow.
    """
    df, tail = len(changes) - 1, (1 + level) / 2
    sd = np.sqrt((changes**2).sum(axis=0) * df / len(changes))
    return np.maximum(se, sd), np.maximum(ndtri(tail) * se, stdtrit(df, tail) * sd)
