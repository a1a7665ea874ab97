"""One chunk of replicates of some simulation cells."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.planning.experiment import Experiment
from markovlab.comparison.planning.power import pooled_pvalues
from markovlab.comparison.planning.size import simulate_test
from markovlab.core.random import draw_seed, stream
from markovlab.papers.designs import HYPOTHESES, model_and_truth


def run(results: Path, cells: list[dict], calibrated: bool, seed: int) -> None:
    pd.DataFrame([simulate(cell, calibrated, seed) for cell in cells]).to_parquet(results)


def simulate(cell: dict, calibrated: bool, seed: int) -> dict[str, Any]:
    """With `draws`, each replicate is resampled in full. Without, their resamples are pooled."""
    samples, equal = cell["samples"], HYPOTHESES[cell["hypothesis"]]
    models, truths = zip(*map(model_and_truth, samples), strict=True)
    design: dict[str, Any] = {
        "n": [sample["n"] for sample in samples],
        "individuals": [sample.get("individuals", 1) for sample in samples],
        "spread": cell.get("spread"),
    }
    full = {"calibration": "auto", "draws": cell["draws"]} if "draws" in cell else {}
    rng = stream(seed, cell["name"], cell["chunk"])
    study = simulate_test(
        models, *truths, equal=equal, replicates=cell["replicates"], rng=rng, **design, **full
    )
    if calibrated and not full:
        experiment = Experiment.plan(models, truths, **design)
        pvalues = pooled_pvalues(experiment, equal, cell["replicates"], draw_seed(rng))
        study = replace(study, pvalues=pvalues, failed=study.failed + np.isnan(pvalues).sum())
    kept = "df", "statistics", "pvalues", "chi2_pvalues", "repaired", "boundary", "failed"
    return {"cell": cell["name"], **{name: getattr(study, name) for name in kept}}
