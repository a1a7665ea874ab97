"""Starts that are maximised side by side, of which only those that might win go all the way.

With states to spare, every start creeps along a ridge of its own for hundreds of steps, and most
stay below the leader throughout.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from markovlab.core.optimiser import Optimum
from markovlab.core.thresholds import HEATS, PACE_STEPS, PATIENCE


def race(
    maximise: Callable[..., Optimum], points: np.ndarray, record: float, costly: bool, delay: int
) -> tuple[Optimum, int]:
    """Where each start ends, and how many were followed until it was clear whether they win.

    `record` is the best value of earlier races. If passes are `costly`, only a few leaders stay in.
    Values rank the starts only after `delay` more steps than usual.
    """
    judge = _Judge(len(points), record, costly, delay)
    maxima, promise, cut = maximise(points, behind=judge), judge.promise, judge.cut
    while True:  # a leader that proved degenerate may have stopped others for nothing
        record = maxima.value[np.isinf(promise) & ~cut].max(initial=record)
        members = np.flatnonzero((promise > record) & np.isfinite(maxima.value))
        if len(members) == 0:
            return maxima, int((~cut).sum())
        judge = _Judge(len(members), record, False, delay)
        maxima.put(members, maximise(maxima.theta[members], behind=judge))
        promise[members] = judge.promise


class _Judge:
    """Called after every step, it says which of the members that go on should stop."""

    def __init__(self, count: int, record: float, costly: bool, delay: int) -> None:
        self.record, self.step = record, 0
        self.heats = {steps + k * delay: kept for k, (steps, kept) in enumerate(HEATS, 1) if costly}
        self.earlier: deque[np.ndarray] = deque(maxlen=PACE_STEPS + delay)
        self.promise = np.full(count, -np.inf)  # of those too slow: what they might have reached
        self.cut = np.zeros(count, dtype=bool)  # after a heat

    def __call__(self, value: np.ndarray, members: np.ndarray) -> np.ndarray:
        self.step += 1
        if self.step in self.heats:
            trailing = np.argsort(-value, kind="stable")[self.heats[self.step] :]
            self.cut[np.intersect1d(trailing, members)] = True
        stop = self.cut[members]
        if len(self.earlier) == self.earlier.maxlen:
            promise = value[members] + PATIENCE * (value[members] - self.earlier[0][members])
            slow = ~stop & (promise < max(self.record, value.max()))
            self.promise[members[slow]] = promise[slow]
            stop |= slow
        self.earlier.append(value.copy())
        return stop
