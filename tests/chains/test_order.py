from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from chains.models import random_kernel
from scipy import optimize, special, stats

from markovlab.chains import MarkovChain, select_order
from markovlab.chains.counts import Sequences
from markovlab.chains.free.euler import Trails, shuffle, shuffled_counts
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


def animals(rng, count, n, sd, memory=0.0, dish=1):
    """Binary chains whose log-odds of switching vary by `sd` between dishes of `dish` animals."""
    odds = (sd * rng.normal(size=(count // dish, 2)) - 1).repeat(dish, axis=0)
    y = np.zeros((n + 20, count), int)
    for t in range(2, len(y)):
        again = np.where(y[t - 2] == y[t - 1], -memory, memory)
        y[t] = y[t - 1] ^ (rng.random(count) < special.expit(odds[range(count), y[t - 1]] + again))
    return list(y[20:].T)


def windows(word, width):
    return Counter(tuple(word[t : t + width]) for t in range(len(word) - width + 1))


def trails_of(words, width):
    sequences = Sequences.of(MarkovChain().read([np.array(word) for word in words]))
    return Trails.of(sequences, *sequences.runs(width + 1), width)


def respell(word, width, trails, after, edge):
    word = list(word[:width])
    while (edge := after[edge]) >= 0:
        word.append(trails.key[edge] % 3)
    return tuple(word)


@pytest.mark.parametrize("text, width", [("001021", 1), ("0010211201", 2), ("0011010001110", 3)])
def test_a_shuffle_is_uniform_on_the_sequences_with_the_same_windows(text, width):
    word, other = tuple(map(int, text)), (2, 1, 0, 0, 1, 2)
    counts = windows(word, width)
    candidates = (word[:width] + rest for rest in product(set(word), repeat=len(word) - width))
    alike = {one for one in candidates if windows(one, width) == counts}
    trails, rng = trails_of([other, word], width), np.random.default_rng(0)
    drawn = Counter(
        respell(word, width, trails, shuffle(trails, rng), trails.first_edge[1])
        for _ in range(5000)
    )
    assert set(drawn) == alike and len(alike) > 2
    assert stats.chisquare(list(drawn.values())).pvalue > 1e-3


def test_the_counts_of_a_shuffle_are_those_of_its_sequences():
    words = np.random.default_rng(0).integers(3, size=(4, 30))
    trails = trails_of(words, 2)
    after = shuffle(trails, np.random.default_rng(1))
    again = [respell(word, 2, trails, after, trails.first_edge[i]) for i, word in enumerate(words)]
    loglik, pooled = shuffled_counts(trails, 3, 27, 1, np.random.default_rng(1))
    assert loglik[0] == pytest.approx(sum(MarkovChain(2).fit(word).loglik for word in again))
    np.testing.assert_array_equal(pooled[0], MarkovChain(2).fit(again).counts.to_numpy().ravel())


@pytest.mark.parametrize("count, n, sd", [(8, 1500, 0.7), (150, 15, 1.0)])
def test_first_order_animals_that_differ_do_not_look_second_order(count, n, sd):
    rng = np.random.default_rng(0)
    samples = [animals(rng, count, n, sd) for _ in range(40)]
    tables = [select_order(sample, 2, draws=39) for sample in samples]
    pooled = [select_order(sample, 2, draws=39, random=None) for sample in samples]
    assert stats.kstest([table.pvalue[2] for table in tables], "uniform").pvalue > 0.01
    assert np.mean([table.bic.idxmin() == 1 for table in tables]) >= 0.9
    assert np.mean([table.pvalue[2] <= 0.05 for table in pooled]) > 0.7


def test_a_memory_that_only_many_short_sequences_show_is_found():
    table = select_order(animals(np.random.default_rng(0), 300, 15, 0.5, memory=0.5), draws=199)
    assert table.pvalue[2] <= 0.01 < table.pvalue[3] and table.bic.idxmin() == 2


def test_memories_of_opposite_signs_are_found():
    rng = np.random.default_rng(0)
    sample = [y for memory in (-0.4, 0.4) for y in animals(rng, 3, 1000, 0, memory)]
    assert select_order(sample, 2, draws=199).pvalue[2] <= 0.01


def test_the_statistic_adds_up_the_animals_own():
    sample = animals(np.random.default_rng(0), 4, 200, 1.0)
    sample[0] = np.where(np.arange(200) % 9 == 0, np.nan, sample[0])
    columns = ["statistic", "df", "observations"]
    own = sum(select_order(y, draws=1)[columns] for y in sample)
    pd.testing.assert_frame_equal(select_order([*sample, [0, 1]], draws=9)[columns], own)


def test_varying_chains_have_the_dirichlet_multinomial_likelihood():
    sample = animals(np.random.default_rng(0), 10, 100, 1.0)
    counts = np.array([np.bincount(2 * y[:-1] + y[1:], minlength=4) for y in sample])
    ones, visits = counts[:, 1::2], counts[:, ::2] + counts[:, 1::2]

    def loss(x):
        a, b = np.exp(x[2]) * special.expit([x[:2], -x[:2]])
        orders = np.log(special.comb(visits, ones))  # a sequence is one order of its counts
        return (orders - stats.betabinom.logpmf(ones, visits, a, b)).sum()

    row = select_order(sample, 1, draws=9).loc[1]
    assert (row.fit, row.parameters) == ("individuals", 3)
    assert row.loglik == pytest.approx(-optimize.minimize(loss, np.zeros(3)).fun, abs=1e-3)


@pytest.mark.parametrize(
    "sd, dish, expected", [(0, 1, "pooled"), (1, 1, "individuals"), (1, 5, "blocks")]
)
def test_the_criteria_follow_what_varies(sd, dish, expected):
    sample = animals(np.random.default_rng(0), 40, 100, sd, dish=dish)
    ids = np.arange(40).repeat(100)
    data = pd.DataFrame({"id": ids, "block": ids // 5, "value": np.concatenate(sample)})
    table = select_order(data, draws=9)
    assert (table.bic.idxmin(), table.fit[1]) == (1, expected)


@pytest.mark.parametrize("count, random", [(2, "auto"), (5, None), (1, "all")])
def test_pooled_sequences_are_segments_of_one_series(count, random):
    sample = animals(np.random.default_rng(0), count, 100, 1.0)
    one = pd.DataFrame({"segment": np.arange(count).repeat(100), "value": np.concatenate(sample)})
    pd.testing.assert_frame_equal(select_order(sample, random=random), select_order(one))


def test_constant_animals_and_a_high_order_are_no_obstacle():
    table = select_order(["aaaaaa", "bbbbbb", "aaaaa"], 2)
    assert table.pvalue.tolist()[1:] == [1, 1] and table.bic.idxmin() < 2
    dna = list(np.random.default_rng(0).integers(4, size=(3, 300)))
    assert select_order(dna, 30, draws=9).bic.idxmin() == 0
