"""Central differences of batched functions, and safe inverses of what they give."""

from collections.abc import Callable

import numpy as np

STEP = 1e-5  # working parameters are of order one


def jacobian(function: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
    """(batch, outputs, d), from one call of `function` on 2 d consecutive rows per point."""
    batch, size = points.shape
    shifts = STEP * np.concatenate([np.eye(size), -np.eye(size)])
    values = function((points[:, None] + shifts).reshape(batch * 2 * size, size))
    up, down = values.reshape(batch, 2, size, values.shape[-1]).swapaxes(0, 1)
    return (up - down).swapaxes(1, 2) / (2 * STEP)


def positive_definite(information: np.ndarray, floor: float) -> np.ndarray:
    """`information` with its eigenvalues made positive, and at least `floor`."""
    values, vectors = np.linalg.eigh(information)
    return (vectors * np.maximum(np.abs(values), floor)[..., None, :]) @ vectors.swapaxes(-1, -2)
