"""The other public features, and shapes of data unlike those of the headline workloads."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

import markovlab as ml
from benchmarks.accuracy import require
from benchmarks.long_series import compare_passes
from benchmarks.models import ANGLES, LARVA, LARVAE, normal, pooled, sticky, two_groups, two_larvae
from benchmarks.timing import fastest, once, row, skipped
from markovlab.hmm.law import HMMLaw

ROWS = 100_000
# Shape: the number of states, and the length of each track.
SHAPES = {
    "10,000 tracks of 10": (2, [10] * 10_000),
    "1 track of 90,000 and 500 of 20": (3, [90_000] + [20] * 500),
    "10 states, 100,000 rows": (10, [ROWS]),
}
FAMILIES = {
    ml.Normal: {"mean": [0, 3], "sd": [1, 2]},
    ml.StudentT: {"mean": [0, 3], "scale": [1, 1], "df": [4, 8]},
    ml.Gamma: {"mean": [1, 5], "sd": [0.8, 2]},
    ml.LogNormal: {"meanlog": [0, 2], "sdlog": [1, 0.5]},
    ml.Weibull: {"scale": [1, 5], "shape": [1.2, 3]},
    ml.VonMises: {"mean": [3, 0], "concentration": [1, 10]},
    ml.WrappedCauchy: {"mean": [3, 0], "concentration": [0.3, 0.8]},
    ml.Poisson: {"rate": [2, 8]},
    ml.NegativeBinomial: {"mean": [2, 15], "size": [3, 10]},
    ml.Bernoulli: {"probability": [0.1, 0.8]},
    partial(ml.Categorical, "abc"): {"p_a": [0.7, 0.1], "p_b": [0.2, 0.2], "p_c": [0.1, 0.7]},
}


def shapes() -> list[dict]:
    rows = [] if find_spec("hmmlearn") else [skipped("Shapes: passes", "hmmlearn")]
    for name, (states, lengths) in SHAPES.items():
        law, peers = normal(states), {}
        y = law.simulate(sum(lengths), rng=0)
        tracks = np.split(y, np.cumsum(lengths)[:-1])
        if find_spec("hmmlearn"):  # dynamax would have to pad the tracks to one length
            from benchmarks.peers.with_hmmlearn import passes

            peers["hmmlearn"] = passes(law, y, lengths)
        rows += [*compare_passes(name, law, tracks, peers), _fit(name, law, tracks, "pooled")]
    return rows


def families() -> list[dict]:
    rows = []
    for family, values in FAMILIES.items():
        law = ml.HMM(2, family()).at(sticky(2), **values)
        name = f"{type(law.model.family).__name__}, {ROWS:,} rows"
        rows.append(_fit(name, law, law.simulate(ROWS, rng=0)))
    return rows


def features() -> list[dict]:
    covariates = pd.DataFrame({"x": np.sin(np.arange(10_000) / 50)})
    walker = ml.HMM(2, {"step": ml.Gamma(), "angle": ml.VonMises()}, "~ x").at(
        sticky(2),
        step=FAMILIES[ml.Gamma],
        angle=FAMILIES[ml.VonMises],
        effects={"x": [[0, 1], [-1, 0]]},
        covariates=covariates,
    )
    walk, law = walker.simulate(len(covariates), rng=0), normal(3)
    long = law.model.fit(law.simulate(ROWS, rng=0))
    larvae, groups = two_larvae(), two_groups()
    compare = partial(ml.compare, LARVA)
    jobs: dict[str, Callable] = {
        "simulate, 10^6 rows": lambda: law.simulate(10**6, rng=0),
        "fit and summary, one larva": lambda: LARVA.fit(larvae[0]).summary(),
        "fit and summary, 3 states, 1,000 rows": lambda: _summary(law, 1000),
        "fit and summary, 3 states, 100,000 rows": lambda: _summary(law, ROWS),
        "residuals, 100,000 rows": long.residuals,
        "state_table, 100,000 rows": long.state_table,
        "time_budget, 100,000 rows": long.time_budget,
        "covariate_test, 500 rows, 99 draws": lambda: ml.covariate_test(
            walker.model, walk[:500], draws=99
        ),
        "select_states, 1 to 3, one larva, 49 draws": lambda: ml.select_states(
            LARVA, larvae[0], draws=49
        ),
        "power, 4 and 8 larvae, 100 replicates": lambda: ml.power(
            LARVA, LARVAE[0], LARVAE[2], n=ANGLES, individuals=[4, 8], replicates=100
        ),
        "equal transitions, two larvae, 199 draws": lambda: compare(
            *larvae, equal="transitions", draws=199
        ),
        "a restriction as a function, two larvae, 199 draws": lambda: compare(
            *larvae, equal=lambda a, b: a.stationary[0] - b.stationary[0], draws=199
        ),
        "equal transitions, 15 against 15": lambda: compare(*groups, equal="transitions"),
        "compare_pairs, 5 larvae, chi-square": lambda: ml.compare_pairs(
            LARVA, dict(enumerate(groups[0][:5])), calibration="chi2"
        ),
        "compare_individuals, 15 larvae, 49 draws": lambda: ml.compare_individuals(
            LARVA, groups[0], draws=49
        ),
    }
    return [
        _fit("Steps, angles and a covariate, 10,000 rows", walker, walk),
        *(row(name, fastest(work, 0.2)) for name, work in jobs.items()),
    ]


def _summary(law: HMMLaw, rows: int) -> pd.DataFrame:
    """Of a new fit, since a fit keeps what its summary needs."""
    return law.model.fit(law.simulate(rows, rng=0), start=law).summary()


def _fit(name: str, truth: HMMLaw, data: object, kind: str = "default") -> dict:
    model = pooled(truth.model) if kind == "pooled" else truth.model
    known = model.fit(data, start=truth).loglik  # which also warms the kernels
    timed = once(lambda: model.fit(data))
    fit = timed.result
    require(fit.converged and fit.loglik > known - 1e-4, f"{name}: the search missed the maximum")
    return row(f"{name}: {kind} fit", timed, note=f"{fit.starts} starts")
