"""Tests between named samples, and the planning of a study from a pilot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.allocation import allocate
from markovlab.comparison.compare import compare, compare_individuals
from markovlab.comparison.differences import from_units
from markovlab.comparison.equivalence import Margin
from markovlab.comparison.pairs import adjusted, pairs_of, pairs_table, pairwise_tests
from markovlab.comparison.planning.power import Power, power
from markovlab.comparison.pseudovalues import PseudoValues
from markovlab.comparison.result import Comparison
from markovlab.core.errors import FitError, unknown
from markovlab.core.layout import DERIVED
from markovlab.core.links import REAL, Link
from markovlab.core.notes import UNLIKE
from markovlab.inference.result import FitResult, Model
from markovlab.study.columns import common_share
from markovlab.study.levels import alpha_of

Samples = Mapping[str, Any]  # tables, or fits to them
Control = str | Mapping[str, str] | None
MOST_IN_PAIRS = 6  # groups, which make 15 pairs
OUTCOME = ["statistic", "df", "chi2_pvalue", "pvalue", "mc_error", "calibration"]


def compare_named(
    model: Model, samples: Samples, paired: bool | None = None, nested: bool = False, **options: Any
) -> Comparison:
    """Between the samples, or between the animals of a single one."""
    if len(samples) > 1:
        return compare(
            model, *samples.values(), names=list(samples), paired=paired, nested=nested, **options
        )
    if options.get("calibration") in ("individuals", "permutation"):  # each is a sample of one
        options["calibration"] = "auto"
    (only,) = samples.values()
    return compare_individuals(model, only.data if isinstance(only, FitResult) else only, **options)


def pairs_at(
    model: Model, samples: Samples, level: float, margin: Margin | None, adjust: str, **options: Any
) -> pd.DataFrame:
    """The table of `compare_pairs`; with a margin, also whether each pair is `equivalent`."""
    alpha = alpha_of(level)
    tests = pairwise_tests(model, samples, adjust=adjust, alpha=alpha, **options)
    table = pairs_table(tests, adjust, alpha)
    if margin is None:
        return table
    pvalues = pd.Series(
        float("nan") if isinstance(test, FitError) else test.equivalence(margin, level).pvalue
        for test in tests.values()
    )
    pvalues[:] = adjusted(pvalues.to_numpy(), adjust)
    return table.assign(equivalence_pvalue=pvalues, equivalent=pvalues < alpha)


def name_of(equal: str | list[str]) -> str:
    return equal if isinstance(equal, str) else " + ".join(equal)


def comparisons(
    groups: Sequence[str], control: Control, pairs: bool | None = None
) -> list[tuple[str, tuple]]:
    """Each line against its control; or all the groups at once, and then their `pairs`.

    By default only a few groups are tested in pairs, since pairs grow as their square. A group that
    a mapping of controls does not name is in no test.
    """
    if len(groups) < 2:
        return []
    if isinstance(control, Mapping):
        named = [*control, *control.values()]
        for name in set(named) - set(groups):
            raise unknown("group", name, groups)
        groups = [name for name in groups if name in named]
    if control:
        return [("pair", pair) for pair in pairs_of(groups, control)]
    listed: list[tuple[str, tuple]] = [("groups", tuple(groups))]
    if len(groups) > 2 and (len(groups) <= MOST_IN_PAIRS if pairs is None else pairs):
        listed += [("pair", pair) for pair in pairs_of(groups, None)]
    return listed


def share_differences(
    model: Model, groups: Samples, shares: pd.DataFrame, level: float, **design: Any
) -> pd.DataFrame:
    """Two groups' mean `shares` of time in the common states, with intervals on a test's units."""
    parts = [model.read(rows) for rows in groups.values()]
    kept = [np.arange(part.individuals) for part in parts]
    allocation = allocate(parts, kept, design.get("paired"), design.get("nested", False), ())
    if not allocation.several:
        return pd.DataFrame()
    animals = [
        (group, id) for group, part in zip(groups, parts, strict=True) for id in part.ids or ()
    ]
    values = shares.pivot(index=["group", "id"], columns="state", values="share").loc[animals]
    names = [common_share(state) for state in values]
    scale = Link("share", REAL.forward, lambda x: np.clip(x, 0, 1))
    units = values.groupby(allocation.unit).mean().to_numpy()
    pseudo = PseudoValues(names, units, np.zeros((2, len(names))), allocation, [scale] * len(names))
    (table,) = from_units(pseudo, level)
    return (
        table.rename_axis("parameter").reset_index().assign(**dict(zip("ab", groups, strict=True)))
    )


def one_of_pairs(model: Model, samples: Samples, needed: float, **options: Any) -> Comparison:
    """One pair of several, with the draws to tell whether its p-value is under that `needed`."""
    (found,) = pairwise_tests(model, samples, adjust="none", alpha=needed, **options).values()
    if isinstance(found, FitError):
        raise found
    return found


def adjusted_within(tests: pd.DataFrame, column: str, method: str) -> pd.Series:
    """A column of p-values, adjusted over the rows of each scope and hypothesis."""
    families = tests[column].astype(float).groupby([tests["scope"], tests["hypothesis"]])
    return families.transform(lambda pvalues: adjusted(pvalues.to_numpy(), method))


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
