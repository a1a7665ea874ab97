"""Pooled fits with a free first state, beside the R package depmixS4."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import markovlab as ml
from benchmarks.accuracy import require_close
from benchmarks.models import sticky
from benchmarks.timing import Timed, fastest, row, skipped
from markovlab.core.thresholds import TOLERANCE
from markovlab.hmm.law import HMMLaw

PEER = "depmixS4"
ANIMALS, LENGTH = 20, 500


def fits() -> list[dict]:
    workload = f"{ANIMALS} series of {LENGTH} rows"
    if not shutil.which("Rscript"):
        return [skipped(workload, PEER, "Rscript is not on the path")]
    if subprocess.run(["Rscript", "-e", f"library({PEER})"], capture_output=True).returncode:
        return [skipped(workload, PEER, "R lacks the package")]
    return [
        *_beside(f"{workload}, 3 states", 3, None),
        *_beside(f"{workload}, 2 states, transitions on a covariate", 2, "~ x"),
    ]


def _beside(workload: str, states: int, formula: str | None) -> list[dict]:
    model = ml.HMM(states, ml.Normal(), formula, random=None, initial="free")
    rng, means = np.random.default_rng(0), 3.0 * np.arange(states)
    common = {"initial": np.full(states, 1 / states)}
    series = []
    for _ in range(ANIMALS):
        x = {"x": rng.normal(size=LENGTH)}
        slopes = {"effects": {"x": [[0, 1], [-0.5, 0]]}, "covariates": x} if formula else {}
        drawn = model.at(sticky(states), mean=means, sd=1, **common, **slopes).simulate(LENGTH, rng)
        series.append(drawn if formula else pd.DataFrame({"value": drawn} | x))
    table = pd.concat([one.assign(id=id) for id, one in enumerate(series)], ignore_index=True)
    covariates = {"covariates": table[["x"]]} if formula else {}
    start = model.at(sticky(states, 0.8), mean=means + 0.5, sd=1.5, **common, **covariates)

    theirs, rows = _theirs(table, start, "~ next_x" if formula else "~ 1"), []
    for name, settings in {"fit from one start": {"start": start}, "default fit": {}}.items():
        ours = fastest(lambda settings=settings: model.fit(table, **settings).loglik)
        require_close(f"{PEER}'s maximum", ours.result, theirs.result, 1e-4)
        note = (
            f"theirs from one start; log-likelihoods {abs(ours.result - theirs.result):.0e} apart"
        )
        rows.append(row(f"{workload}: {name}", ours, PEER, theirs, note=note))
    return rows


def _theirs(table: pd.DataFrame, start: HMMLaw, formula: str) -> Timed:
    # There a row's covariates govern the move out of it, and here the move into it.
    table = table.assign(next_x=table.groupby("id")["x"].shift(-1, fill_value=0))
    script = Path(__file__).parent / "peers" / "with_depmixs4.R"
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/rows", index=False)
        np.savetxt(
            f"{folder}/start", np.hstack([start.emissions[["mean", "sd"]], start.transitions])
        )
        command = ["Rscript", script, "rows", "start", formula, str(TOLERANCE)]
        loglik, seconds = map(float, subprocess.check_output(command, cwd=folder).split())
    return Timed(seconds, result=loglik)
