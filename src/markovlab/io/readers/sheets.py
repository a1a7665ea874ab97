"""Sample sheets: which animal is in which file, and what is known about it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing
from markovlab.io import files
from markovlab.io.readers import folders
from markovlab.io.tables.cells import Dialect, read_cells
from markovlab.io.tables.header import choose_sheet, under_header
from markovlab.io.tables.numbers import refuse
from markovlab.io.tables.table import Table, Typed, matching

ID_NAMES = (
    "id", "individual-local-identifier", "individual", "individual id", "animal", "animal id",
    "subject", "subject id", "larva", "larva id", "track", "track id",
)  # fmt: skip
_FILE_NAMES = ("file", "file name", "path", "file path")


def read_sheet(
    path: str | Path, among: Sequence[Path] = (), covariates: Iterable[str] = (), **dialect: Any
) -> pd.DataFrame:
    """Read a sample sheet: which animal is in which file, and what is known about it.

    Parameters
    ----------
    path : path
        A table with a column of ids, or of files. An animal with no id is named after its file.
        A pattern, such as `wild_*.csv`, gives its row to every file that it matches.
    among : list of Path
        The data files. A file that is not found relative to the sheet is sought here, by name.
    covariates : list of str
        The columns to read as numbers, if they hold numbers. All others stay text.
    **dialect
        `decimal`, `encoding` and `worksheet`.

    Returns
    -------
    DataFrame
        With the column `id` and, if the sheet names files, the column `file`.

    Examples
    --------
    >>> _ = Path("animals.csv").write_text("Animal,dose\\n007,0.5\\n008,2\\n")
    >>> read_sheet("animals.csv", covariates=["dose"])
        id  dose
    0  007   0.5
    1  008   2.0
    """
    path = Path(path)
    table = _open(path, Dialect(**dialect))
    columns = [table.find(name) for name in table.columns if name]
    table.load(columns)
    file = table.usual(_FILE_NAMES)
    id = table.usual((*ID_NAMES, "sample", "sample id", "name"))
    if file is None:
        id = id or _first_as_id(table, columns[0])
        if among and all(map(files.is_data_name, table.labels(id).categories)):
            id, file = None, id
    others = [name for name in columns if name not in (id, file)]
    numeric = {found for name in covariates for found in matching(others, name)}
    sheet = {
        name: table.covariate(name) if name in numeric else table.labels(name, missing=[""])
        for name in others
    }
    rows = pd.DataFrame(sheet, range(len(table)))
    if id is not None:
        rows.insert(0, "id", table.labels(id))
    if file is not None:
        found = _find_files(table, file, path.parent, among)
        paths = [one for own in found for one in own]
        rows = rows.loc[rows.index.repeat(list(map(len, found)))]
        rows.insert(int(id is not None), "file", [str(one.resolve()) for one in paths])
        if id is None:
            distinct = list(dict.fromkeys(paths))
            names = dict(zip(distinct, files.short_names(distinct), strict=True))
            rows.insert(0, "id", [names[one] for one in paths])
    text = dict.fromkeys(rows.select_dtypes(exclude="number"), "str")
    return rows.astype(text).drop_duplicates(ignore_index=True)


def _open(path: Path, dialect: Dialect) -> Table:
    if files.ending(path) in files.PARQUET:
        return Typed(path, dialect)
    expected = ID_NAMES + _FILE_NAMES
    return under_header(choose_sheet(read_cells(path, dialect), expected, path), expected, dialect)


def _first_as_id(table: Table, first: str) -> str:
    """A wrong guess does no harm: it matches no animal, which is an error."""
    if table.labels(first, missing=[""]).categories.size < len(table):
        raise InputError(
            f"{table.name} needs a column 'id' or 'file'. It has: {listing(table.columns, 30)}."
        )
    return first


def _find_files(table: Table, column: str, folder: Path, among: Sequence[Path]) -> list[list[Path]]:
    """For each row: its one file, or all that its pattern matches."""
    called: dict[str, list[Path]] = {}
    for path in among:
        for name in {path.name, files.stem(path), folders.video(path)}:
            called.setdefault(name, []).append(path)
    choices, patterns = [], []
    for typed in table.labels(column):
        beside = folder / (name := typed.replace("\\", "/"))
        found = [beside] if beside.is_file() else folders.once_each(called.get(name, []))
        patterns.append(not found and "*" in name and not Path(name).anchor)
        if patterns[-1]:
            names = [one for one in among if one.match(name)]
            found = folders.once_each(names or sorted(folder.glob(name)))
        choices.append(found)
    counts = np.array([len(paths) for paths in choices])
    with table.checking(column):
        refuse(counts == 0, f"is no file in the sheet's folder{' or the data' if among else ''}")
        several = (counts > 1) & ~np.array(patterns)
        refuse(several, "is the name of several files: give its path from the sheet's folder")
    return choices


def describe(
    ids: pd.Series, rows: pd.DataFrame, columns: Iterable[str], where: object
) -> dict[str, np.ndarray | pd.Categorical]:
    """What the sheet's `rows` say about each of `ids`, as categories or numbers by column."""
    rows = rows[["id", *columns]].drop_duplicates()
    matched = rows["id"].isin(ids.cat.categories)
    known = rows[matched]
    if len(twice := known["id"][known["id"].duplicated()]):
        raise InputError(f"{where} gives conflicting rows for {listing(twice.unique())}.")
    if absent := list(ids.cat.categories.difference(known["id"], sort=False)):
        message = f"{where} has no row for {listing(absent)}."
        if not matched.all():
            message += f" Its ids with no data are {listing(rows['id'][~matched].unique())}."
        if not matched.any():
            message += " Ids must match as typed; to name files, call the column 'file'."
        raise InputError(message)
    known = known.set_index("id").loc[ids.cat.categories]
    facts = {}
    for name, column in known.items():
        if len(blank := known.index[column.isna()]):
            raise InputError(f"{where} gives no {name!r} for {listing(blank)}.")
        values = column.to_numpy() if column.dtype.kind == "f" else pd.Categorical(column)
        facts[name] = values.take(ids.cat.codes)
    return facts
