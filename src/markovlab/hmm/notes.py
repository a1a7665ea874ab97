"""The warnings that come with a fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from markovlab.core.errors import InputError, listing
from markovlab.inference.intervals import uncertainty

if TYPE_CHECKING:
    from markovlab.hmm.fit import HMMFit

FEW = 5.0  # expected observations in a state
DERIVED = ("stationary[", "dwell[")


def notes_on(fit: HMMFit) -> Iterator[str]:
    likelihood = fit.likelihood
    if not fit.converged:
        yield "The optimiser did not converge: these values may not be a maximum."
    if fit.starts > 1 and fit.starts_agreeing == 1:
        yield f"Only one of {fit.starts} starts reached this maximum, so a higher one may exist."
    if fit.search.remark:
        yield fit.search.remark
    if fit.model.states > 1:
        yield from _states(fit)
    theory = uncertainty(likelihood, fit.theta, fit.individuals)
    names = np.array(list(likelihood.quantities(fit.theta[None])))
    primary = np.isin(names, [name for name in names if not name.startswith(DERIVED)])

    def named(mask: np.ndarray) -> str:
        return listing(names[mask & primary if (mask & primary).any() else mask], 8)

    if theory.boundary.any():
        yield (
            f"The estimate of {named(theory.boundary)} is on the boundary, where standard errors "
            "and chi-square tests do not hold."
        )
    if theory.flat.any():
        yield f"The information is singular: the data do not identify {named(theory.flat)}."


def _states(fit: HMMFit) -> Iterator[str]:
    inference = fit.estimate.given(fit.data)
    held = inference.posterior()[inference.observations.seen].sum(axis=0)
    for state in np.flatnonzero(held < FEW):
        yield f"State {state + 1} is almost empty: it holds about {held[state]:.1f} observations."
    alike = fit.likelihood.emissions.coinciding(fit.theta) + 1
    for i, j in alike:
        yield f"States {i} and {j} coincide: their laws are almost the same."
    if len(alike) == 0 and (held >= FEW).all() and _fewer_suffice(fit):
        yield (
            f"A model with {fit.model.states - 1} state(s) has a lower BIC, so the data may not "
            f"hold {fit.model.states}: some may coincide or be empty but for chance."
        )


def _fewer_suffice(fit: HMMFit) -> bool:
    try:
        return fit.model.with_states(fit.model.states - 1).fit(fit.data, starts=8).bic < fit.bic
    except InputError:  # values fixed for each state, or no proper maximum: no smaller model
        return False
