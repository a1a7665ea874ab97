"""Welch's contrasts and their resampling, against SciPy, least squares and brute force."""

from itertools import permutations, product
from math import factorial

import numpy as np
import pandas as pd
import pytest
from inference.populations import table
from scipy import stats

import markovlab as ml
from markovlab.comparison.allocation import Allocation, Regression
from markovlab.comparison.welch import Welch

# With one normal state and equal lengths, an animal's pseudo-value is its own mean.
MEAN = ml.HMM(1, ml.Normal(sd=1.0))
POOLED = ml.HMM(1, ml.Normal(sd=1.0), random=None)


def contrast(allocation, values, weights=(-1, 1), floor=0.0):
    welch = Welch(allocation, Regression.on_samples(allocation.sample, np.array([weights], float)))
    return welch(welch.centred(np.asarray(values)[:, None]), np.array([floor]))


def assert_same(found, expected):
    numbers = found.t, found.df, found.pvalue(1e-9)
    assert [x.item() for x in numbers] == pytest.approx(
        [expected.statistic, expected.df, expected.pvalue]
    )
    limits = found.estimate.item() + np.array([-1, 1]) * found.margin(1e-9, 0.9).item()
    np.testing.assert_allclose(limits, expected.confidence_interval(0.9))


def animals(means):
    return [np.tile([x - 1, x + 1], 50) for x in means]


@pytest.mark.parametrize("sizes", [(2, 2), (3, 12), (9, 4)])
def test_one_stratum_is_welchs_test(sizes):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 3, sizes[0]), rng.normal(2, 1, sizes[1])
    expected = stats.ttest_ind(b, a, equal_var=False)
    assert_same(contrast(Allocation.plain(sizes), np.r_[a, b]), expected)


def test_rounding_never_takes_a_contrast_away():
    for sizes in [*product(range(1, 41, 3), repeat=2), (1, 30), (3, 28), (5, 3000), (700, 900)]:
        found = contrast(Allocation.plain(sizes), np.repeat([0.0, 1.0], sizes), floor=1.0)
        assert found.estimate.item() == pytest.approx(1), sizes


def test_pairs_are_the_paired_test_and_one_sample_is_students():
    a, b = np.random.default_rng(0).normal([[0], [1]], [[3], [1]], (2, 7))
    pairs = Allocation(np.repeat([0, 1], 7), np.tile(np.arange(7), 2), paired=True)
    assert_same(contrast(pairs, np.r_[a, b]), stats.ttest_rel(b, a))
    assert_same(contrast(Allocation.plain([7]), a, [1]), stats.ttest_1samp(a, 0))


@pytest.mark.parametrize("counts", [[[3, 3]] * 3, [[5, 1], [2, 4], [1, 1], [3, 0]]])
def test_blocks_are_least_squares(counts):
    stratum, sample = np.divmod(np.repeat(np.arange(np.size(counts)), np.ravel(counts)), 2)
    design = np.column_stack([sample, np.eye(len(counts))[stratum]])
    values = np.random.default_rng(0).normal(3 * stratum + sample)
    coefficients, (squares,), rank, _ = np.linalg.lstsq(design, values, rcond=None)
    unit = np.linalg.inv(design.T @ design)[0, 0] ** 0.5
    allocation = Allocation(sample, stratum)
    found = contrast(allocation, values)
    assert found.estimate.item() == pytest.approx(coefficients[0])
    assert found.df.item() <= len(values) - rank + 1e-9
    # Where the floor makes both variances one, the standard error is the classical one.
    assert contrast(allocation, values, floor=100).se.item() == pytest.approx(10 * unit)
    if np.ptp(counts) == 0:
        assert found.se.item() == pytest.approx(unit * (squares / (len(values) - rank)) ** 0.5)


def test_the_deviate_has_the_tail_of_t():
    found = contrast(Allocation.plain([4, 5]), [0, 1, 2, 1, 3, 5, 4, 7, 4])
    assert found.z.item() == pytest.approx(stats.norm.isf(found.pvalue(1e-9).item() / 2), rel=0.005)


