"""The statistic: fit freely, fit under the hypothesis, take twice the difference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.core import thresholds
from markovlab.core.derivatives import positive_definite
from markovlab.core.interfaces import ClosedForm
from markovlab.core.optimiser import Optimum

# A local maximisation. It takes points, the members that they belong to, and a tolerance.
Local = Callable[[np.ndarray, np.ndarray, float], Optimum]


@dataclass(frozen=True)
class Starts:
    """Where the fits of a batch start. All thetas are joint."""

    centre: np.ndarray  # (1 or batch, total d): the truth, or the fit that the data were drawn from
    information: np.ndarray | None  # (total d, total d) near the centre
    points: np.ndarray  # (count, total d), for a search
    first: int  # how many of the points every member gets; the rest wait in reserve
    tolerance: float = thresholds.RESAMPLE_TOLERANCE

    @classmethod
    def around(
        cls, samples: Samples, theta: np.ndarray, rng: np.random.Generator, first: int | None = None
    ) -> Starts:
        """Starts for data sets like those of `samples`."""
        fitters = [likelihood.fitter for likelihood in samples.likelihoods]
        usual = max(fitter.resample_starts for fitter in fitters)
        centre, count = samples.interior(theta), (1 + thresholds.RESERVE) * usual
        # The starts must not depend on who is in which sample, or a permutation test is not exact.
        if samples.shared and not samples.mixed:
            everyone = samples.pooled()[0]
            points = np.tile(
                fitters[0].starts(everyone[everyone >= 0], count or 1, rng), len(samples)
            )
        else:
            pairs = zip(fitters, samples.indices, strict=True)
            points = np.hstack([fitter.starts(u[0], count or 1, rng) for fitter, u in pairs])
        closed = all(isinstance(likelihood, ClosedForm) for likelihood in samples.likelihoods)
        information = None if closed else typical_information(samples, centre)
        first = usual if first is None else min(first, usual)
        starts = cls(centre, information, points[:count], first)
        return replace(starts, tolerance=thresholds.MIXED_TOLERANCE) if samples.mixed else starts

    def centres(self, batch: int) -> np.ndarray:
        return self.centre.repeat(batch // len(self.centre), axis=0)


def typical_information(samples: Samples, centre: np.ndarray) -> np.ndarray:
    """The mean over a few members. As a first Hessian it makes the way from the centre short."""
    some = samples.take(np.arange(min(samples.batch, 16)))
    theta = np.broadcast_to(centre[:16], (some.batch, centre.shape[1]))
    information = np.zeros((centre.shape[1], centre.shape[1]))
    for span, (likelihood, own, indices) in zip(some.spans, some.each(theta), strict=True):
        mean = np.nan_to_num(likelihood.information(own, indices)).mean(axis=0)
        information[span, span] = positive_definite(mean, 0.5)
    return information


@dataclass
class Ratio:
    """The fits of a batch. A member that failed has the statistic NaN."""

    free: list[Optimum]  # for each sample
    restricted: Optimum  # joint
    repaired: np.ndarray  # (batch,): the restricted fit beat a free one, which was then restarted
    tolerance: float

    def __getitem__(self, members: np.ndarray) -> Ratio:
        free = [fit[members] for fit in self.free]
        return Ratio(free, self.restricted[members], self.repaired[members], self.tolerance)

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


def likelihood_ratio(samples: Samples, hypothesis: Hypothesis, starts: Starts) -> Ratio:
    """Theorem 1's statistic for every member of a batch."""
    free = match(samples, fit_freely(samples, starts))
    restricted = fit_restricted(samples, hypothesis, free, starts)
    return repair(samples, free, restricted, starts)


def fit_freely(samples: Samples, starts: Starts) -> list[Optimum]:
    """Samples of one model and size make one batch: each call of a likelihood has a fixed cost."""
    each = list(range(len(samples)))
    alike = samples.shared and len({indices.shape for indices in samples.indices}) == 1
    groups = [each] if alike and not samples.mixed and samples.batch > 1 else [[j] for j in each]
    return [fit for group in groups for fit in _fit_together(samples, group, starts)]


def _fit_together(samples: Samples, group: list[int], starts: Starts) -> list[Optimum]:
    fitter, spans = samples.likelihoods[group[0]].fitter, [samples.spans[j] for j in group]
    indices, centres = np.vstack([samples.indices[j] for j in group]), starts.centres(samples.batch)
    inverse = None
    if starts.information is not None:
        inverse = np.linalg.inv([starts.information[span, span] for span in spans])
        inverse = inverse.repeat(samples.batch, axis=0) if len(group) > 1 else inverse[0]
    centres = np.vstack([centres[:, span] for span in spans])
    best = fitter.local(centres, indices, inverse_hessian=inverse, tolerance=starts.tolerance)

    def local(points: np.ndarray, members: np.ndarray, tolerance: float) -> Optimum:
        return fitter.local(points, indices[members], tolerance=tolerance)

    _search(best, local, np.array([starts.points[:, span] for span in spans]), starts)
    return [best[members] for members in np.arange(len(indices)).reshape(len(group), -1)]


def match(samples: Samples, free: Sequence[Optimum]) -> list[Optimum]:
    thetas = samples.split(samples.match(np.hstack([fit.theta for fit in free])))
    return [replace(fit, theta=theta) for fit, theta in zip(free, thetas, strict=True)]


