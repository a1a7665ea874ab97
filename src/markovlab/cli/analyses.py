"""The commands that analyse files. Each reads, calls the library and prints."""

from pathlib import Path
from typing import Any

import click

from markovlab.cli import options as o


def _start(options: dict[str, Any], chain: bool = False) -> Any:
    from markovlab.cli import output, request

    output.check_targets(options)
    found = request.read(options, chain)
    output.account(found)
    return found


@o.command(
    o.DATA,
    o.MODEL,
    o.section("Model", o.option("--starts", "N", "Default: until they agree.", type=o.COUNT)),
    o.GROUPS,
    o.BLOCK,
    o.RESULT,
    o.PLOT,
    o.section(
        "Output",
        o.option("--decode", "FILE", "Write each row with its most probable state.", type=o.FILE),
    ),
    o.POSITIONS,
    o.DIALECT,
)
def fit(**options: Any) -> None:
    """Fit a hidden Markov model or a Markov chain.

    All individuals share one model; with --by, each group has its own.

    \b
      markovlab fit quakes.csv --value count --family poisson --states 3
      markovlab fit elk.csv --transitions "~ dist_water" --plot figures
      markovlab fit genome.fasta --order 2
    """
    import pandas as pd

    from markovlab.cli import output, views
    from markovlab.core.errors import InputError
    from markovlab.io.write import write_table

    chain = options["order"] is not None
    if chain and (options["decode"] or options["starts"]):
        raise click.UsageError("A chain has no hidden states to --decode, and needs no --starts.")
    request = _start(options)
    model, samples = request.model(), request.samples()
    search = {} if chain else {"starts": options["starts"], "rng": options["seed"]}
    fits, failed = {}, {}
    for name, rows in samples.items():
        try:
            fits[name] = model.fit(rows, **search)
        except InputError as error:
            if len(samples) == 1:
                raise
            failed[name] = str(error)
    if not fits:
        raise InputError("No group could be fitted. {}: {}".format(*next(iter(failed.items()))))

    result = {"fits": fits, "failed": failed} if options["by"] else fits["all"]
    output.finish(options, result, request)
    if options["decode"]:
        tables = [views.decoded(one, samples[name]) for name, one in fits.items()]
        write_table(pd.concat(tables), options["decode"])
        output.wrote(options["decode"])


@o.command(
    o.DATA,
    o.MODEL,
    o.GROUPS,
    o.section(
        "Groups",
        o.flag("--paired/--unpaired", "Whether an id in two groups is one animal. Default: it is."),
    ),
    o.BLOCK,
    o.EQUAL,
    o.CALIBRATION,
    o.resampling(999),
    o.section(
        "Hypothesis",
        o.flag("--pairs", "Test every pair of groups, not all of them at once."),
        o.option("--adjust", "NAME", "For the number of pairs: holm, bh or none.", default="holm"),
    ),
    o.RESULT,
    o.PLOT,
    o.POSITIONS,
    o.DIALECT,
)
def compare(**options: Any) -> None:
    """Test whether groups differ.

    Without --by, each file or folder is a group. --by id tests whether individuals differ.

    \b
      markovlab compare tracks/ --sheet animals.csv --by genotype --interval 1
      markovlab compare data.csv --value y --id animal --by drug --equal transitions
      markovlab compare human.fasta mouse.fasta --order 2
    """
    from markovlab.cli import output
    from markovlab.cli.request import hypothesis
    from markovlab.comparison.compare import compare
    from markovlab.comparison.pairs import compare_pairs

    request = _start(o.grouped(options))
    model, samples = request.model(), request.samples(least=2)
    settings = {name: options[name] for name in ("calibration", "draws")}
    settings |= {"paired": request.paired(), "equal": hypothesis(options), "rng": options["seed"]}
    if options["pairs"]:
        pairs = compare_pairs(model, samples, adjust=options["adjust"], **settings)
        output.finish(options, pairs, request)
    else:
        test = compare(model, *samples.values(), names=list(samples), **settings)
        output.finish(options, test, request)


@o.command(
    o.DATA,
    o.STATES,
    o.STREAMS,
    o.BLOCK,
    o.section("Hypothesis", o.option("--term", "NAME", "One term of the formula. Default: all.")),
    o.CALIBRATION,
    o.resampling(999),
    o.RESULT,
    o.PLOT,
    o.POSITIONS,
    o.DIALECT,
)
def effects(**options: Any) -> None:
    """Test whether covariates affect the transitions.

    \b
      markovlab effects elk.csv --transitions "~ dist_water"
    """
    from markovlab.cli import output
    from markovlab.comparison.compare import covariate_test

    request = _start(options)
    settings = {name: options[name] for name in ("calibration", "draws")}
    term = options["term"] or "effects"
    test = covariate_test(request.model(), request.table, term, rng=options["seed"], **settings)
    output.finish(options, test, request)


