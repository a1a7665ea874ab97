"""The law of the first state."""

import numpy as np
import pandas as pd
import pytest
import reference
from laws import GAUSSIAN, gaussian, group
from scipy.special import softmax

import markovlab as ml
from markovlab.core.derivatives import jacobian
from markovlab.hmm.engine.passes import PIECE
from markovlab.hmm.fitting.starts import split_states
from markovlab.hmm.likelihood import HMMLikelihood

STICKY = reference.two_states(0.3, 0.05)
LEFT_TO_RIGHT = [[0.8, 0.2, 0], [0, 0.8, 0.2], [0, 0, 1]]
STARTLED = GAUSSIAN.at(STICKY, mean=[0, 3], initial=[1, 0])


def random_law(states, rng, formula=None, stay=0.0, gap=1.0):
    """Every other initial law holds a zero."""
    initial = rng.dirichlet(np.ones(states))
    initial[rng.integers(states)] *= rng.integers(2)
    values = {"mean": gap * rng.normal(size=states), "sd": 1 + gap * rng.random(states)}
    effects = {"x": rng.normal(size=(states, states))}
    sloped = {"effects": effects, "covariates": {"x": rng.normal(size=50)}} if formula else {}
    transitions = softmax(rng.normal(size=(states, states)) + stay * np.eye(states), axis=1)
    model = ml.HMM(states, ml.Normal(), formula)
    return model.at(transitions, initial=initial / initial.sum(), **values, **sloped), values


def simulated(law, values, n, rng):
    """A table with gaps, its matrices and its log-densities."""
    table = pd.DataFrame(law.simulate(n, rng)).rename(columns={0: "value"})
    table.loc[1:, "value"] = table["value"].mask(rng.random(n) < 0.2)
    return (
        table,
        law.transitions_at(table),
        reference.log_densities("Normal", table.value, **values),
    )


@pytest.mark.parametrize("formula", [None, "~ x"])
@pytest.mark.parametrize("seed", range(9))
def test_against_every_path(seed, formula):
    rng = np.random.default_rng(seed)
    law, values = random_law(2 + seed % 3, rng, formula)
    tables, matrices, densities = zip(
        *(simulated(law, values, n, rng) for n in (6, 1, 3)), strict=True
    )
    paths = map(reference.enumerate_paths, matrices, densities, [law.initial] * 3)
    logliks, posteriors, best = zip(*paths, strict=True)
    for in_logs in (False, True):
        decoder = law.given(list(tables))
        decoder.in_logs = in_logs
        assert decoder.loglik() == pytest.approx(sum(logliks), abs=1e-11)
        np.testing.assert_allclose(decoder.posterior(), np.vstack(posteriors), atol=1e-11)
        assert decoder.path().tolist() == np.hstack(best).tolist()


@pytest.mark.parametrize("formula", [None, "~ x"])
@pytest.mark.parametrize(("stay", "gap"), [(1.0, 1.0), (12.0, 0.01)])
@pytest.mark.parametrize("states", [2, 3])
def test_the_first_state_is_remembered_across_the_cuts_of_a_long_series(states, stay, gap, formula):
    rng = np.random.default_rng(states)
    law, values = random_law(states, rng, formula, stay, gap)
    table, matrices, density = simulated(law, values, 2 * PIECE + 5, rng)
    expected = reference.loglik(matrices, density, law.initial)
    assert law.loglik([table, table]) == pytest.approx(2 * expected, abs=1e-8)
    decoder = law.given(table)
    decoder.in_logs = True
    np.testing.assert_allclose(law.state_probabilities(table), decoder.posterior(), atol=1e-8)


def test_a_first_value_far_from_the_only_possible_state():
    y, model = np.array([60.0, 0, 3]), ml.HMM(2, ml.Normal(sd=1.0), initial=[1, 0])
    law, likelihood = model.at(STICKY, mean=[0, 60]), model.bind(model.read(y))
    density = reference.log_densities("Normal", y, mean=[0, 60], sd=1)
    expected = reference.enumerate_paths(STICKY, density, [1, 0])[0]
    found = likelihood.evaluate(likelihood.layout.pack(law)[None], np.array([[0]]))[0]
    assert [law.loglik(y), found[0]] == pytest.approx([expected] * 2, abs=1e-9)


