"""The choice of a chain's order."""

from collections.abc import Hashable, Iterable
from typing import Literal

import numpy as np
import pandas as pd

from markovlab.chains.free.dirichlet import dirichlet_loglik
from markovlab.chains.free.model import MarkovChain
from markovlab.chains.free.order_tests import OrderTest, pooled_test, population_test
from markovlab.chains.free.result import is_saturated
from markovlab.chains.support import Support, adder
from markovlab.core.errors import require_count, unknown
from markovlab.core.inputs import DataLike
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.core.thresholds import POPULATION
from markovlab.inference.replicates import Replicates
from markovlab.inference.selection import aic, bic


def select_order(
    data: DataLike,
    max_order: int = 3,
    *,
    symbols: Iterable[Hashable] | None = None,
    missing: Iterable[Hashable] = (),
    random: Literal["auto", "all"] | None = "auto",
    draws: int = 999,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Fit orders 0 to `max_order` to the same symbols: those with `max_order` known before them.

    Parameters
    ----------
    data, symbols, missing
        As for `MarkovChain` and its `fit`.
    max_order
        The highest order to try.
    random
        "all" lets each individual have its own transition probabilities, and None takes all the
        sequences to follow one chain. "auto" is "all" for three or more individuals.
    draws, rng
        The shuffles behind a p-value, and their seed or generator.

    Returns
    -------
    pandas.DataFrame
        By order: `loglik`, `parameters`, `aic` and `bic` (lower is better), and the
        likelihood-ratio test of the order below against it: `statistic`, `df` (from the
        transitions seen), `chi2_pvalue`, and `pvalue` with its `mc_error` and `calibration`.

        Where individuals may differ, `statistic` and `df` add up their own, and `pvalue` also
        weighs the `shared_statistic`, of a dependence common to all. `fit` says what the criteria
        are of, whichever has the lowest BIC: one "pooled" chain, or chains that vary between
        "individuals" or between "blocks".

    Examples
    --------
    >>> import markovlab as ml
    >>> laws = [ml.MarkovChain().at([[1 - a, a], [a, 1 - a]]) for a in (0.1, 0.2, 0.5)]
    >>> animals = [law.simulate(2000, rng=i) for i, law in enumerate(laws)]
    >>> [int(ml.select_order(animals, 2, random=x)["bic"].idxmin()) for x in ("auto", None)]
    [1, 2]
    """
    require_count("number of draws", draws)
    if random not in ("auto", "all", None):
        raise unknown("value of `random`", random, ("auto", "all", None))
    model = MarkovChain(max_order, symbols, missing)
    longest = model.bind(model.read(data))
    individuals = np.flatnonzero(longest.observed)
    population = random is not None and len(individuals) >= (POPULATION if random == "auto" else 2)
    by_unit = {"individuals": longest.counts} if population else {}
    if population and (units := Replicates.of(longest, individuals)).kind == "blocks":
        by_unit["blocks"] = longest.sparse_totals(units.indices)
    totals, size = longest.counts.sum(axis=0), longest.support.size
    observations, seed, rows = int(totals.sum()), draw_seed(rng), []
    for order in range(max_order + 1):
        keys, merged = np.unique(longest.support.keys % size ** (order + 1), return_inverse=True)
        support, counts = Support(keys, size, order, np.zeros(1, int)), np.bincount(merged, totals)
        saturated, contexts = is_saturated(counts), len(support.first)
        free = (contexts * size if saturated else len(keys)) - contexts  # as in `ChainFit`
        fits = {"pooled": (float(support.best_loglik(counts)), free)}
        tables = {name: table @ adder(merged, len(keys)).T for name, table in by_unit.items()}
        fits |= {name: (dirichlet_loglik(support, x), free + 1) for name, x in tables.items()}
        best = min(fits, key=lambda name: bic(*fits[name], observations))
        loglik, parameters = fits[best]

        test, shared, source = OrderTest(), np.nan, stream(seed, "order", order)
        if order and population:
            own, sequences = tables["individuals"], longest.sequences
            test, shared = population_test(support, own, sequences, max_order, draws, source)
        elif order:
            test = pooled_test(support, counts, draws, source)
        rows.append(
            {
                "loglik": loglik,
                "parameters": parameters,
                "aic": aic(loglik, parameters),
                "bic": bic(loglik, parameters, observations),
                "fit": best,
                "shared_statistic": shared,
                **test._asdict(),
                "observations": observations,
                "note": "too few data for this order" if saturated else "",
            }
        )
    table = pd.DataFrame(rows).rename_axis("order").astype({"df": "Int64"})
    return table if population else table.drop(columns=["fit", "shared_statistic"])
