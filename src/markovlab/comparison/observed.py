"""The fits to the observed data, each from a full search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import Effort, Ratio, fit_restricted, match, repair
from markovlab.core.errors import FitError, InputError
from markovlab.core.likelihood import SAME_OPTIMUM, Search
from markovlab.core.optimiser import TOLERANCE, Optimum
from markovlab.core.progress import map_batches
from markovlab.core.random import stream

THREADED = 2_000  # rows in a sample
SHORT = 50_000  # rows; in longer data the free fits are starts enough for a partial hypothesis


@dataclass(frozen=True)
class Observed:
    ratio: Ratio
    searches: list[Search]  # the free fits, with their states matched


def observe(samples: Samples, hypothesis: Hypothesis, names: Sequence[str], seed: int) -> Observed:
    """The statistic of one data set. Raises where a sample or the hypothesis cannot be fitted."""

    def search_sample(j: int) -> Search:
        try:
            # Every sample gets the same stream, so that their order does not matter.
            return samples.likelihoods[j].search(samples.units[j][0], stream(seed, "search"))
        except InputError as error:
            raise type(error)(f"Sample {names[j]}: {error}") from None

    # Small fits are mostly Python, which threads would only slow down.
    size = 1 if samples.cost > THREADED * len(samples) else len(samples)
    parts = map_batches(lambda js: [search_sample(j) for j in js], len(samples), size, "fits")
    searches = [search for part in parts for search in part]
    free = [_optimum(search) for search in searches]
    ratio = _restrict(samples, hypothesis, match(samples, free), seed)
    if ratio.repaired[0] and hypothesis.guarded:
        # A better free fit can pair its states differently.
        again = _restrict(samples, hypothesis, match(samples, ratio.free), seed)
        ratio = replace(again, repaired=ratio.repaired)
    if np.isnan(ratio.statistic[0]):
        raise FitError(
            f"No proper maximum was found under {hypothesis.text}. The restriction may be "
            "impossible, or have no slope where it holds: write a - b, not (a - b) ** 2."
        )
    ratio.free = match(samples, ratio.free)
    if not hypothesis.guarded:
        ratio.restricted.theta = samples.match(ratio.restricted.theta)
    for j, (search, fit) in enumerate(zip(searches, ratio.free, strict=True)):
        loglik, converged = float(fit.value[0]), bool(fit.converged[0])
        agreeing = 1 if loglik > search.loglik + SAME_OPTIMUM else search.agreeing
        searches[j] = replace(
            search, theta=fit.theta[0], loglik=loglik, converged=converged, agreeing=agreeing
        )
    return Observed(ratio, searches)


def _restrict(samples: Samples, hypothesis: Hypothesis, free: list[Optimum], seed: int) -> Ratio:
    theta = np.hstack([fit.theta for fit in free])
    rng, likelihood = stream(seed, "restricted"), samples.likelihoods[0]
    starts, pooled = theta[:0], None
    if samples.cost < SHORT and not hypothesis.total:
        starts = Effort.around(samples, theta, rng).starts
    if samples.shared and (hypothesis.total or samples.cost < SHORT):
        try:
            pooled = _optimum(
                likelihood.search(np.sort(samples.pooled()[0]), stream(seed, "search"))
            )
            pooled.theta = np.tile(pooled.theta, len(samples))
            starts = np.vstack([samples.inside(pooled.theta), starts])
        except FitError:  # the free fits may still lead to a proper maximum
            pass
    starts = starts if len(starts) else samples.inside(theta)
    effort = Effort(theta, None, starts, len(starts), TOLERANCE)
    restricted = fit_restricted(samples, hypothesis, free, effort)
    if pooled is not None and hypothesis.total:
        restricted.improve(np.array([0]), pooled)
    return repair(samples, free, restricted, effort)


def _optimum(search: Search) -> Optimum:
    return Optimum(
        search.theta[None].copy(), np.array([search.loglik]), np.array([search.converged])
    )
