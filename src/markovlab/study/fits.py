"""Fits to each of several samples, and the tables that come from them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError
from markovlab.core.interfaces import Law
from markovlab.hmm.law import HMMLaw
from markovlab.hmm.model import HMM
from markovlab.inference.result import Model


def facts(result: object, names: Iterable[str], notes: Iterable[str]) -> dict[str, Any]:
    """A fit or a test as a row of a table: those of the attributes that it has, and a note."""
    known = {name: getattr(result, name) for name in names if hasattr(result, name)}
    return known | {"note": " ".join(notes)}


def fit_each(model: Model, samples: Mapping[str, pd.DataFrame], **search: Any) -> dict[str, dict]:
    """The `fits` by sample, and why the others `failed`. It is an error only if all do."""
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
    return {"fits": fits, "failed": failed}


def fit_animal(model: Model, rows: pd.DataFrame, rng: np.random.Generator) -> dict[str, Any]:
    """One animal's row: its estimates if it could be `fitted`, and whether it is `used`."""
    try:
        fit = model.fit(rows, rng=rng)
    except InputError as error:
        return {"used": informs_its_group(model, rows), "fitted": False, "note": str(error)}
    known = facts(fit, ["observations", "loglik", "converged"], fit.notes)
    return {"used": True, "fitted": True, **known, **fit.estimates()}


def informs_its_group(model: Any, rows: pd.DataFrame) -> bool:
    """Too little data for a fit of its own is no reason to drop an animal, which would bias its
    group. Having none is, and so are impossible values and a tracker stuck on one value."""
    hidden = isinstance(model, HMM)
    plain = HMM(model.states, model.family) if hidden else model
    try:
        likelihood = plain.bind(plain.read(rows))
    except InputError:
        return False
    stuck = hidden and all(
        not one.family.discrete and rows[one.column].nunique() <= 1 for one in model.streams
    )
    return bool(likelihood.observed.sum() > 0 and not stuck)


def with_states(law: HMMLaw, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with their most probable states. A column of the same name is kept beside them."""
    rows = rows.reset_index(drop=True)
    states = law.state_table(rows).drop(columns="id")
    return rows.rename(columns={name: f"{name}_input" for name in states}).join(states)


def state_tables(law: Law, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each row's state, and each animal's time budget. The states of a chain are its symbols."""
    places = rows.filter(["id", "segment", "time"])
    if isinstance(law, HMMLaw):
        states = law.state_table(rows).drop(columns="id").round(4)
        return {"states": places.join(states), "budgets": law.time_budget(rows)}
    states = places.assign(state=rows["value"])
    budgets = pd.crosstab(states["id"], states["state"], normalize="index").stack()
    return {"states": states, "budgets": budgets.reset_index(name="share")}
