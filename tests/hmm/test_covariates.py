import numpy as np
import pandas as pd
import pytest
import reference
from laws import assert_rate
from scipy.special import expit

import markovlab as ml

MODEL = ml.HMM(2, {"y": ml.Normal(sd=1.0)}, transitions="~ light")
LIGHT = pd.DataFrame({"light": 500 + 100 * np.sin(np.arange(3000) / 7)})


def law(slope=0.01):
    effects = {"light": [[0, slope], [-slope / 2, 0]]}
    return MODEL.at(reference.two_states(0.2, 0.3), mean=[0, 3], effects=effects, covariates=LIGHT)


def matrices(light):
    shift = light - LIGHT["light"].mean()
    up, down = expit(np.log(0.2 / 0.8) + 0.01 * shift), expit(np.log(0.3 / 0.7) - 0.005 * shift)
    return np.array([reference.two_states(*pair) for pair in zip(up, down, strict=True)])


def test_against_every_path_from_the_stationary_law_of_the_first_row():
    table = law().simulate(8, rng=0, covariates=LIGHT[::9][:8])
    density = reference.log_densities("Normal", table["y"], mean=[0, 3], sd=1)
    loglik, posterior, path = reference.enumerate_paths(matrices(table["light"]), density)
    assert law().loglik(table) == pytest.approx(loglik, abs=1e-11)
    np.testing.assert_allclose(law().state_probabilities(table), posterior, atol=1e-11)
    assert law().decode(table).tolist() == path.tolist()


def test_effects_are_recovered_in_the_units_of_the_covariate():
    table = law().simulate(3000, rng=1)
    fit = MODEL.fit(table)
    density = reference.log_densities("Normal", table["y"], mean=fit.emissions["mean"], sd=1)
    slow = reference.loglik(fit.estimate.transitions_at(table), density)
    assert fit.loglik == pytest.approx(slow, abs=1e-8)
    row = fit.summary().loc["light[1,2]"]
    assert abs(row["estimate"] - 0.01) < 4 * row["se"] < 0.005
    assert MODEL.fit(table, start=law()).loglik == pytest.approx(fit.loglik, abs=1e-7)


def test_the_test_of_an_effect_is_the_ratio_to_the_model_without_it():
    table = law().simulate(600, rng=2)
    written = MODEL.replaced(random=None)
    test = ml.covariate_test(written, table, "light", calibration="bootstrap", draws=99)
    without = ml.HMM(2, {"y": ml.Normal(sd=1.0)}).fit(table)
    assert test.statistic == pytest.approx(2 * (MODEL.fit(table).loglik - without.loglik), abs=1e-4)
    assert (test.df, test.pvalue) == (2, 0.01)
    herd = [law().simulate(200, rng=seed) for seed in range(8)]
    assert ml.covariate_test(MODEL, herd).pvalue < 0.05


def test_effects_are_compared_between_samples():
    same = ml.simulate_test(MODEL, law(), law(), n=400, equal="light", replicates=500)
    assert same.df == 2
    assert_rate(same.pvalues <= 0.05)
    a, b = law().simulate(800, rng=0), law(-0.01).simulate(800, rng=1)
    assert ml.compare(MODEL, a, b, equal="effects", draws=99).pvalue == 0.01


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("~ np.log(light) + I(light**2)", ("light",)),
        ("~ bs(light, df=3)", ("light",)),
        ("~ C(phase) * scale(light)", ("light", "phase")),
        ("~ `time of day` + np.sin(`time of day`)", ("time of day",)),
    ],
)
def test_formulas(formula, columns):
    table = law().simulate(300, rng=0).assign(phase=["day", "night"] * 150)
    table["time of day"] = np.arange(300) % 24
    model = ml.HMM(2, {"y": ml.Normal(sd=1.0)}, formula)
    fit = model.fit(table, starts=4)
    assert model.covariates == columns
    assert fit.estimate.loglik(table) == pytest.approx(fit.loglik, abs=1e-8)


def test_parameters_are_selected_by_block_stream_term_and_covariate():
    table = law().simulate(60, rng=0).assign(phase=["a", "b[", "c"] * 20, w=np.arange(1, 61))
    model = ml.HMM(2, {"y": ml.Normal(shared="sd"), "w": ml.Gamma()}, "~ C(phase) + np.log(light)")
    layout = model.bind(model.read(table)).layout
    moves = ("[1,2]", "[2,1]")
    phases = [f"C(phase)[T.{level}]{move}" for level in ("b[", "c") for move in moves]
    lights = [f"np.log(light){move}" for move in moves]
    expected = {
        "a": ["a[1,2]", "a[2,1]"],
        "y": ["y.mean[1]", "y.mean[2]", "y.sd"],
        "w.sd": ["w.sd[1]", "w.sd[2]"],
        "C(phase)": phases,
        "phase": phases,
        "light": lights,
        "effects": phases + lights,
    }
    for name, members in expected.items():
        assert list(layout.table.index[layout.select(name)]) == members


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ lihgt", "Did you mean 'light'"),
        ("~ gappy", "'gappy' is missing in row 5"),
        ("~ one", "never varies"),
        ("~ light + I(2 * light)", "linearly dependent"),
        ("~ np.log(one - 1)", "not finite in row"),
        ("~ light - 1", "with an intercept"),
        ("~ (light", "cannot be read"),
    ],
)
def test_unusable_covariates_get_their_cause(formula, message):
    table = (
        law().simulate(100, rng=0).assign(one=1.0, gappy=np.where(np.arange(100) == 5, np.nan, 1))
    )
    with pytest.raises(ml.InputError, match=message):
        ml.HMM(2, {"y": ml.Normal()}, formula).fit(table)
