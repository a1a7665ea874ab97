"""How many animals are needed: the power of the default test, by simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from markovlab.comparison.hypotheses import Equal, hypothesis_for
from markovlab.comparison.planning.experiment import Experiment
from markovlab.comparison.planning.shortcuts import Shortcuts
from markovlab.comparison.planning.size import names_spread, rejections
from markovlab.comparison.planning.truth import Spread
from markovlab.core.display import Result
from markovlab.core.errors import InputError, require_count
from markovlab.core.interfaces import Law
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.inference.result import FitResult, Model

SIZES = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)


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

    It is that of the default test. To be quick, the experiments are drawn from one large simulated
    population, whose mixed model is fitted once. `simulate_test` with calibration="auto" fits
    every experiment in full.

    Parameters
    ----------
    model, *truths, n, equal, spread, replicates, rng
        As in `simulate_test`. A pilot fit brings its spreads, and the law of its first state.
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
    experiment, rows = Experiment.plan(model, truths, n, 1, spread), []
    shortcuts = Shortcuts(experiment, equal, replicates, draw_seed(rng), level)
    if not names_spread(equal):  # a fault is found even if no number is worth simulating
        hypothesis_for(experiment.draw(1, stream(shortcuts.seed, "check")), equal)
    for size in sorted(set(sizes.ravel().tolist())):
        design = experiment.with_individuals(size)
        # So few individuals have too few arrangements to reach the level, whatever the data.
        hopeless = size > 1 and design.allocation.least_pvalue() > level
        pvalues = np.ones(replicates) if hopeless else shortcuts.pvalues(design.individuals)
        rate, lower, upper = rejections(pvalues, level)
        rows.append((size, rate, lower, upper, int(np.isnan(pvalues).sum())))
        if individuals is None and lower > target and rate > (1 + target) / 2:
            break
    curve = pd.DataFrame(rows, columns=["individuals", "power", "lower", "upper", "failed"])
    return Power(curve, _needed(curve, target), target, level, tuple(experiment.lengths))


def pooled_pvalues(experiment: Experiment, equal: Equal, replicates: int, seed: int) -> np.ndarray:
    """(replicates,): p-values with about the law of the default test's, at far less cost."""
    return Shortcuts(experiment, equal, replicates, seed).pvalues(experiment.individuals)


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
