"""What a simulated sample is drawn from: a law, and how individuals vary around it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from markovlab.core.data import Data
from markovlab.core.errors import InputError, LimitError, located
from markovlab.core.interfaces import Law, Likelihood
from markovlab.core.layout import Layout
from markovlab.core.links import NON_NEGATIVE
from markovlab.core.random import generator
from markovlab.core.thresholds import MOST_RANDOM, POPULATION
from markovlab.inference.mixed.layout import MixedLayout
from markovlab.inference.mixed.population import fit_population
from markovlab.inference.profile import link_units
from markovlab.inference.result import FitResult, Hierarchical

# The sd between individuals: of every parameter, or by name. None takes it from a pilot.
Spread: TypeAlias = float | Mapping[str, float] | None


@dataclass(frozen=True)
class Population:
    """Individuals whose working parameters are `theta + loadings @ standard normals`."""

    law: Law
    template: Likelihood
    theta: np.ndarray
    loadings: np.ndarray | None  # (d, effects), or the sds (d,) of independent parameters

    @classmethod
    def of(cls, truth: Law | FitResult, n: int, spread: Spread) -> Population:
        law: Any = getattr(truth, "estimate", truth)
        if not hasattr(law, "template"):
            raise InputError(
                f"A truth must be a fit or come from model.at(...), not {type(truth).__name__}."
            )
        template = law.template(n)
        layout, theta = template.layout, template.layout.pack(law)
        if spread is not None or law is truth:
            loadings = _stated(spread, layout) * layout.scale(theta)
        elif isinstance(truth, FitResult):
            loadings = _of_pilot(truth, law.model) * layout.scale(theta)[:, None]
        else:
            loadings = _of_saved(truth, layout, theta)
        return cls(law, template, theta, loadings if loadings.any() else None)

    def draw(self, count: int, rng: np.random.Generator) -> Data:
        theta, loadings = np.tile(self.theta, (count, 1)), self.loadings
        if loadings is not None:
            noise = rng.standard_normal((count, loadings.shape[-1]))
            theta += noise * loadings if loadings.ndim == 1 else noise @ loadings.T
        return self.template.simulate(theta, np.zeros(count, dtype=np.int64), rng)


def _stated(spread: Spread, layout: Layout) -> np.ndarray:
    """(d,) sds, in units of the layout's `scale`."""
    sd = np.zeros(layout.size)
    named = spread if isinstance(spread, Mapping) else {"all": spread or 0}
    for name, value in named.items():
        with located("In `spread`"):
            sd[layout.select(name)] = NON_NEGATIVE.require("spread", value)
    return sd


def _of_pilot(fit: FitResult, model: object) -> np.ndarray:
    """(d, effects): the loadings of its mixed model, in units of the layout's `scale`."""
    likelihood, search = fit.likelihood, fit.search
    individuals = fit.individuals[likelihood.observed[fit.individuals] > 0]
    if not isinstance(model, Hierarchical) and len(individuals) >= POPULATION:
        # A chain is always fitted pooled, so its fit has yet to show how individuals differ.
        if likelihood.layout.size > MOST_RANDOM:
            raise LimitError(
                f"Spreads can be estimated for at most {MOST_RANDOM} parameters; give `spread`."
            )
        likelihood, search = fit_population(likelihood, search, individuals, "auto", generator(0))
    layout, theta = likelihood.layout, search.theta
    if not isinstance(layout, MixedLayout):
        return np.zeros((1, 0))
    scale = layout.inner.scale(theta[layout.typical])
    return layout.loadings(theta[None])[0] / scale[:, None] * _bessel(len(individuals))


def _of_saved(fit: Any, layout: Layout, theta: np.ndarray) -> np.ndarray:
    """(d,) working sds. A saved fit has them on the links' scales, and has no correlations."""
    if getattr(fit, "spread", None) is None:
        raise InputError(
            "This saved fit does not say how its individuals vary. Fit the pilot again, or give "
            "`spread` (0 for none)."
        )
    sd = fit.spread.reindex(layout.table.index, fill_value=0.0).to_numpy()
    return sd / link_units(layout, theta) * _bessel(len(fit.by_individual)) if sd.any() else sd


def _bessel(individuals: int) -> float:
    """Maximum likelihood measures a spread around the individuals' own mean, so it is too small."""
    return float(np.sqrt(individuals / (individuals - 1)))
