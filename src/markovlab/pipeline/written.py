"""The manifest of the files that jobs wrote. No other file is ever deleted, nor one since edited.

Each job has an entry of its own, so jobs on different nodes never write the same file.
"""

import hashlib
import itertools
import json
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from markovlab.pipeline.lifecycle import ANSWER, KEPT, LOGS, RESULTS, WORK, name_of, read_all

ENTRIES = WORK / "written"
SET_ASIDE = RESULTS / "set_aside"
TIMESTAMP = ".snakemake_timestamp"  # Snakemake's own file in an output that is a folder
# Dates are stored as floating-point seconds, which round them by far less than this.
SAME_MOMENT = 1e-3
BANNER = (
    b'<p style="background:#b00020;color:#fff;padding:1em;font-weight:bold">OUT OF DATE. A later '
    b"run has not finished, so this report may not match the data or the settings.</p>"
)


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def note(log: Path, outputs: Mapping[str, Path], **facts: object) -> None:
    """Enter a job's outputs, each given by its name and the file or folder that now holds it."""
    sums = {
        name: {Path(name, x.relative_to(path)).as_posix(): checksum(x) for x in _files(path)}
        for name, path in outputs.items()
    }
    _enter(log, sums, **facts)


def adopt(metadata: Callable[[str], Any]) -> None:
    """Enter the results of a release that kept no manifest, by Snakemake's `metadata` on them.

    A file is ours, and not edited, if it was last written while its job ran.
    """
    jobs: dict[str, dict] = {}
    for path in [] if ENTRIES.exists() else RESULTS.rglob("*"):
        if (made := metadata(path.as_posix())) and made.log and made.starttime and made.endtime:
            first, last = min(made.starttime, made.endtime), made.endtime + SAME_MOMENT
            own = [x for x in _files(path) if first - SAME_MOMENT <= x.stat().st_mtime <= last]
            sums = {file.as_posix(): checksum(file) for file in own}
            jobs.setdefault(made.log[0], {})[path.as_posix()] = sums
    for log, outputs in jobs.items():
        _enter(Path(log), outputs)


def is_shown(output: Path) -> bool:
    """Whether people read it. The rest passes between jobs, and may serve if a run is stopped."""
    return output == ANSWER or (RESULTS in output.parents and WORK not in output.parents)


def forget_kept(folder: Path, but: Collection[Path] = ()) -> None:
    """Delete a job's cached results."""
    for path in folder.glob("*.json"):
        if re.fullmatch("[0-9a-f]{32}", path.stem) and path not in but:
            path.unlink()


class Manifest:
    """What earlier runs wrote, and what this one has had to move out of its way."""

    def __init__(self) -> None:
        self.entries = {
            name: entry
            for name, entry in read_all(ENTRIES).items()
            if isinstance(entry, dict) and {"log", "outputs"} <= entry.keys()
        }
        self.sums = {
            Path(file): digest
            for entry in self.entries.values()
            for files in entry["outputs"].values()
            for file, digest in files.items()
        }
        self.moved: dict[Path, Path] = {}

    def is_ours(self, file: Path) -> bool:
        return file in self.sums and file.is_file() and checksum(file) == self.sums[file]

    def drop_obsolete(self, stages: Collection[str], is_made: Callable[[str], bool]) -> list[Path]:
        """Delete what these stages no longer make, such as the results of a renamed model.

        Returns the files among those that stay, because they are the user's or were edited.
        """
        left = []
        for name, entry in self.entries.items():
            if (log := Path(entry["log"])).parent.name not in stages:
                continue
            for output in [Path(x) for x in entry["outputs"] if not is_made(x)]:
                left += self._delete_ours(output)
            if not is_made(entry["log"]):
                forget_kept(KEPT / log.stem)
                _prune(KEPT / log.stem)
                (LOGS / log.parent.name / log.name).unlink(missing_ok=True)
                (ENTRIES / f"{name}.json").unlink()
        return left

    def made_from(self, outputs: Iterable[Path]) -> dict[Path, str]:
        """The outputs that were made from these, however indirectly, each with its stage."""
        found: dict[Path, str] = {}
        latest = {path.as_posix() for path in outputs}
        waiting = list(self.entries.values())
        while users := [x for x in waiting if not latest.isdisjoint(x.get("inputs", ()))]:
            waiting = [entry for entry in waiting if entry not in users]
            latest = {output for entry in users for output in entry["outputs"]}
            found |= {Path(y): Path(x["log"]).parent.name for x in users for y in x["outputs"]}
        return found

    def protect(self, outputs: Iterable[Path]) -> None:
        """Snakemake deletes an output whole as its job starts. Set aside all that is not ours."""
        for output in filter(lambda path: RESULTS in path.parents, outputs):
            for file in itertools.filterfalse(self.is_ours, _files(output)):
                self._set_aside(file)

    def withdraw(self, outputs: Iterable[Path]) -> None:
        """Take stale outputs out of sight, so that a run that fails leaves none looking current."""
        for output in filter(is_shown, outputs):
            if output.suffix != ".html":
                self._delete_ours(output)
            elif self.is_ours(output):
                self._outdate(output)

    def answers(self) -> list[Path]:
        """The reports, and the answer that leads them."""
        return [ANSWER, *(x for x in self.sums if x.suffixes == [".html"])]

    def settle(self) -> None:
        """Return the user's files to the folders made anew, and delete the replaced reports."""
        for file in list(self.moved):
            in_output = any((folder / TIMESTAMP).exists() for folder in file.parents)
            if in_output and not file.exists() and file not in self.sums:
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.moved.pop(file), file)
                _prune(SET_ASIDE)
        for old in list(self.sums):
            page = old.with_name(old.name.replace(".outdated.", "."))
            if page != old and page.exists() and self.is_ours(old):
                old.unlink()

    def _outdate(self, page: Path) -> None:
        """The old report stays readable, under another name and a banner."""
        old = page.with_suffix(".outdated.html")
        if old.exists() and not self.is_ours(old):
            self._set_aside(old)
        text = page.read_bytes()
        body = re.search(rb"<body[^>]*>", text)
        place = body.end() if body else 0
        old.write_bytes(text[:place] + BANNER + text[place:])
        note(Path("outdated", page.name), {old.as_posix(): old})
        self.sums[old] = checksum(old)
        page.unlink()

    def _set_aside(self, file: Path) -> None:
        first = SET_ASIDE / file.relative_to(RESULTS)
        later = (first.with_stem(f"{first.stem}.{number}") for number in itertools.count(2))
        free = next(x for x in itertools.chain([first], later) if not x.exists())
        free.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, free)
        self.moved[file] = free

    def _delete_ours(self, output: Path) -> list[Path]:
        for file in filter(self.is_ours, _files(output)):
            file.unlink()
        if output.is_dir():
            (output / TIMESTAMP).unlink(missing_ok=True)
            _prune(output)
        return _files(output)


def _enter(log: Path, outputs: Mapping[str, dict], **facts: object) -> None:
    ENTRIES.mkdir(parents=True, exist_ok=True)
    entry = {"log": log.as_posix(), "outputs": outputs, **facts}
    (ENTRIES / f"{name_of(log)}.json").write_text(json.dumps(entry))


def _files(output: Path) -> list[Path]:
    found = output.rglob("*") if output.is_dir() else [output]
    return [x for x in found if (x.is_file() or x.is_symlink()) and x.name != TIMESTAMP]


def _prune(folder: Path) -> None:
    """Delete the empty folders."""
    for path in [*sorted(folder.rglob("*"), reverse=True), folder]:
        with suppress(OSError):
            path.rmdir()
