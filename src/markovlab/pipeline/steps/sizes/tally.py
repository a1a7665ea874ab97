"""Joins the chunks of a simulation study, and counts rejections."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.comparison.planning.size import binomial_interval

LEVELS = {"10": 0.10, "05": 0.05, "01": 0.01}


def join(chunks: list[Path]) -> dict[str, dict[str, Any]]:
    """For each cell, its arrays over all replicates and its counts."""
    joined = {}
    for name, parts in pd.concat(map(pd.read_parquet, chunks)).groupby("cell"):
        arrays = {
            k: np.concatenate(list(parts[k])) for k in ("statistics", "pvalues", "chi2_pvalues")
        }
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


def rejections(pvalues: np.ndarray, level: float, name: str) -> dict[str, float]:
    """The rate among the replicates that did not fail, with its exact 95% interval."""
    trials, rejected = int((~np.isnan(pvalues)).sum()), int((pvalues <= level).sum())
    lower, upper = np.round(binomial_interval(rejected, trials), 6)
    rate = rejected / trials if trials else np.nan
    return {name: rate, f"{name}_lower": lower, f"{name}_upper": upper}
