"""What saves passes and rows in models that are not plain must not change their results."""

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import stats

import markovlab as ml
from markovlab.core.derivatives import jacobian
from markovlab.hmm.fitting.em import em_step

TWO = reference.two_states(0.1, 0.05)
ALONE = np.array([[0]])


def joint(states, **settings):
    return ml.HMM(states, {("u", "v"): ml.MultivariateNormal(**settings)}, initial="free")


def moments(values):
    mean, sd = (np.hstack([one[name] for one in values]) for name in ("mean", "sd"))
    matrices = np.array([[[1, r], [r, 1]] for r in values[1]["corr_u"][:, 0]])
    return mean, matrices * sd[:, None] * sd[:, :, None]


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_a_step_of_em_is_that_of_hmmlearn(kind):
    hmm = pytest.importorskip("hmmlearn.hmm")
    v = {"mean": [10, 30], "sd": [20, 10], "corr_u": [0.7, -0.4]}
    y = joint(2).at(TWO, u={"mean": [0, 2], "sd": 1}, v=v).simulate(4000, rng=0).to_numpy()
    model = joint(2, shared=["sd", "correlation"] if kind == "tied" else [])
    start = model.at(
        reference.two_states(0.3, 0.2),
        initial=[0.4, 0.6],
        u={"mean": [-1, 1], "sd": 2},
        v={"mean": [0, 25], "sd": 15, "corr_u": 0.2},
    )
    likelihood = model.bind(model.read(y))
    layout, theta = likelihood.layout, likelihood.layout.pack(start)[None]

    peer = hmm.GaussianHMM(2, kind, init_params="", covars_prior=0, covars_weight=0, n_iter=1)
    peer.startprob_, peer.transmat_ = start.initial, start.transitions
    peer.means_, covariances = moments(start.values)
    peer.covars_ = covariances[0] if kind == "tied" else covariances
    peer.fit(y)

    gradient = likelihood.evaluate(theta, ALONE)[1]
    theta = theta + em_step(layout, theta, gradient, np.array([len(y)]), len(y))
    mean, covariances = moments(layout.emissions.values(theta))
    # The rows that each state holds are inferred from the moves, to within about one.
    np.testing.assert_allclose(layout.chain(theta).matrices[..., 0], peer.transmat_, atol=1e-3)
    np.testing.assert_allclose(mean, peer.means_, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(covariances, peer.covars_, rtol=5e-3, atol=5e-3)


def regression(initial):
    return ml.HMM(2, ml.Normal(mean="~ x"), initial=initial)


def switching(transitions, n, slopes):
    x = pd.DataFrame({"x": np.random.default_rng(0).normal(size=n)})
    values = {"mean": [0, 0.1], "sd": 1, "effects": {"mean:x": slopes}, "covariates": x - x.mean()}
    return values, regression("free").at(transitions, **values).simulate(n, rng=1)


@pytest.mark.parametrize("initial", [[1, 0], [0, 1], [0.5, 0.5]])
def test_a_free_first_state_is_the_best_of_the_fixed_ones(initial):
    values, table = switching(TWO, 300, [-1, 1])
    fixed = [regression(law) for law in ((1, 0), (0, 1))]
    each = [model.fit(table, start=model.at(TWO, **values)).loglik for model in fixed]
    assert abs(each[0] - each[1]) > 0.01
    model = regression("free")
    fit = model.fit(table, start=model.at(TWO, initial=initial, **values))
    assert fit.converged
    assert fit.loglik == pytest.approx(max(each), abs=1e-7)
    assert fit.estimate.loglik(table) == pytest.approx(fit.loglik, abs=1e-7)


@pytest.mark.parametrize("slopes", [[-3, 3], [-0.3, 0.3], [0, 0.01]])
def test_short_pieces_are_joined_exactly_however_long_the_memory(slopes):
    transitions = reference.two_states(0.002, 0.001)
    values, table = switching(transitions, 6000, slopes)
    model = regression("free")
    likelihood = model.bind(model.read(table))
    theta = likelihood.layout.pack(model.at(transitions, initial=[0.2, 0.8], **values))[None]
    mean = np.outer(table["x"], slopes) + values["mean"]
    density = stats.norm.logpdf(table[["value"]].to_numpy(), mean)
    value, gradient = likelihood.evaluate(theta, ALONE)
    assert value[0] == pytest.approx(reference.loglik(transitions, density, [0.2, 0.8]), abs=1e-7)
    slow = jacobian(lambda x: likelihood.evaluate(x, ALONE.repeat(len(x), 0))[0][:, None], theta)
    np.testing.assert_allclose(gradient, slow[:, 0], atol=1e-4)


@pytest.mark.parametrize("size", [None, [0.3, 20]])
@pytest.mark.parametrize("rows", [1, 25, 300, 2500])
def test_ages_that_the_data_rule_out_or_cannot_reach_are_not_missed(size, rows):
    """The law's own log-likelihood follows every age. Its stays are far longer than the data's."""
    dwell = "negativebinomial" if size else "poisson"
    model, values = ml.HMM(2, ml.Normal(), dwell=dwell), {"mean": [0, 4], "sd": [1, 2]}
    y = ml.HMM(2, ml.Normal()).at(TWO, **values).simulate(rows, rng=0)
    law = model.at(reference.two_states(0.03, 0.025), dwell_size=size, **values)
    likelihood = law.template(50).with_data(model.read(y))
    theta = likelihood.layout.pack(law)[None]
    value, gradient = likelihood.evaluate(theta, ALONE)
    assert value[0] == pytest.approx(law.loglik(y), abs=1e-7)
    slow = jacobian(lambda x: likelihood.evaluate(x, ALONE.repeat(len(x), 0))[0][:, None], theta)
    np.testing.assert_allclose(gradient, slow[:, 0], rtol=1e-5, atol=1e-4)
