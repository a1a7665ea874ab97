"""Rejection rates of chi-square and of the calibrated test in each cell."""

from pathlib import Path

import pandas as pd

from markovlab.io.write import write_table
from markovlab.pipeline.steps.sizes import tally


def run(chunks: list[Path], sizes: Path, cells: list[dict]) -> None:
    results = tally.join(chunks)
    rows = []
    for cell in cells:
        result = results[cell["name"]]
        first, second, *_ = (sample["individuals"] for sample in cell["samples"])
        rows.append(
            tally.describe(cell)
            | {"individuals1": first, "individuals2": second}
            | {"spread": cell["spread"], "draws": cell.get("draws"), "df": result["df"]}
            | tally.rejections(result["chi2_pvalues"], 0.05, "chi2_size_05")
            | tally.rejections(result["pvalues"], 0.05, "size_05")
            | result["counts"]
        )
    write_table(pd.DataFrame(rows), sizes)
