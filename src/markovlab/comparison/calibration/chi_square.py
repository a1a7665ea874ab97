"""The chi-square limit of Theorem 1, and when it can be relied on."""

from functools import partial

import numpy as np
from scipy.special import chdtrc

from markovlab.comparison.calibration.base import Calibrated, Case
from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.samples import Samples
from markovlab.comparison.statistic import Ratio
from markovlab.core.interfaces import ClosedForm, Composite, Likelihood
from markovlab.core.thresholds import LARGE_INFORMATION, LARGE_SAMPLE


def chi_square(case: Case, draws: int, seed: int) -> Calibrated:
    return Calibrated("chi2", "the chi-square limit", case.chi2_pvalue)


def asymptotic(
    samples: Samples, hypothesis: Hypothesis, ratio: Ratio
) -> tuple[np.ndarray, np.ndarray]:
    """(batch,) each: the degrees of freedom and the chi-square p-value."""
    theta, statistic, likelihood = ratio.restricted.theta, ratio.statistic, samples.likelihoods[0]
    df = hypothesis.df(samples, theta)
    if hypothesis.tied is None and len(df) > 1:
        df = np.full_like(df, np.bincount(df).argmax())  # a fit on a boundary can lose rank
    if isinstance(likelihood, Composite):
        jacobian = partial(hypothesis.jacobian, samples, theta)
        statistic *= likelihood.adjustment(samples.split(theta), samples.indices, jacobian)
    return df, np.where(df > 0, chdtrc(np.maximum(df, 1), statistic), 1.0)


def is_large(likelihood: Likelihood, theta: np.ndarray, indices: np.ndarray) -> bool:
    """For a batch of one: whether there are many data, and every estimate is precise."""
    if likelihood.count(indices)[0] < LARGE_SAMPLE:
        return False
    if isinstance(likelihood, ClosedForm):
        return likelihood.has_ample_counts(indices[0])
    if likelihood.fitter.on_boundary(theta, indices).any():
        return False
    if not np.linalg.eigvalsh(likelihood.information(theta, indices)[0]).min() > LARGE_INFORMATION:
        return False
    # The curvature of a composite likelihood overstates its precision.
    return not isinstance(likelihood, Composite) or likelihood.is_precise(theta[0], indices[0])
