"""Archives of a run: written, checked for damage, and compared with another run.

An archive is a zip file of manifest.json, config.yaml, the results, and SHA256SUMS, which lists the
checksum of each of those as `sha256sum` would.
"""

import hashlib
import io
import json
import platform
import subprocess
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from markovlab.core.display import Displayed
from markovlab.core.errors import InputError, listing
from markovlab.io.write import atomic
from markovlab.pipeline.agreement import TOLERANCES, disagreement
from markovlab.pipeline.code import PACKAGE, fingerprint

FORMAT, VERSION = "markovlab archive", 1
MANIFEST, CONFIG, SUMS, RESULTS = "manifest.json", "config.yaml", "SHA256SUMS", "results/"
FAILURES = ("differs", "missing")
UNREADABLE = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, TypeError, ValueError


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Displayed):
    """An archive that is intact and, if `against` is set, how that run compares with it."""

    manifest: dict[str, Any]
    files: pd.DataFrame  # file, status, detail
    against: Path | None
    explanation: str = ""  # of why a rerun may disagree

    @property
    def ok(self) -> bool:
        return not self.files["status"].isin(FAILURES).any()

    def describe(self) -> list[str | pd.DataFrame]:
        source = self.manifest["source"]
        commit = f"commit {source['commit'][:12]}" if source.get("commit") else "no known commit"
        parts: list[str | pd.DataFrame] = [
            f"The archive is intact: {len(self.files)} results match their checksums. It was made "
            f"on {self.manifest['created'][:10]} by markovlab {self.manifest['markovlab']} at "
            f"{commit}{', with uncommitted changes' if source.get('modified') else ''}."
        ]
        if self.against is None:
            return parts
        counts = ", ".join(
            f"{n} {status}" for status, n in self.files["status"].value_counts().items()
        )
        parts.append(
            f"{self.against} {'agrees' if self.ok else 'DOES NOT agree'} with it: {counts}."
        )
        if self.explanation and not self.ok:
            parts.append(self.explanation)
        failed = self.files[self.files["status"].isin(FAILURES)]
        parts += [f"{row.file}: {row.detail}" for row in failed.itertuples()]
        return [*parts, f"Tables are compared cell by cell. {TOLERANCES}"]


