"""Draws hidden paths and the observations along them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from markovlab.core.covariates import table_of
from markovlab.core.data import Data
from markovlab.core.errors import InputError
from markovlab.core.expressions import Source
from markovlab.core.formulas import ModelMatrix, arrays
from markovlab.hmm.emissions.joint import correlated_noise
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.emissions.values import StreamValues
from markovlab.hmm.engine import stay_paths
from markovlab.hmm.engine.paths import walk
from markovlab.hmm.families.base import Values
from markovlab.hmm.observations import Observations
from markovlab.hmm.transitions.constant import HiddenChain

EXPLODED = 1e15  # a value past this has fed on itself: whole numbers are no longer exact


@dataclass(frozen=True)
class Simulation:
    """New streams for the series and covariates of `data`. Row t follows `member[t]` of the batch.

    Where a row lacks a lag, the terms of that lag are at their mean.
    """

    chain: HiddenChain
    design: ModelMatrix | None  # of the transitions
    values: Sequence[StreamValues]
    data: Data
    member: np.ndarray
    recorded: Sequence[np.ndarray] | None = None  # for each stream, the rows that are not missing
    # For series that go on from a past: the laws of their first states, and of any ages.
    first_laws: np.ndarray | None = None
    first_ages: np.ndarray | None = None

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The states, and each stream's column."""
        streams = [own.stream for own in self.values]
        designs = [x for stream in streams for x in stream.designs.values()]
        sources = sorted({x for one in (*designs, self.design) if one for x in one.sources})
        if fed := [x for x in sources if x.column in {stream.column for stream in streams}]:
            path, drawn = self._row_by_row(sources, fed, rng)
        else:
            table = table_of(self.data, sources) if sources else None
            path = self._path(self.design.columns(table) if self.design else np.empty((0, 0)), rng)
            terms = [stream.columns(table) for stream in streams]
            drawn = [sample() for sample in self._samplers(slice(None), path, terms, rng)]
        columns = {s.column: s.family.decode(y) for s, y in zip(streams, drawn, strict=True)}
        for (name, y), recorded in zip(columns.items(), self.recorded or (), strict=False):
            y = y.astype(object) if y.dtype == bool else y  # beside NaN, True would become 1.0
            columns[name] = np.where(recorded, y, np.nan)
        return path, columns

    def _samplers(
        self,
        rows: np.ndarray | slice,
        path: np.ndarray,
        columns: Sequence[Values],
        rng: np.random.Generator,
    ) -> Iterator[Callable[[], np.ndarray]]:
        """For each stream, what draws its values in some rows, given its formulas' columns."""
        path, member = path[rows], self.member[rows]
        noise = correlated_noise(self.values, path, member, rng)
        for s, own in enumerate(self.values):
            given = {k: x[rows] for k, x in own.stream.given(self.data.columns).items()}
            yield partial(_sample, own, path, member, columns[s], given, noise.get(s), rng)

    def _path(self, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chain, member, bounds = self.chain, self.member, self.data.bounds
        uniform = rng.random(len(member))
        if chain.dwell:
            stays = self._stays(member, columns, bounds)
            return stay_paths.walk(stays, uniform, rng.random(len(bounds) - 1))
        matrices, into = chain.along(member, columns)
        first = self._first(member[bounds[:-1]], matrices[into[bounds[:-1]]])
        return walk(matrices.cumsum(axis=2), into, first.cumsum(axis=1), bounds, uniform)

    def _first(self, member: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        return (
            self.chain.first_laws(member, matrices) if self.first_laws is None else self.first_laws
        )

    def _stays(
        self, member: np.ndarray, columns: np.ndarray, bounds: np.ndarray
    ) -> stay_paths.Stays:
        stays = self.chain.stays(member, columns, bounds)
        if self.first_laws is None or self.first_ages is None:
            return stays
        return stays._replace(first_laws=self.first_laws, first_ages=self.first_ages)

    def _move(
        self, rows: np.ndarray, columns: np.ndarray, path: np.ndarray, age: np.ndarray,
        opening: bool, rng: np.random.Generator,
    ) -> None:  # fmt: skip
        """Draw the state and age of one row of each series."""
        member, dwell, each = self.member[rows], self.chain.dwell, np.arange(len(rows))
        if opening and dwell:
            stays = self._stays(member, columns, np.arange(len(rows) + 1))
            path[rows] = _pick(stays.first_laws, rng)
            age[rows] = _pick(stays.first_ages[each, path[rows]], rng)
            return
        matrices, before = self.chain.along(member, columns)[0], path[rows - 1]
        laws = self._first(member, matrices) if opening else matrices[each, before]
        if dwell:
            oldest = dwell.factors.shape[2] - 1
            laws[each, before] /= dwell.factors[member, before, age[rows - 1].clip(max=oldest)]
            laws /= laws.sum(axis=1, keepdims=True)
        path[rows] = _pick(laws, rng)
        age[rows] = (age[rows - 1] + 1) * (path[rows] == before)

    def _row_by_row(
        self, sources: Sequence[Source], fed: Sequence[Source], rng: np.random.Generator
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """All the series advance together, and each value is written into the lags that follow."""
        data, design = self.data, self.design
        known = table_of(data, [x for x in sources if x not in fed])
        table, lengths = arrays(known), np.diff(data.bounds)
        for own in self.values:
            blank = own.stream.family.as_covariate(np.full(1, np.nan))
            for key in (x.key for x in fed if x.column == own.stream.column):
                table[key] = np.array(data.columns.get(key, blank.repeat(data.rows)))

        def stepwise(one: ModelMatrix) -> Callable[[np.ndarray], np.ndarray]:
            return one.stepwise(table, data.rows, {x.key for x in fed})

        moves = stepwise(design) if design and set(design.sources) & set(fed) else None
        path, age = np.zeros((2, data.rows), dtype=np.int64)
        if moves is None:
            path = self._path(design.columns(known) if design else np.empty((0, 0)), rng)
        designs = [{k: stepwise(x) for k, x in own.stream.designs.items()} for own in self.values]
        drawn: dict[int, np.ndarray] = {}
        for t in range(lengths.max()):
            rows, left = data.bounds[:-1][lengths > t] + t, lengths[lengths > t] - t
            if moves:
                self._move(rows, moves(rows), path, age, t == 0, rng)
            columns = [{name: at(rows) for name, at in own.items()} for own in designs]
            for s, sample in enumerate(self._samplers(rows, path, columns, rng)):
                y = _bounded((own := self.values[s]).stream, sample)
                if s not in drawn:
                    drawn[s] = np.empty(data.rows, y.dtype)
                drawn[s][rows], family = y, own.stream.family
                for source in (x for x in fed if x.column == own.stream.column):
                    on = (left > source.lag) & (self.recorded[s][rows] if self.recorded else True)
                    table[source.key][rows[on] + source.lag] = family.as_covariate(
                        family.decode(y[on])
                    )
        return path, list(drawn.values())


def simulate_like(
    old: Observations,
    chain: HiddenChain,
    values: Sequence[StreamValues],
    individuals: np.ndarray,
    member: np.ndarray,
    rng: np.random.Generator,
) -> Data:
    """New individuals with the lengths, gaps and covariates of old ones. Each follows a `member`.

    Where an old one's state is known, so is the state that the new one happens to be in.
    """
    blank, recorded = old.blank(individuals), None
    if not all(present.all() for present in old.recorded):
        rows = old.rows_of(individuals)
        recorded = [present[rows] for present in old.recorded]
    member = member.repeat(np.diff(blank.first_row))
    path, drawn = Simulation(chain, old.design, values, blank, member, recorded).draw(rng)
    if old.known:
        scored = old.state[old.rows_of(individuals)] >= 0
        drawn[old.known.column] = old.known.decode(np.where(scored, path, -1))
    return replace(blank, columns=blank.columns | drawn)


def _pick(laws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random((len(laws), 1)) >= laws.cumsum(axis=1)[:, :-1]).sum(axis=1)


def _sample(
    own: StreamValues,
    path: np.ndarray,
    member: np.ndarray,
    columns: Values,
    given: Values,
    noise: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each row's value, from its state's parameters. Jointly normal streams bring their `noise`."""
    place = path + len(next(iter(own.values()))) * member
    if columns:
        # The states become further members, so that no other state's parameters are computed.
        flat = own.each(lambda x: x.swapaxes(-1, -2).reshape(*x.shape[:-2], 1, -1))
        values = {k: x[0] for k, x in flat.along(place, columns).items()}
    else:
        values = {k: x.T.ravel().take(place) for k, x in own.items()}
    if noise is not None:
        return values["mean"] + values["sd"] * noise
    return own.stream.family.sample(rng, **values, **given)


def _bounded(stream: Stream, sample: Callable[[], np.ndarray]) -> np.ndarray:
    """The sample, unless it has exploded."""
    frame = stream.frame
    try:
        with np.errstate(all="ignore"):
            y = sample()
        if np.abs(y).max() < EXPLODED * max(abs(frame.centre), frame.scale, 1.0):
            return y
    except InputError:
        raise
    except ValueError:  # NumPy refuses a parameter that has overflowed
        pass
    name = stream.column
    raise InputError(
        f"The simulated {name!r} grows without bound, since its lags feed on themselves. On a log "
        f"link, take the log of the lag too, as in log(lag({name}) + 1)."
    )
