"""Inputs that break other packages."""

import numpy as np
import pandas as pd
import pytest
import reference
from laws import GAUSSIAN, LARVA, gaussian, larva

import markovlab as ml

NORMAL = ml.HMM(2, ml.Normal())


def test_missing_values_add_nothing_and_are_counted():
    y, angle = gaussian().simulate(300, rng=0), larva().simulate(300, rng=1)
    y[:40], angle[30:60] = np.nan, np.nan
    model = ml.HMM(2, {"y": ml.Normal(), "angle": ml.VonMises()})
    fit = model.fit(pd.DataFrame({"y": y, "angle": angle}))
    assert (fit.missing, fit.observations) == (70, 290)
    e = fit.emissions
    density = reference.log_densities("Normal", y, mean=e["y.mean"], sd=e["y.sd"])
    density += reference.log_densities(
        "VonMises", angle, mean=e["angle.mean"], concentration=e["angle.concentration"]
    )
    assert fit.loglik == pytest.approx(reference.loglik(fit.transitions, density), abs=1e-8)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        (ml.Normal(), [3.0] * 50, "constant: every value is 3"),
        (ml.VonMises(degrees=True), [30] * 50, r"every value is 30\."),
        (ml.Gamma(), [0] * 199 + [1], "shrinks onto the value 1 "),
        (ml.Bernoulli(), [0] * 50, "constant"),
        (ml.Gamma(), [0.0] * 50, "constant"),
        (ml.Categorical(), ["a"] * 50, "constant"),
        (ml.Normal(), [], "empty"),
        (ml.Normal(), [np.nan] * 9, "empty"),
        (ml.Normal(), [1.0, 2.0, 4.0], r"fewer values \(3\) than the model has parameters \(6\)"),
        (ml.Normal(), [0, 1, np.inf, 2, -np.inf], "infinite.*rows 2, 4"),
        (ml.Normal(), [0, 1, "n/a", 2], "not numbers: see row 2. The first is n/a"),
        (ml.Poisson(), {"a": [1, 2], "b": [1, -2]}, "negative: see row 1 of individual b"),
        (ml.Poisson(), [1, 2.5, 3], "fractional.*row 1"),
        (ml.NegativeBinomial(), [1, 2.5, 3], "fractional.*row 1"),
        (ml.Gamma(), [1, 0, -3], "negative: see row 2"),
        (ml.Bernoulli(), [1, 2, 1], "neither 0 nor 1: see row 1"),
        (ml.Categorical(["a", "b"]), ["a", "c"], "not among the levels a, b: see row 1"),
        (ml.VonMises(), [10, -170, 45], "look like degrees.*degrees=True"),
    ],
)
def test_unusable_series_get_their_cause(family, y, message):
    with pytest.raises(ml.InputError, match=message):
        ml.HMM(2, family).fit(y)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ml.Normal(sigma=1), "Unknown parameter of Normal 'sigma'"),
        (lambda: ml.Normal(sd=-1), "sd must lie between 0 and inf"),
        (lambda: ml.Normal(sd=1, shared="sd"), "both fixed and shared"),
        (lambda: ml.HMM(0, ml.Normal()), "whole number"),
        (lambda: ml.HMM(500, ml.Normal()), "limit is 32"),
        (lambda: ml.HMM(2, ml.Normal), "family must be like"),
        (lambda: ml.HMM(2, ml.Normal(sd=[1, 2, 3])), "3 values of 'sd' for 2 states"),
        (lambda: GAUSSIAN.at(transitions=[[0.5, 0.4], [0.5, 0.5]], mean=0), "sum to one"),
        (lambda: GAUSSIAN.at(transitions=np.eye(2), mean=0), "reducible"),
        (lambda: GAUSSIAN.at(gaussian().transitions), "needed for 'mean'"),
        (lambda: GAUSSIAN.at(gaussian().transitions, means=0), "Did you mean 'mean'"),
        (lambda: GAUSSIAN.at(gaussian().transitions, mean=0, sd=2), "fixes 'sd'"),
        (lambda: larva(mean=[0, 1]), "shares 'mean'"),
    ],
)
def test_unusable_settings_get_their_cause(build, message):
    with pytest.raises(ml.InputError, match=message):
        build()


def test_one_value_50_sd_from_every_state():
    y = gaussian().simulate(300, rng=0)
    y[100] = 52.0
    density = reference.log_densities("Normal", y, mean=[0, 2], sd=1)
    assert gaussian().loglik(y) == pytest.approx(reference.loglik(gaussian().transitions, density))
    fit = GAUSSIAN.fit(y)
    assert fit.emissions["mean"][2] == pytest.approx(52.0)
    assert any(note.code == "empty_state" and "State 2" in note for note in fit.notes)
    apart = gaussian(mean=(0, 10)).simulate(1000, rng=0)
    apart[100] = 60.0
    free = NORMAL.fit(apart)
    assert free.converged and free.emissions["sd"].min() > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_a_state_on_an_outlier_is_named_and_never_called_a_maximum(seed):
    y = gaussian().simulate(300, rng=seed)
    y[100] = 52.0
    try:
        fit = NORMAL.fit(y)
        said = " ".join(fit.notes)
        assert np.linalg.eigvalsh(fit.information).min() > -1e-3
    except ml.FitError as error:
        said = str(error)
    assert "the value 52 and holds almost no other observation" in said


