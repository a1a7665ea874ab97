import numpy as np
import pytest
from scipy import optimize

from markovlab.core.optimiser import maximise


def rosenbrock(points, members):
    return -optimize.rosen(points.T), -optimize.rosen_der(points.T).T


def test_every_member_reaches_scipys_optimum():
    rng = np.random.default_rng(0)
    design, outcome = rng.normal(size=(20, 60, 4)), rng.integers(2, size=(20, 60))

    def logistic(points, members):
        odds = np.einsum("bnd,bd->bn", design[members], points)
        value = (outcome[members] * odds - np.logaddexp(0, odds)).sum(axis=1)
        residual = outcome[members] - 1 / (1 + np.exp(-odds))
        return value, np.einsum("bn,bnd->bd", residual, design[members])

    found = maximise(logistic, np.zeros((20, 4)), np.eye(4))
    assert found.converged.all()
    for b in range(20):
        best = optimize.minimize(lambda x, b=b: -logistic(x[None], [b])[0][0], np.zeros(4))
        assert found.value[b] == pytest.approx(-best.fun, abs=1e-7)


def test_a_members_path_does_not_depend_on_the_others():
    starts = np.random.default_rng(1).normal(size=(9, 2))
    together = maximise(rosenbrock, starts, 1e-2 * np.eye(2))
    alone = maximise(rosenbrock, starts[4:5], 1e-2 * np.eye(2))
    assert np.array_equal(together.theta[4], alone.theta[0])
    np.testing.assert_allclose(together.theta, 1.0, atol=1e-3)


def test_nan_and_endless_ascents_are_never_called_converged():
    def objective(points, members):
        return np.where(members == 0, np.nan, points[:, 0]), np.ones_like(points)

    found = maximise(objective, np.zeros((2, 1)), np.eye(1))
    assert not found.converged.any()
    assert found.value[0] == -np.inf
    stopped = maximise(objective, np.zeros((2, 1)), np.eye(1), degenerate=lambda x, _: x[:, 0] > 10)
    assert stopped.value[1] == -np.inf


def test_a_step_into_nan_is_shortened():
    def barrier(points, members):
        return np.log(points[:, 0]) - 50 * points[:, 0], 1 / points - 50

    found = maximise(barrier, np.ones((1, 1)), np.eye(1))
    assert found.theta[0, 0] == pytest.approx(0.02, rel=1e-3)


def test_a_member_that_stalls_just_short_of_degeneracy_is_degenerate():
    def cut_off(points, members):
        """Each rises steeply to where it cannot be computed: the first at 9, the second at 3."""
        x = points[:, 0]
        return np.where(x < np.array([9, 3])[members], 5 * x, np.nan), np.full(points.shape, 5.0)

    found = maximise(cut_off, np.zeros((2, 1)), np.eye(1), degenerate=lambda x, _: x[:, 0] > 10)
    assert found.value == pytest.approx([-np.inf, 15], abs=1e-3)
