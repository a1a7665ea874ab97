"""One model's tests between the groups of a study, and the sizes of the differences."""

import json
import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.core.errors import FitError, listing
from markovlab.core.random import stream
from markovlab.io.write import read_written, write_table
from markovlab.pipeline.cache import Kept
from markovlab.pipeline.lifecycle import announce
from markovlab.study.animals import model_and_table, usable_groups
from markovlab.study.fits import facts
from markovlab.study.tests import (
    adjusted_pairs,
    compare_named,
    comparisons,
    draws_for_pairs,
    findings,
    is_void,
)

FACTS = ["statistic", "df", "z", "pvalue", "mc_error", "chi2_pvalue", "calibration", "method"]
TESTS = ["scope", "a", "b", "hypothesis", *FACTS, "failed", "note"]
ESTIMATES = ["a", "b", "parameter", "estimate_a", "estimate_b", "difference"]
DIFFERENCES = [*ESTIMATES, "se", "lower", "upper", "pvalue"]
FINDINGS = ["hypothesis", *ESTIMATES, "pvalue", "adjusted_pvalue"]


def run(
    steps: Path,
    animals: Path,
    tests: Path,
    differences: Path,
    tested: Path,
    shares: Path,
    details: Path,
    *,
    name: str,
    spec: dict,
    hypotheses: list,
    adjust: str,
    within_groups: bool,
    seed: int,
    **options: Any,
) -> None:
    model, table = model_and_table(spec, steps)
    groups = usable_groups(table, read_written(animals, text=["group", "id"]))
    for_pairs = options | {"draws": max(options["draws"], draws_for_pairs(len(groups)))}
    kept = Kept(f"{name}.test", __file__, [spec, seed, options, for_pairs])
    results: list[dict] = []
    for equal in hypotheses:
        hypothesis = equal if isinstance(equal, str) else " + ".join(equal)
        # One animal has no spread.
        for scope, names in comparisons(groups, within_groups and equal != "spread"):
            samples = {group: groups[group] for group in names}
            rng = stream(seed, name, hypothesis, *names)
            settings = for_pairs if scope == "pair" else options
            budgets = scope == "groups" and not any("shares" in other for other in results)
            compute = partial(test, model, samples, budgets, equal=equal, rng=rng, **settings)
            found = kept.get([hypothesis, *names, *["shares"] * budgets], samples.values(), compute)
            sides = dict(zip("ab", names, strict=False)) if len(names) <= 2 else {}
            results.append({"scope": scope, "hypothesis": hypothesis, **sides, **found})
    kept.forget_the_rest()

    rows = pd.DataFrame(results, columns=TESTS)
    rows.insert(TESTS.index("pvalue") + 1, "adjusted_pvalue", adjusted_pairs(rows, adjust))
    write_table(rows, tests)
    records = [
        {"hypothesis": r["hypothesis"], **x} for r in results for x in r.get("differences", ())
    ]
    gaps = pd.DataFrame(records, columns=["hypothesis", *DIFFERENCES, "adjusted_pvalue"])
    # The free fits do not depend on the hypothesis, so each pair's differences are given once.
    write_table(gaps.drop_duplicates(["a", "b", "parameter"])[DIFFERENCES], differences)
    write_table(findings(gaps, math.comb(len(groups), 2))[FINDINGS], tested)
    empty: dict[str, list] = {"group": [], "id": [], "state": [], "share": []}
    write_table(pd.DataFrame(next((r["shares"] for r in results if "shares" in r), empty)), shares)
    details.write_text(json.dumps([r["details"] for r in results]))


def test(model: Any, samples: dict[str, pd.DataFrame], budgets: bool, **options: Any) -> dict:
    announce(f"  testing equal={options['equal']}: {listing(samples)}")
    try:
        result = compare_named(model, samples, **options)
    except FitError as error:
        return {
            "note": str(error),
            "details": {"cautions": [("no_maximum", str(error))], "null": [], "void": False},
        }
    found = facts(result, [*FACTS, "failed"], result.cautions)
    cautions = [(note.code, note) for note in result.cautions]
    found["details"] = {
        "cautions": cautions,
        "null": result.null,
        "observed": result.null_reference,
        "void": len(samples) > 1 and is_void(result, options["equal"]),
    }
    if len(samples) == 2:
        found["differences"] = result.differences().reset_index().to_dict("records")
    if budgets:
        with suppress(FitError):  # the report then says that there are no common states
            table = result.time_budget().rename(columns={"sample": "group"})
            found["shares"] = table.to_dict("list")
    return found
