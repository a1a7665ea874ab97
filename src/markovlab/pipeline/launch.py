"""`markovlab init` and `markovlab run`: the packaged workflow, in a folder of the user's."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from markovlab.core import progress
from markovlab.core.errors import InputError, listing
from markovlab.pipeline import ROOT
from markovlab.pipeline.lifecycle import RECORDS, RESULTS

PROFILES = ROOT / "workflow" / "profiles"


def init(
    folder: Path, paper: bool = False, larvae: bool = False, wheel: Path | None = None
) -> list[Path]:
    """Start a study with a simulated example or real `larvae`, or a copy of the papers' settings.

    Returns the files written, the config first. They are written all or none, and none if any
    exists already. The larvae are downloaded, unless their `wheel` is given.
    """
    # Before any download. A new config must not hide one, nor the larvae mix with other tracks.
    names = ["config.yaml", "config/config.yaml", *["tracks"] * larvae]
    _require_absent(folder / name for name in names)
    if paper:
        contents = {"config.yaml": (ROOT / "config" / "config.yaml").read_bytes()}
    else:
        from markovlab.pipeline.example import example_files, larva_files

        contents = larva_files(wheel) if larvae else example_files()
    contents["profiles/slurm/config.yaml"] = (PROFILES / "slurm" / "config.yaml").read_bytes()
    paths = {folder / name: content for name, content in contents.items()}
    _require_absent(paths)
    _write_all(paths)
    return list(paths)


def _require_absent(paths: Iterable[Path]) -> None:
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise InputError(f"Nothing was written, because these exist: {listing(taken, 3)}.")


def _write_all(contents: dict[Path, bytes]) -> None:
    """After a failure or Ctrl-C, nothing is left that would make a second attempt refuse."""
    with ExitStack() as undo:
        for path, content in contents.items():
            try:
                for parent in reversed(path.parents):
                    if not parent.is_dir():
                        parent.mkdir()
                        undo.callback(parent.rmdir)
                with path.open("xb") as stream:
                    undo.callback(path.unlink)
                    stream.write(content)
            except OSError as error:
                raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        undo.pop_all()


def run(folder: Path, arguments: Sequence[str] = ()) -> int:
    """Run the workflow in `folder`, and return Snakemake's exit code.

    `arguments` go to Snakemake, and paths among them are relative to the folder.
    """
    from markovlab.pipeline.config import find_config

    if find_spec("snakemake") is None:
        raise InputError(
            "A study needs Snakemake, which is not installed. On Windows it needs Python 3.11 to "
            "3.13; or run markovlab within WSL (https://learn.microsoft.com/windows/wsl/install)."
        )
    if find_config(folder) is None:
        raise InputError(f"{folder} has no config.yaml. `markovlab init` writes one.")
    own = ["--workflow-profile", str(PROFILES / "default"), "--snakefile", str(ROOT / "Snakefile")]
    if (folder / RESULTS).exists() and not (folder / RECORDS).exists():
        # Results were copied without Snakemake's record of the settings that made them.
        own.insert(0, "--forceall")
    # -P, or a script of the user's in that folder could take the place of a module.
    command = [sys.executable, "-P", "-m", "markovlab.pipeline.engine", *own, *arguments]
    # Otherwise Windows would write the answer to a file or a pipe in its code page.
    alike = {"PYTHONIOENCODING": f"{sys.stdout.encoding or 'utf-8'}:backslashreplace"}
    with (
        progress.told_to(lambda _: None),  # the run has its own display
        subprocess.Popen(command, cwd=folder, env=os.environ | alike) as snakemake,
    ):
        try:
            return snakemake.wait()
        except KeyboardInterrupt:  # Snakemake has had it too, and is stopping its jobs
            snakemake.wait()
            raise
