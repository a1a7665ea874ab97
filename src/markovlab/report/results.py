"""What a study's steps wrote for one model, in the units and words of its figures and report."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.layout import DERIVED
from markovlab.core.notes import UNLIKE
from markovlab.report import wording
from markovlab.report.labels import Labeller, converted
from markovlab.study.columns import MOTION, common_share
from markovlab.study.levels import alpha_of

TESTS = ["scope", "a", "b", "hypothesis", "pvalue", "adjusted_pvalue", "calibration", "method", "z"]
PAIR = ["a", "b", "parameter"]


class ModelResults:
    """The model `name` of a study, from the `files` of its steps and the `facts` of its data."""

    def __init__(
        self,
        study: dict[str, Any],
        name: str,
        facts: dict[str, Any],
        files: Mapping[str, Path | str],
    ) -> None:
        def read(kind: str, *columns: str) -> pd.DataFrame:
            empty = pd.DataFrame(columns=list(columns))
            return wording.read_result(files[kind]) if kind in files else empty

        def loaded(kind: str, default: Any = None) -> Any:
            return json.loads(Path(files[kind]).read_bytes()) if kind in files else default

        self.study, self.name, self.spec, self.files = study, name, study["models"][name], files
        self.hidden, self.level = "streams" in self.spec, study["level"]
        self.alpha = alpha_of(self.level)
        details = loaded("details")
        self.fits: dict[str, dict] = details["fits"]
        self.design: dict[str, Any] = loaded("design_details", {"notes": []})
        more = pd.DataFrame(details["tests"], columns=["cautions", "void", "least", "unlike"])
        self.tests = read("tests", *TESTS).join(more.astype({"void": bool}))

        found = self.fits.get(details["reference"], next(iter(self.fits.values()))).get("names", [])
        states = self.spec.get("names") or found
        common = states if details["common"] == found else details["common"]
        unit = study["data"].get("unit")
        self.units = facts["units"] | ({"length": unit} if unit else {})
        self.labeller = Labeller(self.units, facts["interval"], True, states, common)
        meanings = [read("meanings").drop(columns="group"), _of_common(len(details["common"]))]
        self.meanings = pd.concat(meanings).drop_duplicates("name").set_index("name", drop=False)
        self.labels = {row.name: self.labeller(row) for row in self.meanings.itertuples()}

        self.animals, self.groups = read("animals"), read("groups")
        self.budgets, self.shares = read("budgets"), read("shares")
        self.coefficients, self.terms = read("coefficients"), read("terms")
        self.tested = read("tested", "hypothesis", *PAIR, "adjusted_pvalue")

        def in_units(kind: str, *columns: str) -> pd.DataFrame:
            return converted(read(kind, *columns), self.labels)

        self.estimates, self.equivalence = in_units("estimates"), in_units("equivalence")
        self.differences = in_units("differences", *PAIR, "lower", "upper")
        self.effects, self.contrasts = in_units("effects"), in_units("contrasts")
        self.means, self.own, self.dots = map(in_units, ("typed_means", "own", "dots"))

    def group_name(self, name: str) -> str:
        return wording.group_name(name, self.study["groups"].get("by"))

    def scoped(self, *scopes: str) -> pd.DataFrame:
        return self.tests[self.tests["scope"].isin(scopes)]

    @property
    def controlled(self) -> bool:
        """Whether lines are set against their controls, with no test of all the groups at once."""
        return len(self.scoped("pair")) > 0 and self.scoped("groups").empty

    @cached_property
    def pair_tests(self) -> pd.DataFrame:
        """The tests of two groups, with the p-value that decides each as `adjusted_pvalue`.

        A `hit` is significant, and concerns states that correspond if it concerns any. Among
        groups with no control, it also needs the test of them all to be significant.
        """
        rows, overall = self.scoped("groups", "pair").dropna(subset="b"), self.scoped("groups")
        rows = rows.assign(adjusted_pvalue=rows["adjusted_pvalue"].fillna(rows["pvalue"]))
        closed = overall["hypothesis"][~(overall["pvalue"] <= self.alpha)]
        hit = (rows["adjusted_pvalue"] <= self.alpha) & ~rows["hypothesis"].isin(closed)
        return rows.assign(hit=hit & ~rows["void"])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair that was tested, the clearest first.

        It says whether any hypothesis is a `hit`, whether the states are `unlike`, and whether the
        units are too `few` to be significant on their own.
        """
        rows = self.pair_tests
        count = max(len(rows[["a", "b"]].drop_duplicates()), 1)
        rows = rows.assign(
            unlike=[any(code == UNLIKE for code, _ in notes) for notes in rows["cautions"]],
            few=rows["least"] > self.alpha / count,
            pvalue=rows["pvalue"].mask(rows["void"]),
            z=rows["z"].mask(rows["void"]),
        )
        how = dict.fromkeys(["hit", "unlike", "few"], "any") | {"pvalue": "min"}
        how |= dict.fromkeys(["least", "z"], "max")
        table = rows.groupby(["a", "b"], sort=False).agg(how).reset_index()
        table = table.astype(dict.fromkeys(["hit", "unlike", "few"], bool))
        return table.sort_values(
            ["hit", "pvalue", "z"], ascending=[False, True, False], ignore_index=True
        )

    @cached_property
    def astray(self) -> list[str]:
        """The groups whose states are not those of the group that they were compared with."""
        if any(code == UNLIKE for code, _ in self.design["notes"]):
            return list(self.fits)[1:]
        tests = self.scoped("pair" if self.controlled else "groups").dropna(subset="unlike")
        return list(dict.fromkeys(name for names in tests["unlike"] for name in names))

    @property
    def unlike(self) -> bool:
        return bool(self.astray) or bool(self.pairs["unlike"].any())

    def labeller_of(self, group: str) -> Labeller:
        """With the group's own names for its states, if they are not those of the others."""
        astray = group in self.astray and group in self.fits
        return self.labeller.naming(self.fits[group]["names"]) if astray else self.labeller

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """The `differences` that mean something, with their `meanings`.

        Between unlike states, that is what names none of a group's own. A quantity is `found` if
        it is significant under a hypothesis that was a hit, the first of which gives its
        `adjusted_pvalue`.
        """
        meanings = self.meanings.rename(columns={"parameter": "symbol"})
        rows = self.differences.merge(self.pairs[["a", "b", "hit", "unlike"]])
        rows = rows.join(meanings, on="parameter")
        rows = rows[~rows["unlike"] | self.stateless(rows["parameter"])]
        if "se" in rows:  # on one boundary in both groups, such as zeros that neither has
            rows = rows[rows["se"].notna() | ~np.isclose(rows["difference"], 0, atol=1e-4)]
        tested = self.tested.merge(self.pair_tests[["hypothesis", "a", "b", "hit"]])
        tested["found"] = tested["hit"] & (tested["adjusted_pvalue"] <= self.alpha)
        tested = tested.sort_values("found", ascending=False, kind="stable").drop_duplicates(PAIR)
        rows = rows.merge(tested[[*PAIR, "adjusted_pvalue", "found"]], "left", PAIR)
        return rows.assign(found=rows["found"].eq(True))

    @cached_property
    def sizes_by_pair(self) -> dict[tuple[str, str], pd.DataFrame]:
        own = dict(iter(self.sizes.groupby(["a", "b"])))
        return {(x.a, x.b): own.get((x.a, x.b), self.sizes[:0]) for x in self.pairs.itertuples()}

    def stateless(self, parameters: pd.Series) -> pd.Series:
        """Which of these quantities name none of a group's own states."""
        meanings = self.meanings
        free = (meanings["state"].astype("str") == "-1") | (meanings["kind"] == "common")
        return parameters.map(free).astype(bool)

    def key_quantities(self, most: int) -> list[str]:
        """The few that describe behaviour best, and any that were found to differ.

        Averages come first, then time budgets, stays, and what is typical of each state.
        """
        rows, sizes = self.meanings, self.sizes
        rows = rows[
            rows.index.isin(sizes["parameter"] if len(sizes) else self.estimates["parameter"])
        ]
        fixed = self.estimates["parameter"][self.estimates["note"] == "fixed"]
        rows, kind = rows.drop(fixed, errors="ignore"), "common" if self.unlike else "stationary"
        if len(self.astray) and not len(sizes):
            rows = rows[self.stateless(rows["name"])]
        shares, averages = (rows[rows["kind"] == x] for x in (kind, "average"))
        averages = averages.sort_values("stream", key=lambda x: ~x.isin(MOTION), kind="stable")
        found = sizes[sizes["found"]]
        found = found[~self.repeats(found)]["parameter"].value_counts().index
        first = [*averages.index, *shares.index[int(len(shares) == 2) :]]  # of two, one says all
        first += [*rows.index[rows["kind"] == "dwell"]]
        leading = [name for name in found if name in first]
        chosen = list(dict.fromkeys([*first[:1], *leading, *found[:2], *first, *found]))[:most]
        plain = rows[rows["kind"].isin(["emissions"] if self.hidden else ["transitions"])]
        keys, plain = ["stream", "parameter", "term"], plain[~plain["spread"]]
        typical = plain.merge(averages[keys]) if len(averages) else plain
        for _, names in typical.groupby(keys, sort=False)["name"]:  # in all the states, or in none
            if len(more := list(dict.fromkeys([*chosen, *names]))) <= most:
                chosen = more
        order = list(dict.fromkeys([*first, *rows.index]))
        return sorted(chosen, key=order.index)

    def repeats(self, sizes: pd.DataFrame) -> pd.Series:
        """The rows that another says better: of two states, a move is the end of a stay."""
        if not (self.hidden and self.spec["states"] == 2) or self.coefficients.size > 1:
            return pd.Series(False, sizes.index)
        moves = (sizes["kind"] == "transitions") & (sizes["symbol"] == "a") & ~sizes["spread"]
        return moves | (sizes["kind"].isin(["stationary", "common"]) & (sizes["state"] == 0))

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
        derived = table["parameter"].map(self.meanings["kind"]).isin(DERIVED)
        return table[~derived] if self.unlike else table


def _of_common(count: int) -> pd.DataFrame:
    """The `meanings` of the shares of time in the common states."""
    rows = pd.DataFrame(
        {"name": [common_share(k + 1) for k in range(count)], "state": range(count)}
    )
    return rows.assign(kind="common", parameter="", stream="", target=-1, term="", spread=False)
