"""Families for lengths and speeds. Where the data hold zeros, each gains a `zero_mass`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from markovlab.core.links import POSITIVE, REAL
from markovlab.hmm.families.base import Array, Average, Family, Frame, Parameter, Values, moments
from markovlab.hmm.families.real import Normal
from markovlab.hmm.families.zero_mass import ZERO_MASS, ZeroMass

NORMAL = Normal()


class Positive(Family):
    narrowest = 1e-5  # relative to the state's own mean, since lengths span orders of magnitude

    def settable(self) -> dict[str, Parameter]:
        return super().settable() | {ZERO_MASS.name: ZERO_MASS}

    def faults(self, y: Array) -> dict[str, Array]:
        return {"are negative": y < 0, "are zero, but the law has no zero_mass": y == 0}

    def adapt(self, column: Any) -> Family:
        return self.having([ZERO_MASS.name] if (self.encode(column) == 0).any() else [])

    def having(self, names: Sequence[str]) -> Family:
        possible = np.any(np.array(self.fixed.get(ZERO_MASS.name)) != 0)
        wanted = possible and ZERO_MASS.name in (*names, *self.fixed)
        return ZeroMass(self) if wanted else self

    def frame(self, y: Array) -> Frame:
        return Frame(float(np.median(y)), 1.0)

    def keys(self, y: Array, frame: Frame, rng: np.random.Generator) -> list[Array]:
        return [np.log(y), np.log(y), y]


class Gamma(Positive):
    """Positive values, with parameters `mean` and `sd`.

    Parameters
    ----------
    mean, sd, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.
    zero_mass
        The probability of a zero, which exists where the data hold any.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(1, ml.Gamma()).fit([0, 1, 2, 3]).emissions.round(2).to_dict("records")
    [{'mean': 2.0, 'sd': 0.86, 'zero_mass': 0.25}]
    """

    parameters = (Parameter("mean", POSITIVE), Parameter("sd", POSITIVE))
    exponential, kernel = True, "gamma"

    def logpdf(self, y: Array, mean: Array, sd: Array) -> Array:
        shape, scaled = (mean / sd) ** 2, y * (mean / sd**2)
        return shape * np.log(scaled) - scaled - np.log(y) - special.gammaln(shape)

    def cdf(self, y: Array, mean: Array, sd: Array) -> Array:
        return special.gammainc((mean / sd) ** 2, y * mean / sd**2)

    def sample(self, rng: np.random.Generator, mean: Array, sd: Array) -> Array:
        return np.maximum(rng.gamma((mean / sd) ** 2, sd**2 / mean), 1e-300)

    def guess(self, y: Array, average: Average) -> Values:
        mean = average(y)
        least = np.minimum(1e-4 * mean**2, 1e-2 * y.var())  # the data may vary by under 1%
        return {"mean": mean, "sd": np.sqrt(np.maximum(average(y**2) - mean**2, least))}

    def information(self, mean: Array, sd: Array) -> dict[str, Any]:
        return {"mean": (mean / sd) ** 2 + 2, "sd": 2.5}

    def extent(self, mean: Array, sd: Array) -> tuple[None, Array]:
        return None, sd / mean

    def statistics(self, y: Array, centre: float) -> list[Array]:
        return [np.log(y / centre), y / centre]

    def base(self, y: Array, centre: float) -> Array:
        return -np.log(y)

    def responses(self, y: Array) -> tuple[list[Array], Array]:
        return [y, np.log(y)], -np.log(y)

    def natural(self, centre: float, mean: Array, sd: Array) -> list[Array]:
        shape, rate = (mean / sd) ** 2, centre * mean / sd**2
        return [shape * np.log(rate) - special.gammaln(shape), shape, -rate]

    def natural_score(self, totals: Array, centre: float, mean: Array, sd: Array) -> Values:
        count, logs, values = totals
        shape, rate = (mean / sd) ** 2, centre * mean / sd**2
        by_shape = shape * (count * (np.log(rate) - special.digamma(shape)) + logs)
        by_rate = count * shape - rate * values
        return {"mean": 2 * by_shape + by_rate, "sd": -2 * (by_shape + by_rate)}


class LogNormal(Positive):
    """Positive values whose logarithm is normal, with parameters `meanlog` and `sdlog`.

    Parameters
    ----------
    meanlog, sdlog, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.
    zero_mass
        The probability of a zero, which exists where the data hold any.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(1, ml.LogNormal()).fit([1, 1, 4, 4]).emissions.round(2).to_dict("records")
    [{'meanlog': 0.69, 'sdlog': 0.69}]
    """

    parameters = (Parameter("meanlog", REAL), Parameter("sdlog", POSITIVE))
    exponential, kernel = True, "normal"

    def logpdf(self, y: Array, meanlog: Array, sdlog: Array) -> Array:
        return NORMAL.logpdf(np.log(y), meanlog, sdlog) - np.log(y)

    def cdf(self, y: Array, meanlog: Array, sdlog: Array) -> Array:
        return NORMAL.cdf(np.log(y), meanlog, sdlog)

    def sample(self, rng: np.random.Generator, meanlog: Array, sdlog: Array) -> Array:
        return np.exp(NORMAL.sample(rng, meanlog, sdlog))

    def guess(self, y: Array, average: Average) -> Values:
        return _on_log_scale(NORMAL.guess(np.log(y), average))

    def information(self, meanlog: Array, sdlog: Array) -> dict[str, Any]:
        return _on_log_scale(NORMAL.information(meanlog, sdlog))

    def extent(self, meanlog: Array, sdlog: Array) -> tuple[None, Array]:
        return None, sdlog

    def statistics(self, y: Array, centre: float) -> list[Array]:
        return NORMAL.statistics(np.log(y), np.log(centre))

    def base(self, y: Array, centre: float) -> Array:
        return -np.log(y)

    def responses(self, y: Array) -> tuple[list[Array], Array]:
        return [np.log(y)], -np.log(y)

    def natural(self, centre: float, meanlog: Array, sdlog: Array) -> list[Array]:
        return NORMAL.natural(np.log(centre), meanlog, sdlog)

    def natural_score(self, totals: Array, centre: float, meanlog: Array, sdlog: Array) -> Values:
        return _on_log_scale(NORMAL.natural_score(totals, np.log(centre), meanlog, sdlog))


def _on_log_scale(values: dict[str, Any]) -> dict[str, Any]:
    return {f"{name}log": value for name, value in values.items()}


class Weibull(Positive):
    """Positive values, with parameters `scale` and `shape`.

    Parameters
    ----------
    scale, shape, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.
    zero_mass
        The probability of a zero, which exists where the data hold any.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(1, ml.Weibull(shape=1)).fit([1, 2, 6]).emissions.round(2).to_dict("records")
    [{'scale': 3.0, 'shape': 1.0}]
    """

    parameters = (Parameter("scale", POSITIVE), Parameter("shape", POSITIVE))
    kernel = "weibull"

    def logpdf(self, y: Array, scale: Array, shape: Array) -> Array:
        power = shape * (np.log(y) - np.log(scale))
        return np.log(shape) - np.log(y) + power - np.exp(np.minimum(power, 500.0))

    def cdf(self, y: Array, scale: Array, shape: Array) -> Array:
        return -np.expm1(-((y / scale) ** shape))

    def sample(self, rng: np.random.Generator, scale: Array, shape: Array) -> Array:
        return np.maximum(scale * rng.weibull(shape), 1e-300)

    def guess(self, y: Array, average: Average) -> Values:
        mean, sd = moments(np.log(y), average)
        shape = np.pi / np.sqrt(6) / sd
        return {"scale": np.exp(mean + np.euler_gamma / shape), "shape": shape}

    def responses(self, y: Array) -> tuple[list[Array], Array]:
        return [np.log(y)], -np.log(y)

    def information(self, scale: Array, shape: Array) -> dict[str, Any]:
        return {"scale": shape**2, "shape": 1.8}

    def extent(self, scale: Array, shape: Array) -> tuple[None, Array]:
        return None, 1 / shape
