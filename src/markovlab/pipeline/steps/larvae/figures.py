"""Figures 4 and 5 of the first paper, and where its printed statistics fall."""

from pathlib import Path

import pandas as pd

from markovlab.plots import larvae, style
from markovlab.study.animals import chosen


def run(
    steps: Path, printed: Path, statistics: Path, individuals: list[str] | str, **paths: list[Path]
) -> None:
    tracks = chosen(pd.read_parquet(steps), individuals)
    style.save(larvae.paths(tracks), paths["figure4"])
    style.save(larvae.speed_and_turn(tracks), paths["figure5"])
    figure = larvae.printed_statistics(pd.read_csv(printed), pd.read_parquet(statistics))
    style.save(figure, paths["simulated"])


def population(estimates: Path, each: Path, population_figure: list[Path]) -> None:
    figure = larvae.pooled_and_mixed(pd.read_csv(estimates), pd.read_csv(each))
    style.save(figure, population_figure)
