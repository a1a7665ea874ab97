"""Features that must work together, and settings that must be refused with their cause."""

import numpy as np
import pandas as pd
import pytest
from laws import GAUSSIAN, gaussian, group
from reference import two_states

import markovlab as ml
from markovlab.core.interfaces import Search

STICKY = two_states(0.05, 0.15)
Y = gaussian().simulate(80, rng=0)
SLOPED = ml.HMM(2, ml.Normal(sd=1.0), transitions="~ x")
X = pd.DataFrame({"x": np.tile([0.0, 1.0], 40)})


@pytest.mark.parametrize(
    ("family", "values"),
    [
        (ml.Bernoulli(), {"probability": [0.01, 0.99]}),
        (ml.Categorical(), {"p_a": [0.7, 0.005], "p_b": 0.295, "p_c": [0.005, 0.7]}),
        (ml.Gamma(), {"mean": [1, 3], "sd": [0.6, 1.5], "zero_mass": 0.03}),
        (ml.StudentT(), {"mean": [0, 2.5], "scale": 1, "df": 8}),
    ],
)
def test_estimates_on_a_boundary_do_not_cross_the_states_of_two_samples(family, values):
    model = ml.HMM(2, family)
    law = model.at(STICKY, **values)
    likelihood = model.bind(model.read([law.simulate(150, k) for k in range(60)]))
    indices = np.arange(60)[:, None]
    theta = likelihood.fitter.local(np.tile(likelihood.layout.pack(law), (60, 1)), indices).theta
    assert likelihood.fitter.on_boundary(theta, indices)[:, 2:].any(axis=1).mean() > 0.3
    np.testing.assert_array_equal(likelihood.layout.align(theta, np.roll(theta, 1, axis=0)), theta)


def test_states_at_opposite_boundaries_do_not_coincide():
    fit = ml.HMM(2, ml.Bernoulli()).fit(np.repeat([0, 1, 0, 1], 20))
    assert not any("coincide" in note for note in fit.notes)


@pytest.mark.parametrize("family", [ml.Gamma(), ml.LogNormal()])
def test_positive_values_that_hardly_vary_fit_as_normal_ones(family):
    y = 1e4 + gaussian(0.15, 0.2, (0, 3)).simulate(200, rng=0)
    normal = ml.HMM(2, ml.Normal()).fit(y).loglik
    assert ml.HMM(2, family).fit(y).loglik == pytest.approx(normal, abs=0.02)


def test_a_law_keeps_the_fit_when_a_covariate_separates_the_moves():
    table = X.assign(value=Y)
    likelihood = SLOPED.bind(SLOPED.read(table))
    theta = likelihood.layout.pack(SLOPED.at(STICKY, mean=[0, 2], covariates=X))
    theta[[1, 3]] = 150.0, -150.0  # even odds where x is 1, and a certain move where it is 0
    loglik = likelihood.evaluate(theta[None], np.array([[0]]))[0][0]
    law = SLOPED.result(likelihood, Search(theta, loglik, True), np.array([0])).estimate
    assert law.loglik(table) == pytest.approx(loglik)
    np.testing.assert_allclose(likelihood.layout.pack(law), theta)


def test_the_number_of_states_is_tested_with_covariates():
    table = SLOPED.at(STICKY, mean=[0, 4], covariates=X).simulate(160, rng=0)
    found = ml.select_states(SLOPED, table, 2, draws=9)
    assert found["parameters"].tolist() == [1, 6] and found["pvalue"][2] == 0.1


@pytest.mark.parametrize("levels", [[False, True], [1, 2], ["a", "b"]])
def test_categories_with_gaps_are_bootstrapped(levels):
    y = [*levels * 10, None, *levels[:1] * 10]
    test = ml.compare(ml.HMM(1, ml.Categorical()), y, y[:-9], draws=19)
    assert test.calibration == "bootstrap" and test.failed == 0


def test_a_restriction_serves_a_reducible_chain():
    test = ml.compare(
        ml.MarkovChain(),
        {1: "aaaaaa", 2: "bbbbbb"},
        {3: "abababba", 4: "aabbabab"},
        equal=lambda a, b: a.transitions[0, 1] - b.transitions[0, 1],
        calibration="chi2",
    )
    named = ml.compare(
        ml.MarkovChain(), ["aaaaaa", "bbbbbb"], ["abababba", "aabbabab"], equal="after[a]"
    )
    assert test.statistic == pytest.approx(named.statistic, abs=1e-4)


def test_a_test_that_cannot_find_a_difference_says_so():
    apart = ml.compare(ml.MarkovChain(), "ababbaab", "cdcddccd", draws=9)
    assert apart.df == 0 and "nothing_tested" in [note.code for note in apart.cautions]
    lone = ml.compare(GAUSSIAN, Y, group(gaussian(), 4, 80, 1), equal="transitions")
    assert "few_individuals" in [note.code for note in lone.cautions]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GAUSSIAN.fit(Y, rng=-1), "`rng` must be"),
        (lambda: ml.compare(GAUSSIAN, Y, Y, rng="a"), "`rng` must be"),
        (lambda: GAUSSIAN.fit(Y, start={"mean": [0, 2]}), "A start must be"),
        (lambda: ml.HMM(2, ml.Normal(), STICKY), "is a formula"),
        (lambda: ml.HMM(2, {"x": ml.Normal()}, "~ x"), "cannot be a covariate"),
        (lambda: ml.HMM(2, ml.VonMises(), "~ concentration"), "name of a parameter"),
        (lambda: ml.HMM(2, ml.Normal(), "~ a + b"), "name of a parameter"),
        (lambda: ml.VonMises(degrees=True, mean=180), "in radians"),
        (lambda: ml.HMM(1, ml.WrappedCauchy()).at(mean=90, concentration=0.5), "in radians"),
        (lambda: ml.HMM(2, ml.Gamma(zero_mass=[0, 0])).fit([0, *abs(Y)]), "are zero"),
        (lambda: ml.Categorical(["a"]), "two or more"),
        (
            lambda: ml.power(GAUSSIAN, *[gaussian()] * 2, n=9, individuals=[(4, 8)]),
            "numbers to try",
        ),
        (lambda: ml.power(GAUSSIAN, *[gaussian()] * 2, n=9, spread={"men": 1}), "`spread`.*'mean'"),
        (lambda: ml.compare(ml.HMM, Y, Y), "must be a model"),
        (lambda: ml.compare(GAUSSIAN, [Y, Y]), "is one sample"),
        (lambda: ml.compare([GAUSSIAN, ml.MarkovChain()], Y, "aabab"), "different models"),
    ],
)
def test_unusable_settings_get_their_cause(call, message):
    with pytest.raises(ml.InputError, match=message):
        call()