def write_archive(
    path: Path,
    folder: Path,
    files: Iterable[Path],
    config: Mapping[str, Any],
    source: Mapping[str, Any],
) -> None:
    """Archive these files of the results `folder`. `source` says which code made them."""
    packages = {package.name: package.version for package in metadata.distributions()}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "markovlab": metadata.version("markovlab"),
        "source": source,
        "seed": config.get("seed"),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "packages": dict(sorted(packages.items(), key=lambda item: str(item[0]).lower())),
    }
    with (
        atomic(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
        archive.writestr(CONFIG, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        for file in sorted(files):
            archive.writestr(RESULTS + file.relative_to(folder).as_posix(), file.read_bytes())
        sums = "".join(f"{_digest(archive, name)}  {name}\n" for name in archive.namelist())
        archive.writestr(SUMS, sums)


def source_of(root: Path) -> dict[str, Any]:
    """The git commit of a checkout, or else of an installation from git; None if neither."""
    if (root / ".git").exists():
        git = partial(subprocess.check_output, cwd=root, stderr=subprocess.DEVNULL, text=True)
        try:
            commit = git(["git", "rev-parse", "HEAD"])
            changes = git(["git", "status", "--porcelain", "--untracked-files=no"])
        except (OSError, subprocess.CalledProcessError):
            return {"commit": None}
        return {"commit": commit.strip(), "modified": bool(changes)}
    origin = json.loads(metadata.distribution("markovlab").read_text("direct_url.json") or "{}")
    return {"commit": origin.get("vcs_info", {}).get("commit_id")}


def code_hash() -> str:
    """Of the installed package's source."""
    return fingerprint(*PACKAGE.rglob("*.py"))


def verify(archive: Path, against: Path | None = None, rerun: bool = False) -> Verification:
    """Check an archive and, given the results folder of another run, compare the two.

    A damaged archive raises `InputError`. A run that disagrees gives a result that is not `ok`.
    `rerun` says that the installed code made that run, from the archived config.
    """
    if against is not None:
        against = Path(against)
        if (against / RESULTS).is_dir():  # the study's folder was given
            against = against / RESULTS
        if not against.is_dir():
            raise InputError(f"There is no results folder {against}.")
    with _checked(archive) as (opened, manifest, sums):
        rows = [
            (name, *(_compare(opened, name, digest, against) if against else ("intact", "")))
            for name, digest in sums.items()
            if name.startswith(RESULTS)
        ]
        explanation = _other_release(manifest, yaml.safe_load(opened.read(CONFIG))) if rerun else ""
    files = pd.DataFrame(rows, columns=["file", "status", "detail"])
    return Verification(manifest, files, against, explanation)


def _other_release(manifest: dict[str, Any], config: dict[str, Any]) -> str:
    """What to say if other code made the archive. Between releases only the hash tells."""
    then, now = manifest["markovlab"], metadata.version("markovlab")
    if then == now and manifest["source"].get("code") in (None, code_hash()):
        return ""
    text = (
        f"Another release of markovlab made this archive: {then}, and this is "
        f"{now if then != now else f'{now} with other code'}. Methods and defaults change between "
        "releases, so the differences need not be a fault in the data or in the archive. To "
        "reproduce it exactly, install the release or commit that made it."
    )
    models = config.get("study", {}).get("models", {}).values()
    if any("streams" in model and "random" not in model for model in models):  # defaults are listed
        text += (
            " That release pooled the animals of each group, as `random: none` and "
            "`initial: stationary` do now, and its default tests were different."
        )
    return text


def restore_study(archive: Path, folder: Path) -> None:
    """Write the archived config into `folder`, where a run then makes the same results."""
    with _checked(archive) as (opened, _, _):
        config = opened.read(CONFIG)
    if (folder / CONFIG).exists():
        raise InputError(f"{folder / CONFIG} exists, and would be overwritten.")
    with atomic(folder / CONFIG) as temporary:
        temporary.write_bytes(config)


@contextmanager
def _checked(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any], dict[str, str]]]:
    """The open archive, its manifest and its checksums, once every member has matched."""
    try:
        archive = zipfile.ZipFile(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{path} is damaged or cut short, or is not an archive.") from None
    with archive:
        names = archive.namelist()
        if MANIFEST not in names and SUMS not in names:
            raise InputError(f"{path} is not a markovlab archive: it has no {MANIFEST}.")
        name = MANIFEST
        try:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] == FORMAT and manifest["version"] > VERSION:
                raise InputError(
                    f"{path} has format {manifest['version']}, which needs a newer markovlab."
                )
            name = SUMS
            sums = {line[66:]: line[:64] for line in archive.read(SUMS).decode().splitlines()}
            for name in {MANIFEST: None, CONFIG: None} | sums:
                if _digest(archive, name) != sums[name]:
                    raise InputError(f"{path} is damaged: {name} does not match its checksum.")
        except InputError:
            raise
        except KeyError:
            raise InputError(f"{path} is damaged: {name} is missing or incomplete.") from None
        except UNREADABLE:
            raise InputError(f"{path} is damaged: {name} cannot be read.") from None
        files = [name for name in names if not name.endswith("/")]
        if added := [name for name in files if name not in (*sums, SUMS) or files.count(name) > 1]:
            raise InputError(f"{path} is damaged: {listing(added)} was added after it was made.")
        yield archive, manifest, sums


def _digest(archive: zipfile.ZipFile, name: str) -> str:
    digest = hashlib.sha256()
    with archive.open(name) as member:
        while block := member.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _compare(archive: zipfile.ZipFile, name: str, digest: str, folder: Path) -> tuple[str, str]:
    other = folder / name.removeprefix(RESULTS)
    if not other.is_file():
        return "missing", "the other run did not make it."
    content = other.read_bytes()
    if hashlib.sha256(content).hexdigest() == digest:
        return "identical", ""
    if not name.startswith(f"{RESULTS}tables/"):
        return "not compared", "only tables are; figures and reports are drawn from them."
    try:
        tables = [
            pd.read_csv(io.BytesIO(data), dtype="str", keep_default_na=False)
            for data in (archive.read(name), content)
        ]
    except ValueError:
        return "differs", "it cannot be read as a table."
    found = disagreement(*tables)
    return ("differs", found) if found else ("within tolerance", "")
