"""The commands for study folders and their archives."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import click

from markovlab.cli.options import FILE, Command, UserPath

FOLDER = UserPath(file_okay=False)


@click.command(cls=Command)
@click.argument("folder", type=FOLDER)
@click.option("--larvae", is_flag=True, help="Start from 38 real larvae (a download of 62 MB).")
@click.option(
    "--wheel",
    type=UserPath(exists=True, dir_okay=False),
    help="With --larvae and no network: that download, made elsewhere.",
)
@click.option("--paper", is_flag=True, help="Reproduce the two papers instead.")
def init(folder: Path, larvae: bool, wheel: Path | None, paper: bool) -> None:
    """Start a study folder with a commented config.

    It holds an example that runs as it is: a small simulated one, or real larvae. No file is ever
    overwritten.
    """
    from markovlab.pipeline import launch

    if larvae and paper:
        raise click.UsageError("Give --larvae or --paper, not both.")
    if wheel and not larvae:
        raise click.UsageError("--wheel needs --larvae.")
    written = launch.init(folder, paper, larvae, wheel)
    click.echo(f"Wrote {written[0]} and {len(written) - 1} other file(s).")
    quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
    click.echo(f"Next: markovlab run {quoted([str(folder)])}")


@click.command(
    cls=Command, context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False}
)
@click.argument("folder", type=FOLDER)
@click.argument("snakemake_arguments", nargs=-1, type=click.UNPROCESSED)
def run(folder: Path, snakemake_arguments: tuple[str, ...]) -> int:
    """Run a study, from its files to its report.

    It says what it will do, shows its progress, and ends with the answer. Arguments after the
    folder go to Snakemake, whose own messages go to a log unless you give --verbose.

    \b
      markovlab run study
      markovlab run study --cores 4 --dry-run
    """
    from markovlab.pipeline import launch

    if str(folder).startswith("-"):
        raise click.UsageError("Name the folder first: markovlab run FOLDER [Snakemake's options].")
    return launch.run(folder, snakemake_arguments)


@click.command(cls=Command)
@click.argument("archive", type=FILE)
@click.option("--against", type=FOLDER, help="Compare with the results in this folder.")
@click.option("--rerun", is_flag=True, help="Run the archived config again, and compare with that.")
def verify(archive: Path, against: Path | None, rerun: bool) -> int:
    """Check an archive, and compare it with another run.

    The exit code is 1 if it is damaged or the results disagree.
    """
    from tempfile import TemporaryDirectory

    from markovlab.pipeline import launch
    from markovlab.pipeline.archive import restore_study, verify

    if rerun and against:
        raise click.UsageError("Give --against or --rerun, not both.")
    with TemporaryDirectory() as scratch:
        if rerun:
            against = Path(scratch)
            restore_study(archive, against)
            _link_inputs(archive, against)
            if launch.run(against):
                raise click.ClickException(
                    "The archived config did not run, for the cause above. An archive holds no "
                    "input files: they are found only while it lies in its study's folder results/."
                )
        verdict = verify(archive, against, rerun)
    click.echo(verdict)
    return 0 if verdict.ok else 1


def _link_inputs(archive: Path, scratch: Path) -> None:
    """Let a fresh run see the files of the study in whose results the archive lies."""
    results = archive.resolve().parent
    if results.name == "results":
        for path in results.parent.iterdir():
            if path.name not in ("results", "config.yaml", ".snakemake"):
                try:
                    (scratch / path.name).symlink_to(path, path.is_dir())
                except OSError:  # Windows lets few users make links
                    (shutil.copytree if path.is_dir() else shutil.copy)(path, scratch / path.name)


COMMANDS = [init, run, verify]
