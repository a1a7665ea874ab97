"""BFGS for many small problems at once.

Every member of a batch has its own point, inverse Hessian and step length, and leaves when it is
done. So one call of the objective serves them all, and no member's path depends on another.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from markovlab.core.kernels import empty, inlined, kernel
from markovlab.core.progress import check_interrupt
from markovlab.core.thresholds import TOLERANCE

# Takes points (k, d) and the k members they belong to. Returns values (k,) and gradients (k, d).
Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

LONGEST_STEP = 2.0  # in any coordinate: a longer one can land on a plateau of the log-odds
RUNAWAY = 3 * LONGEST_STEP
STEEP = 1.0  # a slope: each tied value gives so much, by the log of a shrinking width
RUNNING, CONVERGED, STALLED = 0, 1, 2


@dataclass
class Optimum:
    """Each member's local maximum. A degenerate one has the value -inf."""

    theta: np.ndarray  # (batch, d)
    value: np.ndarray  # (batch,)
    converged: np.ndarray  # (batch,)
    # Counts against a member when maxima are ranked, and is no part of its value.
    penalty: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if len(self.penalty) == 0:
            self.penalty = np.zeros(len(self.value))

    @classmethod
    def join(cls, parts: Sequence[Optimum]) -> Optimum:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, members: np.ndarray | slice) -> Optimum:
        return Optimum(*(column[members] for column in vars(self).values()))

    @property
    def merit(self) -> np.ndarray:
        """The value, with near ties going to the converged."""
        return self.value + 1e-6 * self.converged - self.penalty

    def best_of(self, starts: int) -> Optimum:
        """The best of each run of `starts` members."""
        merit = self.merit.reshape(-1, starts)
        return self[merit.argmax(axis=1) + starts * np.arange(len(merit))]

    def improve(self, members: np.ndarray, other: Optimum) -> None:
        """Take `other`'s result for each of `members` where it is no worse."""
        better = other.merit >= self.merit[members]
        self.put(members[better], other[better])

    def put(self, members: np.ndarray, other: Optimum) -> None:
        for column, new in zip(vars(self).values(), vars(other).values(), strict=True):
            column[members] = new


def maximise(
    objective: Objective,
    start: np.ndarray,
    inverse_hessian: np.ndarray,
    *,
    degenerate: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    behind: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    tolerance: float = TOLERANCE,
    steps: int | None = None,
) -> Optimum:
    """The local maximum above each row of `start`.

    `inverse_hessian`, of minus the objective, is a first guess: (d, d) for all, or (batch, d, d).
    `degenerate`, called like the objective, marks the points at which a member gives up.
    `behind`, given all the values and the members that go on, marks those that stop where they are.
    """
    x = np.array(start, dtype=float, order="C")
    batch, size = x.shape
    inverse = np.array(np.broadcast_to(inverse_hessian, (batch, size, size)), float, order="C")
    value, gradient = np.full(batch, -np.inf), np.zeros_like(x)
    step, status = np.zeros_like(x), np.zeros(batch, dtype=np.int8)
    first, restarted_at = np.diagonal(inverse, axis1=1, axis2=2).copy(), value.copy()
    members, trial = np.arange(batch), x.copy()
    for iteration in range(steps or 300 + 30 * size):
        if len(members) == 0:
            break
        check_interrupt()
        with np.errstate(all="ignore"):  # a wild trial point is just a step to shorten
            found, slope = objective(trial, members)
        members, trial = members.copy(), np.empty(trial.shape)  # the objective may have kept them
        count = _advance(
            members, trial, np.ascontiguousarray(found), np.ascontiguousarray(slope),
            x, value, gradient, inverse, step, status, first, restarted_at, tolerance,
        )  # fmt: skip
        members, trial = members[:count], trial[:count]
        if degenerate and iteration % 4 == 3:
            sound = ~degenerate(x[members], members)
            value[members[~sound]] = -np.inf
            members, trial = members[sound], trial[sound]
        if behind:
            ahead = ~behind(value, members)
            members, trial = members[ahead], trial[ahead]
    if degenerate:
        value[degenerate(x, np.arange(batch))] = -np.inf
        # Rounding can stall a member just short of degeneracy, so look a step up its steep slopes.
        stalled = np.flatnonzero((status == STALLED) & (value > -np.inf))
        if len(stalled):
            ahead = x[stalled] + LONGEST_STEP * np.sign(np.trunc(gradient[stalled] / STEEP))
            value[stalled[degenerate(ahead, stalled)]] = -np.inf
    return Optimum(x, value, (status == CONVERGED) & (value > -np.inf))


