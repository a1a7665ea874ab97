import numpy as np
import pytest
import reference
from scipy.special import softmax

import markovlab as ml
from markovlab.core.stationary import stationary_gradient, stationary_law, stationary_laws


@pytest.mark.parametrize("states", [1, 2, 3, 7])
def test_law_and_gradient_against_a_linear_solve(states):
    rng = np.random.default_rng(states)
    odds, payoff = rng.normal(size=(states, states)), rng.normal(size=(1, states))
    matrices = softmax(odds, axis=1)[None]
    laws = stationary_laws(matrices)
    np.testing.assert_allclose(laws[0], reference.stationary(matrices[0]), rtol=1e-12)
    direction = rng.normal(size=odds.shape)
    up, down = (reference.stationary(softmax(odds + h * direction, axis=1)) for h in (1e-6, -1e-6))
    slope = (stationary_gradient(matrices, laws, payoff)[0] * direction).sum()
    assert slope == pytest.approx((up - down) @ payoff[0] / 2e-6, abs=1e-8)


def test_a_chain_that_almost_never_moves_keeps_its_precision():
    law = stationary_law(reference.two_states(1e-30, 3e-30))
    np.testing.assert_allclose(law, [0.75, 0.25], rtol=1e-14)


def test_transient_states_get_nothing_and_two_closed_classes_are_refused():
    assert stationary_law(reference.two_states(0.5, 0.0)).tolist() == [0.0, 1.0]
    with pytest.raises(ml.InputError, match="reducible"):
        stationary_law(np.eye(2))
