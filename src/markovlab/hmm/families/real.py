"""Families on the whole real line."""

from typing import Any

import numpy as np
from scipy import special

from markovlab.core.links import LOCATION, POSITIVE
from markovlab.hmm.engine.regressions import NORMAL_DF
from markovlab.hmm.families.base import Array, Average, Family, Parameter, Values, moments

HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)


class Normal(Family):
    """Normal values, with parameters `mean` and `sd`.

    Parameters
    ----------
    mean, sd, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.HMM(1, ml.Normal()).fit([1, 1, 5, 5]).emissions.round(2).to_dict("records")
    [{'mean': 3.0, 'sd': 2.0}]
    """

    parameters = (Parameter("mean", LOCATION), Parameter("sd", POSITIVE))
    exponential, kernel = True, "normal"

    def logpdf(self, y: Array, mean: Array, sd: Array) -> Array:
        return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd) - HALF_LOG_2PI

    def cdf(self, y: Array, mean: Array, sd: Array) -> Array:
        return special.ndtr((y - mean) / sd)

    def sample(self, rng: np.random.Generator, mean: Array, sd: Array) -> Array:
        return mean + sd * rng.standard_normal(mean.shape)

    def guess(self, y: Array, average: Average) -> Values:
        return dict(zip(("mean", "sd"), moments(y, average), strict=True))

    def information(self, mean: Array, sd: Array) -> dict[str, Any]:
        return {"mean": sd**-2, "sd": 2.0}

    def extent(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        return mean, sd

    @property
    def _common_sd(self) -> float | None:
        """With one fixed sd, the square is the same in all states and leaves the statistics."""
        sd = self.fixed.get("sd")
        return sd if isinstance(sd, float) else None

    def statistics(self, y: Array, centre: float) -> list[Array]:
        deviation = y - centre
        return [deviation] if self._common_sd else [deviation, deviation**2]

    def base(self, y: Array, centre: float) -> Array | None:
        return (y - centre) ** 2 * (-0.5 / self._common_sd**2) if self._common_sd else None

    def natural(self, centre: float, mean: Array, sd: Array) -> list[Array]:
        shift, precision = mean - centre, 1 / sd**2
        slope = shift * precision
        linear = [-0.5 * shift * slope - np.log(sd) - HALF_LOG_2PI, slope]
        return linear if self._common_sd else [*linear, -0.5 * precision]

    def natural_score(self, totals: Array, centre: float, mean: Array, sd: Array) -> Values:
        count, first = totals[:2]
        shift, precision = mean - centre, 1 / sd**2
        residual = first - count * shift
        if self._common_sd:
            return {"mean": residual * precision}
        squares = totals[2] - shift * (first + residual)
        return {"mean": residual * precision, "sd": squares * precision - count}


class StudentT(Family):
    """Heavy-tailed values, with parameters `mean` (the centre), `scale` and `df`.

    Parameters
    ----------
    mean, scale, df, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.

    Examples
    --------
    >>> import markovlab as ml
    >>> fit = ml.HMM(1, ml.StudentT(scale=1, df=1)).fit([1, 2, 3, 1000])
    >>> fit.emissions.round(2).to_dict("records")
    [{'mean': 2.0, 'scale': 1.0, 'df': 1.0}]
    """

    parameters = (
        Parameter("mean", LOCATION),
        Parameter("scale", POSITIVE),
        Parameter("df", POSITIVE, interior=(0.5, 50.0)),
    )
    kernel = "student"

    def logpdf(self, y: Array, mean: Array, scale: Array, df: Array) -> Array:
        df = np.minimum(df, NORMAL_DF)
        constant = -special.betaln(df / 2, 0.5) - 0.5 * np.log(df) - np.log(scale)
        return constant - (df + 1) / 2 * np.log1p((y - mean) ** 2 / (df * scale**2))

    def cdf(self, y: Array, mean: Array, scale: Array, df: Array) -> Array:
        return special.stdtr(df, (y - mean) / scale)

    def sample(self, rng: np.random.Generator, mean: Array, scale: Array, df: Array) -> Array:
        return mean + scale * rng.standard_t(df)

    def guess(self, y: Array, average: Average) -> Values:
        mean, sd = moments(np.clip(y, *np.quantile(y, [0.01, 0.99])), average)
        return {"mean": mean, "scale": sd, "df": np.full_like(mean, 8.0)}

    def information(self, mean: Array, scale: Array, df: Array) -> dict[str, Any]:
        return {
            "mean": (df + 1) / (df + 3) / scale**2,
            "scale": 2 * df / (df + 3),
            "df": 3.5 / (df + 1.5) ** 2,
        }

    def extent(self, mean: Array, scale: Array, df: Array) -> tuple[Array, Array]:
        return mean, scale
