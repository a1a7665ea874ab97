"""One battery for every family, a user's own among them."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from laws import assert_rate
from scipy import special, stats

import markovlab as ml
from markovlab.core.derivatives import jacobian
from markovlab.hmm import families

TRANSITIONS = reference.two_states(0.2, 0.1)
TRUTHS = [
    ("Normal", {"mean": [10, 13], "sd": [1, 1.5]}),
    ("StudentT", {"mean": [0, 5], "scale": [1, 1.5], "df": [4, 3]}),
    ("Poisson", {"rate": [1, 5]}),
    ("NegativeBinomial", {"mean": [2, 20], "size": [2, 4]}),
    ("VonMises", {"mean": [3.0, 0.2], "concentration": [1.5, 10]}),
    ("WrappedCauchy", {"mean": [3.0, 0.2], "concentration": [0.5, 0.85]}),
    ("Gamma", {"mean": [1, 6], "sd": [0.7, 3]}),
    ("Gamma", {"mean": [1, 6], "sd": [0.7, 3], "zero_mass": [0.3, 0.1]}),
    ("LogNormal", {"meanlog": [0, 2], "sdlog": [0.7, 0.5]}),
    ("Weibull", {"scale": [1, 6], "shape": [1.2, 2.5]}),
    ("Weibull", {"scale": [1, 6], "shape": [1.2, 2.5], "zero_mass": [0.3, 0.1]}),
    ("Beta", {"mean": [0.2, 0.65], "precision": [6, 12]}),
    ("Binomial", {"probability": [0.2, 0.5]}),
    ("Bernoulli", {"probability": [0.1, 0.85]}),
    ("Categorical", {"p_0": [0.2, 0.7], "p_1": [0.1, 0.2], "p_2": [0.7, 0.1]}),
    ("Logistic", {"mean": [0, 5], "scale": [0.7, 1]}),
]


def documented_family():
    page = (Path(__file__).parents[2] / "docs" / "families.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.search(r"```python\n([^`]*class Logistic[^`]*)```", page)[1], namespace)
    return namespace["Logistic"]


def kind_of(name):
    if name == "Binomial":
        return partial(ml.Binomial, 12)
    return documented_family() if name == "Logistic" else getattr(ml, name)


@pytest.fixture(params=TRUTHS, ids=lambda case: case[0] + "0" * ("zero_mass" in case[1]))
def case(request, monkeypatch):
    name, values = request.param
    logistic = lambda y, mean, scale: stats.logistic.logpdf(y, mean, scale)  # noqa: E731
    monkeypatch.setitem(reference.LOG_DENSITIES, "Logistic", logistic)
    family = kind_of(name)
    family = family([0, 1, 2]) if name == "Categorical" else family()
    return name, values, ml.HMM(2, family).at(transitions=TRANSITIONS, **values)


def test_the_battery_covers_every_family():
    """A family of several columns is in the battery of test_models.py."""
    others = {"Family", "Parameter", "MultivariateNormal"}
    assert set(families.__all__) - others <= {name for name, _ in TRUTHS}


def test_density_and_likelihood_against_scipy(case):
    name, values, law = case
    y = law.simulate(300, rng=0).astype(float)
    density = reference.log_densities(name, y, **values)
    np.testing.assert_allclose(law.streams[0].family.logpdf(y, **law.values[0]).T, density, 1e-9)
    y[::7], density[::7] = np.nan, 0.0
    assert law.loglik(y) == pytest.approx(reference.loglik(TRANSITIONS, density), abs=1e-9)


def test_gradient_against_differences(case):
    likelihood = case[2].template(200)
    truth = likelihood.layout.pack(case[2])
    theta = truth + np.random.default_rng(0).normal(0, 0.3, (4, len(truth)))

    def evaluate(points):
        return likelihood.evaluate(points, np.zeros((len(points), 1), dtype=int))

    numeric = jacobian(lambda points: evaluate(points)[0][:, None], theta)[:, 0]
    np.testing.assert_allclose(evaluate(theta)[1], numeric, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("power", [2, 4, 5.9])
def test_laws_near_their_limits_keep_their_digits(power):
    """One state has the log-likelihood of independent values, here as exact finite sums."""
    large, y = 2 * int(10**power / 2), np.array([0, 1, 2, 5, 9, 30])
    ways = sum(np.log1p(np.arange(k) / large).sum() - special.gammaln(k + 1) for k in y)
    exact = ways + (y * np.log(3) - (large + y) * np.log1p(3 / large)).sum()
    counts = ml.HMM(1, ml.NegativeBinomial()).at(mean=3, size=large)
    assert counts.loglik(y) == pytest.approx(exact, abs=1e-11)
    level = np.log1p(0.5 / np.arange(1, large // 2)).sum() - np.log(2 * np.sqrt(large))
    exact = (level - (large + 1) / 2 * np.log1p(y**2 / large)).sum()
    heavy = ml.HMM(1, ml.StudentT()).at(mean=0, scale=1, df=large)
    assert heavy.loglik(y) == pytest.approx(exact, abs=1e-11)


def with_formula(name, values, parameter, x):
    """A law with slopes on one parameter, and by SciPy its values (rows, states) in each row."""
    slopes, shift = np.array([0.3, -0.2]), (x - x.mean())[:, None]
    by_row = dict(values)
    if name == "Categorical":
        family = ml.Categorical([0, 1, 2], probability="~ x")
        effects = {"p_1:x": slopes, "p_2:x": -2 * slopes}
        odds = [np.log(values[f"p_{k}"]) + c * slopes * shift for k, c in enumerate([0, 1, -2])]
        by_row = dict(zip(values, special.softmax(odds, axis=0), strict=True))
    else:
        family, effects = kind_of(name)(**{parameter: "~ x"}), {f"{parameter}:x": slopes}
        link, at_mean = family.settable()[parameter].link, np.array(values[parameter])
        if link.high == 1:
            by_row[parameter] = special.expit(special.logit(at_mean) + slopes * shift)
        elif link.low == 0:
            by_row[parameter] = at_mean * np.exp(slopes * shift)
        else:
            by_row[parameter] = at_mean + slopes * shift
    model = ml.HMM(2, family, random=None, initial="stationary")
    return model.at(TRANSITIONS, effects=effects, covariates={"x": x}, **values), by_row


@pytest.mark.parametrize("steady", [False, True], ids=["by row", "by individual"])
def test_a_formula_on_each_parameter_against_scipy_and_differences(case, steady):
    name, values, _ = case
    rng, ids = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 61, 90])
    x = 3 + rng.normal(size=len(ids))[ids if steady else slice(None)]
    for parameter in list(values)[: 1 if name == "Categorical" else None]:
        law, by_row = with_formula(name, values, parameter, x)
        table = law.simulate(len(x), rng).assign(id=ids)
        residuals = law.residuals(table)["value"]
        assert stats.kstest(residuals, "norm").pvalue > 1e-4
        table["value"] = table["value"].where(table.index % 7 > 0)
        density = reference.log_densities(name, table["value"], **by_row)
        slow = sum(reference.loglik(TRANSITIONS, density[ids == i]) for i in range(3))
        assert law.loglik(table) == pytest.approx(slow, abs=1e-9)
        path = reference.enumerate_paths(TRANSITIONS, density[:8])[2]
        assert law.decode(table[:8]).tolist() == path.tolist()

        likelihood = law.model.bind(law.model.read(table))
        truth = likelihood.layout.pack(law)

        def evaluate(points, likelihood=likelihood):
            return likelihood.evaluate(points, np.tile([0, 1, -1, 2], (len(points), 1)))

        assert evaluate(truth[None])[0][0] == pytest.approx(slow, abs=1e-9)
        theta = truth + rng.normal(0, 0.2, (2, len(truth)))
        numeric = jacobian(lambda points, f=evaluate: f(points)[0][:, None], theta)[:, 0]
        np.testing.assert_allclose(evaluate(theta)[1], numeric, rtol=1e-5, atol=1e-5)


def test_the_default_fit_recovers_slopes(case):
    name, values, _ = case
    x = np.random.default_rng(0).normal(size=1000)
    law, _ = with_formula(name, values, next(iter(values)), x)
    table = law.simulate(len(x), rng=1)
    fit = law.model.fit(table, starts=8)
    assert 0 < 2 * (fit.loglik - law.loglik(table)) < stats.chi2.ppf(0.999, fit.parameters)
    for effect, slopes in law.effects.items():
        rows = fit.coefficients.loc[[f"{effect}[1]", f"{effect}[2]"]]
        assert ((rows["estimate"] - slopes).abs() < 4 * rows["se"]).all()


def errors(estimates, values):
    """Each estimate less its true value; between directions, the short way round."""
    truth = {f"{name}[{i + 1}]": x for name, row in values.items() for i, x in enumerate(row)}
    truth |= {"a[1,2]": 0.2, "a[2,1]": 0.1, "stationary[1]": 1 / 3, "stationary[2]": 2 / 3}
    truth |= {"dwell[1]": 5, "dwell[2]": 10}
    assert set(estimates.index) == set(truth)
    gaps = estimates - pd.Series(truth)
    if "concentration" in values:
        gaps[["mean[1]", "mean[2]"]] = np.angle(np.exp(1j * gaps[["mean[1]", "mean[2]"]]))
    return gaps


def test_the_default_fit_recovers_the_truth(case):
    _, values, law = case
    y = law.simulate(3000, rng=1)
    fit = law.model.fit(y)
    summary, likelihood = fit.summary(), fit.likelihood
    assert fit.converged
    # Twice the gain over the truth is chi-square.
    assert 0 < 2 * (fit.loglik - law.loglik(y)) < stats.chi2.ppf(0.999, fit.parameters)
    assert (errors(summary["estimate"], values) / summary["se"]).abs().lt(4).all()
    pd.testing.assert_series_equal(fit.estimates(), summary["estimate"])

    # No guess that the search began from would have passed.
    guesses = likelihood.fitter.starts(np.array([0]), 4, np.random.default_rng(0))
    assert likelihood.evaluate(guesses, np.zeros((4, 1), dtype=int))[0].max() < fit.loglik - 5
    quantities = likelihood.layout.quantities(likelihood.layout.align(guesses))
    for _, guess in pd.DataFrame({name: q.values for name, q in quantities.items()}).iterrows():
        assert (errors(guess, values) / summary["se"]).abs().max() > 4


def test_residuals_of_the_truth_are_independent_standard_normals(case):
    residuals = case[2].residuals(case[2].simulate(4000, rng=2))["value"]
    assert stats.kstest(residuals, "norm").pvalue > 0.001 / len(TRUTHS)
    assert abs(residuals.autocorr()) < 3.3 / np.sqrt(4000)


def test_the_test_holds_its_level(case):
    law = case[2]
    study = ml.simulate_test(law.model, law, law, n=400, replicates=1000, rng=3)
    assert study.failed == 0
    assert_rate(study.pvalues <= 0.1, 0.1)
