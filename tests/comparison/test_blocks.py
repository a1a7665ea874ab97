"""Pairs and blocks: the unit of replication in tests and in intervals."""

import numpy as np
import pandas as pd
import pytest
from laws import GAUSSIAN, assert_rate, gaussian, group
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
    rng, model, pvalues = np.random.default_rng(0), ml.HMM(1, ml.Normal()), []
    days = np.repeat([0, 1], [10, 2]), np.repeat([0, 1], [2, 10])
    for _ in range(200):
        a, b = (animals(day, rng, 12 * j, block=day) for j, day in enumerate(days))
        pvalues.append(ml.compare(model, a, b, equal=equal, draws=19, rng=rng).pvalue)
    assert_rate(np.array(pvalues) <= 0.2, 0.2)
    blind = ml.compare(model, a.drop(columns="block"), b.drop(columns="block"), equal=equal)
    assert blind.pvalue < 0.05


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


def test_a_covariate_of_the_dish_holds_the_level():
    """Dishes differ, but not by their dose. With 32 sign patterns, 1/8 is a possible level."""
    rng, pvalues = np.random.default_rng(0), []
    model = ml.HMM(2, ml.Normal(sd=1.0), transitions="~ dose")
    for _ in range(100):
        laws = [gaussian(*p, (0, 6)) for p in 1 / (1 + np.exp(rng.normal(1, 0.6, (6, 2))))]
        series = [laws[dish].simulate(40, rng) for dish in DISHES]
        data = table(series, range(30), block=DISHES, dose=DISHES % 2)
        test = ml.covariate_test(model, data)
        pvalues.append([test.pvalue, ml.covariate_test(model, data.drop(columns="block")).pvalue])
    by_dish, by_animal = (np.array(pvalues) <= 1 / 8).mean(axis=0)
    assert 0.02 <= by_dish < 0.24 and by_animal > 0.4  # 3.3 standard errors about 1/8
    assert test.notes[0].code == "blocks"


def test_an_interval_is_students_for_the_means_of_the_dishes():
    rng = np.random.default_rng(0)
    data = animals(np.arange(6)[DISHES], rng, block=DISHES).sample(frac=1, random_state=0)
    row = MEAN.fit(data).summary().loc["mean[1]"]
    expected = stats.ttest_1samp(data.groupby("block")["y"].mean(), 0).confidence_interval()
    assert (row["lower"], row["upper"]) == pytest.approx(expected, abs=1e-4)
    assert row["note"] == "blocks"


def test_intervals_cover_when_dishes_differ():
    rng, hits = np.random.default_rng(0), []
    for _ in range(200):
        laws = [gaussian(0.3, 0.3, (0, mean)) for mean in rng.normal(6, 0.5, 5)]
        series = [laws[dish].simulate(30, rng) for dish in DISHES[:25]]
        row = GAUSSIAN.fit(table(series, range(25), block=DISHES[:25]), starts=2).summary()
        hits.append(row["lower"]["mean[2]"] < 6 < row["upper"]["mean[2]"])
    assert_rate(hits, 0.95)  # at least 90%


@pytest.mark.parametrize("ids", [0, 30])
def test_blocks_that_hold_both_groups_are_pairs(ids):
    """Whether or not the animals are the same too, the interval is the paired t interval."""
    rng = np.random.default_rng(0)
    day = rng.normal(0, 3, 6)
    a, b = (
        animals((day + rng.normal(0, 0.5, 6))[DISHES], rng, first, block=DISHES)
        for first in (0, ids)
    )
    row = ml.compare(MEAN, a, b[::-1], draws=9).differences().loc["mean[1]"]
    means = (data.groupby("block")["y"].mean() for data in (b, a))
    expected = stats.ttest_rel(*means).confidence_interval()
    assert (row["lower"], row["upper"]) == pytest.approx(expected, abs=1e-3)
