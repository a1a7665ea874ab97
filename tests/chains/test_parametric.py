import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from chains.models import criterion, random_family
from scipy.optimize import differential_evolution, minimize_scalar

from markovlab.chains import ParametricChain, azzalini, simulate_estimates
from markovlab.core.errors import InputError, LimitError

METHODS = [("ml", None), ("ql", 2), ("ql", 3), ("ql", 10), ("pl", None)]


def coin(p):
    return np.array([[1 - p, p], [1 - p, p]])


@pytest.mark.parametrize("method, k", METHODS)
@pytest.mark.parametrize("symbols, order", [(2, 2), (3, 1), (2, 3)])
def test_the_maximum_is_that_of_the_definition(method, k, symbols, order):
    family = random_family(symbols, order, 1, seed=1)
    y = family.simulate([0.4], 60, rng=0)
    fit = family.fit(y, method, k)

    def value(theta):
        return criterion(family.function(np.array([theta])), y, method, k)

    assert fit.loglik == pytest.approx(value(fit.params[0]), abs=1e-8)
    others = [*np.linspace(-2, 2, 5), *np.clip(fit.params + np.array([-1e-3, 1e-3]), -2, 2)]
    assert fit.loglik >= max(value(theta) for theta in others) - 1e-7


@pytest.mark.parametrize("method, k", METHODS)
def test_short_chains_reach_the_top_of_a_fine_grid(method, k):
    family = azzalini(method=method, k=k)
    likelihood = family.bind(family.read([family.simulate([0.4], 50, rng=i) for i in range(200)]))
    indices = np.arange(200)[:, None]
    grid = (
        likelihood.totals(indices) @ likelihood.table(np.linspace(1e-9, 1 - 1e-9, 5001)[:, None]).T
    )
    maxima = likelihood.fitter.local(np.zeros((200, 1)), indices)
    assert (maxima.value >= grid.max(axis=1) - 1e-8).all()
    assert likelihood.fitter.on_boundary(maxima.theta, indices).any()


def test_the_global_maximum_is_found_among_many_in_one_dimension():
    family = ParametricChain(lambda t: coin(0.5 + 0.04 * t[0] * math.sin(6 * t[0])), [(0, 10)])
    fit = family.fit([1] * 95 + [0] * 5)
    peak = minimize_scalar(lambda t: -t * np.sin(6 * t), bounds=(9.4, 10), options={"xatol": 1e-9})
    assert fit.params[0] == pytest.approx(peak.x, abs=1e-5)


@pytest.mark.parametrize("seed", range(2))
def test_the_global_maximum_is_found_among_many_in_two_dimensions(seed):
    def rugged(t):
        a = 0.5 + 0.1 * t[0] * np.sin(4 * t[0] + t[1])
        b = 0.5 + 0.1 * t[1] * np.cos(3 * t[1] - t[0])
        return np.array([[1 - a, a], [1 - b, b]])

    family = ParametricChain(rugged, [(0, 4), (0, 4)])
    y = ParametricChain(lambda t: np.array([[0.03, 0.97], [1 - t[0], t[0]]]), [(0, 1)]).simulate(
        [0.05], 300, rng=seed
    )
    likelihood = family.bind(family.read(y))
    counts = likelihood.counts.sum(axis=0)
    best = differential_evolution(
        lambda t: -(likelihood.table(t.T) @ counts),
        family.bounds, rng=0, popsize=60, tol=1e-9, vectorized=True, updating="deferred",
        polish=False,
    )  # fmt: skip
    assert family.fit(y).loglik >= -best.fun - 1e-6


@pytest.mark.parametrize("bounds", [(None, None), (-np.inf, 3), (-5, None), (-1e6, 1e6)])
def test_open_and_wide_bounds_give_the_same_fit(bounds):
    family = ParametricChain(lambda t: coin(1 / (1 + math.exp(-t[0]))), [bounds])
    fit = family.fit([1] * 30 + [0] * 70)
    assert fit.params[0] == pytest.approx(np.log(3 / 7), abs=1e-4)
    assert fit.se[0] == pytest.approx((99 * 0.21) ** -0.5, rel=1e-3)


@pytest.mark.parametrize("counts", [(50, 30, 20), (60, 40, 0)])
def test_a_box_may_enclose_a_simplex(counts):
    family = ParametricChain(lambda t: np.array([[*t, 1 - t.sum()]] * 3), [(0, 1), (0, 1)])
    likelihood = family.bind(family.read(np.repeat([0, 1, 2], counts)))
    found = likelihood.fitter.search(np.zeros(1, int), np.random.default_rng(0))
    assert likelihood.layout.natural(found.theta) == pytest.approx(
        np.array(counts[:2]) / 100, abs=1e-4
    )


def test_an_estimate_on_a_bound_is_flagged():
    fit = ParametricChain(lambda t: coin(t[0]), [(0, 1)]).fit([0] * 40)
    assert fit.params[0] == pytest.approx(0, abs=1e-8)
    assert "boundary" in fit.summary().note.iloc[0]
    assert "On a bound" in repr(fit)


def test_the_gradient_equals_finite_differences():
    for method, k in METHODS:
        family = random_family(3, 2, 2, method=method, k=k)
        likelihood = family.bind(family.read(family.simulate([0.1, 0.2], 200, rng=0)))
        theta, indices = np.array([0.3, -0.5]) + 1e-5 * np.eye(3, 2), np.zeros((3, 1), int)
        values, gradients = likelihood.evaluate(theta, indices)
        np.testing.assert_allclose((values[:2] - values[2]) / 1e-5, gradients[2], rtol=1e-3)


