"""Replicates of the cases. Each has its own random stream, so chunks can be cut anywhere."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError
from markovlab.core.random import stream
from markovlab.pipeline.steps.validity.cases import Design, Outcome
from markovlab.pipeline.steps.validity.designs import CASES, DESIGNS


def run(results: Path, names: list[str] | None, start: int, stop: int, seed: int) -> None:
    run_cases(CASES if names is None else names, range(start, stop), seed).to_parquet(results)


def run_cases(names: Iterable[str], replicates: Sequence[int], seed: int) -> pd.DataFrame:
    """A row for each replicate of the named cases, and of those that share their data.

    A replicate that fails has no `value`, and says why under `error`.
    """
    wanted = set(names)
    if unknown := sorted(wanted - set(CASES)):
        raise InputError(f"There is no case {unknown[0]!r}. The cases are: {'; '.join(CASES)}.")
    wanted |= {CASES[name].against or name for name in wanted}
    rows = [
        row
        for design in DESIGNS
        if any(case.name in wanted for case in design.cases)
        for number in replicates
        if number % design.stride == 0
        for row in _replicate(design, number, seed)
    ]
    return pd.DataFrame(rows, columns=["case", "replicate", *Outcome._fields, "error"])


def _replicate(design: Design, number: int, seed: int) -> list[tuple]:
    try:
        outcomes = design.replicate(stream(seed, design.cases[0].name, number))
        error = "No value was returned."
    except Exception as cause:  # whatever would have stopped a user counts against the case
        outcomes, error = [Outcome(np.nan)] * len(design.cases), f"{type(cause).__name__}: {cause}"
    return [
        (case.name, number, *map(float, outcome), error if np.isnan(outcome.value) else "")
        for case, outcome in zip(design.cases, outcomes, strict=True)
    ]
