"""Every pair of several samples, with p-values adjusted for their number."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.compare import compare
from markovlab.core.errors import FitError, InputError, LimitError, unknown
from markovlab.core.likelihood import Model
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream

ADJUSTMENTS = ("holm", "bh", "none")
MOST_SAMPLES = 500


def compare_pairs(
    model: Model,
    samples: Mapping[Any, Any],
    *,
    equal: Any = "all",
    adjust: str = "holm",
    calibration: str = "auto",
    draws: int = 999,
    paired: bool | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """A row for each pair of the named samples. `adjust` is "holm", "bh" or "none".

    Each pair's draws depend on its names alone, so adding a sample changes no raw p-value.
    A pair with no proper maximum has NaN, and the reason in `note`.
    """
    if adjust not in ADJUSTMENTS:
        raise unknown("adjustment", adjust, ADJUSTMENTS)
    if not isinstance(samples, Mapping) or len(samples) < 2:
        raise InputError("Give a mapping from the names of at least two samples to their data.")
    if len(samples) > MOST_SAMPLES:
        raise LimitError(f"The limit is {MOST_SAMPLES} samples in pairs, not {len(samples)}.")
    pairs, seed = list(combinations(samples, 2)), draw_seed(rng)
    columns = ["statistic", "df", "chi2_pvalue", "pvalue", "mc_error", "calibration"]

    def test(places: range) -> dict[str, Any]:
        a, b = pairs[places.start]
        try:
            found = compare(
                model, samples[a], samples[b], equal=equal, calibration=calibration, draws=draws,
                paired=paired, names=(a, b), rng=stream(seed, *sorted([str(a), str(b)])),
            )  # fmt: skip
        except FitError as error:
            return {"a": a, "b": b, "note": str(error)}
        values = {name: getattr(found, name) for name in columns}
        return {"a": a, "b": b, **values, "note": " ".join(found.cautions)}

    table = pd.DataFrame(
        map_batches(test, len(pairs), 1, "pairs"), columns=["a", "b", *columns, "note"]
    )
    table.insert(
        len(columns) + 2, "adjusted_pvalue", adjusted(table["pvalue"].to_numpy(float), adjust)
    )
    if adjust == "holm" and len(pairs) / (draws + 1) > 0.05:
        hint = f"With {draws} draws no pair can reach 0.05 after adjustment: use {20 * len(pairs)}."
        coarse = table["mc_error"] > 0
        table.loc[coarse, "note"] = (table.loc[coarse, "note"] + " " + hint).str.strip()
    return table


def adjusted(pvalues: np.ndarray, method: str) -> np.ndarray:
    """Holm's or Benjamini and Hochberg's adjustment, over the p-values that are not NaN."""
    order = np.argsort(pvalues)[: int((~np.isnan(pvalues)).sum())]
    ranks, result = np.arange(1, len(order) + 1), pvalues.copy()
    if method == "holm":
        result[order] = np.maximum.accumulate(pvalues[order] * ranks[::-1])
    elif method == "bh":
        result[order] = np.minimum.accumulate((pvalues[order] * len(order) / ranks)[::-1])[::-1]
    return np.minimum(result, 1.0)
