"""The figures for the second paper, and the larvae's fitted turn probabilities."""

from pathlib import Path

import pandas as pd

from markovlab.plots import chains, style


def run(
    variances: Path,
    curves: Path,
    study: Path,
    efficiency: list[Path],
    table1: list[Path],
    table2: list[Path],
) -> None:
    style.save(chains.efficiency(pd.read_csv(curves)), efficiency)
    style.save(chains.variances(pd.read_csv(variances)), table1)
    style.save(chains.errors(pd.read_csv(study)), table2)


def turns(cells: Path, plot: list[Path]) -> None:
    style.save(chains.transitions(pd.read_parquet(cells)), plot)
