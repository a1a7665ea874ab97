"""One model of a study, fitted to each group. An animal's estimates are its own in that fit."""

from collections import defaultdict
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import FitError, InputError
from markovlab.core.random import stream
from markovlab.hmm.result import HMMFit
from markovlab.inference.result import FitResult
from markovlab.io.store.saved import save
from markovlab.io.write import safe_name
from markovlab.pipeline.cache import Kept
from markovlab.study.animals import split
from markovlab.study.covariates import covariates_of, curves, predictions
from markovlab.study.fits import (
    by_individual,
    common_fit,
    facts,
    fit_like,
    meanings,
    pseudo_values,
    summary_with_averages,
    why_unusable,
)
from markovlab.study.levels import AtLevel
from markovlab.study.states import descriptive_names
from markovlab.study.tests import Control

FACTS = ["observations", "loglik", "aic", "bic", "converged", "starts", "starts_agreeing", "mixed"]


class Fits:
    """The groups' fits. Each is made once, and only if a result that is not kept needs it."""

    def __init__(
        self,
        name: str,
        spec: dict,
        model: Any,
        groups: dict[str, pd.DataFrame],
        control: Control,
        seed: int,
        level: float,
        kept: Kept,
    ) -> None:
        self.name, self.spec, self.model, self.groups = name, spec, model, groups
        self.control, self.seed, self.level, self.kept = control, seed, level, kept
        self.of = cache(self._fit)

    def sources(self, *groups: str) -> list[str]:
        """The groups whose data decide these fits: each, and those that number its states."""
        found = dict.fromkeys(groups)
        for group in groups:
            while reference := self._reference(group):
                found[group := reference] = None
        return list(found)

    def _reference(self, group: str) -> str | None:
        """A line's control; for another group, the first control or else the first group."""
        if "streams" not in self.spec:
            return None
        own = self.control if isinstance(self.control, dict) else {}
        first = next(iter(own.values())) if own else self.control or next(iter(self.groups))
        # A control that is also a line follows the first, so that no references form a circle.
        reference = first if group in own.values() else own.get(group, first)
        return None if group == reference else str(reference)

    def _fit(self, group: str) -> FitResult | InputError:
        reference = self.of(other) if (other := self._reference(group)) else None
        rng = stream(self.seed, self.name, "group", group)
        try:
            usable = reference if isinstance(reference, FitResult) else None
            return fit_like(self.model, self.groups[group], usable, rng)
        except InputError as error:
            return error

    def describe(self, group: str, folder: Path) -> dict:
        """A group's facts, details and tables. Its fit is saved in `folder`."""
        path, sources = folder / f"{safe_name(group)}.json", self.sources(group)
        compute = partial(self._describe, group, path)
        result = self.kept.get(["group", *sources], [self.groups[x] for x in sources], compute)
        if "saved" in result:
            path.write_text(result.pop("saved"), encoding="utf-8", newline="\n")
        return result

    def joined(self, results: list[dict], animals: pd.DataFrame) -> tuple[dict, dict[str, Any]]:
        """The tables and the details of all the groups, from what `describe` gave of each."""
        found: dict[str, list[pd.DataFrame]] = defaultdict(list)
        details = {}
        for (group, own), result in zip(self.groups.items(), results, strict=True):
            parts = {"groups": pd.DataFrame([{"animals": own["id"].nunique(), **result["facts"]}])}
            if "details" in result:
                details[group] = result["details"]
                parts |= {key: pd.DataFrame(columns) for key, columns in result["tables"].items()}
                states = parts.get("states", own.get("value"))  # those of a chain are its symbols
                places = own.filter(["id", "segment", "time"])
                parts["states"] = places.join(states).rename(columns={"value": "state"})
            for key, part in parts.items():
                found[key].append(part.assign(group=group)[["group", *part]])
        if not details:
            raise InputError(f"The model {self.name} fits no group. {result['facts']['note']}")
        tables = {key: pd.concat(parts) for key, parts in found.items()}
        tables["animals"] = animals = animals.merge(tables["animals"], "left", ["group", "id"])
        animals.insert(3, "fitted", animals.pop("fitted").notna())
        reference = self.sources(next(iter(details)))[-1]
        return tables, {"fits": details, "reference": reference}

    def _describe(self, group: str, path: Path) -> dict:
        fit, rows, level = self.of(group), self.groups[group], self.level
        if isinstance(fit, InputError):
            return {"facts": {"note": str(fit)}}
        try:
            estimates = summary_with_averages(fit, level)
        except InputError as error:
            return {"facts": {"note": str(error)}}
        save(AtLevel(fit, level), path)
        known = facts(fit, FACTS, fit.notes)
        details: dict[str, Any] = {"notes": [(note.code, note) for note in fit.notes]}
        animals = dots = by_individual(self.model, fit, rows)
        more = {"budgets": fit.time_budget()}
        if isinstance(fit, HMMFit):
            rng, states = stream(self.seed, "residuals", group), fit.state_table()
            known["autocorrelation"] = fit.autocorrelation(rng).abs().max()
            estimates["spread"] = fit.spread
            dots = pseudo_values(fit) if len(animals) > 1 else animals[:0]
            own = fit.likelihood.own(fit.theta, fit.individuals) if fit.mixed else fit.theta[None]
            details |= {"own": own, "initial": fit.model.initial}
            details["names"] = descriptive_names(fit, rows, states)
            more["states"] = states.drop(columns="id").round(4)
        if isinstance(fit, HMMFit) and (covariates := covariates_of(self.model)):
            details["curves"] = found = [curves(fit, name, level=level) for name in covariates]
            more["predictions"] = predictions(found)
            more["coefficients"] = fit.coefficients_at(level).reset_index()
        observed = pd.Series(fit.likelihood.observed, fit.data.ids, dtype=int)
        animals = animals.assign(observations=observed, fitted=True)[
            ["observations", *animals, "fitted"]
        ]
        indexed = {
            "animals": animals,
            "dots": dots,
            "meanings": meanings(fit),
            "estimates": estimates,
        }
        tables = more | {key: table.reset_index() for key, table in indexed.items()}
        return {
            "facts": known,
            "details": details,
            "tables": {key: table.to_dict("list") for key, table in tables.items()},
            "saved": path.read_text(encoding="utf-8"),
        }

    def on_common_states(self) -> tuple[pd.DataFrame, dict[str, np.ndarray], list[str]]:
        """Each animal's shares of time, each group's path through the states, and their names.

        There are none for one group, and where no common states can be fitted.
        """
        found = self.kept.get(["common states"], self.groups.values(), self._common)
        shares = found.get("shares", {"group": [], "id": [], "state": [], "share": []})
        ends = np.cumsum([len(rows) for rows in self.groups.values()])
        paths = dict(zip(self.groups, np.split(found.get("path", []), ends), strict=False))
        return pd.DataFrame(shares), paths, found.get("names", [])

    def _common(self) -> dict[str, Any]:
        hidden = "streams" in self.spec
        pooled = self.model.replaced(random=None) if hidden else self.model
        if len(self.groups) > 1:
            with suppress(FitError):
                return common_fit(pooled, self.groups, self.seed)
        return {}


def screened(model: Any, table: pd.DataFrame, name: str) -> pd.DataFrame:
    """For each animal, whether it is `used`, and if not the reason."""
    rows = [
        {"group": group, "id": id, "used": not note, "note": note}
        for group, own in split(table, "group").items()
        for id, note in why_unusable(model, own).items()
    ]
    animals = pd.DataFrame(rows)
    left = animals.loc[animals["used"], "group"].unique()
    if not len(left):
        raise InputError(f"No animal suits the model {name}. {rows[0]['id']}: {rows[0]['note']}")
    if len(left) == 1 < animals["group"].nunique():
        first = animals[animals["group"] != left[0]].iloc[0]
        raise InputError(
            f"The model {name} has usable animals in only one group. {first['id']}: {first['note']}"
        )
    return animals
