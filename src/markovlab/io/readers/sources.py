"""From one or many files to one table, in which every row knows its animal and its recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from markovlab.core.errors import InputError, listing
from markovlab.core.limits import check_rows
from markovlab.io import files
from markovlab.io.readers.roles import Part, Roles, constant, named
from markovlab.io.readers.sheets import describe, read_sheet
from markovlab.io.tables.cells import Dialect
from markovlab.io.tables.table import NoColumn, matching

Source: TypeAlias = (
    str | Path | Sequence[str | Path] | Mapping[str, str | Path] | pd.DataFrame | None
)


def gather(
    source: Source,
    read: Callable[[Path | pd.DataFrame, Roles], Part],
    roles: Roles,
    sheet: str | Path | None,
    separate: bool,
    dialect: Dialect,
) -> pd.DataFrame:
    """Read every file of `source` or of the sample sheet, and join them.

    The labels `file` and `folder` say where each row is from. Notes go in the table's `attrs`.
    """
    paths, samples = _paths(source), pd.DataFrame()
    if sheet is not None:
        numeric = [name for name in roles.covariates if name not in roles.labels.values()]
        samples = read_sheet(
            sheet, paths, numeric, encoding=dialect.encoding, decimal=dialect.decimal
        )
    extra = [name for name in samples if name not in ("id", "file")]
    asked = named(roles.covariates) | dict(roles.labels)
    from_sheet = {name: found[0] for name in asked if (found := matching(extra, asked[name]))}
    places = {name: column for name, column in roles.labels.items() if column in ("file", "folder")}
    own = replace(
        roles,
        labels={n: c for n, c in roles.labels.items() if n not in [*from_sheet, *places]},
        covariates=[name for name in roles.covariates if name not in from_sheet],
    )

    def described(rows: pd.DataFrame, said: pd.DataFrame) -> pd.DataFrame:
        facts = describe(rows["id"], said, dict.fromkeys(from_sheet.values()), sheet)
        return rows.assign(**{name: facts[found] for name, found in from_sheet.items()})

    entries = _entries(source, paths, samples, sheet)
    frames, notes, total = [], [], 0
    owner: dict[str, str] = {}
    folders = files.folders([item if isinstance(item, Path) else Path() for _, _, item in entries])
    for (name, given, item), folder in zip(entries, folders, strict=True):
        try:
            part = _require(read(item, own), own, item)
        except NoColumn as error:
            if sheet is None or error.name not in asked.values():
                raise
            raise InputError(
                f"The data and {sheet} have no column {error.name!r}. "
                f"The sheet has: {listing(samples, 30)}."
            ) from None
        check_rows(total := total + len(part.rows), "The input")
        rows = _identify(part, name, given, separate, len(entries) > 1)
        for id in rows["id"].cat.categories if part.ids == "unsure" and not given else ():
            if owner.setdefault(id, name) != name:
                raise InputError(
                    f"The id {id!r} is in both {owner[id]} and {name}. If it is one animal, name "
                    "its column with the option `id`; if ids restart in every file, set `separate`."
                )
        for label, place in places.items():
            rows[label] = constant(name if place == "file" else folder, len(rows))
        if "file" in samples:
            rows = described(rows, _sheet_rows(samples, item, rows["id"]))
        frames.append(rows)
        notes += part.notes

    table = _join(frames, [name for name, _, _ in entries])
    if sheet is not None and "file" not in samples:
        table = described(table, samples)
        absent = samples["id"][~samples["id"].isin(table["id"].cat.categories)]
        notes += [f"{sheet} lists ids with no data: {listing(absent)}."] if len(absent) else []
    for name in roles.labels:  # they are kept apart, since AA and Aa may be two genotypes
        names = table[name].cat.categories
        if len(alike := names[names.str.casefold().duplicated(keep=False)]):
            notes.append(f"Labels of {asked[name]!r} differ only in letter case: {listing(alike)}.")
    _split_recordings(table, list(roles.labels))
    table.attrs = {**frames[0].attrs, "notes": list(dict.fromkeys(notes))}
    return table


def _require(part: Part, roles: Roles, where: object) -> Part:
    """Trackers' files and FASTA have no further columns to keep."""
    for name, column in (named(roles.covariates) | dict(roles.labels)).items():
        if name not in part.rows:
            raise NoColumn(f"{where} has no column {column!r}. Give it in a sample sheet.", column)
    return part


def _paths(source: Source) -> list[Path]:
    """The files that names, folders and patterns stand for."""
    if source is None or isinstance(source, pd.DataFrame | Mapping):
        return []
    return files.expand([source] if isinstance(source, str | Path) else source)


