"""A stream's log-densities on its rows, in the form that the recursions read, and their scores."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.engine.passes import STRIP, Densities, Engine, Pass, Plan
from markovlab.hmm.families.base import Values

CHUNK = 2**14  # rows of NumPy work at a time, so that its temporary arrays stay in the cache


class Emission:
    """One stream with its observations `y`. The parameters' `values` are (states, batch).

    This serves any family: NumPy computes the log-density of every row, state and member.
    """

    base: np.ndarray | None = None  # (rows,): a part that no parameter enters, left out of a pass

    def __init__(self, stream: Stream, y: np.ndarray, engine: Engine) -> None:
        self.family, self.centre, self.engine = stream.family, stream.frame.centre, engine
        self.y, self.present = y, ~np.isnan(y)

    def by_row(self, values: Values) -> np.ndarray:
        """(rows, states): the log-densities themselves, for values (states, 1 or rows)."""
        with np.errstate(all="ignore"):
            return np.where(self.present, self.family.logpdf(self.y, **values), 0.0).T

    def log_density(self, values: Values, plan: Plan, into: Densities) -> None:
        """Add this stream's part to the densities of a pass."""
        extra = into.extra.reshape(len(into.extra), -1, STRIP)
        for chunk, y, present, own in self._chunks(values, *self.engine.strips_of(plan)):
            extra[:, chunk] += np.where(present, self.family.logpdf(y, **own), 0.0)

    def pullback(self, values: Values, plan: Plan, found: Pass) -> Values:
        """The gradient by the linked parameters: their scores under the posterior."""
        posterior = found.posterior.reshape(len(found.posterior), -1, STRIP)
        strips, members = self.engine.strips_of(plan)
        scores: Values = {}
        for chunk, y, present, own in self._chunks(values, strips, members):
            weight = posterior[:, chunk] * present
            for name, score in self.family.score(y, **own).items():
                by_strip = scores.setdefault(name, np.empty(posterior.shape[:2]))
                by_strip[:, chunk] = np.einsum("jst,jst->js", weight, score)
        firsts = np.searchsorted(members, np.arange(len(found.loglik)))
        return {name: np.add.reduceat(x, firsts, axis=1) for name, x in scores.items()}

    def _chunks(
        self, values: Values, strips: np.ndarray, members: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, Values]]:
        """Strips of data beside their members' values. Work on parameters alone is once a strip."""
        (y, present), size = self._in_strips, CHUNK // STRIP // 2
        for first in range(0, len(strips), size):
            chunk = slice(first, first + size)
            own = {name: x[:, members[chunk], None] for name, x in values.items()}
            yield chunk, y[strips[chunk]], present[strips[chunk]], own

    @cached_property
    def _in_strips(self) -> tuple[np.ndarray, np.ndarray]:
        y = np.full(self.engine.first_strip[-1] * STRIP, np.nan)
        y[self.engine.row_slots()] = self.y
        present = ~np.isnan(y)
        y[~present] = y[present.argmax()]  # any possible value: it is given no weight
        return y.reshape(-1, STRIP), present.reshape(-1, STRIP)


class ExponentialEmission(Emission):
    """The log-density is `natural . statistics + base`, so the recursions compute it themselves."""

    def __init__(self, stream: Stream, y: np.ndarray, engine: Engine, span: slice) -> None:
        """Write the statistics into `engine.rows[span]`. A missing value has zeros."""
        super().__init__(stream, y, engine)
        self.span, rows = span, engine.rows[span]
        rows[0] = self.present
        for first in range(0, len(y), CHUNK):
            chunk = slice(first, first + CHUNK)
            present = self.present[chunk]
            for k, statistic in enumerate(self.family.statistics(y[chunk], self.centre), start=1):
                rows[k, chunk] = statistic
            if (base := self.family.base(y[chunk], self.centre)) is not None:
                self.base = np.empty(len(y)) if self.base is None else self.base
                self.base[chunk] = np.where(present, base, 0.0)
            if not present.all():
                rows[:, chunk][:, ~present] = 0.0

    @staticmethod
    def width(stream: Stream) -> int:
        """How many rows of statistics a stream takes, with the constant."""
        if not stream.family.exponential:
            return 0
        return 1 + len(stream.family.statistics(np.empty(0), stream.frame.centre))

    def log_density(self, values: Values, plan: Plan, into: Densities) -> None:
        into.natural[self.span] = self.family.natural(self.centre, **values)

    def pullback(self, values: Values, plan: Plan, found: Pass) -> Values:
        return self.family.natural_score(found.by_natural[self.span], self.centre, **values)
