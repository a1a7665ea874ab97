"""The rejection rates and P-P curves of the simulation studies, from their chunks."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.planning.size import binomial_interval
from markovlab.io.write import write_table

NOMINAL = np.arange(201) / 200
LEVELS = {"10": 0.10, "05": 0.05, "01": 0.01}


def run(chunks: list[Path], sizes: Path, curves: Path, cells: list[dict]) -> None:
    results = join(chunks)
    rows, lines = [], []
    for cell in cells:
        result = results[cell["name"]]
        pvalues = result["chi2_pvalues"]
        empirical = pp_curve(pvalues)
        lines.append(
            pd.DataFrame({"cell": cell["name"], "nominal": NOMINAL, "empirical": empirical})
        )
        row = describe(cell) | {"df": result["df"]}
        for name, level in LEVELS.items():
            row |= rejections(pvalues, level, f"size_{name}")
        rows.append(row | {"pp_distance": np.abs(empirical - NOMINAL).max()} | result["counts"])
    write_table(pd.DataFrame(rows), sizes)
    write_table(pd.concat(lines), curves)


def calibration(chunks: list[Path], sizes: Path, cells: list[dict]) -> None:
    results = join(chunks)
    rows = []
    for cell in cells:
        result = results[cell["name"]]
        first, second, *_ = (sample["individuals"] for sample in cell["samples"])
        rows.append(
            describe(cell)
            | {"individuals1": first, "individuals2": second}
            | {"spread": cell["spread"], "draws": cell.get("draws"), "df": result["df"]}
            | rejections(result["chi2_pvalues"], 0.05, "chi2_size_05")
            | rejections(result["pvalues"], 0.05, "size_05")
            | result["counts"]
        )
    write_table(pd.DataFrame(rows), sizes)


def join(chunks: list[Path]) -> dict[str, dict[str, Any]]:
    """For each cell, its arrays over all replicates and its counts."""
    joined = {}
    for name, parts in pd.concat(map(pd.read_parquet, chunks)).groupby("cell"):
        arrays = {k: np.concatenate(list(parts[k])) for k in ("pvalues", "chi2_pvalues")}
        counts = {key: int(parts[key].sum()) for key in ("repaired", "boundary", "failed")}
        joined[str(name)] = {"df": int(parts["df"].iloc[0]), "counts": counts, **arrays}
    return joined


def describe(cell: dict[str, Any]) -> dict[str, Any]:
    """The columns that say what was simulated. The parameters are those of the first sample."""
    first, second, *_ = samples = cell["samples"]
    return {
        "part": cell["part"],
        "cell": cell["name"],
        "family": "+".join(dict.fromkeys(sample["family"] for sample in samples)),
        **dict(zip(("a12", "a21"), first["transitions"], strict=True)),
        **dict(zip(("theta1", "theta2"), first["theta"], strict=True)),
        "hypothesis": cell["hypothesis"],
        "n1": first["n"],
        "n2": second["n"],
        "samples": len(samples),
        "replicates": cell["replicates"],
    }


def pp_curve(pvalues: np.ndarray) -> np.ndarray:
    """How often the statistic is at most each `NOMINAL` quantile of chi-square."""
    # It is at most the q-quantile exactly when 1 - p is at most q.
    reached = np.sort(1 - pvalues[~np.isnan(pvalues)])
    return np.searchsorted(reached, NOMINAL, side="right") / len(reached)


def rejections(pvalues: np.ndarray, level: float, name: str) -> dict[str, float]:
    """The rate among the replicates that did not fail, with its exact 95% interval."""
    trials, rejected = int((~np.isnan(pvalues)).sum()), int((pvalues <= level).sum())
    lower, upper = np.round(binomial_interval(rejected, trials), 6)
    rate = rejected / trials if trials else np.nan
    return {name: rate, f"{name}_lower": lower, f"{name}_upper": upper}
