"""The default test's p-values in simulated experiments, without a full search for each one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from markovlab.comparison.calibration.base import Case
from markovlab.comparison.calibration.chi_square import asymptotic
from markovlab.comparison.calibration.choice import calibrate
from markovlab.comparison.hypotheses import Equal, hypothesis_for
from markovlab.comparison.planning.experiment import Experiment
from markovlab.comparison.planning.reservoir import Reservoir
from markovlab.comparison.planning.size import names_spread, one_by_one
from markovlab.comparison.pseudovalues import Jackknife
from markovlab.comparison.statistic import Starts, likelihood_ratio
from markovlab.core.interfaces import ClosedForm
from markovlab.core.progress import map_batches
from markovlab.core.random import draw_seed, stream
from markovlab.core.thresholds import POPULATION, TAIL_DRAWS, WARP_RESAMPLES
from markovlab.inference.resampling import resampled_pvalue
from markovlab.inference.result import Hierarchical


@dataclass(frozen=True)
class Shortcuts:
    """For experiments that differ only in their numbers of individuals."""

    experiment: Experiment
    equal: Equal
    replicates: int
    seed: int
    level: float = 0.05  # the p-values are fine enough for this

    @property
    def draws(self) -> int:
        return int(np.ceil(TAIL_DRAWS / self.level)) - 1

    @cached_property
    def reservoir(self) -> Reservoir:
        return Reservoir.simulate(self.experiment, self.equal, self.replicates, self.seed)

    def pvalues(self, individuals: Sequence[int]) -> np.ndarray:
        """(replicates,); NaN where a fit failed."""
        experiment = self.experiment.with_individuals(individuals).resolved()
        seed = draw_seed(stream(self.seed, *individuals))
        random = {one.random for one in experiment.models if isinstance(one, Hierarchical)} - {None}
        fewest = POPULATION if random == {"auto"} else 2
        if not names_spread(self.equal):  # whose pseudo-values are far from linear
            if not random or max(individuals) < fewest:
                return self._from_pooled_fits(experiment, seed)
            if min(individuals) >= fewest and self.reservoir.by_individual:
                return self.reservoir.pvalues(individuals, self.replicates, self.draws, seed)
        return one_by_one(experiment, self.equal, "auto", self.draws, self.replicates, seed)[1]

    def _from_pooled_fits(self, experiment: Experiment, seed: int) -> np.ndarray:
        """The replicates are fitted as one batch, from the true values, and then each is tested.

        A bootstrap of each would take hours. A few draws from each, taken together, give the same
        critical value on average (the warp-speed method of Giacomini, Politis and White).
        """
        allocation = experiment.allocation

        def run(members: range) -> np.ndarray:
            """(1 + resamples, members): statistics and their resamples; or p-values, in one row."""
            rng = stream(seed, members.start)
            samples = experiment.draw(len(members), rng)
            hypothesis = hypothesis_for(samples, self.equal)
            starts = Starts.around(samples, experiment.truth(samples), rng, first=0)
            ratio = likelihood_ratio(samples, hypothesis, starts)
            failed = np.isnan(ratio.statistic)
            first = Jackknife(samples, ratio.theta, allocation)
            closed = isinstance(samples.likelihoods[0], ClosedForm)
            if closed or allocation.several or (first.long_series and first.small):
                chi2_pvalues = asymptotic(samples, hypothesis, ratio)[1]
                pvalues = np.full((1, len(members)), np.nan)
                for one in np.argwhere(~failed):
                    own = samples.take(one), hypothesis, ratio[one]
                    case = Case(*own, allocation, chi2_pvalues[one].item())
                    pvalues[0, one] = calibrate(case, "auto", self.draws, draw_seed(rng)).pvalue
                return pvalues
            theta = np.where(failed[:, None], starts.centre, ratio.restricted.theta)
            starts, rows = replace(starts, centre=samples.interior(theta)), [ratio.statistic]
            for _ in range(WARP_RESAMPLES):
                again = samples.simulate(theta, rng)
                rows.append(likelihood_ratio(again, hypothesis, starts).statistic)
            return np.array(rows)

        size = experiment.batch_size // 4 + 1
        found, *resamples = np.hstack(map_batches(run, self.replicates, size, "power"))
        return resampled_pvalue(found, np.concatenate(resamples))[0] if resamples else found
