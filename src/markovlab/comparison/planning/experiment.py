"""Simulated experiments: samples of individuals drawn from known laws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from markovlab.comparison.compare import models_for
from markovlab.comparison.samples import Samples
from markovlab.core.derivatives import positive
from markovlab.core.errors import InputError, LimitError, require_count, unknown
from markovlab.core.likelihood import Likelihood, Model
from markovlab.core.links import NON_NEGATIVE

MOST_ROWS = 10**8  # in one replicate
BATCH_ROWS = 2**20


@dataclass(frozen=True)
class Population:
    """Individuals whose working parameters are `theta + scatter @ standard normals`."""

    law: Any
    template: Likelihood
    theta: np.ndarray
    scatter: np.ndarray | None  # (d,) for independent parameters, or (d, d)

    @classmethod
    def of(cls, truth: Any, n: int, spread: Any) -> Population:
        law = getattr(truth, "estimate", truth)
        if not hasattr(law, "template"):
            raise InputError(
                f"A truth must be a fit or come from model.at(...), not {type(truth).__name__}."
            )
        template = law.template(n)
        theta = template.working(law)
        if spread is None and law is not truth and not hasattr(truth, "individuals"):
            raise InputError(
                "A saved fit does not hold the data that show how its individuals vary. Fit the "
                "pilot again, or give `spread` (0 for none)."
            )
        if spread is None and len(getattr(truth, "individuals", ())) > 2:
            return cls(law, template, theta, template.variation(theta)[:, None] * _scatter(truth))
        sd = np.zeros(template.size)
        for name, value in (
            spread if isinstance(spread, Mapping) else {"all": spread or 0}
        ).items():
            groups = {"all": slice(None)} if name == "all" else template.groups()
            if name not in groups:
                raise unknown("parameter in `spread`", name, groups)
            sd[groups[name]] = NON_NEGATIVE.require("spread", value)
        return cls(law, template, theta, sd * template.variation(theta) if sd.any() else None)

    def draw(self, count: int, rng: np.random.Generator) -> Any:
        theta = np.tile(self.theta, (count, 1))
        if self.scatter is not None:
            noise = rng.standard_normal(theta.shape)
            theta += noise * self.scatter if self.scatter.ndim == 1 else noise @ self.scatter.T
        return self.template.simulate(theta, np.zeros(count, dtype=np.int64), rng)


def _scatter(fit: Any) -> np.ndarray:
    """How a pilot's individuals vary, beyond what estimating each from its own data explains."""
    likelihood, theta, individuals = fit.likelihood, fit.theta, fit.individuals
    if likelihood.size > 500:
        raise LimitError("Variation can be estimated for at most 500 parameters; give `spread`.")
    individuals = individuals[likelihood.observed[individuals] > 0]
    share = likelihood.observed[individuals] / likelihood.count(individuals)
    values, vectors = np.linalg.eigh(
        positive(likelihood.information(theta[None], individuals[None])[0], 0.1)
    )
    root = vectors / np.sqrt(values)
    scores = likelihood.evaluate(np.tile(theta, (len(share), 1)), individuals[:, None])[1] @ root
    # In these coordinates an individual's score has variance share + share**2 * (variation).
    excess = (scores / share[:, None]).T @ scores - (len(share) - 1) * np.eye(len(theta))
    values, vectors = np.linalg.eigh(excess / (1 - (share**2).sum()))
    return root @ (vectors * np.sqrt(values.clip(0))) / likelihood.variation(theta)[:, None]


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
        truths: Sequence[Any],
        n: Any,
        individuals: Any,
        spread: Any,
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
        parameters = sum(p.template.size for p in self.populations) * max(self.individuals)
        return max(1, BATCH_ROWS // max(int(np.dot(self.lengths, self.individuals)), parameters))

    def draw(self, replicates: int, rng: np.random.Generator) -> Samples:
        pairs = zip(self.populations, self.individuals, strict=True)
        parts = [population.draw(replicates * size, rng) for population, size in pairs]
        return Samples.bind(self.models, parts, replicates)

    def truth(self, samples: Samples) -> np.ndarray:
        """(1, total d): the true values as a joint theta of these samples."""
        pairs = zip(samples.likelihoods, self.populations, strict=True)
        return samples.match(
            np.hstack([k.working(population.law) for k, population in pairs])[None]
        )


def _for_each(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value] * count
    if len(values) != count:
        raise InputError(f"Give one {name}, or one for each of the {count} samples.")
    return values
