"""Models and true values that several tests share."""

import numpy as np
from reference import two_states

import markovlab as ml

GAUSSIAN = ml.HMM(2, ml.Normal(sd=1.0))
POOLED = {"random": None, "initial": "stationary"}  # the papers' model, for any individuals
LARVA = ml.HMM(2, ml.VonMises(shared="mean"))


def gaussian(a12=0.4, a21=0.2, mean=(0, 2)):
    """By default, the truth of the first paper's Figure 1."""
    return GAUSSIAN.at(transitions=two_states(a12, a21), mean=mean)


def larva(a12=0.3, a21=0.15, mean=0.0, concentration=(1.5, 45)):
    return LARVA.at(transitions=two_states(a12, a21), mean=mean, concentration=concentration)


def group(law, individuals, n, seed):
    rng = np.random.default_rng(seed)
    return [law.simulate(n, rng) for _ in range(individuals)]


def assert_rate(rejected, expected=0.05, reference_count=np.inf):
    """Within 3.3 standard errors, which a right rate misses once in a thousand."""
    rejected = np.asarray(rejected)
    error = np.sqrt(expected * (1 - expected) * (1 / len(rejected) + 1 / reference_count))
    assert abs(rejected.mean() - expected) < 3.3 * error, rejected.mean()