@pytest.mark.parametrize("seed", range(4))
def test_ties_never_give_a_degenerate_state(seed):
    rng = np.random.default_rng(seed)
    y = gaussian(0.1, 0.1, (0, 4)).simulate(600, rng)
    y[rng.random(600) < 0.08] = 0.0
    assert NORMAL.fit(y).emissions["sd"].min() > 0.3
    heading = larva(concentration=(1.0, 8)).simulate(400, rng).cumsum()
    grid = np.arctan2(np.round(6 * np.sin(heading)), np.round(6 * np.cos(heading)))
    assert LARVA.fit(np.diff(grid)).emissions["concentration"].max() < 1e3


def test_the_tied_value_is_named_when_every_maximum_is_degenerate():
    y = np.where(np.arange(400) % 40 < 30, 7.25, np.random.default_rng(0).normal(7, 1, 400))
    with pytest.raises(ml.FitError, match=r"tied value 7\.25, which occurs 300 times"):
        NORMAL.fit(y)


@pytest.mark.parametrize("family", [ml.Normal(), ml.StudentT(df=5)])
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1.0), (0.0, 1e-9), (-3e12, 1e9)])
def test_the_statistic_does_not_depend_on_units(family, shift, scale):
    a, b = (gaussian(mean=(0, 3)).simulate(300, rng=seed) for seed in (0, 1))
    model = ml.HMM(2, family)
    moved = ml.compare(model, shift + scale * a, shift + scale * b, calibration="chi2")
    plain = ml.compare(model, a, b, calibration="chi2")
    assert moved.statistic == pytest.approx(plain.statistic, abs=1e-4)
    errors = [test.fits[0].summary()["se"]["mean[1]"] for test in (moved, plain)]
    assert errors[0] == pytest.approx(scale * errors[1], rel=0.02)


def test_huge_counts():
    law = ml.HMM(2, ml.Poisson()).at(gaussian().transitions, rate=[1e9, 1e9 + 1e5])
    y = law.simulate(500, rng=0)
    assert 0 < law.model.fit(y).loglik - law.loglik(y) < 10


@pytest.mark.parametrize("concentration", [0.0, 1e-3, 700.0, 720.0, 1e4, 1e6])
def test_any_concentration(concentration):
    law = larva(mean=1.0, concentration=(concentration, 20.0))
    y = law.simulate(600, rng=0)
    density = reference.log_densities("VonMises", y, mean=1.0, concentration=[concentration, 20])
    assert law.loglik(y) == pytest.approx(reference.loglik(law.transitions, density), abs=1e-6)
    fit = LARVA.fit(y)
    assert fit.converged and 0 < fit.loglik - law.loglik(y) < 10


@pytest.mark.parametrize("turn", [np.pi, np.pi - 0.01, -2.0])
@pytest.mark.parametrize("lowest", [-np.pi, 0.0])
def test_rotation_and_range_change_nothing(turn, lowest):
    y = larva().simulate(300, rng=0)
    plain, turned = LARVA.fit(y), LARVA.fit((y + turn - lowest) % (2 * np.pi) + lowest)
    assert turned.loglik == pytest.approx(plain.loglik, abs=1e-7)
    mean = turned.emissions["mean"][1]
    assert -np.pi < mean <= np.pi
    assert np.cos(mean - plain.emissions["mean"][1] - turn) == pytest.approx(1, abs=1e-9)


def test_degrees_on_request():
    y = larva().simulate(300, rng=0)
    fit = ml.HMM(2, ml.VonMises(shared="mean", degrees=True)).fit(np.degrees(y))
    assert fit.loglik == pytest.approx(LARVA.fit(y).loglik, abs=1e-7)


def test_zero_steps_get_a_point_mass_and_only_then():
    y = np.random.default_rng(0).gamma(2, size=400)
    assert "zero_mass" not in ml.HMM(1, ml.Gamma()).fit(y).emissions
    y[:36] = 0.0
    assert ml.HMM(1, ml.Gamma()).fit(y).emissions["zero_mass"][1] == pytest.approx(0.09, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("states", [2, 4])
def test_more_states_than_the_data_hold(states, seed):
    fit = ml.HMM(states, ml.Poisson()).fit(np.random.default_rng(seed).poisson(5, 300))
    assert np.isfinite(fit.loglik) and np.isfinite(fit.emissions.to_numpy()).all()
    assert any("coincide" in note or "empty" in note for note in fit.notes)


def test_fixed_and_tied_parameters_are_exact_and_counted():
    a, b = (gaussian(mean=(0.3, 3)).simulate(300, rng=seed) for seed in (0, 1))
    model = ml.HMM(2, ml.Normal(mean=[None, 0.3], shared="sd"))
    test = ml.compare(model, a, b, calibration="chi2")
    emissions = test.fits[0].emissions
    assert emissions["mean"][2] == 0.3 and emissions["sd"][1] == emissions["sd"][2]
    assert test.df == test.fits[0].parameters == 4
    assert test.fits[0].summary()["note"]["mean[2]"] == "fixed"


def test_a_transition_never_seen_is_flagged_and_still_has_an_interval():
    cycle = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0.1, 0, 0.9]]
    model = ml.HMM(3, ml.Normal(sd=1.0))
    y = model.at(transitions=cycle, mean=[0, 20, 40]).simulate(900, rng=0)
    fit = model.fit(y)
    assert any("a[1,3], a[2,1], a[3,2] is on the boundary" in note for note in fit.notes)
    summary = fit.summary()
    assert list(summary.index[summary["se"].isna()]) == ["a[1,3]", "a[2,1]", "a[3,2]"]
    row = summary.loc["a[1,3]"]
    assert "boundary" in row["note"] and row["lower"] == 0
    # The states are in plain sight, so this is the binomial limit for no success.
    assert row["upper"] == pytest.approx(3.84 / 2 / (y < 10).sum(), rel=0.1)
