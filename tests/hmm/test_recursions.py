import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from laws import gaussian
from scipy.special import softmax

import markovlab as ml
from markovlab.core import kernels
from markovlab.core.derivatives import jacobian
from markovlab.core.interfaces import Search
from markovlab.hmm.engine import ages, functions, lanes, recursions, regressions
from markovlab.hmm.engine.passes import PIECE


def random_normal(states, rng, stay=0.0, gap=1.0):
    transitions = softmax(rng.normal(size=(states, states)) + stay * np.eye(states), axis=1)
    values = {"mean": gap * rng.normal(size=states), "sd": 1 + gap * rng.random(states)}
    return ml.HMM(states, ml.Normal()).at(transitions=transitions, **values), values


@pytest.mark.parametrize("seed", range(16))
def test_against_every_path(seed):
    rng = np.random.default_rng(seed)
    law, values = random_normal(1 + seed % 4, rng)
    if seed >= 8 and law.model.states > 2:  # zeros take the recursions in logarithms
        transitions = law.transitions * (1 - np.eye(law.model.states, k=2))
        law = law.model.at(transitions / transitions.sum(axis=1, keepdims=True), **values)
    y = law.simulate(int(rng.integers(1, 8)), rng)
    y[1:][rng.random(len(y) - 1) < 0.2] = np.nan
    density = reference.log_densities("Normal", y, **values)
    loglik, posterior, path = reference.enumerate_paths(law.transitions, density)
    assert law.loglik(y) == pytest.approx(loglik, abs=1e-11)
    np.testing.assert_allclose(law.state_probabilities(y), posterior, atol=1e-11)
    assert law.decode(y).tolist() == path.tolist()


@pytest.mark.parametrize(("stay", "gap"), [(1.0, 1.0), (4.0, 0.3), (10.0, 0.01)])
@pytest.mark.parametrize("states", [2, 3])
def test_cuts_in_a_long_series_are_exact_however_long_the_memory(states, stay, gap):
    rng = np.random.default_rng(states)
    law, values = random_normal(states, rng, stay, gap)
    y = law.simulate(3 * PIECE + 5, rng)
    y[PIECE - 300 : PIECE + 200] = np.nan
    density = reference.log_densities("Normal", y, **values)
    assert law.loglik(y) == pytest.approx(reference.loglik(law.transitions, density), abs=1e-8)
    decoder = law.given(y)
    decoder.in_logs = True
    np.testing.assert_allclose(law.state_probabilities(y), decoder.posterior(), atol=1e-8)


@pytest.mark.parametrize("formula", [None, "~ x + C(day)"])
@pytest.mark.parametrize("states", [2, 3])
def test_gradient_with_streams_gaps_cuts_and_unequal_lengths(states, formula):
    rng = np.random.default_rng(1)
    tables = []
    for n in (1, 40, PIECE + 70, 33):
        columns = {"y": rng.normal(size=n), "w": rng.gamma(2, size=n) * (rng.random(n) > 0.1)}
        table = pd.DataFrame(columns).mask(rng.random((n, 2)) < 0.1)
        tables.append(table.assign(x=rng.normal(size=n), day=rng.integers(2, size=n)))
    model = ml.HMM(states, {"y": ml.Normal(shared="sd"), "w": ml.Weibull()}, formula)
    likelihood = model.bind(model.read(tables))
    theta = rng.normal(0, 0.5, (3, likelihood.layout.size))
    indices = np.array([[0, 1, 2, 3], [3, -1, -1, -1], [2, 2, -1, 1]])
    repeated = np.repeat(indices, 2 * likelihood.layout.size, axis=0)
    numeric = jacobian(lambda points: likelihood.evaluate(points, repeated)[0][:, None], theta)
    np.testing.assert_allclose(likelihood.evaluate(theta, indices)[1], numeric[:, 0], 1e-6, 1e-5)


def test_individuals_and_segments_are_independent_series():
    law, rng = gaussian(), np.random.default_rng(2)
    series = [law.simulate(int(n), rng) for n in rng.integers(1, 90, size=37)]
    densities = [reference.log_densities("Normal", y, mean=[0, 2], sd=1) for y in series]
    expected = sum(reference.loglik(law.transitions, density) for density in densities)
    table = pd.concat(pd.DataFrame({"y": y, "segment": k}) for k, y in enumerate(series))
    assert law.loglik(series) == pytest.approx(expected, abs=1e-9)
    assert law.loglik(table) == pytest.approx(expected, abs=1e-9)
    separately = np.vstack([law.state_probabilities(y) for y in series])
    np.testing.assert_allclose(law.state_probabilities(table), separately, atol=1e-12)


