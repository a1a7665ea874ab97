"""The user's input files, known by their content. Snakemake would know them by their dates."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from markovlab.core.errors import InputError
from markovlab.pipeline.studies import DOWNLOADED, DOWNLOADED_SHEET, downloaded_tracks
from markovlab.pipeline.written import checksum


def data_sources(data: dict[str, Any], downloads: bool) -> tuple[list[str], str]:
    """Of a study's files, those that another rule makes, and the `digest` of the rest."""
    made = {}
    if downloads:
        made = {DOWNLOADED.as_posix(): downloaded_tracks(), DOWNLOADED_SHEET: [DOWNLOADED_SHEET]}
    names = [*data["files"], *filter(None, [data.get("sheet")])]
    awaited = [path for name in names for path in made.get(name, [])]
    own = [name for name in data["files"] if name not in made]
    sheet = None if data.get("sheet") in made else data.get("sheet")
    if not (own or sheet):
        return awaited, ""
    paths, _ = files_and_sheet(data | {"files": own, "sheet": sheet})
    return awaited, digest([*paths, *filter(None, [sheet])])


def files_and_sheet(data: dict[str, Any]) -> tuple[list[Path], Any]:
    """The data files, with those that only the sample sheet names, and that sheet or None."""
    from markovlab.io.files import expand
    from markovlab.io.readers.sheets import read_sheet

    paths = expand(data["files"])
    if not data.get("sheet"):
        return paths, None
    expand([data["sheet"]])  # which says so if there is none
    sheet = read_sheet(data["sheet"], paths, encoding=data.get("encoding"))
    known = {path.resolve() for path in paths}
    named = dict.fromkeys(map(Path, sheet.get("file", [])))
    return paths + [path for path in named if path not in known], sheet


def digest(files: Iterable[str | Path]) -> str:
    """A hash of names and contents, for a rule's params. Moving the study does not change it."""
    found, here = hashlib.sha256(), Path.cwd().resolve()
    for path in (Path(file).expanduser() for file in files):
        name = path.relative_to(here) if path.is_relative_to(here) else path
        try:
            found.update(repr((name.as_posix(), checksum(path))).encode())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return found.hexdigest()[:16]
