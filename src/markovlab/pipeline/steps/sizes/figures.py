"""Figures 1 to 3 of the first paper, the other P-P plots, and the calibrated tests' figures."""

from pathlib import Path

import pandas as pd

from markovlab.plots import style
from markovlab.plots.sizes import calibrated_sizes, pp_grid, pp_row, size_overview
from markovlab.plots.tests import power_curve


def run(sizes: Path, curves: Path, **paths: list[Path]) -> None:
    cells, lines = pd.read_csv(sizes), pd.read_csv(curves)
    grid = cells[cells.part == "grid"]
    setting = grid[["family", "a12", "a21", "theta1", "theta2"]]
    first = (setting == setting.iloc[0]).all(axis="columns")
    hom, reg = (grid.hypothesis == name for name in ("hom", "reg"))
    figures = {
        "figure1": pp_row(grid[first & hom], lines),
        "figure2": pp_row(grid[first & reg], lines),
        "figure3": pp_row(cells[cells.part == "unequal"], lines),
        "extra": pp_row(cells[cells.part == "extra"], lines),
        "grid_hom": pp_grid(grid[hom], lines),
        "grid_reg": pp_grid(grid[reg], lines),
        "overview": size_overview(grid),
    }
    for name, figure in figures.items():
        style.save(figure, paths[name])


def calibration(
    sizes: Path, curve: Path, size_figure: list[Path], power_figure: list[Path]
) -> None:
    style.save(calibrated_sizes(pd.read_csv(sizes)), size_figure)
    style.save(power_curve(pd.read_csv(curve)), power_figure)