@pytest.mark.parametrize("model", [MEAN, POOLED], ids=["mixed", "pooled"])
@pytest.mark.parametrize("paired", [False, True])
def test_differences_are_the_t_test_of_the_animals_means(model, paired):
    a, b = np.random.default_rng(0).normal([[0], [1]], [[2], [1]], (2, 6))
    expected = stats.ttest_rel(b, a) if paired else stats.ttest_ind(b, a, equal_var=False)
    row = ml.compare(model, animals(a), animals(b), paired=paired).differences().loc["mean[1]"]
    assert row["pvalue"] == pytest.approx(expected.pvalue, rel=1e-3)
    assert (row["lower"], row["upper"]) == pytest.approx(expected.confidence_interval(), abs=1e-3)


def test_a_restriction_of_one_sample_is_students_test():
    means = np.random.default_rng(0).normal(1, 1, 9)
    test = ml.compare(MEAN, animals(means), equal=lambda a: a.mean[0] - 0.7, draws=19_999)
    assert test.pvalue == pytest.approx(stats.ttest_1samp(means, 0.7).pvalue, abs=4 * test.mc_error)


@pytest.mark.parametrize(
    ("sample", "stratum"),
    [("000111", "000000"), ("0001111", "0110101"), ("001122", "010101"), ("000112", "012010")],
)
def test_every_arrangement_within_strata_is_enumerated_once(sample, stratum):
    sample, stratum = (np.array(list(x), dtype=int) for x in (sample, stratum))
    allocation = Allocation(sample, stratum)

    def deals(orders):
        return [tuple(sample[np.argsort(order)]) for order in orders]

    allowed = [p for p in permutations(range(len(sample))) if (stratum[list(p)] == stratum).all()]
    every, drawn = (
        allocation.every_order(),
        allocation.random_orders(3000, np.random.default_rng(0)),
    )
    assert sorted(deals(every)) == sorted(set(deals(allowed)))
    assert (stratum[every] == stratum).all() and (stratum[drawn] == stratum).all()
    counts = pd.Series(deals(drawn)).value_counts()
    assert len(counts) == allocation.arrangements() and stats.chisquare(counts).pvalue > 0.001


def test_the_pvalue_of_pairs_is_scipys_exact_one():
    a, b = np.random.default_rng(0).normal([[0], [1.5]], 1, (2, 8))
    test = ml.compare(POOLED, animals(a), animals(b), paired=True)
    exact = stats.permutation_test((b - a,), np.mean, permutation_type="samples")
    assert (test.pvalue, test.mc_error, len(test.null)) == (exact.pvalue, 0, 256)


def test_the_pvalue_within_blocks_is_near_the_exact_one():
    """Normal draws guard the permutations, which can raise it a little."""
    a, b = np.random.default_rng(0).normal([[0], [1]], 1, (2, 6)) + np.repeat([0, 9], 3)
    samples = table(animals(a), block="xxxyyy"), table(animals(b), 6, block="xxxyyy")
    test = ml.compare(POOLED, *samples)

    def gaps(x, y):
        return np.array([sum(p[3:]) - sum(p[:3]) for p in permutations([*x, *y])])

    every = np.abs(gaps(a[:3], b[:3])[:, None] + gaps(a[3:], b[3:]))
    exact = np.mean(every >= abs(b.sum() - a.sum()) - 1e-9)
    assert len(test.null) == 400 and exact - 0.01 <= test.pvalue < exact + 0.04


@pytest.mark.parametrize(("groups", "size"), [(3, 2), (32, 10), (120, 2), (300, 1)])
def test_the_least_p_value_of_many_equal_groups(groups, size):
    ways = factorial(groups * size) // factorial(size) ** groups
    least = Allocation.plain([size] * groups).least_pvalue()
    assert least == pytest.approx(factorial(groups) / ways, rel=1e-9, abs=1e-300)


def test_one_odd_group_is_found_among_forty():
    rng = np.random.default_rng(0)
    groups = [list(rng.poisson(5 + 10 * (k == 0), (8, 20))) for k in range(40)]
    assert ml.compare(ml.HMM(1, ml.Poisson(), random=None), *groups, draws=99).pvalue == 0.01
