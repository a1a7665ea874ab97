"""A stream's log-densities on its rows, in the form that the recursions read, and their scores."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from markovlab.core.links import LOCATION
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.emissions.values import StreamValues
from markovlab.hmm.engine.passes import STRIP, Densities, Engine, Pass, Plan
from markovlab.hmm.families.base import Values
from markovlab.hmm.families.categories import Bernoulli
from markovlab.hmm.families.multivariate import Component
from markovlab.hmm.families.zero_mass import ZERO_MASS, ZeroMass

CHUNK = 2**14  # rows of NumPy work at a time, so that its temporary arrays stay in the cache


def emission_for(
    stream: Stream, y: np.ndarray, columns: Values, engine: Engine, given: Values
) -> "Emission":
    """The quickest kind that serves. `columns` are those of each formula, (terms, rows)."""
    family, steady = stream.family, all(map(engine.is_steady, columns.values()))
    if isinstance(family, Component):  # it only holds the column, for `JointNormal`
        kind, steady = Emission, False
    elif steady and family.exponential:
        kind = ExponentialEmission
    elif isinstance(family, ZeroMass) and (family.exponential or family.inner.kernel):
        kind = HurdleEmission
    else:
        kind = RegressionEmission if family.kernel else Emission
    return kind(stream, y, columns, engine, steady, given)


class Emission:
    """One stream with its observations `y`.

    This serves any family: NumPy computes the log-density of every row, state and member. Where
    the formulas' columns are `steady`, each task of a pass has one value of each parameter.
    """

    general = True  # a pass needs `extra`, and must keep its posterior
    base: np.ndarray | None = None  # (rows,): a part that no parameter enters, left out of a pass

    def __init__(
        self,
        stream: Stream,
        y: np.ndarray,
        columns: Values,
        engine: Engine,
        steady: bool,
        given: Values,
    ) -> None:
        self.family, self.centre, self.engine = stream.family, stream.frame.centre, engine
        self.stream, self.y, self.present, self.columns = stream, y, ~np.isnan(y), columns
        self.steady, self.given = steady and bool(columns), given
        engine.by_task |= self.steady
        self._reserve()

    def by_row(self, values: Values) -> np.ndarray:
        """(rows, states): the log-densities themselves, for values (states, 1 or rows)."""
        with np.errstate(all="ignore"):
            return np.where(self.present, self.family.logpdf(self.y, **values), 0.0).T

    def log_density(self, values: StreamValues, plan: Plan, into: Densities) -> None:
        """Add this stream's part to the densities of a pass."""
        self._add(self._for_pass(values, plan), plan, into)

    def pullback(self, values: StreamValues, plan: Plan, found: Pass) -> Values:
        """The gradient by the linked parameters; for one with a formula, by its table."""
        scores = self._scores(self._for_pass(values, plan), plan, found)
        if plan.owner is None:
            return scores
        for name, x in self.columns.items() if self.steady else ():
            scores[name] = x[:, None, plan.starts] * scores[name]
        return {name: plan.totals(x) for name, x in scores.items()}

    def _for_pass(self, values: StreamValues, plan: Plan) -> StreamValues:
        """With a column for each member of the pass, which may be each task."""
        if (owner := plan.owner) is None:
            return values
        if not self.steady:
            return values.each(lambda x: x[..., owner])
        columns = {name: x[:, plan.starts] for name, x in self.columns.items()}
        return StreamValues(self.stream, values.along(owner, columns))

    # What each kind of emission does in its own way.

    def _reserve(self) -> None:
        """Ask the engine for rows."""

    def write(self) -> None:
        """Fill those rows, once the engine has made room for all the streams."""

    def _add(self, values: StreamValues, plan: Plan, into: Densities) -> None:
        extra = into.extra.reshape(len(into.extra), -1, STRIP)
        for chunk, y, present, own, _ in self._chunks(values, *self.engine.strips_of(plan)):
            extra[:, chunk] += np.where(present, self.family.logpdf(y, **own), 0.0)

    def _scores(self, values: StreamValues, plan: Plan, found: Pass) -> Values:
        """The scores under the posterior."""
        posterior = found.posterior.reshape(len(found.posterior), -1, STRIP)
        strips, members = self.engine.strips_of(plan)
        parts: dict[str, list[np.ndarray]] = {}
        for chunk, y, present, own, columns in self._chunks(values, strips, members):
            weight = posterior[:, chunk] * present
            for name, score in self.family.score(y, **own).items():
                parts.setdefault(name, []).append(
                    np.einsum("jst,cst->cjs", weight * score, columns[name])
                    if name in columns
                    else np.einsum("jst,jst->js", weight, score)
                )
        firsts = np.searchsorted(members, np.arange(plan.members))
        return {k: np.add.reduceat(np.concatenate(x, -1), firsts, -1) for k, x in parts.items()}

    def _chunks(
        self, values: StreamValues, strips: np.ndarray, members: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, Values, Values]]:
        """Strips of data beside their members' values. Work on parameters alone is once a strip."""
        (y, present, columns, given), size = self._in_strips, CHUNK // STRIP // 2
        for first in range(0, len(strips), size):
            chunk = slice(first, first + size)
            own = {name: x[:, strips[chunk]] for name, x in columns.items()}
            at = values.along(members[chunk, None], own)
            at |= {name: x[strips[chunk]] for name, x in given.items()}
            yield chunk, y[strips[chunk]], present[strips[chunk]], at, own

    @cached_property
    def _in_strips(self) -> tuple[np.ndarray, np.ndarray, Values, Values]:
        def laid(x: np.ndarray, padding: float) -> np.ndarray:
            slots = np.full((*x.shape[:-1], self.engine.first_strip[-1] * STRIP), padding)
            slots[..., self.engine.row_slots()] = x
            return slots.reshape(*x.shape[:-1], -1, STRIP)

        y = laid(self.y, np.nan)
        present = ~np.isnan(y)
        y[~present] = y.flat[present.argmax()]  # any possible value: it is given no weight
        columns = {} if self.steady else {k: laid(x, 0.0) for k, x in self.columns.items()}
        return y, present, columns, {k: laid(x, 0.0) for k, x in self.given.items()}


