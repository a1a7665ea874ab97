"""The command line. Commands import the library when they run, so that --help answers at once."""

from collections.abc import Sequence
from typing import Any

import click

from markovlab.cli import analyses, studies
from markovlab.cli.options import with_flags
from markovlab.core import progress
from markovlab.core.errors import InputError

INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.reported():
                return super().invoke(ctx)
        except InputError as error:
            command = self.commands[ctx.invoked_subcommand or ""]
            raise click.ClickException(with_flags(str(error), command)) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory for this job.") from None


@click.group(
    cls=_Commands,
    commands=[*analyses.COMMANDS, *studies.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="markovlab", message="markovlab %(version)s")
def markovlab() -> None:
    """Fit, compare and check hidden Markov models and Markov chains.

    \b
      markovlab fit counts.csv --value count --family poisson --states 2
      markovlab compare tracks/ --sheet animals.csv --by genotype --interval 1
      markovlab init study && markovlab run study
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    try:
        # Left to expand arguments on Windows, click would take "~ dose" for a user's home folder.
        settings: dict[str, Any] = {"standalone_mode": False, "windows_expand_args": False}
        return markovlab.main(arguments, "markovlab", **settings) or 0
    except OSError as error:  # such as a full disk under the output, or under numba's cache
        place = f" ({error.filename})" if error.filename else ""
        click.echo(f"Error: {error.strerror or error}{place}.", err=True)
        return 1
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped.", err=True)
        return INTERRUPTED