def fit_restricted(
    samples: Samples, hypothesis: Hypothesis, free: Sequence[Optimum], starts: Starts
) -> Optimum:
    """The best restricted fit that keeps each sample's states as they are in its free fit.

    If states are so alike that every maximisation switches some labels, the best of those stands.
    """
    reference, everyone = np.hstack([fit.theta for fit in free]), np.arange(samples.batch)
    reference = np.where(np.isfinite(reference), reference, 0.0)

    def local(
        points: np.ndarray, members: np.ndarray, tolerance: float, known: np.ndarray | None = None
    ) -> Optimum:
        own = reference[members]
        if hypothesis.label_dependent:
            points = samples.align(points, own)
        found = hypothesis.local(samples.take(members), points, known, tolerance)
        if hypothesis.label_dependent:
            switched = (samples.align(found.theta, own) != found.theta).any(axis=1)
            found.penalty = thresholds.SWITCHED * switched
        return found

    best = local(starts.centres(samples.batch), everyone, starts.tolerance, starts.information)
    # Without a search, the free fits are starts only where the way from the centre went wrong.
    members = everyone if starts.first else np.flatnonzero(~best.converged | (best.penalty > 0))
    if len(members) and not (hypothesis.total and isinstance(samples.likelihoods[0], ClosedForm)):
        points = _from_free_fits(samples, hypothesis, samples.interior(reference[members]))
        _improve(best, local, members, points, starts)
    _search(best, local, starts.points[None], starts)
    return best


def _from_free_fits(samples: Samples, hypothesis: Hypothesis, theta: np.ndarray) -> np.ndarray:
    """Consecutive starts for each member: its free fits, and the tied values of a few samples."""
    points = [theta]
    if hypothesis.tied is not None:
        tied = np.tile(hypothesis.tied, len(samples))
        for own in samples.split(theta)[:3]:
            points.append(np.where(tied, np.tile(own, len(samples)), theta))
    return np.stack(points, axis=1).reshape(-1, theta.shape[1])


def _search(best: Optimum, local: Local, points: np.ndarray, starts: Starts) -> None:
    """Improve `best` from the first starts, and from the reserve wherever there is doubt.

    The members come in equal runs, and `points` (runs, count, d) has the starts of each.
    """

    def attempt(members: np.ndarray, some: np.ndarray) -> np.ndarray:
        own = some[members * len(some) // len(best.value)]
        return _improve(best, local, members, own.reshape(len(own) * own.shape[1], -1), starts)

    doubtful = ~best.converged
    if starts.first:
        agreeing = attempt(np.arange(len(best.value)), points[:, : starts.first])
        doubtful = ~best.converged | (agreeing < thresholds.RESAMPLE_AGREEMENT)
    if doubtful.any() and points.shape[1] > starts.first:
        attempt(np.flatnonzero(doubtful), points[:, starts.first :])


def _improve(
    best: Optimum, local: Local, members: np.ndarray, points: np.ndarray, starts: Starts
) -> np.ndarray:
    """Improve `best` from consecutive points for each member. Returns the share that agree.

    Most only find the same maximum again, so all go roughly and only a winner finishes.
    """
    count, before = len(points) // len(members), best.value[members]
    rough = starts.tolerance * (thresholds.ROUGH if len(best.value) > 1 else 1)
    maxima = local(points, np.repeat(members, count), rough)
    winners = maxima.best_of(count)
    ahead = np.flatnonzero((winners.merit > best.merit[members]) | ~best.converged[members])
    ahead = ahead[np.isfinite(winners.value[ahead])]
    if len(ahead):
        best.improve(members[ahead], local(winners.theta[ahead], members[ahead], starts.tolerance))
    values = np.column_stack([before, maxima.value.reshape(len(members), -1)])
    return (values > best.value[members, None] - thresholds.SAME_ROUGH_OPTIMUM).mean(axis=1)


def repair(samples: Samples, free: Sequence[Optimum], restricted: Optimum, starts: Starts) -> Ratio:
    """Restart each free fit that the restricted fit beats, from the restricted fit."""
    repaired = np.zeros(samples.batch, dtype=bool)
    suspect = np.flatnonzero(np.isfinite(restricted.value))
    if not starts.first:
        suspect = np.flatnonzero(restricted.value > np.sum([fit.value for fit in free], axis=0))
    for fit, (likelihood, theta, indices) in zip(free, samples.each(restricted.theta), strict=True):
        if len(suspect) == 0 or isinstance(likelihood, ClosedForm):
            continue
        value = likelihood.evaluate(theta[suspect], indices[suspect])[0]
        excess = value - fit.value[suspect]
        beaten = suspect[excess > 0]
        repaired[suspect[excess > 10 * starts.tolerance]] = True
        if len(beaten):
            points = np.stack([theta[beaten], likelihood.layout.interior(theta[beaten])], axis=1)
            points, twice = points.reshape(2 * len(beaten), -1), indices[beaten].repeat(2, axis=0)
            maxima = likelihood.fitter.local(points, twice, tolerance=starts.tolerance)
            fit.improve(beaten, maxima.best_of(2))
            # If that maximum is degenerate, its start is the best proper point known.
            reached = value[excess > 0]
            short = reached > fit.value[beaten] + starts.tolerance
            start = Optimum(theta[beaten], reached, np.zeros(len(beaten), dtype=bool))
            fit.put(beaten[short], start[short])
    return Ratio(list(free), restricted, repaired, starts.tolerance)
