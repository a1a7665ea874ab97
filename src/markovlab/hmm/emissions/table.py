"""Where the emission parameters of every stream and state sit in theta."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from markovlab.core.layout import Coefficient, Quantity
from markovlab.core.links import ANGLE, LOCATION, wrap
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.families.base import Parameter, Values


class Emissions:
    """A table with a row per parameter and a column per state: `offset + unit * theta[place]`.

    Shared entries have one place; fixed ones have unit zero. `Values` here are (states, batch).
    """

    def __init__(self, states: int, streams: Sequence[Stream], first: int) -> None:
        self.states, self.streams = states, tuple(streams)
        self.rows = [(s, p) for s, stream in enumerate(streams) for p in stream.family.parameters]
        self.fixed = np.array([streams[s].fixed_values(p.name, states) for s, p in self.rows])
        self.free = np.isnan(self.fixed)
        self.coefficients: list[Coefficient] = []
        self.place = np.zeros(self.fixed.shape, dtype=np.intp)
        self.offset, self.unit = np.zeros(self.fixed.shape), np.zeros(self.fixed.shape)
        for row, (s, parameter) in enumerate(self.rows):
            self._add(row, streams[s], parameter, first)
        self.span = slice(first, first + len(self.coefficients))
        # gather[k] is the derivative of the table by the k-th emission parameter.
        in_place = self.place.ravel() == np.arange(first, self.span.stop)[:, None]
        self.gather = in_place * self.unit.ravel()
        # (rows, states): the places of the parameters that every state has for itself.
        self.per_state = self.place[self.free.all(axis=1) & (self.place[:, 0] != self.place[:, -1])]
        self.angles = np.array([parameter.link is ANGLE for _, parameter in self.rows])

    def _add(self, row: int, stream: Stream, parameter: Parameter, first: int) -> None:
        link, shared = parameter.link, parameter.name in stream.family.shared
        for state, value in enumerate(self.fixed[row]):
            if not np.isnan(value):
                self.offset[row, state] = link.forward(value)
                continue
            if state == 0 or not shared:
                self.coefficients.append(_coefficient(stream, parameter, state))
            self.place[row, state] = first + len(self.coefficients) - 1
            self.unit[row, state] = stream.frame.scale if link is LOCATION else 1.0
            self.offset[row, state] = stream.frame.centre if link in (LOCATION, ANGLE) else 0.0

    def linked(self, theta: np.ndarray) -> np.ndarray:
        """(rows, states, batch): the table."""
        return self.offset[..., None] + self.unit[..., None] * theta.T[self.place]

    def values(self, theta: np.ndarray) -> list[Values]:
        """Each stream's parameters on their natural scale."""
        linked: list[Values] = [{} for _ in self.streams]
        for (s, parameter), row in zip(self.rows, self.linked(theta), strict=True):
            linked[s][parameter.name] = row
        values = [s.family.from_linked(x) for s, x in zip(self.streams, linked, strict=True)]
        for row in np.flatnonzero(~self.free.all(axis=1)):
            s, parameter = self.rows[row]
            held = ~self.free[row]
            values[s][parameter.name][held] = self.fixed[row, held, None]  # exactly as given
        return values

    def pack(self, values: Sequence[Values]) -> np.ndarray:
        """(batch, size): the inverse of `values`. A shared parameter takes a weighted mean."""
        weights = self.information(values) + 1e-200
        linked = [s.family.to_linked(x) for s, x in zip(self.streams, values, strict=True)]
        table = self.stack(linked, weights.shape[2]) - self.offset[..., None]
        table[self.angles] = wrap(table[self.angles])
        total = ((self.gather != 0) * 1.0) @ (weights * table).reshape(-1, table.shape[2])
        return (total / (self.gather @ weights.reshape(-1, table.shape[2]))).T

    def pullback(self, scores: Sequence[Values], batch: int) -> np.ndarray:
        """(batch, size): the gradient, from each stream's derivatives by its linked values."""
        return self.stack(scores, batch).reshape(-1, batch).T @ self.gather.T

    def stack(
        self, by_stream: Sequence[Mapping[str, ArrayLike]], batch: int, default: float = 0.0
    ) -> np.ndarray:
        """(rows, states, batch) from a mapping for each stream."""
        table = np.empty((len(self.rows), self.states, batch))
        for row, (s, parameter) in enumerate(self.rows):
            table[row] = by_stream[s].get(parameter.name, default)
        return table

    def quantities(self, theta: np.ndarray) -> dict[str, Quantity]:
        """Every parameter that the families report, the fixed and the implied among them."""
        return {
            one.name: Quantity.of(one, x)
            for stream, values in zip(self.streams, self.values(theta), strict=True)
            for parameter in stream.family.reported()
            for state, x in enumerate(values[parameter.name])
            for one in [_coefficient(stream, parameter, state)]
        }

    def information(self, values: Sequence[Values]) -> np.ndarray:
        """(rows, states, batch): rough information on each linked value in one observation."""
        batch = next(iter(values[0].values())).shape[1]
        rough = [s.family.information(**x) for s, x in zip(self.streams, values, strict=True)]
        table = self.stack(rough, batch, np.nan)
        default = np.where(self.free, self.unit, 1.0)[..., None] ** -2
        return np.where(np.isnan(table), default, table)

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, size): the same on the working scale, with the states taken as equally common."""
        information = self.information(self.values(theta)).reshape(-1, len(theta))
        return information.T @ (self.gather**2).T / self.states

    def interior(self) -> np.ndarray:
        """(2, size): the working values between which a search can start."""
        bounds = np.array([[-np.inf], [np.inf]]).repeat(len(self.coefficients), axis=1)
        for row, (_, parameter) in enumerate(self.rows):
            if parameter.interior:
                places = self.place[row, self.free[row]] - self.span.start
                bounds[:, places] = parameter.link.forward(np.array(parameter.interior))[:, None]
        return bounds


def by_name(streams: Sequence[Stream], values: Sequence[Values]) -> Values:
    """The values of all the streams, under the names that users see."""
    return {s.prefix + name: x[name] for s, x in zip(streams, values, strict=True) for name in x}


def _coefficient(stream: Stream, parameter: Parameter, state: int) -> Coefficient:
    shared = parameter.name in stream.family.shared
    name, owner = (
        stream.prefix + parameter.name + f"[{state + 1}]" * (not shared),
        -1 if shared else state,
    )
    return Coefficient(name, "emissions", parameter.name, parameter.link, stream.column, owner)
