"""The figures of one model of a study. The number in a file's name is that of its group."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from markovlab.core.errors import located, unknown
from markovlab.io.store.saved import load
from markovlab.io.write import safe_name, write_table
from markovlab.pipeline.studies import model_only
from markovlab.plots import checks, effects, fonts, overview, style
from markovlab.plots.scales import RowTime
from markovlab.report import figures, findings
from markovlab.report.labels import panel_labels, stream_labels
from markovlab.report.results import ModelResults
from markovlab.study.animals import model_and_table, usable_groups
from markovlab.study.covariates import Curves

MOST_CHECKED = 6  # groups whose checking plots are drawn, unless the config names them


def run(
    folder: Path,
    previews: Path,
    notes: Path,
    study: dict,
    name: str,
    steps: Path,
    fits: Path,
    **files: Path,
) -> None:
    """`previews` gets a light copy of each figure, for the report, and any notes on fonts."""
    found, said = ModelResults(study, name, json.loads(notes.read_bytes()), files), []
    folder.mkdir()
    with ZipFile(previews, "w") as archive:
        for stem, figure in every(found, steps, fits):
            paths = [folder / f"{stem}.{ending}" for ending in ("png", "pdf", "webp")]
            said += style.save(figure, paths)
            archive.writestr(ZipInfo(f"{stem}.webp"), paths[-1].read_bytes())
            paths[-1].unlink()
        archive.writestr(ZipInfo("notes.json"), json.dumps(fonts.once(said)))
    if "findings" in files:
        write_table(findings.table(found), files["findings"])


def every(found: ModelResults, steps: Path, fits: Path) -> Iterator[tuple[str, Figure]]:
    model, table = model_and_table(model_only(found.spec), steps)
    table.attrs = found.units
    groups, checked = usable_groups(table, found.animals), _checked(found)
    yield from figures.of_results(found)
    yield from figures.of_states(found, pd.concat(map(groups.get, found.fits), ignore_index=True))
    for number, (group, rows) in enumerate(groups.items(), start=1):
        if group not in checked or group not in found.fits:
            continue
        if found.hidden:
            drawn = _of_states(found, model, group, rows)
        else:
            drawn = iter(
                [("transitions", checks.transitions(load(fits / f"{safe_name(group)}.json")))]
            )
        for stem, figure in drawn:
            if len(groups) > 1:
                style.title(figure, group)
            yield f"{stem}_{number}", figure


def _checked(found: ModelResults) -> list[str]:
    """By default the first few: in a screen, the clearest lines and their controls."""
    if (named := found.study.get("checks")) is None:
        first = found.pairs[["a", "b"]].to_numpy().ravel() if found.controlled else ()
        return list(dict.fromkeys([*first, *found.fits]))[:MOST_CHECKED]
    if named == ["all"]:
        return list(found.fits)
    with located("study.checks"):
        for name in set(named) - set(found.animals["group"]):
            raise unknown("group", name, found.fits)
    return named


def _of_states(
    found: ModelResults, model: Any, group: str, rows: pd.DataFrame
) -> Iterator[tuple[str, Figure]]:
    fit, names = found.fits[group], found.labeller_of(group).states
    for place, given in enumerate(fit.get("curves", ()), start=1):
        curves = Curves(*given)
        labels = panel_labels(curves, found.meanings, found.units)
        time = RowTime(*found.labeller.row)
        yield f"against_{place}", effects.drawn(curves, model.states, labels, names, time)
    data = model.read(rows)
    likelihood = model.resolved(data.individuals).bind(data)
    decoder = likelihood.decoder(np.array(fit["own"]), np.arange(data.individuals))
    tracked = {"x", "y", "step", "speed", "angle"} <= set(rows)
    for stem, figure in overview.every(
        decoder, rows, stream_labels(found.units), tracked, 4, names
    ):
        yield "states" if stem in ("tracks", "series") else stem, figure
