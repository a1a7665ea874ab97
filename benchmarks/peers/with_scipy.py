"""Tests of the larva model as a SciPy loop over a forward pass compiled by numba.

Theta is the log-odds of a12 and a21, the mean, and the logs of the concentrations. A sample is an
array (individuals, angles, 2) of cosines and sines, so the pass needs no trigonometry.
"""

import ctypes
from collections.abc import Sequence
from math import cos, exp, log, pi, sin

import numba
import numpy as np
from numba.extending import get_cython_function_address
from scipy.optimize import minimize

BOUNDS = [(-12, 12), (-12, 12), (None, None), (-6, 7), (-6, 7)]
STEP = 1e-7
_i0e = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_int)(
    get_cython_function_address("scipy.special.cython_special", "i0e")
)


def encode(angles: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


@numba.njit(fastmath=True)
def loss(theta: np.ndarray, sample: np.ndarray) -> float:
    a, b = 1 / (1 + exp(-theta[0])), 1 / (1 + exp(-theta[1]))
    east, north, k1, k2 = cos(theta[2]), sin(theta[2]), exp(theta[3]), exp(theta[4])
    c1, c2 = 1 / (2 * pi * _i0e(k1, 0)), 1 / (2 * pi * _i0e(k2, 0))
    total = 0.0
    for series in sample:
        p, q = b / (a + b), a / (a + b)
        for t in range(len(series)):
            gap = series[t, 0] * east + series[t, 1] * north - 1
            p, q = p * c1 * exp(k1 * gap), q * c2 * exp(k2 * gap)
            p, q = p * (1 - a) + q * b, p * a + q * (1 - b)
            if not 1e-50 < p + q < 1e50:  # rescaling only when needed saves a log a row
                scale = p + q + 1e-300
                total, p, q = total + log(scale), p / scale, q / scale
        total += log(p + q + 1e-300)
    return -total


@numba.njit
def loss_and_slope(theta: np.ndarray, sample: np.ndarray) -> tuple[float, np.ndarray]:
    """Forward differences. SciPy's own cost more in Python than the passes do."""
    here, slope = loss(theta, sample), np.empty(len(theta))
    for i in range(len(theta)):
        moved = theta.copy()
        moved[i] += STEP
        slope[i] = (loss(moved, sample) - here) / STEP
    return here, slope


@numba.njit
def _states(theta: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    leaving, states = 1 / (1 + np.exp(-theta[:2])), np.empty(n, dtype=np.int64)
    state = int(rng.random() < leaving[0] / leaving.sum())
    for t in range(n):
        states[t] = state
        state ^= int(rng.random() < leaving[state])
    return states


def simulate(theta: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.vonmises(theta[2], np.exp(theta[3:])[_states(theta, n, rng)])


def random_starts(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform([-2.5, -2.5, -0.1, -0.5, 2.5], [0, 0, 0.1, 1.5, 4.5], (count, 5))


def fit(sample: np.ndarray, starts: Sequence[np.ndarray]) -> tuple[float, np.ndarray]:
    """The best log-likelihood from the starts, and where it is."""
    ends = [
        minimize(loss_and_slope, start, (sample,), "L-BFGS-B", jac=True, bounds=BOUNDS)
        for start in starts
    ]
    best = min(ends, key=lambda end: end.fun)
    return -best.fun, best.x


def statistic(both: np.ndarray, null: np.ndarray, starts: np.ndarray) -> float:
    """Of two series. As in `compare`, the pooled fit also starts from the free fits."""
    (first, one), (second, other) = (fit(y[None], [null, *starts]) for y in both)
    pooled, _ = fit(both, [null, one, other, (one + other) / 2, *starts])
    return 2 * (first + second - pooled)


def split_statistic(
    animals: np.ndarray, pooled: tuple[float, np.ndarray], starts: np.ndarray
) -> float:
    """Of the first half against the second. The pooled fit is the same for every split."""
    halves = (fit(half, [pooled[1], *starts])[0] for half in np.split(animals, 2))
    return 2 * (sum(halves) - pooled[0])
