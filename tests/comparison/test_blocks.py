"""Pairs and blocks: the unit of replication in tests and in intervals."""

import numpy as np
import pandas as pd
import pytest
from laws import GAUSSIAN, gaussian, group
from scipy import stats

import markovlab as ml

MEAN = ml.HMM(1, ml.Normal(sd=1.0))
DISHES = np.repeat(np.arange(6), 5)


def table(series, ids, **columns):
    values = {
        name: np.repeat(list(x), len(series[0])) for name, x in {"id": ids, **columns}.items()
    }
    return pd.DataFrame({"y": np.concatenate(series), **values})


def animals(means, rng, first=0, **columns):
    """Twenty normal values about each mean."""
    series = rng.normal(np.asarray(means)[:, None], 1, (len(means), 20))
    return table(series, first + np.arange(len(means)), **columns)


@pytest.mark.parametrize("equal", ["all", "mean"])
def test_repeated_ids_are_pairs_and_pairing_finds_what_they_hide(equal):
    rng = np.random.default_rng(0)
    own = rng.normal(0, 1, 8)
    before, after = (
        table([gaussian(mean=(x + s, x + s + 8)).simulate(150, rng) for x in own], "abcdefgh")
        for s in (0, 0.4)
    )
    paired = ml.compare(GAUSSIAN, before, after, equal=equal)
    apart = ml.compare(GAUSSIAN, before, after, equal=equal, paired=False)
    assert paired.pvalue < 0.02 and apart.pvalue > 0.1
    assert "taken as the same animal" in paired.notes[0]
    widths = [test.differences().eval("upper - lower")["mean[1]"] for test in (paired, apart)]
    assert widths[0] < widths[1] / 2
    with pytest.raises(ml.InputError, match="not every sample holds h"):
        ml.compare(GAUSSIAN, before, after[after["id"] != "h"], paired=True)


@pytest.mark.parametrize("equal", ["all", "mean"])
def test_blocks_remove_a_confounded_day(equal):
    """The groups are alike within a day, but one was mostly recorded on the first."""
    rng, model = np.random.default_rng(0), ml.HMM(1, ml.Normal(), random=None)
    days = np.repeat([0, 1], [10, 2]), np.repeat([0, 1], [2, 10])
    samples = [animals(0 * day, rng, 12 * j, block=day) for j, day in enumerate(days)]
    shifted = [x.assign(y=x["y"] + x["block"]) for x in samples]
    assert ml.compare(MEAN, *shifted).z == pytest.approx(ml.compare(MEAN, *samples).z, abs=0.02)
    assert ml.compare(model, *shifted, equal=equal).pvalue > 0.05
    assert ml.compare(model, *(x.drop(columns="block") for x in shifted), equal=equal).pvalue < 0.05


def test_a_covariate_of_the_dish_is_judged_by_the_dishes():
    """Six dishes differ widely, and their dose explains little of that."""
    rng, model = np.random.default_rng(0), ml.HMM(2, ml.Normal(sd=1.0), transitions="~ dose")
    laws = [gaussian(p, 0.3, (0, 6)) for p in (0.08, 0.15, 0.15, 0.4, 0.4, 0.7)]
    series = [laws[dish].simulate(150, rng) for dish in DISHES]
    data = table(series, range(30), block=DISHES, dose=DISHES % 2)
    by_dish = ml.covariate_test(model, data)
    assert by_dish.pvalue > 0.2 and by_dish.notes[0].code == "blocks"
    assert ml.covariate_test(model, data.drop(columns="block")).pvalue < 0.05


def test_dishes_within_groups_are_the_units():
    a = table(group(gaussian(mean=(0, 4)), 6, 80, 0), range(6), block="aaabbb")
    b = table(group(gaussian(mean=(1, 5)), 6, 80, 1), range(6, 12), block="cccddd")
    test = ml.compare(GAUSSIAN, a, b)
    assert test.pvalue == pytest.approx(1 / 3) and test.notes[0].code == "blocks"


def test_one_block_leaves_the_animals_as_the_units():
    rng = np.random.default_rng(0)
    a, b = (animals(rng.normal(size=5), rng, 5 * j) for j in range(2))
    pd.testing.assert_frame_equal(MEAN.fit(a.assign(block=1)).summary(), MEAN.fit(a).summary())
    plain = ml.compare(MEAN, a, b)
    for other in (1, 2):
        test = ml.compare(MEAN, a.assign(block=1), b.assign(block=other))
        assert test.pvalue == plain.pvalue
        pd.testing.assert_frame_equal(test.differences(), plain.differences())


def test_an_interval_is_students_for_the_means_of_the_dishes():
    rng = np.random.default_rng(0)
    data = animals(np.arange(6)[DISHES], rng, block=DISHES).sample(frac=1, random_state=0)
    row = MEAN.fit(data).summary().loc["mean[1]"]
    expected = stats.ttest_1samp(data.groupby("block")["y"].mean(), 0).confidence_interval()
    assert (row["lower"], row["upper"]) == pytest.approx(expected, abs=1e-4)
    assert row["note"] == "blocks"


@pytest.mark.parametrize("ids", [0, 30])
def test_blocks_that_hold_both_groups_are_strata(ids):
    """The interval is that of least squares on the animals' means, with a term for each stratum."""
    rng = np.random.default_rng(0)
    day = rng.normal(0, 3, 6)
    a, b = (animals(rng.normal(day[DISHES], 1), rng, first, block=DISHES) for first in (0, ids))
    row = ml.compare(MEAN, a, b[::-1], draws=9).differences().loc["mean[1]"]
    means = np.concatenate([data.groupby("id")["y"].mean() for data in (a, b)])
    strata = np.tile(DISHES if ids else np.arange(30), 2)
    design = np.column_stack([np.repeat([0, 1], 30), pd.get_dummies(strata, dtype=float)])
    (gap, *_), (squares,), rank, _ = np.linalg.lstsq(design, means, rcond=None)
    expected = stats.t.interval(0.95, 60 - rank, gap, np.sqrt(squares / (60 - rank) / 15))
    assert (row["lower"], row["upper"]) == pytest.approx(expected, abs=1e-3)
