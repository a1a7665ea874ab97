"""The global maximum of `counts @ table(u)` over 0 <= u <= 1, for many rows of counts at once.

The table calls the user's Python function, which is slow, but it does not depend on the counts.
So all rows search one grid and then halve its spacing around their peaks: they keep asking for
the same few points, and each is evaluated once.
"""

from collections.abc import Callable

import numba
import numpy as np
import pandas as pd

PEAKS = 3  # refined for each row, since the highest node need not lie beside the highest peak
FINEST = 2**40  # intervals
BESIDE = 1e-8  # a bound is a maximum if the value falls within this distance of it


def maximise_on_line(
    table: Callable[[np.ndarray], np.ndarray], counts: np.ndarray, intervals: int, tolerance: float
) -> np.ndarray:
    """The best u for each row, from a grid of 2^j intervals.

    A peak is done when the top of the parabola through it moves by less than `tolerance` in value.
    """
    grid = table(np.append(np.linspace(0, 1, intervals + 1), [BESIDE, 1 - BESIDE]))
    nodes, around, tops, active = _highest_peaks(counts, np.ascontiguousarray(grid.T))
    while len(active) and intervals < FINEST:
        intervals *= 2
        index, centres = pd.factorize(nodes[active])
        between = np.clip(2 * centres[:, None] + [-1, 1], 0, intervals)
        points, place = np.unique(between, return_inverse=True)
        sides = table(points / intervals)[place]
        active = _halve(counts, sides, index, intervals, tolerance, active, nodes, around, tops)
    where, height = tops.reshape(-1, PEAKS, 2).transpose(2, 0, 1)
    return where[np.arange(len(counts)), height.argmax(axis=1)]


@numba.njit(cache=True, nogil=True)
def _highest_peaks(
    counts: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """PEAKS slots a row: the node, the 3 values around it, and the top's place and height.

    Last come the slots that hold a peak still to be refined.
    """
    slots, last = len(counts) * PEAKS, grid.shape[1] - 3
    nodes, going = np.zeros(slots, np.int64), np.zeros(slots, np.bool_)
    around, tops = np.full((slots, 3), -np.inf), np.full((slots, 2), -np.inf)
    for first in range(0, len(counts), 32):
        block = counts[first : first + 32] @ grid
        for row in range(len(block)):
            values, left = block[row], -np.inf
            for node in range(last + 1):
                middle, right = values[node], values[node + 1] if node < last else -np.inf
                if left < middle >= right:
                    slot = own = (first + row) * PEAKS
                    for other in range(own + 1, own + PEAKS):
                        if around[other, 1] < around[slot, 1]:
                            slot = other
                    if middle > around[slot, 1]:
                        _record(slot, node, left, middle, right, last, nodes, around, tops)
                        beside = values[last + 1 + (node > 0)]
                        going[slot] = 0 < node < last or beside >= middle
                left = middle
    return nodes, around, tops, np.flatnonzero(going)


@numba.njit(cache=True, nogil=True)
def _halve(
    counts: np.ndarray,
    sides: np.ndarray,
    index: np.ndarray,
    intervals: int,
    tolerance: float,
    active: np.ndarray,
    nodes: np.ndarray,
    around: np.ndarray,
    tops: np.ndarray,
) -> np.ndarray:
    """Move each active peak to the finer grid. Returns those that are still to be refined."""
    going = np.zeros(len(active), np.bool_)
    for i, slot in enumerate(active):
        node, left, middle, right = 2 * nodes[slot], 0.0, around[slot, 1], 0.0
        for cell in range(counts.shape[1]):
            left += counts[slot // PEAKS, cell] * sides[index[i], 0, cell]
            right += counts[slot // PEAKS, cell] * sides[index[i], 1, cell]
        left, right = left if node > 0 else -np.inf, right if node < intervals else -np.inf
        if left > middle and left >= right:
            node, left, middle, right = node - 1, around[slot, 0], left, middle
        elif right > middle:
            node, left, middle, right = node + 1, middle, right, around[slot, 2]
        before = tops[slot, 0]
        bend = _record(slot, node, left, middle, right, intervals, nodes, around, tops)
        going[i] = not bend or bend * ((tops[slot, 0] - before) * intervals) ** 2 > 2 * tolerance
    return active[going]


@numba.njit(inline="always")
def _record(
    slot: int,
    node: int,
    left: float,
    middle: float,
    right: float,
    intervals: int,
    nodes: np.ndarray,
    around: np.ndarray,
    tops: np.ndarray,
) -> float:
    """Store a peak. Returns minus its second difference; 0 at a bound or a cliff."""
    nodes[slot], around[slot, 0], around[slot, 1], around[slot, 2] = node, left, middle, right
    tops[slot, 0], tops[slot, 1] = node / intervals, middle
    bend = 2 * middle - left - right
    if not 0 < bend < 1 + abs(middle):
        return 0.0
    offset = (right - left) / (2 * bend)
    tops[slot, 0] += offset / intervals
    tops[slot, 1] += offset * (right - left) / 4
    return bend
