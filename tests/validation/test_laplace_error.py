"""How rough Laplace's approximation is: its value and its maximum beside importance sampling.

Every parameter is random. Typical values and spreads are logs and log-odds.
"""

import numpy as np
import pandas as pd
import pytest
from inference.populations import LINES, STREAMS, Sampler, larvae

import markovlab as ml

pytestmark = pytest.mark.long

SETTINGS = {"random": "all", "initial": "stationary"}
TRANSITIONS, SPREAD = [[0.8, 0.2], [0.15, 0.85]], 0.5
ANIMALS = {5: 300, 10: 200, 20: 120, 50: 80, 200: 40}  # by the rows of each
# The family, its typical values, and their spread.
CASES = {
    "separated": (ml.Gamma(), {"mean": [1, 8], "sd": [0.5, 2]}, 0.2),
    "overlapping": (ml.Gamma(), {"mean": [1, 2.5], "sd": [0.7, 1.2]}, 0.2),
    "bernoulli": (ml.Bernoulli(), {"probability": [0.15, 0.85]}, 0.5),
}


def errors(fit):
    """Of Laplace's value for each individual; its spreads beside those of the sampled maximum."""
    each = fit.likelihood.laplace(fit.theta[None], fit.individuals[None]).value
    gaps, wide = each - Sampler(fit, 800).logliks(), Sampler(fit, 1600, widen=1.2, least=0.3)
    mean, sd = wide.maximum()
    moves, shift = wide.random < 2, np.abs(wide.beta[wide.random] - mean)
    found = {"error": gaps.mean(), "rms": np.mean(gaps**2) ** 0.5}
    for name, part in (("moves", moves), ("emissions", ~moves)):
        found[f"{name}: sd"], found[f"{name}: exact sd"] = wide.sd[part].mean(), sd[part].mean()
        found[f"{name}: shift"] = shift[part].max(initial=0)
    return found


@pytest.mark.parametrize("case", CASES)
def test_simulated_series_of_each_length(case):
    (family, values, spread), rng, rows = CASES[case], np.random.default_rng(0), {}
    model = ml.HMM(2, family, **SETTINGS)
    pooled, law = (
        ml.HMM(2, family, random=None, initial="stationary"),
        model.at(TRANSITIONS, **values),
    )
    for n, count in ANIMALS.items():
        template = law.template(n)
        beta = template.layout.pack(law)
        own = rng.normal(
            beta, np.where(np.arange(len(beta)) < 2, SPREAD, spread), (count, len(beta))
        )
        series = list(
            template.simulate(own, np.zeros(count, int), rng).columns["value"].reshape(count, n)
        )
        fits = {"mixed": model.fit(series), "pooled": pooled.fit(series)}
        rows[n] = errors(fits["mixed"])
        for name, fit in fits.items():  # how far the typical log-odds are from the truth
            rows[n][f"{name} miss"] = np.abs(fit.theta[:2] - beta[:2]).max()
    table = pd.DataFrame(rows).T
    print(f"\n{case}, true sds {SPREAD} and {spread}\n{table.round(2).to_string()}")
    assert abs(table["error"][200]) < 0.15 and table["moves: shift"][200] < 0.1


def test_real_larvae(shared):
    rows = {}
    for line in LINES[:2]:
        for streams in (["angle"], ["step", "angle"]):
            model = ml.HMM(2, {name: STREAMS[name] for name in streams}, **SETTINGS)
            rows[line, len(streams)] = errors(model.fit(larvae(shared, line)))
    table = pd.DataFrame(rows).T
    print(f"\nlarvae, by line and number of streams\n{table.round(2).to_string()}")
    assert table["error"].abs().max() < 0.3
