"""Tests between named samples, and the planning of a study from a pilot."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from markovlab.comparison.compare import compare, compare_individuals
from markovlab.comparison.pairs import adjusted
from markovlab.comparison.planning.power import Power, power
from markovlab.comparison.result import Comparison
from markovlab.core.layout import DERIVED
from markovlab.core.notes import UNLIKE
from markovlab.inference.result import Model

Samples = Mapping[str, pd.DataFrame]
OUTCOME = ["statistic", "df", "chi2_pvalue", "pvalue", "mc_error", "calibration"]


def compare_named(
    model: Model, samples: Samples, paired: bool | None = None, **options: Any
) -> Comparison:
    """Between the samples, or between the animals of a single one."""
    if len(samples) > 1:
        return compare(model, *samples.values(), names=list(samples), paired=paired, **options)
    if options.get("calibration") in ("individuals", "permutation"):  # each is a sample of one
        options["calibration"] = "auto"
    return compare_individuals(model, *samples.values(), **options)


def comparisons(groups: Samples, within: bool) -> list[tuple[str, tuple]]:
    """All the groups at once, each pair of more than two, and the animals within each group."""
    listed: list[tuple[str, tuple]] = [("groups", tuple(groups))] if len(groups) > 1 else []
    if len(groups) > 2:
        listed += [("pair", pair) for pair in combinations(groups, 2)]
    if within or len(groups) == 1:
        listed += [("within", (name,)) for name, rows in groups.items() if rows["id"].nunique() > 1]
    return listed


def draws_for_pairs(groups: int) -> int:
    """Twice the fewest with which a pair can reach 0.05 once its p-value is adjusted."""
    return 40 * math.comb(groups, 2) - 1


def adjusted_pairs(tests: pd.DataFrame, method: str) -> pd.Series:
    """The p-values of the rows on pairs, adjusted within each hypothesis."""
    pairs = tests[tests["scope"] == "pair"].groupby("hypothesis")["pvalue"]
    return pairs.transform(lambda pvalues: adjusted(pvalues.to_numpy(), method))


def is_void(test: Comparison, equal: str | list[str]) -> bool:
    """Whether it tests the switching between states that do not correspond across its samples."""
    if not any(note.code == UNLIKE for note in test.cautions):
        return False
    layout = test.fits[0].likelihood.conditional.layout
    names = {equal} if isinstance(equal, str) else set(equal)
    return any(
        name in DERIVED or (layout.select(name) & layout.select("transitions")).any()
        for name in names - {"all", "spread"}
    )


def findings(differences: pd.DataFrame, pairs: int) -> pd.DataFrame:
    """The tested rows of the differences between two groups, which are one of so many pairs.

    Each p-value already allows for its test's quantities. Bonferroni's factor allows for the pairs.
    """
    tested = differences.dropna(subset="adjusted_pvalue")
    return tested.assign(adjusted_pvalue=(pairs * tested["adjusted_pvalue"]).clip(upper=1))


def behind_pvalues(tests: pd.DataFrame) -> pd.DataFrame:
    """To print: beside each p-value, only the statistic that it came from."""
    if "z" not in tests:
        return tests
    tests, by_z = tests.copy(), tests["z"].notna()
    for name in tests.columns.intersection(["statistic", "df", "chi2_pvalue"]):
        tests[name] = tests[name].mask(by_z)
    order = list(tests.columns.drop("z"))
    order.insert(order.index("pvalue"), "z")
    return tests[order]


def power_from_pilot(model: Model, pilot: Samples, rng: int, **design: Any) -> Power:
    """The power of a study in which the fits to the pilot's groups are the truth."""
    # A comparison matches the states between the groups; separate fits would not.
    fits = compare_named(model, pilot, calibration="chi2", rng=rng).fits
    return power(model, *fits, rng=rng, **design)
