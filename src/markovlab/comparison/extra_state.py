"""The fit with one more state, grown from the fit with one fewer so that it is never the worse."""

from dataclasses import dataclass, replace

import numpy as np

from markovlab.core.interfaces import Fitter, Likelihood, Search
from markovlab.core.notes import Note
from markovlab.core.optimiser import Optimum
from markovlab.core.random import stream
from markovlab.core.thresholds import (
    BOUNDARY_LOG_ODDS,
    RESAMPLE_TOLERANCE,
    RIVAL_MARGIN,
    SAME_OPTIMUM,
)
from markovlab.hmm.fitting.fitter import HMMFitter
from markovlab.hmm.fitting.starts import split_states
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.inference.mixed.given import GivenEffects
from markovlab.inference.mixed.laplace import Expansion
from markovlab.inference.mixed.layout import MixedLayout
from markovlab.inference.mixed.likelihood import MixedLikelihood
from markovlab.inference.mixed.population import Random, fit_population


@dataclass(frozen=True)
class Fitted:
    """With one number of states: the pooled fit, and the population's, which can be the same."""

    inner: HMMLikelihood
    pooled: Search
    likelihood: Likelihood
    search: Search


def fit_states(inner: HMMLikelihood, random: Random, smaller: Fitted | None, seed: int) -> Fitted:
    """The fit of `HMM.fit` to all the individuals, or a better one that `smaller` leads to."""
    everyone = np.arange(inner.data.individuals)
    pooled = inner.fitter.search(everyone, stream(seed, "search"))
    if smaller:
        best, theta = pooled.as_optimum(), smaller.pooled.theta[None]
        best.improve(np.array([0]), grow(smaller.inner, theta, inner, everyone[None]))
        loglik, converged = float(best.value[0]), bool(best.converged[0])
        pooled = replace(pooled, theta=best.theta[0], loglik=loglik, converged=converged)

    def population(start: np.ndarray) -> Fitted:
        first, rng = replace(pooled, theta=start), stream(seed, "population")
        likelihood, search = fit_population(inner, first, everyone, random, rng)
        if likelihood is inner:
            search = replace(search, theta=pooled.theta)
        return Fitted(inner, pooled, likelihood, search)

    fits = [
        population(pooled.theta if random is None else inner.layout.align(pooled.theta[None])[0])
    ]
    if smaller is None:
        return fits[0]
    if isinstance(mixed := smaller.likelihood, MixedLikelihood):
        # A pooled fit spends its states on telling individuals apart, so it can be a poor start.
        start, gain = _split_given_effects(smaller, inner)
        if fits[0].search.loglik < smaller.search.loglik + max(gain - RIVAL_MARGIN, 0):
            fits.append(population(inner.layout.align(start[None])[0]))
    best_fit = max(fits, key=lambda fit: fit.search.loglik)
    if best_fit.search.loglik >= smaller.search.loglik:
        return best_fit
    if isinstance(mixed, MixedLikelihood):
        return Fitted(inner, pooled, *_never_entered(mixed, smaller, inner))
    return Fitted(inner, pooled, inner, pooled)


def grow(
    small: HMMLikelihood,
    theta: np.ndarray,
    large: HMMLikelihood,
    indices: np.ndarray,
    starts: np.ndarray | None = None,
) -> Optimum:
    """The best pooled fit from splits of each member's smaller fit, and from other `starts`."""
    points = split_states(small.layout, large.layout, theta)
    if starts is not None:
        points = np.hstack([points, np.tile(starts, (len(theta), 1, 1))])
    return best_from(large.fitter, points, indices)


def best_from(fitter: Fitter, points: np.ndarray, indices: np.ndarray) -> Optimum:
    """Each member's best maximum from its own starts (batch, count, d)."""
    count = points.shape[1]
    points, indices = np.concatenate(points), indices.repeat(count, axis=0)
    return fitter.local(points, indices, tolerance=RESAMPLE_TOLERANCE).best_of(count)


def _places(small: HMMLikelihood, large: HMMLikelihood) -> np.ndarray:
    """Where each coefficient of the smaller model stands in the larger."""
    return large.layout.table.index.get_indexer(small.layout.table.index)


def _split_given_effects(smaller: Fitted, large: HMMLikelihood) -> tuple[np.ndarray, float]:
    """The best split of a state, and its gain, with the individuals' effects held at their modes.

    That costs no more than a pooled fit.
    """
    small, everyone = smaller.inner, np.arange(large.data.individuals)
    own = smaller.likelihood.own(smaller.search.theta, everyone)
    beta, per_state = smaller.search.theta[: small.layout.size], large.layout.emissions.per_state
    splits = np.split(
        split_states(small.layout, large.layout, beta[None])[:, 1:], len(per_state.T) - 1, 1
    )
    maxima = []
    for state, points in enumerate(splits):
        effects = np.zeros((len(everyone), large.layout.size))
        effects[:, _places(small, large)] = own - beta
        effects[:, per_state[:, -1]] = effects[:, per_state[:, state]]
        fitter = HMMFitter(GivenEffects(large, effects), large.layout, large.observations)
        found = fitter.local(
            points[0], np.tile(everyone, (points.shape[1], 1)), tolerance=SAME_OPTIMUM
        )
        maxima.append(found)
    every = Optimum.join(maxima)
    best, before = every.value.argmax(), small.evaluate(own, everyone[:, None])[0].sum()
    return every.theta[best], float(every.value[best] - before)


def _never_entered(
    mixed: MixedLikelihood, smaller: Fitted, large: HMMLikelihood
) -> tuple[MixedLikelihood, Search]:
    """The smaller mixed fit as a point of the larger model, on its boundary."""
    small, theta, last = smaller.inner, smaller.search.theta, large.layout.states - 1
    places, everyone = _places(small, large), mixed.individuals
    beta = split_states(small.layout, large.layout, theta[None, : len(places)])[0, 0]
    beta[places] = theta[: len(places)]
    for k, one in enumerate(large.layout.coefficients):
        if one.target == last or (one.block == "initial" and one.state == last):
            beta[k] = 0.0 if one.term else -2 * BOUNDARY_LOG_ODDS
    own = np.tile(beta, (len(everyone), 1))
    own[:, places] = mixed.own(theta, everyone)
    old = mixed.layout
    layout = MixedLayout(large.layout, places[old.random], old.unit, old.correlated, old.unloaded)
    likelihood = MixedLikelihood(large, layout, everyone, Expansion.at(large, own, everyone))
    note = Note("empty_state", "No fit was better than that in which one state is never entered.")
    theta = np.append(beta, theta[len(places) :])
    return likelihood, replace(smaller.search, theta=theta, notes=(note,))
