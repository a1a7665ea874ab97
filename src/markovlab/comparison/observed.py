"""The fits to the observed data, each from a full search."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from markovlab.comparison.hypotheses import Equal, Hypothesis, concerns_spread, hypothesis_for
from markovlab.comparison.reuse import carried
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import (
    Ratio,
    Starts,
    fit_restricted,
    match,
    repair,
    typical_information,
)
from markovlab.core import thresholds
from markovlab.core.errors import FitError, located
from markovlab.core.interfaces import Likelihood, Search
from markovlab.core.optimiser import Optimum
from markovlab.core.progress import map_batches
from markovlab.core.random import stream
from markovlab.hmm.result import HMMFit
from markovlab.inference.mixed.layout import MixedLayout
from markovlab.inference.mixed.population import Random, fit_population
from markovlab.inference.result import Hierarchical, Model

THREADED = 2_000  # rows in a sample


def fit_for(
    models: Sequence[Model],
    samples: Samples,
    equal: Equal,
    names: Sequence[str],
    seed: int,
    earlier: Mapping[int, HMMFit] | None = None,
) -> tuple[Samples, Hypothesis, list[Search]]:
    """The free fits that a test of `equal` needs, and what it means for their parameters.

    `earlier` has, by sample, fits of its model that are at hand.
    """
    random = [one.random if isinstance(one, Hierarchical) else None for one in models]
    spread = concerns_spread(samples, equal, random)
    hypothesis = None if spread else hypothesis_for(samples, equal)  # a fault is found at once
    usable = {} if spread else earlier or {}  # they may have dropped the spreads to be tested
    samples, searches = fit_samples(samples, random, names, seed, spread, usable)
    if hypothesis is None or samples.mixed:
        hypothesis = hypothesis_for(samples, equal)
    return samples, hypothesis, searches


def fit_samples(
    samples: Samples,
    random: Sequence[Random],
    names: Sequence[str],
    seed: int,
    insist: bool,
    earlier: Mapping[int, HMMFit],
) -> tuple[Samples, list[Search]]:
    """Each sample's free fit, and the samples with the likelihood of each one's population."""

    reused: dict[int, HMMFit] = {}

    # Every sample gets the same streams, so that their order does not matter.
    def fit(j: int, reference: np.ndarray | None = None) -> tuple[Likelihood, Search]:
        likelihood, individuals = samples.likelihoods[j], samples.indices[j][0]
        if j in earlier and reference is None:
            found = carried(earlier[j], likelihood, individuals)
            if found:
                reused[j] = earlier[j]
                return found
        with located(f"Sample {names[j]}"):
            pooled = likelihood.fitter.brief.search(individuals, stream(seed, "search"))
            rng = stream(seed, "population")
            return fit_population(
                likelihood, pooled, individuals, random[j], rng, reference, insist=insist
            )

    # Small fits are mostly Python, which threads would only slow down.
    size = 1 if samples.cost > THREADED * len(samples) else len(samples)
    parts = map_batches(lambda js: [fit(j) for j in js], len(samples), size, "fits")
    fits = [found for part in parts for found in part]

    # A population's states cannot be renumbered afterwards, so it is fitted again in their pairing.
    first: dict[int, np.ndarray] = {}
    for j, (likelihood, search) in enumerate(fits):
        inner = likelihood.conditional
        beta = search.theta[None, : inner.layout.size]
        reference = first.setdefault(id(inner), inner.layout.align(beta))
        if inner is not likelihood and (inner.layout.align(beta, reference) != beta).any():
            fits[j] = fit(j, reference)
            reused.pop(j, None)
    likelihoods, searches = zip(*fits, strict=True)
    return replace(samples, likelihoods=likelihoods, random=random[0], earlier=reused), list(
        searches
    )


def observe(
    samples: Samples, hypothesis: Hypothesis, searches: Sequence[Search], seed: int
) -> tuple[Ratio, list[Search]]:
    """The statistic of one data set, and its free fits with their states matched.

    Raises where the hypothesis cannot be fitted. For populations that are far apart, no fit under
    it may keep every individual proper: the statistic is then NaN.
    """
    free = [search.as_optimum() for search in searches]
    ratio = _restrict(samples, hypothesis, match(samples, free), seed)
    if ratio.repaired[0] and hypothesis.label_dependent and not samples.mixed:
        # A better free fit can pair its states differently.
        again = _restrict(samples, hypothesis, match(samples, ratio.free), seed)
        ratio = replace(again, repaired=ratio.repaired)
    if np.isnan(ratio.statistic[0]) and not (samples.mixed and hypothesis.attainable):
        raise FitError(
            f"No proper maximum was found under {hypothesis.text}. The restriction may be "
            "impossible, or have no slope where it holds: write a - b, not (a - b) ** 2."
        )
    ratio.free = match(samples, ratio.free)
    if not hypothesis.label_dependent:
        ratio.restricted.theta = samples.match(ratio.restricted.theta)
    matched = []
    for search, fit in zip(searches, ratio.free, strict=True):
        loglik, converged = float(fit.value[0]), bool(fit.converged[0])
        higher = loglik > search.loglik + thresholds.SAME_OPTIMUM and not samples.mixed
        found = replace(search, theta=fit.theta[0], loglik=loglik, converged=converged)
        matched.append(replace(found, agreeing=1) if higher else found)
    return ratio, matched


def _near_free_fits(samples: Samples, hypothesis: Hypothesis, theta: np.ndarray) -> Starts:
    """For populations: one Newton step onto the hypothesis, with spreads widened by that step.

    Each individual can then keep its mode, and no spread is stuck at zero.
    """
    if hypothesis.spreads:  # a variance has no slope at zero
        each = [(cast(MixedLayout, lik.layout), own[0]) for lik, own, _ in samples.each(theta)]
        wider = [x.covering(own, 0.2 * x.inner.scale(own[x.typical])) for x, own in each]
        theta = np.hstack(wider)[None]
    information = typical_information(samples, theta)
    slope = hypothesis.jacobian(samples, theta)[0]
    gain = np.linalg.solve(information, slope.T)
    step = (
        -gain @ np.linalg.pinv(slope @ gain, 1e-9, hermitian=True) @ hypothesis.residual(theta)[0]
    )
    moved = []
    for (likelihood, own, _), shift in zip(samples.each(theta), samples.split(step), strict=True):
        layout = likelihood.layout
        wide = layout.covering(own[0], shift) if isinstance(layout, MixedLayout) else own[0]
        moved.append(wide + shift)
    return Starts(np.hstack(moved)[None], information, theta[:0], 0, thresholds.MIXED_TOLERANCE)


def _restrict(samples: Samples, hypothesis: Hypothesis, free: list[Optimum], seed: int) -> Ratio:
    theta = np.hstack([fit.theta for fit in free])
    if samples.mixed:
        if np.abs(hypothesis.residual(theta)).max() < 1e-12:  # a search would only add its noise
            converged = np.all([fit.converged for fit in free], axis=0)
            joint = Optimum(theta, np.sum([fit.value for fit in free], axis=0), converged)
            return Ratio(free, joint, np.zeros(1, dtype=bool), thresholds.MIXED_TOLERANCE)
        starts = _near_free_fits(samples, hypothesis, theta)
        return repair(samples, free, fit_restricted(samples, hypothesis, free, starts), starts)
    points, pooled, short = theta[:0], None, samples.cost < thresholds.LONG_COMPARISON
    if short and not hypothesis.total:
        points = Starts.around(samples, theta, stream(seed, "restricted")).points
    if samples.shared and (hypothesis.total or short):
        fitter, everyone = samples.likelihoods[0].fitter, np.sort(samples.pooled()[0])
        with suppress(FitError):  # the free fits may still lead to a proper maximum
            pooled = fitter.brief.search(everyone, stream(seed, "search")).as_optimum()
            pooled.theta = np.tile(pooled.theta, len(samples))
            points = np.vstack([samples.interior(pooled.theta), points])
    points = points if len(points) else samples.interior(theta)
    starts = Starts(theta, None, points, len(points), thresholds.TOLERANCE)
    restricted = fit_restricted(samples, hypothesis, free, starts)
    if pooled is not None and hypothesis.total:
        restricted.improve(np.array([0]), pooled)
    return repair(samples, free, restricted, starts)
