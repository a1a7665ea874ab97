"""The data of an HMM, checked and put in the form that the recursions read."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from markovlab.core.data import Data, offsets, ranges
from markovlab.core.formulas import ModelMatrix, covariate_table
from markovlab.hmm.emissions.densities import Emission, ExponentialEmission
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.engine.passes import NONE, Densities, Engine, Plan
from markovlab.hmm.families.base import Values


class Observations:
    """Streams and covariates, which serve a model with any number of states.

    `design` is a formula's columns, or the formula to learn them from. Each stream takes the
    centre and scale of these data, unless it is to `keep_frames` so that theta keeps its meaning.
    """

    def __init__(
        self,
        data: Data,
        streams: Sequence[Stream],
        covariates: tuple[str, ...],
        design: ModelMatrix | str | None,
        keep_frames: bool = False,
    ) -> None:
        self.data, self.y = data, [stream.encode(data) for stream in streams]
        self.streams = tuple(streams if keep_frames else map(Stream.framed, streams, self.y))
        self.seen = reduce(np.logical_or, (~np.isnan(y) for y in self.y))
        self.covariates = covariate_table(data, covariates, self.seen) if covariates else None
        self.design = (
            ModelMatrix.learn(design, self.covariates) if isinstance(design, str) else design
        )
        ends = offsets(np.array([ExponentialEmission.width(stream) for stream in self.streams]))
        self.engine = Engine(data, ends[-1], len(self.design.names) + 1 if self.design else 0)
        if self.design:
            self.engine.covariates[:] = self.design.columns(self.covariates)
        self.emissions = [
            ExponentialEmission(stream, y, self.engine, slice(start, stop))
            if stream.family.exponential
            else Emission(stream, y, self.engine)
            for stream, y, start, stop in zip(self.streams, self.y, ends, ends[1:], strict=False)
        ]
        self.general = not all(stream.family.exponential for stream in streams)

    @property
    def base(self) -> np.ndarray | None:
        """(rows,): the part of the log-density that no parameter enters, if there is any."""
        parts = [e.base for e in self.emissions if e.base is not None]
        return reduce(np.add, parts) if parts else None

    def rows_of(self, individuals: np.ndarray) -> np.ndarray:
        first_row = self.data.first_row
        return ranges(first_row[individuals], np.diff(first_row)[individuals])

    def seen_rows(self, individuals: np.ndarray) -> np.ndarray:
        """Their rows in which some stream is present."""
        rows = self.rows_of(individuals)
        return rows[self.seen[rows]]

    def select(self, individuals: np.ndarray) -> np.ndarray | slice:
        """`rows_of` as an index that copies nothing where the rows are adjacent."""
        if (np.diff(individuals) == 1).all():
            return slice(*self.data.first_row[[individuals[0], individuals[-1] + 1]])
        return self.rows_of(individuals)

    def covariate_columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The covariates in some rows, with their gaps filled, as columns for new data."""
        table = {} if self.covariates is None else self.covariates
        return {name: x.array[rows] for name, x in table.items()}

    def densities(self, values: Sequence[Values], plan: Plan) -> Densities:
        states, batch = next(iter(values[0].values())).shape
        extra = np.zeros((states, plan.slots)) if self.general else NONE
        densities = Densities(np.empty((len(self.engine.statistics), states, batch)), extra)
        for emission, own in zip(self.emissions, values, strict=True):
            emission.log_density(own, plan, densities)
        return densities

    def by_row(self, values: Sequence[Values], exact: bool) -> np.ndarray:
        """(rows, states): log-densities, for values (states, 1 or rows).

        Unless `exact`, they lack the base, and the values must be the same for all rows.
        """
        statistics = self.engine.statistics[: 0 if exact else None]
        natural = np.empty((len(statistics), len(next(iter(values[0].values()))), 1))
        others = []
        for emission, own in zip(self.emissions, values, strict=True):
            if isinstance(emission, ExponentialEmission) and not exact:
                natural[emission.span] = emission.family.natural(emission.centre, **own)
            else:
                others.append((emission, own))
        total = statistics.T @ natural[:, :, 0]
        for emission, own in others:
            total += emission.by_row(own)
        return total
