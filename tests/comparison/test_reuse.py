"""A comparison of fits is that of their data, and its ratios agree with its differences."""

import numpy as np
import pytest
from scipy import stats

import markovlab as ml
from markovlab.comparison import observed

MOVES = [[0.8, 0.2], [0.15, 0.85]]


def animals(model, seed, shift=0.0, zeros=False, count=6):
    rng, series = np.random.default_rng(seed), []
    for _ in range(count):
        mean = np.array([1.0, 5]) * rng.lognormal(0, 0.15) + shift
        series.append(model.at(MOVES, mean=mean, sd=[0.3, 0.8]).simulate(150, rng=rng))
    return [np.where(y < 0.7, 0, y) for y in series] if zeros else series


@pytest.mark.parametrize(("family", "zeros"), [(ml.Normal(), False), (ml.Gamma(), True)])
def test_fits_are_carried_to_the_scale_of_all_the_data(family, zeros, monkeypatch):
    """Normal means are scaled by the data, and here only one sample has a mass at zero."""
    model = ml.HMM(2, family)
    a, b = animals(model, 0, zeros=zeros), animals(model, 1, shift=1.0)
    fits = model.fit(a), model.fit(b)
    assert all(fit.mixed for fit in fits)
    afresh = ml.compare(model, a, b, equal="transitions")
    monkeypatch.setattr(observed, "fit_population", None)
    reused = ml.compare(model, *fits, equal="transitions")
    assert [x.loglik for x in reused.fits] == pytest.approx([x.loglik for x in fits], abs=0.02)
    assert reused.z == pytest.approx(afresh.z, abs=0.05)
    assert reused.statistic == pytest.approx(afresh.statistic, abs=0.1)
    expected = reused.differences()["adjusted_pvalue"].dropna()
    assert reused.adjusted_pvalues().to_dict() == pytest.approx(expected.to_dict())


def test_a_fit_of_another_model_only_gives_its_data():
    model = ml.HMM(2, ml.Normal())
    a, b = animals(model, 0, count=2), animals(model, 1, count=2)
    other = ml.HMM(2, ml.Normal(shared="sd"))
    assert (
        ml.compare(model, other.fit(a), other.fit(b)).statistic == ml.compare(model, a, b).statistic
    )


def test_a_ratio_of_rates_has_welchs_interval_of_their_logs():
    rng, model = np.random.default_rng(0), ml.HMM(1, ml.Poisson())
    a, b = (
        [rng.poisson(rate * rng.lognormal(0, 0.2), 300) for _ in range(10)] for rate in (20, 50)
    )
    row = ml.compare(model, a, b).differences(ratios=True).loc["rate[1]"]
    welch = stats.ttest_ind(*(np.log(np.mean(x, axis=1)) for x in (b, a)), equal_var=False)
    assert [row.ratio_lower, row.ratio_upper] == pytest.approx(
        np.exp(welch.confidence_interval()), rel=0.01
    )


def test_short_series_have_ratios_and_a_normal_mean_has_none():
    rng = np.random.default_rng(0)
    a, b = rng.normal(5, 1, 40), rng.normal(5, 3, 40)
    table = ml.compare(ml.HMM(1, ml.Normal()), a, b, calibration="chi2").differences(ratios=True)
    ratio, margin = b.std() / a.std(), 1.96 / np.sqrt(40)
    expected = ratio * np.exp([0, -margin, margin])
    assert list(table.loc["sd[1]", "ratio":"ratio_upper"]) == pytest.approx(expected, rel=1e-3)
    assert np.isnan(table.loc["mean[1]", "ratio"])


def test_an_average_step_counts_the_steps_of_zero():
    model = ml.HMM(2, ml.Gamma(), random=None, initial="stationary")
    a, b = animals(model, 0, zeros=True), animals(model, 1)
    a = [np.where(np.arange(150) % 3 == 0, 0, y) for y in a]
    row = ml.compare(model, a, b).differences().loc["mean[average]"]
    assert [row.estimate_a, row.estimate_b] == pytest.approx([np.mean(a), np.mean(b)], rel=0.03)
