"""The parametric bootstrap: new data from the restricted fit, with the same lengths and gaps."""

from dataclasses import replace

import numpy as np

from markovlab.comparison.calibration.base import Calibrated, Case, against_null
from markovlab.comparison.statistic import Ratio, Starts, likelihood_ratio
from markovlab.core.interfaces import ClosedForm
from markovlab.core.progress import map_batches
from markovlab.core.random import stream


def bootstrap(case: Case, draws: int, seed: int) -> Calibrated:
    samples, tied, observed = case.samples, case.hypothesis.tied, case.ratio.statistic[0]
    if tied is not None and isinstance(table := samples.likelihoods[0], ClosedForm):
        individuals = [indices[0] for indices in samples.indices]
        null = table.shuffled_null(tied, individuals, draws, stream(seed, "shuffle"))
        if null is not None:
            return against_null("bootstrap", f"{draws:,} resamples", observed, null).noting(
                "shuffled",
                "Null statistics come from dealing the observed transitions out among the samples "
                "again, which stays valid where counts are sparse.",
            )
    theta = case.ratio.restricted.theta
    starts = Starts.around(samples, theta, stream(seed, "starts"))

    def draw(members: range) -> Ratio:
        copies, rng = np.zeros(len(members), dtype=np.int64), stream(seed, "draw", members.start)
        drawn = samples.take(copies).simulate(theta[copies], rng)
        return likelihood_ratio(drawn, case.hypothesis, starts)

    ratios = map_batches(draw, draws, samples.batch_size, "bootstrap")
    null = np.concatenate([part.settled for part in ratios])
    found = against_null("bootstrap", f"a parametric bootstrap of {draws:,} draws", observed, null)
    return replace(found, repaired=sum(int(part.repaired.sum()) for part in ratios))
