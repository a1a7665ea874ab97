"""Families for counts."""

from typing import Any

import numpy as np
from scipy import special

from markovlab.core.links import NON_NEGATIVE, POSITIVE, log
from markovlab.hmm.engine.regressions import POISSON_SIZE
from markovlab.hmm.families.base import Array, Average, Family, Frame, Parameter, Values, moments


class Counts(Family):
    discrete = True

    def faults(self, y: Array) -> dict[str, Array]:
        return {"are negative": y < 0, "are fractional, so not counts": y > np.floor(y)}

    def frame(self, y: Array) -> Frame:
        return Frame(max(float(np.median(y)), 1.0), 1.0)

    def responses(self, y: Array) -> tuple[list[Array], Array]:
        return [y], -special.gammaln(y + 1)


class Poisson(Counts):
    """Counts, with the parameter `rate`.

    Parameters
    ----------
    rate, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(1, ml.Poisson()).fit([0, 2, 7]).emissions.round(2).to_dict("records")
    [{'rate': 3.0}]
    """

    parameters = (Parameter("rate", NON_NEGATIVE, interior=(0.01, np.inf)),)
    exponential, kernel = True, "poisson"

    def logpdf(self, y: Array, rate: Array) -> Array:
        return special.xlogy(y, rate) - rate - special.gammaln(y + 1)

    def cdf(self, y: Array, rate: Array) -> Array:
        return np.where(y < 0, 0.0, special.gammaincc(np.floor(y) + 1, rate))

    def sample(self, rng: np.random.Generator, rate: Array) -> Array:
        return rng.poisson(rate)

    def guess(self, y: Array, average: Average) -> Values:
        return {"rate": average(y)}

    def information(self, rate: Array) -> dict[str, Any]:
        return {"rate": rate}

    def statistics(self, y: Array, centre: float) -> list[Array]:
        return [y - centre]

    def base(self, y: Array, centre: float) -> Array:
        top = np.fmax.reduce(y)
        if not top < len(y):
            return self.logpdf(y, np.array(centre))
        # Few distinct counts: one gamma function for each, not for every row.
        return self.logpdf(np.arange(top + 1), np.array(centre))[np.fmax(y, 0).astype(np.intp)]

    def natural(self, centre: float, rate: Array) -> list[Array]:
        ratio = log(rate / centre)
        return [centre * ratio - (rate - centre), ratio]

    def natural_score(self, totals: Array, centre: float, rate: Array) -> Values:
        return {"rate": totals[1] - totals[0] * (rate - centre)}


class NegativeBinomial(Counts):
    """Overdispersed counts, with `mean` and `size`: the variance is mean + mean**2 / size.

    Parameters
    ----------
    mean, size, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(1, ml.NegativeBinomial(size=2)).fit([0, 2, 7]).emissions.round(2).to_dict("records")
    [{'mean': 3.0, 'size': 2.0}]
    """

    parameters = (
        Parameter("mean", POSITIVE, interior=(0.01, np.inf)),
        Parameter("size", POSITIVE, interior=(0.05, 1e3)),
    )
    kernel = "negativebinomial"

    def logpdf(self, y: Array, mean: Array, size: Array) -> Array:
        size = np.minimum(size, POISSON_SIZE)
        ways = special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)
        return ways - size * np.log1p(mean / size) - y * np.log1p(size / mean)

    def cdf(self, y: Array, mean: Array, size: Array) -> Array:
        size = np.minimum(size, POISSON_SIZE)
        return np.where(y < 0, 0.0, special.betainc(size, np.floor(y) + 1, size / (size + mean)))

    def sample(self, rng: np.random.Generator, mean: Array, size: Array) -> Array:
        return rng.poisson(rng.gamma(size, mean / size))

    def guess(self, y: Array, average: Average) -> Values:
        mean, sd = moments(y, average)
        return {"mean": mean, "size": mean**2 / np.maximum(sd**2 - mean, 0.2 * mean + 1e-9)}

    def information(self, mean: Array, size: Array) -> dict[str, Any]:
        return {"mean": mean * size / (mean + size), "size": 0.5 * (mean / (mean + size)) ** 2}
