"""The larva model: W2, a fit from 25 starts, and the two kinds of resampling."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import markovlab as ml
from benchmarks.accuracy import require, require_close, require_same_law
from benchmarks.models import ANGLES, LARVA, LARVAE, pooled, two_groups, two_larvae
from benchmarks.peers import with_scipy as peer
from benchmarks.timing import Timed, fastest, once, row, skipped

STARTS = 25
DRAWS = 999
PEER_DRAWS = 100
CHECKED = 20  # of the peer's draws, which we fit too


def many_starts() -> list[dict]:
    workload = f"W2: the larva model from {STARTS} starts"
    if not shutil.which("Rscript"):
        return [skipped(workload, "R nlm")]
    series = [law.simulate(ANGLES, rng=i) for i, law in enumerate(LARVAE)]
    ours = fastest(lambda: [LARVA.fit(y, starts=STARTS).loglik for y in series])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/series", series)
        np.savetxt(f"{folder}/starts", peer.random_starts(STARTS, np.random.default_rng(0)))
        script = Path(__file__).parent / "peers" / "with_nlm.R"
        output = subprocess.check_output(["Rscript", script, "series", "starts"], cwd=folder)
    maxima, seconds = np.loadtxt(output.splitlines()).T
    require_close("R's maxima", ours.result, maxima, 1e-6)
    note = f"mean of {len(series)} series of {ANGLES} angles"
    return [row(workload, ours.times(1 / len(series)), "R nlm", Timed(seconds.mean()), 100, note)]


def bootstrap() -> list[dict]:
    rng, larvae = np.random.default_rng(0), two_larvae()
    _, null = peer.fit(peer.encode(larvae), peer.random_starts(STARTS, rng))
    starts = peer.random_starts(4, rng)
    return _resampling(
        f"{DRAWS} bootstrap draws, two larvae",
        larvae,
        "bootstrap",
        lambda: [peer.simulate(null, ANGLES, rng) for _ in larvae],
        lambda both: peer.statistic(peer.encode(both), null, starts),
        fits=18,
    )


def permutations() -> list[dict]:
    rng, groups = np.random.default_rng(0), two_groups()
    animals = np.concatenate(groups)
    together = peer.fit(peer.encode(animals), peer.random_starts(STARTS, rng))
    starts = peer.random_starts(1, rng)
    return _resampling(
        f"{DRAWS} permutations of pooled fits, 15 against 15",
        groups,
        "permutation",
        lambda: [list(half) for half in np.split(rng.permutation(animals), 2)],
        lambda halves: peer.split_statistic(peer.encode(np.concatenate(halves)), together, starts),
        fits=4,
    )


def _resampling(
    workload: str, samples: list, calibration: str, draw: Callable, statistic: Callable, fits: int
) -> list[dict]:
    """The peer maximises as often as we do on a draw whose first starts agree, and never more."""
    model = pooled(LARVA)
    ours = fastest(lambda: ml.compare(model, *samples, calibration=calibration, draws=DRAWS))
    require(ours.result.failed == 0, f"{ours.result.failed} draws failed")
    require_close("the observed statistic", ours.result.statistic, statistic(samples), 1e-3)
    drawn = [draw() for _ in range(PEER_DRAWS)]
    theirs = once(lambda: [statistic(each) for each in drawn])
    again = [ml.compare(model, *each, calibration="chi2").statistic for each in drawn[:CHECKED]]
    require_close("the resampled statistics", again, theirs.result[:CHECKED], 1e-3, share=0.9)
    require_same_law("the resampled statistics", ours.result.null, theirs.result)
    note = f"peer on {PEER_DRAWS} draws of {fits} local fits, scaled; compiled differences too"
    return [row(workload, ours, "SciPy loop, numba", theirs.times(DRAWS / PEER_DRAWS), 50, note)]
