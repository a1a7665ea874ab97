"""Finding and opening the user's files."""

import bz2
import csv
import glob
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from markovlab.core.errors import InputError, LimitError

MAX_BYTES = 8 * 2**30

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
HDF5 = {".h5", ".hdf5"}
FASTA = {".fasta", ".fa", ".fna", ".faa", ".ffn", ".fas"}
_KNOWN = {".csv", ".tsv", ".tab", ".txt", ".dat"} | WORKBOOKS | PARQUET | HDF5 | FASTA


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Unpack it and name the folder.")
        return archive.open(names[0])


_UNPACK: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": pa.input_stream,
}


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _UNPACK


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if is_packed(path) else path


def is_data_name(name: str) -> bool:
    """Whether a name ends as that of a data file does."""
    return ending(Path(name)) in _KNOWN


def ending(path: Path) -> str:
    """The ending that tells the kind of file, under any compression."""
    return _unpacked(path).suffix.lower()


def stem(path: Path) -> str:
    """The file's name without the endings for its kind and compression."""
    return _unpacked(path).stem if ending(path) in _KNOWN else _unpacked(path).name


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked. Any failure to read them becomes an error that names it."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LimitError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GB a file.")
        with _UNPACK.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path) as stream:
            yield stream
    except UnicodeError as error:
        raise not_text(path) from error
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from error


def not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not text in the expected encoding. Save it as UTF-8, or set the option "
        "`encoding` (older Windows programs write cp1252 or utf-16)."
    )


def expand(names: Iterable[str | Path]) -> list[Path]:
    """The files that paths, folders and patterns stand for, each once."""
    found: dict[Path, Path] = {}
    for name in names:
        path = Path(name).expanduser()
        if path.is_dir():
            paths = [p for p in path.rglob("*") if ending(p) in _KNOWN and _is_data(p, path)]
        elif path.exists():
            paths = [path]
        else:
            paths = [Path(p) for p in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not paths:
            raise InputError(
                f"The folder {name} holds no data file."
                if path.is_dir()
                else f"There is no file {name}."
            )
        for match in sorted(paths, key=_natural):
            found.setdefault(match.resolve(), match)
    return list(found.values())


def short_names(paths: list[Path]) -> list[str]:
    """A name for each file: its stem, with its folders and ending only where stems repeat."""
    stems = [stem(path) for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    root = os.path.commonpath([path.absolute() for path in paths])
    relative = [path.absolute().relative_to(root) for path in paths]
    names = [path.with_name(stem(path)).as_posix() for path in relative]
    return names if len(set(names)) == len(names) else [path.as_posix() for path in relative]


def folders(paths: list[Path]) -> list[str]:
    """Each file's folder, by as much of its path as tells the folders apart."""
    parents = [Path(os.path.normpath(path.absolute())).parent for path in paths]
    root = Path(os.path.commonpath(parents))
    root = root.parent if root in parents else root
    return [parent.relative_to(root).as_posix() for parent in parents]


def _is_data(path: Path, folder: Path) -> bool:
    # Hidden files, Excel's lock files and a README are not data.
    hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    return path.is_file() and not hidden and stem(path).lower() != "readme"


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
