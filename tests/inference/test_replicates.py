"""The jackknife against true refits, and stretches against the series that they were cut from."""

import numpy as np
import pandas as pd
import pytest
from chains.models import random_family
from inference.populations import table, walkers
from laws import GAUSSIAN, gaussian
from reference import two_states

import markovlab as ml
from markovlab.inference.replicates import Replicates

LIGHT = pd.DataFrame({"light": np.sin(np.arange(900) / 40)})
SLOPED = ml.HMM(2, ml.Normal(sd=1.0), "~ light")
LIT = SLOPED.at(
    two_states(0.2, 0.1), mean=[0, 2], effects={"light": [[0, 1], [-1, 0]]}, covariates=LIGHT
).simulate(900, rng=0)
SYMBOLS = pd.DataFrame({"value": random_family(3, 2, 2).at([0.5, -0.5]).simulate(900, rng=0)})


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize(
    "model",
    [ml.HMM(2, ml.Gamma(), random=x, initial="stationary") for x in (None, "all")]
    + [ml.MarkovChain()],
    ids=["pooled", "mixed", "chain"],
)
def test_pseudo_values_are_those_of_refits_without_each_unit(model, blocks):
    series = [y[: 100 + 15 * k] for k, y in enumerate(walkers(12, 300, spread=0.15))]
    series = [1 * (y > 2.5) for y in series] if isinstance(model, ml.MarkovChain) else series
    data = table(series, block=np.arange(12) // (1 + blocks))
    other = data.assign(id=data["id"] + 12, block=data["block"] + 12)
    test = ml.compare(model, data, other, draws=9)
    pseudo, whole, count = test.case.tested, test.fits[0].estimates(), data["block"].nunique()
    refits = pd.DataFrame(model.fit(data[data["block"] != k]).estimates() for k in range(count))
    checked = 0
    for name, scale, found in zip(
        pseudo.names, pseudo.scales, pseudo.values[:count].T, strict=True
    ):
        if name in whole:
            true = -(count - 1) * scale.forward(refits[name].to_numpy())
            assert found.mean() == pytest.approx(scale.forward(whole[name]))
            assert np.corrcoef(found, true)[0, 1] > 0.98, name
            assert found.std() == pytest.approx(true.std(), rel=0.15), name
            checked += 1
    assert checked >= 6


def with_holes(data):
    return data.assign(value=data["value"].mask((data.index % 7 == 0) | (data.index // 120 == 3)))


def in_segments(data):
    """One ends exactly where a stretch does, and one is a single row."""
    return data.assign(segment=np.searchsorted([100, 225, 226, 440], data.index, side="right"))


@pytest.mark.parametrize(
    "cut", [lambda x: x, with_holes, in_segments], ids=["whole", "holes", "segments"]
)
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (GAUSSIAN, LIT[["value"]]),
        (SLOPED, LIT),
        (ml.HMM(2, ml.Normal(), initial=[1, 0]), LIT[["value"]]),
        (ml.HMM(2, ml.Normal(), initial="free"), LIT[["value"]]),
        (ml.MarkovChain(2), SYMBOLS),
        (random_family(3, 2, 2), SYMBOLS),
        (random_family(3, 2, 2, method="ql", k=4), SYMBOLS),
        (random_family(3, 2, 2, method="pl"), SYMBOLS),
    ],
    ids=["plain", "covariate", "fixed start", "free start", "chain", "ml", "ql", "pl"],
)
def test_the_stretches_add_up_to_the_series(model, data, cut):
    likelihood = model.bind(model.read([cut(data)[::-1].reset_index(drop=True), cut(data)]))
    theta = np.random.default_rng(0).normal(0, 0.4, likelihood.layout.size)
    units, series = Replicates.of(likelihood, np.array([1])), np.array([[1]])
    assert (units.kind, len(units)) == ("stretches", 8)
    assert units.each(units.likelihood.count).sum() == likelihood.count(series)[0]
    np.testing.assert_allclose(units.shares(), 1 / 8, atol=0.02)
    score, information = (
        likelihood.evaluate(theta[None], series)[1],
        likelihood.information(theta[None], series),
    )
    np.testing.assert_allclose(units.scores(theta).sum(axis=0), score[0], atol=1e-5)
    np.testing.assert_allclose(units.information(theta).sum(axis=0), information[0], atol=1e-3)


def test_stretches_widen_an_interval_where_the_series_drifts():
    y = gaussian(0.2, 0.2, (0, 8)).simulate(1600, rng=0)
    for drift, least, most in ((0, 1, 1.5), (1, 3, 9)):
        fit = GAUSSIAN.fit(y + drift * np.sin(np.arange(1600) / 250))
        auto, wald = (fit.summary(method=x).loc["mean[1]"] for x in ("auto", "wald"))
        assert auto["note"] == "stretches" and least <= auto["se"] / wald["se"] < most
