"""Draws hidden paths and the observations along them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from markovlab.core.data import Data, ranges
from markovlab.core.stationary import stationary_laws
from markovlab.hmm.emissions import Stream
from markovlab.hmm.engine.paths import walk
from markovlab.hmm.families.base import Values
from markovlab.hmm.transitions import softmax

if TYPE_CHECKING:
    from markovlab.hmm.likelihood import HMMLikelihood


def simulate_columns(
    streams: Sequence[Stream],
    values: Sequence[Values],
    owner: np.ndarray,
    matrices: np.ndarray,
    matrix: np.ndarray,
    initial: np.ndarray,
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Each stream's column. Row t is entered by `matrices[matrix[t]]` and has the values of
    member `owner[t]`; segment s starts from the law `initial[s]`."""
    path = walk(
        matrices.cumsum(axis=2), matrix, initial.cumsum(axis=1), bounds, rng.random(len(owner))
    )
    place = path + initial.shape[1] * owner
    return {
        stream.column: stream.family.decode(
            stream.family.sample(rng, **{name: x.T.ravel().take(place) for name, x in mine.items()})
        )
        for stream, mine in zip(streams, values, strict=True)
    }


def simulate_like(
    likelihood: HMMLikelihood, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
) -> Data:
    """An individual for each row of theta, with the gaps and covariates of `individuals`."""
    observations = likelihood.observations
    skeleton = replace(
        likelihood.data, columns={}, ids=None, blocks=None, index=None, position=None
    )
    shape, lengths = skeleton.take(individuals), np.diff(likelihood.data.first_row)[individuals]
    owner = np.repeat(np.arange(len(theta)), lengths)
    gaps = not all(present.all() for present in observations.present)
    needed = gaps or observations.design
    rows = ranges(likelihood.data.first_row[individuals], lengths) if needed else owner[:0]
    effects, columns = likelihood.transitions.effects(theta), {}
    if observations.covariates is None:
        matrices, matrix = softmax(effects[:, :, 0]), owner
    else:
        odds = np.zeros((likelihood.states, likelihood.states, len(rows)))
        for k, covariate in enumerate(observations.engine.covariates):
            odds += effects[:, :, k, owner] * covariate[rows]
        matrices, matrix = softmax(odds), np.arange(len(rows))
        columns = {name: x.array[rows] for name, x in observations.covariates.items()}
    matrices = np.ascontiguousarray(matrices.transpose(2, 0, 1))
    initial = stationary_laws(matrices[matrix[shape.bounds[:-1]]])
    streams, values = likelihood.emissions.streams, likelihood.emissions.values(theta)
    drawn = simulate_columns(streams, values, owner, matrices, matrix, initial, shape.bounds, rng)
    for stream, present in zip(streams, observations.present, strict=True):
        y = drawn[stream.column]
        if gaps:  # beside NaN, True would become 1.0
            y = np.where(present[rows], y.astype(object) if y.dtype == bool else y, np.nan)
        columns[stream.column] = y
    return replace(shape, columns=columns)
