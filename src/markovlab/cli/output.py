"""What a command prints and writes."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from textwrap import fill
from typing import Any

import click
import pandas as pd

import markovlab as ml
from markovlab.cli import views
from markovlab.cli.models import Options
from markovlab.cli.options import as_flags, with_flags
from markovlab.cli.request import Request
from markovlab.core.display import number
from markovlab.core.errors import InputError
from markovlab.io import files
from markovlab.io.readers.sheets import read_sheet
from markovlab.io.store.plain import plain
from markovlab.io.write import atomic, check_ending, check_free, write_table

MOST_NOTES = 12
IMAGES = (".png", ".pdf", ".svg")
TABLES: dict[str, Callable[[Any, Request], pd.DataFrame]] = {
    "decode": views.decoded,
    "filter": views.filtered,
    "forecast": views.forecasts,
    "by_individual": views.individuals,
    "output": views.prepared,
    "predictions": views.predicted,
    "means": lambda result, _: result.means(),
    "effects": lambda result, _: result.effects(),
    "contrasts": lambda result, _: result.contrasts,
}


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """As text, with fixed decimals for large criteria and no NaN."""
    cells = {}
    for name, column in table.items():
        spec = ".2f" if name in ("loglik", "aic", "bic", "statistic", "z") else ".4g"
        cells[name] = [
            "" if pd.isna(x) else format(x, spec if isinstance(x, float) else "") for x in column
        ]
    return pd.DataFrame({name: texts for name, texts in cells.items() if any(texts)}, table.index)


def echo(parts: Iterable[str | pd.DataFrame], err: bool = False) -> None:
    """Print paragraphs and tables."""
    text = "\n\n".join(fill(x, 100) if isinstance(x, str) else _cells(x).to_string() for x in parts)
    text = as_flags(text)
    click.echo("\n".join(line.rstrip() for line in text.splitlines()), err=err)


def check_targets(options: Options) -> None:
    """Refuse, before any long work, to overwrite an input or to write where nothing can be."""
    paths = files.expand(options["files"])
    inputs = {path.resolve() for path in paths}
    if options["sheet"]:
        listed = read_sheet(options["sheet"], paths, encoding=options["encoding"]).get("file", [])
        inputs |= {options["sheet"].resolve(), *map(Path, listed)}
    seen: set[Path] = set()
    for name in ("save", *TABLES, "plot"):
        if path := options.get(name):
            check_free(path)
            target = path.resolve()
            if target in inputs | seen:
                raise InputError(f"`{name}` would overwrite {path}, which this command uses.")
            seen.add(target)
            if name in TABLES:
                check_ending(path)
            folder = next(parent for parent in target.parents if parent.exists())
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


def account(request: Request) -> None:
    """Say on standard error what was read, so that it is seen before a long fit or its failure."""
    report, table = request.prepared.report, request.table
    totals = report.drop(columns="id").sum()
    unit = table.attrs.get("time", "").replace("frames", "frame(s)")
    totals["segments"] *= totals["segments"] > len(report)
    interval = f"{number(table['interval'].iloc[0])} {unit}".strip()
    counts = [
        f"{name.replace('_', ' ')}: {count:,}"
        for name, count in totals.items()
        if name in ("steps", "angles", "values") or (count and name not in ("rows", "positions"))
    ]
    plural = "s" if len(report) > 1 else ""
    first = f"Read {totals['rows']:,} rows of {len(report):,} individual{plural}"
    first += f", at an interval of {interval}" if interval != "1" else ""
    notes = request.prepared.notes
    more = [f"And {len(notes) - MOST_NOTES} more notes."] if len(notes) > MOST_NOTES else []
    text = " ".join([f"{first} ({', '.join(counts)}).", *notes[:MOST_NOTES], *more])
    echo([with_flags(text, click.get_current_context().command)], err=True)
    click.echo(err=True)


def finish(options: Options, result: Any, request: Request | None = None) -> None:
    """Print the result, then write the files that were asked for."""
    if options["as_json"]:
        click.echo(json.dumps(plain(result), allow_nan=False))
    else:
        echo(views.parts(result))
    if path := options.get("save"):
        ml.save(result, path)
        wrote(path)
    if request and (path := options.get("plot")):
        from markovlab.plots import fonts, style

        notes: list[str] = []
        for place, (name, figure) in enumerate(views.figures(result, request)):
            if path.suffix.lower() not in IMAGES:
                target = path / f"{name}.png"
            else:
                target = path.with_stem(f"{path.stem}-{name}") if place else path
            with atomic(target) as temporary:
                notes += style.save(figure, temporary)
            wrote(target)
        for note in fonts.once(notes):
            click.echo(fill(note, 100), err=True)
    for name, table in TABLES.items():
        if request and (path := options.get(name)):
            write_table(table(result, request), path)
            wrote(path)


def wrote(path: Path) -> None:
    click.echo(f"Wrote {path}", err=True)
