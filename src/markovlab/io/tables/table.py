"""A table with named columns, wherever its header is and whatever file it came from."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from markovlab.core.errors import InputError, listing, unknown
from markovlab.core.limits import check_rows
from markovlab.io import files
from markovlab.io.tables.cells import Dialect
from markovlab.io.tables.numbers import (
    BadCell,
    is_text,
    looks_numeric,
    refuse,
    to_numbers,
    without_missing,
)
from markovlab.io.tables.times import from_serial, is_dated, refuse_midnight, to_times

Column: TypeAlias = pa.ChunkedArray | np.ndarray  # the latter for floats that are already read
_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")


class NoColumn(InputError):
    """A file lacks the column `name`."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


def key(name: object) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\s_.:'\"#-]+", "", str(name).casefold())


def bare(name: object) -> str:
    """The key of a name without a unit in brackets."""
    return key(_UNIT.sub("", str(name)))


def matching(columns: Iterable[str], name: str) -> list[str]:
    """The columns called `name`: exactly, or else loosely, or else apart from a unit."""
    columns = list(columns)
    return (
        [column for column in columns if column == name]
        or [column for column in columns if key(column) == key(name)]
        or [column for column in columns if bare(column) == key(name)]
    )


def _arrow(column: Column) -> pa.ChunkedArray:
    return pa.chunked_array([column]) if isinstance(column, np.ndarray) else column


class Table:
    """Named columns. Choose some with `find` or `usual`, `load` them, then convert each."""

    def __init__(self, name: str, columns: list[str], dialect: Dialect) -> None:
        self.name, self.columns, self.dialect = name, columns, dialect
        self.notes: list[str] = []
        self.units = {c: unit[1] for c in columns if (unit := _UNIT.search(c))}
        self._likely_decimal: str | None = None
        self._data: dict[str, Column] = {}
        self._rows: range | np.ndarray = range(0)

    def __len__(self) -> int:
        return len(self._rows)

    def _read(self, columns: list[str], numeric: list[str]) -> tuple[list[Column], np.ndarray]:
        """These columns, and which rows have something in any column of the file."""
        raise NotImplementedError

    def place(self, row: int) -> str:
        return f"{self.name}, row {self._rows[row] + 1}"

    def steady(self) -> list[str]:
        """The columns whose first two cells are alike, as those of an id would be."""
        return []

    def find(self, name: str, among: list[str] | None = None) -> str:
        """The one column that `name` means, whatever its letter case."""
        found = matching(among or self.columns, name)
        if len(found) > 1:
            raise InputError(f"{self.name} has several columns called {name!r}: {listing(found)}.")
        if not found:
            absent = unknown("column", name, filter(None, self.columns))
            raise NoColumn(f"{self.name}: {absent}", name)
        return found[0]

    def usual(self, names: Iterable[str], taken: Iterable[str | None] = ()) -> str | None:
        """The column with the first of these names that the table has, if it is not taken."""
        free = [column for column in self.columns if column not in set(taken)]
        return next((self.find(name, free) for name in names if matching(free, name)), None)

    def load(
        self,
        text: Iterable[str | None],
        numeric: Iterable[str | None] = (),
        measured: Iterable[str] = (),
    ) -> None:
        """Read columns, skipping empty rows. It saves time to say which are likely `numeric`.

        Where the file has only `measured` columns, a row of empty cells is a missing observation.
        """
        texts = [column for column in text if column is not None]
        numbers = [column for column in numeric if column is not None and column not in texts]
        wanted = list(dict.fromkeys(texts + numbers))
        data, filled = self._read(wanted, numbers)
        if not filled.any():
            raise InputError(f"{self.name} has no rows of data.")
        if not filled.all() and set(filter(None, self.columns)) <= set(measured):
            first, last = np.flatnonzero(filled)[[0, -1]]
            if empty := np.count_nonzero(~filled[first:last]):
                self.notes.append(f"{self.name}: rows of empty cells are missing values ({empty}).")
            filled[first:last] = True
        self._rows = range(len(filled))
        if not filled.all():
            self._rows, data = np.flatnonzero(filled), [_arrow(c).filter(filled) for c in data]
        self._data = dict(zip(wanted, data, strict=True))

    @contextmanager
    def checking(self, column: str) -> Iterator[pa.ChunkedArray]:
        """A loaded column. A bad cell found in it becomes an error that gives its place."""
        try:
            yield _arrow(self._data[column])
        except BadCell as bad:
            cell = _arrow(self._data[column])[bad.row].as_py()
            shown = "an empty cell" if pd.isna(cell) else repr(str(cell)[:60])
            raise InputError(
                f"{self.place(bad.row)}, column {column!r}: {shown} {bad.problem}."
            ) from None

    def numbers(self, column: str) -> np.ndarray:
        with self.checking(column) as cells:
            values = self._data[column]
            if not isinstance(values, np.ndarray):
                values = to_numbers(cells, self.dialect.decimal, self._likely_decimal)
            refuse(np.isinf(values), "is infinite")
            return values

    def is_dated(self, column: str) -> bool:
        return is_dated(_arrow(self._data[column]))

    def times(self, column: str, date: str | None = None) -> np.ndarray:
        """Numbers or dates, with none missing. The column `date` completes a time of day."""
        with self.checking(column) as cells:
            if is_dated(cells):
                times, guessed = to_times(cells, self.dialect.dayfirst)
                if guessed:
                    self.notes.append(
                        f"Dates in {column!r} are read day first; either order gives these steps."
                    )
            else:
                times = self.numbers(column)
                times = from_serial(times) if key(column) in ("date", "datetime") else times
            refuse(np.isnan(times), "gives no time")
            if times.dtype.kind == "f" and is_dated(cells):
                if date and (days := self.times(date)).dtype.kind == "M":
                    return days + np.rint(times * 1e6).astype("timedelta64[us]")
                refuse_midnight(times)
            return times

    def labels(self, column: str, missing: Iterable[str] | None = None) -> pd.Categorical:
        """Text as typed. An empty cell is an error unless `missing` lists the marks for one."""
        with self.checking(column) as cells:
            coded = pc.dictionary_encode(cells, null_encoding="encode").chunks
            names = without_missing(coded[-1].dictionary.cast(pa.string()), missing or [""])
            # Spellings that look alike on every screen are one label.
            names = names.to_pandas().str.normalize("NFC").str.replace("\xa0", " ")
            recode, categories = pd.factorize(names)
            recode = recode.astype(np.min_scalar_type(-len(recode) - 1))
            codes = np.concatenate([recode[chunk.indices.to_numpy()] for chunk in coded])
            if missing is None:
                refuse(codes < 0, "names nothing")
            return pd.Categorical.from_codes(codes, categories)

    def covariate(self, column: str) -> np.ndarray | pd.Categorical:
        """Numbers where most of the column is numbers, and otherwise categories."""
        cells = _arrow(self._data[column])
        if is_text(cells):
            sample = without_missing(cells.drop_null()[:1000]).drop_null().to_pylist()
            if sum(map(looks_numeric, sample)) < len(sample) / 2:
                return self.labels(column, missing=("", "na", "n/a", "nan", "#n/a"))
        return self.numbers(column)