def _entries(
    source: Source, paths: list[Path], samples: pd.DataFrame, sheet: str | Path | None
) -> list[tuple[str, bool, Path | pd.DataFrame]]:
    """Each input with its name, and whether the user gave that name."""
    if isinstance(source, pd.DataFrame):
        return [("1", False, source)]
    if isinstance(source, Mapping) and source:
        return [(str(name), True, Path(path)) for name, path in source.items()]
    paths = [path for path in paths if sheet is None or not path.samefile(sheet)]
    if "file" in samples:
        listed = samples.drop_duplicates("file")
        names = dict(zip(map(Path, listed["file"]), listed["id"], strict=True))
        if unlisted := [path for path in paths if path.resolve() not in names]:
            raise InputError(f"{sheet} has no row for {listing(unlisted)}.")
        shared = set(map(Path, samples["file"][samples["file"].duplicated()]))
        return [
            (files.stem(path), False, path) if path in shared else (names[path], True, path)
            for path in [path.resolve() for path in paths] or names
        ]
    if not paths:
        raise InputError("No data: name files, or a sample sheet with a column 'file'.")
    return [(n, False, p) for n, p in zip(files.short_names(paths), paths, strict=True)]


def _identify(part: Part, name: str, given: bool, separate: bool, several: bool) -> pd.DataFrame:
    rows = part.rows
    alone = "id" not in rows or (given and len(rows["id"].cat.categories) == 1)
    if alone:
        rows["id"] = constant(name, len(rows))
    elif separate or (part.ids == "local" and (several or given)):
        rows["id"] = rows["id"].cat.rename_categories(lambda id: f"{name}/{id}")
    if "segment" not in rows:
        rows["segment"] = np.zeros(len(rows), dtype=np.int32)
    return rows


def _sheet_rows(samples: pd.DataFrame, item: Path | pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """The sheet's rows for one file, under the ids that its animals now have."""
    if not isinstance(item, Path):
        return samples
    rows = samples[samples["file"] == str(item.resolve())]
    if len(rows) == 1:  # one row speaks for every animal in the file
        return rows.loc[rows.index.repeat(len(ids.cat.categories))].assign(id=ids.cat.categories)
    if rows["id"].nunique() > 1 and list(ids.cat.categories) == [files.stem(item)]:
        raise InputError(
            f"The sample sheet names {item} for {listing(rows['id'])}, but it holds one animal."
        )
    return pd.concat([rows, rows.assign(id=files.stem(item) + "/" + rows["id"])])


def _join(frames: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    first = frames[0]
    order = list(dict.fromkeys(["id", "segment", *first]))
    if len(frames) == 1:
        return first[order]
    kinds = [{column: dtype.kind for column, dtype in rows.dtypes.items()} for rows in frames]
    for name, rows, kind in zip(names, frames, kinds, strict=True):
        if odd := sorted({column for column, _ in kind.items() ^ kinds[0].items()}):
            raise InputError(
                f"{names[0]} and {name} cannot be joined: {listing(odd)} is absent from one, "
                "or is of another kind (numbers, dates or text)."
            )
        for unit in first.attrs.keys() & rows.attrs.keys():
            if first.attrs[unit] != rows.attrs[unit]:
                raise InputError(
                    f"{names[0]} has {unit} in {first.attrs[unit]}, but {name} in "
                    f"{rows.attrs[unit]}. Export them in one unit."
                )
    offset = 0
    for rows in frames:  # no step or transition leads from one file into another
        rows["segment"] += offset
        offset = int(rows["segment"].max()) + 1
    join = {True: union_categoricals, False: np.concatenate}
    columns = {
        name: join[first[name].dtype == "category"]([rows[name].values for rows in frames])
        for name in order
    }
    return pd.DataFrame(columns, copy=False)


def _split_recordings(table: pd.DataFrame, labels: Sequence[str]) -> None:
    """An animal's rows under different labels (before and after) are separate recordings."""
    keys = list(dict.fromkeys(["id", "segment", *labels]))
    if len(keys) == 2:
        return
    if "time" not in table:
        table["segment"] = _runs(table, keys)
    else:
        table["segment"] = table.groupby(keys, sort=False).ngroup().astype(np.int32)


def _runs(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    # With only the order of the rows to go by, every change of label starts a recording.
    group = table.groupby(keys, sort=False).ngroup()
    changed = group != group.groupby(table["id"]).shift()
    if len(changed) >= 20 and changed.mean() > 0.9 > table["id"].nunique() / len(changed):
        raise InputError(
            "The groups change in almost every row, so their rows do not form series. "
            "Name the column of individuals with the option `id`, or that of times with `time`."
        )
    return changed.groupby(table["id"]).cumsum().astype(np.int32)
