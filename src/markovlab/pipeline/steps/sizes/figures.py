"""Figures 1 to 3 of the first paper, and the P-P plots of the other cells."""

from pathlib import Path

import pandas as pd

from markovlab.plots import style
from markovlab.plots.sizes import pp_grid, pp_row, size_overview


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
