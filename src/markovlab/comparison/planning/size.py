"""The distribution of a test on simulated data: its size under the hypothesis, else its power."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from markovlab.comparison.calibration.chi_square import asymptotic
from markovlab.comparison.calibration.choice import require_calibration
from markovlab.comparison.compare import run_test
from markovlab.comparison.hypotheses import Equal, Hypothesis, hypothesis_for
from markovlab.comparison.planning.experiment import Experiment
from markovlab.comparison.planning.truth import Spread
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import Ratio, Starts, likelihood_ratio
from markovlab.core.display import Displayed
from markovlab.core.errors import InputError, LimitError, require_count, unknown
from markovlab.core.interfaces import Law
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.inference.result import FitResult, Model

MOST_REPLICATES = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedTests(Displayed):
    """The outcomes of one test on many simulated experiments.

    Attributes
    ----------
    statistics, pvalues, chi2_pvalues
        For each replicate; NaN where it failed. `pvalues` are by `calibration`.
    df
        The degrees of freedom.
    repaired, boundary, failed
        How many replicates had a free fit restarted from the restricted one, had an estimate on a
        boundary, and had no proper maximum.

    Examples
    --------
    >>> import markovlab as ml
    >>> law = ml.HMM(1, ml.Normal()).at(mean=0, sd=1)
    >>> tests = ml.simulate_test(law.model, law, law, n=30, replicates=50)
    >>> len(tests.pvalues), tests.df, tests.failed
    (50, 2, 0)
    """

    statistics: np.ndarray
    pvalues: np.ndarray
    chi2_pvalues: np.ndarray
    df: int
    calibration: str
    repaired: int
    boundary: int
    failed: int

    def rejection_rate(self, level: float = 0.05) -> float:
        """The share of p-values at or below `level`, among the replicates that did not fail."""
        return rejections(self.pvalues, level)[0] if self.failed < len(self.pvalues) else np.nan

    def describe(self) -> list[str | pd.DataFrame]:
        levels = pd.Index([0.10, 0.05, 0.01], name="level")
        rows = [rejections(self.pvalues, level) for level in levels]
        return [
            f"{len(self.pvalues):,} simulated tests on {self.df} df, calibrated by "
            f"{self.calibration}: {self.repaired} repaired, {self.boundary} on a boundary, "
            f"{self.failed} failed. Intervals are 95% Monte Carlo.",
            pd.DataFrame(rows, levels, ["rejected", "lower", "upper"]),
        ]


def rejections(pvalues: np.ndarray, level: float) -> tuple[float, float, float]:
    """The share of the p-values, NaN aside, at or below `level`, and its 95% limits."""
    usable, rejected = int((~np.isnan(pvalues)).sum()), int((pvalues <= level).sum())
    lower, upper = binomial_interval(rejected, usable)
    return rejected / max(usable, 1), float(lower), float(upper)


def binomial_interval(
    successes: int | np.ndarray, trials: int | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The 95% Clopper-Pearson interval."""
    lower = betaincinv(successes, trials - successes + 1, 0.025)
    upper = betaincinv(successes + 1, trials - successes, 0.975)
    return np.where(successes > 0, lower, 0.0), np.where(successes < trials, upper, 1.0)


