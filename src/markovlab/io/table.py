"""A table with named columns, wherever its header is and whatever file it came from."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from markovlab.core.errors import InputError, listing, unknown
from markovlab.io import files
from markovlab.io.cells import Cells, Dialect, Row
from markovlab.io.numbers import (
    DOUBTFUL,
    BadCell,
    decimal_mark,
    is_text,
    looks_numeric,
    refuse,
    to_numbers,
    without_missing,
)
from markovlab.io.times import from_serial, is_dated, refuse_midnight, to_times

_PLAIN = re.compile(r"(-?\d+\.?\d*([eE][-+]?\d+)?|nan|NaN)?")
_TOTALS = ("total", "totals", "sum", "grandtotal")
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


def find_column(columns: Iterable[str], name: str, where: object) -> str:
    """The one column that `name` means, whatever its letter case."""
    columns = list(columns)
    found = matching(columns, name)
    if len(found) > 1:
        raise InputError(f"{where} has several columns called {name!r}: {listing(found)}.")
    if not found:
        raise NoColumn(f"{where}: {unknown('column', name, filter(None, columns))}", name)
    return found[0]


class Table:
    """Named columns. Choose some with `find` or `usual`, `load` them, then convert each."""

    def __init__(self, name: str, columns: list[str], dialect: Dialect) -> None:
        self.name, self.columns, self.dialect = name, columns, dialect
        self.notes: list[str] = []
        self.units = {c: unit[1] for c in columns if (unit := _UNIT.search(c))}
        self._likely_decimal: str | None = None
        self._data: dict[str, pa.ChunkedArray] = {}
        self._rows: range | np.ndarray = range(0)

    def __len__(self) -> int:
        return len(self._rows)

    def _read(self, columns: list[str], numeric: list[str]) -> tuple[pa.Table, np.ndarray]:
        """These columns, and which rows have something in any column of the file."""
        raise NotImplementedError

    def place(self, row: int) -> str:
        return f"{self.name}, row {self._rows[row] + 1}"

    def find(self, name: str) -> str:
        return find_column(self.columns, name, self.name)

    def usual(self, names: Iterable[str], taken: Iterable[str | None] = ()) -> str | None:
        """The column with the first of these names that the table has, if it is not taken."""
        free = [column for column in self.columns if column not in set(taken)]
        found = (find_column(free, name, self.name) for name in names if matching(free, name))
        return next(found, None)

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
            self._rows, data = np.flatnonzero(filled), data.filter(filled)
        self._data = dict(zip(wanted, data.columns, strict=True))

    @contextmanager
    def checking(self, column: str) -> Iterator[pa.ChunkedArray]:
        """A loaded column. A bad cell found in it becomes an error that gives its place."""
        try:
            yield self._data[column]
        except BadCell as bad:
            cell = self._data[column][bad.row].as_py()
            shown = "an empty cell" if cell is None else repr(str(cell)[:60])
            raise InputError(
                f"{self.place(bad.row)}, column {column!r}: {shown} {bad.problem}."
            ) from None

    def numbers(self, column: str) -> np.ndarray:
        with self.checking(column) as cells:
            return to_numbers(cells, self.dialect.decimal, self._likely_decimal)

    def is_dated(self, column: str) -> bool:
        return is_dated(self._data[column])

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
        cells = self._data[column]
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
                files.check_rows(file.metadata.num_rows, source)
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

    def _read(self, columns: list[str], numeric: list[str]) -> tuple[pa.Table, np.ndarray]:
        if isinstance(self._source, pd.DataFrame):
            series = [self._source.iloc[:, self.columns.index(name)] for name in columns]
            arrays = [pa.array(s.astype("str") if s.dtype == object else s) for s in series]
        else:
            with self._parquet(self._source) as file:
                arrays = file.read(columns).select(columns).columns
        plain = [a.cast(a.type.value_type) if pa.types.is_dictionary(a.type) else a for a in arrays]
        data = pa.table(plain, names=columns)
        return data, np.ones(len(data), dtype=bool)


class Grid(Table):
    """The part of a text file or worksheet from row `start` on, under the given column names."""

    def __init__(self, cells: Cells, columns: Row, start: int, dialect: Dialect) -> None:
        super().__init__(cells.name, columns, dialect)
        self._cells, self._start = cells, start
        self._likely_decimal = decimal_mark(c for row in cells.head[start:][:50] for c in row[:50])
        if self._likely_decimal is None and cells.separator == ";" and len(columns) > 1:
            self._likely_decimal = DOUBTFUL

    def place(self, row: int) -> str:
        return self._cells.place(self._start + int(self._rows[row]))

    def _read(self, columns: list[str], numeric: list[str]) -> tuple[pa.Table, np.ndarray]:
        cells, shape = self._cells, (self._start, len(self.columns))
        plain = (self.dialect.decimal or self._likely_decimal) in (".", None) and shape[1] > 1
        sample = [row for row in cells.head[self._start :] if len(row) == len(self.columns)]
        floats = [
            j
            for j in map(self.columns.index, numeric if plain else ())
            if all(_PLAIN.fullmatch(row[j]) for row in sample)
        ]
        for guess in [floats, []] if floats else [[]]:
            with suppress(pa.ArrowInvalid):
                return self._collect(cells.rectangle(*shape, guess), columns)
        return self._collect(cells.body(*shape), columns)

    def _collect(
        self, source: Iterator[pa.RecordBatch], columns: list[str]
    ) -> tuple[pa.Table, np.ndarray]:
        positions = [self.columns.index(column) for column in columns]
        batches, filled, rows = [], [], 0
        for batch in source:
            files.check_rows(rows := rows + len(batch), self.name)
            batches.append(batch.select(positions))
            filled.append(self._filled(batch))
            first = batch.column(0)
        if not batches:
            return pa.table({}), np.zeros(0, dtype=bool)
        for last in np.flatnonzero(filled[-1])[-1:]:
            label = first[last].as_py()
            if key(label) in _TOTALS and pc.sum(pc.equal(first, label)).as_py() == 1:
                filled[-1][last] = False
                self.notes.append(f"{self.name}: the last row, {label!r}, is left out.")
        return pa.Table.from_batches(batches), np.concatenate(filled)

    def _filled(self, batch: pa.RecordBatch) -> np.ndarray:
        """Which rows hold data: not empty rows, nor the headers of files joined end to end."""
        filled = np.zeros(len(batch), dtype=bool)
        for column in sorted(batch.columns, key=is_text):  # numbers are quicker to check
            blank = pc.utf8_is_space(column) if is_text(column) else column.is_null()
            filled |= ~np.asarray(blank.fill_null(True))
            if filled.all():
                break
        if batch.num_columns > 1 and all(map(is_text, batch.columns)):
            same = map(pc.equal, batch.columns[:2], self.columns)
            filled &= ~np.asarray(pc.and_(*same).fill_null(False))
        return filled
