import numpy as np
import pandas as pd
import pytest
from chains.models import random_kernel
from scipy import stats

from markovlab.chains import MarkovChain, select_order
from markovlab.chains.free.shuffle import Strata


def test_rain(shared):  # published: the R package markovchain
    table = select_order(pd.read_csv(shared / "series/rain.csv")["rain"], 3)
    assert table.loglik.tolist() == pytest.approx(
        [-1133.827, -1038.063, -1025.095, -1005.563], abs=5e-4
    )


def test_pewee(shared):  # published: Kharin and Piatlitski
    table = select_order(pd.read_csv(shared / "series/pewee.csv")["phrase"], 4).loc[1:]
    assert table.loglik.tolist() == pytest.approx(
        [-694.1269, -368.6229, -353.9767, -315.8440], abs=5e-5
    )
    assert table.bic.tolist() == pytest.approx([1424.2, 801.9, 808.6, 768.3], abs=0.05)


def test_geyser(shared):
    long = pd.read_csv(shared / "series/geyser.csv")["duration"] >= 3
    table = select_order(long, 3)
    assert table.loglik.tolist() == pytest.approx(
        [-191.8906, -133.1939, -126.0724, -126.0147], abs=5e-5
    )
    assert table.df.tolist()[1:] == [1, 1, 1]  # two short eruptions never follow each other
    assert MarkovChain().fit(long).counts.loc[False, False] == 0


def test_orders_share_one_sample_and_the_true_one_is_chosen():
    y = MarkovChain(2).at(random_kernel(3, 2, np.random.default_rng(0))).simulate(3000, rng=0)
    table = select_order(y, 4)
    for order in range(5):
        fit = MarkovChain(order).fit(y[4 - order :])
        assert table.loc[order, ["loglik", "aic", "bic"]].tolist() == pytest.approx(
            [fit.loglik, fit.aic, fit.bic]
        )
    np.testing.assert_allclose(table.statistic[1:], 2 * np.diff(table.loglik))
    assert table.bic.idxmin() == 2
    assert table.pvalue[2] <= 0.001 and table.pvalue[3] > 0.01


def test_an_order_that_memorises_the_data_is_not_chosen():
    table = select_order(np.random.default_rng(0).integers(4, size=1500), 10, draws=99)
    assert table.bic.idxmin() == table.aic.idxmin() == 0
    assert table.note[10] and not table.note[1]


def test_the_test_holds_its_level_where_chi_square_does_not():
    truth = MarkovChain(1).at(random_kernel(4, 1, np.random.default_rng(1)))
    rows = [select_order(truth.simulate(300, rng=i), 4, draws=99, rng=i) for i in range(200)]
    for order in (2, 3, 4):
        assert 0.01 <= np.mean([table.pvalue[order] <= 0.05 for table in rows]) <= 0.1
    assert np.mean([table.chi2_pvalue[4] <= 0.05 for table in rows]) > 0.25


@pytest.mark.parametrize("scale", [1, 1000])
def test_shuffles_follow_the_law_of_tables_with_fixed_margins(scale):
    table = scale * np.array([[3, 1, 2], [1, 4, 2]])
    row, column = np.nonzero(table)
    strata = Strata(0 * row, row, column, table[row, column])

    def g(tables):
        expected = stats.contingency.expected_freq(table)
        return 2 * stats.entropy(tables.reshape(-1, 6), expected.ravel(), axis=1) * table.sum()

    assert (strata.statistic, strata.df) == (pytest.approx(g(table)[0]), 2)
    exact = g(stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(20_000))
    null = strata.null(20_000, np.random.default_rng(0))
    assert stats.ks_2samp(null.round(6), exact.round(6)).pvalue > 0.01
