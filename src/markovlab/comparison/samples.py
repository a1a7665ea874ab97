"""The samples of a comparison, for a batch of data sets at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markovlab.core.data import Data, offsets
from markovlab.core.likelihood import Likelihood, Model


@dataclass(frozen=True, eq=False)
class Samples:
    """Each sample's likelihood and units. A joint theta is the samples' thetas side by side."""

    likelihoods: tuple[Likelihood, ...]  # the same object wherever the model is the same
    units: tuple[np.ndarray, ...]  # (batch, individuals of the sample)

    @classmethod
    def bind(cls, models: Sequence[Model], parts: Sequence[Data], batch: int = 1) -> Samples:
        """Each part holds its sample's individuals for every member in turn."""
        keys = [list(models).index(model) for model in models]
        return cls._build(keys, [model.bind for model in models], parts, batch)

    @classmethod
    def _build(
        cls, keys: list[int], binders: Sequence, parts: Sequence[Data], batch: int
    ) -> Samples:
        likelihoods, units = {}, {}
        for key in dict.fromkeys(keys):
            mine = [j for j, other in enumerate(keys) if other == key]
            likelihoods[key] = binders[key](Data.join([parts[j] for j in mine]))
            firsts = offsets(np.array([parts[j].individuals for j in mine]))
            for j, first, last in zip(mine, firsts, firsts[1:], strict=False):
                units[j] = np.arange(first, last).reshape(batch, -1)
        return cls(
            tuple(likelihoods[key] for key in keys), tuple(units[j] for j in range(len(keys)))
        )

    def __len__(self) -> int:
        return len(self.units)

    @property
    def batch(self) -> int:
        return len(self.units[0])

    @property
    def shared(self) -> bool:
        """Whether all the samples have one model."""
        return all(likelihood is self.likelihoods[0] for likelihood in self.likelihoods)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each sample's parameters lie in a joint theta."""
        ends = offsets(np.array([likelihood.size for likelihood in self.likelihoods]))
        return [slice(ends[j], ends[j + 1]) for j in range(len(self))]

    @property
    def cost(self) -> int:
        """The rows or parameters that one member takes, whichever is more."""
        pairs = zip(self.likelihoods, self.units, strict=True)
        rows = sum(
            np.diff(likelihood.data.first_row)[units[0]].sum() for likelihood, units in pairs
        )
        return int(max(rows, 4 * self.spans[-1].stop))

    def take(self, members: np.ndarray) -> Samples:
        return Samples(self.likelihoods, tuple(units[members] for units in self.units))

    def pooled(self) -> np.ndarray:
        return np.hstack(self.units)

    def regroup(self, order: np.ndarray) -> Samples:
        """The pooled individuals of each member, put in this order and dealt out again."""
        dealt = np.take_along_axis(self.pooled(), order, axis=1)
        cuts = np.cumsum([units.shape[1] for units in self.units])[:-1]
        return Samples(self.likelihoods, tuple(np.split(dealt, cuts, axis=1)))

    def split(self, theta: np.ndarray) -> list[np.ndarray]:
        return [theta[..., span] for span in self.spans]

    def each(self, theta: np.ndarray) -> zip[tuple[Likelihood, np.ndarray, np.ndarray]]:
        """Each sample's likelihood, part of a joint theta, and units."""
        return zip(self.likelihoods, self.split(theta), self.units, strict=True)

    def evaluate(self, theta: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The joint log-likelihood of independent samples, and its gradient."""
        found = [lik.evaluate(mine, units[members]) for lik, mine, units in self.each(theta)]
        return np.sum([value for value, _ in found], axis=0), np.hstack([g for _, g in found])

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, total d): a rough diagonal of the joint information."""
        parts = [lik.curvature(x) * lik.count(units)[:, None] for lik, x, units in self.each(theta)]
        return np.hstack(parts) + 1.0

    def spikes(self, theta: np.ndarray, members: np.ndarray) -> np.ndarray:
        return np.any([lik.spikes(x, units[members]) for lik, x, units in self.each(theta)], axis=0)

    def inside(self, theta: np.ndarray) -> np.ndarray:
        return np.hstack([lik.inside(mine) for lik, mine, _ in self.each(theta)])

    def on_boundary(self, theta: np.ndarray) -> np.ndarray:
        """(batch,): whether any estimate of any sample is on a boundary."""
        edges = [lik.on_boundary(mine, units).any(axis=1) for lik, mine, units in self.each(theta)]
        return np.any(edges, axis=0)

    def match(self, theta: np.ndarray) -> np.ndarray:
        """States in their stated order in the first sample of each model; matched in the others."""
        first: dict[int, np.ndarray] = {}
        matched = []
        for likelihood, mine, _ in self.each(theta):
            reference = first.get(id(likelihood))
            mine = likelihood.align(mine, reference)
            matched.append(mine if reference is None else likelihood.near(mine, reference))
            first.setdefault(id(likelihood), mine)
        return np.hstack(matched)

    def align(self, theta: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Each sample's states matched to its own states in `reference`."""
        pairs = zip(self.each(theta), self.split(reference), strict=True)
        return np.hstack([lik.align(mine, own) for (lik, mine, _), own in pairs])

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> Samples:
        """New data for each member from its joint theta, with the same lengths and gaps."""
        parts = [
            likelihood.simulate(np.repeat(mine, units.shape[1], axis=0), units.ravel(), rng)
            for likelihood, mine, units in self.each(theta)
        ]
        keys = [self.likelihoods.index(likelihood) for likelihood in self.likelihoods]
        return self._build(keys, [lik.rebind for lik in self.likelihoods], parts, self.batch)
