"""The options that commands share, in the sections in which --help shows them."""

import re
import shlex
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

FAMILIES = (
    "normal, studentt, gamma, lognormal, weibull, vonmises, wrappedcauchy, poisson, "
    "negativebinomial, bernoulli, categorical, beta, binomial, multivariatenormal"
)
FORMATS = (
    "table, deeplabcut, sleap, movebank, ethovision, idtracker, fimtrack, schleyer, trackmate, "
    "trex, trikinetics"
)
COUNT = click.IntRange(min=1)
Decorator = Callable[[Any], Any]


class UserPath(click.Path):
    """A path that may start with ~, which Windows' shells leave as it is."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(path_type=Path, **settings)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(value)
        return super().convert(path.expanduser() if path.parts[:1] == ("~",) else value, param, ctx)


FILE = UserPath(dir_okay=False)


class Option(click.Option):
    section = "Options"


class Command(click.Command):
    """Refuses an option that is given twice, of which click would silently keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for one in given:
            harmless = one.multiple or (getattr(one, "is_flag", False) and not one.secondary_opts)
            if given.count(one) > 1 and not harmless:
                raise click.UsageError(
                    f"Give {' or '.join(one.opts + one.secondary_opts)} once.", ctx
                )
        return super().parse_args(ctx, args)


