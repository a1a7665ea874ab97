"""The level and power of `select_order` on simulated populations: the table of docs/chains.md.

Run `python benchmarks/order.py [replicates] [case ...]`.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from markovlab.chains import select_order
from markovlab.core.random import stream

DRAWS = 39  # the test is exact for any number; its power is a little higher with more


class Case(NamedTuple):
    lengths: list[int]
    symbols: int = 2
    sd: float = 0.5  # between animals, of the log-odds of each move against staying
    stay: float = 1.9  # minus the mean of those log-odds
    memory: float = 0.0  # added to the log-odds of repeating the symbol before the last
    memory_sd: float = 0.0  # of that, between animals
    dish_sd: float = 0.0  # as `sd`, between dishes of five
    gaps: float = 0.0  # the share of symbols that are missing


CASES = {
    "20 of 1,000": Case([1000] * 20),
    "20 of 1,000, identical": Case([1000] * 20, sd=0),
    "20 of 1,000, sd 0.25": Case([1000] * 20, sd=0.25),
    "20 of 1,000, less persistent": Case([1000] * 20, stay=1),
    "60 of 600, identical, little persistence": Case([600] * 60, sd=0, stay=0.1),
    "10 of 2,400, identical, little persistence": Case([2400] * 10, sd=0, stay=0.1),
    "3 of 1,000, sd 1": Case([1000] * 3, sd=1),
    "3 symbols, 12 of 30 to 2,000": Case(np.geomspace(30, 2000, 12).astype(int).tolist(), 3),
    "4 symbols, 20 of 300, 5% missing": Case([300] * 20, 4, gaps=0.05),
    "200 of 15, sd 1": Case([15] * 200, sd=1, stay=1),
    "200 of 15, identical": Case([15] * 200, sd=0, stay=1),
    "4 symbols, 200 of 15, sd 1": Case([15] * 200, 4, sd=1, stay=1),
    "8 dishes of 5, 100 each": Case([100] * 40, sd=0.2, dish_sd=0.8),
    "4 of 5,000 and 2 of 200": Case([5000] * 4 + [200] * 2, stay=0.3),
    "order 2: 20 of 1,000": Case([1000] * 20, memory=0.15),
    "order 2: 20 of 1,000, stronger": Case([1000] * 20, memory=0.4),
    "order 2: 20 of 1,000, identical": Case([1000] * 20, sd=0, memory=0.15),
    "order 2: 20 of 1,000, of either sign": Case([1000] * 20, memory_sd=0.25),
    "order 2: 200 of 15, sd 1": Case([15] * 200, sd=1, stay=1, memory=0.4),
    "order 2: 200 of 15, identical": Case([15] * 200, sd=0, stay=1, memory=0.4),
    "order 2: 4 symbols, 200 of 15, identical": Case([15] * 200, 4, sd=0, stay=1, memory=0.6),
}


def simulate(case: Case, rng: np.random.Generator) -> pd.DataFrame:
    count, same = len(case.lengths), np.eye(case.symbols)
    animals, shape = np.arange(count), (count, case.symbols, case.symbols)
    moves = case.sd * rng.normal(size=shape) + case.dish_sd * rng.normal(size=shape)[animals // 5]
    memory = rng.normal(case.memory, case.memory_sd, (count, 1, 1, 1))
    odds = ((moves - case.stay) * (1 - same))[:, None] + memory * same[:, None]
    cumulative = softmax(odds, axis=-1).cumsum(axis=-1)[..., :-1]
    y = np.zeros((50 + max(case.lengths), count), int)  # the first 50 are dropped
    for t, uniform in enumerate(rng.random((len(y) - 2, count, 1)), start=2):
        y[t] = (uniform > cumulative[animals, y[t - 2], y[t - 1]]).sum(axis=1)
    values = np.concatenate([y[50 : 50 + n, i] for i, n in enumerate(case.lengths)])
    ids = animals.repeat(case.lengths)
    table = pd.DataFrame({"id": ids, "value": values})
    table["value"] = table["value"].mask(rng.random(len(ids)) < case.gaps)
    return table.assign(block=ids // 5) if case.dish_sd else table


def rates(name: str, replicates: int) -> np.ndarray:
    """By default, then pooled: how often order 1 is rejected at 5%, and BIC picks the truth."""
    case, found = CASES[name], []
    for replicate in range(replicates):
        rng = stream(0, name, replicate)
        data, truth = simulate(case, rng), 2 if case.memory or case.memory_sd else 1
        tables = [select_order(data, random=x, draws=DRAWS, rng=rng) for x in ("auto", None)]
        found.append([(t.pvalue[2] <= 0.05, t.bic.idxmin() == truth) for t in tables])
    return np.mean(found, axis=0).ravel()


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        found = rates(name, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print("|", name, *(f"| {rate:.1%}" for rate in found), "|", flush=True)
