"""The figures of one model of a study. The number in a file's name is that of its group."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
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
    steps: Path, fits: Path, nulls: Path, spec: dict, unit: str | None, **tables: Path
) -> Iterator[tuple[str, Figure]]:
    _, table = model_and_table(spec, steps)
    table.attrs = units = table.attrs | ({"length": unit} if unit else {})
    read = {name: read_result(path) for name, path in tables.items()}
    labels = parameter_labels(read["estimates"], spec, units)
    hidden, tracked = "streams" in spec, {"x", "y", "step", "speed", "angle"} <= set(table)
    yield "estimates", groups.estimates(read["animals"], read["estimates"], labels)
    yield "budgets", groups.budgets(read["budgets"], hidden)

    resampled = [one for one in json.loads(nulls.read_text()) if len(one["null"])]
    for number, one in enumerate(resampled, start=1):
        figure = tests.null_distribution(one["statistic"], one["df"], np.array(one["null"]))
        figure.axes[0].set_title(f"Equal: {one['hypothesis']}")
        yield f"null_{number}", figure
    pairs = read["tests"][read["tests"]["scope"] == "pair"].groupby("hypothesis", sort=False)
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
