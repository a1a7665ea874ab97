"""Finding and opening the user's files."""

import bz2
import codecs
import csv
import glob
import gzip
import io
import lzma
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any, TypeVar

import charset_normalizer
import pyarrow as pa

from markovlab.core.errors import InputError, LimitError

P = TypeVar("P", bound=PurePath)

MAX_BYTES = 8 * 2**30
MAX_WHOLE = 2**30  # of a file that is unpacked into memory, as a workbook is
MAX_LINE = 2**22  # characters: a row of some 200,000 numbers

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
HDF5 = {".h5", ".hdf5"}
FASTA = {".fasta", ".fa", ".fna", ".faa", ".ffn", ".fas"}
_KNOWN = {".csv", ".tsv", ".tab", ".txt", ".dat", ".npz"} | WORKBOOKS | PARQUET | HDF5 | FASTA
# What trackers leave beside their tracks, and a shell's `folder/*` names along with them.
_NEVER = {
    ".avi", ".jpg", ".json", ".log", ".mkv", ".mov", ".mp4", ".npy", ".pdf", ".pickle", ".pkl",
    ".png", ".pv", ".results", ".settings", ".slp", ".tif", ".tiff", ".toml", ".xml", ".yaml",
}  # fmt: skip
_EXCEL_LOCK = "~$"  # starts the name of a file that lies beside a workbook while that is open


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
        raise _not_text(path) from error
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from error


def whole(path: Path) -> io.BytesIO:
    with opened(path) as stream:
        content = stream.read(MAX_WHOLE + 1)
    if len(content) > MAX_WHOLE:
        raise LimitError(f"{path} unpacks to more than the limit of {MAX_WHOLE // 2**30} GB.")
    return io.BytesIO(content)


def codec(path: Path, encoding: str | None) -> str:
    """The stated encoding or, of those that lab software writes, the one that the start is in."""
    if encoding is None:
        with opened(path) as stream:
            start = stream.read(2**18).rstrip(bytes(range(128, 256)))  # no half of a character
        # The first that decodes it wins: judged by its looks, some UTF-8 would pass for cp1252.
        usual = ["utf_16", "utf_8", "cp1252"]
        found = charset_normalizer.from_bytes(start, cp_isolation=usual, threshold=math.inf)
        possible = {name for match in found for name in match.could_be_from_charset}
        encoding = next((name for name in usual if name in possible), "utf_8")
    return "utf-8-sig" if (name := codecs.lookup(encoding).name) == "utf-8" else name


def lines(path: Path, codec: str, longest: int = MAX_LINE) -> Iterator[str]:
    with opened(path) as stream:
        text = io.TextIOWrapper(stream, codec, newline="")
        for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
            if len(line) > longest:
                raise LimitError(f"{path}, row {number} is over the limit of {longest:,} letters.")
            if "\0" in line:
                raise UnicodeError
            yield line


def _not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not text in the expected encoding. Save it as UTF-8, or set the option "
        "`encoding` (older Windows programs write cp1252)."
    )


def at_home(name: str | Path) -> Path:
    """With the home folder for a leading ~, unless a file has that very name."""
    return Path(name if os.path.lexists(name) else os.path.expanduser(name))  # noqa: PTH111


def matches(name: str | Path) -> list[Path]:
    """The files and folders that a name or pattern stands for. Windows' shells expand neither."""
    if (path := at_home(name)).exists():
        return [path]
    # The folders that exist are taken literally, though they be called "trial [2]".
    root = next((parent for parent in path.parents if parent.exists()), Path(path.anchor))
    found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    paths = (root / match for match in found)
    return [path for path in paths if path.exists() and not path.name.startswith(_EXCEL_LOCK)]


def contents(name: str | Path) -> list[Path]:
    """The files that a path, a folder or a pattern stands for, whatever their kind."""
    paths = []
    for path in matches(name):
        paths += [p for p in path.rglob("*") if _is_visible(p, path)] if path.is_dir() else [path]
    return sorted(paths, key=_natural)


def expand(names: Iterable[str | Path]) -> list[Path]:
    """The data files that paths, folders and patterns stand for, each once."""
    found: dict[Path, Path] = {}
    for name in names:
        paths, folder = contents(name), at_home(name).is_dir()
        known = [path for path in paths if ending(path) in _KNOWN]
        if not (paths := known if known or folder else paths):
            raise InputError(
                f"The folder {name} holds no data file." if folder else f"There is no file {name}."
            )
        for match in paths:
            found.setdefault(match.resolve(), match)
    return [path for path in found.values() if ending(path) not in _NEVER] or list(found.values())


def short_names(paths: list[Path]) -> list[str]:
    """A name for each file: its stem, with its folders and ending only where stems repeat."""
    stems = [stem(path) for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    relative = _below_common([path.absolute() for path in paths])
    names = [path.with_name(stem(path)).as_posix() for path in relative]
    return names if len(set(names)) == len(names) else [path.as_posix() for path in relative]


def folders(paths: list[Path], named: Iterable[str | Path]) -> list[str]:
    """Each file's folder, by as much of its path as tells the folders apart.

    Where several folders are `named`, each stands for its subfolders too.
    """
    tops = {path.resolve() for name in named for path in matches(name) if path.is_dir()}
    parents = [Path(os.path.normpath(path.absolute())).parent for path in paths]
    if len(tops) > 1:
        parents = [next((p for p in (f, *f.parents) if p.resolve() in tops), f) for f in parents]
    return [parent.as_posix() for parent in _below_common(parents)]


def _below_common(paths: list[P]) -> list[P]:
    """From the lowest folder that holds them all. Paths on different drives have none."""
    shared = set.intersection(*(set(path.parents) for path in set(paths)))
    root = max(shared, key=lambda folder: len(folder.parts), default=None)
    return [path.relative_to(root) if root else path for path in paths]


def _is_visible(path: Path, folder: Path) -> bool:
    # Hidden files, Excel's lock files and a README are not data.
    hidden = any(part.startswith((".", _EXCEL_LOCK)) for part in path.relative_to(folder).parts)
    return path.is_file() and not hidden and stem(path).lower() != "readme"


def _natural(path: Path) -> list[str]:
    parts = re.split(r"(\d+)", path.as_posix())  # the same order on every system
    return [part.zfill(20) if part.isdigit() else part for part in parts]
