"""What every calibration takes and gives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from markovlab.comparison.allocation import Allocation
from markovlab.comparison.blind import with_blind
from markovlab.comparison.correspondence import unpaired_states
from markovlab.comparison.hypotheses import Hypothesis
from markovlab.comparison.pseudovalues import Jackknife, PseudoValues, Scores
from markovlab.comparison.samples import Samples
from markovlab.comparison.spare import has_spare_states, with_shares
from markovlab.comparison.statistic import Ratio
from markovlab.core.errors import FitError
from markovlab.core.notes import Note
from markovlab.core.thresholds import MOST_FAILED
from markovlab.inference.resampling import resampled_pvalue


@dataclass(frozen=True)
class Case:
    """One data set, fitted freely and under the hypothesis."""

    samples: Samples
    hypothesis: Hypothesis
    ratio: Ratio
    allocation: Allocation
    chi2_pvalue: float = np.nan

    @cached_property
    def jackknife(self) -> Jackknife:
        return Jackknife(self.samples, self.ratio.theta, self.allocation)

    @cached_property
    def tested(self) -> PseudoValues:
        """A test of one number uses the pseudo-values of its interval, so that the two agree."""
        source, restricted = self.jackknife, self.ratio.restricted.theta
        stretches = not self.allocation.several
        if (stretches and self.hypothesis.df(self.samples, restricted)[0] > 1) or self.spare_states:
            source = Scores(source, restricted, self.hypothesis.total)
        completed = with_shares if self.spare_states else with_blind
        return completed(source.tested(self.hypothesis), self.jackknife, self.hypothesis)

    @cached_property
    def spare_states(self) -> bool:
        """Whether the test must use scores for that reason, and can."""
        if self.hypothesis.spreads or not np.isfinite(self.ratio.restricted.value[0]):
            return False
        return has_spare_states(self.samples, [fit.value[0] for fit in self.ratio.free])

    @cached_property
    def unlike(self) -> dict[int, list[tuple[int, int]]]:
        return unpaired_states(self.samples, self.ratio.theta)


@dataclass(frozen=True, eq=False, repr=False)
class Calibrated:
    """A p-value and how it was found. `Comparison` describes the fields."""

    calibration: str
    method: str
    pvalue: float
    mc_error: float = 0.0
    null: np.ndarray = field(default_factory=lambda: np.empty(0))
    null_reference: float = np.nan
    exact: bool = False  # `null` holds every arrangement
    z: float = np.nan
    repaired: int = 0
    failed: int = 0
    cautions: tuple[Note, ...] = ()

    def noting(self, code: str, text: str) -> Self:
        return replace(self, cautions=(*self.cautions, Note(code, text)))


def against_null(
    calibration: str, method: str, observed: float, null: np.ndarray, exact: bool = False
) -> Calibrated:
    """The p-value from resampled statistics, which are NaN where a fit failed."""
    failed = int(np.isnan(null).sum())
    text = f"{failed} of {len(null)} resamples have no proper maximum"
    if failed > MOST_FAILED * len(null):
        raise FitError(f"{text}, so no p-value.")
    pvalue, error = map(float, resampled_pvalue(observed, null, exact))
    found = Calibrated(
        calibration, method, pvalue, error, null, float(observed), exact, failed=failed
    )
    return found.noting("failed", f"{text}; the p-value is from the rest.") if failed else found
