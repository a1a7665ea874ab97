"""Families for angles. Parameters are in radians, whatever the data are in."""

from typing import Any

import numpy as np
from scipy import special

from markovlab.core.links import ANGLE, NON_NEGATIVE, PROBABILITY, wrap
from markovlab.hmm.families.base import Array, Average, Family, Frame, Parameter, Values

LOG_2PI = np.log(2 * np.pi)


class Circular(Family):
    narrowest = 3e-4  # positions stored in single precision blur tied angles by a third of this

    def __init__(self, *, degrees: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self.degrees = degrees

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | ({"degrees": True} if self.degrees else {})

    def encode(self, column: Any) -> Array:
        y = super().encode(column)
        return np.radians(y) if self.degrees else y

    def decode(self, y: Array) -> Array:
        return np.degrees(y) if self.degrees else y

    def as_covariate(self, column: Any) -> Array:
        return wrap(self.encode(column))

    def faults(self, y: Array) -> dict[str, Array]:
        hint = (
            "so the angles look like degrees (give the option `degrees=True` to the family, "
            "or --degrees on the command line)"
        )
        cause = "are past 360 degrees" if self.degrees else f"are past 2 pi, {hint}"
        return {cause: np.abs(y) > 2 * np.pi + 1e-2}

    def frame(self, y: Array) -> Frame:
        return Frame(float(np.arctan2(np.sin(y).sum(), np.cos(y).sum())), 1.0)

    def keys(self, y: Array, frame: Frame, rng: np.random.Generator) -> list[Array]:
        turn = wrap(y - frame.centre)
        return [np.abs(turn), np.abs(turn), turn] if self.varies("mean") else [np.abs(turn)]

    def jump(self, y: Array, frame: Frame, /, **values: Any) -> tuple[Array, Array]:
        at = self.cdf(y - frame.centre, **values | {"mean": values["mean"] - frame.centre})
        return at, at

    def ranking(self) -> list[str]:
        return ["concentration", "mean"]

    def resultant(self, y: Array, average: Average) -> tuple[Array, Array]:
        """The mean direction and mean resultant length within each state."""
        cosine, sine = average(np.cos(y)), average(np.sin(y))
        if self.varies("mean"):
            return np.arctan2(sine, cosine), np.hypot(cosine, sine).clip(0.02, 1 - 1e-7)
        mean = self.fixed.get("mean", self.frame(y).centre)
        length = cosine * np.cos(mean) + sine * np.sin(mean)
        return np.full_like(length, mean), length.clip(0.02, 1 - 1e-7)


class VonMises(Circular):
    """Angles, with parameters `mean` and `concentration`.

    Parameters
    ----------
    mean, concentration, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.
    degrees
        Whether the data are in degrees. The parameters are always in radians.

    Examples
    --------
    >>> import markovlab as ml
    >>> fit = ml.HMM(1, ml.VonMises(concentration=4, degrees=True)).fit([80, 100])
    >>> fit.emissions.round(2).to_dict("records")
    [{'mean': 1.57, 'concentration': 4.0}]
    """

    parameters = (
        Parameter("mean", ANGLE),
        Parameter("concentration", NON_NEGATIVE, interior=(0.05, np.inf)),
    )
    exponential, kernel = True, "vonmises"

    def logpdf(self, y: Array, mean: Array, concentration: Array) -> Array:
        fall = 2 * concentration * np.sin((y - mean) / 2) ** 2
        return -fall - np.log(special.i0e(concentration)) - LOG_2PI

    def cdf(self, y: Array, mean: Array, concentration: Array) -> Array:
        from scipy.stats import vonmises

        start = vonmises.cdf(-np.pi - mean, concentration)
        return vonmises.cdf(wrap(y) - mean, concentration) - start

    def sample(self, rng: np.random.Generator, mean: Array, concentration: Array) -> Array:
        return rng.vonmises(mean, concentration)

    def guess(self, y: Array, average: Average) -> Values:
        mean, length = self.resultant(y, average)
        return {"mean": mean, "concentration": length * (2 - length**2) / (1 - length**2)}

    def information(self, mean: Array, concentration: Array) -> dict[str, Any]:
        square = concentration**2
        return {"mean": square / (2 + concentration), "concentration": square / (2 + 2 * square)}

    def extent(self, mean: Array, concentration: Array) -> tuple[None, Array]:
        return None, np.maximum(concentration, 1.0) ** -0.5

    def statistics(self, y: Array, centre: float) -> list[Array]:
        # cos - 1 by the half angle, which keeps the digits that a high concentration multiplies.
        return [-2 * np.sin((y - centre) / 2) ** 2, np.sin(y - centre)]

    def natural(self, centre: float, mean: Array, concentration: Array) -> list[Array]:
        along, across = concentration * np.cos(mean - centre), concentration * np.sin(mean - centre)
        return [along - concentration - np.log(special.i0e(concentration)) - LOG_2PI, along, across]

    def natural_score(
        self, totals: Array, centre: float, mean: Array, concentration: Array
    ) -> Values:
        count, cosines, sines = totals[0], totals[0] + totals[1], totals[2]
        along, across = concentration * np.cos(mean - centre), concentration * np.sin(mean - centre)
        expected = concentration * special.i1e(concentration) / special.i0e(concentration)
        return {
            "mean": sines * along - cosines * across,
            "concentration": cosines * along + sines * across - count * expected,
        }


class WrappedCauchy(Circular):
    """Angles with heavy tails, with parameters `mean` and `concentration` (from 0 to 1).

    Parameters
    ----------
    mean, concentration, shared
        Values to fix or formulas, and names to share between states, as for any `Family`.
    degrees
        Whether the data are in degrees. The parameters are always in radians.

    Examples
    --------
    >>> import markovlab as ml
    >>> fit = ml.HMM(1, ml.WrappedCauchy(concentration=0.5)).fit([0.8, 1.0, 1.2])
    >>> fit.emissions.round(2).to_dict("records")
    [{'mean': 1.0, 'concentration': 0.5}]
    """

    parameters = (
        Parameter("mean", ANGLE),
        Parameter("concentration", PROBABILITY, interior=(0.02, 1.0)),
    )
    narrowest, kernel = 1e-4, "wrappedcauchy"

    def logpdf(self, y: Array, mean: Array, concentration: Array) -> Array:
        rho = concentration
        distance = (1 - rho) ** 2 + 4 * rho * np.sin((y - mean) / 2) ** 2
        return np.log1p(-(rho**2)) - LOG_2PI - np.log(distance)

    def cdf(self, y: Array, mean: Array, concentration: Array) -> Array:
        def wound(turn: Array) -> Array:
            extra = np.arctan2(concentration * np.sin(turn), 1 - concentration * np.cos(turn))
            return (turn + 2 * extra) / (2 * np.pi)

        return wound(wrap(y) - mean) - wound(-np.pi - mean)

    def sample(self, rng: np.random.Generator, mean: Array, concentration: Array) -> Array:
        tangent = (1 - concentration) / (1 + concentration) * rng.standard_cauchy(mean.shape)
        return wrap(mean + 2 * np.arctan(tangent))

    def guess(self, y: Array, average: Average) -> Values:
        mean, length = self.resultant(y, average)
        return {"mean": mean, "concentration": np.minimum(length, 1 - 0.3 * np.sqrt(1 - length))}

    def responses(self, y: Array) -> tuple[list[Array], None]:
        return [np.sin(y / 2), np.cos(y / 2)], None

    def information(self, mean: Array, concentration: Array) -> dict[str, Any]:
        common = 2 * (concentration / (1 + concentration)) ** 2
        return {"mean": common / np.maximum(1 - concentration, 1e-9) ** 2, "concentration": common}

    def extent(self, mean: Array, concentration: Array) -> tuple[None, Array]:
        return None, 1 - concentration
