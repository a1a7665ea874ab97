"""Simulated experiments: samples of individuals drawn from known laws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from markovlab.comparison.allocation import Allocation
from markovlab.comparison.planning.truth import Population, Spread
from markovlab.comparison.samples import Samples, models_for, resolved
from markovlab.core.errors import InputError, LimitError, require_count
from markovlab.core.interfaces import Law
from markovlab.inference.result import FitResult, Model

MOST_ROWS = 10**8  # in one replicate
SIMULATED_ROWS = 2**20  # in one batch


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
        lengths = _counts("length n", n, len(truths))
        sizes = _sizes(individuals, lengths)
        each = zip(truths, lengths, _for_each("spread", spread, len(truths)), strict=True)
        return cls(models, [Population.of(*arguments) for arguments in each], lengths, sizes)

    def with_individuals(self, individuals: int | Sequence[int]) -> Experiment:
        return replace(self, individuals=_sizes(individuals, self.lengths))

    def resolved(self) -> Experiment:
        """With the models that `compare` would fit to so many individuals."""
        return replace(self, models=resolved(self.models, self.individuals))

    @property
    def allocation(self) -> Allocation:
        return Allocation.plain(self.individuals)

    @property
    def names(self) -> list[str]:
        return [str(j + 1) for j in range(len(self.models))]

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


def _sizes(individuals: int | Sequence[int], lengths: Sequence[int]) -> list[int]:
    sizes = _counts("number of individuals", individuals, len(lengths))
    if np.dot(lengths, sizes) > MOST_ROWS:
        raise LimitError(f"The limit is {MOST_ROWS:,} rows in one simulated experiment.")
    return sizes


def _counts(name: str, value: int | Sequence[int], count: int) -> list[int]:
    return [require_count(name, x) for x in _for_each(name, value, count)]


def _for_each(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value] * count
    if len(values) != count:
        raise InputError(f"Give one {name}, or one for each of the {count} samples.")
    return values
