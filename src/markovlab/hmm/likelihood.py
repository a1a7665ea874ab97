"""The likelihood of an HMM with a stationary start, and its exact gradient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from markovlab.core.data import Data
from markovlab.core.errors import FitError, InputError
from markovlab.core.likelihood import Likelihood, Search
from markovlab.core.links import Link, wrap
from markovlab.core.optimiser import Optimum
from markovlab.hmm import labelling, quantities
from markovlab.hmm.emissions import Emissions, Stream
from markovlab.hmm.engine.passes import NONE
from markovlab.hmm.fitting import search, starts
from markovlab.hmm.observations import Observations, encode
from markovlab.hmm.simulation import simulate_like
from markovlab.hmm.transitions import Transitions, log_odds, softmax

if TYPE_CHECKING:
    from markovlab.hmm.fit import HMMFit
    from markovlab.hmm.model import HMM

MOST_ROWS = 2**21  # of log-densities held at once, unless one member alone has more
INSIDE = 5.0  # log-odds from which a climb still feels the gradient
FEWEST = 4.0  # any sample has this many values close together by chance
EDGE = 1e-3  # an estimate with less information than this has run to its boundary


class HMMLikelihood(Likelihood):
    def __init__(self, model: HMM, observations: Observations) -> None:
        self.model, self.observations, self.data = model, observations, observations.data
        self.states = states = model.states
        self.transitions = Transitions(states, observations.design)
        self.emissions = Emissions(states, observations.streams, self.transitions.size)
        self.names = (*self.transitions.names, *self.emissions.names)
        self.observed = self.data.totals(observations.seen)
        base = observations.base
        self.base = None if base is None else np.append(self.data.totals(base), 0.0)
        self.searches = 4 if states == 1 else 16 * min(states, 4)
        self.resample_searches = 4 * (states - 1)

    def evaluate(self, theta: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observations, batch = self.observations, len(theta)
        plan = observations.engine.plan(units)
        if observations.general and plan.slots > MOST_ROWS and batch > 1:
            halves = [self.evaluate(theta[k], units[k]) for k in np.array_split(range(batch), 2)]
            return np.concatenate([v for v, _ in halves]), np.concatenate([g for _, g in halves])
        values = self.emissions.values(theta)
        moves = self.transitions.effects(theta)
        extra = observations.extra(plan, values)
        posterior = np.zeros_like(extra) if observations.general else NONE
        found = observations.engine.run(
            plan,
            observations.natural(values),
            moves if observations.design else softmax(moves),
            extra,
            posterior,
        )
        scores = observations.scores(plan, values, found.by_natural, posterior)
        gradient = np.empty(theta.shape)
        gradient[:, : self.transitions.size] = self.transitions.flatten(found.by_odds)
        gradient[:, self.emissions.slots] = self.emissions.gradient(scores, batch)
        return found.loglik + (0.0 if self.base is None else self.base[units].sum(axis=1)), gradient

    # Searching.

    def starts(self, individuals: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.inside(starts.from_partitions(self, individuals, count, rng))

    def search(
        self, individuals: np.ndarray, rng: np.random.Generator, starts: int | None = None
    ) -> Search:
        search.require_enough(self, individuals)
        if starts is not None:
            return super().search(individuals, rng, starts)
        return search.until_settled(self, individuals, rng)

    def choose(self, ends: Optimum, individuals: np.ndarray) -> Search:
        found = super().choose(ends, individuals)
        spiked = int(np.isinf(ends.value).sum())
        if 2 * spiked <= len(ends.value):
            return found
        # Where most starts find spikes, what is left can be a fit with a state to spare.
        held = self.transitions.stationary(found.theta[None]) * self.count(individuals)
        if len(self.emissions.coinciding(found.theta)) or held.min() < 0.5:
            raise FitError(self.explain_failure(ends.theta, individuals))
        cause = search.describe_spike(self, ends.theta, individuals)
        return replace(found, remark=f"{spiked} starts were discarded, because {cause}.")

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        layout = self.transitions
        moves = layout.matrices(theta)[layout.origin, layout.target].T
        spread = np.tile(moves * (1 - moves) / self.states, len(layout.terms))
        return np.hstack([spread, self.emissions.curvature(theta)])

    def inside(self, theta: np.ndarray) -> np.ndarray:
        theta, layout = theta.copy(), self.transitions
        theta[:, : layout.size] = theta[:, : layout.size].clip(-INSIDE, INSIDE)
        slots = self.emissions.slots
        theta[:, slots] = theta[:, slots].clip(*self.emissions.interior())
        return theta

    def on_boundary(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        layout, count = self.transitions, self.count(units)[:, None]
        edge = self.curvature(theta) * count < EDGE
        edge[:, self.emissions.slots] &= np.isfinite(self.emissions.interior()).any(axis=0)
        # A state that is always left, for several others: no one of those moves is extreme.
        staying = np.diagonal(layout.matrices(theta))[:, layout.origin]
        edge[:, : layout.moves] |= staying * count < EDGE
        # The same for the level that a categorical family's log-odds are taken against.
        for stream, values in zip(
            self.emissions.streams, self.emissions.values(theta), strict=True
        ):
            for implied in set(stream.family.reported()) - set(stream.family.parameters):
                never = (values[implied.name].T * count < EDGE)[:, None]
                mine = [self.emissions.streams[s] is stream for s, _ in self.emissions.rows]
                edge[:, self.emissions.slot[mine]] |= never
        return edge

    def spikes(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        return self.spiked_states(theta, units).max(axis=(0, 1))

    def spiked_states(self, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
        """(streams, states, batch): states shrunk onto tied values, or onto a few close ones."""
        collapsed, narrow = self.emissions.narrowness(theta)
        if narrow.any():
            collapsed |= narrow & (self.transitions.stationary(theta) * self.count(units) < FEWEST)
        return collapsed

    def explain_failure(self, theta: np.ndarray, individuals: np.ndarray) -> str:
        return (
            "The likelihood has no proper maximum: "
            f"{search.describe_spike(self, theta, individuals)}. Use fewer states, share or fix "
            "the spread, or treat that value as missing."
        )

    # Comparing.

    def groups(self) -> dict[str, np.ndarray]:
        layout, place = self.transitions, np.arange(self.size)
        groups = super().groups()
        groups |= {"transitions": place < layout.size, "emissions": place >= layout.size}
        for stream in self.emissions.streams:
            mine = np.array([name.startswith(stream.prefix) for name in self.names])
            groups[stream.column] = mine & groups["emissions"]
        if layout.design:
            term = np.where(place < layout.size, place // layout.moves, 0)
            groups["effects"] = term > 0
            groups |= {name: term == k for k, name in enumerate(layout.terms) if k}
            for variable, columns in layout.design.spec.variable_indices.items():
                if variable in self.model.covariates:
                    groups[str(variable)] = np.isin(term, columns)
        return groups

    def align(self, theta: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
        return labelling.align(self.emissions, self.transitions, theta, reference)

    def labels(self) -> np.ndarray:
        return np.isin(range(self.size), self.emissions.slot[self.emissions.per_state])

    def near(self, theta: np.ndarray, reference: np.ndarray) -> np.ndarray:
        layout = self.emissions
        angles = layout.slot[layout.angles][layout.free[layout.angles]]
        theta = theta.copy()
        gap = theta[:, angles] - reference[:, angles]
        theta[:, angles] -= gap - wrap(gap)
        return theta

    def angles(self) -> list[str]:
        slots = self.emissions.slot[self.emissions.angles][
            self.emissions.free[self.emissions.angles]
        ]
        return [self.names[slot] for slot in slots]

    def variation(self, theta: np.ndarray) -> np.ndarray:
        """One on the scale of logs and log-odds; a mean varies by the sd of its state."""
        layout = self.emissions
        information = layout.information(layout.values(theta[None]))[..., 0]
        variation = np.ones(self.size)
        for row, (_, parameter) in enumerate(layout.rows):
            if not parameter.link.bounded and layout.free[row].any():
                free = layout.free[row]
                slots, sd = layout.slot[row, free], information[row, free] ** -0.5
                sd = sd if len(set(slots)) == len(slots) else sd.min()
                sd = np.minimum(sd, 1.0) if layout.angles[row] else sd
                variation[slots] = sd / layout.unit[row, free]
        return variation

    # What theta means.

    def working(self, law: Any) -> np.ndarray:
        if not hasattr(law, "model"):
            raise InputError(f"A start must be a fit or come from model.at(...), not {law!r}.")
        if getattr(law.model, "states", None) != self.states:
            raise InputError(f"A law of {law.model!r} cannot be a start for {self.model!r}.")
        effects = np.zeros((self.states, self.states, len(self.transitions.terms)))
        effects[:, :, 0] = log_odds(law.transitions, sloped=bool(law.design))
        if (design := self.transitions.design) and law.design:
            if design.names != law.design.names:
                raise InputError(f"The law has the effects {law.design.names}, not {design.names}.")
            effects[:, :, 0] += law.slopes @ (design.centre - law.design.centre)
            effects[:, :, 1:] = law.slopes * design.scale
        values = [law.values_for(stream) for stream in self.emissions.streams]
        flat = self.transitions.flatten(effects[..., None])
        return np.hstack([flat, self.emissions.working(values)])[0]

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return quantities.parameters(self, theta)

    def quantities(self, theta: np.ndarray) -> dict[str, tuple[np.ndarray, Link]]:
        return quantities.quantities(self, theta)

    def result(self, search: Search, individuals: np.ndarray) -> HMMFit:
        from markovlab.hmm.fit import HMMFit

        origin = np.zeros(self.size)
        origin[self.emissions.slot[self.emissions.free]] = -self.emissions.offset[
            self.emissions.free
        ]
        theta = self.near(search.theta[None], origin[None])[0]
        return HMMFit(self, replace(search, theta=theta), individuals)

    # Resampling.

    def simulate(
        self, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
    ) -> Data:
        return simulate_like(self, theta, individuals, rng)

    def rebind(self, data: Data) -> HMMLikelihood:
        streams: Sequence[Stream] = self.emissions.streams
        values = [encode(stream, data) for stream in streams]
        design, table = self.transitions.design, self.observations.covariates
        # Not the model's covariates: `select_states` gives them also to a model of one state.
        names = () if table is None else tuple(table)
        return HMMLikelihood(self.model, Observations(data, streams, values, names, design))
