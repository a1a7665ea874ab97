"""Every pair of several samples, with p-values adjusted for their number."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from markovlab.comparison.compare import compare
from markovlab.comparison.hypotheses import Equal
from markovlab.core.errors import FitError, InputError, LimitError, unknown
from markovlab.core.inputs import DataLike
from markovlab.core.notes import UNLIKE
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.inference.result import Model

ADJUSTMENTS = ("holm", "bh", "none")
MOST_SAMPLES = 500


def compare_pairs(
    model: Model,
    samples: Mapping[str, DataLike],
    *,
    equal: Equal = "all",
    adjust: str = "holm",
    calibration: str = "auto",
    draws: int = 999,
    paired: bool | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Test every pair of several samples.

    Each pair's draws depend on its names alone, so adding a sample changes no raw p-value.

    Parameters
    ----------
    samples
        The data of each sample, by name.
    adjust
        "holm", "bh" (Benjamini and Hochberg) or "none".
    model, equal, calibration, draws, paired, rng
        As in `compare`.

    Returns
    -------
    pandas.DataFrame
        A row for each pair `a`, `b`, with its `pvalue` and `adjusted_pvalue`. A pair with no
        proper maximum has NaN, and the reason in `note`. `unlike_states` is true for a pair whose
        states do not correspond.

    Examples
    --------
    >>> import markovlab as ml
    >>> samples = {"x": "aaaabbbb" * 20, "y": "aaaabbbb" * 10, "z": "aabb" * 40}
    >>> table = ml.compare_pairs(ml.MarkovChain(), samples, calibration="chi2")
    >>> (table["adjusted_pvalue"] < 0.05).tolist()
    [False, True, True]
    """
    if adjust not in ADJUSTMENTS:
        raise unknown("adjustment", adjust, ADJUSTMENTS)
    if not isinstance(samples, Mapping) or len(samples) < 2:
        raise InputError("Give a mapping from the names of at least two samples to their data.")
    if len(samples) > MOST_SAMPLES:
        raise LimitError(f"The limit is {MOST_SAMPLES} samples in pairs, not {len(samples)}.")
    pairs, seed = list(combinations(samples, 2)), draw_seed(rng)
    columns = ["statistic", "df", "chi2_pvalue", "pvalue", "mc_error", "calibration", "z"]

    def test(places: range) -> dict[str, object]:
        a, b = pairs[places.start]
        try:
            found = compare(
                model, samples[a], samples[b], equal=equal, calibration=calibration, draws=draws,
                paired=paired, names=(a, b), rng=stream(seed, *sorted([str(a), str(b)])),
            )  # fmt: skip
        except FitError as error:
            return {"a": a, "b": b, UNLIKE: False, "note": str(error)}
        values = {name: getattr(found, name) for name in columns}
        unlike = bool(found.case.unlike)
        return {"a": a, "b": b, **values, UNLIKE: unlike, "note": " ".join(found.cautions)}

    rows = map_batches(test, len(pairs), 1, "pairs")
    table = pd.DataFrame(rows, columns=["a", "b", *columns, "adjusted_pvalue", UNLIKE, "note"])
    table["adjusted_pvalue"] = adjusted(table["pvalue"].to_numpy(float), adjust)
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
