"""A part of long data, on which starts are cheap to try."""

import numpy as np

from markovlab.core.data import Data, offsets, ranges
from markovlab.core.thresholds import EXCERPT_ROWS
from markovlab.hmm.observations import Observations

WINDOW = 256  # rows


def excerpt(observations: Observations, individuals: np.ndarray) -> Data:
    """Evenly spaced windows, and those around each stream's extremes, as one individual."""
    data, rows = observations.data, observations.seen_rows(individuals)
    width = int(min(WINDOW, np.diff(data.bounds).mean()))
    middles = rows[np.linspace(0, len(rows) - 1, EXCERPT_ROWS // width).astype(np.int64)]
    middles = np.concatenate([middles, *(extremes(y, rows) for y in observations.y)])
    segment = np.searchsorted(data.bounds, middles, side="right") - 1
    low, high = data.bounds[segment], data.bounds[segment + 1]
    lengths = np.minimum(width, high - low)
    taken = ranges(np.clip(middles - width // 2, low, high - lengths), lengths)
    columns = {name: column[taken] for name, column in data.columns.items()}
    columns |= observations.covariate_columns(taken)
    return Data(columns, offsets(lengths), np.array([0, len(lengths)]))


def extremes(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those two of the rows that hold the least and the greatest value."""
    return rows[[np.nanargmin(y[rows]), np.nanargmax(y[rows])]]
