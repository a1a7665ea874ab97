"""Chains against NumPy and SciPy: counting (W4), and Table 2 of the second paper."""

from collections.abc import Callable
from math import log
from time import process_time

import numpy as np
from scipy.optimize import minimize_scalar

from markovlab.chains import MarkovChain, azzalini, simulate_estimates

ESTIMATORS = {"ML": None, "QL2": 2, "QL3": 3, "QL10": 10, "QL100": 100}
CELLS = [(theta, n) for theta in (0.4, 0.6) for n in (50, 100, 200, 500)]
CHAINS = 10_000
PEER_CHAINS = 200  # of each cell; the peer's loop is linear in them, so its time is scaled up


def fastest(work: Callable[[], object], repeats: int) -> float:
    """CPU seconds. Taking the fastest run leaves out compilation."""
    times = []
    for _ in range(repeats):
        start = process_time()
        work()
        times.append(process_time() - start)
    return min(times)


def counting() -> dict:
    y = np.random.default_rng(0).integers(4, size=10**7, dtype=np.uint8)

    def peer() -> float:
        counts = np.bincount(16 * y[:-2] + 4 * y[1:-1] + y[2:]).reshape(16, 4)
        return (counts * np.log(counts / counts.sum(axis=1, keepdims=True))).sum()

    def ours() -> float:
        return MarkovChain(2).fit(y).loglik

    np.testing.assert_allclose(ours(), peer(), rtol=1e-12)
    return {
        "workload": "W4: order 2, 10^7 symbols",
        "peer": "NumPy bincount",
        "ours_s": fastest(ours, 9),
        "peer_s": fastest(peer, 9),
        "target": 2,
        "note": "ours also finds the alphabet and looks for missing symbols",
    }


def loss(theta: float, triples: list[int], pairs: list[int], weight: int) -> float:
    """Minus the criterion of Example 1, in plain floats with the closed-form stationary law."""
    older, newer = theta * (1 - theta), (1 - theta) / 2
    ones = (0.2, 0.2 + newer, 0.2 + older, 0.2 + older + newer)
    law = ((1 - ones[2]) / ones[0], 1.0, 1.0, ones[1] / (1 - ones[3]))
    total, value = sum(law), 0.0
    for c, p in enumerate(ones):
        value += pairs[c] * log(law[c] / total)
        value += weight * (triples[2 * c] * log(1 - p) + triples[2 * c + 1] * log(p))
    return -value


def scipy_estimate(y: np.ndarray, k: int | None) -> float:
    pairs = 2 * y[:-1] + y[1:]
    triples = np.bincount(2 * pairs[:-1] + y[2:], minlength=8).tolist()
    counted = np.bincount(pairs[:1] if k is None else pairs if k == 2 else pairs[:-1], minlength=4)
    arguments = (triples, counted.tolist(), 1 if k is None else k - 2)
    return minimize_scalar(loss, bounds=(0, 1), args=arguments, method="bounded").x


def table_two() -> dict:
    family = azzalini()
    chains = [
        family.at([theta]).simulate(n * PEER_CHAINS, rng=0).reshape(-1, n) for theta, n in CELLS
    ]

    def ours() -> None:
        for theta, n in CELLS:
            simulate_estimates(family, [theta], n, CHAINS, list(ESTIMATORS))

    def peer() -> list[float]:
        return [scipy_estimate(y, k) for cell in chains for y in cell for k in ESTIMATORS.values()]

    for k in ESTIMATORS.values():
        ours_estimate = family.fit(chains[-1][0], "ql" if k else "ml", k).params[0]
        np.testing.assert_allclose(ours_estimate, scipy_estimate(chains[-1][0], k), atol=1e-4)
    return {
        "workload": "Table 2: 400,000 estimates",
        "peer": "SciPy minimize_scalar loop",
        "ours_s": fastest(ours, 2),
        "peer_s": fastest(peer, 2) * CHAINS / PEER_CHAINS,
        "target": 50,
        "note": f"peer timed on {PEER_CHAINS} chains a cell and scaled; it finds a local maximum "
        "and is not charged for simulation, while ours is global and includes it",
    }


def run() -> list[dict]:
    return [counting(), table_two()]
