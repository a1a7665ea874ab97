"""Series of measured values or symbols, from tables or FASTA files, as one tidy table."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing
from markovlab.core.inputs import RESERVED, VALUE
from markovlab.core.limits import check_rows
from markovlab.io import files
from markovlab.io.readers.roles import TIME_NAMES, Names, Part, Roles, named, read_roles
from markovlab.io.readers.sheets import ID_NAMES
from markovlab.io.readers.sources import Source, gather
from markovlab.io.tables.cells import Dialect
from markovlab.io.tables.header import open_table
from markovlab.io.tables.table import Table, key
from markovlab.tracks.clock import Prepared, align

# Fewer than for numbers, since "-" or "none" may well be a symbol.
_MISSING_SYMBOLS = ("", "na", "n/a", "nan", "#n/a", "<na>")
_REMARKS = ("remark", "remarks", "note", "notes", "comment", "comments")


def read_values(
    source: Source = None,
    values: Names | None = None,
    *,
    symbols: bool | Sequence[str] = False,
    degrees: Sequence[str] = (),
    interval: float | str | None = None,
    id: str | None = None,
    time: str | None = None,
    covariates: Sequence[str] = (),
    labels: Names = (),
    sheet: str | Path | None = None,
    separate: bool = False,
    tolerance: float = 0.2,
    max_gap: int = 100,
    **dialect: Any,
) -> Prepared:
    """Read series of measured values or of symbols, from tables or FASTA files.

    Parameters
    ----------
    source : path, list, dict or DataFrame, optional
        As for `read_positions`.
    values : str, list or dict, optional
        One column, which becomes the stream `value`; a list of columns; or a dict from streams to
        columns. It may be left out where only one column can be meant, and for FASTA.
    symbols : bool or list of str
        Marks all streams, or those listed, as categories rather than numbers.
    degrees : list of str
        The streams to turn into radians.
    interval, tolerance, max_gap
        As for `to_steps`.
    id, time, covariates, labels, sheet, separate, **dialect
        As for `read_positions`.

    Returns
    -------
    Prepared
        Its `table` has the columns id, segment, interval, time, and one for each stream.

    Examples
    --------
    A time with no row becomes a missing value.

    >>> counts = pd.DataFrame({"time": [1, 2, 3, 5], "count": [4, 0, 7, 2]})
    >>> read_values(counts, "count").table["value"].tolist()
    [4.0, 0.0, 7.0, nan, 2.0]
    """
    streams = named({VALUE: values} if isinstance(values, str) else values or {VALUE: ""})
    if clash := [name for name in streams if name in RESERVED]:
        raise InputError(f"A stream cannot be called {clash[0]!r}: that name is reserved.")
    text = list(streams) if symbols is True else list(symbols or ())
    options = Dialect(**dialect)

    def read(item: Path | pd.DataFrame, roles: Roles) -> Part:
        if isinstance(item, Path) and files.ending(item) in files.FASTA:
            return _fasta(item, next(iter(streams)), options)
        expected = [*roles.expected, *(name or VALUE for name in streams.values())]
        table = open_table(item, expected, options)
        found = {s: table.find(c) if c else _only_column(table, roles) for s, c in streams.items()}
        part = read_roles(table, roles, list(found.values()), [found[stream] for stream in text])
        for stream, column in found.items():
            part.rows[stream] = (
                table.labels(column, _MISSING_SYMBOLS) if stream in text else table.numbers(column)
            )
        return part

    roles = Roles(id, time, list(named(covariates)), named(labels))
    table = gather(source, read, roles, sheet, separate, options)
    for stream in streams:
        if table[stream].dtype == "category":
            table[stream] = _in_order(table[stream])
        elif stream in degrees:
            table[stream] = np.radians(table[stream])
    present = table[list(streams)].notna().any(axis=1).to_numpy()
    aligned = align(table, list(streams), present, interval, tolerance, max_gap)
    observed = aligned.table[list(streams)].notna().any(axis=1).to_numpy()
    report = aligned.report.assign(values=aligned.count(observed))
    aligned.table.attrs = {name: unit for name, unit in table.attrs.items() if name == "time"}
    return Prepared(aligned.table, report, tuple(aligned.notes))


def _only_column(table: Table, roles: Roles) -> str:
    if found := table.usual([VALUE]):
        return found
    taken = set(map(key, [*roles.expected, *ID_NAMES, *TIME_NAMES, *RESERVED, ""]))
    free = [name for name in table.columns if key(name) not in taken]
    free = [name for name in free if key(name) not in _REMARKS] or free
    if len(free) != 1:
        raise InputError(
            f"{table.name}: name the column to analyse with the option `value`. "
            f"The columns are: {listing(filter(None, table.columns), 30)}."
        )
    return free[0]


def _in_order(symbols: pd.Series) -> pd.Series:
    """Sorted categories; whole numbers where all are, so that 1 and 1.0 are one symbol."""
    names = symbols.cat.categories
    if len(names) and names.str.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]0*)?").all():
        whole = names.str.replace(r"[.,]0*$", "", regex=True).astype(int)
        codes, names = pd.factorize(whole, sort=True)
        return pd.Series(pd.Categorical.from_codes(np.append(codes, -1)[symbols.cat.codes], names))
    return symbols.cat.reorder_categories(names.sort_values())


def _fasta(path: Path, stream: str, dialect: Dialect) -> Part:
    """Each record is an individual. Ambiguity codes and alignment gaps are missing symbols."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    records: dict[str, bytes] = {}
    total = 0
    with files.opened(path) as binary:
        lines = io.TextIOWrapper(binary, dialect.codec)
        for title, sequence in SimpleFastaParser(line for line in lines if line[0] != ";"):
            name = (title.split() or [str(len(records) + 1)])[0]
            letters = "".join(sequence.split()).upper()
            if name in records:
                raise InputError(f"{path} has two records called {name!r}.")
            if not letters:
                raise InputError(f"{path}: the record {name!r} is empty.")
            records[name] = letters.encode("ascii", "replace")
            if odd := records[name].translate(None, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ-.*"):
                wrong = letters[records[name].index(odd[:1])]
                raise InputError(f"{path}: the record {name!r} holds {wrong!r}, not a residue.")
            check_rows(total := total + len(letters), path)
    if not records:
        raise InputError(f"{path} holds no FASTA record: each starts with a line like >name.")

    letters_read = np.frombuffer(b"".join(records.values()), dtype=np.uint8)
    counts = np.bincount(letters_read, minlength=128)
    nucleic = counts[list(b"ACGTUN-.")].sum() >= 0.9 * total
    known = b"ACGTU" if nucleic else b"ACDEFGHIKLMNOPQRSTUVWY"
    alphabet = [letter for letter in known if counts[letter]]
    code = np.full(128, -1, dtype=np.int8)
    code[alphabet] = np.arange(len(alphabet))
    owner = np.repeat(np.arange(len(records), dtype=np.int32), list(map(len, records.values())))
    rows = {
        "id": pd.Categorical.from_codes(owner, pd.Index(list(records), dtype="str")),
        stream: pd.Categorical.from_codes(
            code[letters_read], pd.Index(list(map(chr, alphabet)), dtype="str")
        ),
    }
    note = f"Letters other than {known.decode()} are missing symbols."
    return Part(pd.DataFrame(rows), notes=[note] if counts[alphabet].sum() < total else [])
