"""paper_match.csv: a verdict on every table, figure and claim of both papers.

The replicates that a verdict adds are seeded by the name of their row and the number before them.
They go into the ledger alone: the other tables and the figures keep those of the config.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.chains.parametric.examples import azzalini
from markovlab.chains.parametric.simulation import simulate_estimates
from markovlab.core.random import stream
from markovlab.io.write import read_written, write_table
from markovlab.papers.experiments import rate
from markovlab.papers.findings import Evidence
from markovlab.papers.verdicts import judge
from markovlab.pipeline.steps.chains.variances import simulated
from markovlab.pipeline.steps.sizes.simulate import simulate
from markovlab.pipeline.steps.sizes.table import NOMINAL, pp_curve, rejections


def run(
    claims: Path, ledger: Path, cells: list[dict], delta: float, seed: int, **paths: Path
) -> None:
    write_table(judge(pd.read_csv(claims), gathered(paths, cells, delta, seed)), ledger)


def gathered(paths: dict[str, Path], cells: list[dict], delta: float, seed: int) -> Evidence:
    """The tables of a run, each simulated one with the means to add replicates to its rows."""
    tables = {name: read_written(path, text=["cell"]) for name, path in paths.items()}
    if "lrt_size" in tables:
        curves = tables.pop("lrt_pp").groupby("cell").empirical
        gaps = {name: curve.to_numpy() - NOMINAL for name, curve in curves}
        tables["lrt_size"]["gaps"] = [gaps[name] for name in tables["lrt_size"].cell]
    simulators = {
        "lrt_size": partial(_sizes, {cell["name"]: cell for cell in cells}, seed),
        "paper_experiments": partial(_experiments, tables["larva_fits_printed"], seed),
        "asymptotic_variance": partial(_variances, delta, seed),
        "estimator_study": partial(_errors, delta, seed),
    }
    return Evidence(tables, simulators)


def _sizes(cells: dict[str, dict], seed: int, row: pd.Series, count: int) -> dict[str, Any]:
    batch = {"chunk": f"after {row.replicates}", "replicates": count}
    found = simulate(cells[row.cell] | batch, calibrated=False, seed=seed)
    return {
        "size_05": rejections(found["chi2_pvalues"], 0.05, "size")["size"],
        "gaps": pp_curve(found["chi2_pvalues"]) - NOMINAL,
        "repaired": found["repaired"],
        "failed": found["failed"],
    }


def _experiments(printed: pd.DataFrame, seed: int, row: pd.Series, count: int) -> dict[str, Any]:
    return {"value": rate(row.experiment, printed, count, _after(seed, row, row.experiment))}


def _variances(delta: float, seed: int, row: pd.Series, count: int) -> dict[str, Any]:
    rng = _after(seed, row, "variance", row.theta, row.estimator)
    found = simulated(azzalini(delta), row.theta, int(row.n), count, [row.estimator], rng)
    return found[row.estimator]


def _errors(delta: float, seed: int, row: pd.Series, count: int) -> dict[str, Any]:
    rng, names = _after(seed, row, "error", row.theta, row.n, row.estimator), ["ML", row.estimator]
    study = simulate_estimates(azzalini(delta), [row.theta], int(row.n), count, names, rng)
    return dict(study.errors(row.theta).iloc[-1][["rmse", "excess_mse", "excess_mse_se"]])


def _after(seed: int, row: pd.Series, *names: object) -> np.random.Generator:
    return stream(seed, *names, "after", row.replicates)
