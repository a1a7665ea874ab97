"""Simulated experiments: samples of individuals drawn from known laws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from markovlab.comparison.samples import Samples, models_for
from markovlab.core.data import Data
from markovlab.core.derivatives import positive_definite
from markovlab.core.errors import InputError, LimitError, located, require_count
from markovlab.core.interfaces import Law, Likelihood
from markovlab.core.links import NON_NEGATIVE
from markovlab.inference.influence import unit_scores
from markovlab.inference.result import FitResult, Model

# The sd between individuals: of every parameter, or by name. None takes it from a pilot.
Spread: TypeAlias = float | Mapping[str, float] | None

MOST_ROWS = 10**8  # in one replicate
SIMULATED_ROWS = 2**20  # in one batch


@dataclass(frozen=True)
class Population:
    """Individuals whose working parameters are `theta + scatter @ standard normals`."""

    law: Law
    template: Likelihood
    theta: np.ndarray
    scatter: np.ndarray | None  # (d,) for independent parameters, or (d, d)

    @classmethod
    def of(cls, truth: Law | FitResult, n: int, spread: Spread) -> Population:
        law: Any = getattr(truth, "estimate", truth)
        if not hasattr(law, "template"):
            raise InputError(
                f"A truth must be a fit or come from model.at(...), not {type(truth).__name__}."
            )
        template = law.template(n)
        layout, theta = template.layout, template.layout.pack(law)
        if spread is None and law is not truth:
            if not hasattr(truth, "individuals"):
                raise InputError(
                    "A saved fit does not hold the data that show how its individuals vary. Fit "
                    "the pilot again, or give `spread` (0 for none)."
                )
            if len((pilot := cast(FitResult, truth)).individuals) > 2:
                return cls(law, template, theta, layout.scale(theta)[:, None] * _scatter(pilot))
        sd = np.zeros(len(theta))
        named = spread if isinstance(spread, Mapping) else {"all": spread or 0}
        for name, value in named.items():
            with located("In `spread`"):
                sd[layout.select(name)] = NON_NEGATIVE.require("spread", value)
        return cls(law, template, theta, sd * layout.scale(theta) if sd.any() else None)

    def draw(self, count: int, rng: np.random.Generator) -> Data:
        theta = np.tile(self.theta, (count, 1))
        if self.scatter is not None:
            noise = rng.standard_normal(theta.shape)
            theta += noise * self.scatter if self.scatter.ndim == 1 else noise @ self.scatter.T
        return self.template.simulate(theta, np.zeros(count, dtype=np.int64), rng)


def _scatter(fit: FitResult) -> np.ndarray:
    """How a pilot's individuals vary, beyond what estimating each from its own data explains."""
    likelihood, theta, individuals = fit.likelihood, fit.theta, fit.individuals
    if len(theta) > 500:
        raise LimitError("Variation can be estimated for at most 500 parameters; give `spread`.")
    individuals = individuals[likelihood.observed[individuals] > 0]
    information = likelihood.information(theta[None], individuals[None])[0]
    values, vectors = np.linalg.eigh(positive_definite(information, 0.1))
    root = vectors / np.sqrt(values)
    scores, share = unit_scores(likelihood, theta, individuals[:, None])
    scores = scores @ root
    # In these coordinates an individual's score has variance share + share**2 * (variation).
    excess = (scores / share[:, None]).T @ scores - (len(share) - 1) * np.eye(len(theta))
    values, vectors = np.linalg.eigh(excess / (1 - (share**2).sum()))
    return root @ (vectors * np.sqrt(values.clip(0))) / likelihood.layout.scale(theta)[:, None]


@dataclass(frozen=True)
class Experiment:
    models: list[Model]
    populations: list[Population]
    lengths: list[int]
    individuals: list[int]

    @classmethod
    def plan(
        cls,
        model: Model | Sequence[Model],
        truths: Sequence[Law | FitResult],
        n: int | Sequence[int],
        individuals: int | Sequence[int],
        spread: Spread | Sequence[Spread],
    ) -> Experiment:
        models = models_for(model, len(truths))
        lengths, sizes = (
            [require_count(name, x) for x in _for_each(name, value, len(truths))]
            for name, value in (("length n", n), ("number of individuals", individuals))
        )
        if np.dot(lengths, sizes) > MOST_ROWS:
            raise LimitError(f"The limit is {MOST_ROWS:,} rows in one simulated experiment.")
        each = zip(truths, lengths, _for_each("spread", spread, len(truths)), strict=True)
        return cls(models, [Population.of(*arguments) for arguments in each], lengths, sizes)

    @property
    def batch_size(self) -> int:
        parameters = sum(len(p.theta) for p in self.populations) * max(self.individuals)
        rows = int(np.dot(self.lengths, self.individuals))
        return max(1, SIMULATED_ROWS // max(rows, parameters))

    def draw(self, replicates: int, rng: np.random.Generator) -> Samples:
        pairs = zip(self.populations, self.individuals, strict=True)
        parts = [population.draw(replicates * size, rng) for population, size in pairs]
        return Samples.bind(self.models, parts, replicates)

    def truth(self, samples: Samples) -> np.ndarray:
        """(1, total d): the true values as a joint theta of these samples."""
        pairs = zip(samples.likelihoods, self.populations, strict=True)
        return samples.match(np.hstack([lik.layout.pack(p.law) for lik, p in pairs])[None])


def _for_each(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value] * count
    if len(values) != count:
        raise InputError(f"Give one {name}, or one for each of the {count} samples.")
    return values
