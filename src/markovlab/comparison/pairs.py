"""Pairs of several samples, all or each against its control, with adjusted p-values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.calibration.choice import MOST_DRAWS
from markovlab.comparison.compare import compare
from markovlab.comparison.hypotheses import Equal
from markovlab.comparison.result import Comparison
from markovlab.core.errors import FitError, InputError, LimitError, listing, unknown
from markovlab.core.inputs import DataLike
from markovlab.core.notes import UNLIKE
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.core.thresholds import TAIL_OF_ADJUSTED
from markovlab.inference.intervals import require_level
from markovlab.inference.result import FitResult, Hierarchical, Model

ADJUSTMENTS = ("holm", "bh", "none")
MOST_SAMPLES = 500


def compare_pairs(
    model: Model,
    samples: Mapping[str, DataLike],
    *,
    control: str | Mapping[str, str] | None = None,
    equal: Equal = "all",
    adjust: str = "holm",
    calibration: str = "auto",
    draws: int = 999,
    paired: bool | None = None,
    nested: bool = False,
    alpha: float = 0.05,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Test every pair of several samples, or each against its control.

    Each pair's draws depend on its names alone. They rise above `draws` for a pair whose p-value is
    too small for them to settle its adjustment.

    Parameters
    ----------
    samples
        The data of each sample, by name.
    control
        The sample that every other is set against, or a mapping from samples to their own controls.
        The adjustment is then for those comparisons only.
    adjust
        "holm", "bh" (Benjamini and Hochberg) or "none".
    alpha
        The level at which adjusted p-values will be judged.
    model, equal, calibration, draws, paired, nested, rng
        As in `compare`.

    Returns
    -------
    pandas.DataFrame
        A row for each pair `a` (the control) and `b`, with its `pvalue` and `adjusted_pvalue`. A
        pair with no proper maximum has NaN, and the reason in `note`. `unlike_states` is true where
        the states do not correspond. `attainable` is false where the units are too few for any
        difference to reach `alpha` on its own.

    Examples
    --------
    >>> import markovlab as ml
    >>> samples = {"x": "aaaabbbb" * 20, "y": "aaaabbbb" * 10, "z": "aabb" * 40}
    >>> table = ml.compare_pairs(ml.MarkovChain(), samples, calibration="chi2")
    >>> (table["adjusted_pvalue"] < 0.05).tolist()
    [False, True, True]
    >>> ml.compare_pairs(ml.MarkovChain(), samples, control="y")[["a", "b"]].to_numpy().tolist()
    [['y', 'x'], ['y', 'z']]
    """
    tests = pairwise_tests(
        model, samples, control=control, equal=equal, adjust=adjust, calibration=calibration,
        draws=draws, paired=paired, nested=nested, alpha=alpha, rng=rng,
    )  # fmt: skip
    return pairs_table(tests, adjust, alpha)


def pairwise_tests(
    model: Model,
    samples: Mapping[str, DataLike | FitResult],
    *,
    control: str | Mapping[str, str] | None = None,
    adjust: str = "holm",
    alpha: float = 0.05,
    draws: int = 999,
    rng: Seed = 0,
    **options: Any,
) -> dict[tuple[str, str], Comparison | FitError]:
    """The comparisons behind `compare_pairs`, or why there is none. `options` are `compare`'s."""
    if adjust not in ADJUSTMENTS:
        raise unknown("adjustment", adjust, ADJUSTMENTS)
    require_level(alpha)
    if not isinstance(samples, Mapping) or len(samples) < 2:
        raise InputError("Give a mapping from the names of at least two samples to their data.")
    pairs, seed = pairs_of(list(samples), control), draw_seed(rng)
    enough = min(ceil(TAIL_OF_ADJUSTED / _strictest(len(pairs), adjust, alpha)) - 1, MOST_DRAWS)
    samples = _fitted_once(model, samples, pairs, seed)

    def test(places: range) -> Comparison | FitError:
        a, b = pairs[places.start]
        rng = stream(seed, *sorted([str(a), str(b)]))
        try:
            found = compare(
                model, samples[a], samples[b], names=(a, b), draws=draws, rng=rng, **options
            )
            # In steps, since most small p-values are settled long before the last.
            more = draws
            while found.mc_error and more < enough and found.pvalue * more < TAIL_OF_ADJUSTED:
                more = min(10 * more + 9, enough)
                found = found.redrawn(more, rng)
        except FitError as error:
            return error
        return found

    return dict(zip(pairs, map_batches(test, len(pairs), 1, "pairs"), strict=True))


