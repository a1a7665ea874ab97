"""Models with more states than some sample holds.

A spare state fits a chance pattern, another in each sample. Leaving out a unit does not show that,
so pseudo-values of the free fits would find a difference nearly every time. Scores at the fit under
the hypothesis do not, since its states are common to the samples.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.pseudovalues import Jackknife, PseudoValues
from markovlab.comparison.samples import Samples
from markovlab.core.errors import FitError
from markovlab.core.links import REAL
from markovlab.core.notes import Note
from markovlab.hmm.likelihood import HMMLikelihood
from markovlab.hmm.notes import fewer_states_suffice
from markovlab.inference.selection import bic

SPARE_STATES = Note(
    "spare_states",
    'The data may hold fewer states than the model. A test of "all" allows for that. A narrower '
    "test does so only in part, and the estimates of single states can differ by chance far more "
    "than their intervals say. Use fewer states to see what differs.",
)


def has_spare_states(samples: Samples, logliks: Sequence[float]) -> bool:
    """Whether one state less has a lower BIC in some sample, given those of their free fits."""
    if any(fit.spare_state for fit in samples.earlier.values()):
        return True
    for j, (likelihood, loglik) in enumerate(zip(samples.likelihoods, logliks, strict=True)):
        inner, individuals = likelihood.conditional, samples.indices[j][0]
        if (
            isinstance(inner, HMMLikelihood)
            and inner.layout.states > 1
            and j not in samples.earlier
        ):
            own = bic(loglik, likelihood.layout.size, int(likelihood.count(individuals)))
            if fewer_states_suffice(inner.spec, inner.data.take(individuals), own):
                return True
    return False


def with_shares(tested: PseudoValues, jackknife: Jackknife, hypothesis: Hypothesis) -> PseudoValues:
    """With each unit's shares of time in common states, if every parameter is tested.

    A fit with states to spare can give each sample some of its own, which it never leaves. No score
    then shows how much the samples differ. These shares do, and they are blind to the labels.
    """
    samples, allocation = jackknife.samples, jackknife.allocation
    if not (hypothesis.everything and samples.shared and jackknife.given.several):
        return tested
    inner = cast(HMMLikelihood, samples.likelihoods[0].conditional)
    try:
        decoder = inner.decoder(samples.common.theta[None], samples.pooled()[0])
    except FitError:  # each sample has a maximum, but all together have none
        return tested
    rows = decoder.observations
    held = np.add.reduceat(decoder.posterior() * rows.seen[:, None], rows.data.first_row[:-1])
    shares = pd.DataFrame(held / held.sum(axis=1, keepdims=True)).groupby(allocation.unit).mean()
    shares = shares.loc[:, shares.std() > 1e-6]
    if shares.empty:
        return tested
    names = [f"share[{state}]" for state in shares.columns + 1]
    variances, scales = np.zeros((len(samples), len(names))), [REAL] * len(names)
    blind = PseudoValues(names, shares.to_numpy(), variances, allocation, scales)
    return replace(tested, blind=replace(blind, lengths=tested.lengths))
