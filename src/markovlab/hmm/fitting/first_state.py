"""The free initial law of one series, in which the likelihood is linear.

Its maximum is therefore certain of one state. BFGS would spend thirty steps on taking the log-odds
out to there, so it is given the other parameters only.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from markovlab.core.optimiser import Objective, Optimum, maximise
from markovlab.hmm.transitions.initial import Initial

# The other states keep this probability, which costs less than the tolerance of a search...
OTHER_FIRST_STATES = 1e-10
# ...and still shows, above rounding error, if one of them is likelier by this share.
BETTER_FIRST_STATE = 1e-5


def maximise_profile(
    initial: Initial,
    objective: Objective,
    start: np.ndarray,
    inverse_hessian: np.ndarray,
    *,
    degenerate: Callable[[np.ndarray, np.ndarray], np.ndarray],
    **options: Any,
) -> Optimum:
    """`maximise`, for members that each hold one series."""
    profile, rest = FirstStateProfile(objective, initial, start), initial.span.start
    found = maximise(
        profile,
        start[:, :rest],
        inverse_hessian[..., :rest, :rest],
        degenerate=lambda points, members: degenerate(profile.whole(points, members), members),
        **options,
    )
    return replace(found, theta=profile.whole(found.theta, np.arange(len(start))))


class FirstStateProfile:
    """An `objective` with each member's best first state put in. The initial law ends theta."""

    def __init__(self, objective: Objective, initial: Initial, start: np.ndarray) -> None:
        self.objective, self.span = objective, initial.span
        laws = np.eye(initial.size + 1) + OTHER_FIRST_STATES
        self.laws, self.odds = laws / laws.sum(axis=0), initial.pack(laws)
        self.state = np.column_stack([np.zeros(len(start)), start[:, self.span]]).argmax(axis=1)
        self.highest = np.full(len(start), -np.inf)

    def whole(self, points: np.ndarray, members: np.ndarray) -> np.ndarray:
        return np.hstack([points, self.odds[self.state[members]]])

    def __call__(self, points: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = self.objective(self.whole(points, members), members)
        # The score is the posterior of the first state less its law, so it gives each state's
        # likelihood over the present one, less one.
        score = gradient[:, self.span]
        gains = np.column_stack([-score.sum(axis=1), score]) / self.laws[self.state[members]]
        gain = gains.max(axis=1)
        # A trial point that will be refused must not choose the state for the point before it.
        better = (gain > BETTER_FIRST_STATE) & (value + np.log1p(gain) > self.highest[members])
        if len(moved := members[better]):
            self.state[moved] = gains[better].argmax(axis=1)
            value[better], gradient[better] = self.objective(
                self.whole(points[better], moved), moved
            )
        self.highest[members] = np.fmax(self.highest[members], value)
        return value, gradient[:, : self.span.start]
