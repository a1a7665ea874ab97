"""The marginal likelihood against closed forms, quadrature and finite differences."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import reference
from inference.populations import STEPS, Sampler, moves, walkers
from scipy import optimize, special, stats

import markovlab as ml
from markovlab.inference.mixed.laplace import Expansion, Laplace
from markovlab.inference.mixed.likelihood import MixedLikelihood


def linear_loglik(series, mean, between, within):
    covariances = (within**2 * np.eye(len(y)) + between**2 for y in series)
    return sum(
        stats.multivariate_normal.logpdf(y - mean, cov=covariance)
        for y, covariance in zip(series, covariances, strict=True)
    )


@pytest.mark.parametrize("lengths", [[12] * 8, [1, 2, 3, 5, 8, 13, 21, 34]])
def test_a_random_normal_mean_is_the_linear_mixed_model(lengths):
    rng = np.random.default_rng(0)
    series = [rng.normal(rng.normal(50, 4), 3, n) for n in lengths]
    fit = ml.HMM(1, ml.Normal(), random="mean").fit(series)
    (mean, within), between = fit.emissions.iloc[0], fit.spread["mean[1]"]
    assert fit.loglik == pytest.approx(linear_loglik(series, mean, between, within), abs=1e-6)
    assert (fit.parameters, fit.spread["sd[1]"]) == (3, 0)

    best = optimize.minimize(lambda x: -linear_loglik(series, *x), [45, 2, 2], tol=1e-7)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-3)
    np.testing.assert_allclose([mean, between, within], np.abs(best.x), atol=0.03)

    weights = 1 / (between**2 + within**2 / np.array(lengths))
    predicted = mean + between**2 * weights * (np.array([y.mean() for y in series]) - mean)
    np.testing.assert_allclose(fit.by_individual["mean[1]"], predicted, atol=1e-4)
    assert fit.summary(method="wald")["se"]["mean[1]"] == pytest.approx(weights.sum() ** -0.5, 1e-3)


@pytest.mark.parametrize("factor", [False, True])
@pytest.mark.parametrize("random", ["all", ["a[1,2]", "mean"]])
def test_the_gradient_is_that_of_the_value(random, factor):
    fit = ml.HMM(2, ml.Gamma(), random=random).fit(walkers(5, 80))
    old, rng = fit.likelihood, np.random.default_rng(0)
    layout = replace(old.layout, correlated=factor)
    likelihood = MixedLikelihood(old.inner, layout, old.individuals, old.guide)
    theta = np.append(fit.theta[layout.typical], rng.uniform(0.1, 0.3, len(layout.rows)))
    theta += rng.normal(0, 0.05, len(theta))
    steps = 2e-4 * np.eye(len(theta))
    points = theta + np.vstack([0 * theta, steps, -steps])
    value, gradient = likelihood.evaluate(points, np.tile(fit.individuals, (len(points), 1)))
    up, down = np.split(value[1:], 2)
    assert np.abs(gradient[0]).max() > 3
    np.testing.assert_allclose(gradient[0], (up - down) / 4e-4, atol=0.01, rtol=1e-3)


def test_the_value_is_laplaces_and_is_near_adaptive_quadrature():
    """Both are made from the slow reference, with the two log-odds random."""
    rng = np.random.default_rng(0)
    model = ml.HMM(2, ml.Normal(sd=1.0), random="transitions", initial="stationary")
    series = [model.at(moves(rng, (0.3, 0.2), 1), mean=[0, 4]).simulate(60, rng) for _ in range(6)]
    fit = model.fit(series)
    typical, sd = special.logit(1 - np.diag(fit.transitions)), fit.spread.to_numpy()[:2]
    assert sd.min() > 0.2
    nodes, weights = np.polynomial.hermite_e.hermegauss(7)
    grid, weights = np.array(list(product(nodes, nodes))), np.outer(weights, weights).ravel()
    laplace = quadrature = 0.0
    for y in series:
        density = reference.log_densities("Normal", y, mean=fit.emissions["mean"], sd=1)

        def joint(z, density=density):
            matrix = reference.two_states(*special.expit(typical + sd * z))
            return reference.loglik(matrix, density) - z @ z / 2

        mode, steps = optimize.minimize(lambda z: -joint(z), [0, 0]).x, 1e-3 * np.eye(2)
        hessian = [
            [
                sum(s * t * joint(mode + s * u + t * v) for s in (1, -1) for t in (1, -1))
                for u in steps
            ]
            for v in steps
        ]
        root = np.linalg.cholesky(np.linalg.inv(-np.array(hessian) / 4e-6))
        volume = np.log(np.diag(root)).sum()
        laplace += joint(mode) + volume
        heights = [joint(mode + root @ x) + x @ x / 2 for x in grid]
        quadrature += special.logsumexp(heights, b=weights / (2 * np.pi)) + volume
    assert fit.loglik == pytest.approx(laplace, abs=1e-3)
    assert fit.loglik == pytest.approx(quadrature, abs=0.02 * len(series))
    assert Sampler(fit, 4000).logliks().sum() == pytest.approx(quadrature, abs=0.08)


def test_with_every_parameter_random_the_value_is_near_importance_sampling():
    fit = STEPS.fit(walkers(8, 200))
    assert fit.loglik == pytest.approx(Sampler(fit, 2000).logliks().sum(), abs=0.05 * 8)


def test_no_spread_is_the_pooled_likelihood_and_no_call_changes_the_next():
    fit = ml.HMM(2, ml.Gamma(), random="all").fit(walkers(4, 80))
    likelihood, everyone = fit.likelihood, fit.individuals[None]
    beta = fit.theta[None, likelihood.layout.typical]
    value, gradient = likelihood.evaluate(likelihood.layout.widen(beta), everyone)
    pooled, score = likelihood.conditional.evaluate(beta, everyone)
    np.testing.assert_allclose(value, pooled)
    np.testing.assert_allclose(gradient, likelihood.layout.widen(score), atol=1e-7)
    parts = likelihood.evaluate(np.tile(fit.theta, (2, 1)), np.array([[3, -1, -1], [2, 0, 1]]))[0]
    assert parts.sum() == pytest.approx(fit.loglik, abs=1e-9)


def test_a_vanishing_mode_lends_the_jackknife_its_own_score():
    """Beside such a mode the log-determinant's slope is huge, and would widen every interval."""
    own, exact = np.array([[1.0], [2.0]]), np.array([[1.1], [500.0]])
    expansion = Expansion(0 * own, own, np.ones((2, 1, 1)))
    found = Laplace(np.zeros(2), exact, None, None, np.array([[3.0], [0.15]]), expansion)
    assert found.scores.tolist() == [[1.1], [2.0]]