class SectionedCommand(Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [p for p in self.params if isinstance(p, Option)]
        for title, members in groupby(options, lambda option: option.section):
            with formatter.section(title):
                records = [option.get_help_record(ctx) for option in members]
                formatter.write_dl([record for record in records if record], col_max=26)


def with_flags(message: str, command: click.Command) -> str:
    """The library names its options as `name`; here they are flags."""
    flags = {flag[2:].replace("-", "_"): flag for p in command.params for flag in p.opts}
    flags |= {"dayfirst": "--dayfirst or --monthfirst"}
    return re.sub(r"(?<!column )`(\w+)`", lambda m: flags.get(m[1], m[0]), as_flags(message))


def as_flags(text: str) -> str:
    """The library's advice on its arguments, for the command line."""
    return text.replace("paired=False", "--unpaired").replace("nested=True", "--nested")


def option(flags: str, metavar: str | None, help: str, **settings: Any) -> Option:
    shown = settings.get("default") is not None
    return Option(flags.split(), metavar=metavar, help=help, show_default=shown, **settings)


def flag(flags: str, help: str) -> Option:
    """A flag; with two names, such as --paired/--unpaired, it is None unless one is given."""
    return Option(flags.split(), is_flag=True, default=None if "/" in flags else False, help=help)


def section(title: str, *options: Option) -> list[click.Parameter]:
    for member in options:
        member.section = title
    return list(options)


def command(*sections: list[click.Parameter]) -> Decorator:
    return click.command(cls=SectionedCommand, params=[p for members in sections for p in members])


def by_name(ctx: click.Context, _: object, texts: tuple[str, ...]) -> dict[str, str] | None:
    named = {name.strip(): rest for name, _, rest in (text.partition("=") for text in texts)}
    if len(named) < len(texts):
        raise click.BadParameter("Give each name once.", ctx)
    return named or None


def _confidence(ctx: click.Context, _: object, level: float) -> float:
    if not 0.5 < level < 1:
        raise click.BadParameter("It lies between 0.5 and 1: for tests at 1%, give 0.99.", ctx)
    return level


# fmt: off
LEVEL = section("Output", option(
    "--level", "P", "The confidence of every interval; verdicts are at 1 - P.", type=float,
    default=0.95, callback=_confidence,
))
DATA = [click.Argument(["files"], nargs=-1), *section(
    "Data",
    option("--value", "COLUMN", "The column to analyse; repeat it for several streams. From "
           "positions: step, speed or angle (default: step and angle).", multiple=True),
    option("--id", "COLUMN", "The animal's column, or none. Default: a usual name, or one "
           "animal a file."),
    option("--time", "COLUMN", "The time's column, or none. Default: a usual name, or the order "
           "of the rows."),
    option("--interval", "TIME", "The time between analysed rows: 0.5, or 10min. Default: as "
           "recorded."),
    option("--window", "START,END", "Use only these times: 60,600 or 1min, or two dates.",
           callback=lambda _, __, text: text and [edge.strip() for edge in text.split(",")]),
    option("--format", "NAME", f"Default: recognised from the file. One of {FORMATS}."),
    option("--fps", "RATE", "Frames a second, where times are frames.", type=float),
    option("--sheet", "FILE", "A sample sheet: a column file or id, and the groups.", type=FILE),
    flag("--separate", "Ids restart in every file."),
    option("--distinct", "LABEL", "A label that is no slip for one much like it; repeat it.",
           multiple=True),
    option("--tolerance", "SHARE", "How far irregular times may be off the interval.",
           type=float, default=0.2),
    option("--max-gap", "N", "A longer gap, in intervals, starts a new segment.",
           type=COUNT, default=100),
)]
POSITIONS = section(
    "Positions",
    option("--x", "COLUMN", "The x coordinate, or longitude. Default: a usual name."),
    option("--y", "COLUMN", "The y coordinate, or latitude."),
    flag("--lonlat/--planar", "Whether x and y are degrees. Default: by their names."),
    option("--point", "NAME", "The body point of a pose tracker. Default: a central one."),
    option("--confidence", "SCORE", "Points scored lower are missing.  [default: 0.6]", type=float),
    option("--scale", "FACTOR", "Multiplies lengths, such as millimetres a pixel.", type=float),
    flag("--clean/--no-clean", "Whether placeholders and impossible jumps are missing. Default: "
         "they are."),
    option("--max-speed", "SPEED", "Faster moves are tracking faults. Default: from the tracks.",
           type=float),
    option("--zones", "NAME=SHAPE", 'A covariate: "centre=circle X Y RADIUS", or rectangle or '
           "polygon with its corners; repeat it.", multiple=True, callback=by_name),
    option("--within", "ZONE", "Positions outside this zone are missing."),
    option("--allow-lattice", None, "Accept steps that are mostly of one pixel.", is_flag=True,
           default=None),
)
DIALECT = section(
    "What a file cannot say",
    flag("--dayfirst/--monthfirst", "How to read 01/02/2024."),
    option("--decimal", "MARK", "How to read 1,234: the decimal mark is . or ,"),
    option("--encoding", "NAME", "Of text files. Default: UTF-8, UTF-16 or cp1252."),
    option("--worksheet", "NAME", "The sheet of a workbook."),
    option("--time-unit", "UNIT", "Of the times: ms, s, min, h, d, or hh:mm or mm:ss for 12:30."),
    option("--timezone", "ZONE", "Where the dates were written, such as Europe/Berlin."),
)
STREAMS = section(
    "Model",
    option("--family", "NAME", "Repeat it for each --value in turn. Default: gamma for step and "
           f"speed, vonmises for angle, otherwise normal. One of {FAMILIES}.", multiple=True),
    option("--trials", "N|COLUMN", "Of a binomial family; repeat it for each in turn.",
           multiple=True),
    option("--columns", "A,B", "Jointly normal columns: a multivariatenormal stream, which needs "
           "no --family; repeat it.", multiple=True),
    option("--covariance", "NAME", "Of those columns: full (the default) or diagonal."),
    option("--shared", "NAME", "A parameter that is equal in all states: sd, or step.sd; or "
           "a slope: light, or step.mean:light; repeat it.", multiple=True),
    option("--fix", "NAME=X", "A known parameter: sd=1, angle.mean=0, or by state mean=0,2; "
           "repeat it.", multiple=True),
    flag("--degrees", "Angles are in degrees."),
    option("--transitions", "FORMULA", 'Covariates of the transitions: "~ dist_water".'),
    option("--formula", "NAME~TERMS", 'Covariates of an emission parameter: "step.mean ~ cover + '
           'log(lag(step))"; repeat it.', multiple=True),
    option("--random", "NAMES", "What varies between individuals: auto (the default), all, none, "
           "or parameters as for --equal; repeat it for several.", multiple=True),
    option("--initial", "LAW", "Of the first state: auto (the default), stationary, free, or "
           "probabilities such as 1,0."),
    option("--dwell", "LAW", "Of the lengths of stays, for a semi-Markov model: negativebinomial "
           "or poisson. Default: geometric."),
)
STATES = section(
    "Model",
    option("--states", "N", "Hidden states.  [default: 2]", type=COUNT),
    option("--forbidden", "FROM,TO", "A move that never happens, such as 1,3; repeat it.",
           multiple=True),
    option("--known", "COLUMN", "Gives the state of some rows, by number or name. "
           "COLUMN=rest,run sets the order of the names."),
)
FORECAST = section(
    "Filtering and forecasts",
    option("--filter", "FILE", "Write each row with its states' probabilities given the past "
           "alone.", type=FILE),
    option("--forecast", "FILE", "Write the states and values that follow each individual's last "
           "row.", type=FILE),
    option("--steps", "N", "Rows to forecast.  [default: 10]", type=COUNT),
    option("--future", "NAME=X", "A covariate in the forecast: one value, or one for each step; "
           "repeat it. Default: its last.", multiple=True, callback=by_name),
)
MISSING = section(
    "Model", option("--missing", "SYMBOL", "A symbol that means unknown (chains); repeat it.",
                    multiple=True)
)
MODEL = [*STATES, *STREAMS, *section(
    "Model",
    option("--order", "K", "Use a Markov chain of this order on the symbols, not an HMM.",
           type=click.IntRange(min=0)),
    flag("--mixture", "With --order: one transition matrix, and a weight for each lag."),
), *MISSING]
GROUPS = section(
    "Groups",
    option("--by", "COLUMN", "The group's column, in the data or the sheet; or id, file or "
           "folder."),
    option("--group", "NAME", "Use only these groups, in this order; repeat it.", multiple=True),
)
BLOCK = section(
    "Groups",
    option("--block", "COLUMN", "The dish, day or batch whose individuals are not independent."),
)
DESIGN = section(
    "Design",
    option("--design", "FORMULA", 'The factors: "~ genotype * dose". They are columns of the data '
           "or the sheet, or folder; or folder1, folder2 for nested folders.", required=True),
    option("--blocks", "COLUMNS", "Nested units, the largest first: day,dish.", multiple=True),
    option("--levels", "NAME=A,B", "A factor's levels in order, the reference first; repeat it.",
           multiple=True, callback=by_name),
    flag("--paired/--unpaired", "Whether an id in two cells is one animal. Default: it is."),
)
PREDICTION = section(
    "Predictions",
    option("--against", "NAME", "Print predictions against this covariate, and draw them first; "
           "NAME=0,5,10 prints these values; repeat it.", multiple=True, callback=by_name),
    option("--at", "NAME=X", "Hold another covariate here, not at its mean; repeat it.",
           multiple=True, callback=by_name),
    option("--predictions", "FILE", "Write the predictions behind the figures.", type=FILE),
)
EQUAL = section(
    "Hypothesis",
    option("--equal", "NAMES", "all (the default), transitions, emissions, stationary (shares "
           "of time), dwell (lengths of stays), spread (between individuals), weights (of "
           "lags), or parameters such as mean or a[1,2]; repeat it for several.", multiple=True),
)
CALIBRATION = section(
    "Hypothesis",
    option("--calibration", "NAME", "individuals, stretches (of one series), or for the likelihood "
           "ratio permutation, bootstrap or chi2. auto takes individuals where a group has "
           "several, and stretches for long series.", default="auto"),
)
JSON = section("Output", flag("--json as_json", "Print one JSON object."))
PLOT = option("--plot", "PATH", "A folder for the figures; or a .png, .pdf or .svg file for the "
              "first, with the others beside it.", type=UserPath())
STORED = [*JSON, *section(
    "Output",
    option("--save", "FILE", "Save the result, for `markovlab show` or markovlab.load.", type=FILE),
    option("--seed", "N", "Of the random starts and draws.", type=click.IntRange(min=0), default=0),
)]
RESULT = [*STORED, *section("Output", PLOT)]
# fmt: on


def grouped(options: dict[str, Any]) -> dict[str, Any]:
    """Without --by, the groups are the files or folders. With a sheet, that is seldom meant."""
    from markovlab.io.files import matches

    if options["sheet"] and not options["by"]:
        raise click.UsageError("Name the sheet's column of groups with --by, or give --by file.")
    named = [path for name in options["files"] for path in matches(name)]
    folders = len(named) > 1 and all(path.is_dir() for path in named)
    return options | {"by": options["by"] or ("folder" if folders else "file")}


def suited_to_the_model(options: dict[str, Any]) -> dict[str, Any]:
    hidden = [name for name in ("decode", "filter", "forecast") if options.get(name)]
    if options.get("order") is not None and (hidden or options["starts"]):
        raise click.UsageError(
            f"A chain has no hidden states to --{(hidden or ['decode'])[0]}, and needs no --starts."
        )
    if (options.get("steps") or options.get("future")) and not options["forecast"]:
        raise click.UsageError("--steps and --future are for a --forecast.")
    asked = [name for name in ("against", "at", "predictions") if options[name]]
    if asked and not (options["transitions"] or options["formula"]):
        raise click.UsageError(f"--{asked[0]} needs covariates: give --transitions or --formula.")
    return options


def with_rivals(options: dict[str, Any]) -> dict[str, Any]:
    """Each --model as the command's options, with its own laid over them."""
    if len(options["model"] or ()) < 2:
        raise click.UsageError(
            'Give two models or more, as in --model plain --model "semi=--dwell poisson".'
        )
    parser, rivals = Command("--model", params=MODEL, add_help_option=False), {}
    for name, text in options["model"].items():
        try:
            ctx = parser.make_context("--model", shlex.split(text))
        except (click.UsageError, ValueError) as error:
            cause = error.format_message() if isinstance(error, click.UsageError) else error
            raise click.UsageError(f"In --model {name}: {cause}") from None
        if name.startswith("-"):
            raise click.UsageError(f'Name each model, as in --model "other={name}".')
        given = [x for x in ctx.params if ctx.get_parameter_source(x) != ParameterSource.DEFAULT]
        rivals[name] = options | {x: ctx.params[x] for x in given}
    return options | {"rivals": rivals}


def any_number_of_states(options: dict[str, Any]) -> dict[str, Any]:
    if any(character.isdigit() for character in options["initial"] or ""):
        raise click.UsageError(
            "Probabilities suit one number of states: give --initial auto, stationary or free."
        )
    return options


def resampling(draws: int, least: int = 1) -> list[click.Parameter]:
    count = click.IntRange(min=least)
    skip = "; 0 skips the test" if least == 0 else ""
    return section(
        "Hypothesis", option("--draws", "N", f"Resamples{skip}.", type=count, default=draws)
    )
