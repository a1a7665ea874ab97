"""The fits to the observed data, each from a full search."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import Ratio, Starts, fit_restricted, match, repair
from markovlab.core.errors import FitError, located
from markovlab.core.interfaces import Search
from markovlab.core.optimiser import Optimum
from markovlab.core.progress import map_batches
from markovlab.core.random import stream
from markovlab.core.thresholds import LONG_COMPARISON, SAME_OPTIMUM, TOLERANCE

THREADED = 2_000  # rows in a sample


def observe(
    samples: Samples, hypothesis: Hypothesis, names: Sequence[str], seed: int
) -> tuple[Ratio, list[Search]]:
    """The statistic of one data set, and its free fits with their states matched.

    Raises where a sample or the hypothesis cannot be fitted.
    """

    def search_sample(j: int) -> Search:
        with located(f"Sample {names[j]}"):
            # Every sample gets the same stream, so that their order does not matter.
            return samples.likelihoods[j].fitter.search(
                samples.indices[j][0], stream(seed, "search")
            )

    # Small fits are mostly Python, which threads would only slow down.
    size = 1 if samples.cost > THREADED * len(samples) else len(samples)
    parts = map_batches(lambda js: [search_sample(j) for j in js], len(samples), size, "fits")
    searches = [search for part in parts for search in part]
    free = [search.as_optimum() for search in searches]
    ratio = _restrict(samples, hypothesis, match(samples, free), seed)
    if ratio.repaired[0] and hypothesis.label_dependent:
        # A better free fit can pair its states differently.
        again = _restrict(samples, hypothesis, match(samples, ratio.free), seed)
        ratio = replace(again, repaired=ratio.repaired)
    if np.isnan(ratio.statistic[0]):
        raise FitError(
            f"No proper maximum was found under {hypothesis.text}. The restriction may be "
            "impossible, or have no slope where it holds: write a - b, not (a - b) ** 2."
        )
    ratio.free = match(samples, ratio.free)
    if not hypothesis.label_dependent:
        ratio.restricted.theta = samples.match(ratio.restricted.theta)
    for j, (search, fit) in enumerate(zip(searches, ratio.free, strict=True)):
        loglik, converged = float(fit.value[0]), bool(fit.converged[0])
        agreeing = 1 if loglik > search.loglik + SAME_OPTIMUM else search.agreeing
        searches[j] = replace(
            search, theta=fit.theta[0], loglik=loglik, converged=converged, agreeing=agreeing
        )
    return ratio, searches


def _restrict(samples: Samples, hypothesis: Hypothesis, free: list[Optimum], seed: int) -> Ratio:
    theta = np.hstack([fit.theta for fit in free])
    points, pooled, short = theta[:0], None, samples.cost < LONG_COMPARISON
    if short and not hypothesis.total:
        points = Starts.around(samples, theta, stream(seed, "restricted")).points
    if samples.shared and (hypothesis.total or short):
        fitter, everyone = samples.likelihoods[0].fitter, np.sort(samples.pooled()[0])
        with suppress(FitError):  # the free fits may still lead to a proper maximum
            pooled = fitter.search(everyone, stream(seed, "search")).as_optimum()
            pooled.theta = np.tile(pooled.theta, len(samples))
            points = np.vstack([samples.interior(pooled.theta), points])
    points = points if len(points) else samples.interior(theta)
    starts = Starts(theta, None, points, len(points), TOLERANCE)
    restricted = fit_restricted(samples, hypothesis, free, starts)
    if pooled is not None and hypothesis.total:
        restricted.improve(np.array([0]), pooled)
    return repair(samples, free, restricted, starts)