def _fitted_once(
    model: Model, samples: Mapping[str, Any], pairs: Sequence[tuple[str, str]], seed: int
) -> Mapping[str, DataLike | FitResult]:
    """With a fit in place of each sample of an HMM that is in several pairs."""
    uses = Counter(name for pair in pairs for name in pair)
    names = [x for x in samples if uses[x] > 1 and not isinstance(samples[x], FitResult)]
    if not isinstance(model, Hierarchical):
        return samples

    def fit(places: range) -> DataLike | FitResult:
        name = names[places.start]
        try:
            return model.fit(samples[name], rng=stream(seed, "fit", str(name)))
        except InputError:  # each of its pairs will give the cause
            return samples[name]

    return {**samples, **dict(zip(names, map_batches(fit, len(names), 1, "fits"), strict=True))}


def pairs_of(
    names: Sequence[str], control: str | Mapping[str, str] | None
) -> list[tuple[str, str]]:
    """Each pair to be tested, with its control first."""
    if control is None:
        if len(names) > MOST_SAMPLES:
            raise LimitError(f"The limit is {MOST_SAMPLES} samples in pairs, not {len(names)}.")
        return list(combinations(names, 2))
    own = control if isinstance(control, Mapping) else {x: control for x in names if x != control}
    for name in (*own, *own.values()):
        if name not in names:
            raise unknown("sample", name, names)
    if itself := [name for name in own if own[name] == name]:
        raise InputError(f"{listing(itself)} cannot be its own control.")
    if idle := [name for name in names if name not in own and name not in own.values()]:
        raise InputError(f"No control is given for {listing(idle)}.")
    return [(own[name], name) for name in names if name in own]


def pairs_table(
    tests: Mapping[tuple[str, str], Comparison | FitError], adjust: str, alpha: float
) -> pd.DataFrame:
    """What `compare_pairs` returns."""
    columns = ["statistic", "df", "chi2_pvalue", "pvalue", "mc_error", "calibration", "z"]
    needed = _strictest(len(tests), adjust, alpha)

    def row(found: Comparison | FitError) -> dict[str, object]:
        if isinstance(found, FitError):
            return {UNLIKE: False, "attainable": True, "note": str(found)}
        least, notes = found.least_pvalue, list[str](found.cautions)
        if needed < least <= alpha:
            notes.append(
                f"With so few units no p-value is below {least:.2g}, and among {len(tests)} "
                f"comparisons one needs {needed:.2g} to be significant on its own."
            )
        values = {name: getattr(found, name) for name in columns}
        flags = {UNLIKE: bool(found.case.unlike), "attainable": least <= needed}
        return values | flags | {"note": " ".join(notes)}

    rows = [{"a": a, "b": b} | row(found) for (a, b), found in tests.items()]
    names = ["a", "b", *columns, "adjusted_pvalue", UNLIKE, "attainable", "note"]
    table = pd.DataFrame(rows, columns=names)
    return table.assign(adjusted_pvalue=adjusted(table["pvalue"].to_numpy(float), adjust))


def _strictest(count: int, adjust: str, alpha: float) -> float:
    """The p-value that one comparison needs when no other is significant."""
    return alpha if adjust == "none" else alpha / count


def adjusted(pvalues: np.ndarray, method: str) -> np.ndarray:
    """Holm's or Benjamini and Hochberg's adjustment, over the p-values that are not NaN."""
    order = np.argsort(pvalues)[: int((~np.isnan(pvalues)).sum())]
    ranks, result = np.arange(1, len(order) + 1), pvalues.copy()
    if method == "holm":
        result[order] = np.maximum.accumulate(pvalues[order] * ranks[::-1])
    elif method == "bh":
        result[order] = np.minimum.accumulate((pvalues[order] * len(order) / ranks)[::-1])[::-1]
    return np.minimum(result, 1.0)
