import numpy as np
import pytest
from chains.models import criterion, random_family, stationary_contexts, word_probability, words

from markovlab.chains import ParametricChain, azzalini, laws, simulate_estimates
from markovlab.chains.parametric.simulation import estimator
from markovlab.core.errors import InputError

NAMES = ["ML", "QL2", "QL3", "QL10", "QL100"]
EXACT = {  # computed independently, at delta = 0.2
    0.01: [0.867067, 4.753926, 1.570967, 0.894986, 0.867286],
    0.30: [4.029481, 9.421759, 5.437979, 4.101499, 4.030082],
    0.50: [2.235484, 2.867036, 2.599134, 2.285803, 2.236095],
    0.70: [1.313169, 1.762954, 1.541647, 1.338371, 1.313443],
    0.90: [0.812790, 1.448006, 1.014649, 0.825073, 0.812898],
    0.99: [0.579714, 1.335748, 0.730964, 0.586094, 0.579765],
}


@pytest.mark.parametrize("theta", EXACT)
def test_example_one_has_the_exact_variances(theta):
    found = [estimator(azzalini(), name).asymptotic_variance([theta]).item() for name in NAMES]
    assert found == pytest.approx(EXACT[theta], abs=1e-6)


def test_the_theorem_as_printed_falls_below_the_information_bound():
    theorem = azzalini().theorem([0.5])
    printed = [theorem.variance(k, corrected=False).item() for k in (2, 3, 10, 100)]
    assert printed == pytest.approx([2.5679, 2.1039, 1.9044, 2.1826], abs=1e-4)
    assert sum(value < EXACT[0.5][0] for value in printed) == 3


@pytest.mark.parametrize("symbols, parameters", [(2, 1), (3, 2), (4, 3)])
@pytest.mark.parametrize("k", [2, 3, 10, 100])
def test_the_corrected_theorem_equals_the_exact_variance(symbols, parameters, k):
    family, theta = random_family(symbols, 2, parameters, seed=k), np.full(parameters, 0.3)
    exact = family.asymptotic_variance(theta, "ql", k)
    np.testing.assert_allclose(family.theorem(theta).variance(k), exact, rtol=1e-9)
    assert not np.allclose(family.theorem(theta).variance(k, corrected=False), exact, rtol=1e-5)


def test_the_printed_terms_equal_their_definitions_summed_lag_by_lag():
    family, theta = random_family(3, 2, 2), np.array([0.2, -0.4])

    def factors(theta):
        p3 = family.function(theta)
        pair = stationary_contexts(p3)
        return pair.sum(axis=1), pair / pair.sum(axis=1, keepdims=True), p3

    p1, p2, p3 = factors(theta)
    u1, u2, u3 = (
        np.stack(
            [
                np.log(factors(theta + h)[j] / factors(theta - h)[j]) / 2e-5
                for h in 1e-5 * np.eye(2)
            ],
            axis=-1,
        )
        for j in range(3)
    )
    pair = p1[:, None] * p2
    r = [np.einsum("abd,bc->abcd", p3, np.eye(3))]
    for _ in range(200):
        r.append(np.einsum("abxc,xcd->abcd", r[-1], p3))
    ahead = [step.sum(axis=3) for step in r]  # P(X_{k+1} = c | X_0 = a, X_1 = b)
    kappa = sum(step - p1 for step in ahead) @ u1
    gamma = sum(np.einsum("ab,abc->ac", p2, step) - p1 for step in ahead)
    psi = np.einsum("bcef,efi->bci", sum(step - pair for step in r), u2)
    omega = sum(step - pair for step in r[1:])
    expected = {
        "H": np.einsum("a,ai,aj->ij", p1, u1, u1),
        "F": np.einsum("ab,abi,abj->ij", pair, u2, u2),
        "J": np.einsum("ab,abc,abci,abcj->ij", pair, p3, u3, u3),
        "G": np.einsum("a,ab,ai,bj->ij", p1, gamma, u1, u1),
        "K": np.einsum("ab,abcd,abi,cdj->ij", pair, omega, u2, u2),
        "L": np.einsum("ab,abi,abj->ij", pair, u2, kappa),
        "M": np.einsum("ab,abc,abci,bcj->ij", pair, p3, u3, kappa),
        "R": np.einsum("ab,abc,abci,bcj->ij", pair, p3, u3, psi),
    }
    terms = family.theorem(theta).terms
    for name, value in expected.items():
        np.testing.assert_allclose(terms[name], value, atol=1e-7, err_msg=name)


