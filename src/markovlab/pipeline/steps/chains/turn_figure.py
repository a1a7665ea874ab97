"""The larvae's fitted turn probabilities."""

from pathlib import Path

from markovlab.io.write import read_written
from markovlab.plots import chains, style


def run(fits: Path, plot: list[Path]) -> None:
    style.save(chains.transitions(read_written(fits, text=["sample"])), plot)
