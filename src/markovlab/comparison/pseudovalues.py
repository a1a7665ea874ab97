"""Jackknife pseudo-values: a number for each unit and quantity, whose mean is the estimate.

They are about independent, and their scatter is that of the estimate, however the units differ
and wherever the model is a little wrong. So they can be compared like plain measurements.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from markovlab.comparison.allocation import Allocation, Regression
from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.core.derivatives import positive_definite
from markovlab.core.layout import DERIVED, Quantity
from markovlab.core.links import ANGLE, REAL, Link
from markovlab.core.thresholds import FLAT_INFORMATION, MOST_COLUMNS
from markovlab.inference.influence import influence, inverse_root
from markovlab.inference.intervals import Uncertainty, uncertainty
from markovlab.inference.mixed.likelihood import MixedLikelihood
from markovlab.inference.profile import link_units
from markovlab.inference.replicates import Replicates, grouped, is_long_series


@dataclass(frozen=True)
class PseudoValues:
    names: list[str]
    values: np.ndarray  # (units, q), the samples in turn
    variances: np.ndarray  # (samples, q): of each sample's mean, were its individuals alike
    allocation: Allocation  # of the units
    scales: Sequence[Link] = ()  # of the columns, where they are quantities
    derived: Sequence[str] = ()  # the columns that are functions of the others
    families: Sequence[Sequence[str]] = ()  # columns that are one parameter in each state
    lengths: Sequence[float] = (1.0,)  # by sample: the observations in a unit
    term: Regression | None = None  # what is tested, unless it is the samples' means
    blind: PseudoValues | None = None  # other values of the same units, as `with_blind` gives

    @property
    def regression(self) -> Regression:
        return self.term or Regression.on_samples(self.allocation.sample)

    def only(self, names: Sequence[str]) -> PseudoValues:
        kept = [self.names.index(name) for name in names]
        return replace(
            self, names=list(names), scales=[self.scales[k] for k in kept],
            values=self.values[:, kept], variances=self.variances[:, kept],
        )  # fmt: skip

    def without_derived(self) -> PseudoValues:
        """Less the functions of other columns, unless there are no others."""
        return self.only([name for name in self.names if name not in self.derived] or self.names)

    @property
    def balance(self) -> float:
        """One for samples with equally many units of equal length, and towards zero otherwise."""
        sizes = self.allocation.counts.sum(axis=0)
        return float(sizes.min() / sizes.max() * min(self.lengths) / max(self.lengths))

    @property
    def unit_variances(self) -> np.ndarray:
        """(samples, q): the same of one pseudo-value."""
        return self.allocation.counts.sum(axis=0)[:, None] * self.variances

    @property
    def floor(self) -> np.ndarray:
        """(samples, q): the same, pooled by observation. As a least variance it steadies those of
        a few units, and gives one to a sample in which an event never happened."""
        lengths = np.broadcast_to(self.lengths, len(self.variances))[:, None]
        return (self.unit_variances * lengths)[self.allocation.sample].mean(axis=0) / lengths


class Jackknife:
    """The samples' free fits, and the influence of each unit of replication on them."""

    def __init__(self, samples: Samples, theta: np.ndarray, allocation: Allocation) -> None:
        self.samples, self.theta, self.given = samples, theta, allocation
        self.fits = [(lik, own[0], indices[0]) for lik, own, indices in samples.each(theta)]

    @property
    def small(self) -> bool:
        """Whether the models have few enough parameters to look at them one by one."""
        return all(lik.conditional.layout.size <= MOST_COLUMNS for lik, _, _ in self.fits)

    @property
    def long_series(self) -> bool:
        return all(is_long_series(lik, individuals) for lik, _, individuals in self.fits)

    @cached_property
    def units(self) -> list[Replicates]:
        if not self.given.several:
            return [Replicates.stretches(lik, int(one[0])) for lik, _, one in self.fits]
        kind = "blocks" if self.given.nested else "individuals"
        pairs = zip(self.fits, self.given.members(), strict=True)
        return [Replicates(kind, lik, grouped(own, codes)) for (lik, _, own), codes in pairs]

    @cached_property
    def allocation(self) -> Allocation:
        return self.given if self.given.several else Allocation.plain(list(map(len, self.units)))

    @cached_property
    def lengths(self) -> list[float]:
        return [float(units.each(units.likelihood.count).mean()) for units in self.units]

    @cached_property
    def theories(self) -> list[Uncertainty]:
        return [uncertainty(*fit, averages=True) for fit in self.fits]

    @cached_property
    def roots(self) -> list[np.ndarray]:
        """For each sample, a root of the covariance that theta would have if all were alike."""
        roots = []
        for (likelihood, theta, individuals), theory in zip(self.fits, self.theories, strict=True):
            root = theory.root
            if isinstance(likelihood, MixedLikelihood):
                own = likelihood.laplace(theta[None], individuals[None]).expansion.information
                root = likelihood.layout.widen(
                    inverse_root(own.sum(axis=0), FLAT_INFORMATION)[0].T
                ).T
            roots.append(root)
        return roots

    @cached_property
    def shifts(self) -> list[np.ndarray]:
        """(units, d) for each sample: the pseudo-values of theta, less its estimate."""
        each = zip(self.units, self.fits, self.theories, strict=True)
        changes = [influence(units, theta, theory.root) for units, (_, theta, _), theory in each]
        return [(len(x) - 1) * (x - x.mean(axis=0)) for x in changes]

    def tested(self, hypothesis: Hypothesis) -> PseudoValues:
        """Of what the hypothesis says is equal, or zero."""
        if hypothesis.spreads:
            found = self._of_spreads(hypothesis.spreads)
        elif names := hypothesis.quantities(self.theories):
            found = self.of_quantities(names)
        else:
            found = self._of_restriction(hypothesis)
        return (
            found if len(found.variances) < len(self.fits) else replace(found, lengths=self.lengths)
        )

    def common_quantities(self) -> list[str]:
        """Those that every sample reports, and that some estimates."""
        return [
            name
            for name in self.theories[0].quantities
            if all(name in theory.places for theory in self.theories)
            and not all(theory.fixed[theory.places[name]] for theory in self.theories)
        ]

    def of_quantities(self, names: Sequence[str]) -> PseudoValues:
        """On the scale of their links, where that is precise.

        Left out are those that some sample does not identify, and those on one boundary in all.
        """
        theories = self.theories
        names = [
            name
            for name in names
            if not any(t.flat[t.places[name]] for t in theories)
            and not (all(t.boundary[t.places[name]] for t in theories) and self._one_end(name))
        ]
        places = [np.array([t.places[x] for x in names], dtype=int) for t in theories]
        loose = np.any([t.imprecise[k] for t, k in zip(theories, places, strict=True)], axis=0)
        first = [theories[0].quantities[name] for name in names]
        scales = [
            _scale([t.quantities[name] for t in theories]) if wide else quantity.link
            for name, quantity, wide in zip(names, first, loose, strict=True)
        ]
        origin = np.array([s.forward(q.values[0]) for s, q in zip(scales, first, strict=True)])
        values, variances = [], []
        for theory, k, shifts, root in zip(theories, places, self.shifts, self.roots, strict=True):
            own = [theory.quantities[name] for name in names]
            gaps = [
                s.gap(q.values, r.values)[0] for s, q, r in zip(scales, own, first, strict=True)
            ]
            factor = np.array([_slope(s, q) for s, q in zip(scales, own, strict=True)])
            values.append(origin + gaps + shifts @ theory.slopes[k].T * factor)
            variances.append(((theory.slopes[k] @ root) ** 2).sum(axis=1) * factor**2)
        derived = [
            x
            for x, quantity in zip(names, first, strict=True)
            if quantity.kind in (*DERIVED, "average")
        ]
        return PseudoValues(
            names, np.vstack(values), np.array(variances), self.allocation, scales, derived,
            self._families(names), self.lengths,
        )  # fmt: skip

    def _one_end(self, name: str) -> bool:
        return len({bool(theory.linked[theory.places[name]] > 0) for theory in self.theories}) == 1

    def _families(self, names: Sequence[str]) -> list[list[str]]:
        table = self.fits[0][0].conditional.layout.table
        table = table[table.index.isin(names) & (table["state"] >= 0)]
        sets = table.groupby(["block", "stream", "parameter", "term"], sort=False).groups.values()
        return [list(one) for one in sets if len(one) > 1]

    def _of_restriction(self, hypothesis: Hypothesis) -> PseudoValues:
        """R is the second sample's mean less the first's; or, of other numbers, one mean."""
        residual = hypothesis.residual(self.theta)[0]
        slopes = self.samples.split(hypothesis.jacobian(self.samples, self.theta)[0])
        parts = [shifts @ slope.T for shifts, slope in zip(self.shifts, slopes, strict=True)]
        roots = [slope @ root for slope, root in zip(slopes, self.roots, strict=True)]
        variances = np.array([(root**2).sum(axis=1) for root in roots])
        names = [f"restriction {k + 1}" for k in range(len(residual))]
        if len(parts) == 2:
            values = np.vstack([-parts[0], residual + parts[1]])
            return PseudoValues(names, values, variances, self.allocation)
        changes = pd.DataFrame(np.vstack([part / max(len(part) - 1, 1) for part in parts]))
        if self.allocation.paired:
            changes = changes.groupby(self.allocation.stratum).sum()
        values = residual + (len(changes) - 1) * changes.to_numpy()
        total = variances.sum(axis=0, keepdims=True)
        return PseudoValues(names, values, total, Allocation.plain([len(values)]))

    def _of_spreads(self, names: Sequence[str]) -> PseudoValues:
        """Of log(variance between individuals + variance within one), as in Miller's test.

        The second term is one constant for all the samples. It keeps a spread of zero finite.
        """
        moments = []
        for (likelihood, theta, individuals), units in zip(self.fits, self.units, strict=True):
            assert isinstance(likelihood, MixedLikelihood)
            layout = likelihood.layout
            fitted, steps, within = likelihood.variance_moments(theta, individuals)
            where = np.where(units.indices < 0, -1, individuals.searchsorted(units.indices))
            between = fitted + len(units) * np.vstack([steps, 0 * fitted])[where].sum(axis=1)
            se = (fitted + within) * np.sqrt(2 / len(individuals))  # were the effects normal
            unit = link_units(layout.inner, theta[layout.typical])[layout.random] ** 2
            rows = np.vstack([se, within, between]) * unit
            moments.append(rows[:, layout.table.index[layout.random].get_indexer(names)])
        noise, values, variances = np.mean([rows[1] for rows in moments], axis=0), [], []
        for se, _, *between in moments:
            centre = np.maximum(np.mean(between, axis=0), 0)
            values.append(np.log(centre + noise) + (between - centre) / (centre + noise))
            variances.append((se / (centre + noise)) ** 2)
        labels = {name: f"spread({name})" for name in names}
        families = [[labels[name] for name in one] for one in self._families(names)]
        return PseudoValues(
            list(labels.values()), np.vstack(values), np.array(variances), self.allocation,
            [_log_variance(least) for least in noise], families=families,
        )  # fmt: skip