@pytest.mark.parametrize("formula", [None, "~ x"])
@pytest.mark.parametrize("other", [ml.Gamma(), ml.Weibull()])
@pytest.mark.parametrize(("states", "initial"), [(2, "free"), (3, "free"), (3, [0.4, 0, 0.6])])
def test_gradient_against_differences(states, initial, other, formula):
    rng = np.random.default_rng(1)
    tables = [
        pd.DataFrame({"y": rng.normal(size=n), "w": rng.gamma(2, size=n)})
        .mask(rng.random((n, 2)) < 0.1)
        .assign(x=rng.normal(size=n), segment=np.arange(n) > 20)
        for n in (1, 40, PIECE + 70, 9)
    ]
    model = ml.HMM(states, {"y": ml.Normal(), "w": other}, formula, initial=initial)
    likelihood = model.bind(model.read(tables))
    theta = rng.normal(0, 0.5, (3, likelihood.layout.size))
    indices = np.array([[0, 1, 2, 3], [3, -1, -1, -1], [2, 2, -1, 1]])
    repeated = np.repeat(indices, 2 * theta.shape[1], axis=0)
    numeric = jacobian(lambda points: likelihood.evaluate(points, repeated)[0][:, None], theta)
    np.testing.assert_allclose(likelihood.evaluate(theta, indices)[1], numeric[:, 0], 1e-6, 1e-5)


def test_a_free_fit_is_a_fixed_point_of_hmmlearn():
    hmm = pytest.importorskip("hmmlearn.hmm")
    law = ml.HMM(3, ml.Poisson()).at(
        0.7 * np.eye(3) + 0.1, rate=[1, 5, 12], initial=[0.2, 0.7, 0.1]
    )
    herd = group(law, 60, 20, 0)
    fit, y, lengths = ml.HMM(3, ml.Poisson()).fit(herd), np.hstack(herd)[:, None], [20] * 60
    peer = hmm.PoissonHMM(3, init_params="", n_iter=20, tol=0)
    peer.startprob_, peer.transmat_ = fit.initial.copy(), fit.transitions.copy()
    peer.lambdas_ = fit.emissions.to_numpy().copy()
    assert fit.loglik == pytest.approx(peer.score(y, lengths), abs=1e-8)
    assert np.array_equal(fit.state_table()["state"] - 1, peer.predict(y, lengths))
    assert fit.loglik == pytest.approx(peer.fit(y, lengths).score(y, lengths), abs=1e-6)
    np.testing.assert_allclose(fit.initial, peer.startprob_, atol=1e-4)


def test_short_series_that_start_in_one_state_give_unbiased_transitions():
    stationary = ml.HMM(2, ml.Normal(sd=1.0), initial="stationary")
    herds = [group(STARTLED, 300, 8, seed) for seed in range(30)]
    free = np.array([GAUSSIAN.fit(herd).transitions[1, 0] for herd in herds])
    assert abs(free.mean() - 0.05) < 3.3 * free.std(ddof=1) / np.sqrt(30) < 0.007
    assert stationary.fit(herds[0]).transitions[1, 0] > 0.15


