"""The simulations that only the ledger needs."""

from pathlib import Path

import pandas as pd

from markovlab.core.random import stream
from markovlab.io.write import write_table
from markovlab.papers.experiments import BORROWED, SERIES, STATES, rate


def run(printed: Path, results: Path, replicates: int, seed: int) -> None:
    table1 = pd.read_csv(printed)
    counts = dict.fromkeys(BORROWED, replicates) | {STATES: min(SERIES, replicates)}
    rows = [
        (name, rate(name, table1, count, stream(seed, "experiment", name)), count)
        for name, count in counts.items()
    ]
    write_table(pd.DataFrame(rows, columns=["experiment", "value", "replicates"]), results)
