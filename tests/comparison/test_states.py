"""`select_states`, for one series and for a population."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from laws import GAUSSIAN, assert_rate, gaussian, group

import markovlab as ml
from markovlab.comparison import extra_state

TWO = gaussian(mean=(0, 4))


def animals(means, count, seed, n=100, sd=0.8):
    """Each has all its means shifted by an amount of its own."""
    rng, states = np.random.default_rng(seed), len(means)
    model, moves = GAUSSIAN.with_states(states), 0.8 * np.eye(states) + 0.2 / states
    shifts = rng.normal(0, sd, count)
    return [model.at(moves, mean=np.add(means, shift)).simulate(n, rng) for shift in shifts]


def test_one_series_has_a_bootstrap():
    table = ml.select_states(GAUSSIAN, TWO.simulate(300, rng=0), 3, draws=39)
    assert table["bic"].idxmin() == 2 and table["parameters"].tolist() == [1, 4, 9]
    assert table["pvalue"][2] == 0.025 and table["pvalue"][3] > 0.05
    assert "bootstrap" in table["method"][2] and not table["mixed"].any()


@pytest.mark.long
def test_the_bootstrap_holds_its_level():
    one = GAUSSIAN.with_states(1).at(mean=0)
    pvalues = [
        ml.select_states(GAUSSIAN, y, 2, draws=19, rng=k)["pvalue"][2]
        for k, y in enumerate(group(one, 80, 60, 0))
    ]
    assert_rate(np.array(pvalues) <= 0.25, 0.25)


def test_the_earthquakes_have_the_published_criteria(shared):
    """Zucchini and MacDonald's stationary Poisson HMMs."""
    counts = pd.read_csv(shared / "series" / "earthquakes.csv")["count"]
    table = ml.select_states(ml.HMM(2, ml.Poisson()), counts, 3, draws=0)
    np.testing.assert_allclose(table["loglik"], [-391.9189, -342.3183, -329.4603], atol=1e-4)
    assert table["bic"].idxmin() == 3


def test_animals_that_differ_call_for_no_extra_state():
    herd = animals([0, 5], 8, seed=0)
    table, fit = ml.select_states(GAUSSIAN, herd), GAUSSIAN.fit(herd)
    assert table["bic"].idxmin() == 2 and table["pvalue"][2] < 0.05 < table["pvalue"][3]
    assert table["mixed"][2] and "8 individuals" in table["method"][2]
    assert table["loglik"][2] == pytest.approx(fit.loglik, abs=0.05)
    assert table["bic"][2] == pytest.approx(fit.bic, abs=0.1)
    assert table["gain"][2] == pytest.approx(-table["aic"].diff()[2] / 2, abs=1e-3)
    pooled = ml.select_states(ml.HMM(2, ml.Normal(sd=1.0), random=None), herd, draws=9)
    assert pooled["bic"].idxmin() == 3 and "bootstrap" in pooled["method"][3]


def test_a_third_state_is_found():
    table = ml.select_states(GAUSSIAN, animals([0, 4, 8], 7, seed=1), 4)
    assert table["bic"].idxmin() == 3 and table["pvalue"][3] == 1 / 128
    assert table["pvalue"][4] > 0.05 and table["loglik"].is_monotonic_increasing


def test_blocks_are_the_units():
    rows = {"value": np.concatenate(animals([0, 5], 9, seed=2)), "id": np.arange(900) // 100}
    table = ml.select_states(GAUSSIAN, pd.DataFrame(rows).assign(block=rows["id"] // 3), 2)
    assert table["pvalue"][2] == 1 / 8 and "3 blocks" in table["method"][2]
    assert "below 1/8" in table["note"][2]


def test_a_failed_larger_fit_falls_back_on_the_smaller_one(monkeypatch):
    herd, everyone = GAUSSIAN.read(animals([0, 5], 6, seed=3)), np.arange(6)
    small = GAUSSIAN.resolved(6).bind(herd)
    large = type(small)(small.spec.with_states(3), small.observations)
    smaller = extra_state.fit_states(small, "auto", None, 0)
    monkeypatch.setattr(
        extra_state, "fit_population", lambda lik, start, *_: (lik, replace(start, loglik=-np.inf))
    )
    larger = extra_state.fit_states(large, "auto", smaller, 0)
    value = larger.likelihood.evaluate(larger.search.theta[None], everyone[None])[0][0]
    assert value == pytest.approx(smaller.search.loglik, abs=1e-4)
    assert [note.code for note in larger.search.notes] == ["empty_state"]


def test_random_may_name_what_one_state_lacks():
    herd = animals([0, 5], 4, seed=4)
    table = ml.select_states(ml.HMM(2, ml.Normal(sd=1.0), random="mean[2]"), herd, 2, draws=0)
    assert table["mixed"].tolist() == [False, True] and table["parameters"].tolist() == [1, 6]
    with pytest.raises(ml.InputError, match="men"):
        ml.select_states(ml.HMM(2, ml.Normal(sd=1.0), random="men"), herd, 2)
    with pytest.raises(ml.InputError, match="one number of states"):
        ml.select_states(ml.HMM(2, ml.Normal(), initial=[1, 0]), herd)


@pytest.mark.long
def test_the_sign_flips_hold_their_level_where_animals_differ():
    tables = [ml.select_states(GAUSSIAN, animals([0, 4], 8, seed), rng=seed) for seed in range(60)]
    assert sum(table["pvalue"][3] <= 0.05 for table in tables) <= 6
    assert sum(table["bic"].idxmin() == 2 for table in tables) >= 54
    assert all(table["loglik"].is_monotonic_increasing for table in tables)
