"""A sample's earlier fit, carried into a comparison, so that a control is fitted only once."""

from dataclasses import replace

import numpy as np

from markovlab.core.errors import InputError
from markovlab.core.interfaces import Likelihood, Search
from markovlab.core.thresholds import SAME_ROUGH_OPTIMUM
from markovlab.inference.mixed.laplace import Expansion
from markovlab.inference.mixed.likelihood import MixedLikelihood
from markovlab.inference.profile import link_units
from markovlab.inference.result import FitResult


def carried(
    fit: FitResult, inner: Likelihood, individuals: np.ndarray
) -> tuple[Likelihood, Search] | None:
    """The same maximum in the likelihood `inner` of all the samples, whose data scale theta anew.

    None if it is no point of that model, as where the other samples move a spline's knots.
    """
    if len(individuals) != len(fit.individuals):
        return None
    try:
        theta = inner.layout.pack(fit.estimate)
    except InputError:
        return None
    likelihood = inner
    if isinstance(old := fit.likelihood, MixedLikelihood):
        layout, beta = old.layout, fit.theta[old.layout.typical]
        random = inner.layout.table.index.get_indexer(layout.table.index[layout.random])
        if (random < 0).any():
            return None
        scale = link_units(layout.inner, beta)[layout.random]
        scale /= link_units(inner.layout, theta)[random]
        modes = np.tile(theta, (len(individuals), 1))
        modes[:, random] += (old.own(fit.theta, fit.individuals) - beta)[:, layout.random] * scale
        layout = replace(layout, inner=inner.layout, random=random, unit=layout.unit * scale)
        guide = Expansion.at(inner, modes, individuals)
        likelihood = MixedLikelihood(inner, layout, individuals, guide)
        theta = np.append(theta, fit.theta[len(beta) :])
    loglik = float(likelihood.evaluate(theta[None], individuals[None])[0][0])
    if not abs(loglik - fit.loglik) < SAME_ROUGH_OPTIMUM:
        return None
    return likelihood, replace(fit.search, theta=theta, loglik=loglik)
