"""Files to tidy tables, tracks to steps and angles, and results to files."""

from markovlab.io.clock import Prepared
from markovlab.io.positions import FORMATS, read_positions
from markovlab.io.sheets import read_sheet
from markovlab.io.steps import to_steps
from markovlab.io.table import find_column
from markovlab.io.values import read_values
from markovlab.io.write import atomic, read_written, safe_name, write_table

__all__ = [
    "FORMATS",
    "Prepared",
    "atomic",
    "find_column",
    "read_positions",
    "read_sheet",
    "read_values",
    "read_written",
    "safe_name",
    "to_steps",
    "write_table",
]
