"""One model's test of each term of a study's design, with the means and contrasts of its cells."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.core.errors import InputError
from markovlab.core.random import stream
from markovlab.io.write import read_written, write_table
from markovlab.pipeline.lifecycle import counted
from markovlab.report.wording import for_a_config
from markovlab.study.animals import model_and_table, usable_rows
from markovlab.study.designs import analyse, factors_of, means_of, simple_effects
from markovlab.study.factors import Factors
from markovlab.study.levels import least_pvalues, out_of_reach
from markovlab.study.tests import name_of


def run(
    steps: Path,
    animals: Path,
    *,
    name: str,
    spec: dict,
    design: dict[str, Any],
    hypotheses: list,
    draws: int,
    level: float,
    seed: int,
    **files: Path,
) -> None:
    model, table = model_and_table(spec, steps)
    table = usable_rows(table, read_written(animals, text=["group", "id"]))
    factors, notes = Factors(**design), list[tuple[str, str]]()
    tables: dict[str, list[pd.DataFrame]] = {"terms": [], "effects": [], "contrasts": []}
    for number, equal in enumerate(counted(hypotheses, "tests")):
        rng = stream(seed, name, name_of(equal))
        try:
            found = analyse(factors, model, table, equal=equal, draws=draws, rng=rng)
        except InputError as error:
            raise InputError(f"study.design: {for_a_config(str(error))}") from None
        means = means_of(found, level)
        contrasts = simple_effects(found, factors_of(means), level)
        each = found.table.reset_index(), found.effects(level), contrasts
        for parts, rows in zip(tables.values(), each, strict=True):
            parts.append(rows.assign(hypothesis=name_of(equal))[["hypothesis", *rows]])
        notes += [(note.code, note) for note in found.notes]
        for term, least in least_pvalues(found).items():
            notes += [("few_individuals", text) for text in out_of_reach(term, least, level)]
        if number == 0:  # the cells' fits do not depend on the hypothesis
            write_table(means, files["means"])
            write_table(means, files["typed_means"])  # which keeps "007" apart from 7
            write_table(found.by_unit, files["own"])
    for key, parts in tables.items():
        write_table(pd.concat(parts), files[key])
    terms = {test.name: test.term for test in found.tests}
    details = {"notes": list(dict.fromkeys(notes)), "factors": terms}
    files["design_details"].write_text(json.dumps(details))
