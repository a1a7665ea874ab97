"""Which starts a search follows to the end."""

from functools import partial

import numpy as np
import pytest

import markovlab as ml
from markovlab.core.optimiser import maximise
from markovlab.hmm.fitting.race import race


def ridges(points, _):
    """The first coordinate is a height that never changes; the second creeps up to it."""
    height, x = points.T
    return height - np.exp(-x), np.column_stack([0 * x, np.exp(-x)])


def run(heights, **options):
    start = np.column_stack([heights, np.zeros(len(heights))])
    local = partial(maximise, ridges, inverse_hessian=np.eye(2), **options)
    return race(local, start, -np.inf, costly=False, delay=0)[0]


def test_only_the_leader_goes_all_the_way():
    found = run([0.0, 3.0, 1.0])
    assert found.converged.tolist() == [False, True, False]
    assert found.value[1] == pytest.approx(3, abs=1e-8)


def test_starts_go_on_if_their_leader_proves_degenerate():
    found = run([0.0, 3.0, 1.0], degenerate=lambda x, _: (x[:, 0] == 3) & (x[:, 1] > 17))
    assert found.value[1] == -np.inf and found.converged[2]
    assert found.value[2] == pytest.approx(1, abs=1e-8)


def search(model, y, brief):
    fitter = model.bind(model.read(y)).fitter
    return (fitter.brief if brief else fitter).search(np.array([0]), np.random.default_rng(0))


def test_a_brief_search_saves_starts_only_where_states_are_to_spare():
    y = ml.HMM(2, ml.Normal()).at([[0.9, 0.1], [0.2, 0.8]], mean=[0, 3], sd=1).simulate(600, rng=0)
    full, brief = (search(ml.HMM(4, ml.Normal()), y, x) for x in (False, True))
    assert brief.converged and brief.starts < full.starts
    full, brief = (search(ml.HMM(2, ml.Normal()), y, x) for x in (False, True))
    assert (brief.loglik, brief.starts) == (full.loglik, full.starts)
