"""Models with more states than the data hold. All data are simulated."""

import numpy as np
import pytest
from inference.populations import STEPS, codes, table, walkers
from laws import assert_rate

import markovlab as ml

TWO = ml.HMM(2, ml.Normal())


def stateless(count, seed, mean=0.0):
    return list(np.random.default_rng(seed).normal(mean, 1, (count, 80)))


def test_animals_with_one_state_are_not_told_apart_by_their_chance_patterns():
    """Pseudo-values of the free fits reject three times in four."""
    tests = [ml.compare(TWO, stateless(6, k), stateless(6, 99 + k), draws=99) for k in range(4)]
    assert sum(test.pvalue <= 0.05 for test in tests) <= 1
    assert all("spare_states" in codes(test) for test in tests)


def test_a_real_difference_is_still_found():
    """Although one state for each sample explains it under the hypothesis."""
    assert ml.compare(TWO, stateless(6, 0), stateless(6, 1, mean=0.7), draws=99).pvalue <= 0.05


def test_a_design_allows_for_them_too():
    found = ml.anova(TWO, table(stateless(18, 0), line=[*"abc"] * 6), "~ line", draws=99)
    assert found.table["pvalue"].min() > 0.05 and "spare_states" in codes(found)


def test_states_that_the_data_hold_are_not_taken_for_spare():
    assert not ml.compare(STEPS, walkers(4, 80), walkers(4, 80, 1), draws=19).case.spare_states


@pytest.mark.long
@pytest.mark.parametrize("equal", ["all", "transitions"])
def test_the_level_with_a_third_state_for_animals_that_differ(equal):
    model, pairs = (
        STEPS.with_states(3),
        [(walkers(6, seed=k), walkers(8, seed=k + 99)) for k in range(40)],
    )
    assert_rate([ml.compare(model, *pair, equal=equal, draws=99).pvalue <= 0.05 for pair in pairs])
