"""Sample sheets: which animal is in which file, and what is known about it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing
from markovlab.io import files
from markovlab.io.cells import Dialect
from markovlab.io.header import open_table
from markovlab.io.numbers import refuse

ID_NAMES = (
    "id", "individual-local-identifier", "individual", "individual id", "animal", "animal id",
    "subject", "subject id", "larva", "larva id", "track", "track id",
)  # fmt: skip
_FILE_NAMES = ("file", "file name", "path", "file path")


def read_sheet(path: str | Path, **dialect: Any) -> pd.DataFrame:
    """A sample sheet as text, with the column `id` and, if it names files, the column `file`.

    Files are found relative to the sheet, and an animal with no id is named after its file.
    `dialect` takes `encoding` and `worksheet`.
    """
    path = Path(path)
    table = open_table(path, ID_NAMES + _FILE_NAMES, Dialect(**dialect))
    file = table.usual(_FILE_NAMES)
    id = table.usual((*ID_NAMES, "sample", "sample id", "name"))
    if id is None and file is None:
        raise InputError(
            f"{path} needs a column 'id' or 'file'. It has: {listing(table.columns, 30)}."
        )
    others = [table.find(name) for name in table.columns if name and name not in (id, file)]
    table.load([id, file, *others])
    sheet = {name: table.labels(name, missing=[""]) for name in others}
    if file is not None:
        paths = [path.parent / Path(name.replace("\\", "/")) for name in table.labels(file)]
        with table.checking(file):
            refuse(np.array([not p.is_file() for p in paths]), f"is no file in {path.parent}")
        sheet = {"file": [str(p.resolve()) for p in paths], **sheet}
    ids = files.short_names(paths) if id is None else table.labels(id)
    return pd.DataFrame({"id": ids, **sheet}).astype("str").drop_duplicates(ignore_index=True)


def describe(ids: pd.Series, rows: pd.DataFrame, columns: Iterable[str], where: object) -> Any:
    """What the sheet's `rows` say about each of `ids`, as categories by column."""
    rows = rows[["id", *columns]].drop_duplicates()
    known = rows[rows["id"].isin(ids.cat.categories)]
    if len(twice := known["id"][known["id"].duplicated()]):
        raise InputError(f"{where} gives conflicting rows for {listing(twice.unique())}.")
    if absent := list(ids.cat.categories.difference(known["id"], sort=False)):
        raise InputError(f"{where} has no row for {listing(absent)}.")
    known = known.set_index("id").loc[ids.cat.categories]
    for name in known:
        if len(blank := known.index[known[name].isna()]):
            raise InputError(f"{where} gives no {name!r} for {listing(blank)}.")
    return {name: pd.Categorical(known[name]).take(ids.cat.codes) for name in known}
