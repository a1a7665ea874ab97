"""How many animals are needed: the power of the default test, by simulation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from markovlab.comparison.allocation import Allocation
from markovlab.comparison.calibration.base import Case
from markovlab.comparison.calibration.choice import calibrate
from markovlab.comparison.hypotheses import Equal, hypothesis_for
from markovlab.comparison.planning.experiment import Experiment, Spread
from markovlab.comparison.planning.size import rejections
from markovlab.comparison.statistic import Starts, likelihood_ratio
from markovlab.core.display import Result
from markovlab.core.errors import InputError, require_count
from markovlab.core.interfaces import ClosedForm, Law
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.inference.resampling import resampled_pvalue
from markovlab.inference.result import FitResult, Model

SIZES = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)
RESAMPLES = 4  # for each replicate; those of all the replicates together are the null sample


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """A simulated power curve.

    Attributes
    ----------
    curve
        For each number of `individuals` in a sample: the `power`, its 95% Monte Carlo limits
        `lower` and `upper`, and the replicates that `failed`.
    needed
        The individuals in each sample for the `target` power; None if the curve falls short.

    Examples
    --------
    >>> import markovlab as ml
    >>> model = ml.HMM(1, ml.Normal(sd=1.0))
    >>> ml.power(model, model.at(mean=0), model.at(mean=2), n=20, individuals=6).needed
    6
    """

    kind, stored = "power", ("needed", "target", "level", "n", "curve")

    curve: pd.DataFrame
    needed: int | None
    target: float
    level: float
    n: tuple[int, ...]

    def describe(self) -> list[str | pd.DataFrame]:
        most = self.curve["individuals"].max()
        count = f"More than {most}" if self.needed is None else f"About {self.needed}"
        return [
            f"{count} individuals in each sample, with {self.n[0]:,} observations each, give "
            f"{self.target:.0%} power at the {self.level:.0%} level (simulated).",
            self.curve.set_index("individuals"),
        ]


def power(
    model: Model | Sequence[Model],
    *truths: Law | FitResult,
    n: int | Sequence[int],
    individuals: int | Sequence[int] | None = None,
    equal: Equal = "all",
    spread: Spread | Sequence[Spread] = None,
    level: float = 0.05,
    target: float = 0.8,
    replicates: int = 400,
    rng: Seed = 0,
) -> Power:
    """The power of `compare` for each number of individuals in a sample, by simulation.

    Parameters
    ----------
    model, *truths, n, equal, spread, replicates, rng
        As in `simulate_test`. Pilot fits to three or more individuals bring their own spread.
    individuals
        The numbers to try. By default they rise until the power is high.
    level, target
        The level of the test, and the power that is wanted.

    Returns
    -------
    Power

    Examples
    --------
    >>> import markovlab as ml
    >>> model = ml.HMM(1, ml.Normal(sd=1.0))
    >>> laws = model.at(mean=0), model.at(mean=2)
    >>> plan = ml.power(model, *laws, n=20, individuals=[2, 8], replicates=50)
    >>> plan.curve["power"].tolist()
    [0.0, 1.0]
    """
    if not (0 < level < 1 and 0 < target < 1):
        raise InputError(
            f"The level and target must lie between 0 and 1, not {level} and {target}."
        )
    require_count("number of replicates", replicates, 20)
    sizes = np.array(SIZES if individuals is None else individuals)
    if sizes.size == 0 or sizes.ndim > 1:
        raise InputError("`individuals` lists the numbers to try, each the same for all samples.")
    seed, rows = draw_seed(rng), []
    for size in sorted(set(sizes.ravel().tolist())):
        experiment = Experiment.plan(model, truths, n, size, spread)
        pvalues = pooled_pvalues(experiment, equal, replicates, draw_seed(stream(seed, size)))
        rate, lower, upper = rejections(pvalues, level)
        rows.append((size, rate, lower, upper, int(np.isnan(pvalues).sum())))
        if individuals is None and lower > target and rate > (1 + target) / 2:
            break
    curve = pd.DataFrame(rows, columns=["individuals", "power", "lower", "upper", "failed"])
    return Power(curve, _needed(curve, target), target, level, tuple(experiment.lengths))


def pooled_pvalues(experiment: Experiment, equal: Equal, replicates: int, seed: int) -> np.ndarray:
    """Resampling each replicate in full would take hours. A few resamples of each, pooled, give
    the same critical value on average (the warp-speed method of Giacomini, Politis and White)."""
    allocation = Allocation.plain(experiment.individuals)

    def run(members: range) -> np.ndarray:
        """(1 + RESAMPLES, members): statistics and their resamples; or p-values, in one row."""
        rng = stream(seed, members.start)
        samples = experiment.draw(len(members), rng)
        hypothesis = hypothesis_for(samples, equal)
        starts = Starts.around(samples, experiment.truth(samples), rng, first=0)
        ratio = likelihood_ratio(samples, hypothesis, starts)
        closed = isinstance(samples.likelihoods[0], ClosedForm)
        if closed or (allocation.several and not hypothesis.total):  # resamples that need no refit
            pvalues = np.full((1, len(members)), np.nan)
            method = "individuals" if allocation.several else "bootstrap"
            for one in np.argwhere(~np.isnan(ratio.statistic)):
                case = Case(samples.take(one), hypothesis, ratio[one], allocation)
                pvalues[0, one] = calibrate(case, method, 199, draw_seed(rng)).pvalue
            return pvalues
        theta = np.where(np.isnan(ratio.statistic)[:, None], starts.centre, ratio.restricted.theta)
        starts, rows = replace(starts, centre=samples.interior(theta)), [ratio.statistic]
        for _ in range(RESAMPLES):
            if allocation.several:
                again = samples.regroup(allocation.random_orders(len(members), rng))
            else:
                again = samples.simulate(theta, rng)
            rows.append(likelihood_ratio(again, hypothesis, starts).statistic)
        return np.array(rows)

    size = experiment.batch_size // 4 + 1
    found, *resamples = np.hstack(map_batches(run, replicates, size, "power"))
    if not resamples:
        return found
    least = allocation.least_pvalue() if allocation.several else 0.0
    return np.maximum(resampled_pvalue(found, np.concatenate(resamples))[0], least)


def _needed(curve: pd.DataFrame, target: float) -> int | None:
    """Between two points of the curve, the probit of power is about linear in the root of size."""
    short = np.flatnonzero(curve["power"] < target)
    if len(short) == 0:
        return int(curve["individuals"].iloc[0])
    if short[-1] == len(curve) - 1:
        return None
    two = curve.iloc[short[-1] : short[-1] + 2]
    probits = ndtri(two["power"].clip(0.005, max(0.995, target)))
    return int(np.ceil(np.interp(ndtri(target), probits, two["individuals"] ** 0.5) ** 2 - 1e-9))
