"""The choice of a chain's order."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from markovlab.chains.free.model import MarkovChain
from markovlab.chains.free.result import is_saturated
from markovlab.chains.free.shuffle import Strata
from markovlab.chains.support import Support
from markovlab.core.errors import require_count
from markovlab.core.inputs import DataLike
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.core.thresholds import AMPLE_COUNT
from markovlab.inference.resampling import resampled_pvalue
from markovlab.inference.selection import aic, bic


def select_order(
    data: DataLike,
    max_order: int = 3,
    *,
    symbols: Iterable[Hashable] | None = None,
    missing: Iterable[Hashable] = (),
    draws: int = 999,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Fit orders 0 to `max_order` to the same symbols: those with `max_order` known before them.

    Parameters
    ----------
    data, symbols, missing
        As for `MarkovChain` and its `fit`. Several sequences are taken to follow one chain.
    max_order
        The highest order to try.
    draws, rng
        The shuffles behind a p-value where counts are sparse, and their seed or generator.

    Returns
    -------
    pandas.DataFrame
        By order: `loglik`, `parameters`, `aic` and `bic` (lower is better), and the
        likelihood-ratio test of the order below against it: `statistic`, `df` (from the
        transitions seen), `chi2_pvalue`, and `pvalue` with its `mc_error` and `calibration`.

    Examples
    --------
    >>> import markovlab as ml
    >>> days = ml.MarkovChain().at([[0.8, 0.2], [0.4, 0.6]]).simulate(500, rng=0)
    >>> int(ml.select_order(days)["bic"].idxmin())
    1
    """
    require_count("number of draws", draws)
    model = MarkovChain(max_order, symbols, missing)
    longest = model.bind(model.read(data))
    keys, counts = longest.support.keys, longest.counts.sum(axis=0)
    size, observations, seed = longest.support.size, int(counts.sum()), draw_seed(rng)
    rows = []
    for order in range(max_order, -1, -1):
        keys, merged = np.unique(keys % size ** (order + 1), return_inverse=True)
        counts = np.bincount(merged, counts)
        support = Support(keys, size, order, np.zeros(1, np.int64))
        loglik = float(support.best_loglik(counts))
        saturated, contexts = is_saturated(counts), len(support.first)
        parameters = (contexts * size if saturated else len(keys)) - contexts  # as in `ChainFit`
        rows.append(
            {
                "loglik": loglik,
                "parameters": parameters,
                "aic": aic(loglik, parameters),
                "bic": bic(loglik, parameters, observations),
                **_test(support, counts, draws, stream(seed, "order", order)),
                "observations": observations,
                "note": "too few data for this order" if saturated else "",
            }
        )
    table = pd.DataFrame(rows[::-1], pd.RangeIndex(max_order + 1, name="order"))
    return table.astype({"df": "Int64"})


def _test(
    support: Support, counts: np.ndarray, draws: int, rng: np.random.Generator
) -> dict[str, Any]:
    """Does the oldest symbol of a context tell anything about the next one?"""
    numbers = ("statistic", "df", "chi2_pvalue", "pvalue", "mc_error")
    if support.order == 0:
        return {**dict.fromkeys(numbers, np.nan), "calibration": ""}
    context, symbol = np.divmod(support.keys, support.size)
    oldest, recent = np.divmod(context, support.size ** (support.order - 1))
    strata = Strata(recent, oldest, symbol, counts)
    statistic, df = strata.statistic, strata.df
    chi2 = pvalue = float(chdtrc(df, statistic)) if df else 1.0
    error, calibration = 0.0, "chi2"
    if (strata.least_expected[strata.degrees > 0] < max(AMPLE_COUNT, df**0.5)).any():
        pvalue, error = map(float, resampled_pvalue(statistic, strata.null(draws, rng)))
        calibration = "shuffle"
    values = (statistic, df, chi2, pvalue, error)
    return {**dict(zip(numbers, values, strict=True)), "calibration": calibration}
