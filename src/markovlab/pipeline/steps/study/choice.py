"""The models of a study that describe the same values, ranked on each group's held-out animals."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.heldout.cross_validation import cross_validate
from markovlab.core.errors import InputError
from markovlab.core.inputs import VALUE
from markovlab.core.random import stream
from markovlab.io.write import read_written, write_table
from markovlab.pipeline.cache import Kept
from markovlab.pipeline.lifecycle import counted
from markovlab.study.animals import model_and_table, split, usable_rows

COLUMNS = "set group model rank loglik difference se lower upper values mixed converged failed"


def run(
    steps: Path, animals: list[Path], ranking: Path, rivals: list[dict[str, dict]], seed: int
) -> None:
    """`animals` has the table of each model of each set, in turn."""
    kept, paths, tables = Kept("choice", __file__, seed), iter(animals), []
    for number, specs in enumerate(rivals, start=1):
        models, table = _on_one_table(specs, steps)
        for _ in specs:  # every model is scored on the same animals
            table = usable_rows(table, read_written(next(paths), text=["group", "id"]))
        for group, rows in counted(split(table, "group").items(), "groups"):
            compute = partial(ranked, models, rows, stream(seed, "choice", group))
            found = kept.get([group, repr(models)], [rows], compute)
            tables.append(pd.DataFrame(found).assign(set=number, group=group))
    kept.forget_the_rest()
    found = pd.concat(tables or [pd.DataFrame()])
    write_table(found.reindex(columns=[*COLUMNS.split(), "method", "note"]), ranking)


def _on_one_table(specs: dict[str, dict], steps: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    """A chain reads its symbols from the column `value`, so an HMM beside it must too."""
    models, chains = {}, [name for name, spec in specs.items() if "stream" in spec]
    for name in sorted(specs, key=chains.__contains__):
        spec = specs[name]
        if chains and name not in chains:
            (only,) = spec["streams"].values()
            spec = spec | {"streams": {VALUE: only}}
        models[name], table = model_and_table(spec, steps)
    return models, table


def ranked(models: dict[str, Any], rows: pd.DataFrame, rng: np.random.Generator) -> dict:
    """Models that cannot be ranked stop nothing else, and the report gives the reason."""
    try:
        return cross_validate(models, rows, rng=rng).reset_index().to_dict("list")
    except InputError as error:
        return {"model": list(models), "note": str(error)}
