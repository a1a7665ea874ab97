"""The three functions that an estimator can maximise: ML, QL of order k, and PL.

Each is a sum over the windows of a sequence, so it is `counts @ table(kernel)`. Fitting,
variances and tests see only that table.
"""

from dataclasses import dataclass

import numpy as np

from markovlab.chains import laws
from markovlab.core.errors import InputError, unknown

METHODS = ("ml", "ql", "pl")


@dataclass(frozen=True)
class Criterion:
    """One method of estimation, for chains of one order."""

    method: str
    order: int
    k: int | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if self.method != "ql" and self.k is not None:
            raise InputError(f'k is the order of method="ql"; method="{self.method}" has none.')
        if self.method == "ql" and not (isinstance(self.k, int | np.integer) and self.k >= 2):
            raise InputError(f'method="ql" needs a whole number k of at least 2, not {self.k!r}.')

    @property
    def name(self) -> str:
        return f"{self.method.upper()}{self.k or ''}"

    @property
    def width(self) -> int:
        """The length of the windows that are counted."""
        if self.method == "pl":
            return 2 * self.order + 1
        return min(self.k or self.order + 1, self.order + 1)

    def table(self, kernel: np.ndarray) -> np.ndarray:
        """What each window adds, then what each opening context adds (nothing, but for ML)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.method == "ml":
                opening = np.log(laws.context_law(kernel))
                return np.concatenate([_flat(np.log(kernel)), opening], axis=-1)
            terms = _pseudo(kernel) if self.k is None else _quasi(kernel, self.k)
        return np.concatenate([terms, np.zeros(kernel.shape[:-1])], axis=-1)


def _quasi(kernel: np.ndarray, k: int) -> np.ndarray:
    """The log-probability of k consecutive symbols.

    A long window is one context and k - order transitions. As in the paper, each transition
    seen stands for those k - order, which differs from sliding the window only at the two ends
    of a sequence and allows k to exceed its length.
    """
    order = laws.order_of(kernel)
    if k <= order:
        return np.log(laws.window_law(kernel, k))
    return _flat(np.log(laws.context_law(kernel))[..., None] + (k - order) * np.log(kernel))


def _pseudo(kernel: np.ndarray) -> np.ndarray:
    """The log-probability of a symbol given the `order` symbols on each side of it."""
    contexts, size = kernel.shape[-2:]
    path = np.ones(kernel.shape[:-1], kernel.dtype)
    for _ in range(laws.order_of(kernel) + 1):
        path = laws.extend(path, kernel)
    path = path.reshape(*kernel.shape[:-2], contexts, size, contexts)
    total = path.sum(axis=-2, keepdims=True)
    return np.log(path / np.where(total == 0, 1, total)).reshape(*kernel.shape[:-2], -1)


def _flat(table: np.ndarray) -> np.ndarray:
    return table.reshape(*table.shape[:-2], -1)