class Typed(Table):
    """A DataFrame or a Parquet file, whose columns already have names and types."""

    def __init__(self, source: pd.DataFrame | Path, dialect: Dialect) -> None:
        if isinstance(source, pd.DataFrame):  # a named index may hold the ids or times
            levels = [name for name in source.index.names if name and name not in source]
            source = source.reset_index(levels) if levels else source
        self._source = source
        if isinstance(source, pd.DataFrame):
            super().__init__("The table", [str(name) for name in source.columns], dialect)
        else:
            with self._parquet(source) as file:
                check_rows(file.metadata.num_rows, source)
                super().__init__(str(source), file.schema_arrow.names, dialect)

    @staticmethod
    @contextmanager
    def _parquet(path: Path) -> Iterator["pa.parquet.ParquetFile"]:
        from pyarrow.parquet import ParquetFile

        with files.opened(path) as stream:
            try:
                plain = path.suffix.lower() in files.PARQUET
                yield ParquetFile(stream if plain else io.BytesIO(stream.read()))
            except pa.ArrowException as error:
                raise InputError(f"Cannot read {path} as Parquet: {error}") from error

    def _read(self, columns: list[str], numeric: list[str]) -> tuple[list[Column], np.ndarray]:
        if isinstance(self._source, pd.DataFrame):
            series = [self._source.iloc[:, self.columns.index(name)] for name in columns]
            arrays = [pa.array(s.astype("str") if s.dtype == object else s) for s in series]
        else:
            with self._parquet(self._source) as file:
                arrays = file.read(columns).select(columns).columns
        plain = [a.cast(a.type.value_type) if pa.types.is_dictionary(a.type) else a for a in arrays]
        data = pa.table(plain, names=columns)
        return data.columns, np.ones(len(data), dtype=bool)
