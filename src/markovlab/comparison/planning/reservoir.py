"""Many simulated individuals with their pseudo-values, from which experiments are drawn.

A sample's estimate is about the mean of its individuals' pseudo-values, and the default test sees
nothing else. So an experiment needs no fit of its own, only a draw of these and the test.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from markovlab.comparison.allocation import Allocation
from markovlab.comparison.calibration.base import Case
from markovlab.comparison.calibration.choice import calibrate
from markovlab.comparison.hypotheses import Equal, hypothesis_for
from markovlab.comparison.planning.experiment import Experiment
from markovlab.comparison.pseudovalues import Jackknife, PseudoValues
from markovlab.comparison.statistic import Ratio
from markovlab.core import thresholds
from markovlab.core.interfaces import Likelihood, best_of
from markovlab.core.optimiser import Optimum, maximise
from markovlab.core.progress import map_batches
from markovlab.core.random import draw_seed, stream
from markovlab.inference.influence import inverse_root
from markovlab.inference.mixed.laplace import Expansion
from markovlab.inference.mixed.likelihood import MixedLikelihood
from markovlab.inference.mixed.population import Random, fit_population
from markovlab.inference.replicates import Replicates

MOST_ROWS = 2**22  # in a sample's reservoir, unless its fewest individuals have more


@dataclass(frozen=True)
class Reservoir:
    case: Case  # of all the individuals, as one experiment

    @classmethod
    def simulate(
        cls, experiment: Experiment, equal: Equal, replicates: int, seed: int
    ) -> Reservoir:
        fewest, each = thresholds.RESERVOIR
        size = max(fewest, min(each * replicates, MOST_ROWS // max(experiment.lengths)))
        large = replace(experiment, individuals=[size] * len(experiment.models)).resolved()
        samples = large.draw(1, stream(seed, "reservoir"))
        hypothesis_for(samples, equal)  # a fault is found at once
        parts = list(samples.each(large.truth(samples)))

        def fit(members: range) -> tuple[Likelihood, np.ndarray]:
            j = members.start
            (likelihood, truth, indices), random = (
                parts[j],
                getattr(large.models[j], "random", None),
            )
            return _limit(likelihood, truth[0], indices[0], random, stream(seed, "fit", j))

        likelihoods, thetas = zip(*map_batches(fit, len(parts), 1, "fits"), strict=True)
        samples, known = replace(samples, likelihoods=likelihoods), np.ones(1, dtype=bool)
        free = [Optimum(theta[None], np.zeros(1), known) for theta in thetas]
        # The test on pseudo-values takes nothing from the restricted fit, nor from the maxima.
        unrestricted = Optimum(np.hstack(thetas)[None], np.full(1, -np.inf), known)
        ratio = Ratio(free, unrestricted, ~known, thresholds.MIXED_TOLERANCE)
        return cls(Case(samples, hypothesis_for(samples, equal), ratio, large.allocation))

    @property
    def by_individual(self) -> bool:
        """Whether the pseudo-values belong to the samples, and do not blend several."""
        return len(self.case.tested.variances) == len(self.case.samples)

    def pvalues(
        self, individuals: Sequence[int], replicates: int, draws: int, seed: int
    ) -> np.ndarray:
        """Of the default test, in experiments with so many individuals in each sample."""
        case, tested, allocation = self.case, self.case.tested, Allocation.plain(individuals)
        size = len(tested.values) // len(individuals)
        variances = tested.unit_variances / np.array(individuals)[:, None]
        tested = replace(tested, variances=variances, allocation=allocation)

        def test(rng: np.random.Generator) -> float:
            chosen = size * allocation.sample + rng.integers(size, size=len(allocation.sample))
            values = replace(tested, values=tested.values[chosen])
            drawn = _Drawn(
                case.samples, case.hypothesis, case.ratio, allocation, np.nan, case, values
            )
            return calibrate(drawn, "individuals", draws, draw_seed(rng)).pvalue

        def run(members: range) -> list[float]:
            return [test(stream(seed, member)) for member in members]

        return np.concatenate(map_batches(run, replicates, 100, "power"))


@dataclass(frozen=True)
class _Drawn(Case):
    """An experiment that has its own pseudo-values, and the reservoir's fits."""

    whole: Case | None = None
    own: PseudoValues | None = None

    @property
    def jackknife(self) -> Jackknife:
        assert self.whole
        return self.whole.jackknife

    @property
    def tested(self) -> PseudoValues:
        assert self.own
        return self.own


def _limit(
    likelihood: Likelihood,
    truth: np.ndarray,
    individuals: np.ndarray,
    random: Random,
    rng: np.random.Generator,
) -> tuple[Likelihood, np.ndarray]:
    """The likelihood that `compare` would use for these individuals, and where its estimates tend.

    That is the truth, which has no Monte Carlo error, unless the individuals' scores refute it.
    The spreads only weight the individuals, so a fit to a few is enough for those.
    """
    few, indices, theta = individuals[: thresholds.RESERVOIR_FITTED], individuals[None], truth
    start = likelihood.layout.interior(truth[None])
    pooled = best_of(likelihood.fitter.local(start, few[None]))
    fitted, search = fit_population(likelihood, pooled, few, random, rng, truth[None])
    if isinstance(fitted, MixedLikelihood):
        theta = np.append(truth, search.theta[len(truth) :])
        guide = Expansion.at(likelihood, np.tile(truth, (len(individuals), 1)), individuals)
        fitted = MixedLikelihood(likelihood, fitted.layout, individuals, guide)
    typical, spreads = slice(len(truth)), theta[None, len(truth) :]
    information = fitted.information(theta[None], indices)[0, typical, typical]
    root = inverse_root(information, thresholds.FLAT_INFORMATION)[0]
    scores = Replicates("individuals", fitted, indices.T).scores(theta)[:, typical] @ root
    # Rao's statistic, with the scores' own covariance.
    statistic = scores.sum(axis=0) @ np.linalg.lstsq(scores, np.ones(len(scores)))[0]
    if chdtrc(root.shape[1], statistic) > thresholds.TRUTH_REFUTED:
        return fitted, theta

    def objective(beta: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = fitted.evaluate(np.hstack([beta, spreads]), indices)
        return value, gradient[:, typical]

    found = maximise(
        objective, truth[None], (root @ root.T)[None], tolerance=thresholds.IDLE_LAP[0]
    )
    return fitted, np.append(found.theta, spreads)
