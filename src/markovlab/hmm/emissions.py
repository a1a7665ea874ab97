"""Where the emission parameters of every stream and state sit in the working vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from markovlab.core.errors import InputError
from markovlab.core.links import ANGLE, LOCATION, PROBABILITY, wrap
from markovlab.hmm.families.base import Family, Frame, Parameter, Values
from markovlab.hmm.families.zero_mass import ZERO_MASS

ALIKE = 0.05  # the divergence of two states whose means are about a fifth of an sd apart
NARROW = 0.05  # of the widest state's width


@dataclass(frozen=True)
class Stream:
    """One observed column and its family."""

    column: str
    family: Family
    prefix: str  # of its parameters' names: "step." among several streams, else nothing
    frame: Frame = Frame()  # noqa: RUF009 (it is frozen)


def fixed_values(family: Family, name: str, states: int) -> np.ndarray:
    """(states,): the value of a parameter where it is fixed, NaN where it is free."""
    given = np.array(family.fixed.get(name), dtype=float)
    if given.shape not in ((), (states,)):
        raise InputError(f"{family!r} fixes {given.size} values of {name!r} for {states} states.")
    return np.broadcast_to(given, states)


class Emissions:
    """A table with a row per parameter and a column per state: `offset + unit * theta[slot]`.

    Shared entries have one slot; fixed ones have unit zero. `Values` here are (states, batch).
    """

    def __init__(self, states: int, streams: Sequence[Stream], first_slot: int) -> None:
        self.states, self.streams = states, tuple(streams)
        self.rows = [(s, p) for s, stream in enumerate(streams) for p in stream.family.parameters]
        self.names: list[str] = []
        self.slot = np.zeros((len(self.rows), states), dtype=np.intp)
        self.offset, self.unit = np.zeros(self.slot.shape), np.zeros(self.slot.shape)
        self.fixed = np.array(
            [fixed_values(streams[s].family, p.name, states) for s, p in self.rows]
        )
        for row, (s, parameter) in enumerate(self.rows):
            self._place(row, streams[s], parameter, first_slot)
        self.slots = slice(first_slot, first_slot + len(self.names))
        self.free = self.unit != 0
        # gather[k] is the derivative of the table by the k-th working parameter.
        in_slot = self.slot.ravel() == np.arange(first_slot, self.slots.stop)[:, None]
        self.gather = in_slot * self.unit.ravel()
        self.per_state = self.free.all(axis=1) & (self.slot[:, 0] != self.slot[:, -1])
        # States with values of their own keep their numbers; otherwise numbers are arbitrary.
        alike = (self.fixed == self.fixed[:, :1]).all(axis=1) | self.free.all(axis=1)
        self.exchangeable = bool(alike.all())
        # A family's second parameter sets its width; a state that the user made narrow is no spike.
        self.can_shrink = np.zeros((len(streams), states, 1), dtype=bool)
        for row, (s, parameter) in enumerate(self.rows):
            if parameter in streams[s].family.parameters[1:2] and not streams[s].family.discrete:
                self.can_shrink[s, :, 0] = self.free[row]
        self.angles = np.array([parameter.link is ANGLE for _, parameter in self.rows])
        self.shares = np.array(
            [
                p is ZERO_MASS or (p.link is PROBABILITY and streams[s].family.discrete)
                for s, p in self.rows
            ]
        )
        # Past its interior a parameter hardly changes the law: a t on 50 df is all but normal.
        tops = [
            p.link.forward(np.array(p.interior))[1] if p.interior else np.inf for _, p in self.rows
        ]
        self.ceiling = np.array(tops)[:, None, None]

    def _place(self, row: int, stream: Stream, parameter: Parameter, first_slot: int) -> None:
        for state, value in enumerate(self.fixed[row]):
            if not np.isnan(value):
                self.offset[row, state] = parameter.link.forward(value)
                continue
            name = stream.prefix + parameter.name
            if parameter.name not in stream.family.shared:
                name += f"[{state + 1}]"
            if name not in self.names:
                self.names.append(name)
            self.slot[row, state] = first_slot + self.names.index(name)
            self.unit[row, state] = stream.frame.scale if parameter.link is LOCATION else 1.0
            if parameter.link in (LOCATION, ANGLE):
                self.offset[row, state] = stream.frame.centre

    def table(self, theta: np.ndarray) -> np.ndarray:
        """(rows, states, batch): the linked values."""
        return self.offset[..., None] + self.unit[..., None] * theta.T[self.slot]

    def values(self, theta: np.ndarray) -> list[Values]:
        linked: list[Values] = [{} for _ in self.streams]
        for (s, parameter), row in zip(self.rows, self.table(theta), strict=True):
            linked[s][parameter.name] = row
        values = [s.family.from_linked(x) for s, x in zip(self.streams, linked, strict=True)]
        for row in np.flatnonzero(~self.free.all(axis=1)):
            s, parameter = self.rows[row]
            held = ~self.free[row]
            values[s][parameter.name][held] = self.fixed[row, held, None]  # exactly as given
        return values

    def stack(self, by_stream: Sequence[dict], batch: int, default: float = 0.0) -> np.ndarray:
        """(rows, states, batch) from a mapping for each stream."""
        table = np.empty((len(self.rows), self.states, batch))
        for row, (s, parameter) in enumerate(self.rows):
            table[row] = by_stream[s].get(parameter.name, default)
        return table

    def gradient(self, scores: Sequence[Values], batch: int) -> np.ndarray:
        """(batch, d) from derivatives by the linked values."""
        return self.stack(scores, batch).reshape(-1, batch).T @ self.gather.T

    def information(self, values: Sequence[Values]) -> np.ndarray:
        """(rows, states, batch): rough information on each linked value in one observation."""
        batch = next(iter(values[0].values())).shape[1]
        rough = [s.family.information(**x) for s, x in zip(self.streams, values, strict=True)]
        table = self.stack(rough, batch, np.nan)
        default = np.where(self.free, self.unit, 1.0)[..., None] ** -2
        return np.where(np.isnan(table), default, table)

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, d): the same on the working scale, with the states taken as equally common."""
        information = self.information(self.values(theta)).reshape(-1, len(theta))
        return information.T @ (self.gather**2).T / self.states

    def working(self, values: Sequence[Values]) -> np.ndarray:
        """(batch, d) from natural values; a shared parameter takes their weighted mean."""
        weights = self.information(values) + 1e-200
        linked = [s.family.to_linked(x) for s, x in zip(self.streams, values, strict=True)]
        table = self.stack(linked, weights.shape[2]) - self.offset[..., None]
        table[self.angles] = wrap(table[self.angles])
        member = (self.gather != 0) * 1.0
        total = member @ (weights * table).reshape(-1, table.shape[2])
        return (total / (self.gather @ weights.reshape(-1, table.shape[2]))).T

    def bounded(self) -> np.ndarray:
        """The slots that hold logs and log-odds."""
        rows = np.array([parameter.link.bounded for _, parameter in self.rows])
        return np.unique(self.slot[rows[:, None] & self.free])

    def interior(self) -> np.ndarray:
        """(2, d): the working values between which a climb can start."""
        bounds = np.array([[-np.inf], [np.inf]]).repeat(len(self.names), axis=1)
        for row, (_, parameter) in enumerate(self.rows):
            if parameter.interior:
                slots = self.slot[row, self.free[row]] - self.slots.start
                bounds[:, slots] = parameter.link.forward(np.array(parameter.interior))[:, None]
        return bounds

    def narrowness(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(streams, states, batch) each: states of almost no width, and relatively narrow ones."""
        collapsed, narrow = np.zeros((2, len(self.streams), self.states, len(theta)), dtype=bool)
        if not self.can_shrink.any():
            return collapsed, narrow
        for s, (stream, values) in enumerate(zip(self.streams, self.values(theta), strict=True)):
            with np.errstate(all="ignore"):  # a failed climb can end anywhere
                extent = stream.family.extent(**values)
            if extent is not None:
                place, width = extent
                frame, least = stream.frame, stream.family.narrowest
                if place is not None:
                    least = least * np.maximum(frame.scale, np.abs(place - frame.centre))
                collapsed[s], narrow[s] = width < least, width < NARROW * width.max(axis=0)
        return collapsed & self.can_shrink, narrow & self.can_shrink

    def distances(self, theta: np.ndarray, other: np.ndarray) -> np.ndarray:
        """(states, states, batch): how unlike state i of `other` and state j of theta are.

        Squared gaps weighted by information: about the symmetric Kullback-Leibler divergence.
        """
        values = self.values(theta), self.values(other)
        mine, theirs = map(self.information, values)
        here, there = (np.minimum(self.table(x), self.ceiling) for x in (theta, other))
        if self.shares.any():
            # At 0 and 1 log-odds are endless and carry no information. On the arcsine scale a
            # probability has the same information everywhere.
            for table, weight, x in zip((here, there), (mine, theirs), values, strict=True):
                table[self.shares] = np.arcsin(self.stack(x, len(theta))[self.shares] ** 0.5)
                weight[self.shares] = 4.0
        gaps = here[:, None] - there[:, :, None]
        gaps[self.angles] = 2 * np.sin(gaps[self.angles] / 2)
        return (gaps**2 * (mine[:, None] + theirs[:, :, None])).sum(axis=0) / 2

    def coinciding(self, theta: np.ndarray) -> np.ndarray:
        """(pairs, 2): the states of one theta whose laws are almost the same."""
        return np.argwhere(np.triu(self.distances(theta[None], theta[None])[..., 0] < ALIKE, 1))

    def ranking(self) -> tuple[int, str] | None:
        """The stream and parameter by which states are put in order, if their order is free."""
        for s, stream in enumerate(self.streams):
            for name in stream.family.ranking():
                if self.exchangeable and stream.family.varies(name):
                    return s, name
        return None
