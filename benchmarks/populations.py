"""What treating the animals as a population costs. Each ratio is of two times from one run."""

from functools import partial

import numpy as np
import pandas as pd

import markovlab as ml
from benchmarks.accuracy import require
from benchmarks.models import normal, pooled
from benchmarks.timing import Timed, fastest, row
from markovlab.pipeline.steps.validity.animals import Animals

WALKER = ml.HMM(2, {"step": ml.Gamma(), "angle": ml.VonMises(shared="mean")})
STEPS = ml.HMM(2, ml.Gamma())
MOST_GROWTH = 12  # for ten times the animals


def mixed_fits(shapes: tuple = ((30, 179), (100, 1000))) -> list[dict]:
    rows = []
    for count, steps in shapes:
        tracks = walkers(count, steps)
        mixed, plain = (fastest(partial(m.fit, tracks), 1) for m in (WALKER, pooled(WALKER)))
        _require_mixed(mixed)
        require(mixed.result.loglik > plain.result.loglik, "the pooled fit is the better")
        name = f"Mixed fit, {count} animals of {steps:,} steps and angles"
        rows.append(at_most(10, name, mixed, "pooled fit", plain))
    return rows


def draws(count: int = 15, many: int = 9999) -> list[dict]:
    groups = walkers(count, 179), walkers(count, 179, seed=1)
    more, few = (fastest(partial(ml.compare, WALKER, *groups, draws=n), 2) for n in (many, 19))
    require(
        len(more.result.null) == many and more.result.statistic == few.result.statistic,
        "the tests differ",
    )
    name = f"Default test, {count} against {count}, {many:,} draws"
    return [at_most(2, name, more, "19 draws", few)]


def animals(counts: tuple = (30, 300, 3000)) -> list[dict]:
    rows, earlier = [], {}
    for count in counts:
        tracks = list(Animals(count).lengths(np.random.default_rng(0)))
        halves = tracks[: count // 2], tracks[count // 2 :]
        fit = fastest(partial(STEPS.fit, tracks))
        _require_mixed(fit)
        times = {"Mixed fit": fit, "Default test": fastest(partial(ml.compare, STEPS, *halves))}
        for job, timed in times.items():
            if job in earlier:
                name = f"{job}, {count:,} animals of 200 steps"
                rows.append(at_most(MOST_GROWTH, name, timed, *earlier[job]))
            earlier[job] = f"{count:,} animals", timed
    return rows


def short_tracks(count: int = 10_000) -> list[dict]:
    law = normal(2)
    tracks = list(law.simulate(10 * count, rng=0).reshape(count, 10))
    halves = tracks[: count // 2], tracks[count // 2 :]
    plain = pooled(law.model)
    fit, plain_fit = (fastest(partial(model.fit, tracks)) for model in (law.model, plain))
    require(fit.result.loglik > plain_fit.result.loglik - 1e-4, "the pooled fit is the better")
    test, plain_test = (fastest(partial(ml.compare, m, *halves)) for m in (law.model, plain))
    shape, peer = f"{count:,} tracks of 10", "pooled, stationary"
    return [
        at_most(3, f"Default fit, {shape}", fit, peer, plain_fit),
        at_most(3, f"Default test, {shape}", test, peer, plain_test),
    ]


def walkers(count: int, steps: int, seed: int = 0) -> list[pd.DataFrame]:
    """Animals that differ in their switching, their speed and how straight they go."""
    rng = np.random.default_rng(seed)
    path = Animals(count, steps).states(rng)
    speed, straightness = rng.lognormal(0, 0.25, (2, count, 1))
    lengths = speed * rng.gamma(np.array([2, 6])[path], np.array([1 / 2, 4 / 6])[path])
    angles = rng.vonmises(0, straightness * np.array([1.5, 40])[path])
    return [pd.DataFrame({"step": x, "angle": y}) for x, y in zip(lengths, angles, strict=True)]


def _require_mixed(fit: Timed) -> None:
    require(fit.result.mixed and fit.result.converged, "no mixed fit was reached")


def at_most(times: float, workload: str, ours: Timed, peer: str, theirs: Timed) -> dict:
    note = f"{ours.seconds / theirs.seconds:.1f} times as long (target: at most {times})"
    return row(workload, ours, peer, theirs, 1 / times, note)