@o.command(
    o.DATA,
    o.section("Model", o.option("--max-states", "N", "The most to try.", type=o.COUNT, default=3)),
    o.STREAMS,
    o.resampling(199, least=0),
    o.RESULT,
    o.PLOT,
    o.POSITIONS,
    o.DIALECT,
)
def states(**options: Any) -> None:
    """Choose the number of hidden states.

    Gives AIC and BIC, and a bootstrap test of each number against one fewer.

    \b
      markovlab states quakes.csv --value count --family poisson --max-states 4
    """
    from markovlab.cli import output
    from markovlab.comparison.states import select_states

    request = _start(options)
    settings = {"draws": options["draws"], "rng": options["seed"]}
    table = select_states(request.model(), request.table, options["max_states"], **settings)
    output.finish(options, table, request)


@o.command(
    o.DATA,
    o.section(
        "Model",
        o.option("--max-order", "K", "The highest to try.", type=click.IntRange(min=0), default=3),
    ),
    o.MISSING,
    o.resampling(999),
    o.RESULT,
    o.PLOT,
    o.DIALECT,
)
def order(**options: Any) -> None:
    """Choose the order of a Markov chain.

    Gives AIC and BIC, and a test of each order against the one below, all on the same symbols.

    \b
      markovlab order song.csv --value phrase --max-order 4
    """
    from markovlab.chains.free.order import select_order
    from markovlab.cli import output

    request = _start(options, chain=True)
    settings = {"missing": request.missing(), "draws": options["draws"], "rng": options["seed"]}
    table = select_order(request.table, options["max_order"], **settings)
    output.finish(options, table, request)


@o.command(
    o.DATA,
    o.MODEL,
    o.GROUPS,
    o.EQUAL,
    o.section(
        "Planned study",
        o.option("--individuals", "N", "In each group; repeat it. Default: up to a high power.",
                 type=o.COUNT, multiple=True),
        o.option("--length", "N", "Rows of each individual. Default: the pilot's median.",
                 type=o.COUNT),
        o.option("--spread", "SD", "Variation between individuals. Default: the pilot's.",
                 type=float),
        o.option("--level", "P", "Of the test.", type=float, default=0.05),
        o.option("--target", "P", "The power wanted.", type=float, default=0.8),
        o.option("--replicates", "N", "Simulated studies of each size.", type=int, default=400),
    ),
    o.RESULT,
    o.PLOT,
    o.POSITIONS,
    o.DIALECT,
)  # fmt: skip
def power(**options: Any) -> None:
    """Find how many individuals a study needs.

    The files are a pilot study, whose groups' fits are taken as the truth.

    \b
      markovlab power pilot/ --sheet animals.csv --by genotype --length 180
    """
    from markovlab.cli import output
    from markovlab.cli.request import hypothesis
    from markovlab.comparison.compare import compare
    from markovlab.comparison.planning.power import power

    request = _start(o.grouped(options))
    model, samples = request.model(), request.samples(least=2)
    # A comparison matches the states between the groups; separate fits would not.
    pilot = compare(
        model, *samples.values(), names=list(samples), calibration="chi2", rng=options["seed"]
    )
    found = power(
        model,
        *pilot.fits,
        n=options["length"] or request.usual_length(),
        individuals=options["individuals"] or None,
        equal=hypothesis(options),
        rng=options["seed"],
        **{name: options[name] for name in ("spread", "level", "target", "replicates")},
    )
    output.finish(options, found, request)


@o.command(
    o.DATA,
    o.section(
        "Output",
        o.option("--output", "FILE", "Write the tidy table: .csv, .tsv or .parquet.", type=o.FILE),
        o.option("--keep", "COLUMN", "A label to keep in it; repeat it.", multiple=True),
    ),
    o.JSON,
    o.POSITIONS,
    o.DIALECT,
)
def prepare(**options: Any) -> None:
    """Check files, and turn positions into steps and angles.

    Prints what was read, dropped and missing for each individual.

    \b
      markovlab prepare tracks/ --fps 25 --interval 0.2 --output steps.csv
    """
    from markovlab.cli import output
    from markovlab.io.write import write_table

    prepared = _start(options).prepared
    output.finish(options, prepared.report.set_index("id"))
    if options["output"]:
        write_table(prepared.table, options["output"])
        output.wrote(options["output"])


@o.command([click.Argument(["file"], type=o.FILE)], o.JSON)
def show(file: Path, **options: Any) -> None:
    """Print a result that --save wrote."""
    from markovlab.cli import output
    from markovlab.io.store.saved import load

    output.finish(options, load(file))


COMMANDS = [fit, compare, effects, states, order, power, prepare, show]
