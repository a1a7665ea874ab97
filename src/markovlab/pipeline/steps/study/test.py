"""One model's tests between the groups of a study, and the sizes of the differences."""

import json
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
from markovlab.study.tests import adjusted_pairs, compare_named, comparisons, draws_for_pairs

FACTS = ["statistic", "df", "pvalue", "mc_error", "chi2_pvalue", "calibration", "method", "failed"]
TESTS = ["scope", "a", "b", "hypothesis", *FACTS, "note"]
DIFFERENCES = "a b parameter estimate_a estimate_b difference se lower upper"


def run(
    steps: Path,
    animals: Path,
    tests: Path,
    differences: Path,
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
    results = []
    for equal in hypotheses:
        hypothesis = equal if isinstance(equal, str) else " + ".join(equal)
        for scope, names in comparisons(groups, within_groups):
            samples = {group: groups[group] for group in names}
            rng = stream(seed, name, hypothesis, *names)
            settings = for_pairs if scope == "pair" else options
            compute = partial(test, model, samples, equal=equal, rng=rng, **settings)
            found = kept.get([hypothesis, *names], samples.values(), compute)
            sides = dict(zip("ab", names, strict=False)) if len(names) <= 2 else {}
            results.append({"scope": scope, "hypothesis": hypothesis, **sides, **found})
    kept.forget_the_rest()

    rows = pd.DataFrame(results, columns=TESTS)
    rows.insert(7, "adjusted_pvalue", adjusted_pairs(rows, adjust))
    write_table(rows, tests)
    # The free fits do not depend on the hypothesis, so each pair's differences are given once.
    gaps = {(r["a"], r["b"]): r["differences"] for r in reversed(results) if "differences" in r}
    records = [record for pair in reversed(gaps.values()) for record in pair]
    write_table(pd.DataFrame(records, columns=DIFFERENCES.split()), differences)
    details.write_text(json.dumps([r["details"] for r in results]))


def test(model: Any, samples: dict[str, pd.DataFrame], **options: Any) -> dict:
    announce(f"  testing equal={options['equal']}: {listing(samples)}")
    try:
        result = compare_named(model, samples, **options)
    except FitError as error:
        return {
            "note": str(error),
            "details": {"cautions": [("no_maximum", str(error))], "null": []},
        }
    found = facts(result, FACTS, result.cautions)
    cautions = [(note.code, note) for note in result.cautions]
    found["details"] = {
        "cautions": cautions,
        "null": result.null,
        "observed": result.null_reference,
    }
    if len(samples) == 2:
        found["differences"] = result.differences().reset_index().to_dict("records")
    return found
