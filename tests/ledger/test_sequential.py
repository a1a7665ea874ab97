"""The rule that adds replicates, on coins of known bias and on the real simulations."""

import numpy as np
import pandas as pd
import pytest

from markovlab.papers.findings import Evidence
from markovlab.papers.sequential import (
    MOST_REPLICATES,
    STANDARD_ERRORS,
    Margin,
    at_least,
    below,
    pooled,
    rate_error,
)
from markovlab.pipeline import ROOT
from markovlab.pipeline.cells import size_cells
from markovlab.pipeline.config import load
from markovlab.pipeline.steps import ledger
from markovlab.pipeline.steps.sizes import simulate, table


def settle(truths, count, seed):
    """The claim that `count` of these coins have a rate under 5%, and the replicates it took."""
    rng = np.random.default_rng(seed)
    coins = pd.DataFrame({"truth": truths, "rate": rng.binomial(1000, truths) / 1000})
    evidence = Evidence(
        {"coins": coins.assign(replicates=1000, name="coin")},
        {"coins": lambda row, n: {"rate": rng.binomial(n, row.truth) / n}},
    )
    while True:
        rows = evidence.rows("coins")
        margin = at_least(count, below(rows.rate, 0.05, rate_error(0.05, rows.replicates)), "coins")
        if not evidence.extend(margin):
            return np.sign(margin.errors) * margin.settled, list(rows.replicates)


@pytest.mark.parametrize("truth, verdict", [(0.046, 1), (0.05, 0), (0.054, -1)])
def test_the_verdict_is_that_of_the_truth_whatever_the_seed(truth, verdict):
    # At 1,000 replicates, a quarter of the seeds put 4.6% and 5.4% on the wrong side.
    found = [settle([truth], 1, seed) for seed in range(12)]
    assert {sign for sign, _ in found} == {verdict}
    assert all((used == [MOST_REPLICATES]) for sign, used in found if not sign)


def test_only_the_rows_that_decide_get_more_replicates():
    verdict, used = settle([0.001, 0.04, 0.05, 0.3], 2, seed=0)
    assert verdict == 1 and used[0] == used[3] == 1000 and used[1] > 1000
    assert used[2] < MOST_REPLICATES


def test_a_row_at_the_cap_does_not_hide_another_that_fails():
    assert {settle([0.05, 0.053], 2, seed)[0] for seed in range(5)} == {-1}


def test_a_value_that_bias_could_explain_is_not_beyond_its_limit():
    assert below(0.06, 0.05, 0.001, bias=0.01) == pytest.approx(0, abs=1e-9)
    assert below(0.04, 0.05, 0.001, bias=0.01) > STANDARD_ERRORS


def test_pooled_batches_are_one_sample():
    def summary(x):
        mean = {"mean": x.mean(), "mean_se": x.std() / len(x) ** 0.5}
        return mean | {"failed": (x > 2).sum(), "replicates": len(x)}

    x = np.random.default_rng(0).normal(size=4000)
    both = pooled(pd.Series(summary(x[:3000])), summary(x[3000:]))
    assert both == pytest.approx(summary(x), rel=1e-3)


def test_added_replicates_are_new_and_depend_on_the_seed_and_the_row_alone(tmp_path):
    settings = load(ROOT / "config" / "config.yaml")["simulations"] | {"replicates": 40}
    cells = [cell | {"chunk": 0} for cell in size_cells(settings)[:2]]
    paths = {name: tmp_path / f"{name}.csv" for name in ("lrt_size", "lrt_pp")}
    simulate.run(tmp_path / "chunk.parquet", cells, False, 1)
    table.run([tmp_path / "chunk.parquet"], *paths.values(), cells)
    paths["larva_fits_printed"] = ROOT / "data" / "published" / "larva_fits.csv"

    def curve(seed, *order):
        evidence = ledger.gathered(paths, cells, 0.2, seed)
        for index in order:
            assert evidence.extend(Margin(0.0, "lrt_size", [index]))
        row = evidence.rows("lrt_size").iloc[0]
        assert row.size_05 == pytest.approx(0.05 - row.gaps[190])  # the curve at 95%
        return list(row.gaps)

    assert curve(1, 0, 1) == curve(1, 1, 0)
    assert curve(1, 0) not in (curve(1), curve(2, 0))


def test_the_other_simulations_add_replicates_of_their_own_rows():
    paths = {"larva_fits_printed": ROOT / "data" / "published" / "larva_fits.csv"}
    more = ledger.gathered(paths, [], 0.2, 0).simulators
    row = pd.Series({"theta": 0.6, "n": 500, "estimator": "QL2", "replicates": 1})
    assert more["estimator_study"](row, 1000)["rmse"] == pytest.approx(0.073, abs=0.01)
    row["theta"], row["n"] = 0.9, 5000
    found = more["asymptotic_variance"](row, 300)
    assert abs(found["simulated"] - 1.448) < 4 * found["simulated_se"] < 0.6
    row["experiment"] = "kappa2"
    assert more["paper_experiments"](row, 30)["value"] > 0.6
