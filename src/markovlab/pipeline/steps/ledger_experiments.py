"""The simulations that only the ledger needs."""

from pathlib import Path

import pandas as pd

from markovlab.io.write import write_table
from markovlab.papers.experiments import experiments


def run(printed: Path, results: Path, replicates: int, seed: int) -> None:
    write_table(experiments(pd.read_csv(printed), replicates, seed), results)