@pytest.mark.parametrize("initial", [[1, 0, 0], [0, 0, 1], [0, 0.5, 0.5]])
def test_an_initial_law_on_its_boundary_does_no_harm(initial, monkeypatch):
    model = ml.HMM(3, ml.Normal(sd=1.0), random=None)
    herd = group(model.at(0.7 * np.eye(3) + 0.1, mean=[0, 8, 16], initial=initial), 20, 50, 0)
    passes, evaluate = [], HMMLikelihood.evaluate
    monkeypatch.setattr(HMMLikelihood, "evaluate", lambda *x: passes.append(1) or evaluate(*x))
    fit = model.fit(herd, start=model.at(0.7 * np.eye(3) + 0.1, mean=[1, 7, 15]))
    assert fit.converged and len(passes) < 60 and fit.notes == ()
    assert fit.loglik == pytest.approx(model.fit(herd).loglik, abs=1e-6)
    first = np.bincount([round(y[0] / 8) for y in herd], minlength=3) / 20
    np.testing.assert_allclose(fit.initial, first, atol=1e-4)
    known = ml.HMM(3, model.family, random=None, initial=first).fit(herd, start=fit)
    assert fit.parameters == known.parameters + 2 == 11
    for method in ("wald", "individuals"):
        ours, theirs = (one.summary(method=method) for one in (fit, known))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-3, atol=1e-4)


def test_a_start_on_the_wrong_boundary_is_left():
    wrong = GAUSSIAN.at(STICKY, mean=[0, 3], initial=[0, 1])
    assert GAUSSIAN.fit(group(STARTLED, 30, 20, 0), start=wrong).initial[0] > 0.9


@pytest.mark.parametrize("initial", ["free", [0, 1]])
def test_long_series_reach_the_maximum(initial):
    law = GAUSSIAN.at(STICKY, mean=[0, 3], initial=[0, 1])
    herd, model = group(law, 4, 9000, 0), ml.HMM(2, ml.Normal(sd=1.0), initial=initial)
    fit = model.fit(herd)
    assert fit.converged and fit.initial[1] > 0.999
    assert fit.loglik == pytest.approx(model.fit(herd, starts=4).loglik, abs=1e-5)


def test_auto_is_free_from_three_individuals_on():
    herd = group(STARTLED, 3, 100, 0)
    two, three = GAUSSIAN.fit(herd[:2]), GAUSSIAN.fit(herd)
    assert (two.model.initial, two.parameters) == ("stationary", 4)
    assert (three.model.initial, three.parameters) == ("free", 5)
    np.testing.assert_allclose(two.initial, reference.stationary(two.transitions))
    assert "initial" not in repr(two) and "initial" in repr(three)
    assert three.model.resolved(1) == three.model.with_states(2) != GAUSSIAN


def test_only_its_own_selection_holds_the_initial_law():
    model = ml.HMM(3, ml.Normal(), "~ x", initial="free")
    layout = model.bind(model.read(pd.DataFrame({"value": [1, 2, 4], "x": [0, 1, 3]}))).layout
    own = layout.select("initial")
    assert list(layout.table.index[own]) == ["initial[2]", "initial[3]"]
    assert (layout.select("all") == ~own).all()
    assert [name for name, mask in layout.selections().items() if mask[own].any()] == ["initial"]


@pytest.mark.parametrize("initial", ["free", [0.5, 0.25, 0.25], [0.25, 0.5, 0.25]])
def test_renumbering_the_states_keeps_the_likelihood(initial):
    model, rng = ml.HMM(3, ml.Normal(), initial=initial), np.random.default_rng(0)
    likelihood = model.bind(model.read(list(rng.normal(size=(4, 5)))))
    layout, indices = likelihood.layout, np.tile(np.arange(4), (20, 1))
    theta = rng.normal(size=(20, layout.size))
    for reference_theta in (None, theta[::-1]):
        aligned = layout.align(theta, reference_theta)
        assert (aligned != theta).any()
        before, after = (likelihood.evaluate(x, indices)[0] for x in (theta, aligned))
        np.testing.assert_allclose(after, before, atol=1e-10)
    means = layout.unpack(layout.align(theta))["mean"]
    movable = means if initial == "free" else means[np.array(initial) == 0.25]
    assert (np.diff(movable, axis=0) > 0).all()


