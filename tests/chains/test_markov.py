import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from chains.models import random_kernel, stationary_contexts
from scipy import stats

from markovlab.chains import MarkovChain, counts, select_order, support
from markovlab.core.errors import InputError, LimitError

TEXT = "GATTACAGGCATTAGACCATGATTACAT"


def slow_counts(sequence, width):
    windows = (tuple(sequence[t : t + width]) for t in range(len(sequence) - width + 1))
    return Counter(window for window in windows if None not in window)


@pytest.mark.parametrize("seed", range(24))
def test_counts_equal_a_plain_loop(seed, monkeypatch):
    monkeypatch.setattr(counts, "SORTED_AT_ONCE", 37)
    rng = np.random.default_rng(seed)
    size, width = [(2, 1), (3, 3), (4, 9), (200, 2), (4, 31), (2, 62)][seed % 6]
    rate = [0, 0.02][seed % 4 // 2]
    sequences = [
        [None if rng.random() < rate else int(x) for x in rng.integers(size, size=length)]
        for length in [200, *rng.integers(1, 150, size=seed % 5)]
    ]
    coded = counts.Sequences.of(MarkovChain().read(sequences), tuple(range(size)))
    keys, table = coded.count(width)
    words = [tuple(word) for word in counts.spell(keys, size, width)]
    for row, sequence in zip(table.toarray(), sequences, strict=True):
        found = {word: count for word, count in zip(words, row, strict=True) if count}
        assert found == slow_counts(sequence, width)


def test_a_long_sequence_is_counted_across_blocks():
    y = np.random.default_rng(0).integers(4, size=3 * counts.CHUNK + 5).astype(np.uint8)
    expected = np.bincount(16 * y[:-2] + 4 * y[1:-1] + y[2:]).reshape(16, 4)
    np.testing.assert_array_equal(MarkovChain(2).fit(y).counts, expected)


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda s: np.array(list(s)),
        lambda s: np.array(list(s), dtype="S1"),
        lambda s: np.frombuffer(s.encode(), np.uint8),
        lambda s: [ord(c) - 70 for c in s],
        lambda s: [ord(c) * 10**15 for c in s],
        lambda s: [float(ord(c)) for c in s],
        lambda s: [c * 3 for c in s],
        lambda s: pd.Series(list(s), dtype="string"),
        lambda s: pd.Categorical(list(s), categories=list("ACGTU")),
        lambda s: pd.DataFrame({"id": "x", "base": list(s)}),
        lambda s: {"x": s},
        lambda s: [s],
    ],
)
def test_every_form_of_a_sequence_gives_the_same_fit(form):
    expected, fit = MarkovChain(2).fit(TEXT), MarkovChain(2).fit(form(TEXT))
    assert fit.loglik == pytest.approx(expected.loglik)
    np.testing.assert_array_equal(fit.counts, expected.counts)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", "N"])
def test_nothing_is_counted_across_a_gap_or_two_sequences(gap):
    model = MarkovChain(2, missing="N")
    apart = model.fit([TEXT[:11], TEXT[11:]])
    broken = model.fit([*TEXT[:11], gap, *TEXT[11:]])
    pd.testing.assert_frame_equal(broken.counts, apart.counts)
    assert (broken.observations, broken.missing, apart.missing) == (len(TEXT) - 4, 1, 0)


def test_the_estimate_is_the_share_of_each_context():
    fit = MarkovChain(1).fit(["dry", "dry", "wet", "dry", "wet", "wet", "dry", "wet"])
    assert fit.transitions.loc["dry", "wet"] == pytest.approx(3 / 4)
    assert fit.loglik == pytest.approx(np.log(1 / 4 * (3 / 4) ** 3 * (2 / 3) ** 2 / 3))
    assert fit.estimate.loglik(["wet", "dry", "wet"]) == pytest.approx(np.log(2 / 3 * 3 / 4))
    assert fit.estimate.loglik(["wet", "fog"]) == -np.inf
    wilson = stats.binomtest(3, 4).proportion_ci(method="wilson")
    assert fit.summary().loc["p[dry→wet]", ["lower", "upper"]].tolist() == pytest.approx(wilson)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_simulation_is_stationary_and_recovers_the_chain(order):
    table = random_kernel(3, order, np.random.default_rng(order))
    truth = MarkovChain(order, symbols="abc").at(table)
    law = stationary_contexts(table).reshape(3, -1).sum(axis=1) if order else table
    np.testing.assert_allclose(truth.stationary, law)
    summary = MarkovChain(order).fit(truth.simulate(100_000, rng=0)).summary()
    assert (np.abs(summary.estimate - np.append(table, law)) < 4 * summary.se).all()
    template = truth.template(order + 1)
    rows = np.tile(template.layout.pack(truth), (5000, 1))
    data = template.simulate(rows, np.zeros(5000, int), np.random.default_rng(0))
    firsts = np.bincount(data.columns["value"].codes[:: order + 1])
    assert stats.chisquare(firsts, 5000 * law).pvalue > 1e-3


