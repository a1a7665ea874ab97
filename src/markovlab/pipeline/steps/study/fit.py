"""One model of a study, fitted to each animal and to each group."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError
from markovlab.core.random import stream
from markovlab.io.store.saved import load, save
from markovlab.io.write import safe_name, write_table
from markovlab.pipeline.cache import Kept
from markovlab.study.animals import model_and_table, split, usable_groups
from markovlab.study.fits import facts, fit_animal, state_tables

ANIMALS = ["group", "id", "used", "fitted", "note", "observations", "loglik", "converged"]
FACTS = ["observations", "loglik", "aic", "bic", "converged", "starts", "starts_agreeing"]


def run(steps: Path, fits: Path, name: str, spec: dict, seed: int, **tables: Path) -> None:
    try:
        model, table = model_and_table(spec, steps)
    except InputError as error:
        raise InputError(f"study.models.{name}: {error}") from None
    kept = Kept(f"{name}.fit", __file__, [spec, seed])
    rows = [
        {"group": group, "id": id}
        | kept.get(["animal", id], [own], partial(fit_animal, model, own, stream(seed, name, id)))
        for (group, id), own in split(table, ["group", "id"]).items()
    ]
    animals = pd.DataFrame(rows)
    animals = animals.reindex(columns=list(dict.fromkeys([*ANIMALS, *animals])))
    if not animals["used"].any():
        raise InputError(f"No animal suits the model {name}. {rows[0]['id']}: {rows[0]['note']}")

    left = animals.loc[animals["used"], "group"].unique()
    if len(left) == 1 < animals["group"].nunique():
        first = animals[animals["group"] != left[0]].iloc[0]
        raise InputError(
            f"The model {name} has usable animals in only one group. {first['id']}: {first['note']}"
        )

    fits.mkdir()
    found: dict[str, list[pd.DataFrame]] = {key: [] for key in tables}
    for group, own in usable_groups(table, animals).items():
        path = fits / f"{safe_name(group)}.json"
        compute = partial(fit_group, model, own, stream(seed, name, "group", group), path)
        result = kept.get(["group", group], [own], compute)
        parts = {"groups": pd.DataFrame([{"animals": own["id"].nunique(), **result["facts"]}])}
        if "saved" in result:
            path.write_text(result["saved"], encoding="utf-8")
            parts |= {key: pd.DataFrame(result[key]) for key in ("estimates", "meanings")}
            parts |= state_tables(load(path).estimate, own)
        for key, part in parts.items():
            found[key].append(part.assign(group=group)[["group", *part]])
    kept.forget_the_rest()
    if not found["estimates"]:
        raise InputError(f"The model {name} fits no group. {result['facts']['note']}")
    found["animals"] = [animals]
    for key, path in tables.items():
        write_table(pd.concat(found[key]), path)


def fit_group(model: Any, rows: pd.DataFrame, rng: np.random.Generator, path: Path) -> dict:
    try:
        fit = model.fit(rows, rng=rng)
        estimates = fit.summary().reset_index().to_dict("list")
    except InputError as error:
        return {"facts": {"note": str(error)}}
    save(fit, path)
    saved = path.read_text(encoding="utf-8")
    known = facts(fit, FACTS, fit.notes)
    if hasattr(fit, "autocorrelation"):
        known["autocorrelation"] = fit.autocorrelation(rng).abs().max()
    meanings = fit.meanings().reset_index().to_dict("list")
    return {"facts": known, "estimates": estimates, "meanings": meanings, "saved": saved}
