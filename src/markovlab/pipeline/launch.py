"""`markovlab init` and `markovlab run`: the packaged workflow, in a folder of the user's."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from markovlab.core import progress
from markovlab.core.errors import InputError, listing
from markovlab.pipeline import ROOT
from markovlab.pipeline.lifecycle import RECORDS, RESULTS

PROFILES = ROOT / "workflow" / "profiles"


def init(folder: Path, paper: bool = False) -> list[Path]:
    """Start a study with a simulated example, or a copy of the papers' settings.

    Returns the files written. If any of them exists already, nothing is written.
    """
    if paper:
        config = ROOT / "config" / "config.yaml"
        contents = {}
    else:
        from markovlab.pipeline.example import example_files

        config = ROOT / "config" / "study.yaml"
        contents = example_files()
    contents = {
        "config.yaml": config.read_bytes(),
        "profiles/slurm/config.yaml": (PROFILES / "slurm" / "config.yaml").read_bytes(),
        **contents,
    }
    paths = {folder / name: content for name, content in contents.items()}
    # Simulated tracks must never be mixed with real ones, nor a config hidden by a new one.
    reserved = [*paths, folder / "config" / "config.yaml"]
    if taken := [path for path in reserved if path.exists() or path.is_symlink()]:
        raise InputError(f"Nothing was written, because these exist: {listing(taken, 3)}.")
    try:
        for path, content in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as stream:
                stream.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from error
    return list(paths)


def run(folder: Path, arguments: Sequence[str] = ()) -> int:
    """Run the workflow in `folder`, and return Snakemake's exit code.

    `arguments` go to Snakemake, and paths among them are relative to the folder.
    """
    from markovlab.pipeline.config import find_config

    if find_config(folder) is None:
        raise InputError(f"{folder} has no config.yaml. `markovlab init` writes one.")
    own = ["--workflow-profile", str(PROFILES / "default"), "--snakefile", str(ROOT / "Snakefile")]
    if (folder / RESULTS).exists() and not (folder / RECORDS).exists():
        # Results were copied without Snakemake's record of the settings that made them.
        own.insert(0, "--forceall")
    # -P, or a script of the user's in that folder could take the place of a module.
    command = [sys.executable, "-P", "-m", "markovlab.pipeline.engine", *own, *arguments]
    with (
        progress.told_to(lambda _: None),  # the run has its own display
        subprocess.Popen(command, cwd=folder) as snakemake,
    ):
        try:
            return snakemake.wait()
        except KeyboardInterrupt:  # Snakemake has had it too, and is stopping its jobs
            snakemake.wait()
            raise
