"""Fits that once took far longer than their plain kin. Each ratio is of two times from one run."""

from functools import partial

import numpy as np

import markovlab as ml
from benchmarks.accuracy import require
from benchmarks.models import normal, sticky
from benchmarks.populations import at_most, walkers
from benchmarks.sweep import FAMILIES
from benchmarks.timing import fastest, once
from markovlab.hmm.law import HMMLaw

HEAVY = (ml.StudentT, ml.Weibull, ml.WrappedCauchy, ml.NegativeBinomial)


def spare_states(rows: int = 200) -> list[dict]:
    """`compare` with 4 states on data that hold 2."""
    law, streams = normal(2), {"step": ml.Gamma(), "angle": ml.VonMises()}
    alike = [law.simulate(rows, rng=k) for k in range(12)]
    cases = {
        f"two series of {10 * rows:,}": (ml.Normal(), [law.simulate(10 * rows, k) for k in (0, 1)]),
        "6 against 6 alike": (ml.Normal(), [alike[:6], alike[6:]]),
        "15 against 15 that differ": (streams, [walkers(15, rows, seed) for seed in (0, 1)]),
    }
    found = []
    for name, (family, samples) in cases.items():
        two = fastest(partial(ml.compare, ml.HMM(2, family), *samples))
        four = once(partial(ml.compare, ml.HMM(4, family), *samples))
        require(four.result.case.spare_states, f"{name}: the spare states were not noticed")
        found.append(at_most(10, f"Test with 4 states, {name}", four, "2 states", two))
    return found


def heavy_families(long: int = 100_000) -> list[dict]:
    """The families that have no sufficient statistics, against the normal."""
    found, plain = [], {}
    for family in (ml.Normal, *HEAVY):
        law = ml.HMM(2, family()).at(sticky(2), **FAMILIES[family])
        short, series, fit = law.simulate(300, rng=0), law.simulate(long, rng=0), law.model.fit
        jobs = {
            "300 rows: default fit": partial(fit, short),
            f"{long:,} rows: default fit": partial(fit, series),
            f"{long:,} rows: one start": partial(fit, series, start=law),
            "20 animals: mixed fit": partial(fit, _animals(law, FAMILIES[family])),
        }
        for job, work in jobs.items():
            timed, name = fastest(work, 0.2), f"{family.__name__}, {job}"
            require(timed.result.converged, f"{name}: no maximum was reached")
            if family is ml.Normal:
                plain[job] = timed
            else:
                found.append(at_most(3, name, timed, "Normal", plain[job]))
    return found


def _animals(law: HMMLaw, values: dict) -> list[np.ndarray]:
    """Each has its own value of the first parameter."""
    rng, (name, typical) = np.random.default_rng(0), next(iter(values.items()))
    link = law.model.family.parameters[0].link
    own = link.inverse(link.forward(np.array(typical, float)) + rng.normal(0, 0.3, (20, 1)))
    return [law.model.at(sticky(2), **values | {name: x}).simulate(300, rng) for x in own]
