"""What an emission family is. A subclass is a few lines of NumPy; see docs/families.md."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, unknown
from markovlab.core.formulas import parse
from markovlab.core.links import Link

Array = np.ndarray
Values = dict[str, Array]  # parameter name to values, which broadcast against the data
Average = Callable[[Array], Array]  # the mean of a function of the data within each state


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family.

    Parameters
    ----------
    name
        As the family's methods take it, and as results show it.
    link
        Its range: one of the links in `markovlab.core.links`.
    interior
        The values between which a search may start, if the estimate can run to a boundary.
    absent
        Its value in a law that does not name it.

    Examples
    --------
    >>> from markovlab.core.links import POSITIVE
    >>> Parameter("scale", POSITIVE).link.low
    0.0
    """

    name: str
    link: Link
    interior: tuple[float, float] | None = None
    absent: float | None = None


@dataclass(frozen=True)
class Frame:
    """The centre and scale of the data, so that the fit does not depend on their units."""

    centre: float = 0.0
    scale: float = 1.0


class Family:
    """The law of an observation given the state.

    A subclass gives `parameters`, `logpdf`, `cdf`, `sample` and `guess`. The rest has defaults.
    Derivatives are by the linked parameters: log sd, not sd.

    Parameters
    ----------
    shared
        What is estimated but equal in all states: a parameter, a term of the formulas such as
        "dose", or a term of one parameter's, "mean:dose".
    **settings
        A value fixes a parameter: one for all states, or a list in which None leaves a state free.
        Text is a formula for it, on the scale of its link.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.Normal(mean=[0, None], shared="sd")
    Normal(mean=(0.0, None), shared=('sd',))
    >>> ml.Gamma(mean="~ light + dose", shared="dose")
    Gamma(mean='~ light + dose', shared=('dose',))
    """

    parameters: tuple[Parameter, ...] = ()
    discrete = False
    narrowest = 1e-6  # a state narrower than this, relative to the data, is degenerate
    # The log-density is `natural . statistics + base`, which is much faster to fit.
    exponential = False
    kernel = ""  # the engine's compiled density, if it has one, for what `natural` cannot serve
    # Columns of the data, such as a number of trials, that the methods of y take by these keywords.
    given: Mapping[str, str] = {}
    weight = 1.0  # how many trials a typical value sums up

    def __init__(self, *, shared: str | Sequence[str] = (), **settings: Any) -> None:
        self.shared = (shared,) if isinstance(shared, str) else tuple(shared)
        known = self.settable()
        for name in settings.keys() - known.keys():
            raise unknown(f"parameter of {type(self).__name__}", name, known)
        texts = {name: x for name, x in settings.items() if isinstance(x, str)}
        self.formulas = {name: x for name, x in texts.items() if _has_covariates(name, x)}
        choices = list(known)
        for name, formula in self.formulas.items():
            choices += [x for term in parse(formula).terms() for x in (term, f"{name}:{term}")]
        for name in set(self.shared) - set(choices):
            kind = "parameter or term" if self.formulas else "parameter"
            raise unknown(f"{kind} of {type(self).__name__}", name, dict.fromkeys(choices))
        self.fixed: dict[str, Any] = {}
        for name, value in settings.items():
            if value is None or name in texts:
                continue
            if name in self.shared:
                raise InputError(f"The parameter {name!r} cannot be both fixed and shared.")
            known[name].link.require(name, [x for x in np.ravel(value) if x is not None])
            entries = tuple(None if x is None else float(x) for x in np.ravel(value))
            self.fixed[name] = entries if np.ndim(value) else entries[0]

    def settable(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build this family again."""
        return self.fixed | self.formulas | ({"shared": self.shared} if self.shared else {})

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.arguments().items())
        return f"{type(self).__name__}({given})"

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and self.arguments() == other.arguments()

    def __hash__(self) -> int:
        return hash(type(self))

    # The law.

    def logpdf(self, y: Array, *args: Any, **values: Any) -> Array:
        raise NotImplementedError

    def cdf(self, y: Array, *args: Any, **values: Any) -> Array:
        raise NotImplementedError

    def sample(self, rng: np.random.Generator, *args: Any, **values: Any) -> Array:
        raise NotImplementedError

    def guess(self, y: Array, average: Average) -> Values:
        """Rough estimates for each state, from moments."""
        raise NotImplementedError

    def score(self, y: Array, *args: Any, **values: Any) -> Values:
        """Derivatives of `logpdf`. By default, central differences."""
        scores = {}
        for parameter in self.parameters:
            link, name = parameter.link, parameter.name
            linked = link.forward(values[name])
            step = 1e-5 * (self.frame(y[~np.isnan(y)]).scale if link.name == "location" else 1.0)
            high, low = linked + step, linked - step
            up, down = (self.logpdf(y, **values | {name: link.inverse(x)}) for x in (high, low))
            scores[name] = (up - down) / (high - low)
        return scores

    def jump(self, y: Array, frame: Frame, /, **values: Any) -> tuple[Array, Array]:
        """The distribution function just below y and at it, for pseudo-residuals."""
        at = self.cdf(y, **values)
        return self.cdf(y - 1, **values) if self.discrete else at, at

    def information(self, *args: Any, **values: Any) -> dict[str, Any]:
        """Rough information in one observation. It scales first steps and state distances."""
        return {}

    def extent(self, *args: Any, **values: Any) -> tuple[Any, Any] | None:
        """Where the density lies and how wide it is, if it can shrink onto one value."""
        return None

    def natural(self, centre: float, *args: Any, **values: Any) -> Sequence[Array]:
        """The coefficients of the constant 1 and then of each statistic."""
        raise NotImplementedError

    def statistics(self, y: Array, centre: float) -> Sequence[Array]:
        raise NotImplementedError

    def natural_score(self, totals: Array, centre: float, *args: Any, **values: Any) -> Values:
        """Derivatives of `natural . totals`."""
        raise NotImplementedError

    def base(self, y: Array, centre: float) -> Array | None:
        """The part of the log-density that no parameter enters."""
        return None

    def responses(self, y: Array) -> tuple[Sequence[Array], Array | None]:
        """What the `kernel` reads of the data, and the part of the log-density that it omits."""
        return [y], None

    # The data.

    def encode(self, column: Any) -> Array:
        """The user's values as floats, NaN where missing."""
        if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
            return column.astype(float, copy=False)
        given = pd.Series(np.asarray(column, dtype=object))
        numbers = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
        # Infinity is refused with its rows named, which is what text deserves too.
        return np.where(np.isnan(numbers) & given.notna().to_numpy(), np.inf, numbers)

    def decode(self, y: Array) -> Array:
        """The inverse of `encode`."""
        return y

    def as_covariate(self, column: Any) -> Array:
        """The user's values as a formula's `lag` sees them."""
        return self.encode(column)

    def faults(self, y: Array) -> dict[str, Array]:
        """For each way that values can be impossible, a mask of those that are."""
        return {}

    def adapt(self, column: Any) -> Family:
        """The family to fit to these data, where they decide which parameters exist."""
        return self

    def knowing(self, *args: Any, **given: Any) -> Family:
        """The family with the `weight` that its `given` columns show."""
        return self

    def having(self, names: Sequence[str]) -> Family:
        """The family of a law that is given values for these parameters."""
        return self

    def frame(self, y: Array) -> Frame:
        low, centre, high = np.quantile(y, [0.025, 0.5, 0.975])
        return Frame(centre, (high - low) / 4 or y.std() or 1.0)

    def keys(self, y: Array, frame: Frame, rng: np.random.Generator) -> list[Array]:
        """Functions of the data whose high and low values might belong to different states."""
        level, deviation = y, np.abs(y - frame.centre)
        if self.discrete or not any(self.varies(p.name) for p in self.parameters[1:]):
            return [level]
        return [level, level, deviation] if self.varies(self.parameters[0].name) else [deviation]

    # The parameters.

    def varies(self, name: str) -> bool:
        """Whether the parameter can differ between states."""
        return self.setting(name) not in self.shared and not isinstance(self.fixed.get(name), float)

    def ranking(self) -> list[str]:
        """States are reported by increasing value of the first of these that varies."""
        return [parameter.name for parameter in self.parameters]

    def setting(self, name: str) -> str:
        """The keyword under which a parameter is given a formula, or shared."""
        return name

    def from_linked(self, linked: Values) -> Values:
        return {p.name: p.link.inverse(linked[p.name]) for p in self.parameters}

    def to_linked(self, values: Values) -> Values:
        return {p.name: p.link.forward(values[p.name]) for p in self.parameters}

    def reported(self) -> tuple[Parameter, ...]:
        """The parameters that `from_linked` gives: the free ones and any that they imply."""
        return self.parameters


def _has_covariates(name: str, formula: str) -> bool:
    if "~" not in formula:
        raise InputError(f"The {name} must be numbers, or a formula like '~ x', not {formula!r}.")
    return bool(parse(formula).sources)


def moments(y: Array, average: Average) -> tuple[Array, Array]:
    """The mean and sd within each state, the sd kept off zero."""
    centre = y.mean()
    shift = average(y - centre)
    variance = average((y - centre) ** 2) - shift**2
    return centre + shift, np.sqrt(np.maximum(variance, 1e-8 * y.var()))
