"""Output that is complete or absent, and in which users' text stays text."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from markovlab.core.errors import InputError
from markovlab.io.files import WORKBOOKS

# A spreadsheet runs a cell that starts with one of these. The apostrophe that disarms it is in the
# list too, so that reading can always take exactly one off.
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*\x00-\x1f]|[. ]$')
WINDOWS = os.name == "nt"


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` only on success."""
    check_free(path := Path(path))
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table without its index, completely or not at all.

    Parameters
    ----------
    table : DataFrame
        In text files, a cell that a spreadsheet would run as a formula gets a leading apostrophe.
    path : path
        The ending chooses Parquet or TSV; any other gives CSV.

    Examples
    --------
    >>> write_table(pd.DataFrame({"id": ["=1+1"], "n": [3]}), "table.csv")
    >>> Path("table.csv").read_text().split()
    ['id,n', "'=1+1,3"]
    """
    check_ending(path)
    with atomic(path) as temporary:
        if temporary.suffix.lower() == ".parquet":
            table.to_parquet(temporary, index=False)
        else:
            _map_text(table, _disarm).to_csv(
                temporary, index=False, sep=_separator(path), lineterminator="\n"
            )


def check_free(path: Path) -> None:
    """Refuse what Windows cannot write: a name that it reserves, or a file that is held open."""
    if not WINDOWS:
        return
    for part in path.parts[bool(path.anchor) :]:
        device = _WINDOWS_DEVICE.fullmatch(part.partition(".")[0].rstrip().lower())
        if device or (part != ".." and _NOT_ON_WINDOWS.search(part)):
            raise InputError(f"Cannot write {path}: Windows does not allow the name {part!r}.")
    try:
        if path.is_file():
            path.open("r+b").close()
    except PermissionError:
        raise InputError(
            f"Cannot write {path}: it is read-only, or open in a program such as Excel."
        ) from None


def check_ending(path: str | Path) -> None:
    if Path(path).suffix.lower() in {*WORKBOOKS, ".json"}:
        raise InputError(f"Cannot write {path}: name a .csv, .tsv or .parquet file.")


def read_written(path: str | Path, text: Sequence[str] = ("id",)) -> pd.DataFrame:
    """Read a file of `write_table`.

    Parameters
    ----------
    path : path
    text : list of str
        The columns that stay text, even where they hold `007` or `NA`.

    Examples
    --------
    >>> write_table(pd.DataFrame({"id": ["007", "NA", "=1+1"]}), "table.csv")
    >>> read_written("table.csv")["id"].tolist()
    ['007', 'NA', '=1+1']
    """
    if Path(path).suffix.lower() == ".parquet":
        return pd.read_parquet(path)
    table = pd.read_csv(
        path,
        sep=_separator(path),
        dtype={_disarm(name): "str" for name in text},
        keep_default_na=False,
        na_values=[""],
    )
    table = _map_text(table, lambda cell: cell.removeprefix("'"))
    # Mapping makes numbers of a column whose cells are all empty.
    return table.astype({name: "str" for name in text if name in table})


def safe_name(text: object) -> str:
    """A file name for an identifier, distinct from every other's even where case is ignored.

    Examples
    --------
    >>> safe_name("wild_type"), safe_name("w/w")[:4]
    ('wild_type', 'w_w-')
    """
    text = str(text)
    if re.fullmatch(r"[a-z0-9][a-z0-9_]{0,59}", text) and not _WINDOWS_DEVICE.fullmatch(text):
        return text
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    readable = re.sub(r"[^A-Za-z0-9]+", "_", plain).strip("_")[:60] or "id"
    return f"{readable}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"


def _separator(path: str | Path) -> str:
    return "\t" if ".tsv" in Path(str(path).lower()).suffixes else ","


def _disarm(cell: str) -> str:
    return f"'{cell}" if cell.startswith("'") or cell.lstrip(" ").startswith(_FORMULA) else cell


def _map_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    def cell(value: object) -> object:
        return change(value) if isinstance(value, str) else value

    table = table.copy(deep=False)
    for name in table.select_dtypes(include=["object", "string", "category"]):
        # Names repeat down a long table, and most need no change.
        column = table[name]
        if column.dtype != "str" or any(cell(x) != x for x in column.dropna().unique()):
            table[name] = column.map(cell)
    return table.rename(columns=cell)
