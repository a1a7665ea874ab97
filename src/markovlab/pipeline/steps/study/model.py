"""One model of a study: its fit to each group, and its tests, which start from those fits."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, located
from markovlab.io.write import write_table
from markovlab.pipeline.cache import Kept
from markovlab.pipeline.lifecycle import counted
from markovlab.pipeline.steps.study.fit import Fits, screened
from markovlab.pipeline.steps.study.test import Tests
from markovlab.study.animals import model_and_table, usable_groups


def run(
    steps: Path,
    fits: Path,
    details: Path,
    name: str,
    spec: dict,
    seed: int,
    settings: dict,
    **files: Path,
) -> None:
    """`settings` are those of `settings_of_tests`. Of the tables, those in `files` are written."""
    with located(f"study.models.{name}"):
        model, table = model_and_table(spec, steps)
    animals = screened(model, table, name)
    groups = usable_groups(table, animals)
    control = _usable(settings.get("control"), set(table["group"].unique()) - groups.keys())
    kept = Kept(f"{name}.model", __file__, [spec, repr(model), seed, settings["level"]])
    fitted = Fits(name, spec, model, groups, control, seed, settings["level"], kept)
    tests = Tests(fitted, settings | {"control": control})  # a fault in these is found at once
    fits.mkdir()
    # Each group is followed by its tests, so that the time so far tells of the time left.
    work: dict[tuple, Callable[[], dict]] = {}
    places = {group: place for place, group in enumerate(groups)}
    for group, place in places.items():
        work[place, -1] = partial(fitted.describe, group, fits)
    for number, question in enumerate(tests.questions):
        work[max(map(places.__getitem__, question.groups)), number] = partial(
            tests.answer, question
        )
    done = {key: work[key]() for key in counted(sorted(work), "fits and tests")}
    described, answers = ([done[key] for key in work if (key[1] < 0) == x] for x in (True, False))

    tables, facts = fitted.joined(described, animals)
    shares, paths, facts["common"] = fitted.on_common_states()
    if facts["common"]:
        tables["states"]["common_state"] = np.concatenate([paths[x] for x in facts["fits"]])
    facts["tests"] = [answer["details"] for answer in answers]
    kept.forget_the_rest()
    tables |= tests.tables(answers, shares) | {"shares": shares}
    for kind, path in files.items():
        # A model with no formula has no predictions, though another of its study may have.
        write_table(tables.get(kind, pd.DataFrame(columns=["group"])), path)
    details.write_text(json.dumps(facts), encoding="utf-8")


def _usable(control: Any, lost: set[str]) -> Any:
    """Without the lines that have no usable animal, which the report names."""
    controls = [control]
    if isinstance(control, dict):
        control = {line: own for line, own in control.items() if line not in lost}
        controls = [*control.values()]
    for name in lost.intersection(controls):
        raise InputError(f"The control {name} has no usable animal.")
    if control == {}:
        raise InputError("No usable animal is left to compare with a control.")
    return control
