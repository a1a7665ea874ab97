"""What defines a parametric chain: the user's function, its bounds, and the estimator."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from markovlab.chains.counts import Sequences
from markovlab.chains.parametric.criteria import Criterion
from markovlab.chains.parametric.family import Bounds, KernelFamily
from markovlab.chains.parametric.layout import ParametricLayout
from markovlab.chains.parametric.variance import unidentified
from markovlab.chains.symbols import Symbols, as_missing, as_symbols, read_sequences
from markovlab.core.data import Data
from markovlab.core.errors import InputError, LimitError, listing
from markovlab.core.inputs import VALUE, DataLike

MOST_WINDOWS = 2**20


@dataclass(frozen=True)
class ParametricSpec:
    """The settings of a `ParametricChain`, which describes them."""

    function: Callable[[np.ndarray], ArrayLike]
    bounds: Bounds
    method: str = "ml"
    k: int | None = None
    symbols: Sequence[Hashable] | None = None
    missing: Iterable[Hashable] | float = ()
    names: Sequence[str] | None = None
    family: KernelFamily = field(init=False, repr=False, compare=False)
    criterion: Criterion = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        family = KernelFamily(self.function, self.bounds)
        criterion = Criterion(self.method, family.order, self.k)
        if family.size**criterion.width > MOST_WINDOWS:
            raise LimitError(
                f"{criterion.name} needs all {family.size**criterion.width:,} windows of "
                f"{criterion.width} symbols; the limit is {MOST_WINDOWS:,}."
            )
        names = [f"theta[{i}]" for i in range(family.dimension)]
        vars(self).update(
            family=family,
            criterion=criterion,
            bounds=tuple(zip(family.low.tolist(), family.high.tolist(), strict=True)),
            symbols=_exactly(self.symbols, family.size, "`symbols`"),
            missing=as_missing(self.missing),
            names=_exactly(self.names, family.dimension, "`names`") or tuple(names),
        )

    @cached_property
    def layout(self) -> ParametricLayout:
        return ParametricLayout(self.family, tuple(self.names or ()))

    def using(self, method: str | None = None, k: int | None = None) -> Self:
        """The same family with another estimator."""
        method = method or self.method
        k = self.k if k is None and method == self.method else k
        return self if (method, k) == (self.method, self.k) else replace(self, method=method, k=k)

    def read(self, data: DataLike) -> Data:
        return read_sequences(data)

    def encode(self, data: Data) -> Sequences:
        """The data, coded by the indices of the transition function."""
        symbols = tuple(self.symbols or self._symbols_of(data))
        return Sequences.of(data, symbols, as_missing(self.missing))

    def check_estimable(self) -> None:
        """Refuse a family that is reducible, or that the criterion cannot identify, everywhere."""
        faults = []
        for theta in self.family.typical_points:
            try:
                point, kernel = self.family.checked(theta)
                return self.check_identified(kernel, self.family.slopes(point))
            except InputError as error:
                faults.append(error)
        raise faults[0]

    def check_identified(self, kernel: np.ndarray, slopes: np.ndarray, where: str = "") -> None:
        flat = unidentified(self.criterion, kernel, slopes)
        if not len(flat):
            return
        names = listing(self.layout.names[i] for i in flat)
        what = names if len(flat) == 1 else f"{names}, or a combination of them,"
        reason = {
            "ml": "the transition probabilities",
            "ql": f"the stationary law of {self.criterion.width} consecutive symbols",
            "pl": "the full conditionals",
        }[self.method]
        advice = (
            ' Use a larger k, or method="ml".' if self.criterion.width <= self.family.order else ""
        )
        raise InputError(
            f"{self.criterion.name} cannot identify {names}{where}: {what} can change without "
            f"changing {reason}.{advice}"
        )

    def _symbols_of(self, data: Data) -> Symbols:
        seen, size = Sequences.of(data, None, as_missing(self.missing)).symbols, self.family.size
        if set(seen) <= set(range(size)):
            return tuple(range(size))
        ordered = tuple(pd.factorize(np.array(seen, dtype=object), sort=True)[1])
        if len(seen) != size:
            raise InputError(
                f"The transition function has {size} symbols, but the data hold {len(seen)} "
                f"({listing(map(repr, seen), 12)}). Name those of the function in `symbols=`."
            )
        if seen != ordered and isinstance(data.columns[VALUE], pd.Categorical):
            raise InputError(
                f"The categories ({listing(seen, 12)}) are not in sorted order, so it is unclear "
                "which index of the transition function each has. Name them in `symbols=`."
            )
        return ordered


def _exactly(items: Iterable[Hashable] | None, count: int, what: str) -> Symbols | None:
    listed = None if items is None else as_symbols(items, what)
    if listed is not None and len(listed) != count:
        raise InputError(f"{what} must name {count}, but it names {len(listed)}.")
    return listed
