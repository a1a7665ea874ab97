"""What each quantity is called, and the unit in which a reader thinks of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import degrees
from typing import Any, NamedTuple, Self

import pandas as pd

from markovlab.hmm.transitions.dwell import SIZE
from markovlab.report.wording import STREAMS, lowered
from markovlab.study.covariates import OF_TRANSITIONS, Curves
from markovlab.tracks.ticks import SECONDS

SHARES = ("stationary", "common")  # kinds of quantity that are shares of time
MEASURES = ["estimate", "estimate_a", "estimate_b", "difference", "se", "lower", "upper"]
MEASURES += ["least", "most"]
IN_DATA_UNITS = ("mean", "sd", "scale")


class Label(NamedTuple):
    words: str
    unit: str = ""
    factor: float = 1.0  # from the model's own unit to this one

    def __str__(self) -> str:
        return f"{self.words} ({self.unit})" if self.unit else self.words


@dataclass(frozen=True)
class Labeller:
    """Without `convert`, every quantity stays in the unit of the model, in which a row is 1."""

    units: dict[str, str]  # of the data's "length" and "time", where they are known
    interval: float | None = None
    convert: bool = False
    states: Sequence[str] = ()
    common: Sequence[str] = ()

    def naming(self, states: Sequence[str]) -> Self:
        return replace(self, states=states)

    @property
    def row(self) -> tuple[float, str]:
        """How long a row lasts: in seconds, or for slower records in minutes, hours or days."""
        unit = self.units.get("time")
        if not (self.convert and self.interval) or (self.interval == 1 and not unit):
            return 1.0, "rows"
        if unit not in SECONDS:
            return self.interval, unit or "time units"
        seconds = self.interval * SECONDS[unit]
        unit = next((name for name in ("d", "h", "min") if seconds >= SECONDS[name]), "s")
        return seconds / SECONDS[unit], unit

    def state(self, row: Any, which: str = "state") -> str:
        """A hidden state by its name or number, or a chain's symbol."""
        place = getattr(row, which)
        if isinstance(place, str):
            return f"“{place}”"
        names = self.common if row.kind == "common" else self.states
        named = place < len(names) and names[place] != f"state {place + 1}"
        return f"“{names[place]}”" if named else f"state {place + 1}"

    def __call__(self, row: Any) -> Label:
        """Of a row of a fit's `meanings`."""
        emitted = row.kind in ("emissions", "average")
        label = self._of_emissions(row) if emitted else self._of_states(row)
        if row.term:  # a slope is on the scale of the link, so not in the parameter's unit
            return Label(f"Effect of {row.term} on {lowered(label.words)}")
        if getattr(row, "spread", False):
            return Label(f"Spread between animals in {lowered(label.words)}")
        return label

    def _of_states(self, row: Any) -> Label:
        (length, unit), state = self.row, self.state(row)
        percent = ("%", 100.0) if self.convert else ("", 1.0)
        if row.kind == "weights":
            return Label(f"Weight of lag {row.state}")
        if row.kind in SHARES:
            return Label(f"Time in {state}{', a common state' * (row.kind == 'common')}", *percent)
        if row.kind == "dwell":
            return Label(f"Stay in {state}", unit, length)
        if row.parameter == SIZE:
            return Label(f"Regularity of stays in {state}")
        if row.kind != "transitions":
            return Label(row.name)
        target = self.state(row, "target")
        if isinstance(row.state, str):
            return Label(f"Chance of {target}{f' after {state}' * bool(row.state)}", *percent)
        if not self.convert:
            return Label(f"Chance of a switch from {state} to {target}")
        every = "row" if unit == "rows" else f"{length:.4g} {unit}"
        return Label(f"Switches from {state} to {target}", f"% per {every}", 100.0)

    def _of_emissions(self, row: Any) -> Label:
        name, stream, (length, time) = row.parameter, row.stream, self.row
        what, unit, factor = STREAMS.get(stream, stream), "", 1.0
        if stream in ("step", "speed") and name in IN_DATA_UNITS:
            unit, per = self.units.get("length", ""), self.units.get("time")
            if self.interval and time != "rows" and (stream == "step" or per in SECONDS):
                factor = 1 / length if stream == "step" else self.interval / length
                what, per = "speed", time
            if what == "speed" and per:
                per = per if per in SECONDS else per.removesuffix("s")
                unit = f"{unit}/{per}" if unit else f"per {per}"
        if stream == "angle" and name == "mean":
            unit, factor = ("°", degrees(1)) if self.convert else ("rad", 1.0)
        words = {
            "mean": what if what == "speed" else f"mean {what}",
            "zero_mass": "steps of zero" if stream == "step" else f"zeros of {what}",
            "concentration": "straightness" if stream == "angle" else f"concentration of {what}",
        }.get(name, f"{name.replace('_', ' ')} of {what}")
        if name == "zero_mass" and self.convert:
            unit, factor = "%", 100.0
        if row.kind == "average":
            words = f"average {words.removeprefix('mean ')}"
        elif row.state >= 0:
            words += f" in {self.state(row)}"
        return Label(words[0].upper() + words[1:], unit, factor)


def converted(table: pd.DataFrame, labels: Mapping[str, Label]) -> pd.DataFrame:
    """In the labels' units: a table with a row for each `parameter`, or else a column for each."""
    factors = {name: label.factor for name, label in labels.items()}
    if "parameter" not in table:
        return table.assign(**{x: table[x] * factors[x] for x in table if x in factors})
    factor = table["parameter"].map(factors).astype(float)
    if "scale" in table:  # of a link: a unit cancels from a difference of logs
        factor **= table["scale"].map({"natural": 1, "reciprocal": -1}).fillna(0)
    return table.assign(**{x: table[x] * factor for x in MEASURES if x in table})


def panel_labels(found: Curves, meanings: pd.DataFrame, units: dict[str, str]) -> dict[str, str]:
    """Plain names for the emission parameters among some predictions, whatever the state."""
    rows = {name: own[0][0] for name, own in found.panels.items() if name not in OF_TRANSITIONS}
    first = meanings.loc[list(rows.values())].assign(state=-1, name=list(rows), spread=False)
    return {row.name: str(Labeller(units)(row)) for row in first.itertuples()}


def stream_labels(units: dict[str, str]) -> dict[str, str]:
    length, time = units.get("length"), units.get("time")
    return {
        "step": f"Step length ({length})" if length else "Step length",
        "speed": f"Speed ({length}/{time})" if length and time else "Speed",
        "angle": "Turning angle",
    }
