"""Random streams that depend on a seed and a name, never on the order of the work."""

import hashlib

import numpy as np

from markovlab.core.errors import InputError

Seed = int | np.random.Generator | None


def stream(seed: int, *names: object) -> np.random.Generator:
    """The generator of one named piece of work, so that adding another piece changes nothing."""
    digest = hashlib.sha256(repr([str(name) for name in names]).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])


def generator(rng: Seed) -> np.random.Generator:
    """The generator that the user's `rng` stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"`rng` must be a whole number of at least 0 or a NumPy Generator, not {rng!r}."
        ) from None


def draw_seed(rng: Seed) -> int:
    """A seed for named streams, from whatever the user gave as `rng`."""
    return int(generator(rng).integers(2**63))
