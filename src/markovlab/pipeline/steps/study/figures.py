"""The figures of one model of a study. The number in a file's name is that of its group."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from markovlab.io.store.saved import load
from markovlab.io.write import safe_name
from markovlab.plots import checks, groups, style, tests
from markovlab.report.wording import parameter_labels, read_result, stream_labels
from markovlab.study.animals import model_and_table, usable_groups


def run(folder: Path, **arguments: Any) -> None:
    folder.mkdir()
    for name, figure in figures(**arguments):
        style.save(figure, [folder / f"{name}.png", folder / f"{name}.pdf"])


def figures(
    steps: Path, fits: Path, details: Path, spec: dict, unit: str | None, **tables: Path
) -> Iterator[tuple[str, Figure]]:
    _, table = model_and_table(spec, steps)
    table.attrs = units = table.attrs | ({"length": unit} if unit else {})
    read = {name: read_result(path) for name, path in tables.items()}
    labels = parameter_labels(read["estimates"], read["meanings"], units)
    shares = set(read["meanings"].query("kind == 'stationary'")["name"])
    for name in [name for name in labels if name in shares][-1:]:
        del labels[name]  # the others imply it
    hidden, tracked = "streams" in spec, {"x", "y", "step", "speed", "angle"} <= set(table)
    yield "estimates", groups.estimates(read["animals"], read["estimates"], labels)
    yield "budgets", groups.budgets(read["budgets"], hidden)

    rows = read["tests"].join(pd.DataFrame(json.loads(details.read_text())))
    resampled = [row for row in rows.itertuples() if row.scope == "groups" and row.null]
    for number, row in enumerate(resampled, start=1):
        figure = tests.null_distribution(row.observed, int(row.df), np.array(row.null))
        figure.axes[0].set_title(f"Equal: {row.hypothesis}")
        yield f"null_{number}", figure
    pairs = rows[rows["scope"] == "pair"].groupby("hypothesis", sort=False)
    for number, (hypothesis, rows) in enumerate(pairs, start=1):
        figure = tests.pairwise(rows)
        figure.axes[0].set_title(f"Equal: {hypothesis}")
        yield f"pairs_{number}", figure

    for number, (group, rows) in enumerate(usable_groups(table, read["animals"]).items(), start=1):
        if not (saved := fits / f"{safe_name(group)}.json").exists():
            continue
        if hidden:
            drawn = checks.every(load(saved).estimate, rows, stream_labels(units), tracked, most=8)
            for name, (_, figure) in zip(["densities", "residuals", "states"], drawn, strict=True):
                yield f"{name}_{number}", figure
        else:
            figure = checks.transitions(load(saved))
            figure.suptitle(group)
            yield f"transitions_{number}", figure