@pytest.mark.parametrize("states", [1, 2])
def test_splitting_a_state_keeps_the_likelihood(states):
    data = GAUSSIAN.read(group(STARTLED, 5, 4, 0))
    small, large = (GAUSSIAN.resolved(5).with_states(m).bind(data) for m in (states, states + 1))
    theta, everyone = (
        np.random.default_rng(0).normal(size=(1, small.layout.size)),
        np.arange(5)[None],
    )
    same = split_states(small.layout, large.layout, theta)[:, 0]
    assert large.evaluate(same, everyone)[0] == pytest.approx(small.evaluate(theta, everyone)[0])


def test_fixed_probabilities_number_the_states_of_a_left_to_right_chain():
    """The first state is also narrow, and its stationary share is zero: it is not degenerate."""
    model = ml.HMM(3, ml.Normal(), initial=[1, 0, 0])
    law = model.at(LEFT_TO_RIGHT, mean=[9, 0, 4], sd=[0.02, 1, 1])
    herd = group(law, 40, 25, 0)
    fit = model.fit(herd)
    assert fit.initial.tolist() == [1, 0, 0] and fit.loglik > law.loglik(herd)
    np.testing.assert_allclose(fit.emissions["mean"], [9, 0, 4], atol=0.3)
    np.testing.assert_allclose(fit.transitions, LEFT_TO_RIGHT, atol=0.1)


def test_simulations_follow_the_initial_law():
    law, rng = GAUSSIAN.at(STICKY, mean=[0, 100], initial=[0.7, 0.3]), np.random.default_rng(0)
    template = law.template(2)
    theta = np.tile(template.layout.pack(law), (2000, 1))
    batch = template.simulate(theta, np.zeros(2000, dtype=int), rng).columns["value"]
    for series in (batch.reshape(-1, 2), group(law, 2000, 2, 1)):
        expected = [0.3, 0.7 * 0.3 + 0.3 * 0.95]
        np.testing.assert_allclose(np.mean(np.greater(series, 50), axis=0), expected, atol=0.035)


def test_a_reducible_chain_works_once_it_has_a_start():
    law = GAUSSIAN.at(np.eye(2), mean=[0, 100], initial=[0, 1])
    assert (law.simulate(20, rng=0) > 50).all() and "initial" in repr(law)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: ml.HMM(3, ml.Poisson()).at(LEFT_TO_RIGHT, rate=1),
            "state 1, 2 for good.*`initial`",
        ),
        (lambda: GAUSSIAN.at(np.eye(2), mean=0), "reducible.*`initial`"),
        (lambda: ml.HMM(2, ml.Poisson(), initial="fre"), "Did you mean 'free'"),
        (lambda: ml.HMM(2, ml.Poisson(), initial=[1, 0, 0]), "Give 2 initial probabilities"),
        (lambda: ml.HMM(2, ml.Poisson(), initial=[0.5, 0.4]), "sum to one, not to 0.9"),
        (lambda: ml.HMM(2, ml.Poisson(), initial=[1.5, -0.5]), "between 0 and 1"),
        (lambda: GAUSSIAN.resolved(1).at(STICKY, mean=0, initial=[1, 0]), "takes no `initial`"),
        (
            lambda: ml.HMM(2, ml.Poisson(), initial=[1, 0]).at(STICKY, rate=1, initial=[0, 1]),
            "fixes `initial`",
        ),
    ],
)
def test_unusable_initial_laws_get_their_cause(build, message):
    with pytest.raises(ml.InputError, match=message):
        build()


def test_padding_does_not_count_in_time_budgets():
    law = gaussian(0.3, 0.05, (0, 1.5))
    herd = [law.simulate(n, rng=n) for n in range(5, 45)]
    herd[3][2] = np.nan  # a gap inside a series is time like any other
    padded = [np.append(y, np.full(60 - len(y), np.nan)) for y in herd]
    budget = law.time_budget([*padded, np.full(60, np.nan)])
    pd.testing.assert_frame_equal(budget[:-2], law.time_budget(herd), rtol=1e-10)
    assert (budget["bouts"] * budget["dwell"]).sum() == pytest.approx(sum(map(len, herd)))
    assert budget["share"][-2:].isna().all() and (budget["bouts"][-2:] == 0).all()
