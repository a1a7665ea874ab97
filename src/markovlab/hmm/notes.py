"""What a reader should know about a fit: of its search, its states and its standard errors."""

from collections.abc import Iterator

import numpy as np

from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing
from markovlab.core.interfaces import Likelihood, Search
from markovlab.core.notes import Note
from markovlab.core.random import generator
from markovlab.core.thresholds import (
    EXCERPT_TOLERANCE,
    FEWEST_IN_STATE,
    MISFIT_CORRELATION,
    MISFIT_DEVIATE,
    UNFOLLOWED_STAYS,
)
from markovlab.hmm.decoding import Decoder
from markovlab.hmm.engine.stays import LongRun
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.spec import HMMSpec
from markovlab.hmm.transitions.constant import HiddenChain
from markovlab.hmm.transitions.dwell import MOST_AGES
from markovlab.hmm.transitions.logits import stacked
from markovlab.inference.intervals import uncertainty
from markovlab.inference.mixed.population import fit_population
from markovlab.inference.selection import bic


def on_search(search: Search) -> Iterator[Note]:
    if not search.converged:
        text = "The optimiser did not converge: these values may not be a maximum."
        yield Note("not_converged", text)
    if search.starts > 1 and search.agreeing == 1:
        text = (
            f"Only one of {search.starts} starts reached this maximum, so a higher one may exist."
        )
        yield Note("one_start", text)
    yield from search.notes


def on_states(decoder: Decoder, coinciding: np.ndarray) -> Iterator[Note]:
    held = decoder.posterior()[decoder.observations.seen].sum(axis=0)
    for j in np.flatnonzero(held < FEWEST_IN_STATE):
        text = f"State {j + 1} is almost empty: it holds about {held[j]:.1f} observations."
        yield Note("empty_state", text)
    for i, j in coinciding + 1:
        text = f"States {i} and {j} coincide: their laws are almost the same."
        yield Note("coinciding_states", text)


def fewer_states_suffice(spec: HMMSpec, data: Data, own_bic: float) -> bool:
    """Whether the model with one state less has a lower BIC."""
    everyone = np.arange(data.individuals)
    try:
        fewer = HMMLikelihood.of(spec.with_states(spec.states - 1), data)
        pooled = fewer.fitter.search(everyone, generator(0), starts=8)
        count = int(fewer.count(everyone))
        if bic(pooled.loglik, fewer.layout.size, count) < own_bic:
            return True
        if spec.states == 2:
            # One state has one maximum, so no population beats each individual's own fit.
            start = np.tile(pooled.theta, (len(everyone), 1))
            own = fewer.fitter.local(start, everyone[:, None], tolerance=EXCERPT_TOLERANCE)
            if own.converged.all() and bic(own.value.sum(), fewer.layout.size, count) > own_bic:
                return False
        fitted, search = fit_population(fewer, pooled, everyone, spec.random, generator(0))
    except InputError:  # values fixed for each state, or no proper maximum: no smaller model
        return False
    return bic(search.loglik, fitted.layout.size, count) < own_bic


def on_fewer_states(spec: HMMSpec) -> Note:
    return Note(
        "fewer_states",
        f"A model with {spec.states - 1} state(s) has a lower BIC, so the data may not "
        f"hold {spec.states}: some may coincide or be empty but for chance.",
    )


def on_misfit(decoder: Decoder) -> Iterator[Note]:
    correlations = decoder.autocorrelation(generator(0))
    counts = [np.count_nonzero(~np.isnan(y)) for y in decoder.observations.y]
    least = np.maximum(MISFIT_CORRELATION, MISFIT_DEVIATE / np.sqrt(np.maximum(counts, 1)))
    strong = correlations[correlations.abs() > least]
    if len(strong):
        named = len(correlations) > 1
        found = listing(f"{r:.2f}" + f" for {name}" * named for name, r in strong.items())
        yield Note(
            "misfit",
            f"Successive residuals are correlated ({found}), so the model misses some structure, "
            "such as a further state. A difference in that would show here as one in the "
            "transitions or emissions. Try more states, a formula with lag() on the emissions, or "
            "a longer interval between rows.",
        )


def on_long_stays(chain: HiddenChain) -> Iterator[Note]:
    if chain.dwell is None:
        return
    hazard = LongRun.of(stacked(chain.matrices), chain.dwell.factors).hazard[0]
    for j in np.flatnonzero((1 - hazard).prod(axis=1) > UNFOLLOWED_STAYS):
        yield Note(
            "long_stays",
            f"Many stays in state {j + 1} outlast {MOST_AGES:,} rows, past which its dwell law is "
            "taken as geometric. Use a longer interval between rows.",
        )


def on_information(
    likelihood: Likelihood, theta: np.ndarray, individuals: np.ndarray
) -> Iterator[Note]:
    theory = uncertainty(likelihood, theta, individuals)
    quantities = likelihood.layout.quantities(theta[None])
    names = np.array(list(quantities))
    primary = np.array([one.kind not in ("stationary", "dwell") for one in quantities.values()])

    def named(mask: np.ndarray) -> str:
        return listing(names[mask & primary if (mask & primary).any() else mask], 8)

    if theory.boundary.any():
        yield Note(
            "boundary",
            f"The estimate of {named(theory.boundary)} is on the boundary, where standard errors "
            "and chi-square tests do not hold.",
        )
    if theory.flat.any():
        text = f"The information is singular: the data do not identify {named(theory.flat)}."
        yield Note("not_identified", text)