def test_table_two_agrees_with_an_independent_simulation():
    study = simulate_estimates(azzalini(), [0.4], 500, 10_000, ["ML", "QL2", "QL3", "QL10"])
    found = [(x.mean(), x.std()) for x in study.estimates.values()]
    expected = [(0.392, 0.088), (0.356, 0.146), (0.394, 0.098), (0.394, 0.089)]
    np.testing.assert_allclose(found, expected, atol=0.006)  # 3 standard errors of a difference


@pytest.mark.parametrize("pieces", [1, 150])
def test_sandwich_errors_equal_the_spread_of_the_estimates(pieces):
    family, length = azzalini(method="ql", k=3), 750 // pieces
    truth = family.at([0.7])
    template, indices = truth.template(length), np.arange(2000 * pieces).reshape(2000, pieces)
    rows = np.tile(template.layout.pack(truth), (indices.size, 1))
    data = template.simulate(rows, 0 * indices.ravel(), np.random.default_rng(0))
    spread = family.bind(data).fitter.estimates(indices).std()
    table = {"value": data.columns["value"][:750], "segment": np.arange(750) // length}
    fit = family.fit(pd.DataFrame(table))
    at_truth = replace(fit, law=truth)
    assert at_truth.se[0] == pytest.approx(spread, rel=0.06)
    # Near the estimate, the adjusted ratio is the square of the distance in standard errors.
    near = fit.test(fit.params + 0.01 * fit.se)
    assert near.adjusted == pytest.approx(1e-4, rel=0.15)  # observed against expected curvature
    assert near.statistic > 1.5 * near.adjusted


def test_intervals_widen_when_individuals_differ():
    family = azzalini()
    fit = family.fit([family.simulate([t], 2000, rng=i) for i, t in enumerate([0.5, 0.9] * 3)])
    assert fit.se[0] > 4 * fit.covariance[0, 0] ** 0.5


def test_symbols_are_matched_to_indices_or_refused():
    family = azzalini()
    y = family.simulate([0.6], 300, rng=0)
    expected, text = family.fit(y).params, np.array(["dry", "wet"])[y]
    named = ParametricChain(family.function, [(0, 1)], symbols=["wet", "dry"])
    for model, data in [(family, text), (family, y + 1), (named, np.array(["wet", "dry"])[y])]:
        assert model.fit(data).params == pytest.approx(expected)
    assert set(family.fit(text).estimate.simulate(50, rng=0)) == {"dry", "wet"}
    assert family.at(expected).loglik(y) == pytest.approx(family.fit(y).loglik)
    for data in (["dry"] * 9, [0, 1, 2] * 3, pd.Categorical(text, ["wet", "dry"])):
        with pytest.raises(InputError, match="symbols="):
            family.fit(data)


def only_triples(theta):
    """Every pair is equally likely, whatever theta is."""
    same = np.add.outer([0, 1], [0, 1]) % 2 == 0
    p = np.where(same, theta[0], 1 - theta[0])
    return np.stack([1 - p, p], axis=-1)


@pytest.mark.parametrize(
    "function, bounds, options, message",
    [
        (lambda t: np.array([[t[0], 0.5], [0.5, 0.5]]), [(0, 1)], {}, "do not sum to one"),
        (lambda t: np.eye(2), [(0, 1)], {}, "reducible"),
        (lambda t: np.array([[t[0], 1 - t[0]], [0, 1]]), [(0, 1)], {}, "reducible"),
        (
            only_triples,
            [(0, 1)],
            {"method": "ql", "k": 2},
            "QL2 cannot identify theta.0..*larger k",
        ),
        (lambda t: coin(t[0] * t[1]), [(0, 1)] * 2, {}, "ML cannot identify theta.0., theta.1."),
        (lambda t: coin(t[0] - 2), [(0, 1)], {}, "negative"),
        (lambda t: np.ones((2, 3)) / 3, [(0, 1)], {}, "shape"),
        (lambda t: coin(t[0]), [(1, 0)], {}, "bounds"),
        (lambda t: coin(t[0]), (0, 1), {}, "bounds"),
        (lambda t: coin(t[0]), [(0, 1)], {"method": "ql"}, "at least 2"),
        (lambda t: coin(t[0]), [(0, 1)], {"method": "ql", "k": 1}, "at least 2"),
        (lambda t: coin(t[0]), [(0, 1)], {"k": 3}, "has none"),
        (lambda t: coin(t[0]), [(0, 1)], {"method": "mle"}, "Did you mean 'ml'"),
    ],
)
def test_a_family_that_cannot_be_used_is_named(function, bounds, options, message):
    with pytest.raises(InputError, match=message):
        ParametricChain(function, bounds).fit([0, 1, 1, 0, 1, 0, 0, 1], **options)
    with pytest.raises(InputError, match=message):
        ParametricChain(function, bounds).asymptotic_variance([0.3] * len(bounds), **options)


def test_a_larger_k_identifies_what_pairs_cannot():
    variance = ParametricChain(only_triples, [(0, 1)]).asymptotic_variance([0.3], "ql", 3)
    assert variance.item() == pytest.approx(0.21)


def test_bad_values_and_sizes_are_refused():
    with pytest.raises(InputError, match="outside the bounds"):
        azzalini().at([1.5])
    with pytest.raises(InputError, match="1 value"):
        azzalini().at([0.1, 0.2])
    with pytest.raises(InputError, match="5 consecutive symbols"):
        azzalini().fit([0, 1, 0, 1], "pl")
    with pytest.raises(InputError, match="probability zero"):
        ParametricChain(lambda t: np.array([[t[0], 1 - t[0]], [1, 0]]), [(0, 1)]).fit([0, 1, 1])
    with pytest.raises(LimitError, match="contexts"):
        ParametricChain(lambda t: np.full((4,) * 7, 0.25), [(0, 1)])
