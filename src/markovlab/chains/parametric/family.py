"""A user's function from parameters to transition probabilities, checked and differentiated."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from markovlab.chains import laws
from markovlab.core.errors import InputError, LimitError
from markovlab.core.links import REAL, Link

MOST_CONTEXTS = 1024  # each evaluation solves a dense system of this size
INSET = 1e-9  # searches keep this far inside the bounds, where a function may be undefined
STEP = 1e-6  # of the central differences, as a share of a parameter's range or size
OPEN = 1e6  # how far an open side is searched
MODERATE = 4.0  # probabilities are often 0 or 1 far from the origin, so more is tried this near it

Bounds = Sequence[tuple[float | None, float | None]]


class KernelFamily:
    """Kernels (contexts, symbols) as a function of theta, which lies in a box.

    Points of the box where the function gives a negative or undefined probability are outside
    the family. That lets a box enclose, say, a simplex.
    """

    def __init__(self, function: Callable[[np.ndarray], ArrayLike], bounds: Bounds) -> None:
        self.function = function
        self.low, self.high = _read_bounds(bounds)
        self.dimension = len(self.low)
        self._origin = np.clip(0, self.low, self.high)
        reach = OPEN * (1 + np.abs(self._origin))
        self._start = np.arcsinh(np.where(np.isinf(self.low), -reach, self.low))
        self._span = np.arcsinh(np.where(np.isinf(self.high), reach, self.high)) - self._start
        centre = self.from_cube(self._moderate(np.full(self.dimension, 0.5)))
        self.shape = np.shape(function(centre))
        if len(self.shape) < 2 or len(set(self.shape)) != 1 or self.shape[0] < 2:
            raise InputError(
                "The transition function must return an array of shape (symbols,) * (order + 1), "
                f"with at least 2 symbols and order 1 or more, but it returned shape {self.shape}."
            )
        self.size, self.order = self.shape[0], len(self.shape) - 1
        self.contexts = self.size**self.order
        if self.contexts > MOST_CONTEXTS:
            raise LimitError(
                f"Order {self.order} on {self.size} symbols has {self.contexts:,} contexts; "
                f"the limit for a parametric chain is {MOST_CONTEXTS:,}."
            )

    def from_cube(self, place: np.ndarray) -> np.ndarray:
        """Theta at points of the unit cube, which searches use in place of the box.

        The map is even in asinh(theta): nearly linear for a small range, and logarithmic for a
        wide or open one.
        """
        return np.sinh(self._start + self._span * np.clip(place, INSET, 1 - INSET))

    def to_cube(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `from_cube`."""
        return np.clip((np.arcsinh(theta) - self._start) / self._span, INSET, 1 - INSET)

    def cube_slope(self, place: np.ndarray) -> np.ndarray:
        """The derivative of `from_cube`."""
        return self._span * np.hypot(1, self.from_cube(place))

    def kernels(self, thetas: np.ndarray) -> np.ndarray:
        """The kernels at thetas (..., d); all NaN for a theta outside the family."""
        flat = thetas.reshape(-1, self.dimension)
        with np.errstate(all="ignore"):
            values = np.array([self._call(theta) for theta in flat.copy()], float)
        kernels = values.reshape(-1, self.contexts, self.size)
        kernels[~((kernels > -1e-14) & (kernels < np.inf)).all(axis=(1, 2))] = np.nan
        kernels = np.maximum(kernels, 0)
        wrong = np.argwhere(np.abs(kernels.sum(axis=2) - 1) > laws.SUM_TOLERANCE)
        if len(wrong):
            point, context = wrong[0]
            index = ", ".join(str(i) for i in np.unravel_index(context, self.shape[:-1]))
            raise InputError(
                f"The transition probabilities do not sum to one: at theta = {show(flat[point])}, "
                f"those at index [{index}] sum to {kernels[point, context].sum():.10g}. The last "
                "axis must be the next symbol."
            )
        return kernels.reshape(*thetas.shape[:-1], self.contexts, self.size)

    def slopes(self, thetas: np.ndarray) -> np.ndarray:
        """The derivatives of the kernels: shape (..., d, contexts, symbols)."""
        step = STEP * np.minimum(self.high - self.low, 1 + np.abs(thetas))
        moves = step[..., None] * np.eye(self.dimension)
        centre = thetas[..., None, :]
        # At a bound the difference becomes one-sided.
        ends = np.clip([centre - moves, centre + moves], *self.inner_box)
        values = self.kernels(ends)
        outside = np.isnan(values[..., 0, 0])
        if outside.any():
            ends[outside] = np.broadcast_to(centre, ends.shape)[outside]
            values[outside] = self.kernels(ends[outside])
        run = (ends[1] - ends[0]).sum(axis=-1)
        return (values[1] - values[0]) / np.where(run > 0, run, np.inf)[..., None, None]

    @property
    def inner_box(self) -> np.ndarray:
        return self.from_cube(np.outer([0, 1], np.ones(self.dimension)))

    @cached_property
    def screen(self) -> tuple[np.ndarray, np.ndarray]:
        """Points spread evenly over the unit cube, and the indices of each one's neighbours."""
        from scipy.spatial import KDTree
        from scipy.stats import qmc

        power = min(7 + self.dimension, 12) if self.contexts <= 64 else 7
        points = qmc.Sobol(self.dimension, seed=0).random_base2(power)
        points = np.unique([*points, *self._moderate(points)], axis=0)
        return points, KDTree(points).query(points, 4 * self.dimension + 1)[1][:, 1:]

    @cached_property
    def typical_points(self) -> np.ndarray:
        """A few thetas inside the family, at no special values."""
        steps = np.sqrt(np.pi * np.arange(1, self.dimension + 1) ** 1.1)
        for count in (4, 4096):
            points = np.outer(np.arange(1, count + 1), steps) % 1
            thetas = self.from_cube(np.vstack([self._moderate(points), points]))
            inside = (theta for theta in thetas if not np.isnan(self.kernels(theta)).any())
            if found := list(islice(inside, 4)):
                return np.array(found)
        raise InputError(
            "The transition function gave a negative or undefined probability everywhere that it "
            "was tried within the bounds."
        )

    def link(self, index: int) -> Link:
        """The scale for a parameter's intervals: the log-odds of its place in its range."""

        def along(function: Callable[[np.ndarray], np.ndarray], value: np.ndarray) -> np.ndarray:
            return function(np.asarray(value)[..., None] + np.zeros(self.dimension))[..., index]

        if np.isinf([self.low[index], self.high[index]]).all():
            return REAL
        return Link(
            "bounded",
            lambda value: logit(along(self.to_cube, value)),
            lambda linked: along(self.from_cube, expit(linked)),
            self.low[index],
            self.high[index],
        )

    def proper_kernels(self, thetas: np.ndarray) -> np.ndarray:
        """The kernels at thetas (points, d), which must all be inside the family."""
        kernels = self.kernels(thetas)
        outside = np.isnan(kernels[:, 0, 0])
        if outside.any():
            raise InputError(
                f"At theta = {show(thetas[outside][0])} a transition probability is negative or "
                "undefined."
            )
        return kernels

    def checked(self, theta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """A theta that the user names, and its kernel, which must be a proper, irreducible one."""
        point = np.atleast_1d(np.asarray(theta, float))
        if point.shape != (self.dimension,):
            raise InputError(
                f"theta must hold {self.dimension} value(s), one for each pair of bounds, but it "
                f"has shape {point.shape}."
            )
        if not ((self.low <= point) & (point <= self.high)).all():
            raise InputError(f"theta = {show(point)} is outside the bounds.")
        kernel = self.proper_kernels(point[None])[0]
        laws.check_irreducible(kernel, f" at theta = {show(point)}")
        return point, kernel

    def _moderate(self, place: np.ndarray) -> np.ndarray:
        """The unit cube shrunk onto its part that is near the origin."""
        low, high = self.to_cube(self._origin + np.array([[-MODERATE], [MODERATE]]))
        return low + place * (high - low) if (high - low < 0.99).any() else place

    def _call(self, theta: np.ndarray) -> ArrayLike:
        try:
            return self.function(theta)
        except ArithmeticError:  # math.exp overflows where numpy.exp gives inf
            return np.full(self.shape, np.nan)


def show(theta: np.ndarray) -> str:
    return "[" + ", ".join(f"{value:.6g}" for value in theta) + "]"


def _read_bounds(bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
    try:
        low, high = np.array(bounds, float).reshape(len(bounds), 2).T  # None becomes NaN
    except (TypeError, ValueError):
        low = high = np.empty(0)
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    if not len(low) or (low >= high).any():
        raise InputError(
            "bounds must hold one (low, high) pair for each parameter, with low below high, "
            f"such as [(0, 1)]; got {bounds!r}."
        )
    return low, high
