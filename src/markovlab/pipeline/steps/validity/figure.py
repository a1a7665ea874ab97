"""The figure of the cases."""

from pathlib import Path

import pandas as pd

from markovlab.plots import style
from markovlab.plots.validity import case_rates


def run(cases: Path, case_figure: list[Path]) -> None:
    style.save(case_rates(pd.read_csv(cases)), case_figure)
