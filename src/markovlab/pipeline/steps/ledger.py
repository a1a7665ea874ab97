"""paper_match.csv: a verdict on every table, figure and claim of both papers."""

from pathlib import Path

import pandas as pd

from markovlab.io.write import write_table
from markovlab.papers.findings import Evidence
from markovlab.papers.verdicts import judge


def run(claims: Path, ledger: Path, **tables: Path) -> None:
    evidence = Evidence({name: pd.read_csv(path) for name, path in tables.items()})
    write_table(judge(pd.read_csv(claims), evidence), ledger)
