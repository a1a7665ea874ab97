"""The working parameters of a parametric chain: the log-odds of each one's place in its range.

The user's own parameters, which the manual calls theta, are `params` from here on.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from markovlab.chains import laws
from markovlab.chains.parametric.family import INSET, KernelFamily
from markovlab.core.layout import Coefficient, Layout, Quantity


class ParametricLayout(Layout):
    def __init__(self, family: KernelFamily, names: tuple[str, ...]) -> None:
        self.family, self.names = family, names

    @cached_property
    def coefficients(self) -> tuple[Coefficient, ...]:
        return tuple(
            Coefficient(name, "transitions", name, self.family.link(i))
            for i, name in enumerate(self.names)
        )

    def selections(self) -> dict[str, np.ndarray]:
        whole = [name for name in ("all", "theta", "transitions") if name not in self.names]
        return dict.fromkeys(whole, np.ones(self.size, bool))

    def natural(self, theta: np.ndarray) -> np.ndarray:
        return self.family.from_cube(expit(theta))

    def working(self, params: np.ndarray) -> np.ndarray:
        return logit(self.family.to_cube(params))

    def slope(self, theta: np.ndarray) -> np.ndarray:
        """The derivative of each natural parameter by its working one."""
        place = np.clip(expit(theta), INSET, 1 - INSET)
        return self.family.cube_slope(place) * place * (1 - place)

    def interior(self, theta: np.ndarray) -> np.ndarray:
        return np.where(np.abs(theta) > 12, 5 * np.sign(theta), theta)

    def pack(self, law: Any) -> np.ndarray:
        if getattr(law.model, "function", None) != self.family.function:
            return np.zeros(self.size)  # a law from outside the family gives only a start
        return self.working(law.params)

    def unpack(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        params = self.natural(theta)
        kernels = self.family.kernels(params)
        return {
            "transitions": np.moveaxis(kernels, 0, -1).reshape(*self.family.shape, -1),
            "stationary": laws.window_law(kernels, 1).T,
            "theta": params.T,
            "params": params.T,
        } | {name: x for name, x in zip(self.names, params.T, strict=True) if name.isidentifier()}

    def quantities(self, theta: np.ndarray) -> dict[str, Quantity]:
        pairs = zip(self.coefficients, self.natural(theta).T, strict=True)
        return {one.name: Quantity.of(one, values) for one, values in pairs}
