"""Runs the pass of a semi-Markov model: the law before each series, and the laws at the cuts.

A series begins in the middle of a stay, whose age has the long-run law for its state.
"""

from typing import NamedTuple

import numpy as np

from markovlab.core.stationary import stationary_gradient, stationary_laws
from markovlab.hmm.engine.passes import (
    FORGOTTEN,
    NONE,
    Densities,
    Engine,
    Pass,
    Plan,
    sum_by,
)
from markovlab.hmm.engine.recursions import LENGTH, MEMBER, SLOT, START

WARM_UP = 192  # rows on each side of a cut, which give the first guess of the laws there


class LongRun(NamedTuple):
    """Of chains that keep their matrices (m, states, states) and factors (m, states, ages)."""

    hazard: np.ndarray  # (m, states, ages): the probability that a stay ends
    age: np.ndarray  # likewise: the law of the age, given the state
    mean: np.ndarray  # (m, states): the length of a stay
    jump: np.ndarray  # (m, states, states): the law of the next state

    @classmethod
    def of(cls, matrices: np.ndarray, factors: np.ndarray) -> "LongRun":
        moves = matrices * (1 - np.eye(matrices.shape[1]))
        leaving = moves.sum(axis=2, keepdims=True)
        staying = np.diagonal(matrices, axis1=1, axis2=2)[..., None] / leaving
        hazard, survival = factors / (factors + staying), np.ones_like(factors)
        np.cumprod(1 - hazard[..., :-1], axis=2, out=survival[..., 1:])
        survival[..., -1] /= hazard[..., -1]
        mean = survival.sum(axis=2)
        return cls(hazard, survival / mean[..., None], mean, moves / leaving)

    @property
    def matrices(self) -> np.ndarray:
        """The share of each move."""
        return (self.jump + (self.mean - 1)[..., None] * np.eye(self.mean.shape[1])) / self.mean[
            ..., None
        ]


def run_with_stays(
    engine: Engine,
    plan: Plan,
    densities: Densities,
    moves: np.ndarray,
    initial: np.ndarray | None,
    gradient: bool = True,
    smooth: bool = False,
    *,
    factors: np.ndarray,
    ages: np.ndarray,
) -> Pass:
    """As `Engine.run`, for each member's `factors` and `ages`, as `DwellLaws` has them."""
    tasks, (batch, states, _) = plan.tasks, factors.shape
    member, opens = tasks[:, MEMBER], engine.opens[plan.pieces]
    matrices, head = engine.openings(plan, moves)
    owner = member[opens] if len(engine.covariates) else np.arange(batch)
    long_run = LongRun.of(matrices, factors[owner])
    visits = stationary_laws(long_run.jump)
    shares = visits * long_run.mean / (visits * long_run.mean).sum(axis=1, keepdims=True)
    law = shares[..., None] * long_run.age  # which the first transition leaves as it is
    first = NONE
    if initial is not None:
        with np.errstate(divide="ignore"):
            first = np.where(opens[:, None], np.log(initial.T)[member] - np.log(shares)[head], 0.0)
    posterior, scores = np.zeros((states, plan.slots)) if smooth else NONE, np.zeros_like(factors)

    def run(own: np.ndarray, *ends: np.ndarray, kept: np.ndarray = NONE) -> tuple[np.ndarray, ...]:
        """Lanes that work together follow every age that one needs, so they should be alike."""
        doublings = np.log2(ages.sum(axis=1)).round()[own[:, MEMBER]]
        order = np.lexsort((own[:, START], doublings, -own[:, LENGTH]))
        scores[:], ends = 0.0, tuple(x.copy() for x in ends)
        stays = factors, ages, scores
        return *engine.sweep(densities, own, order, moves, ends, opens, kept, stays), *ends

    filtered, later = law.reshape(len(law), -1)[head], np.flatnonzero(~opens)
    backward = np.ones_like(filtered) if gradient or len(later) else NONE
    if len(later):
        before, after = tasks[later - 1], tasks[later]
        before[:, [START, SLOT]] += before[:, [LENGTH]] - WARM_UP
        before[:, LENGTH], after[:, LENGTH] = WARM_UP, np.minimum(after[:, LENGTH], WARM_UP)
        filtered[later] = run(before, filtered[later], NONE, NONE)[3]
        backward[later - 1] = run(after, filtered[later], backward[later], NONE)[4]
    # Each round hands the laws across the cuts, until they no longer change.
    for _ in range(2 * len(later) + 1):
        found = run(tasks, filtered, backward, first, kept=posterior)
        loglik, by_natural, by_odds, alpha, beta, begun = found
        if len(later) == 0:
            break
        used, new = (filtered[later], backward[later - 1]), (alpha[later - 1], beta[later])
        filtered[later], backward[later - 1] = new
        if _agree(used, new, ages[member[later]]):
            break
    total = np.bincount(member, loglik, batch)
    if not gradient:
        return Pass(total, by_natural, by_odds, posterior, NONE)

    # Through the first law: by the logs of each state's share, and of its survival to each age.
    by_law = law * sum_by(beta, head, opens, len(law)).reshape(law.shape)
    by_share = by_law.sum(axis=2)
    by_law -= long_run.age * by_share[..., None]
    if first.size:
        by_share -= sum_by(begun, head, opens, len(law))
    by_share -= shares * by_share.sum(axis=1, keepdims=True)
    by_law += long_run.age * by_share[..., None]
    by_factors = long_run.hazard * (by_law - by_law[..., ::-1].cumsum(axis=2)[..., ::-1])
    by_factors[..., -1] = (long_run.hazard[..., -1] - 1) * by_law[..., -1]
    by_start = stationary_gradient(long_run.jump, visits, by_share / visits)
    by_start += long_run.jump * by_factors.sum(axis=2, keepdims=True)
    by_odds += engine.by_openings(plan, by_start)
    scores += sum_by(by_factors.reshape(len(law), -1), owner, owner >= 0, batch).reshape(
        scores.shape
    )
    begun = sum_by(begun, member, opens, batch).T if first.size else NONE
    return Pass(total, by_natural, by_odds, posterior, begun, scores.T)


def _agree(used: tuple[np.ndarray, ...], new: tuple[np.ndarray, ...], ages: np.ndarray) -> bool:
    """Whether two pairs of alpha and beta give the same posterior at each cut."""
    posteriors = []
    for alpha, beta in (new, (used[0], new[1]), (new[0], used[1])):
        joint = (alpha * beta).reshape(*ages.shape, -1)
        # How the ages past a member's own last are split depends on the other lanes.
        apart = np.arange(joint.shape[2]) < ages[..., None] - 1
        joint = np.dstack([joint * apart, joint.sum(axis=2)])
        posteriors.append(joint / joint[..., -1].sum(axis=1)[:, None, None])
    return not (np.abs(posteriors[1:] - posteriors[0]) > 100 * FORGOTTEN).any()