def simulate_test(
    model: Model | Sequence[Model],
    *truths: Law | FitResult,
    n: int | Sequence[int],
    equal: Equal = "all",
    replicates: int = 1000,
    calibration: str = "chi2",
    individuals: int | Sequence[int] = 1,
    spread: Spread | Sequence[Spread] = None,
    draws: int = 199,
    start: str = "truth",
    rng: Seed = 0,
) -> SimulatedTests:
    """Simulate a sample from each of `truths`, test them, and repeat.

    Parameters
    ----------
    model, equal, draws, rng
        As in `compare`.
    *truths
        For each sample, a law from `model.at`, or a fit.
    n, individuals
        The length of each series, and the series in a sample: one value, or one for each sample.
    replicates
        The number of simulated experiments.
    calibration
        "chi2" is the first paper's simulation, with all the replicates fitted as one batch. It
        pools a sample's individuals, whatever the model's `random`, and so shows how chi-square
        fails when they differ. With any other, each replicate is fitted and tested by `compare`.
    spread
        The sd between individuals of logs and log-odds, and of means in units of their state's
        sd: a number, or a mapping such as {"transitions": 0.5}. By default none, or for a fit,
        the spreads of its mixed model.
    start
        For "chi2": "truth" maximises from the true values, as in the paper; "search" adds a search.

    Returns
    -------
    SimulatedTests

    Examples
    --------
    >>> import markovlab as ml
    >>> model = ml.HMM(1, ml.Normal(sd=1.0))
    >>> tests = ml.simulate_test(model, model.at(mean=0), model.at(mean=2), n=30, replicates=50)
    >>> tests.df, tests.rejection_rate(0.05)
    (1, 1.0)
    """
    if start not in ("truth", "search"):
        raise unknown("start", start, ("truth", "search"))
    if require_count("number of replicates", replicates) > MOST_REPLICATES:
        raise LimitError(f"The limit is {MOST_REPLICATES:,} replicates, not {replicates:,}.")
    experiment, seed = Experiment.plan(model, truths, n, individuals, spread), draw_seed(rng)
    require_calibration(calibration, draws, experiment.allocation)
    if calibration == "chi2" and names_spread(equal):
        raise InputError("A pooled likelihood has no spread to test: give calibration='auto'.")
    if calibration == "chi2":
        outcomes = _in_batches(experiment, equal, start, replicates, seed)
    else:
        outcomes = one_by_one(experiment, equal, calibration, draws, replicates, seed)
    statistics, pvalues, chi2_pvalues, dfs, *flags = outcomes
    df = int(np.nanmax(dfs, initial=0))
    counts = (int(np.nansum(flag)) for flag in (*flags, np.isnan(pvalues)))
    return SimulatedTests(statistics, pvalues, chi2_pvalues, df, calibration, *counts)


def names_spread(equal: Equal) -> bool:
    return isinstance(equal, Sequence) and "spread" in (
        [equal] if isinstance(equal, str) else equal
    )


def _in_batches(
    experiment: Experiment, equal: Equal, start: str, replicates: int, seed: int
) -> np.ndarray:
    """The `_outcomes` of the chi-square test on the pooled likelihood."""

    def run(members: range) -> np.ndarray:
        rng = stream(seed, "replicates", members.start)
        samples = experiment.draw(len(members), rng)
        hypothesis, first = hypothesis_for(samples, equal), None if start == "search" else 0
        starts = Starts.around(samples, experiment.truth(samples), rng, first)
        return _outcomes(samples, hypothesis, likelihood_ratio(samples, hypothesis, starts))

    return np.hstack(map_batches(run, replicates, experiment.batch_size, "replicates"))


def one_by_one(
    experiment: Experiment, equal: Equal, calibration: str, draws: int, replicates: int, seed: int
) -> np.ndarray:
    """The `_outcomes` of `compare` on each replicate."""
    experiment = experiment.resolved()
    design = equal, experiment.allocation, experiment.names, calibration, draws
    errors: list[InputError] = []

    def run(members: range) -> np.ndarray:
        rng = stream(seed, "replicate", members.start)
        samples = experiment.draw(1, rng)
        try:
            test = run_test(experiment.models, samples, *design, draw_seed(rng))
        except InputError as error:  # these data happen to be constant, or to have no maximum
            errors.append(error)
            return np.full((6, 1), np.nan)
        case = test.case
        row = _outcomes(case.samples, case.hypothesis, case.ratio)
        row[:3, 0] = test.statistic, test.pvalue, test.chi2_pvalue
        return row

    outcomes = np.hstack(map_batches(run, replicates, 1, "replicates"))
    if len(errors) == replicates:  # no chance event, then, but a fault in the settings
        raise errors[0]
    return outcomes


def _outcomes(samples: Samples, hypothesis: Hypothesis, ratio: Ratio) -> np.ndarray:
    """(6, batch): statistic, p-value, chi-square p-value, df, repaired, on a boundary."""
    df, pvalue = asymptotic(samples, hypothesis, ratio)
    boundary = samples.on_boundary(ratio.theta) | samples.on_boundary(ratio.restricted.theta)
    rows = np.array([ratio.settled, pvalue, pvalue, df, ratio.repaired, boundary], dtype=float)
    rows[:3, np.isnan(rows[0])] = np.nan
    return rows
