import numpy as np
import pandas as pd
import pytest
import reference
from laws import GAUSSIAN, LARVA, POOLED, assert_rate, gaussian, group, larva
from scipy import optimize, stats

import markovlab as ml

ONE_LAW = ml.HMM(2, GAUSSIAN.family, **POOLED)


def slow_loglik(x, y):
    density = reference.log_densities("Normal", y, mean=x[2:], sd=1)
    return reference.loglik(reference.two_states(*x[:2]), density)


def slow_maximum(y, start, constraints=()):
    bounds = [(1e-4, 1 - 1e-4)] * 2 + [(None, None)] * 2
    return optimize.minimize(
        lambda x: -slow_loglik(x, y), start, method="SLSQP", bounds=bounds,
        constraints=constraints, tol=1e-11,
    )  # fmt: skip


def test_estimates_errors_and_profile_limits_against_scipy():
    y = gaussian().simulate(150, rng=0)
    fit, best = GAUSSIAN.fit(y), slow_maximum(y, [0.4, 0.2, 0, 2])
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-6)
    assert GAUSSIAN.fit(y, start=gaussian()).loglik == pytest.approx(fit.loglik, abs=1e-7)
    steps = 1e-4 * np.eye(4)

    def second(u, v):
        corners = [(s * t, best.x + s * u + t * v) for s in (1, -1) for t in (1, -1)]
        return sum(sign * slow_loglik(x, y) for sign, x in corners) / 4e-8

    covariance = np.linalg.inv([[-second(u, v) for u in steps] for v in steps])
    wald = fit.summary(method="wald")
    np.testing.assert_allclose(wald["se"][:4], np.diag(covariance) ** 0.5, rtol=1e-3)

    profile = fit.summary(method="profile")
    quantities = {"mean[2]": lambda x: x[3], "stationary[1]": lambda x: x[1] / (x[0] + x[1])}
    for name, quantity in quantities.items():
        for limit in profile.loc[name, ["lower", "upper"]]:
            held = {"type": "eq", "fun": lambda x, q=quantity, limit=limit: q(x) - limit}
            fall = fit.loglik + slow_maximum(y, best.x, held).fun
            assert 2 * fall == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def covered(fit, truth):
    summary = fit.summary().loc[list(truth)]
    return (summary["lower"] <= list(truth.values())) & (summary["upper"] >= list(truth.values()))


def test_intervals_cover_the_larva_model():
    truth = {"a[1,2]": 0.3, "mean": 0.0, "concentration[2]": 45, "stationary[1]": 1 / 3}
    hits = pd.DataFrame(
        covered(LARVA.fit(y, start=larva()), truth) for y in group(larva(), 300, 1000, 0)
    )
    for name in truth:
        assert_rate(hits[name], 0.95)


def test_pooled_intervals_allow_for_differences_between_individuals():
    rng, hits, naive = np.random.default_rng(0), [], []
    for _ in range(200):
        herd = [gaussian(mean=(0, 5 + rng.normal(0, 0.5))).simulate(200, rng) for _ in range(6)]
        fit = ONE_LAW.fit(herd, start=gaussian(mean=(0, 5)))
        hits.append(covered(fit, {"mean[2]": 5.0}).item())
        naive.append(
            abs(fit.emissions["mean"][2] - 5) < 1.96 * fit.summary(method="wald")["se"]["mean[2]"]
        )
    assert_rate(hits, 0.95)
    assert np.mean(naive) < 0.5


