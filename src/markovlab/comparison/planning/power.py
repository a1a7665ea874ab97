"""How many animals are needed: the power of the default test, by simulation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from markovlab.comparison.calibration import TIE, calibrate
from markovlab.comparison.design import Design
from markovlab.comparison.hypotheses import hypothesis_for
from markovlab.comparison.planning.experiment import Experiment
from markovlab.comparison.planning.size import binomial_interval
from markovlab.comparison.statistic import Effort, Ratio, likelihood_ratio
from markovlab.core.display import Displayed
from markovlab.core.errors import InputError, require_count
from markovlab.core.likelihood import Model
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream

SIZES = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)
RESAMPLES = 4  # for each replicate; those of all the replicates together are the null sample


@dataclass(frozen=True, eq=False, repr=False)
class Power(Displayed):
    curve: pd.DataFrame  # individuals (per sample), power, lower, upper (95%), failed
    needed: int | None  # individuals per sample for the target; None if the curve falls short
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
    *truths: Any,
    n: int | Sequence[int],
    individuals: int | Sequence[int] | None = None,
    equal: Any = "all",
    spread: Any = None,
    level: float = 0.05,
    target: float = 0.8,
    replicates: int = 400,
    rng: Seed = 0,
) -> Power:
    """The power of `compare` for each number of individuals per sample, with series of length n.

    `truths` are laws from `model.at`, or pilot fits. `spread` is as in `simulate_test`: pilots
    with several individuals bring their own. By default the numbers rise until the power is high.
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
        usable, rejected = int((~np.isnan(pvalues)).sum()), int((pvalues <= level).sum())
        lower, upper = binomial_interval(rejected, usable)
        rows.append(
            (size, rejected / max(usable, 1), float(lower), float(upper), replicates - usable)
        )
        if individuals is None and lower > target and rows[-1][1] > (1 + target) / 2:
            break
    curve = pd.DataFrame(rows, columns=["individuals", "power", "lower", "upper", "failed"])
    return Power(curve, _needed(curve, target), target, level, tuple(experiment.lengths))


def pooled_pvalues(experiment: Experiment, equal: Any, replicates: int, seed: int) -> np.ndarray:
    """Resampling each replicate in full would take hours. A few resamples of each, pooled, give
    the same critical value on average (the warp-speed method of Giacomini, Politis and White)."""
    design = Design.plain(experiment.individuals)

    def run(members: range) -> np.ndarray:
        """(1 + RESAMPLES, members): statistics and their resamples; or p-values, in one row."""
        rng = stream(seed, members.start)
        samples = experiment.draw(len(members), rng)
        hypothesis = hypothesis_for(samples, equal)
        effort = Effort.around(samples, experiment.truth(samples), rng, first=0)
        ratio = likelihood_ratio(samples, hypothesis, effort)
        if samples.likelihoods[0].closed_form or (design.several and not hypothesis.total):
            pvalues = np.full((1, len(members)), np.nan)
            for b in np.flatnonzero(~np.isnan(ratio.statistic)):
                one = np.array([b])
                mine = Ratio(
                    [fit[one] for fit in ratio.free],
                    ratio.restricted[one],
                    ratio.repaired[one],
                    ratio.tolerance,
                )
                how = "individuals" if design.several else "bootstrap"
                found = calibrate(
                    samples.take(one), hypothesis, mine, design, np.nan, how, 199, draw_seed(rng)
                )
                pvalues[0, b] = found.pvalue
            return pvalues
        theta = np.where(np.isnan(ratio.statistic)[:, None], effort.seed, ratio.restricted.theta)
        effort, rows = replace(effort, seed=samples.inside(theta)), [ratio.statistic]
        for _ in range(RESAMPLES):
            if design.several:
                again = samples.regroup(design.random_orders(len(members), rng))
            else:
                again = samples.simulate(theta, rng)
            rows.append(likelihood_ratio(again, hypothesis, effort).statistic)
        return np.array(rows)

    found, *resamples = np.hstack(
        map_batches(run, replicates, experiment.batch_size // 4 + 1, "power")
    )
    if not resamples:
        return found
    null = np.concatenate(resamples)
    null = np.sort(null[~np.isnan(null)])
    beyond = len(null) - np.searchsorted(null, found - TIE)
    least = design.least_pvalue() if design.several else 0.0
    return np.where(np.isnan(found), np.nan, np.maximum((beyond + 1) / (len(null) + 1), least))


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
