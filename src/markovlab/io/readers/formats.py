"""Recognising a file's format, and handing it to that format's reader."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, unknown
from markovlab.io import files
from markovlab.io.readers import plain, poses, trackers
from markovlab.io.readers.fasta import fasta
from markovlab.io.readers.wanted import NoData, Part, Wanted
from markovlab.io.tables.cells import read_cells
from markovlab.io.tables.header import choose_sheet, under_header
from markovlab.io.tables.table import Typed

FORMATS = (
    "auto", "table", "deeplabcut", "sleap", "movebank", "ethovision", "idtracker", "fimtrack",
    "schleyer", "trackmate", "trex", "trikinetics",
)  # fmt: skip
# For each format, how to recognise it and how to read it.
_TEXT = {
    "deeplabcut": (poses.is_deeplabcut, poses.deeplabcut),
    "sleap": (poses.is_sleap, poses.sleap),
    "movebank": (trackers.is_movebank, trackers.movebank),
    "trackmate": (trackers.is_trackmate, trackers.trackmate),
    "trex": (trackers.is_trex, trackers.trex),
    "fimtrack": (trackers.is_fimtrack, trackers.fimtrack),
    "schleyer": (trackers.is_schleyer, trackers.schleyer),
    "trikinetics": (trackers.is_trikinetics, trackers.trikinetics),
    "idtracker": (lambda cells: False, trackers.idtracker),  # unasked, it is read as a table
}
_HDF5 = {
    "sleap": (poses.is_sleap_h5, poses.sleap_h5),
    "deeplabcut": (poses.is_deeplabcut_h5, poses.deeplabcut_h5),
    "idtracker": (trackers.is_idtracker_h5, trackers.idtracker_h5),
}
# Where columns other than body points are named, these are plain tables.
_FIXED_COLUMNS = ("sleap", "schleyer")


def read_file(source: Path | pd.DataFrame, wanted: Wanted) -> Part:
    """What one file holds, with frames turned into seconds if their rate is given."""
    if wanted.format not in FORMATS:
        raise unknown("format", wanted.format, FORMATS)
    part = _by_format(source, wanted)
    rows = part.rows
    if wanted.fps is not None:
        if "time" not in rows:
            within = rows.groupby("id").cumcount() if "id" in rows else np.arange(len(rows))
            rows["time"] = np.asarray(within, dtype=float)
        if rows.attrs.get("time", "frames") != "frames" or (rows["time"] % 1 != 0).any():
            where = source if isinstance(source, Path) else "the table"
            raise InputError(f"The times in {where} are not frames, so `fps` does not apply.")
        rows["time"] /= wanted.fps
        rows.attrs["time"] = "s"
    return part


def _by_format(source: Path | pd.DataFrame, wanted: Wanted) -> Part:
    if isinstance(source, pd.DataFrame) or files.ending(source) in files.PARQUET:
        table = Typed(source, wanted.dialect)
        movebank = wanted.format != "table" and table.usual(["location-long"])
        return (trackers.movebank_table if movebank else plain.read_table)(table, wanted)
    if files.ending(source) in files.FASTA:
        return fasta(source, wanted)
    if files.ending(source) in files.HDF5:
        return replace(_hdf5(source, wanted), exported=True)
    if files.ending(source) == ".npz":
        return replace(trackers.trex_npz(source, wanted), exported=True)
    grids, format = read_cells(source, wanted.dialect), wanted.format
    sheets = list(grids.values())
    if format == "ethovision" or (format == "auto" and any(map(trackers.is_ethovision, sheets))):
        return replace(trackers.ethovision(sheets, wanted), exported=True)
    cells = choose_sheet(grids, plain.expected(wanted), source)
    if format == "auto":
        format = next((name for name, (fits, _) in _TEXT.items() if fits(cells)), "table")
        named = wanted.x or (
            wanted.values and not (format == "sleap" and poses.only_points(wanted))
        )
        format = "table" if format in _FIXED_COLUMNS and named else format
    if format == "table":
        part = plain.read_table(under_header(cells, plain.expected(wanted), wanted.dialect), wanted)
    else:
        part = replace(_TEXT[format][1](cells, wanted), exported=True)
    if cells.codec == "cp1252" and not wanted.dialect.encoding:
        part.notes.append("Text that is not UTF-8 is read as Western European: see `encoding`.")
    return part


def _hdf5(path: Path, wanted: Wanted) -> Part:
    try:
        import h5py
    except ModuleNotFoundError:
        raise InputError(
            f"Reading {path} needs h5py: run `pip install h5py`, or use the tracker's .csv file."
        ) from None

    with files.opened(path) as stream, h5py.File(stream) as file:
        for name, (fits, read) in _HDF5.items():
            if wanted.format in ("auto", name) and fits(file):
                try:
                    return read(file, path, wanted)
                except InputError:
                    raise
                except (LookupError, TypeError, ValueError) as error:
                    raise InputError(f"Cannot read {path} in the format {name}: {error}") from error
    formats = "SLEAP, DeepLabCut or idtracker.ai" if wanted.format == "auto" else wanted.format
    raise NoData(f"{path} is not a file of tracks from {formats}.")
