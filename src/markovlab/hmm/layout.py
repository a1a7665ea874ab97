"""What an HMM's working parameters mean: those of transitions, stays, emissions and first state."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from markovlab.core.errors import InputError
from markovlab.core.formulas import ModelMatrix
from markovlab.core.layout import Coefficient, Layout, Quantity
from markovlab.core.links import ANGLE, CORRELATION
from markovlab.core.predictor import Predictor
from markovlab.core.thresholds import INTERIOR_DWELL_SIZE, INTERIOR_LOG_ODDS
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.emissions.table import Emissions, by_name
from markovlab.hmm.engine.passes import Pass
from markovlab.hmm.families.multivariate import CORRELATIONS
from markovlab.hmm.labelling import Symmetry, distances, state_order
from markovlab.hmm.spec import HMMSpec
from markovlab.hmm.transitions.constant import HiddenChain, Transitions, long_run_quantities
from markovlab.hmm.transitions.dwell import SIZE, Dwell
from markovlab.hmm.transitions.formula import FormulaTransitions
from markovlab.hmm.transitions.initial import Initial
from markovlab.hmm.transitions.structure import is_irreducible


class HMMLayout(Layout):
    """Of the data it knows only what `streams` and `design` hold: levels, centres and scales.

    An initial law that is still "auto" is stationary here: see `HMMSpec.resolved`.
    """

    def __init__(
        self,
        spec: HMMSpec,
        streams: Sequence[Stream],
        design: ModelMatrix | None,
        scored: Sequence[int] = (),
    ) -> None:
        """The `scored` states are known in some rows, and so keep their numbers."""
        self.spec, allowed = spec, spec.allowed
        self.states = states = spec.states
        self.transitions = FormulaTransitions(allowed, design) if design else Transitions(allowed)
        self.dwell = Dwell(states, spec.dwell, self.transitions.size)
        self.emissions = Emissions(states, streams, self.dwell.span.stop)
        self.initial = Initial(states, spec.initial, self.emissions.span.stop)
        self.symmetry = self.symmetry_given(scored)

    def symmetry_given(self, scored: Sequence[int]) -> Symmetry:
        traits = np.column_stack([self.initial.marks, np.eye(self.states)[:, list(scored)]])
        return Symmetry(self.spec.allowed, traits)

    @cached_property
    def coefficients(self) -> tuple[Coefficient, ...]:
        parts = self.transitions, self.dwell, self.emissions, self.initial
        return tuple(coefficient for part in parts for coefficient in part.coefficients)

    @property
    def predictors(self) -> list[Predictor]:
        return [self.transitions.predictor, *self.emissions.predictors]

    def chain(self, theta: np.ndarray) -> HiddenChain:
        return self._completed(self.transitions.chain(theta), theta)

    def estimate(self, theta: np.ndarray) -> HiddenChain:
        """The chain of one theta (d,), as `HMM.at` would build it from the reported values."""
        return self._completed(self.transitions.estimate(theta), theta[None])

    def _completed(self, chain: HiddenChain, theta: np.ndarray) -> HiddenChain:
        return chain.starting(self.initial.laws(theta)).staying(
            self.dwell.laws(theta, chain.matrices)
        )

    def chain_gradient(self, chain: HiddenChain, found: Pass, gradient: np.ndarray) -> None:
        """Fill the part of `gradient` (batch, d) that is not the emissions'."""
        if chain.dwell is not None:
            by_mean, *by_size = chain.dwell.pullback(found.by_factors.T)
            # The mean is the odds of staying, so each move lowers it by its share of the exits.
            found.by_odds[:, :, 0] -= chain.matrices * (chain.dwell_times * by_mean)[:, None]
            gradient[:, self.dwell.span] = by_size[0].T if by_size else 0.0
        gradient[:, : self.transitions.size] = self.transitions.pullback(found.by_odds)
        if chain.initial is not None:
            gradient[:, self.initial.span] = self.initial.pullback(chain.initial, found.begun)

    def pack(self, law: Any) -> np.ndarray:
        if not hasattr(law, "model"):
            raise InputError(f"A start must be a fit or come from model.at(...), not {law!r}.")
        if getattr(law.model, "states", None) != self.states:
            raise InputError(f"A law of {law.model!r} cannot be a start for {self.spec!r}.")
        moves = self.transitions.pullback(self.transitions.pack(law.chain))
        values = [law.values_of(s).adopted(s, self.states) for s in self.emissions.streams]
        initial = self.initial.pack(law.initial[:, None])
        return np.hstack(
            [moves, self.dwell.pack(law.chain.dwell), self.emissions.pack(values), initial]
        )[0]

    def unpack(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        chain, values = self.chain(theta), self.emissions.values(theta)
        slopes = [one.quantities(theta).items() for one in self.predictors]
        return {
            "initial": chain.stationary if chain.initial is None else chain.initial,
            "transitions": chain.matrices,
            "stationary": chain.stationary,
            "dwell_times": chain.dwell_times,
            **({SIZE: chain.dwell.size} if chain.dwell and chain.dwell.size is not None else {}),
            **chain.effects,
            **by_name(self.emissions.streams, values),
            **{name: x for own in values for name, x in own.effects.items()},
            **{name: x.values for own in slopes for name, x in own},
        }

    def quantities(self, theta: np.ndarray) -> dict[str, Quantity]:
        """The initial law is a nuisance, and is not among them."""
        chain = self.chain(theta)
        found = self.transitions.quantities(chain) | self.emissions.quantities(theta)
        return found | long_run_quantities(chain) if self.states > 1 else found

    def averages(self, theta: np.ndarray) -> dict[str, Quantity]:
        """Of the parameter that orders each stream's states, such as its mean."""
        if not is_irreducible(self.spec.allowed):
            return {}
        shares, found = self.transitions.chain(theta).stationary, {}
        for stream, values in zip(
            self.emissions.streams, self.emissions.values(theta), strict=True
        ):
            family, links = stream.family, {p.name: p.link for p in stream.family.reported()}
            varying = [x for x in family.ranking() if family.varies(x) and links[x] is not ANGLE]
            for name in varying[: self.states > 1]:
                # The `mean` of a law with a mass at zero is that of its other values.
                kept = 1 - values.get("zero_mass", 0.0) if name == "mean" else 1.0
                average = (shares * kept * values[name]).sum(axis=0)
                quantity = Quantity(average, links[name], "average", name, stream.column)
                found[f"{stream.prefix}{name}[average]"] = quantity
        return found

    def distances(self, theta: np.ndarray, reference: np.ndarray) -> np.ndarray:
        return distances(self.emissions, theta[None], reference[None])[..., 0]

    def select(self, name: str) -> np.ndarray:
        return (
            np.arange(self.size) < self.initial.span.start
            if name == "all"
            else super().select(name)
        )

    def selections(self) -> dict[str, np.ndarray]:
        """Each parameter over all states, each block, each stream, and the formulas' slopes.

        "effects", a covariate, a term or a column names its slopes everywhere. A prefix confines
        that to a block, a stream or a parameter: "transitions:dose", "step.mean:dose".

        The initial law is a nuisance: no selection holds it but its own, not even "all".
        """

        def mask(labels: list[Any], *wanted: object) -> np.ndarray:
            return np.array([label in wanted for label in labels], dtype=bool)

        every, streams = self.coefficients, self.emissions.streams
        prefixes = {stream.column: stream.prefix for stream in streams}
        parameters = [prefixes.get(one.stream, "") + one.parameter for one in every]
        blocks, columns = [one.block for one in every], [one.stream for one in every]
        found = {"all": self.select("all")} | {name: mask(parameters, name) for name in parameters}
        found |= {block: mask(blocks, block) for block in ("transitions", "emissions", "initial")}
        found |= {stream.column: mask(columns, stream.column) for stream in streams}
        if self.emissions.joint:
            found[CORRELATIONS] = np.array([one.link is CORRELATION for one in every])
        slopes: dict[str, np.ndarray] = {}
        for one in (one for one in self.predictors if one.design and one.cells):
            cell = one.cells[0]
            scopes = [cell.block, *((cell.stream, cell.name) if cell.stream else ())]
            slopes[f"{cell.name}:Intercept"] = np.isin(range(self.size), one.place[0])
            for name, places in one.selections():
                for key in (name, *(f"{scope}:{name}" for scope in scopes)):
                    slopes.setdefault(key, np.zeros(self.size, dtype=bool))[places] = True
        # The name of a stream stands for its parameters, and not for the slopes on its lags.
        return found | slopes | {stream.column: found[stream.column] for stream in streams}

    def interior(self, theta: np.ndarray) -> np.ndarray:
        far = np.full((2, self.size), [[-INTERIOR_LOG_ODDS], [INTERIOR_LOG_ODDS]])
        far[:, self.dwell.span] = np.log(INTERIOR_DWELL_SIZE)[:, None]
        far[:, self.emissions.span] = self.emissions.interior()
        return self.emissions.definite(theta.clip(*far))

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        """(batch, d): the rough information in one observation; for the initial law, one series."""
        parts = self.transitions, self.dwell, self.emissions, self.initial
        return np.hstack([part.curvature(theta) for part in parts])

    def scale(self, theta: np.ndarray) -> np.ndarray:
        """One for logs and log-odds; for a mean, the sd of its state."""
        emissions, scale = self.emissions, np.ones(self.size)
        information = emissions.information(emissions.values(theta[None]))[..., 0]
        for row, (_, parameter) in enumerate(emissions.rows):
            if not parameter.link.bounded and (free := emissions.free[row]).any():
                places, sd = emissions.place[row, free], information[row, free] ** -0.5
                sd = sd if len(set(places)) == len(places) else sd.min()
                sd = np.minimum(sd, 1.0) if emissions.angles[row] else sd
                scale[places] = sd / emissions.unit[row, free]
        return scale

    def align(self, theta: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
        """Members whose states are already in order keep every bit."""
        order, theta = state_order(self.emissions, self.symmetry, theta, reference), theta.copy()
        changed = np.flatnonzero((order != np.arange(self.states)).any(axis=1))
        if len(changed):
            theta[changed] = self.relabel(theta[changed], order[changed])
        return theta

    def relabel(self, theta: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Theta with the state `order[b, i]` of member b now called i. Fixed values stay put."""
        result = theta.copy()
        result[:, : self.transitions.size] = self.transitions.relabel(theta, order)
        sizes = np.arange(self.size)[self.dwell.span].reshape(-1, self.states)
        for places in (*sizes, *self.emissions.per_state):
            result[:, places] = np.take_along_axis(theta, places[order], axis=1)
        if self.initial.size:
            result[:, self.initial.span] = self.initial.relabel(theta, order)
        return result

    def identifying(self) -> np.ndarray:
        return np.isin(range(self.size), self.emissions.per_state)

    def wrapped(self, theta: np.ndarray) -> np.ndarray:
        """Theta (d,) with every direction that it reports between -pi and pi."""
        emissions, zero = self.emissions, np.zeros(self.size)
        zero[emissions.place[emissions.free]] = -emissions.offset[emissions.free]
        return self.unwrap(theta[None], zero[None])[0]
