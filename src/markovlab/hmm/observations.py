"""The data of an HMM, checked and put in the form that the recursions read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from markovlab.core.data import Data, ranges
from markovlab.core.errors import InputError
from markovlab.core.formulas import ModelMatrix, covariate_table
from markovlab.hmm.emissions import Stream
from markovlab.hmm.engine.passes import MEMBER, NONE, STRIP, Engine, Plan
from markovlab.hmm.families.base import Values

BLOCK = 2**14  # rows of NumPy work at a time, so that its temporary arrays stay in the cache


def encode(stream: Stream, data: Data) -> np.ndarray:
    """A stream's values as floats. Refuses those that its family cannot produce."""
    y = stream.family.encode(data.columns[stream.column])
    faults = {"are infinite or not numbers": np.isinf(y)} | stream.family.faults(y)
    for cause, faulty in faults.items():
        if faulty.any():
            which = f" of {stream.column!r}" if stream.column != "value" else ""
            first = data.columns[stream.column][int(faulty.argmax())]
            raise InputError(
                f"Some values{which} {cause}: see {data.locate(faulty)}. The first is {first}."
            )
    return y


def framed(stream: Stream, y: np.ndarray) -> Stream:
    """The stream with the centre and scale of these values, judged on a few thousand."""
    some = y[:: len(y) // 4096 + 1]
    some = some[~np.isnan(some)]
    if len(some) == 0 or some.min() == some.max():
        some = y[~np.isnan(y)]
    return replace(stream, frame=stream.family.frame(some)) if len(some) else stream


class Observations:
    """Exponential families become rows of statistics; the others give log-densities on demand."""

    def __init__(
        self,
        data: Data,
        streams: Sequence[Stream],
        values: Sequence[np.ndarray],
        covariates: tuple[str, ...],
        design: ModelMatrix | str | None,
    ) -> None:
        self.data, self.streams, self.y = data, tuple(streams), tuple(values)
        self.present = [~np.isnan(y) for y in values]
        self.seen = self.present[0] if len(values) == 1 else np.logical_or.reduce(self.present)
        self.covariates = covariate_table(data, covariates, self.seen) if covariates else None
        self.design = (
            ModelMatrix.learn(design, self.covariates) if isinstance(design, str) else design
        )
        self.general = [s for s, stream in enumerate(streams) if not stream.family.exponential]
        self.spans: dict[int, slice] = {}  # the rows of each exponential stream's statistics
        count = 0
        for s, stream in enumerate(streams):
            if stream.family.exponential:
                width = 1 + len(stream.family.statistics(values[s][:0], stream.frame.centre))
                self.spans[s], count = slice(count, count + width), count + width
        rows = np.empty((count + (len(self.design.names) + 1 if self.design else 0), data.rows))
        self.base: np.ndarray | None = None
        for s, span in self.spans.items():
            self._fill(s, rows[span])
        if self.design:
            rows[count:] = self.design.columns(self.covariates)
        self.statistics, self.engine = count, Engine(data, rows, count)

    def _fill(self, s: int, rows: np.ndarray) -> None:
        family, centre = self.streams[s].family, self.streams[s].frame.centre
        rows[0] = self.present[s]
        for first in range(0, self.data.rows, BLOCK):
            block = slice(first, first + BLOCK)
            y, present = self.y[s][block], self.present[s][block]
            for k, statistic in enumerate(family.statistics(y, centre), start=1):
                rows[k, block] = statistic
            if (base := family.base(y, centre)) is not None:
                self.base = np.zeros(self.data.rows) if self.base is None else self.base
                self.base[block] += np.where(present, base, 0.0)
            if not present.all():
                rows[:, block][:, ~present] = 0.0

    def natural(self, values: Sequence[Values]) -> np.ndarray:
        """(statistics, states, batch)."""
        natural = np.empty((self.statistics, *next(iter(values[0].values())).shape))
        for s, span in self.spans.items():
            stream = self.streams[s]
            natural[span] = stream.family.natural(stream.frame.centre, **values[s])
        return natural

    def extra(self, plan: Plan, values: Sequence[Values]) -> np.ndarray:
        """(states, slots): the log-densities of the streams that are not exponential."""
        if not self.general:
            return NONE
        states = len(next(iter(values[0].values())))
        extra = np.zeros((states, plan.slots // STRIP, STRIP))
        for s, block, y, present, mine in self._blocks(plan, values):
            extra[:, block] += np.where(present, self.streams[s].family.logpdf(y, **mine), 0.0)
        return extra.reshape(states, -1)

    def scores(
        self, plan: Plan, values: Sequence[Values], by_natural: np.ndarray, posterior: np.ndarray
    ) -> list[Values]:
        """The gradient by each stream's linked parameters: their scores under the posterior."""
        scores: list[Values] = [{} for _ in self.streams]
        for s, span in self.spans.items():
            family, centre = self.streams[s].family, self.streams[s].frame.centre
            scores[s] = family.natural_score(by_natural[span], centre, **values[s])
        if not self.general:
            return scores
        weights = posterior.reshape(len(posterior), -1, STRIP)
        for s, block, y, present, mine in self._blocks(plan, values):
            weight = weights[:, block] * present
            for name, score in self.streams[s].family.score(y, **mine).items():
                by_strip = scores[s].setdefault(name, np.empty(weights.shape[:2]))
                by_strip[:, block] = np.einsum("jst,jst->js", weight, score)
        members = np.repeat(plan.stretches[:, MEMBER], self.engine.strips[plan.pieces])
        firsts = np.searchsorted(members, np.arange(by_natural.shape[2]))
        for s in self.general:
            scores[s] = {name: np.add.reduceat(x, firsts, axis=1) for name, x in scores[s].items()}
        return scores

    def _blocks(
        self, plan: Plan, values: Sequence[Values]
    ) -> Iterator[tuple[int, slice, np.ndarray, np.ndarray, Values]]:
        """Strips of data beside their members' values. Work on parameters alone is once a strip."""
        counts = self.engine.strips[plan.pieces]
        strips = ranges(self.engine.first_strip[plan.pieces], counts)
        members = np.repeat(plan.stretches[:, MEMBER], counts)
        for s, (y, present) in self._strips.items():
            for first in range(0, len(strips), BLOCK // STRIP // 2):
                block = slice(first, first + BLOCK // STRIP // 2)
                mine = {name: x[:, members[block], None] for name, x in values[s].items()}
                yield s, block, y[strips[block]], present[strips[block]], mine

    @cached_property
    def _strips(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        slots, size = self.engine.row_slots(), self.engine.first_strip[-1] * STRIP
        strips = {}
        for s in self.general:
            y = np.full(size, np.nan)
            y[slots] = self.y[s]
            present = ~np.isnan(y)
            y[~present] = y[present.argmax()]  # any possible value: it is given no weight
            strips[s] = y.reshape(-1, STRIP), present.reshape(-1, STRIP)
        return strips

    def log_densities(self, values: Sequence[Values], exact: bool) -> np.ndarray:
        """(rows, states) for one member, less the base terms unless `exact`."""
        quick = 0 if exact else self.statistics
        total = self.engine.rows[:quick].T @ self.natural(values)[:quick, :, 0]
        for s in range(len(self.streams)) if exact else self.general:
            with np.errstate(all="ignore"):
                density = self.streams[s].family.logpdf(self.y[s], **values[s])
            total += np.where(self.present[s], density, 0.0).T
        return total