def test_two_omitted_terms_vanish_in_a_first_order_chain():
    first = random_family(3, 1, 2).function
    family = ParametricChain(lambda theta: np.stack([first(theta)] * 3), [(-2, 2)] * 2)
    terms = family.theorem([0.1, 0.2]).terms
    assert np.abs([terms["K0"], terms["N"]]).max() < 1e-9
    # The triple's score is then the score of its last pair.
    np.testing.assert_allclose(terms["R0"], terms["J"], atol=1e-9)


@pytest.mark.parametrize(
    "symbols, order, parameters, names",
    [(3, 2, 2, ["ML", "QL2", "QL5", "PL"]), (2, 3, 1, ["ML", "QL2", "QL3", "QL6", "PL"])],
)
def test_simulation_agrees_with_the_exact_variance(symbols, order, parameters, names):
    family, theta = random_family(symbols, order, parameters, seed=3), np.full(parameters, 0.3)
    n, replicates = 8000, 1000 if parameters > 1 else 4000
    study = simulate_estimates(family, theta, n, replicates, names)
    for name, estimates in study.estimates.items():
        exact = estimator(family, name).asymptotic_variance(theta)
        scale = np.sqrt(np.outer(np.diag(exact), np.diag(exact)))
        error = (n * np.atleast_2d(np.cov(estimates.T)) - exact) / scale
        assert np.abs(error).max() < 3.5 * np.sqrt(2 / replicates), name


@pytest.mark.parametrize("method, k", [("ql", 2), ("ql", 3), ("ql", 7), ("pl", None)])
def test_the_sandwich_of_a_short_broken_sequence_equals_enumeration(method, k):
    family, theta = random_family(2, 2, 1, method=method, k=k), np.array([0.3])
    pieces = [slice(0, 5), slice(6, 9)]
    table, up, down = (family.function(theta + h) for h in (0, 1e-5, -1e-5))
    law, scores, variance = stationary_contexts(table), {}, 0.0
    for word in words(2, 9):
        for piece in (word[piece] for piece in pieces):
            if piece not in scores:
                change = criterion(up, piece, method, k) - criterion(down, piece, method, k)
                scores[piece] = change / 2e-5
        variance += word_probability(table, law, word) * sum(scores[word[p]] for p in pieces) ** 2
    likelihood = family.bind(family.read([0, 1, 1, 0, 0, None, 1, 0, 1]))
    found = likelihood.sandwich(theta[None], np.zeros((1, 1), int)).variability.item()
    assert found == pytest.approx(variance, rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_no_estimator_beats_maximum_likelihood(seed):
    family, theta = random_family(3, 1 + seed % 3, 2, seed), [0.5, -0.2]
    best = family.asymptotic_variance(theta)
    for name in ["QL2", "QL4", "QL50", "PL"]:
        excess = estimator(family, name).asymptotic_variance(theta) - best
        assert np.linalg.eigvalsh(excess).min() > -1e-9
    assert family.efficiency(theta, "ql", 10_000) == pytest.approx([1, 1], abs=1e-5)


def test_structural_zeros_and_periods_are_allowed():
    def golden_mean(theta):  # no 1 follows a 1, so the context (1, 1) never occurs
        return np.array([[[1 - theta[0], theta[0]], [1, 0]]] * 2)

    variance = ParametricChain(golden_mean, [(0, 1)]).asymptotic_variance([0.4])
    assert variance.item() == pytest.approx(0.4 * 0.6 * 1.4)

    def shuttle(theta):  # every other symbol is 0
        return np.array([[0, theta[0], 1 - theta[0]], [1, 0, 0], [1, 0, 0]])

    for method, k in [("ml", None), ("ql", 2), ("pl", None)]:
        variance = ParametricChain(shuttle, [(0, 1)]).asymptotic_variance([0.3], method, k)
        assert variance.item() == pytest.approx(2 * 0.3 * 0.7)


def test_window_laws_equal_products_along_each_word():
    table = random_family(3, 2, 1).function(np.array([0.4]))
    law = stationary_contexts(table)
    for width in range(1, 5):
        expected = [word_probability(table, law, word) for word in words(3, width)]
        np.testing.assert_allclose(laws.window_law(table.reshape(9, 3), width), expected)


def test_the_theorem_is_refused_for_other_orders():
    with pytest.raises(InputError, match="order 2"):
        random_family(2, 3, 1).theorem([0.0])
