"""The search for the global maximum of an HMM's likelihood: rounds of starts, until they agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from markovlab.core import thresholds
from markovlab.core.derivatives import positive_definite
from markovlab.core.errors import FitError, InputError, listing
from markovlab.core.interfaces import Fitter, Likelihood, Search, best_of
from markovlab.core.notes import Note
from markovlab.core.optimiser import Objective, Optimum, maximise
from markovlab.core.thresholds import EXCERPT_TOLERANCE, SAME_OPTIMUM, TOLERANCE
from markovlab.hmm.decoding import Decoder
from markovlab.hmm.fitting import degeneracy
from markovlab.hmm.fitting.em import approach
from markovlab.hmm.fitting.first_state import maximise_profile
from markovlab.hmm.fitting.race import race
from markovlab.hmm.fitting.starts import diversify, excerpt, from_partitions
from markovlab.hmm.labelling import coinciding, state_order
from markovlab.hmm.layout import HMMLayout
from markovlab.hmm.observations import Observations
from markovlab.hmm.transitions.structure import is_irreducible

ALONE = np.array([0])  # an excerpt's one individual


class HMMFitter(Fitter):
    def __init__(
        self, likelihood: Likelihood, layout: HMMLayout, observations: Observations
    ) -> None:
        super().__init__(likelihood)
        self.layout, self.observations = layout, observations
        self.round_starts = 4 if layout.states == 1 else 16 * min(layout.states, 4)
        self.resample_starts = 4 * (layout.states - 1)
        self.length = max(likelihood.observed.sum() / (len(likelihood.data.bounds) - 1), 1.0)

    def starts(self, individuals: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        points = from_partitions(self.layout, self.observations, individuals, count, rng)
        return self.layout.interior(points)

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        curvature = self.layout.curvature(theta)
        curvature[:, self.layout.initial.span] /= self.length
        return curvature

    def _optimiser(self, indices: np.ndarray) -> Callable[..., Optimum]:
        """Where passes are dearer than a plain model's, a profile of the first state saves some."""
        layout, observations = self.layout, self.observations
        if layout.initial.size and (observations.wide or observations.design or layout.dwell.law):
            series = np.where(indices >= 0, np.diff(observations.data.first_segment)[indices], 0)
            if series.sum(axis=1).max() <= 1:
                return partial(maximise_profile, layout.initial)
        return maximise

    def _set_out(
        self, objective: Objective, theta: np.ndarray, count: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For jointly normal streams: after some steps of EM, with their full information."""
        layout = self.layout
        with np.errstate(all="ignore"):
            if not layout.emissions.joint:
                return super()._set_out(objective, theta, count)
            theta = approach(objective, layout, theta, count, self.length)
            held, diagonal = layout.chain(theta).shares(self.length), self._diagonal(theta, count)
            return theta, np.linalg.inv(layout.emissions.with_joint(theta, held * count, diagonal))

    def degenerate(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        count = self.likelihood.count(indices)
        return degeneracy.degenerate_states(self.layout, theta, count, self.length).max(axis=(0, 1))

    def on_boundary(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return degeneracy.on_boundary(self.layout, theta, self.likelihood.count(indices))

    def search(
        self, individuals: np.ndarray, rng: np.random.Generator, starts: int | None = None
    ) -> Search:
        self.require_enough(individuals)
        if starts is not None:
            maxima = self._from_each(self.starts(individuals, starts, rng), individuals)
        elif (part := self._excerpt(individuals)) is not None:
            return self._by_trial(part, ALONE, individuals, rng, most=2)
        elif self.layout.dwell.size and self._cost(individuals) >= thresholds.COSTLY_PASS:
            found = self._by_trial(self, individuals, individuals, rng, thresholds.MOST_ROUNDS)
            return self._named(found, individuals, rng)
        else:
            maxima = self._rounds(individuals, rng, TOLERANCE, thresholds.MOST_ROUNDS)
        return self._named(self._best(maxima, individuals), individuals, rng)

    def _named(self, found: Search, individuals: np.ndarray, rng: np.random.Generator) -> Search:
        """States that are scored only in other individuals take their numbers from those."""
        observations, layout = self.observations, self.layout
        if observations.known is None:
            return found
        scored = observations.known.scored
        own = np.intersect1d(scored, observations.state[observations.rows_of(individuals)])
        symmetry, theta = layout.symmetry_given(own.tolist()), found.theta[None]
        everyone = np.arange(self.likelihood.data.individuals)
        if len(own) >= min(len(scored), layout.states - 1) or len(individuals) == len(everyone):
            return found
        reference = self.search(everyone, rng).theta[None]
        order = state_order(layout.emissions, symmetry, theta, reference)
        return replace(found, theta=layout.relabel(theta, order)[0])

    def from_start(self, theta: np.ndarray, individuals: np.ndarray) -> Search:
        """The maximum above one start (d,)."""
        self.require_enough(individuals)
        points, initial = theta[None].copy(), self.layout.initial.span
        # `on_boundary` passes over the initial law, but a search cannot bring it back from there.
        points[:, initial] = self.layout.interior(points)[:, initial]
        if self.on_boundary(points, individuals[None]).any():
            points = np.vstack([points, self.layout.interior(points)])
        elif (part := self._excerpt(individuals)) is not None:
            # Most of the way can be gone on an excerpt, unless it lacks a state that the start has.
            ahead = part.local(points, ALONE[None], tolerance=EXCERPT_TOLERANCE)
            points = np.vstack([points, self.layout.interior(ahead.theta)])
            values = self.likelihood.evaluate(points, np.tile(individuals, (2, 1)))[0]
            better = points[[int(np.isfinite(ahead.value[0]) and values[1] > values[0])]]
            return self._best(self._finish(part, ALONE, better, individuals), individuals)
        return self._best(self._from_each(points, individuals).best_of(len(points)), individuals)

    def require_enough(self, individuals: np.ndarray) -> None:
        """Refuse data that are empty, constant, or fewer than the parameters."""
        size, rows, count = self.layout.size, self.observations.select(individuals), 0
        if size == 0:
            raise InputError("Every parameter of the model is fixed, so there is nothing to fit.")
        for stream, one in zip(self.observations.streams, self.observations.emissions, strict=True):
            subject = f"The stream {stream.column!r}" if stream.prefix else "The series"
            y, seen = one.y[rows], one.present[rows].sum()
            if seen == 0:
                raise InputError(f"{subject} is empty: every value is missing.")
            if (low := np.fmin.reduce(y)) == np.fmax.reduce(y) and seen > 1:
                raise InputError(f"{subject} is constant: every value is {stream.shown(low)}.")
            count += seen
        for span in self.layout.emissions.joint:
            y = np.array([one[rows] for one in self.observations.y[span]])
            if _collinear(y[:, ~np.isnan(y).any(axis=0)]):
                names = listing(x.column for x in self.observations.streams[span])
                raise InputError(f"One of the columns {names} follows exactly from the others.")
        if count < max(size, 2):
            raise InputError(
                f"There are fewer values ({count}) than the model has parameters ({size})."
            )

    # Rounds of starts.

    def _rounds(
        self, individuals: np.ndarray, rng: np.random.Generator, tolerance: float, most: int
    ) -> Optimum:
        """Every start's maximum, once many agree or further rounds find nothing better."""
        count, same = self.round_starts, max(SAME_OPTIMUM, 50 * tolerance)
        cost = self._cost(individuals)
        run = partial(
            race,
            partial(self._from_each, individuals=individuals, tolerance=tolerance),
            costly=cost >= thresholds.COSTLY_PASS,
            # BFGS must learn how the slopes depend on one another before its values rank starts.
            delay=int(self.layout.emissions.slopes.sum()) * self.layout.states,
        )
        maxima, followed = run(self.starts(individuals, count, rng), -np.inf)
        rugged = self.layout.states > 2 and cost < thresholds.CHEAP_PASS
        idle = -1 if rugged else 0  # rounds that found nothing better; -1 asks for one more
        for _ in range(most - 1):
            top = maxima.value.max()
            agreement = np.sum(maxima.value > top - same) / followed
            if idle >= 0 and agreement >= thresholds.AGREEMENT_BY_IDLE_ROUNDS[idle]:
                break
            best = maxima.theta[maxima.value.argmax()] if np.isfinite(top) else None
            noise = self._noise(maxima.value) if self.is_brief else 0.0
            fresh = self.starts(individuals, count * (3 if rugged and not noise else 1), rng)
            more, ended = run(diversify(self.layout, fresh, best, rng), top + noise)
            if noise and more.value.max() < top + noise:
                return maxima
            idle = min(idle, 0) if more.value.max() > top + same else idle + 1
            maxima, followed = Optimum.join([maxima, more]), followed + ended
        return maxima

    def _noise(self, values: np.ndarray) -> float:
        """The gain that is not worth a search: none, unless a state is there to spare.

        Such a state fits chance patterns, so the maxima are countless and about equally high.
        Only a state that the data do hold would gain more than its parameters cost by AIC.
        """
        states = self.layout.states
        price = self.layout.size / states + states - 1
        near = np.sort(values[values > values.max() - price])
        distinct = 1 + (np.diff(near) > thresholds.DISTINCT_OPTIMUM).sum()
        return price * (distinct >= thresholds.PLATEAU)

    def _from_each(self, points: np.ndarray, individuals: np.ndarray, **options: Any) -> Optimum:
        return self._maximise(points, np.tile(individuals, (len(points), 1)), **options)

    def _cost(self, individuals: np.ndarray) -> int:
        """The work of one pass: rows times states; more for dwell laws or NumPy's densities."""
        slowness = 6 if self.observations.general or self.layout.dwell.law else 1
        return int(self.likelihood.count(individuals)) * self.layout.states * slowness

    # Long data, and long stays.

    def _excerpt(self, individuals: np.ndarray) -> HMMFitter | None:
        if self.likelihood.count(individuals) < 4 * thresholds.EXCERPT_ROWS:
            return None
        if self.layout.initial.fixed is not None:  # it does not hold at the start of a window
            return None
        if self.observations.known or not is_irreducible(self.layout.spec.allowed):
            return None  # windows would miss the few scored rows, or the moves that are made once
        part = self.likelihood.with_data(excerpt(self.observations, individuals))
        return cast(HMMFitter, part.fitter)

    def _by_trial(
        self,
        part: HMMFitter,
        tried: np.ndarray,
        individuals: np.ndarray,
        rng: np.random.Generator,
        most: int,
    ) -> Search:
        """Starts race on the `tried` individuals of a `part` of the data, with coarse dwell laws.

        The best few distinct maxima go on to the whole likelihood.
        """
        whole, part = part is self, cast(HMMFitter, part.likelihood.coarse.fitter)
        part = part.brief if self.is_brief else part
        maxima = part._rounds(tried, rng, EXCERPT_TOLERANCE, most)
        order = np.argsort(-maxima.value, kind="stable")
        ranked = maxima[order[np.isfinite(maxima.value[order]) & maxima.converged[order]]]
        # Where most starts degenerate on all the data, the verdict needs to see them all.
        doubtful = whole and 2 * np.isinf(maxima.value).sum() > len(maxima.value)
        if len(ranked.value) == 0 or doubtful:
            return self._best(self._rounds(individuals, rng, TOLERANCE, most=1), individuals)
        distinct = np.diff(ranked.value, prepend=np.inf) < -thresholds.DISTINCT_OPTIMUM
        close = ranked.value > ranked.value[0] - thresholds.EXCERPT_MARGIN
        finalists = ranked.theta[distinct & close][: thresholds.FINALISTS]
        final = self._finish(part, tried, self.layout.interior(finalists), individuals)
        found = self._best(final, individuals)
        winners = np.flatnonzero(final.value > found.loglik - SAME_OPTIMUM)
        agreeing = int(np.isin(distinct.cumsum() - 1, winners).sum())
        return replace(found, starts=len(maxima.value), agreeing=agreeing)

    def _finish(
        self, part: HMMFitter, tried: np.ndarray, theta: np.ndarray, individuals: np.ndarray
    ) -> Optimum:
        """Maximise on all the data, with a first Hessian scaled up from the trial's."""
        growth = self.likelihood.count(individuals) / part.likelihood.count(tried)
        information = part.likelihood.information(theta, np.tile(tried, (len(theta), 1)))
        # The windows say nothing of how the series begin.
        initial = self.layout.initial.span
        information[:, initial], information[:, :, initial] = 0.0, 0.0
        inverse = np.linalg.inv(growth * positive_definite(np.nan_to_num(information), 0.1))
        places = np.arange(self.layout.size)[initial]
        rough = self.curvature(theta)[:, initial] * self.likelihood.count(individuals)
        inverse[:, places, places] = 1 / (rough + 1)
        return self._from_each(
            theta, individuals, inverse_hessian=inverse, tolerance=10 * TOLERANCE
        )

    # The verdict.

    def _best(self, maxima: Optimum, individuals: np.ndarray) -> Search:
        """The best proper maximum. Raises `FitError` if there is none worth the name."""
        discarded = int(np.isinf(maxima.value).sum())
        if 2 * discarded <= len(maxima.value):
            return self._without_forbidden(best_of(maxima), individuals)
        cause = self._why_degenerate(maxima.theta, individuals)
        if discarded < len(maxima.value):
            # Where most starts degenerate, what is left can be a fit with a state to spare.
            found = best_of(maxima)
            shares = self.layout.chain(found.theta[None]).shares(self.length)
            spare = shares.min() * self.likelihood.count(individuals) < thresholds.SPARE_STATE
            if not spare and len(coinciding(self.layout.emissions, found.theta)) == 0:
                text = f"{discarded} starts were discarded, because {cause}."
                found = replace(found, notes=(Note("degenerate_starts", text),))
                return self._without_forbidden(found, individuals)
        raise FitError(
            f"The likelihood has no proper maximum: {cause}. Use fewer states, share or fix "
            "the spread, or treat that value as missing."
        )

    def _without_forbidden(self, found: Search, individuals: np.ndarray) -> Search:
        """A pass gives a forbidden move the probability exp(-100). Refuse data that pay that."""
        layout, data, theta = self.layout, self.likelihood.data, found.theta[None]
        if not layout.spec.forbidden:
            return found
        path = Decoder(
            self.observations, layout.chain(theta), layout.emissions.values(theta)
        ).path()
        made, rows = np.zeros(data.rows, dtype=bool), self.observations.rows_of(individuals)
        made[rows] = ~layout.spec.allowed[path[rows - 1], path[rows]]
        made[data.bounds[:-1]] = False
        if made.any():
            i, j = path[made.argmax() - 1 :][:2] + 1
            raise FitError(
                f"The data leave no doubt of a forbidden move, from state {i} to {j}: see "
                f"{data.locate(made)}. Allow it, or start a new `segment` there."
            )
        return found

    def _why_degenerate(self, theta: np.ndarray, individuals: np.ndarray) -> str:
        count, observations = self.likelihood.count(individuals), self.observations
        found = np.argwhere(degeneracy.degenerate_states(self.layout, theta, count, self.length))
        if len(found) == 0:
            return "it is zero, or cannot be computed, at the start"
        s, state, member = found[0]
        values = {k: x[state, member] for k, x in self.layout.emissions.values(theta)[s].items()}
        y = observations.y[s][observations.select(individuals)]
        return degeneracy.describe_collapse(observations.streams[s], y, values)


def _collinear(y: np.ndarray) -> bool:
    """Of complete rows (columns, rows), if there are enough to tell."""
    if y.shape[1] <= 2 * len(y) or not np.ptp(y, axis=1).all():
        return False
    return bool(np.linalg.eigvalsh(np.corrcoef(y))[0] < thresholds.SINGULAR_CORRELATION)
