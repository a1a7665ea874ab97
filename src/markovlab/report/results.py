"""What a study's steps wrote for one model, as its figures and its report read it."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from markovlab.core.notes import UNLIKE
from markovlab.report import wording


class ModelResults:
    """`files` has the outputs of the rules study_fit and study_test, by their names there."""

    def __init__(
        self, spec: dict[str, Any], units: dict[str, str], files: Mapping[str, Path | str]
    ) -> None:
        def read(name: str) -> pd.DataFrame:
            return wording.read_result(files[name])

        self.spec, self.hidden = spec, "streams" in spec
        self.animals, self.groups = read("animals"), read("groups")
        self.estimates, self.differences = read("estimates"), read("differences")
        self.budgets, self.shares, self.tested = read("budgets"), read("shares"), read("tested")
        details = pd.DataFrame(json.loads(Path(files["details"]).read_text()))
        details = details.reindex(columns=["cautions", "null", "observed", "void"])
        self.tests = read("tests").join(details.astype({"void": bool}))
        self.fits: dict[str, dict] = json.loads(Path(files["fit_details"]).read_text())
        meanings = read("meanings").drop_duplicates("name")
        self.labels = wording.parameter_labels(meanings, units)
        self.meanings = meanings.set_index("name")

    @cached_property
    def unlike_tests(self) -> pd.DataFrame:
        """The tests between groups whose states do not correspond."""
        noted = [any(code == UNLIKE for code, _ in notes) for notes in self.tests["cautions"]]
        return self.tests[(self.tests["scope"] != "within") & pd.Series(noted, dtype=bool)]

    @property
    def unlike(self) -> bool:
        return len(self.unlike_tests) > 0

    @property
    def pooled(self) -> list[str]:
        """The groups whose animals share one fitted HMM."""
        groups = self.groups[self.groups["group"].isin(self.fits)]
        return list(groups["group"][~groups["mixed"].astype(bool)]) if self.hidden else []

    def noted(self, code: str) -> dict[str, str]:
        """By group, its fit's note with this code."""
        notes = ((group, note) for group, fit in self.fits.items() for note in fit["notes"])
        return {group: text for group, (own, text) in notes if own == code}

    def comparable(self, table: pd.DataFrame) -> pd.DataFrame:
        """Without the shares and dwell times of the groups' own states, if those are unlike."""
        derived = table["parameter"].map(self.meanings["kind"]).isin(["stationary", "dwell"])
        return table[~derived] if self.unlike else table