class Scores(Jackknife):
    """The same, but each unit's value is one step of scoring from the restricted fit.

    A short series' free fit adapts to whatever the model misses, by more than its stretches show.
    That matters far out in the tail, where a test of several quantities looks. A fit with a state
    to spare adapts by far more, whatever its units.
    """

    def __init__(self, free: Jackknife, restricted: np.ndarray, total: bool) -> None:
        super().__init__(free.samples, restricted, free.given)
        self.free, self.total, self.units = free, total, free.units

    @cached_property
    def theories(self) -> list[Uncertainty]:
        found = []
        for (likelihood, theta, one), (_, own, _) in zip(self.fits, self.free.fits, strict=True):
            # Both estimate the information under the hypothesis; their mean is safe if it is false.
            both = likelihood.information(np.array([theta, own]), np.array([one, one]))
            found.append(positive_definite(np.nan_to_num(both), 0.0).mean(axis=0))
        if self.total:  # one matrix for all, so that the units are exchangeable
            sizes = np.multiply(self.lengths, list(map(len, self.units)))
            found = [np.sum(found, axis=0) * share for share in sizes / sizes.sum()]
        each = zip(self.fits, found, strict=True)
        return [uncertainty(*fit, averages=True, information=matrix) for fit, matrix in each]

    @cached_property
    def shifts(self) -> list[np.ndarray]:
        each = zip(self.units, self.fits, self.theories, strict=True)
        return [len(units) * units.scores(fit[1]) @ x.root @ x.root.T for units, fit, x in each]


def _log_variance(noise: float) -> Link:
    return Link(
        "log variance",
        lambda sd: np.log(sd**2 + noise),
        lambda x: np.sqrt(np.maximum(np.exp(x) - noise, 0)),
    )


def _scale(estimates: Sequence[Quantity]) -> Link:
    """Where an estimate is near the end of its range, a scale on which that end is finite."""
    link = estimates[0].link
    if link is ANGLE or not link.bounded:
        return link
    if link.high < np.inf or sum(link.forward(one.values[0]) for one in estimates) < 0:
        return Link("natural", REAL.forward, lambda x: np.clip(x, link.low, link.high))
    largest = -1 / link.low if link.low else -np.inf
    return Link("reciprocal", lambda x: -1 / x, lambda x: -1 / np.clip(x, largest, -1e-300))


def _slope(scale: Link, quantity: Quantity) -> float:
    """The derivative of a quantity on this scale by the same on that of its link."""
    link, step = quantity.link, 1e-4
    if scale is link:
        return 1.0
    ends = scale.forward(link.inverse(link.forward(quantity.values) + np.array([-step, step])))
    return float(ends[1] - ends[0]) / (2 * step)
