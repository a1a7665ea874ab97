"""Small simulations for claims of the first paper that its own study does not cover."""

import numpy as np
import pandas as pd
from scipy.stats import chi2, ks_1samp

from markovlab.comparison.planning.size import simulate_test
from markovlab.core.random import stream
from markovlab.hmm.families import Normal
from markovlab.hmm.model import HMM
from markovlab.papers.designs import LARVA, LENGTH, printed_larva

SERIES = 100  # for the number of states, where the departure from chi-square is large
# Larva 1 is tested against a copy of itself that takes these estimates from larva 2.
BORROWED = {
    "kappa2": ["kappa2"],
    "all but kappa2": ["a12", "a21", "mean", "kappa1"],
    "emissions": ["mean", "kappa1", "kappa2"],
    "transitions": ["a12", "a21"],
}


def experiments(printed: pd.DataFrame, replicates: int, seed: int) -> pd.DataFrame:
    """A row for each experiment, from the paper's Table 1."""
    first, second = printed.iloc[0].to_dict(), printed.iloc[1]
    rows = []
    for name, columns in BORROWED.items():
        study = simulate_test(
            LARVA,
            printed_larva(first),
            printed_larva(first | second[columns].to_dict()),
            n=(LENGTH, LENGTH),
            replicates=replicates,
            rng=stream(seed, "experiment", name),
        )
        rows.append((name, study.rejection_rate(0.05), np.nan, replicates))
    count = min(SERIES, replicates)
    rows.append(("one state against two", *_states(count, seed), count))
    return pd.DataFrame(rows, columns=["experiment", "value", "pvalue", "replicates"])


def _states(count: int, seed: int) -> tuple[float, float]:
    """How far the likelihood ratio of one state against two is from chi-square."""
    rng = stream(seed, "experiment", "states")
    one, two = (HMM(states, Normal(sd=1.0)) for states in (1, 2))
    series = rng.normal(size=(count, 200))
    statistics = [2 * (two.fit(y, starts=16, rng=rng).loglik - one.fit(y).loglik) for y in series]
    test = ks_1samp(statistics, chi2(3).cdf)
    return test.statistic, test.pvalue
