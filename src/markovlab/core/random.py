"""Random streams that depend on a seed and a name, never on the order of the work."""

import hashlib

import numpy as np

Seed = int | np.random.Generator | None


def stream(seed: int, *names: object) -> np.random.Generator:
    """The generator of one named piece of work, so that adding another piece changes nothing."""
    digest = hashlib.sha256(repr([str(name) for name in names]).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])


def draw_seed(rng: Seed) -> int:
    """A seed for named streams, from whatever the user gave as `rng`."""
    return int(np.random.default_rng(rng).integers(2**63))
