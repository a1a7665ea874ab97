"""From a statistic to a p-value: chi-square, the bootstrap, or resampling of individuals."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from markovlab.comparison.design import Design
from markovlab.comparison.flips import ScoreFlips
from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import Effort, Ratio, fit_freely, likelihood_ratio, repair
from markovlab.core.errors import FitError, InputError, LimitError, require_count, unknown
from markovlab.core.progress import map_batches
from markovlab.core.random import stream

CALIBRATIONS = ("auto", "chi2", "bootstrap", "individuals")
MOST_DRAWS = 10**7
BATCH_ROWS = 2**18
TIE = 1e-5  # statistics this close are equal: the fits are no more exact


@dataclass(frozen=True)
class Calibrated:
    calibration: str
    method: str  # in words
    pvalue: float
    mc_error: float = 0.0
    null: np.ndarray = field(default_factory=lambda: np.empty(0))
    reference: float = np.nan  # the observed value of the statistic that `null` holds
    repaired: int = 0
    failed: int = 0
    notes: tuple[str, ...] = ()


def check_settings(calibration: str, draws: int) -> None:
    if calibration not in CALIBRATIONS:
        raise unknown("calibration", calibration, CALIBRATIONS)
    if require_count("number of draws", draws) > MOST_DRAWS:
        raise LimitError(f"The limit is {MOST_DRAWS:,} draws, not {draws:,}.")


def calibrate(
    samples: Samples,
    hypothesis: Hypothesis,
    ratio: Ratio,
    design: Design,
    chi2_pvalue: float,
    calibration: str,
    draws: int,
    seed: int,
) -> Calibrated:
    """The p-value of one data set."""
    if calibration == "auto":
        calibration = "individuals" if design.several else _for_single_series(samples, ratio)
    if calibration == "individuals":
        if not design.several:
            raise InputError("calibration='individuals' needs several individuals in a sample.")
        resample = permute if hypothesis.total else flip
        return _with_floor(resample(samples, hypothesis, ratio, design, draws, seed), design)
    found = Calibrated("chi2", "the chi-square limit", chi2_pvalue)
    if calibration == "bootstrap":
        found = bootstrap(samples, hypothesis, ratio, draws, seed)
    if design.several:
        note = (
            "This p-value takes the individuals of a sample to be alike and the samples to be "
            "independent. Real animals differ, which makes it too small: see 'individuals'."
        )
        found = replace(found, notes=(*found.notes, note))
    return found


def _for_single_series(samples: Samples, ratio: Ratio) -> str:
    fits = (ratio.restricted.theta, ratio.theta)
    large = all(k.is_large(mine[0], units[0]) for x in fits for k, mine, units in samples.each(x))
    return "chi2" if large else "bootstrap"


def batch_size(samples: Samples) -> int:
    """Members to a batch. It depends on the data alone, so results do not depend on cores."""
    return max(BATCH_ROWS // samples.cost, 16 if samples.cost < 2**17 else 1)


def bootstrap(
    samples: Samples, hypothesis: Hypothesis, ratio: Ratio, draws: int, seed: int
) -> Calibrated:
    """Draw data from the restricted fit, with the same lengths and gaps, and fit them anew."""
    observed, likelihood = float(ratio.statistic[0]), samples.likelihoods[0]
    if hypothesis.tied is not None:
        individuals = [units[0] for units in samples.units]
        null = likelihood.shuffled_null(
            hypothesis.tied, individuals, draws, stream(seed, "shuffle")
        )
        if null is not None:
            found = summarise("bootstrap", f"{draws:,} resamples", observed, null)
            return replace(found, notes=(likelihood.shuffle_note,))
    theta = ratio.restricted.theta
    effort = Effort.around(samples, theta, stream(seed, "starts"))

    def draw(members: range) -> Ratio:
        copies = samples.take(np.zeros(len(members), dtype=np.int64))
        drawn = copies.simulate(
            np.repeat(theta, len(members), 0), stream(seed, "draw", members.start)
        )
        return likelihood_ratio(drawn, hypothesis, effort)

    ratios = map_batches(draw, draws, batch_size(samples), "bootstrap")
    null = np.concatenate([part.settled for part in ratios])
    found = summarise("bootstrap", f"a parametric bootstrap of {draws:,} draws", observed, null)
    return replace(found, repaired=sum(int(part.repaired.sum()) for part in ratios))


def permute(
    samples: Samples, hypothesis: Hypothesis, ratio: Ratio, design: Design, draws: int, seed: int
) -> Calibrated:
    """Deal whole individuals to the samples again. The restricted fit is the same every time."""
    exact = design.arrangements() <= draws + 1
    every = design.every_order() if exact else None
    total = draws if every is None else len(every)
    # The observed data are fitted again just as the permuted are, so the test is exact.
    pool = samples.regroup(design.random_orders(1, stream(seed, "pool")))
    effort = Effort.around(pool, ratio.restricted.theta, stream(seed, "starts"), first=1)

    def refit(orders: np.ndarray) -> Ratio:
        zeros = np.zeros(len(orders), dtype=np.int64)
        dealt = samples.take(zeros).regroup(orders)
        return repair(dealt, fit_freely(dealt, effort), ratio.restricted[zeros], effort)

    def draw(members: range) -> np.ndarray:
        rng = stream(seed, "permute", members.start)
        orders = design.random_orders(len(members), rng) if every is None else every[members]
        return refit(orders).settled

    null = np.concatenate(map_batches(draw, total, 8 * batch_size(samples), "permutations"))
    observed = np.fmin(refit(np.arange(len(design.sample))[None]).statistic, ratio.statistic)[0]
    within = " within pairs" if design.paired else " within blocks" * (len(design.counts) > 1)
    method = f"{'all ' * exact}{total:,} permutations of whole individuals{within}"
    return summarise("individuals", method, float(observed), null, exact)


def flip(
    samples: Samples, hypothesis: Hypothesis, ratio: Ratio, design: Design, draws: int, seed: int
) -> Calibrated:
    flips = ScoreFlips(samples, hypothesis, ratio, design)
    count = flips.clusters
    exact = count < 60 and 2**count <= 2 * (draws + 1)
    # Flipping every sign changes nothing, so the last one can stay.
    total = 2 ** (count - 1) if exact else draws

    def draw(members: range) -> np.ndarray:
        if exact:
            bits = np.array(members)[:, None] >> np.arange(count) & 1
        else:
            bits = stream(seed, "flip", members.start).integers(2, size=(len(members), count))
        return flips.statistics(1.0 - 2.0 * bits)

    null = np.concatenate(map_batches(draw, total, 2**20 // flips.residuals.size + 1, "flips"))
    observed = flips.statistics(np.ones((1, count)))[0] if ratio.statistic[0] > 0 else 0.0
    method = f"{'all ' * exact}{total:,} sign flips of the individuals' efficient scores"
    found = summarise("individuals", method, float(observed), null, exact)
    if design.counts.sum(axis=0).min() > 1:
        return found
    note = (
        "A sample of one individual cannot show how its kind varies, so this test can miss even "
        "a large difference."
    )
    return replace(found, notes=(*found.notes, note))


def summarise(
    calibration: str, method: str, observed: float, null: np.ndarray, exact: bool = False
) -> Calibrated:
    """The share of the null sample at or above the observed statistic, which counts as one too."""
    usable = null[~np.isnan(null)]
    failed = len(null) - len(usable)
    if failed > 0.5 * len(null):
        raise FitError(f"{failed} of {len(null)} resamples have no proper maximum, so no p-value.")
    beyond = int((usable >= observed - TIE * max(1.0, observed)).sum())
    pvalue = max(beyond, 1) / len(usable) if exact else (beyond + 1) / (len(usable) + 1)
    error = 0.0 if exact else float(np.sqrt(pvalue * (1 - pvalue) / len(usable)))
    note = (
        f"{failed} of {len(null)} resamples have no proper maximum; the p-value is from the rest."
    )
    return Calibrated(
        calibration,
        method,
        pvalue,
        error,
        null,
        observed,
        failed=failed,
        notes=(note,) * (failed > 0),
    )


def _with_floor(found: Calibrated, design: Design) -> Calibrated:
    """No test of individuals can say more than their arrangements allow."""
    least = design.least_pvalue()
    if least <= 0.05:
        return replace(found, pvalue=max(found.pvalue, least))
    sizes = " against ".join(map(str, design.counts.sum(axis=0)))
    note = (
        f"With {sizes} individuals, no p-value below {Fraction(least).limit_denominator(1000)} is "
        "possible, however large the difference."
    )
    return replace(found, pvalue=max(found.pvalue, least), notes=(*found.notes, note))