@kernel
def _advance(
    members: np.ndarray,
    trial: np.ndarray,
    found: np.ndarray,
    slope: np.ndarray,
    x: np.ndarray,
    value: np.ndarray,
    gradient: np.ndarray,
    inverse: np.ndarray,
    step: np.ndarray,
    status: np.ndarray,
    first: np.ndarray,
    restarted_at: np.ndarray,
    tolerance: float,
) -> int:
    """Accept or shorten each member's step, and return how many go on.

    Those move to the front of `members`, with their next points in `trial`.
    `inverse` is the inverse Hessian, and `first` the diagonal that it began with.
    """
    size = x.shape[1]
    change, image = empty(size), empty(size)
    count = 0
    for k in range(len(members)):
        b, promised, check = members[k], 0.0, found[k]
        for i in range(size):
            promised += gradient[b, i] * step[b, i]
            check += slope[k, i]
        rise = found[k] - value[b] if math.isfinite(check) else -np.inf
        small = max(tolerance, 1e-14 * abs(found[k]))  # rounding hides less in a long series
        if rise >= 1e-4 * promised:  # the Armijo condition
            for i in range(size):
                x[b, i] += step[b, i]
                change[i] = gradient[b, i] - slope[k, i]
                gradient[b, i] = slope[k, i]
            if value[b] > -np.inf:
                _update(inverse, step, b, change, image)
            value[b] = found[k]
            predicted = _newton_step(inverse, gradient, step, b)
            # Too small an inverse Hessian predicts too little, so the last rise must be slight too.
            if predicted < small and (rise < 1e3 * small or predicted < 1e-3 * small):
                status[b] = CONVERGED
        elif value[b] == -np.inf:
            status[b] = STALLED
        elif not promised > 1e-2 * max(tolerance, 1e-14 * abs(value[b])):
            noise = max(1e-5, 1e-12 * abs(value[b]))
            status[b] = CONVERGED if _newton_step(inverse, gradient, step, b) < noise else STALLED
        else:
            # Backtrack to the top of the parabola through what is known of this line.
            shrink = min(0.5, max(0.1, 0.5 * promised / (promised - rise)))
            for i in range(size):
                step[b, i] *= shrink
        if status[b] != RUNNING and value[b] > restarted_at[b] + 100 * tolerance:
            # Restart if the inverse Hessian has collapsed in a direction that still rises.
            steepness = 0.0
            for i in range(size):
                steepness += first[b, i] * gradient[b, i] * gradient[b, i]
            if steepness > 100 * max(tolerance, 1e-14 * abs(value[b])):
                for i in range(size):
                    for j in range(size):
                        inverse[b, i, j] = first[b, i] if i == j else 0.0
                _newton_step(inverse, gradient, step, b)
                status[b], restarted_at[b] = RUNNING, value[b]
        if status[b] == RUNNING:
            members[count] = b
            for i in range(size):
                trial[count, i] = x[b, i] + step[b, i]
            count += 1
    return count


@inlined
def _update(
    inverse: np.ndarray, step: np.ndarray, b: int, change: np.ndarray, image: np.ndarray
) -> None:
    """The BFGS update of member b's inverse Hessian, given the fall in the gradient."""
    size = len(change)
    curvature, quadratic = 0.0, 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += inverse[b, i, j] * change[j]
        image[i] = total
        curvature += step[b, i] * change[i]
        quadratic += total * change[i]
    if not curvature > 1e-10 * quadratic or not curvature > 1e-300:
        # The surface bends upward here, so stride further.
        for i in range(size):
            for j in range(size):
                inverse[b, i, j] *= 2.0
        return
    weight = 1.0 + quadratic / curvature
    for i in range(size):
        along, across = step[b, i] / curvature, image[i] / curvature
        for j in range(size):
            inverse[b, i, j] += along * (weight * step[b, j] - image[j]) - across * step[b, j]


@inlined
def _newton_step(inverse: np.ndarray, gradient: np.ndarray, step: np.ndarray, b: int) -> float:
    """Set member b's next step, and return the rise that the full step would give."""
    size = step.shape[1]
    predicted = longest = 0.0
    for attempt in range(2):
        predicted, longest = 0.0, LONGEST_STEP
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += inverse[b, i, j] * gradient[b, j]
            step[b, i] = total
            predicted += 0.5 * total * gradient[b, i]
            longest = max(longest, abs(total))
        if attempt or longest <= RUNAWAY:
            break
        # Rein in the runaway coordinates alone. Otherwise a log-odds on its way to infinity
        # takes the whole of every step, and the others stand still.
        for i in range(size):
            if abs(step[b, i]) > RUNAWAY:
                factor = math.sqrt(RUNAWAY / abs(step[b, i]))
                for j in range(size):
                    inverse[b, i, j] *= factor
                    inverse[b, j, i] *= factor
    # Rounding can cost a nearly singular matrix its sign; the step must still go uphill.
    scale = LONGEST_STEP / longest if predicted >= 0 else -LONGEST_STEP / longest
    for i in range(size):
        step[b, i] *= scale
    return abs(predicted)