def test_pooled_intervals_take_dishes_as_the_units_of_replication():
    rng, hits, by_animal = np.random.default_rng(0), [], []
    for _ in range(150):
        laws = [gaussian(mean=(0, 5 + rng.normal(0, 0.5))) for _ in range(5)]
        herd = pd.concat(
            pd.DataFrame({"y": laws[k // 5].simulate(60, rng), "id": k, "block": k // 5})
            for k in range(25)
        )
        for record, table in ((hits, herd), (by_animal, herd.drop(columns="block"))):
            record.append(covered(ONE_LAW.fit(table, start=laws[0]), {"mean[2]": 5.0}).item())
    assert_rate(hits, 0.95)
    assert np.mean(by_animal) < 0.75


def test_a_fit_is_repeatable_ordered_and_counts_its_starts():
    y = larva().simulate(200, rng=0)
    first, again, few = LARVA.fit(y), LARVA.fit(y), LARVA.fit(y, starts=5, rng=1)
    assert repr(first) == repr(again) and "in order of concentration" in repr(first)
    assert few.starts == 5 and 1 <= few.starts_agreeing <= 5
    assert first.emissions["concentration"].is_monotonic_increasing


@pytest.mark.parametrize("states", [2, 5])
def test_a_long_series_is_searched_on_an_excerpt_and_fitted_whole(states):
    transitions = 0.9 * np.eye(states) + 0.1 / states
    law = ml.HMM(states, ml.Normal()).at(transitions, mean=2.0 * np.arange(states), sd=1.0)
    y = law.simulate(60_000, rng=0)
    assert law.model.fit(y).loglik == pytest.approx(law.model.fit(y, start=law).loglik, abs=1e-5)


def test_a_rare_state_in_a_long_series_is_found():
    y = np.random.default_rng(0).normal(size=200_000)
    y[123_400:123_460] += 6
    assert GAUSSIAN.fit(y).emissions["mean"][2] == pytest.approx(6, abs=0.5)


def test_tables_are_aligned_with_the_input_rows():
    law = gaussian(0.2, 0.1, (0, 30))
    a, b = law.simulate(400, rng=0), law.simulate(400, rng=1)
    table = pd.DataFrame(
        {"id": ["<b>", "007"] * 400, "y": np.c_[a, b].ravel()}, range(900, 100, -1)
    )
    fit = GAUSSIAN.fit(table)
    states = fit.state_table()
    assert states.index.equals(table.index) and states["id"].tolist() == table["id"].tolist()
    assert (states["state"] == 1 + (table["y"] > 15)).all()
    assert (law.decode(table) == (table["y"] > 15)).all()
    assert np.array_equal(law.decode({"p": a, "q": b})["q"], b > 15)
    assert fit.residuals().index.equals(table.index)
    row = fit.time_budget().query("id == '007' and state == 2").iloc[0]
    bouts = (np.diff(b > 15, prepend=False) & (b > 15)).sum()
    assert (row["bouts"], row["share"]) == (bouts, pytest.approx((b > 15).mean()))
    assert row["dwell"] == pytest.approx((b > 15).sum() / bouts)


def test_residuals_show_a_wrong_model():
    y = gaussian(0.05, 0.05, (0, 4)).simulate(1000, rng=0)
    assert ml.HMM(1, ml.Normal()).fit(y).autocorrelation()["value"] > 0.5
    fit = GAUSSIAN.fit(y)
    assert fit.autocorrelation().item() == pytest.approx(fit.residuals()["value"].autocorr())
    assert abs(fit.autocorrelation().item()) < 0.1


def test_labels_with_gaps_fit_like_codes():
    law = ml.HMM(2, ml.Categorical()).at(
        gaussian().transitions, p_run=[0.8, 0.1], p_turn=[0.2, 0.9]
    )
    labels = pd.Series(law.simulate(500, rng=0)).mask(np.arange(500) % 9 == 0)
    by_label = law.model.fit(labels)
    by_code = ml.HMM(2, ml.Bernoulli()).fit(labels.map({"run": 0, "turn": 1}))
    assert by_label.loglik == pytest.approx(by_code.loglik, abs=1e-6)
    assert list(by_label.emissions) == ["p_run", "p_turn"]
    assert ml.compare(law.model, labels, labels[::-1], draws=19).failed == 0