def test_the_stationary_standard_error_is_that_of_a_two_state_chain():
    fit = MarkovChain().fit(MarkovChain().at([[0.9, 0.1], [0.3, 0.7]]).simulate(5000, rng=0))
    (_, a), (b, _) = fit.transitions.to_numpy()
    expected = np.sqrt(a * b * (2 - a - b) / (a + b) ** 3 / 5000)
    assert fit.summary(method="wald").se["stationary[0]"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("forks", [0, 10**6])
def test_a_large_chain_gets_the_same_stationary_law(forks, monkeypatch):
    y = np.random.default_rng(0).choice(4, 400 + forks // 200, p=[0.4, 0.3, 0.2, 0.1])
    model = MarkovChain(3 if forks else 6)
    expected = model.fit(y).stationary
    monkeypatch.setattr(support, "SOLVED_DIRECTLY", 50)
    np.testing.assert_allclose(model.fit(y).stationary, expected, atol=1e-8)


def test_intervals_for_several_individuals_are_the_jackknife():
    chains = [MarkovChain().at([[1 - a, a], [0.4, 0.6]]) for a in (0.1, 0.3, 0.5, 0.7)]
    ys = [chain.simulate(300 + 100 * i, rng=i) for i, chain in enumerate(chains)]
    fit = MarkovChain().fit(ys)
    left_out = np.array(
        [MarkovChain().fit(ys[:i] + ys[i + 1 :]).transitions.loc[0, 1] for i in range(4)]
    )
    se = np.sqrt(3 / 4 * ((left_out - fit.transitions.loc[0, 1]) ** 2).sum())
    row = fit.summary().loc["p[0→1]"]
    assert (row.se, row.note) == (pytest.approx(se), "individuals")
    assert row.upper - row.lower > 4 * se


def test_zeros_are_flagged_or_structural():
    y = "ababbabbbab" * 9
    free = MarkovChain().fit(y).summary().loc["p[a→a]"]
    assert "boundary" in free.note and free.lower == 0 < free.upper
    declared = MarkovChain(forbidden=["aa"]).fit(y)
    assert declared.summary().loc["p[a→a]"].tolist() == [0, 0, 0, 0, "fixed"]
    assert declared.notes == () and declared.parameters == 1
    assert "aa" not in "".join(declared.estimate.simulate(5000, rng=0))


def test_a_dead_end_is_noted_and_simulation_goes_on():
    fit = MarkovChain().fit("aababbz")
    assert "dead_end" in [note.code for note in fit.notes]
    assert fit.stationary.sum() == pytest.approx(1)
    assert set(fit.estimate.simulate(500, rng=0)) == set("abz")


def test_order_twelve_on_dna_takes_memory_for_the_contexts_seen():
    y = np.random.default_rng(0).integers(4, size=50_000).astype(np.uint8)
    MarkovChain(12).fit(y[:100])
    tracemalloc.start()
    fit = MarkovChain(12).fit(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # a full table would take 537 MB
    assert fit.observations == 50_000 - 12
    assert len(repr(fit)) < 3000


def test_fits_print_text_as_text():
    fit = MarkovChain().fit(["<b>", "x", "x", "<b>"] * 5)
    assert "<b>" in repr(fit) and "<b>" not in fit._repr_html_()


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: MarkovChain(-1), InputError, "whole number"),
        (lambda: MarkovChain(1.5), InputError, "whole number"),
        (lambda: MarkovChain(10**9), LimitError, "limit"),
        (lambda: MarkovChain(40).fit(TEXT * 9), LimitError, "order 30"),
        (lambda: MarkovChain(3).fit("AC"), InputError, "4 consecutive"),
        (lambda: MarkovChain().fit("aaaa"), InputError, "constant"),
        (lambda: MarkovChain().fit([]), InputError, "empty"),
        (lambda: MarkovChain().fit([None, None]), InputError, "missing"),
        (lambda: MarkovChain().fit(np.linspace(0, 1, 50)), InputError, "measurements"),
        (lambda: MarkovChain().fit([0, 1, np.inf, 0, 1]), InputError, "infinite"),
        (lambda: MarkovChain().fit([[1, 2, 1], ["1", "2", "1"]]), InputError, "text and as a num"),
        (lambda: MarkovChain(symbols="ACGT").fit("ACNGT"), InputError, "'N', in row 2"),
        (lambda: MarkovChain(forbidden=["TT"]).fit(TEXT), InputError, "forbidden"),
        (lambda: MarkovChain(forbidden=["tt"]).fit(TEXT), InputError, "Unknown symbol"),
        (lambda: MarkovChain().at([[0.5, 0.6], [0.5, 0.5]]), InputError, "sum to one"),
        (lambda: MarkovChain(2).at([[0.5, 0.5], [0.5, 0.5]]), InputError, "shape"),
        (lambda: MarkovChain().at(np.eye(2)).simulate(5), InputError, "reducible"),
        (lambda: MarkovChain().fit(["aaaa", "bbbb"]).stationary, InputError, "reducible"),
        (lambda: MarkovChain().fit(TEXT).estimate.simulate(10**12), LimitError, "limit"),
        (lambda: select_order(TEXT, draws=0), InputError, "draws"),
        (lambda: select_order(TEXT, random="none"), InputError, "random"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
