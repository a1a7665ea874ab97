"""Small simulations for claims of the first paper that its own study does not cover.

Each gives a rate, so that batches of replicates can be pooled.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from markovlab.comparison.planning.size import simulate_test
from markovlab.hmm.families import Normal
from markovlab.hmm.model import HMM
from markovlab.papers.designs import LARVA, LENGTH, printed_larva

STATES = "one state against two"
SERIES = 100  # for that one: each needs a search, and a rate near a half is normal with so few
# Larva 1 is tested against a copy of itself that takes these estimates from larva 2.
BORROWED = {
    "kappa2": ["kappa2"],
    "all but kappa2": ["a12", "a21", "mean", "kappa1"],
    "emissions": ["mean", "kappa1", "kappa2"],
    "transitions": ["a12", "a21"],
}


def rate(name: str, printed: pd.DataFrame, replicates: int, rng: np.random.Generator) -> float:
    """The power at 5% in an experiment of `BORROWED`, given Table 1, or the rate of `STATES`."""
    if name == STATES:
        return _below_median(replicates, rng)
    first = printed.iloc[0].to_dict()
    second = first | printed.iloc[1][BORROWED[name]].to_dict()
    truths = printed_larva(first), printed_larva(second)
    study = simulate_test(LARVA, *truths, n=(LENGTH, LENGTH), replicates=replicates, rng=rng)
    return study.rejection_rate(0.05)


def _below_median(count: int, rng: np.random.Generator) -> float:
    """How often the likelihood ratio of one state against two is below chi-square's median."""
    one, two = (HMM(states, Normal(sd=1.0)) for states in (1, 2))
    series = rng.normal(size=(count, 200))
    statistics = [2 * (two.fit(y, starts=16, rng=rng).loglik - one.fit(y).loglik) for y in series]
    return float(np.mean(np.array(statistics) <= chdtri(3, 0.5)))
