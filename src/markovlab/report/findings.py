"""How the groups of a study differ, in the words and units of those who watch the animals."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from markovlab.hmm.transitions.dwell import SIZE
from markovlab.report import answers
from markovlab.report.labels import SHARES, Label
from markovlab.report.results import ModelResults
from markovlab.report.wording import STREAMS, lowered, number, p_equals
from markovlab.study.columns import MOTION
from markovlab.study.levels import percent

PHRASES = {
    ("step", "zero_mass"): "stops {} often",
    ("step", "sd"): "moves {} unevenly",
    ("angle", "concentration"): "goes {} straight",
    ("angle", "mean"): "turns in another direction",
}
MOST_POINTS = 6  # under the answer; the tables have the rest


class Answer(NamedTuple):
    text: str
    points: list[str]

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"- {point}" for point in self.points)])


def answer(model: ModelResults) -> Answer:
    """What differs and by how much, and the tests that say so."""
    tests = [*answers.of_tests(model)]
    rest = [*answers.equivalences(model), *answers.of_covariates(model)]
    lead, points, pairs = list[str](), list[str](), model.pairs
    if len(model.terms):
        points = answers.sizes_of_effects(model)
        lead = [_unlike("the groups")] * model.unlike + points[:1]
        points = points[1:]
    elif len(pairs) == 1:
        pair = next(pairs.itertuples())
        a, b = map(model.group_name, (pair.a, pair.b))
        found = [f"{b} {what} than {a}: {size}." for what, size in _findings(model, pair)]
        lead, points = [_unlike(f"{a} and {b}")] * pair.unlike + found[:1], found[1:]
        tests += [] if found else _bounds(model, pair)
    elif len(pairs):
        hits = pairs[pairs["hit"]]
        points = [_of_line(model, pair, 1 + (len(hits) <= 3)) for pair in hits.itertuples()]
    elif len(model.groups) > 2:
        lead = [_unlike("the groups")] * model.unlike
        tests += _range(model)
    if len(points) > MOST_POINTS:
        points[MOST_POINTS - 1 :] = [f"The table below has {len(points) - MOST_POINTS + 1} more."]
    return Answer(" ".join([*lead, *tests, *rest]), points)


def _unlike(who: str) -> str:
    return f"The states of {who} do not correspond, so only averages and common states compare."


def _of_line(model: ModelResults, pair: Any, most: int) -> str:
    a, b = map(model.group_name, (pair.a, pair.b))
    lead = f"{b} against {a}" + ", whose states do not correspond" * pair.unlike
    found = [f"{what}: {size}" for what, size in _findings(model, pair)[:most]]
    return f"{lead}. It {'. It '.join(found) or 'differs, but in no one quantity clearly'}."


def in_brief(model: ModelResults, pair: Any) -> str:
    """What a line does, in a few words."""
    return "; ".join(what for what, _ in _findings(model, pair)[:2])


def _findings(model: ModelResults, pair: Any) -> list[tuple[str, str]]:
    """For a pair that differs: what its second group does, and the size of that.

    Speed and the time in common states are given whenever their intervals exclude no change, since
    they are looked at in every study. Any other quantity must be significant after adjustment. If
    none is, the clearest is given, and is said to be only that.
    """
    rows = model.sizes_by_pair[pair.a, pair.b]
    if not pair.hit or rows.empty:
        return []
    rows = rows[((rows["lower"] > 0) | (rows["upper"] < 0)) & ~model.repeats(rows)]
    speed = (rows["kind"] == "average") & rows["stream"].isin(MOTION)
    always = (speed | (rows["kind"] == "common")) & pair.unlike
    order = np.select([speed & (always | rows["found"]), always], [0, 1], 2)
    rows = rows.assign(order=order, z=-(rows["difference"] / rows["se"]).abs())
    rows = rows.sort_values(["order", "pvalue", "z"])
    chosen = rows[(rows["order"] < 2) | rows["found"]]
    # One finding of each sort comes before a second of any: of each stream, and of the switching.
    chosen = chosen.iloc[chosen.groupby("stream").cumcount().argsort(kind="stable")]
    if len(chosen):
        return [(_does(row, model), _size(row, model)) for row in chosen.itertuples()]
    caveat = "; this is only the clearest of many quantities"
    return [(_does(row, model), _size(row, model, caveat)) for row in rows[:1].itertuples()]


def _bounds(model: ModelResults, pair: Any) -> list[str]:
    """A large p-value does not show that groups are alike. An interval says how alike they are."""
    rows = model.sizes_by_pair[pair.a, pair.b]
    for row in rows[rows["parameter"].isin(model.key_quantities(1))].itertuples():
        label, clear = model.labels[row.parameter], row.lower > 0 or row.upper < 0
        return [
            f"The {lowered(label.words)} of {model.group_name(pair.b)} may be anything from "
            f"{span(row, label)} ({percent(model.level)} interval"
            f"{', which does not allow for the other quantities that were tested' * clear})."
        ]
    return []


def _range(model: ModelResults) -> list[str]:
    rows = model.estimates[model.estimates["parameter"].isin(model.key_quantities(1))]
    if rows.empty:
        return []
    ordered, label = rows.sort_values("estimate"), model.labels[rows["parameter"].iloc[0]]
    low, high = (
        f"{quantity(row.estimate, label.unit)} in {model.group_name(row.group)}"
        for row in ordered.iloc[[0, -1]].itertuples()
    )
    return [f"Their {lowered(label.words)} ranges from {low} to {high}."]


def quantity(value: float, unit: str) -> str:
    return f"{number(value)}{' ' * (unit[:1] not in '%°')}{unit}"


def _size(row: Any, model: ModelResults, caveat: str = "") -> str:
    label = model.labels[row.parameter]
    values = (
        f"{quantity(row.estimate_b, label.unit)} against {quantity(row.estimate_a, label.unit)}"
    )
    if row.found:
        caveat = f"; adjusted {p_equals(row.adjusted_pvalue)}"
    # What the group is said to do has named the state already.
    words = (
        model.labeller(row._replace(state=-1, parameter=row.symbol)).words
        if row.kind == "emissions"
        else label.words
    )
    named = row.kind in ("dwell", *SHARES) and not row.spread
    return (
        f"{f'{lowered(words)} ' * (not named)}{values}, or {change(row, label)} "
        f"({percent(model.level)} interval {span(row, label)}{caveat})"
    )


def has_ratio(row: Any) -> bool:
    """Whether a ratio says more than a difference: of what is positive, but not of a share."""
    return row.kind not in SHARES and row.symbol != "zero_mass" and not np.isnan(row.ratio)


def _as_ratio(row: Any) -> bool:
    """Unless one of the estimates is all but zero."""
    return has_ratio(row) and 1e-3 < row.ratio < 1e3


def change(row: Any, label: Label) -> str:
    """Such as "35% lower", "3.4 times as high" or "12 points higher"."""
    return "".join(_changed(row, label, row.ratio, row.difference))


def span(row: Any, label: Label) -> str:
    """The interval of the `change`, in the same words."""
    low = _changed(row, label, row.ratio_lower, row.lower)
    high = _changed(row, label, row.ratio_upper, row.upper)
    if low[1] != high[1]:
        return f"{''.join(low)} to {''.join(high)}"
    first, last = (high, low) if row.upper < 0 else (low, high)
    return f"{first[0]} to {last[0]}{last[1]}"


def _changed(row: Any, label: Label, ratio: float, difference: float) -> tuple[str, str]:
    """A number, and the words after it."""
    if not np.isfinite(difference) or (_as_ratio(row) and not ratio < 1e4):
        return "no limit", ""
    way = "higher" if difference > 0 else "lower"
    if not _as_ratio(row):
        unit = f" points{label.unit[1:]}" if label.unit.startswith("%") else f" {label.unit}"
        size = abs(difference)
        text = f"{size:.1f}" if size < 1 and label.unit[:1] in ("%", "°") else number(size, 2)
        return text, f"{unit.rstrip().replace(' °', '°')} {way}"
    if row.ratio >= 2:
        return number(ratio, 2), " times as high"
    size = 100 * abs(ratio - 1)
    return f"{size:,.{int(size < 1)}f}%", f" {way}"


def _does(row: Any, model: ModelResults) -> str:
    """What a group does if it has more of a quantity, or less."""

    def either(template: str, more: str = "more", less: str = "less") -> str:
        return template.replace("{}", more if row.difference > 0 else less, 1)

    state = "the common state " * (row.kind == "common") + model.labeller.state(row)
    if row.spread:
        return either("varies {} from animal to animal")
    if row.kind == "weights":
        return either(f"depends {{}} on lag {row.state}")
    if row.term:
        return either(f"has a {{}} slope on {row.term}", "higher", "lower")
    if row.kind in SHARES:
        return either(f"spends {{}} time in {state}")
    if row.kind == "dwell":
        return either(f"makes {{}} stays in {state}", "longer", "shorter")
    if row.symbol == SIZE:
        return either(f"makes stays of {{}} regular length in {state}")
    if row.kind == "transitions":
        origin = f" from {state}" * (row.state != "")
        return either(f"goes {{}} often{origin} to {model.labeller.state(row, 'target')}")
    within = f" in {state}" * (row.state >= 0)
    if row.stream in MOTION and (
        row.kind == "average" or row.symbol in ("mean", "meanlog", "scale")
    ):
        return either(f"moves {{}}{within}", *(("faster", "more slowly") if within else ()))
    if phrase := PHRASES.get((row.stream, row.symbol)):
        return either(phrase + within)
    what = f"{row.symbol.replace('_', ' ')} of {STREAMS.get(row.stream, row.stream)}"
    return either(f"has a {{}} {what}{within}", "higher", "lower")


def table(model: ModelResults) -> pd.DataFrame:
    """Every difference that the report shows, in its words and units."""
    rows, labels = model.sizes, [model.labels[name] for name in model.sizes["parameter"]]
    rows = rows.assign(quantity=[x.words for x in labels], unit=[x.unit for x in labels])
    columns = "a b quantity unit estimate_a estimate_b difference lower upper ratio ratio_lower"
    return rows.reindex(columns=[*columns.split(), "ratio_upper", "adjusted_pvalue", "parameter"])
