"""Chains through the one `compare`, its calibrations, `simulate_test` and `power`."""

import numpy as np
import pytest
from chains.models import random_family, random_kernel
from scipy import stats

import markovlab as ml
from markovlab.chains import azzalini
from markovlab.chains.free import layout

FIRST = ml.MarkovChain(1)


def group(law, individuals, n, seed):
    return [law.simulate(n, rng=seed + i) for i in range(individuals)]


def assert_level(study, conservative=False):
    """Within three standard errors of 5%."""
    error = 3 * np.sqrt(0.05 * 0.95 / len(study.pvalues))
    assert study.failed == 0
    assert study.rejection_rate(0.05) < 0.05 + error
    assert conservative or study.rejection_rate(0.05) > 0.05 - error


def test_the_statistic_is_the_sum_of_g_tests_over_contexts():
    law = FIRST.at(random_kernel(3, 1, np.random.default_rng(0)))
    samples = [law.simulate(n, rng=n) for n in (5000, 6000, 7000)]
    counts = np.stack([FIRST.fit(y).counts for y in samples], axis=1)
    tests = [stats.chi2_contingency(table, lambda_="log-likelihood") for table in counts]
    test = ml.compare(FIRST, *samples)
    assert test.statistic == pytest.approx(sum(one.statistic for one in tests))
    assert (test.df, test.calibration) == (12, "stretches")
    one = ml.compare(FIRST, *samples, equal="after[1]")
    assert (one.statistic, one.df) == (pytest.approx(tests[1].statistic, abs=1e-6), 4)
    odds = ml.compare(FIRST, *samples, equal="odds[1→2]")  # part of a context: no closed form
    assert odds.df == 2 and 0 < odds.statistic < one.statistic
    assert ml.compare(FIRST, *samples[::-1]).statistic == pytest.approx(test.statistic)
    assert ml.compare(FIRST, samples[0], samples[0]).statistic == 0


@pytest.mark.parametrize(
    "a, b, df",
    [
        ("abbabaabab", "abcabccabb", 3),  # c is absent from one sample
        ("ababbabbbab" * 200, "abbbabbab" * 200, 1),  # a never follows a
        ("aabba", "abbaa", 2),
    ],
)
def test_df_follows_the_support_and_the_pvalue_is_resampled(a, b, df):
    test = ml.compare(FIRST, a, b, draws=99)
    assert (test.df, test.calibration) == (df, "stretches" if len(a) > 128 else "bootstrap")
    assert test.chi2_pvalue == pytest.approx(stats.chi2.sf(test.statistic, df))
    assert test.fits[0].loglik == pytest.approx(FIRST.fit(a).loglik)
    assert len(test.fits[0].transitions) == len(set(a))
    assert test.differences()["difference"].notna().all()


@pytest.mark.parametrize("symbols, order, n", [(4, 3, 200), (10, 1, 100)])
def test_the_default_holds_its_level_on_sparse_counts(symbols, order, n):
    model = ml.MarkovChain(order)
    law = model.at(random_kernel(symbols, order, np.random.default_rng(0)))
    study = ml.simulate_test(model, law, law, n=n, replicates=120, calibration="auto", draws=99)
    assert_level(study, conservative=True)
    assert np.mean(study.chi2_pvalues <= 0.05) > 0.15


@pytest.mark.parametrize("equal", ["all", "after[0]"])
def test_the_default_holds_its_level_for_many_short_persistent_chains(equal):
    law = FIRST.at([[0.95, 0.03, 0.02], [0.05, 0.9, 0.05], [0.02, 0.03, 0.95]])
    study = ml.simulate_test(
        FIRST, *[law] * 10, n=30, equal=equal, replicates=40, calibration="auto", draws=39
    )
    assert np.mean(study.pvalues <= 0.5) < 0.72  # a shuffle within contexts gives over 0.9


@pytest.mark.parametrize("n", [300, 20_000])
def test_both_resampling_schemes_tend_to_chi_square_and_find_a_difference(n):
    a, b = (FIRST.at([[1 - p, p], [0.5, 0.5]]).simulate(n, rng=n) for p in (0.3, 0.7))
    for equal, df in [("all", 2), ("after[0]", 1)]:
        test = ml.compare(FIRST, a, b, equal=equal, calibration="bootstrap")
        assert test.pvalue == 0.001
        assert stats.kstest(test.null, stats.chi2(df).cdf).statistic < 0.1


