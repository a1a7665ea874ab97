"""The likelihood of an HMM, and its exact gradient."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from markovlab.core.data import Data
from markovlab.core.errors import InputError
from markovlab.core.interfaces import DENSITY, MASS, UNSCORED, Likelihood
from markovlab.hmm.decoding import Decoder
from markovlab.hmm.engine.passes import Plan
from markovlab.hmm.families.zero_mass import ZeroMass
from markovlab.hmm.fitting.fitter import HMMFitter
from markovlab.hmm.layout import HMMLayout
from markovlab.hmm.observations import Observations
from markovlab.hmm.simulation import simulate_like
from markovlab.hmm.spec import HMMSpec
from markovlab.hmm.transitions.constant import HiddenChain

MOST_ROWS = 2**21  # of log-densities held at once, unless one member alone has more
MOST_WASTED = 2**14  # ages: to follow so many in vain costs as much as another pass


class HMMLikelihood(Likelihood):
    layout: HMMLayout
    _is_coarse = False

    def __init__(self, spec: HMMSpec, observations: Observations) -> None:
        self.spec, self.observations, self.data = spec, observations, observations.data
        scored = observations.known.scored if observations.known else ()
        self.layout = HMMLayout(spec, observations.streams, observations.design, scored)
        seen, base = observations.seen, observations.base
        self.observed = np.diff(self.data.first_row) if seen.all() else self.data.totals(seen)
        # The last entry serves the index -1, which pads.
        self._base = None if base is None else np.append(self.data.totals(base), 0.0)

    @classmethod
    def of(cls, spec: HMMSpec, data: Data) -> Self:
        """The data decide which levels and zero masses exist, and how theta is scaled."""
        streams = [replace(s, family=s.family.adapt(data.columns[s.column])) for s in spec.streams]
        known = spec.scoring and spec.scoring.adapt(data)
        observations = Observations(data, streams, spec.transitions, known)
        if known:
            spec = spec.naming(known)
            _require_possible(spec, data, observations.state)
        return cls(spec, observations)

    def with_data(self, data: Data) -> Self:
        return type(self)(self.spec, self.observations.with_data(data))

    @property
    def seen(self) -> np.ndarray:
        return self.observations.seen

    @property
    def measures(self) -> dict[str, np.ndarray]:
        found = {}
        for stream, y in zip(self.observations.streams, self.observations.y, strict=True):
            atom = stream.family.discrete | (isinstance(stream.family, ZeroMass) & (y == 0))
            found[stream.column] = np.select([np.isnan(y), atom], [UNSCORED, MASS], DENSITY)
        return found

    @property
    def fitter(self) -> HMMFitter:
        return HMMFitter(self, self.layout, self.observations)

    @property
    def coarse(self) -> Self:
        """A quicker likelihood with about the same maxima, to search on; or else this one."""
        if not self.layout.dwell.size:
            return self
        other = copy(self)
        other._is_coarse = True
        return other

    def evaluate(self, theta: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By Fisher's identity, the gradient is the complete data's under the posterior."""
        observations, batch = self.observations, len(theta)
        chain, emissions = self.layout.chain(theta), self.layout.emissions
        if chain.dwell and self._is_coarse:
            chain = chain.staying(replace(chain.dwell, coarse=True))
        if chain.dwell and observations.design is None:
            chain = chain.staying(chain.dwell.within(observations.engine.longest))
        plan = observations.engine.plan(indices)
        if parts := _parts(chain, plan, observations.general):
            loglik, gradient = np.empty(len(theta)), np.empty(theta.shape)
            for k in parts:
                loglik[k], gradient[k] = self.evaluate(theta[k], indices[k])
            return loglik, gradient
        values = emissions.values(theta)
        found = observations.run(chain, values, plan, smooth=observations.general)
        scores = observations.pullback(values, plan, found)
        gradient = np.empty(theta.shape)
        self.layout.chain_gradient(chain, found, gradient)
        gradient[:, emissions.span] = emissions.pullback(scores, batch)
        base = 0.0 if self._base is None else self._base[indices].sum(axis=1)
        return found.loglik + base, gradient

    def decoder(self, theta: np.ndarray, individuals: np.ndarray) -> Decoder:
        """The states and residuals of some individuals, at one row of theta or at one for each."""
        data, layout = self.data.take(individuals), self.layout
        observations = (self if data is self.data else self.with_data(data)).observations
        return Decoder(observations, layout.chain(theta), layout.emissions.values(theta))

    def simulate(
        self, theta: np.ndarray, individuals: np.ndarray, rng: np.random.Generator
    ) -> Data:
        chain, values = self.layout.chain(theta), self.layout.emissions.values(theta)
        return simulate_like(
            self.observations, chain, values, individuals, np.arange(len(theta)), rng
        )


def _parts(chain: HiddenChain, plan: Plan, general: bool) -> list[np.ndarray]:
    """The members in two parts, if the batch is too large or their dwell laws too unlike."""
    size, order = plan.slots * general, np.arange(plan.batch)
    if chain.dwell:  # arrays by age are as long for every member as for the one that needs most
        ages = chain.dwell.ages.max(axis=1)
        short = ages < ages.max() / 2
        if short.sum() * ages.max() > MOST_WASTED:
            return [order[short], order[~short]]
        size = max(size, 32 * len(plan.tasks) * int(ages.max()))
    return np.array_split(order, 2) if size > MOST_ROWS and plan.batch > 1 else []


def _require_possible(spec: HMMSpec, data: Data, state: np.ndarray) -> None:
    """Refuse known states that contradict the first state or the forbidden moves."""
    before, firsts = np.roll(state, 1), data.bounds[:-1]
    faulty = (state >= 0) & (before >= 0) & ~spec.allowed[before, state]
    faulty[firsts] = False
    if faulty.any():
        raise InputError(f"The known states make a forbidden move: see {data.locate(faulty)}.")
    if not isinstance(spec.initial, str):
        faulty[firsts] = np.append(spec.initial, 1.0)[state[firsts]] == 0
    if faulty.any():
        raise InputError(f"`initial` rules out the known state in {data.locate(faulty)}.")
