"""One chunk of replicates of some simulation cells."""

from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.comparison.size import simulate_test
from markovlab.core.random import stream
from markovlab.steps.designs import HYPOTHESES, model_and_truth


def run(results: Path, cells: list[dict], calibration: str, seed: int) -> None:
    pd.DataFrame([simulate(cell, calibration, seed) for cell in cells]).to_parquet(results)


def simulate(cell: dict, calibration: str, seed: int) -> dict[str, Any]:
    samples = cell["samples"]
    models, truths = zip(*map(model_and_truth, samples), strict=True)
    study = simulate_test(
        models[0] if len({sample["family"] for sample in samples}) == 1 else list(models),
        *truths,
        n=tuple(sample["n"] for sample in samples),
        individuals=tuple(sample.get("individuals", 1) for sample in samples),
        equal=HYPOTHESES[cell["hypothesis"]],
        calibration=calibration,
        rng=stream(seed, calibration, cell["name"], cell["chunk"]),
        **{key: cell[key] for key in ("replicates", "spread", "draws") if key in cell},
    )
    kept = "df", "statistics", "pvalues", "chi2_pvalues", "repaired", "boundary", "failed"
    return {"cell": cell["name"], **{name: getattr(study, name) for name in kept}}
