"""The samples of a comparison, for a batch of data sets at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from markovlab.core.data import Data, offsets
from markovlab.core.errors import InputError
from markovlab.core.interfaces import Likelihood, Search
from markovlab.core.optimiser import Optimum, maximise
from markovlab.core.random import generator
from markovlab.hmm.result import HMMFit
from markovlab.inference.mixed.likelihood import maximise_in_laps
from markovlab.inference.mixed.population import Random
from markovlab.inference.result import Hierarchical, Model

BATCH_ROWS = 2**18


def models_for(model: Model | Sequence[Model], count: int) -> list[Model]:
    """A model for each of `count` samples."""
    models = list(model) if isinstance(model, Sequence) else [model] * count
    if count == 0:
        raise InputError("No sample was given.")
    if not all(hasattr(one, "bind") and not isinstance(one, type) for one in models):
        raise InputError(
            "The first argument must be a model, such as HMM(2, Normal()), or a list of them."
        )
    if len(models) != count:
        raise InputError(f"There are {len(models)} models for {count} samples.")
    return models


def resolved(models: Sequence[Model], individuals: Sequence[int]) -> list[Model]:
    """The models with their settings of "auto" decided, alike for all the samples."""
    most = max(individuals)
    return [one.resolved(most) if isinstance(one, Hierarchical) else one for one in models]


@dataclass(frozen=True, eq=False)
class Samples:
    """Each sample's likelihood and indices. A joint theta is the samples' thetas side by side."""

    likelihoods: tuple[Likelihood, ...]  # the same object wherever the model is the same
    indices: tuple[np.ndarray, ...]  # (batch, individuals of the sample)
    random: Random = None  # what was allowed to vary, once the samples of one model are fitted
    earlier: Mapping[int, HMMFit] = field(default_factory=dict)  # by sample: a fit that was reused

    @classmethod
    def bind(cls, models: Sequence[Model], parts: Sequence[Data], batch: int = 1) -> Samples:
        """Each part holds its sample's individuals for every member in turn."""
        return _joined([models[models.index(model)].bind for model in models], parts, batch)

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def batch(self) -> int:
        return len(self.indices[0])

    @property
    def shared(self) -> bool:
        """Whether all the samples have one model of an individual."""
        first = self.likelihoods[0].conditional
        return all(likelihood.conditional is first for likelihood in self.likelihoods)

    @cached_property
    def mixed(self) -> bool:
        """Whether any sample is a population, with parameters for its spread."""
        return any(likelihood.conditional is not likelihood for likelihood in self.likelihoods)

    @property
    def maximise(self) -> Callable[..., Optimum]:
        """The optimiser that suits the joint likelihood."""
        return maximise_in_laps if self.mixed else maximise

    @cached_property
    def spans(self) -> list[slice]:
        """Where each sample's parameters lie in a joint theta."""
        ends = offsets(np.array([likelihood.layout.size for likelihood in self.likelihoods]))
        return [slice(ends[j], ends[j + 1]) for j in range(len(self))]

    @property
    def cost(self) -> int:
        """The rows or parameters that one member takes, whichever is more."""
        pairs = zip(self.likelihoods, self.indices, strict=True)
        rows = sum(np.diff(lik.data.first_row)[indices[0]].sum() for lik, indices in pairs)
        return int(max(rows, 4 * self.spans[-1].stop))

    @property
    def batch_size(self) -> int:
        """Resamples to a batch. It depends on the data alone, so results do not depend on cores."""
        return max(BATCH_ROWS // self.cost, 16 if self.cost < 2**17 else 1)

    def take(self, members: np.ndarray) -> Samples:
        return Samples(self.likelihoods, tuple(indices[members] for indices in self.indices))

    def pooled(self) -> np.ndarray:
        return np.hstack(self.indices)

    @cached_property
    def common(self) -> Search:
        """For a batch of one: a pooled fit to all the samples, with its states in order."""
        likelihood = self.likelihoods[0].conditional
        search = likelihood.fitter.brief.search(np.sort(self.pooled()[0]), generator(0))
        return replace(search, theta=likelihood.layout.align(search.theta[None])[0])

    def split(self, theta: np.ndarray) -> list[np.ndarray]:
        return [theta[..., span] for span in self.spans]

    def each(self, theta: np.ndarray) -> zip[tuple[Likelihood, np.ndarray, np.ndarray]]:
        """Each sample's likelihood, part of a joint theta, and indices."""
        return zip(self.likelihoods, self.split(theta), self.indices, strict=True)

    def evaluate(self, theta: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The joint log-likelihood of independent samples, and its gradient."""
        found = [lik.evaluate(own, indices[members]) for lik, own, indices in self.each(theta)]
        return np.sum([value for value, _ in found], axis=0), np.hstack([g for _, g in found])

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, total d): a rough diagonal of the joint information."""
        parts = [lik.fitter.curvature(x) * lik.count(u)[:, None] for lik, x, u in self.each(theta)]
        return np.hstack(parts) + 1.0

    def degenerate(self, theta: np.ndarray, members: np.ndarray) -> np.ndarray:
        found = [lik.fitter.degenerate(x, indices[members]) for lik, x, indices in self.each(theta)]
        return np.any(found, axis=0)

    def interior(self, theta: np.ndarray) -> np.ndarray:
        return np.hstack([lik.layout.interior(own) for lik, own, _ in self.each(theta)])

    def on_boundary(self, theta: np.ndarray) -> np.ndarray:
        """(batch,): whether any estimate of any sample is on a boundary."""
        edges = [lik.fitter.on_boundary(x, indices) for lik, x, indices in self.each(theta)]
        return np.count_nonzero(np.hstack(edges), axis=1) > 0

    def match(self, theta: np.ndarray) -> np.ndarray:
        """States in their stated order in the first sample of each model; matched in the others."""
        first: dict[int, np.ndarray] = {}
        matched = []
        for likelihood, own, _ in self.each(theta):
            layout, inner = likelihood.layout, likelihood.conditional
            reference = first.get(id(inner))
            own = layout.align(own, reference)
            matched.append(own if reference is None else layout.unwrap(own, reference))
            first.setdefault(id(inner), own[:, : inner.layout.size])
        return np.hstack(matched)

    def align(self, theta: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Each sample's states matched to its own states in `reference`."""
        pairs = zip(self.each(theta), self.split(reference), strict=True)
        return np.hstack([lik.layout.align(x, own) for (lik, x, _), own in pairs])

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> Samples:
        """New data for each member from its joint theta, with the same lengths and gaps."""
        parts = [
            likelihood.simulate(np.repeat(own, indices.shape[1], axis=0), indices.ravel(), rng)
            for likelihood, own, indices in self.each(theta)
        ]
        return _joined([lik.with_data for lik in self.likelihoods], parts, self.batch)


def _joined(
    binders: Sequence[Callable[[Data], Likelihood]], parts: Sequence[Data], batch: int
) -> Samples:
    """Parts with the same binder are joined, so that they share one likelihood."""
    bound: dict[int, tuple[Likelihood, np.ndarray]] = {}
    for bind in dict.fromkeys(binders):
        chosen = [j for j, other in enumerate(binders) if other == bind]
        likelihood = bind(Data.join([parts[j] for j in chosen]))
        firsts = offsets(np.array([parts[j].individuals for j in chosen]))
        for j, first, last in zip(chosen, firsts, firsts[1:], strict=False):
            bound[j] = likelihood, np.arange(first, last).reshape(batch, -1)
    likelihoods, indices = zip(*(bound[j] for j in range(len(parts))), strict=True)
    return Samples(likelihoods, indices)
