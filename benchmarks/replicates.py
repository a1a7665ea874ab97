"""W1: a replicate of Figure 1, which is three fits from the true values to series of 200."""

from importlib.util import find_spec

import numpy as np

import markovlab as ml
from benchmarks.accuracy import require, require_close, require_same_law
from benchmarks.models import FIGURE_1
from benchmarks.timing import Timed, fastest, row, skipped

WORKLOAD = "W1: a Figure 1 replicate"
N = 200
REPLICATES = {"ours": 5000, "dynamax": 1024, "hmmlearn": 100}


def run() -> list[dict]:
    model, count = FIGURE_1.model, REPLICATES["ours"]
    ours = fastest(lambda: ml.simulate_test(model, FIGURE_1, FIGURE_1, n=N, replicates=count), 1)
    require(ours.result.failed == 0, f"{ours.result.failed} replicates failed")
    series = [FIGURE_1.simulate(N, rng=i) for i in range(2 * REPLICATES["dynamax"])]
    pairs = np.reshape(series, (-1, 2, N))
    # simulate_test keeps its data to itself, so single fits stand in for it on the peers' data.
    checked = pairs[: REPLICATES["hmmlearn"]]
    maxima = np.array([[model.fit(y, start=FIGURE_1).loglik for y in _sets(p)] for p in checked])
    return [
        beside(ours.times(1 / count), pairs, maxima) if find_spec(name) else skipped(WORKLOAD, name)
        for name, beside in {"hmmlearn": _hmmlearn, "dynamax": _dynamax}.items()
    ]


def _sets(pair: np.ndarray) -> list:
    return [*pair, list(pair)]


def _hmmlearn(ours: Timed, pairs: np.ndarray, maxima: np.ndarray) -> dict:
    from benchmarks.peers.with_hmmlearn import replicates, values

    pairs = pairs[: len(maxima)]
    theirs = fastest(lambda: replicates(FIGURE_1, pairs))
    reached = [
        [FIGURE_1.model.at(**values(fit)).loglik(y) for fit, y in zip(fits, _sets(p), strict=True)]
        for fits, p in zip(theirs.result, pairs, strict=True)
    ]
    # Its first state does not follow the fitted stationary law, so it stops just short of ours.
    require_close("hmmlearn's maxima", maxima, reached, 0.05, share=0.98)
    require(np.mean(maxima > np.array(reached) - 1e-6) >= 0.99, "hmmlearn found higher maxima")
    note = f"peer on {len(pairs)} replicates; only ours includes the simulation"
    return row(WORKLOAD, ours, "hmmlearn", theirs.times(1 / len(pairs)), 200, note)


def _dynamax(ours: Timed, pairs: np.ndarray, maxima: np.ndarray) -> dict:
    from benchmarks.peers.with_dynamax import replicates

    theirs = fastest(replicates(FIGURE_1, pairs), 2)
    require_close("dynamax's maxima", maxima, theirs.result[: len(maxima)], 1e-6, share=0.98)
    require_same_law("the statistics", ours.result.statistics, theirs.result @ [2, 2, -2])
    note = f"jit, vmap, BFGS from the inverse information; peer on {len(pairs):,} replicates"
    return row(WORKLOAD, ours, "dynamax", theirs.times(1 / len(pairs)), 15, note)