def test_chi_square_holds_with_structural_zeros_in_long_chains():
    law = FIRST.at([[0, 0.5, 0.5], [0.3, 0.3, 0.4], [0.5, 0.5, 0]])
    study = ml.simulate_test(FIRST, law, law, n=(1000, 3000), replicates=2000)
    assert study.df == 4
    assert_level(study)


@pytest.mark.parametrize("equal", ["all", "after[0]"])
def test_groups_of_varying_individuals_hold_their_level(equal):
    law = FIRST.at([[0.7, 0.3], [0.4, 0.6]])
    other = law if equal == "all" else FIRST.at([[0.7, 0.3], [0.6, 0.4]])
    study = ml.simulate_test(
        FIRST, law, other, n=200, individuals=6, spread=0.5, equal=equal,
        replicates=80, calibration="auto", draws=99,
    )  # fmt: skip
    assert_level(study, conservative=True)
    assert np.mean(study.chi2_pvalues <= 0.05) > 0.15


def test_a_restriction_on_the_stationary_law_is_met():
    a, b = (FIRST.at([[1 - x, x], [y, 1 - y]]) for x, y in [(0.4, 0.2), (0.2, 0.1)])

    def same_share(a, b):
        return a.stationary[0] - b.stationary[0]

    samples = a.simulate(300, 0), b.simulate(300, 1)
    test = ml.compare(FIRST, *samples, equal=same_share, calibration="bootstrap", draws=49)
    assert (test.df, test.calibration, test.failed) == (1, "bootstrap", 0)
    assert same_share(*test.restricted) == pytest.approx(0, abs=1e-6)
    assert_level(ml.simulate_test(FIRST, a, b, n=1000, equal=same_share, replicates=500))


def test_order_twelve_on_dna_is_compared_without_naming_its_parameters(monkeypatch):
    monkeypatch.setattr(layout, "cell_names", lambda *_: pytest.fail("The cells were named."))
    a, b = np.random.default_rng(0).integers(4, size=(2, 100_000))
    test = ml.compare(ml.MarkovChain(12), a, b, draws=199)
    assert test.chi2_pvalue < 1e-6 and test.pvalue > 0.01


@pytest.mark.parametrize("method, k", [("ml", None), ("ql", 2), ("ql", 10), ("pl", None)])
def test_the_adjusted_test_holds_its_level(method, k):
    family = azzalini(method=method, k=k)
    law = family.at([0.7])
    study = ml.simulate_test(family, law, law, n=(1000, 2500), replicates=1500)
    assert_level(study)
    assert (np.mean(study.statistics > 3.84) > 0.07) == (method != "ml")


@pytest.mark.parametrize("equal, df", [("all", 2), ("theta[0]", 1)])
def test_the_adjustment_serves_vector_parameters(equal, df):
    family = random_family(3, 2, 2, method="ql", k=3)
    other = family.at([0.3, 0.3 if equal == "all" else -0.5])
    study = ml.simulate_test(
        family, family.at([0.3, 0.3]), other, n=1000, equal=equal, replicates=400
    )
    assert study.df == df
    assert_level(study)


@pytest.mark.parametrize("individuals, calibration", [(1, "bootstrap"), (5, "permutation")])
def test_quasi_likelihood_can_be_resampled(individuals, calibration):
    family = azzalini(method="ql", k=3)
    law = family.at([0.6])
    study = ml.simulate_test(
        family, law, law, n=60, individuals=individuals, replicates=20, calibration="auto", draws=39
    )
    assert_level(study, conservative=True)
    a, b = group(law, individuals, 300, 0), group(family.at([0.95]), individuals, 300, 9)
    test = ml.compare(family, a, b, calibration=calibration)
    assert test.pvalue < 0.01


@pytest.mark.parametrize("individuals", [1, 5])
def test_an_interval_finds_a_difference_near_a_bound(individuals):
    family = azzalini(method="ql", k=3)
    a, b = (group(family.at([x]), individuals, 300, seed) for x, seed in [(0.6, 0), (0.95, 9)])
    assert ml.compare(family, a, b).differences()["lower"].iloc[0] > 0


@pytest.mark.parametrize("kind", ["free", "parametric"])
def test_power_rises_with_the_individuals_and_takes_pilots(kind):
    family = azzalini(method="ql", k=10)
    model = ml.MarkovChain(2) if kind == "free" else family
    a, b = (group(family.at([theta]), 4, 30, seed) for theta, seed in [(0.45, 0), (0.95, 9)])
    pilots = ml.compare(model, a, b, calibration="chi2").fits
    curve = ml.power(model, *pilots, n=100, individuals=[2, 10], replicates=40).curve
    assert curve.power[0] == 0 and curve.power[1] > 0.7
