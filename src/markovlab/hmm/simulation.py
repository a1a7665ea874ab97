"""Draws hidden paths and the observations along them."""

from collections.abc import Sequence

import numpy as np

from markovlab.hmm.emissions import Stream
from markovlab.hmm.families.base import Values
from markovlab.hmm.paths import walk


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
