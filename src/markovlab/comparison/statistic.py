"""The statistic: fit freely, fit under the hypothesis, take twice the difference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.core.derivatives import positive
from markovlab.core.optimiser import Optimum

Climb = Callable[[np.ndarray, np.ndarray, float], Optimum]  # points, their members, a tolerance

RESAMPLE_TOLERANCE = 1e-7
ROUGH = 1e4  # times the tolerance
AGREE = 0.03  # in log-likelihood, between rough climbs
SWAPPED = 1e8  # the handicap of a restricted fit that has renumbered a sample's states
RESERVE = 4  # times as many starts again, for the members whose first ones disagree


@dataclass(frozen=True)
class Effort:
    """Where the fits of a batch start. All thetas are joint."""

    seed: np.ndarray  # (1 or batch, total d): the truth, or the fit that the data were drawn from
    information: np.ndarray | None  # (total d, total d) near the seed
    starts: np.ndarray  # (count, total d), for a search; the rest wait in reserve
    first: int  # how many of the starts every member gets
    tolerance: float = RESAMPLE_TOLERANCE

    @classmethod
    def around(
        cls, samples: Samples, seed: np.ndarray, rng: np.random.Generator, first: int | None = None
    ) -> Effort:
        """Starts for data sets like those of `samples`."""
        usual = max(likelihood.resample_searches for likelihood in samples.likelihoods)
        seed = samples.inside(seed)
        # The starts must not depend on who is in which sample, or a permutation test is not exact.
        if samples.shared:
            pool = samples.likelihoods[0].starts(
                samples.pooled()[0], (1 + RESERVE) * usual or 1, rng
            )
            starts = np.tile(pool, len(samples))
        else:
            pairs = zip(samples.likelihoods, samples.units, strict=True)
            starts = np.hstack([k.starts(u[0], (1 + RESERVE) * usual or 1, rng) for k, u in pairs])
        closed = all(likelihood.closed_form for likelihood in samples.likelihoods)
        information = None if closed else _typical_information(samples, seed)
        return cls(
            seed,
            information,
            starts[: (1 + RESERVE) * usual],
            usual if first is None else min(first, usual),
        )

    def seeds(self, members: np.ndarray) -> np.ndarray:
        return self.seed[members if len(self.seed) > 1 else 0 * members]


def _typical_information(samples: Samples, seed: np.ndarray) -> np.ndarray:
    """The mean over a few members. As a first metric it makes a climb from the seed short."""
    some = samples.take(np.arange(min(samples.batch, 16)))
    theta = np.broadcast_to(seed[:16], (some.batch, seed.shape[1]))
    information = np.zeros((seed.shape[1], seed.shape[1]))
    for span, (likelihood, mine, units) in zip(some.spans, some.each(theta), strict=True):
        mean = np.nan_to_num(likelihood.information(mine, units)).mean(axis=0)
        information[span, span] = positive(mean, 0.5)
    return information


@dataclass
class Ratio:
    """The fits of a batch. A member that failed has the statistic NaN."""

    free: list[Optimum]  # for each sample
    restricted: Optimum  # joint
    repaired: np.ndarray  # (batch,): the restricted fit beat a free one, which was then restarted
    tolerance: float

    @property
    def theta(self) -> np.ndarray:
        return np.hstack([fit.theta for fit in self.free])

    @property
    def converged(self) -> np.ndarray:
        return np.all([fit.converged for fit in (*self.free, self.restricted)], axis=0)

    @property
    def statistic(self) -> np.ndarray:
        free = np.sum([fit.value for fit in self.free], axis=0)
        with np.errstate(invalid="ignore"):
            twice = 2 * (free - self.restricted.value)
            # Only what the optimiser cannot resolve is called zero. Anything lower is a failure.
            noise = 10 * self.tolerance + 1e-13 * np.abs(free)
            twice = np.where(np.abs(twice) < noise, 0.0, twice)
        return np.where((twice >= 0) & np.isfinite(twice), twice, np.nan)

    @property
    def settled(self) -> np.ndarray:
        """The statistic, with NaN also where a fit did not converge."""
        return np.where(self.converged, self.statistic, np.nan)


def likelihood_ratio(samples: Samples, hypothesis: Hypothesis, effort: Effort) -> Ratio:
    """Theorem 1's statistic for every member of a batch."""
    free = match(samples, fit_freely(samples, effort))
    restricted = fit_restricted(samples, hypothesis, free, effort)
    return repair(samples, free, restricted, effort)


def fit_freely(samples: Samples, effort: Effort) -> list[Optimum]:
    return [_fit_sample(samples, j, effort) for j in range(len(samples))]


def _fit_sample(samples: Samples, j: int, effort: Effort) -> Optimum:
    likelihood, units, span = samples.likelihoods[j], samples.units[j], samples.spans[j]
    known = effort.information
    best = likelihood.climb(
        effort.seeds(np.arange(samples.batch))[:, span],
        units,
        metric=None if known is None else lambda: np.linalg.inv(known[span, span]),
        tolerance=effort.tolerance,
    )

    def climb(points: np.ndarray, members: np.ndarray, tolerance: float) -> Optimum:
        return likelihood.climb(points, units[members], tolerance=tolerance)

    _search(best, climb, effort.starts[:, span], effort)
    return best


def match(samples: Samples, free: Sequence[Optimum]) -> list[Optimum]:
    thetas = samples.split(samples.match(np.hstack([fit.theta for fit in free])))
    return [replace(fit, theta=theta) for fit, theta in zip(free, thetas, strict=True)]


