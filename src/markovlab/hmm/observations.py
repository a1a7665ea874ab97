"""The data of an HMM, checked and put in the form that the recursions read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.covariates import has_lags, sources_of, table_of
from markovlab.core.data import Data, ranges
from markovlab.core.expressions import Source
from markovlab.core.formulas import ModelMatrix
from markovlab.hmm.emissions.densities import ExponentialEmission, emission_for
from markovlab.hmm.emissions.joint import JointNormal, spans_of
from markovlab.hmm.emissions.stream import Stream, formulas_of, with_covariates
from markovlab.hmm.emissions.values import StreamValues
from markovlab.hmm.engine.passes import NONE, Densities, Engine, Pass, Plan
from markovlab.hmm.engine.paths import RowDensities
from markovlab.hmm.engine.stays import run_with_stays
from markovlab.hmm.families.base import Values
from markovlab.hmm.families.multivariate import Component
from markovlab.hmm.known import Known, KnownStates
from markovlab.hmm.transitions.constant import HiddenChain


class Observations:
    """Streams and covariates, which serve a model with any number of states.

    `design` is the transitions' columns, or the formula to learn them from. Each stream takes the
    centre and scale of these data, unless it is to `keep_frames` so that theta keeps its meaning.
    """

    def __init__(
        self,
        data: Data,
        streams: Sequence[Stream],
        design: ModelMatrix | str | None,
        known: Known | None = None,
        keep_frames: bool = False,
    ) -> None:
        self.y = [stream.encode(data) for stream in streams]
        self.recorded = [~np.isnan(y) for y in self.y]
        formula = design.text if isinstance(design, ModelMatrix) else design
        self.data = data = with_covariates(data, streams, formula)
        self.sources = sources_of([text for text, _ in formulas_of(streams, formula)])
        table = table_of(data, self.sources) if self.sources else None
        scored = list(self.recorded)
        for s, stream in enumerate(streams):
            if own := sources_of(list(stream.formulas.values())):
                scored[s] = scored[s] & has_lags(data.columns, own)
                self.y[s] = np.where(scored[s], self.y[s], np.nan)
        streams = [stream.learnt(table) for stream in streams]
        self.streams = tuple(streams if keep_frames else map(Stream.framed, streams, self.y))
        self.seen = reduce(np.logical_or, scored)
        self.known, self.state = known, known.encode(data) if known else np.empty(0, dtype=int)
        if known:
            self.seen = self.seen | (self.state >= 0)
        self.design = ModelMatrix.learn(design, table) if isinstance(design, str) else design

        # Whether a row holds much more than a plain model's few statistics.
        self.wide = bool(spans_of(streams)) or any(stream.designs for stream in streams)
        engine = self.engine = Engine(data, self.wide)
        self.emissions = [
            emission_for(stream, y, stream.columns(table), engine, stream.given(table))
            for stream, y in zip(self.streams, self.y, strict=True)
        ]
        # The parts of the log-density, each with the place of the streams whose values it takes.
        self.terms: list[tuple[Any, Any]] = [
            (one, s)
            for s, one in enumerate(self.emissions)
            if not isinstance(one.family, Component)
        ]
        self.terms += [(JointNormal(self.emissions[x], engine), x) for x in spans_of(streams)]
        if known:
            self.terms.append((KnownStates(self.state, known.states, engine), slice(0)))
        self.columns = self.design.columns(table) if self.design else np.empty((0, data.rows))
        self.steady = self.design is not None and engine.is_steady(self.columns)
        engine.by_task |= self.steady
        engine.allocate(self.columns[: 0 if self.steady else None])
        for term, _ in self.terms:
            term.write()
        self.general = any(term.general for term, _ in self.terms)

    def with_data(self, data: Data) -> "Observations":
        """Other data, for the same meaning of theta."""
        return Observations(data, self.streams, self.design, self.known, keep_frames=True)

    def completed(self, data: Data) -> Data:
        """Other data, with all that the formulas read."""
        return with_covariates(data, self.streams, self.design.text if self.design else None)

    @cached_property
    def covariates(self) -> pd.DataFrame | None:
        """All that the formulas read, with the columns that lags and elapsed times are made of."""
        streams = {stream.column for stream in self.streams}
        given = {Source(x.column) for x in self.sources if x.column not in streams}
        return table_of(self.data, sorted({*given, *self.sources})) if self.sources else None

    @property
    def base(self) -> np.ndarray | None:
        """(rows,): the part of the log-density that no parameter enters, if there is any."""
        parts = [term.base for term, _ in self.terms if term.base is not None]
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

    def blank(self, individuals: np.ndarray) -> Data:
        """Their series and covariates, without their names, their streams, or lags of those."""
        streams = {stream.column for stream in self.streams}
        drawn = streams | {x.key for x in self.sources if x.column in streams}
        kept = {name: x for name, x in self.data.columns.items() if name not in drawn}
        unnamed = replace(self.data, columns=kept, ids=None, blocks=None, index=None, position=None)
        return unnamed.take(individuals)

    def run(
        self,
        chain: HiddenChain,
        values: Sequence[StreamValues],
        plan: Plan,
        gradient: bool = True,
        smooth: bool = False,
    ) -> Pass:
        """A pass. What concerns the emissions is by member of the plan, for their `pullback`."""
        states = len(chain.matrices)
        extra = np.zeros((states, plan.slots)) if self.general else NONE
        densities = Densities(np.empty((self.engine.natural, states, plan.members)), extra)
        for term, own in self.terms:
            term.log_density(values[own], plan, densities)
        owner = plan.owner
        run: Callable[..., Pass] = self.engine.run
        if dwell := chain.dwell:
            each = slice(None) if owner is None else owner
            run = partial(
                run_with_stays, self.engine, factors=dwell.factors[each], ages=dwell.ages[each]
            )
        if owner is None:
            return run(plan, densities, chain.moves, chain.initial, gradient, smooth)
        columns = self.columns[:, plan.starts]
        moves = chain.held(owner, columns).moves if self.steady else chain.moves.take(owner, axis=3)
        initial = None if chain.initial is None else chain.initial[:, owner]
        found = run(plan, densities, moves, initial, gradient, smooth)
        return found._replace(
            loglik=plan.totals(found.loglik),
            by_odds=plan.totals(found.by_odds * columns if self.steady else found.by_odds),
            begun=plan.totals(found.begun) if found.begun.size else NONE,
            by_factors=plan.totals(found.by_factors) if found.by_factors.size else NONE,
        )

    def pullback(self, values: Sequence[StreamValues], plan: Plan, found: Pass) -> list[Values]:
        """For each stream, the gradient of a pass by its linked parameters."""
        scores = [Values() for _ in values]
        for term, own in self.terms:
            scores[own] = term.pullback(values[own], plan, found)
        return scores

    def along(self, values: Sequence[StreamValues], member: np.ndarray | slice) -> list[Values]:
        """Each stream's values as (states, 1 or rows), given the member that each row follows."""
        pairs = zip(values, self.emissions, strict=True)
        return [
            x.along(member, one.columns) | {k: y[None] for k, y in one.given.items()}
            for x, one in pairs
        ]

    def by_row(self, values: Sequence[Values], exact: bool) -> RowDensities:
        """The log-densities, for values as `along` gives them.

        Unless `exact`, they may lack the base, and all rows must follow one member.
        """
        statistics = self.engine.statistics[: 0 if exact else None]
        natural = np.zeros((len(statistics), len(next(iter(values[0].values()))), 1))
        others = []
        for term, own in self.terms:
            if isinstance(term, ExponentialEmission) and not (exact or term.columns or term.given):
                natural[term.span] = term.family.natural(term.centre, **values[own])
            else:
                others.append((term, values[own]))
        extra = np.zeros((self.data.rows if others else 0, natural.shape[1]))
        for term, own in others:
            extra += term.by_row(own)
        return RowDensities(statistics, natural[:, :, 0], extra)
