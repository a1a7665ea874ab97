"""One chunk of replicates of some simulation cells, and the power curve."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.planning.experiment import Experiment
from markovlab.comparison.planning.power import pooled_pvalues, power
from markovlab.comparison.planning.size import simulate_test
from markovlab.core.random import draw_seed, stream
from markovlab.io.write import write_table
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


def power_curve(curve: Path, design: dict, replicates: int, seed: int) -> None:
    (model, first), (_, second) = map(model_and_truth, design["samples"])
    result = power(
        model,
        first,
        second,
        n=tuple(sample["n"] for sample in design["samples"]),
        individuals=design["individuals"],
        spread=design["spread"],
        equal=HYPOTHESES[design["hypothesis"]],
        rng=stream(seed, "power"),
        replicates=replicates,
    )
    write_table(result.curve.assign(replicates=replicates), curve)