def fit_restricted(
    samples: Samples, hypothesis: Hypothesis, free: Sequence[Optimum], effort: Effort
) -> Optimum:
    """The best restricted fit that keeps each sample's states as they are in its free fit.

    If states are so alike that every climb renumbers some, the best of those stands.
    """
    reference, everyone = np.hstack([fit.theta for fit in free]), np.arange(samples.batch)
    reference = np.where(np.isfinite(reference), reference, 0.0)

    def climb(
        points: np.ndarray, members: np.ndarray, tolerance: float, known: np.ndarray | None = None
    ) -> Optimum:
        mine, own = samples.take(members), reference[members]
        if hypothesis.guarded:
            points = samples.align(points, own)
        found = hypothesis.climb(mine, points, known, tolerance)
        if hypothesis.guarded:
            swapped = (samples.align(found.theta, own) != found.theta).any(axis=1)
            found.handicap = SWAPPED * swapped
        return found

    best = climb(effort.seeds(everyone), everyone, effort.tolerance, effort.information)
    # Without a search, the free fits are starts only where the climb from the seed went wrong.
    members = everyone if effort.first else np.flatnonzero(~best.converged | (best.handicap > 0))
    if len(members) and not (hypothesis.total and samples.likelihoods[0].closed_form):
        points = _from_free_fits(samples, hypothesis, samples.inside(reference[members]))
        _challenge(best, climb, members, points, effort)
    _search(best, climb, effort.starts, effort)
    return best


def _from_free_fits(samples: Samples, hypothesis: Hypothesis, theta: np.ndarray) -> np.ndarray:
    """Consecutive starts for each member: its free fits, and the tied values of a few samples."""
    points = [theta]
    if hypothesis.tied is not None:
        tied = np.tile(hypothesis.tied, len(samples))
        for mine in samples.split(theta)[:3]:
            points.append(np.where(tied, np.tile(mine, len(samples)), theta))
    return np.stack(points, axis=1).reshape(-1, theta.shape[1])


def _search(best: Optimum, climb: Climb, starts: np.ndarray, effort: Effort) -> None:
    """Improve `best` from the first starts, and from the reserve wherever there is doubt."""

    def attempt(members: np.ndarray, points: np.ndarray) -> np.ndarray:
        return _challenge(best, climb, members, np.tile(points, (len(members), 1)), effort)

    doubtful = ~best.converged
    if effort.first:
        agreeing = attempt(np.arange(len(best.value)), starts[: effort.first])
        doubtful = ~best.converged | (agreeing < 0.7)
    if doubtful.any() and len(starts) > effort.first:
        attempt(np.flatnonzero(doubtful), starts[effort.first :])


def _challenge(
    best: Optimum, climb: Climb, members: np.ndarray, points: np.ndarray, effort: Effort
) -> np.ndarray:
    """Improve `best` from consecutive points for each member. Returns the share that agree.

    Most climbs only find the same maximum again, so all go roughly and only a winner finishes.
    """
    count, before = len(points) // len(members), best.value[members]
    rough = effort.tolerance * (ROUGH if len(best.value) > 1 else 1)
    ends = climb(points, np.repeat(members, count), rough)
    winners = ends.best_of(count)
    ahead = np.flatnonzero((winners.merit > best.merit[members]) | ~best.converged[members])
    ahead = ahead[np.isfinite(winners.value[ahead])]
    if len(ahead):
        best.improve(members[ahead], climb(winners.theta[ahead], members[ahead], effort.tolerance))
    values = np.column_stack([before, ends.value.reshape(len(members), -1)])
    return (values > best.value[members, None] - AGREE).mean(axis=1)


def repair(samples: Samples, free: Sequence[Optimum], restricted: Optimum, effort: Effort) -> Ratio:
    """Restart each free fit that the restricted fit beats, from the restricted fit."""
    repaired, usable = np.zeros(samples.batch, dtype=bool), np.isfinite(restricted.value)
    suspect = np.flatnonzero(usable)
    if not effort.first:
        with np.errstate(invalid="ignore"):
            suspect = np.flatnonzero(restricted.value > np.sum([fit.value for fit in free], axis=0))
    for fit, (likelihood, theta, units) in zip(free, samples.each(restricted.theta), strict=True):
        if len(suspect) == 0 or likelihood.closed_form:
            continue
        value = likelihood.evaluate(theta[suspect], units[suspect])[0]
        excess = value - fit.value[suspect]
        beaten = suspect[excess > 0]
        repaired[suspect[excess > 10 * effort.tolerance]] = True
        if len(beaten):
            points = np.stack([theta[beaten], likelihood.inside(theta[beaten])], axis=1)
            mine = np.repeat(units[beaten], 2, axis=0)
            ends = likelihood.climb(points.reshape(len(mine), -1), mine, tolerance=effort.tolerance)
            fit.improve(beaten, ends.best_of(2))
            # If the climb ends in a spike, its start is still the best proper point that is known.
            reached = value[excess > 0]
            short = reached > fit.value[beaten] + effort.tolerance
            start = Optimum(theta[beaten], reached, np.zeros(len(beaten), dtype=bool))
            fit.put(beaten[short], start[short])
    return Ratio(list(free), restricted, repaired, effort.tolerance)


def asymptotic(
    samples: Samples, hypothesis: Hypothesis, ratio: Ratio
) -> tuple[np.ndarray, np.ndarray]:
    """(batch,) each: the degrees of freedom and the chi-square p-value."""
    theta = ratio.restricted.theta
    df = hypothesis.df(samples, theta)
    if hypothesis.tied is None and len(df) > 1:
        df = np.full_like(df, np.bincount(df).argmax())  # a fit on a boundary can lose rank
    pvalue = samples.likelihoods[0].chi2_pvalue(
        ratio.statistic, df, samples.split(theta), samples.units,
        lambda: hypothesis.jacobian(samples, theta),
    )  # fmt: skip
    return df, pvalue
