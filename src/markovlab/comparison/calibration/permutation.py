"""Permutations of whole individuals: an exact test that the samples are alike in everything."""

import numpy as np

from markovlab.comparison.calibration.base import Calibrated, Case, against_null
from markovlab.comparison.statistic import Ratio, Starts, fit_freely, repair
from markovlab.core.progress import map_batches
from markovlab.core.random import stream


def permutation(case: Case, draws: int, seed: int) -> Calibrated:
    """The restricted fit is the same for every permutation, so only the free fits are repeated."""
    samples, ratio, allocation = case.samples, case.ratio, case.allocation
    exact = allocation.arrangements() <= draws + 1
    every = allocation.every_order() if exact else None
    total = draws if every is None else len(every)
    pool = samples.regroup(allocation.random_orders(1, stream(seed, "pool")))
    starts = Starts.around(pool, ratio.restricted.theta, stream(seed, "starts"), first=1)

    def refit(orders: np.ndarray) -> Ratio:
        copies = np.zeros(len(orders), dtype=np.int64)
        dealt = samples.take(copies).regroup(orders)
        return repair(dealt, fit_freely(dealt, starts), ratio.restricted[copies], starts)

    def draw(members: range) -> np.ndarray:
        rng = stream(seed, "permute", members.start)
        orders = allocation.random_orders(len(members), rng) if every is None else every[members]
        return refit(orders).settled

    null = np.concatenate(map_batches(draw, total, 8 * samples.batch_size, "permutations"))
    # The observed data are fitted again just as the permuted are, so the test is exact.
    observed = np.fmin(refit(np.arange(len(allocation.sample))[None]).statistic, ratio.statistic)[0]
    blocked = len(allocation.counts) > 1
    within = " within pairs" if allocation.paired else " within blocks" * blocked
    method = f"{'all ' * exact}{total:,} permutations of whole individuals{within}"
    return against_null("individuals", method, observed, null, exact)
