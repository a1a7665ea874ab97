"""Fetches the larvae's tracks, checks them, and lists them in a sample sheet."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from markovlab.core.errors import InputError


def run(tracks: list[Path], sheet: Path, source: dict, kept: str) -> None:
    # The wheel is no output of the rule, or Snakemake would delete one that was supplied by hand.
    wheel = Path(kept)
    if not wheel.exists():
        fetch(source, wheel)
    verify(source, wheel, f"Delete {wheel.resolve()} and run again.")
    with zipfile.ZipFile(wheel) as archive:
        for path in tracks:
            path.write_bytes(archive.read(f"{source['folder']}/{path.parent.name}/{path.name}"))
    rows = [f"{path.parent.name}/{path.stem},{path.parent.name}\n" for path in tracks]
    sheet.write_text("id,dish\n" + "".join(rows))


def fetch(source: dict, wheel: Path) -> None:
    options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--retries=2"]
    with tempfile.TemporaryDirectory(dir=wheel.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", *options, "--dest", scratch]
        result = subprocess.run([*pip, source["requirement"]], capture_output=True, text=True)
        print(result.stdout, result.stderr)
        fetched = Path(scratch, wheel.name)
        if not fetched.exists():
            raise InputError(
                f"The larvae's tracks could not be downloaded. On a machine with a network, run\n"
                f"    pip download --no-deps {source['requirement']}\n"
                f"then copy {wheel.name} into {wheel.parent.resolve()} and run again. "
                "The stages that need no data are not affected."
            )
        verify(source, fetched, "The download was discarded.")
        shutil.move(fetched, wheel)


def verify(source: dict, wheel: Path, advice: str) -> None:
    with wheel.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    if found != source["sha256"]:
        raise InputError(f"{wheel.name} has the SHA-256 {found}, not {source['sha256']}. {advice}")
