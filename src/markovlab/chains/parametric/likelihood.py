"""The criterion of a parametric chain (ML, QL or PL), bound to data.

Its cells are the windows, and for ML the opening contexts, seen in any of the data. The working
parameters are the log-odds of theta's place in the unit cube.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import hstack
from scipy.special import expit, logit

from markovlab.chains import laws
from markovlab.chains.counts import Sequences
from markovlab.chains.parametric.box_search import climb_from, highest_peaks
from markovlab.chains.parametric.family import INSET
from markovlab.chains.parametric.line_search import PEAKS, maximise_on_line
from markovlab.chains.parametric.result import ParametricFit
from markovlab.chains.parametric.variance import Sandwich, adjustment, derivative, sandwich
from markovlab.chains.support import Support, draw_contexts
from markovlab.chains.tallied import TalliedLikelihood, distinct_rows
from markovlab.core.data import Data
from markovlab.core.likelihood import Search
from markovlab.core.links import Link
from markovlab.core.optimiser import TOLERANCE, Optimum

if TYPE_CHECKING:
    from markovlab.chains.parametric.model import ParametricChain

IMPOSSIBLE = -1e30  # for the logarithm of 0, so that a count of 0 cancels it
LAGS = 64  # pairs of windows are counted up to this lag
AT_ONCE = 2**21  # numbers in the largest array for a batch of kernels


class CompositeLikelihood(TalliedLikelihood):
    def __init__(self, model: ParametricChain, data: Data, sequences: Sequences) -> None:
        self.model, self.data, self.sequences = model, data, sequences
        self.family, self.criterion = model.family, model.criterion
        self.names, self.width = model.names, model.criterion.width
        self.cells, self.counts = sequences.count(self.width)
        self.observed = self.counts.sum(axis=1)
        if model.method == "ml":
            # After a gap the likelihood is conditional, as the context there is not independent
            # of what came before.
            keys, openings = sequences.count_openings(self.family.order)
            self.cells = np.append(self.cells, self.family.size**self.width + keys)
            self.counts = hstack([self.counts, openings], format="csr")

    def natural(self, theta: np.ndarray) -> np.ndarray:
        return self.family.from_unit(expit(theta))

    def table(self, params: np.ndarray) -> np.ndarray:
        """(points, cells): what each cell adds to the criterion."""
        parts = [
            self.criterion.table(self.family.kernels(params[part]))[:, self.cells]
            for part in self._parts(len(params))
        ]
        return np.fmax(np.concatenate(parts), IMPOSSIBLE)

    def value_at(self, params: np.ndarray) -> float:
        return float(_finite(self.table(params[None]) @ self.counts.sum(axis=0))[0])

    def evaluate(self, theta: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, values, gradients = self.totals(units), [], []
        for part in self._parts(len(theta)):
            points, which = np.unique(self.natural(theta[part]), axis=0, return_inverse=True)
            kernels, slopes = self.family.kernels(points), self.family.slopes(points)
            table = np.fmax(self.criterion.table(kernels)[:, self.cells], IMPOSSIBLE)
            scores = derivative(self.criterion.table, kernels, slopes)[..., self.cells]
            values.append(np.einsum("bc,bc->b", counts[part], table[which]))
            gradients.append(np.einsum("bc,bdc->bd", counts[part], scores[which]))
        return _finite(np.concatenate(values)), np.concatenate(gradients) * self.stretch(theta)

    def estimates(self, units: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
        """(batch, d): the global maximum of each member, on the natural scale."""
        if self.size > 1:
            return self.natural(climb_from(self, self._peaks(units, PEAKS), units).theta)
        places = maximise_on_line(
            lambda unit: self.table(self.family.from_unit(unit[:, None])),
            self.totals(units),
            256 if self.family.contexts <= 64 else 64,
            tolerance,
        )
        return self.family.from_unit(places[:, None])

    def climb(self, theta: np.ndarray, units: np.ndarray, **_: Any) -> Optimum:
        """The global maximum, so that resamples are searched as well as the data."""
        if self.size > 1:
            starts = np.hstack([self.inside(theta)[:, None], self._peaks(units, PEAKS)])
            return climb_from(self, starts, units)
        params = self.estimates(units)
        value = _finite(np.einsum("bc,bc->b", self.totals(units), self.table(params)))
        return Optimum(self._working(params), value, np.isfinite(value))

    def search(
        self, individuals: np.ndarray, rng: np.random.Generator, starts: int | None = None
    ) -> Search:
        self.require_windows(individuals)
        if self.size == 1:
            return super().search(individuals, rng, 1)
        points = self.starts(individuals, starts or 12 * self.size, rng)
        units = np.tile(individuals, (len(points), 1))
        return self.choose(climb_from(self, points[:, None], units), individuals)

    def starts(self, individuals: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._peaks(individuals[None], count, fill=True)[0]

    def working(self, law: Any) -> np.ndarray:
        if getattr(law.model, "function", None) != self.model.function:
            return np.zeros(self.size)  # a law from outside the family gives only a start
        return self._working(law.params)

    def groups(self) -> dict[str, np.ndarray]:
        return super().groups() | {"transitions": np.ones(self.size, bool)}

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        return np.full(theta.shape, 0.05 * max((self.model.k or 0) - self.family.order, 1))

    def inside(self, theta: np.ndarray) -> np.ndarray:
        return np.where(np.abs(theta) > 12, 5 * np.sign(theta), theta)

    def on_boundary(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        return np.abs(theta) > -logit(100 * INSET)

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        params = self.natural(theta)
        kernels = self.family.kernels(params)
        return {
            "transitions": np.moveaxis(kernels, 0, -1).reshape(*self.family.shape, -1),
            "stationary": laws.window_law(kernels, 1).T,
            "theta": params.T,
            "params": params.T,
        } | {name: x for name, x in zip(self.names, params.T, strict=True) if name.isidentifier()}

    def quantities(self, theta: np.ndarray) -> dict[str, tuple[np.ndarray, Link]]:
        params = self.natural(theta)
        return {name: (params[:, i], self.family.link(i)) for i, name in enumerate(self.names)}

    def sandwich(self, params: np.ndarray, units: np.ndarray) -> Sandwich:
        """J and K of each member's whole sample, on the natural scale."""
        n = self.count(units)
        pairs = np.where(units[..., None] >= 0, self._pairs[units], 0).sum(axis=1)
        pairs = pairs / np.maximum(n, 1)[:, None]
        parts = [
            sandwich(
                self.criterion,
                self.family.kernels(params[p]),
                self.family.slopes(params[p]),
                pairs[p],
            )
            for p in self._parts(len(params))
        ]
        return Sandwich(
            *(n[:, None, None] * np.concatenate(half) for half in zip(*parts, strict=True))
        )

    def is_large(self, theta: np.ndarray, individuals: np.ndarray) -> bool:
        """The curvature of a composite likelihood overstates its precision: ask the sandwich."""
        point, units = theta[None], individuals[None]
        if not super().is_large(theta, individuals):
            return False
        variance = np.diag(self.sandwich(self.natural(point), units).variance[0])
        return bool((variance < self.stretch(theta) ** 2 / 25).all())

    def chi2_pvalue(
        self,
        statistic: np.ndarray,
        df: np.ndarray,
        restricted: Sequence[np.ndarray],
        samples: Sequence[np.ndarray],
        restriction: Callable[[], np.ndarray],
    ) -> np.ndarray:
        adjusted = statistic * self.adjustment(restricted, samples, restriction)
        return super().chi2_pvalue(adjusted, df, restricted, samples, restriction)

    def adjustment(
        self,
        restricted: Sequence[np.ndarray],
        samples: Sequence[np.ndarray],
        restriction: Callable[[], np.ndarray],
    ) -> np.ndarray | float:
        """The factor that makes the statistic chi-square."""
        if self.model.method == "ml":
            return 1.0
        pairs = list(zip(restricted, samples, strict=True))
        stretch = np.hstack([self.stretch(theta) for theta in restricted])
        return adjustment(
            [self.sandwich(self.natural(theta), units) for theta, units in pairs],
            np.hstack([self.scores(theta, units) for theta, units in pairs]),
            restriction() / stretch[:, None],
        )

    def scores(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        """The gradient by the natural parameters."""
        return self.evaluate(theta, units)[1] / self.stretch(theta)

    def simulate(
        self, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
    ) -> Data:
        sequences = self.sequences.take(individuals)
        points, which = distinct_rows(theta)
        kernels, bounds = self.family.proper_kernels(self.natural(points)), sequences.layout.bounds
        rows = which[sequences.owners(bounds[:-1])]
        contexts = draw_contexts(laws.context_law(kernels), rows, rng)
        codes = np.empty_like(sequences.codes)
        runs = np.column_stack([bounds[:-1], bounds[1:], contexts, rows])
        support = Support.full(self.family.size, self.family.order)
        support.walk(codes, runs, kernels.reshape(len(points), -1), rng)
        codes[sequences.codes < 0] = -1
        return sequences.holding(codes)

    def rebind(self, data: Data) -> CompositeLikelihood:
        return CompositeLikelihood(self.model, data, Sequences.of(data, self.sequences.symbols))

    def result(self, search: Search, individuals: np.ndarray) -> ParametricFit:
        model = replace(self.model, symbols=self.sequences.symbols)
        return ParametricFit(
            model.at(self.natural(search.theta)),
            search.loglik,
            search.converged,
            int(self.count(individuals)),
            self.sequences.take(individuals).missing(),
            self,
            search.theta,
            individuals,
        )

    @cached_property
    def _screen(self) -> np.ndarray:
        return self.table(self.family.from_unit(self.family.screen[0]))

    @cached_property
    def _pairs(self) -> np.ndarray:
        return self.sequences.pairs(self.width, LAGS)

    def _peaks(self, units: np.ndarray, count: int, fill: bool = False) -> np.ndarray:
        values = _finite(self.totals(units) @ self._screen.T)
        return highest_peaks(values, *self.family.screen, count, fill)

    def _working(self, params: np.ndarray) -> np.ndarray:
        return logit(self.family.to_unit(params))

    def stretch(self, theta: np.ndarray) -> np.ndarray:
        """The derivative of the natural parameters by the working ones."""
        unit = np.clip(expit(theta), INSET, 1 - INSET)
        return self.family.stretch(unit) * unit * (1 - unit)

    def _parts(self, total: int) -> list[slice]:
        each = self.size * max(self.family.contexts**2, self.family.size**self.width)
        step = max(AT_ONCE // each, 1)
        return [slice(first, first + step) for first in range(0, total, step)]


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(values > IMPOSSIBLE / 2, values, -np.inf)