def test_a_constant_column_is_padded_like_any_other():
    """Its first copy serves many blocks, whose series are ever shorter."""
    law = ml.HMM(2, ml.Poisson()).at(reference.two_states(0.3, 0.1), rate=[1, 4])
    series = [np.full(n, 3) for n in range(1, 50)]
    densities = [reference.log_densities("Poisson", y, rate=[1, 4]) for y in series]
    expected = sum(reference.loglik(law.transitions, density) for density in densities)
    assert law.loglik(series) == pytest.approx(expected, abs=1e-9)


def test_the_only_likely_state_is_unreachable():
    """Scaling by the largest density alone would lose every state that the chain can be in."""
    transitions, mean = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]), [0, 60, 120]
    law = ml.HMM(3, ml.Normal(sd=1.0)).at(transitions=transitions, mean=mean)
    y = np.array([0.0, 120, 60, 0])
    density = reference.log_densities("Normal", y, mean=mean, sd=1)
    assert law.loglik(y) == pytest.approx(reference.enumerate_paths(transitions, density)[0])


def test_impossible_data_have_no_floor():
    law = ml.HMM(2, ml.Poisson()).at(transitions=reference.two_states(0.5, 0.5), rate=[0, 0])
    assert law.loglik([0, 1]) == -np.inf
    with pytest.raises(ml.InputError, match="cannot produce the data: see row 1"):
        law.decode([0, 1])


@pytest.mark.parametrize("family", ["Normal", "Poisson", "Categorical"])
def test_against_hmmlearn(family):
    hmm = pytest.importorskip("hmmlearn.hmm")
    transitions = softmax(np.random.default_rng(3).normal(size=(3, 3)) + np.eye(3), axis=1)
    if family == "Normal":
        values, peer = {"mean": [0, 1, 3], "sd": [1, 0.5, 2]}, hmm.GaussianHMM(3)
        peer.means_, peer.covars_ = np.c_[values["mean"]], np.c_[values["sd"]] ** 2
    elif family == "Poisson":
        values, peer = {"rate": [1, 4, 9]}, hmm.PoissonHMM(3)
        peer.lambdas_ = np.c_[values["rate"]]
    else:
        peer = hmm.CategoricalHMM(3)
        peer.emissionprob_ = np.array([[0.71, 0.2, 0.09], [0.12, 0.6, 0.28], [0.23, 0.1, 0.67]])
        values = {f"p_{k}": peer.emissionprob_[:, k] for k in range(3)}
    peer.transmat_, peer.startprob_ = transitions, reference.stationary(transitions)
    law = ml.HMM(3, getattr(ml, family)()).at(transitions=transitions, **values)
    y = np.asarray(law.simulate(5000, rng=0), dtype=float if family == "Normal" else int)
    assert law.loglik(y) == pytest.approx(peer.score(y[:, None]), abs=1e-7)
    np.testing.assert_allclose(law.state_probabilities(y), peer.predict_proba(y[:, None]), 0, 1e-9)
    assert np.array_equal(law.decode(y), peer.predict(y[:, None]))


def test_an_edit_to_what_they_import_invalidates_the_compiled_recursions():
    files = (Path(module.__file__) for module in (kernels, lanes, functions, regressions, ages))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    digest = hashlib.sha256(source.encode()).hexdigest()[:12]
    assert digest in Path(recursions.__file__).read_text(encoding="utf-8"), f"record {digest}"


@pytest.mark.parametrize("formula", [None, "~ x"])
def test_each_individual_can_be_decoded_at_its_own_parameters(formula):
    rng = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"y": rng.normal(size=n), "w": rng.gamma(2, size=n), "x": rng.normal(size=n)})
        for n in (6, 4, 7)
    ]
    model = ml.HMM(2, {"y": ml.Normal(), "w": ml.Weibull()}, formula)
    likelihood, chosen = model.bind(model.read(tables)), np.array([2, 0])
    theta = rng.normal(0, 0.5, (2, likelihood.layout.size))
    expected = []
    for point, individual in zip(theta, chosen, strict=True):
        law = model.result(likelihood, Search(point, 0.0, True), chosen).estimate
        table, e = tables[individual], law.emissions
        density = reference.log_densities("Normal", table["y"], mean=e["y.mean"], sd=e["y.sd"])
        density += reference.log_densities(
            "Weibull", table["w"], scale=e["w.scale"], shape=e["w.shape"]
        )
        paths = reference.enumerate_paths(law.transitions_at(table), density)
        expected.append((*paths, law.residuals(table)["y"]))
    logliks, posteriors, paths, residuals = zip(*expected, strict=True)
    decoder = likelihood.decoder(theta, chosen)
    assert decoder.loglik() == pytest.approx(sum(logliks), abs=1e-10)
    np.testing.assert_allclose(decoder.posterior(), np.vstack(posteriors), atol=1e-11)
    assert decoder.path().tolist() == np.hstack(paths).tolist()
    np.testing.assert_allclose(decoder.residuals(rng)["y"], np.hstack(residuals), atol=1e-10)