class ExponentialEmission(Emission):
    """The log-density is `natural . statistics + base`, so the recursions compute it themselves."""

    general = False

    def _reserve(self) -> None:
        none = {name: x[:0] for name, x in self.given.items()}
        count = len(self.family.statistics(np.empty(0), self.centre, **none))
        self.span = self.engine.add_statistics(1 + count)  # with the constant

    def write(self) -> None:
        """A missing value has zeros."""
        y, rows = self.y, self.engine.statistics[self.span]
        rows[0] = self.present
        for first in range(0, len(y), CHUNK):
            chunk = slice(first, first + CHUNK)
            present, given = self.present[chunk], {k: x[chunk] for k, x in self.given.items()}
            statistics = self.family.statistics(y[chunk], self.centre, **given)
            for k, statistic in enumerate(statistics, start=1):
                rows[k, chunk] = statistic
            if (base := self.family.base(y[chunk], self.centre, **given)) is not None:
                self.base = np.empty(len(y)) if self.base is None else self.base
                self.base[chunk] = np.where(present, base, 0.0)
            if not present.all():
                rows[:, chunk][:, ~present] = 0.0

    def _add(self, values: StreamValues, plan: Plan, into: Densities) -> None:
        into.natural[self.span] = self.family.natural(self.centre, **values)

    def _scores(self, values: StreamValues, plan: Plan, found: Pass) -> Values:
        return self.family.natural_score(found.by_natural[self.span], self.centre, **values)


class RegressionEmission(Emission):
    """A family for which the engine has a kernel. Its parameters may change by row."""

    general = False

    def _reserve(self) -> None:
        family, self.spans = self.family, dict[str, slice]()
        self.origin = self.centre if family.parameters[0].link is LOCATION else 0.0
        self.changing = {} if self.steady else self.columns
        names = [parameter.name for parameter in family.parameters]
        # Each regression's kernel and parameters, and how many of the responses it reads.
        regressions = [(family.kernel, names, len(family.responses(np.empty(0))[0]))]
        if family.kernel == "level":
            regressions = [("level", [name], 1) for name in names[:-1]]
            regressions.append(("last level", names[-1:], 1))
        elif family.kernel == "student":
            regressions = [("df", names[2:], 0), ("student", names[:2], 1)]
        self.inputs = []
        for kernel, own, count in regressions:
            terms = [len(self.changing[name]) if name in self.changing else 1 for name in own]
            spans, inputs = self.engine.add_regression(kernel, count, terms)
            self.spans |= zip(own, spans, strict=True)
            self.inputs.append((inputs, count, [name for name in own if name in self.changing]))

    def write(self) -> None:
        present, (responses, base) = self.present, self.family.responses(self.y - self.origin)
        for inputs, count, names in self.inputs:
            own, responses = responses[:count], responses[count:]
            columns = [x for name in names for x in self.columns[name][1:]]
            for row, x in zip(self.engine.inputs[inputs], [present, *own, *columns], strict=True):
                row[:] = np.where(present, x, 0.0)
        self.base = None if base is None else np.where(present, base, 0.0)

    def _add(self, values: StreamValues, plan: Plan, into: Densities) -> None:
        own = into.natural[len(self.engine.statistics) :]
        for name, table in (self.family.to_linked(values) | values.tables).items():
            own[self.spans[name]] = table
        own[self.spans[self.family.parameters[0].name].start] -= self.origin

    def _scores(self, values: StreamValues, plan: Plan, found: Pass) -> Values:
        own = found.by_natural[len(self.engine.statistics) :]
        return {k: own[x if k in self.changing else x.start] for k, x in self.spans.items()}


class HurdleEmission(Emission):
    """A mass at zero and the positive values as two emissions, each of its quickest kind."""

    def _reserve(self) -> None:
        assert isinstance(self.family, ZeroMass)
        y, inner = self.y, self.family.inner
        halves = [
            (Bernoulli(), np.where(self.present, y == 0, np.nan), {"probability": ZERO_MASS.name}),
            (inner, np.where(y > 0, y, np.nan), {p.name: p.name for p in inner.parameters}),
        ]
        self.halves = []  # each with the stream's names for its parameters
        for family, own, names in halves:
            stream, columns = replace(self.stream, family=family), _renamed(self.columns, names)
            self.halves.append((emission_for(stream, own, columns, self.engine, {}), names))
        self.general = any(half.general for half, _ in self.halves)

    def write(self) -> None:
        for half, _ in self.halves:
            half.write()
        self.base = self.halves[1][0].base

    def log_density(self, values: StreamValues, plan: Plan, into: Densities) -> None:
        for half, _, own in self._split(values):
            half.log_density(own, plan, into)

    def pullback(self, values: StreamValues, plan: Plan, found: Pass) -> Values:
        return {
            names[name]: score
            for half, names, own in self._split(values)
            for name, score in half.pullback(own, plan, found).items()
        }

    def _split(self, x: StreamValues) -> Iterator[tuple[Emission, dict[str, str], StreamValues]]:
        for half, names in self.halves:
            yield (
                half,
                names,
                StreamValues(half.stream, _renamed(x, names), _renamed(x.tables, names)),
            )


def _renamed(arrays: Values, names: dict[str, str]) -> Values:
    return {new: arrays[old] for new, old in names.items() if old in arrays}
