"""The size of the chi-square test in each cell, and its P-P curve."""

from pathlib import Path

import numpy as np
import pandas as pd

from markovlab.io.write import write_table
from markovlab.pipeline.steps.sizes import tally

NOMINAL = np.arange(201) / 200


def run(chunks: list[Path], sizes: Path, curves: Path, cells: list[dict]) -> None:
    results = tally.join(chunks)
    rows, lines = [], []
    for cell in cells:
        result = results[cell["name"]]
        pvalues = result["chi2_pvalues"]
        # A statistic is at most the q-quantile of chi-square exactly when 1 - p is at most q.
        reached = np.sort(1 - pvalues[~np.isnan(pvalues)])
        empirical = np.searchsorted(reached, NOMINAL, side="right") / len(reached)
        lines.append(
            pd.DataFrame({"cell": cell["name"], "nominal": NOMINAL, "empirical": empirical})
        )
        row = tally.describe(cell) | {"df": result["df"]}
        for name, level in tally.LEVELS.items():
            row |= tally.rejections(pvalues, level, f"size_{name}")
        rows.append(row | {"pp_distance": np.abs(empirical - NOMINAL).max()} | result["counts"])
    write_table(pd.DataFrame(rows), sizes)
    write_table(pd.concat(lines), curves)
