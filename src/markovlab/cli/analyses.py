"""The commands that analyse files. Each takes what was read, and returns the library's result."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import markovlab as ml
from markovlab.cli import options as o

if TYPE_CHECKING:
    from markovlab.cli.request import Request


def analysis(
    *sections: list[click.Parameter], check: Callable[[dict], dict] = dict, chain: bool = False
) -> o.Decorator:
    """Make a command that checks its options, reads its files, analyses, prints and writes."""

    def declare(analyse: Callable[[Request], object]) -> click.Command:
        @wraps(analyse)
        def run(**options: Any) -> None:
            from markovlab.cli import output, request
            from markovlab.io.compiled import with_sound_cache
            from markovlab.io.loading import quick_loading

            output.check_targets(options := check(options))
            with quick_loading():
                found = request.read(options, chain)
                output.account(found)
                with_sound_cache(lambda: output.finish(options, analyse(found), found))

        return o.command(o.DATA, *sections, o.DIALECT)(run)

    return declare


@analysis(
    o.MODEL,
    o.section("Model", o.option("--starts", "N", "Default: until they agree.", type=o.COUNT)),
    o.GROUPS,
    o.BLOCK,
    o.PREDICTION,
    o.FORECAST,
    o.LEVEL,
    o.RESULT,
    o.section(
        "Output",
        o.option("--decode", "FILE", "Write each row with its most probable state.", type=o.FILE),
        o.option("--by-individual", "FILE", "Write each individual's estimates.", type=o.FILE),
    ),
    o.POSITIONS,
    check=o.suited_to_the_model,
)
def fit(request: Request) -> object:
    """Fit a hidden Markov model or a Markov chain.

    In an HMM of three individuals or more, each has its own parameters around the typical ones.
    With --by, each group is fitted alone.

    \b
      markovlab fit quakes.csv --value count --family poisson --states 3
      markovlab fit elk.csv --transitions "~ dist_water" --against dist_water --plot elk.pdf
      markovlab fit elk.csv --formula "step.mean ~ dist_water"
      markovlab fit tag.csv --columns surge,heave --dwell poisson --forecast ahead.csv
      markovlab fit genome.fasta --order 2
    """
    from markovlab.cli.predictions import stated
    from markovlab.study.fits import fit_each

    search = request.settings("starts") if request.options["starts"] else request.settings()
    found = fit_each(request.model(), request.samples(), **search)
    found["fits"] = {name: stated(one, one, request) for name, one in found["fits"].items()}
    return found if request.options["by"] else found["fits"]["all"]


@analysis(
    o.MODEL,
    o.GROUPS,
    o.section(
        "Groups",
        o.flag("--paired/--unpaired", "Whether an id in two groups is one animal. Default: it is."),
    ),
    o.BLOCK,
    o.section("Groups", o.flag("--nested", "Each group has its own blocks, though labels recur.")),
    o.EQUAL,
    o.CALIBRATION,
    o.resampling(999),
    o.section(
        "Hypothesis",
        o.flag("--pairs", "Test every pair of groups, not all of them at once."),
        o.option("--adjust", "NAME", "For the number of pairs: holm, bh or none.", default="holm"),
        o.option("--control", "NAME", "Test only each group against this one; or LINE=CONTROL, "
                 "repeated for each line.", multiple=True),
        o.option("--margin", "SIZE", "Also test equivalence: within a share such as 0.25, or "
                 "dwell[2]=5 in a quantity's own units, repeated.", multiple=True),
    ),
    o.LEVEL,
    o.RESULT,
    o.POSITIONS,
    check=o.grouped,
)  # fmt: skip
def compare(request: Request) -> object:
    """Test whether groups differ.

    Without --by, each file or folder is a group. --by id tests whether individuals differ.

    \b
      markovlab compare tracks/ --sheet animals.csv --by genotype --interval 1
      markovlab compare data.csv --value y --id animal --by drug --equal transitions
      markovlab compare tracks/ --by folder --control wild --margin 0.25
      markovlab compare human.fasta mouse.fasta --order 2
    """
    from markovlab.study.levels import AtLevel
    from markovlab.study.tests import compare_named, pairs_at

    model, samples, options = request.model(), request.samples(least=2), request.options
    settings = request.settings("calibration", "draws", "equal", "nested")
    settings["paired"], level, margin = request.paired(), options["level"], request.margin()
    if options["pairs"] or options["control"]:
        settings["control"] = request.control()
        return pairs_at(model, samples, level, margin, options["adjust"], **settings)
    test = compare_named(model, samples, **settings)
    if margin is None:
        return AtLevel(test, level)
    alike = test.equivalence(margin, level)
    return AtLevel(
        test,
        level,
        equivalence=alike.table,
        equivalence_pvalue=alike.pvalue,
        equivalent=alike.equivalent,
    )


@analysis(
    o.DESIGN,
    o.MODEL,
    o.EQUAL,
    o.resampling(999),
    o.LEVEL,
    o.RESULT,
    o.section(
        "Output",
        o.option("--means", "FILE", "Write each cell's estimates.", type=o.FILE),
        o.option("--effects", "FILE", "Write the contrasts behind each term.", type=o.FILE),
        o.option("--contrasts", "FILE", "Write each factor's effects at the values of another "
                 "that it interacts with.", type=o.FILE),
    ),
    o.POSITIONS,
)  # fmt: skip
def anova(request: Request) -> object:
    """Test each factor of an experiment, and their interactions.

    A factor that changes within an id is tested within the animals. A column of numbers has a
    slope, unless it is written C(dose).

    \b
      markovlab anova tracks/ --sheet animals.csv --design "~ genotype * temperature"
      markovlab anova data.csv --design "~ food + sex" --blocks day,dish --equal transitions
    """
    from markovlab.study.designs import analyse, factors_of, means_of, simple_effects
    from markovlab.study.levels import AtLevel

    level = request.options["level"]
    settings = request.settings("equal", "draws")
    found = analyse(request.factors, request.model(), request.designed, **settings)
    means = means_of(found, level)
    contrasts = simple_effects(found, factors_of(means), level)
    return AtLevel(found, level, means=means.copy, contrasts=contrasts)


@analysis(
    o.STATES,
    o.STREAMS,
    o.BLOCK,
    o.section("Hypothesis", o.option("--term", "NAME", "A covariate or term, or a part: "
                                     "transitions:light, step.mean:light. Default: all.")),
    o.CALIBRATION,
    o.resampling(999),
    o.PREDICTION,
    o.LEVEL,
    o.RESULT,
    o.POSITIONS,
    check=o.suited_to_the_model,
)  # fmt: skip
def effects(request: Request) -> object:
    """Test whether covariates affect the transitions or the emissions.

    \b
      markovlab effects elk.csv --transitions "~ dist_water"
      markovlab effects elk.csv --formula "step.mean ~ dist_water" --plot figures
    """
    from markovlab.cli.predictions import stated

    term, settings = request.options["term"] or "effects", request.settings("calibration", "draws")
    test = ml.covariate_test(request.model(), request.table, term, **settings)
    return stated(test, test.fits[0], request)


@analysis(
    o.section("Model", o.option("--max-states", "N", "The most to try.", type=o.COUNT, default=3)),
    o.STREAMS,
    o.resampling(199, least=0),
    o.RESULT,
    o.POSITIONS,
    check=o.any_number_of_states,
)
def states(request: Request) -> object:
    """Choose the number of hidden states.

    Gives AIC and BIC, and a test of each number against one fewer.

    \b
      markovlab states quakes.csv --value count --family poisson --max-states 4
    """
    settings = request.settings("max_states", "draws")
    return ml.select_states(request.model(), request.table, **settings)


@analysis(
    o.section(
        "Model",
        o.option("--max-order", "K", "The highest to try.", type=click.IntRange(min=0), default=3),
        o.flag("--pooled", "Take all the individuals to follow one chain."),
        o.flag("--mixture", "Also try mixture chains: one matrix, and a weight for each lag."),
    ),
    o.MISSING,
    o.resampling(999),
    o.RESULT,
    chain=True,
)
def order(request: Request) -> object:
    """Choose the order of a Markov chain.

    Gives AIC and BIC, and a test of each order against the one below, all on the same symbols.

    \b
      markovlab order song.csv --value phrase --max-order 4
    """
    settings = request.settings("max_order", "mixture", "draws")
    random: Literal["auto"] | None = None if request.options["pooled"] else "auto"
    return ml.select_order(request.table, missing=request.missing(), random=random, **settings)


@analysis(
    o.section(
        "Model",
        o.option("--model", "NAME=OPTIONS", "A model, with the options below that it changes; "
                 "repeat it.", multiple=True, callback=o.by_name),
    ),
    o.MODEL,
    o.GROUPS,
    o.BLOCK,
    o.section("Groups", o.option("--folds", "N", "Default: 5, or one for each of up to 8 units.",
                                 type=click.IntRange(min=2))),
    o.STORED,
    o.POSITIONS,
    check=o.with_rivals,
)  # fmt: skip
def cross_validate(request: Request) -> object:
    """Rank models by how well they predict held-out data.

    Blocks are held out, or else individuals, or stretches of one series. With --by, the models are
    ranked in each group.

    \b
      markovlab cross-validate tracks/ --model plain --model "semi=--dwell negativebinomial"
      markovlab cross-validate song.csv --model "first=--order 1" --model "second=--order 2"
    """
    from markovlab.core.errors import located

    models, found = {}, {}
    for name, options in request.options["rivals"].items():
        with located(f"Model {name!r}"):
            models[name] = request.model(options)
    for name, rows in request.samples().items():
        with located(f"Group {name!r}") if request.options["by"] else nullcontext():
            found[name] = ml.cross_validate(models, rows, **request.settings("folds"))
    return found if request.options["by"] else found["all"]


@analysis(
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
    o.POSITIONS,
    check=o.grouped,
)  # fmt: skip
def power(request: Request) -> object:
    """Find how many individuals a study needs.

    The files are a pilot study, whose groups' fits are taken as the truth.

    \b
      markovlab power pilot/ --sheet animals.csv --by genotype --length 180
    """
    from markovlab.study.tests import power_from_pilot

    return power_from_pilot(
        request.model(),
        request.samples(least=2),
        n=request.options["length"] or request.usual_length(),
        individuals=request.options["individuals"] or None,
        **request.settings("equal", "spread", "level", "target", "replicates"),
    )


@analysis(
    o.section(
        "Output",
        o.option("--output", "FILE", "Write the tidy table: .csv, .tsv or .parquet.", type=o.FILE),
        o.option("--keep", "COLUMN", "A label to keep in it; repeat it.", multiple=True),
        o.PLOT,
    ),
    o.JSON,
    o.POSITIONS,
    check=lambda options: options | {"to_draw": bool(options["plot"])},
)
def prepare(request: Request) -> object:
    """Check files, and turn positions into steps and angles.

    Prints what was read, dropped and missing for each individual. --plot draws every track with
    what was removed, and the steps and turns at several intervals.

    \b
      markovlab prepare tracks/ --fps 25 --interval 0.2 --output steps.csv
    """
    return request.prepared.report.set_index("id")


@o.command([click.Argument(["file"], type=o.FILE)], o.JSON)
def show(file: Path, **options: Any) -> None:
    """Print a result that --save wrote."""
    from markovlab.cli import output

    output.finish(options, ml.load(file))


COMMANDS = [fit, compare, anova, effects, states, order, cross_validate, power, prepare, show]
