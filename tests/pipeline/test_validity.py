"""The simulated cases: the simulator's laws, the random streams, and the verdicts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from markovlab.core.errors import FitError, InputError
from markovlab.pipeline import ROOT
from markovlab.pipeline.steps.validity import simulate
from markovlab.pipeline.steps.validity.animals import Animals
from markovlab.pipeline.steps.validity.designs import CASES, DESIGNS, short_tracks
from markovlab.pipeline.steps.validity.simulate import run_cases
from markovlab.pipeline.steps.validity.table import summarise
from markovlab.plots import style
from markovlab.plots.validity import case_rates
from markovlab.report import page

LEVEL, POWER, BIAS = "Unequal lengths", "Faster switching", "Transition, short tracks"


def leaving(path, state):
    here = path[:, :-1] == state
    return (here & (path[:, 1:] != state)).sum(axis=1) / here.sum(axis=1)


def outcomes(**values):
    parts = {name: pd.DataFrame({"value": value}, dtype=float) for name, value in values.items()}
    table = pd.concat(parts, names=["case"]).reset_index("case")
    return table.assign(chi2_pvalue=0.01, error=np.where(table["value"].isna(), "stuck", ""))


def test_animals_start_stationary_and_leave_at_their_rates():
    rates = np.array([0.3, 0.1, 0.2])
    path = Animals(20_000, 2, tuple(rates), odds_sd=0).states(np.random.default_rng(0))
    shares = np.bincount(path[:, 0]) / len(path)
    np.testing.assert_allclose(shares, (1 / rates) / (1 / rates).sum(), atol=0.015)
    left = [(path[path[:, 0] == state, 1] != state).mean() for state in range(3)]
    np.testing.assert_allclose(left, rates, atol=0.03)


def test_animals_vary_as_stated():
    rng = np.random.default_rng(0)
    log_odds = special.logit(leaving(Animals(300, 3000, odds_sd=0.5, odds_shift=1).states(rng), 0))
    assert log_odds.mean() == pytest.approx(special.logit(0.15) + 1, abs=0.1)
    assert log_odds.std() == pytest.approx(0.5, abs=0.08)
    speeds = np.log(Animals(1000, 200, means=(1, 1), speed=2).lengths(rng).mean(axis=1))
    assert (speeds.mean(), speeds.std()) == pytest.approx((np.log(2), 0.25), abs=0.03)


def test_correlated_steps_keep_their_gamma_law():
    stuck = Animals(5000, 5, (1e-9, 1e-9), speed_sd=0, first=1, correlation=0.6)
    scores = stats.norm.ppf(
        stats.gamma(6, scale=4 / 6).cdf(stuck.lengths(np.random.default_rng(0)))
    )
    assert stats.kstest(scores[:, -1], "norm").pvalue > 0.001
    assert np.corrcoef(scores[:, -2:].T)[0, 1] == pytest.approx(0.6, abs=0.04)


def test_a_replicate_depends_on_its_seed_and_number_alone():
    name = "Five varied chains against 20"
    together = run_cases([name, "BIC finds the order"], range(3), 1).query("case == @name")
    assert run_cases([name], [2], 1).chi2_pvalue[0] == together.chi2_pvalue.iloc[2]
    assert len({*together.chi2_pvalue, run_cases([name], [2], 2).chi2_pvalue[0]}) == 4


def test_a_misspelt_case_is_refused():
    with pytest.raises(InputError, match=r"no case 'Angels'.*Angles"):
        run_cases(["Angels"], range(1), 0)


def test_an_analysis_that_raises_is_kept(monkeypatch):
    def broken(rng):
        raise FitError("no maximum")

    monkeypatch.setattr(simulate, "DESIGNS", [replace(short_tracks, replicate=broken)])
    row = summarise(run_cases([BIAS], range(2), 0)).iloc[0]
    assert (row.failed, row.met, row.first_error) == (2, False, "FitError: no maximum")


def test_a_failure_counts_against_its_case():
    found = outcomes(**{LEVEL: [0] * 92 + [1] * 5 + [np.nan] * 3, POWER: [1] * 99 + [np.nan]})
    table = summarise(found).set_index("case")
    assert table[["value", "failed", "met", "settled"]].to_numpy().tolist() == [
        [0.08, 3, False, False],
        [0.99, 1, True, True],
    ]
    limits = stats.binomtest(8, 100).proportion_ci()
    assert tuple(table.loc[LEVEL, ["lower", "upper"]]) == pytest.approx(limits)


def test_predicted_power_is_set_against_the_power_found():
    found = outcomes(**{POWER: [1] * 90 + [0] * 10, "Predicted power": [0.6, 0.7, 0.8]})
    row = summarise(found).iloc[1]
    assert (row.value, row.met) == (pytest.approx(-0.2), False)


@pytest.mark.parametrize(
    ("runs", "answer"), [(4, "too small to say"), (1000, "meet 1 of their 2 targets")]
)
def test_the_report_says_what_its_runs_can_show(runs, answer, tmp_path):
    table = summarise(outcomes(**{LEVEL: [0] * runs, POWER: [0, 1] * (runs // 2)}))
    table.to_csv(tmp_path / "cases.csv")
    pd.DataFrame({"replicates": [20], "draws": [19]}).to_csv(tmp_path / "other.csv")
    given = dict.fromkeys(["sizes", "curve"], tmp_path / "other.csv")
    given |= {"cases": tmp_path / "cases.csv", "case_figure": []}
    with page.collected() as shown:
        cells = (ROOT / "reports/calibration.py").read_text().split("\n# %%\n")
        exec("\n".join(cells[1:3]), given)
    assert answer in shown[1]
    assert (POWER in shown[1]) == (runs == 1000)
    style.save(case_rates(table), tmp_path / "cases.pdf")


@pytest.mark.long
def test_every_case_runs():
    assert len(CASES) == sum(len(design.cases) for design in DESIGNS)
    found = run_cases(CASES, range(1), 0)
    assert dict(zip(found.case, found.error, strict=True)) == dict.fromkeys(CASES, "")
