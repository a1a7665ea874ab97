"""Draws hidden paths and the observations along them."""

from collections.abc import Sequence

import numpy as np

from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.engine.paths import walk
from markovlab.hmm.families.base import Values
from markovlab.hmm.transitions.constant import HiddenChain


def simulate_streams(
    chain: HiddenChain,
    streams: Sequence[Stream],
    values: Sequence[Values],
    member: np.ndarray,
    covariates: np.ndarray,
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Each stream's column, for series that begin and end at `bounds`.

    Row t follows `member[t]` of the batch, with the formula's columns `covariates[:, t]`.
    """
    matrices, into = chain.along(member, covariates)
    first = chain.first_laws(matrices, into[bounds[:-1]])
    uniform = rng.random(len(member))
    path = walk(matrices.cumsum(axis=2), into, first.cumsum(axis=1), bounds, uniform)
    place = path + first.shape[1] * member
    return {
        stream.column: stream.family.decode(
            stream.family.sample(rng, **{name: x.T.ravel().take(place) for name, x in own.items()})
        )
        for stream, own in zip(streams, values, strict=True)
    }
