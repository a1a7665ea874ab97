"""The level of the two kinds of test, and the power curve."""

from pathlib import Path

import pandas as pd

from markovlab.plots import style
from markovlab.plots.sizes import calibrated_sizes
from markovlab.plots.tests import power_curve


def run(sizes: Path, curve: Path, size_figure: list[Path], power_figure: list[Path]) -> None:
    style.save(calibrated_sizes(pd.read_csv(sizes)), size_figure)
    style.save(power_curve(pd.read_csv(curve)), power_figure)
