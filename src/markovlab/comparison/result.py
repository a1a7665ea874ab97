"""The result of a comparison."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from markovlab.comparison.calibration.base import Calibrated
from markovlab.core.display import Result
from markovlab.core.interfaces import Law
from markovlab.core.links import wrap
from markovlab.core.notes import Note
from markovlab.inference.intervals import uncertainty
from markovlab.inference.result import FitResult

FEW_SAMPLES = 6  # whose fits are described one by one
MOST_CORRELATED = 500  # parameters: the correlation of two fits needs their whole information


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Calibrated, Result):
    """A likelihood-ratio test, with the fits behind it.

    Attributes
    ----------
    statistic, df
        Twice the log of the likelihood ratio, and its degrees of freedom.
    pvalue, mc_error
        The p-value by `calibration`, and its standard error from resampling.
    chi2_pvalue
        The p-value by the chi-square limit, whatever the calibration.
    calibration, method
        "chi2", "bootstrap" or "individuals", and the same in words.
    null, null_reference
        The resampled statistics, NaN where a fit failed, and the observed value that they are
        compared with. For sign flips, these are score statistics.
    fits
        The free fit of each sample, with its states matched to those of the first.
    restricted, restricted_loglik
        The law of each sample under the hypothesis, and their joint log-likelihood.
    repaired, failed
        How many data sets had a free fit restarted from the restricted one, and how many
        resamples had no proper maximum.
    cautions, notes
        What a reader should know about the test; `notes` adds the fits' own.

    Examples
    --------
    >>> import markovlab as ml
    >>> test = ml.compare(ml.MarkovChain(), "aaaabbbb" * 10, "aabb" * 20, draws=99)
    >>> test.calibration, len(test.null), [note.code for note in test.cautions]
    ('bootstrap', 99, ['shuffled'])
    """

    kind = "test"
    stored = (
        "statistic", "df", "pvalue", "chi2_pvalue", "calibration", "mc_error", "hypothesis",
        "method", "names", "notes", "repaired", "failed", "restricted_loglik", "differences",
        "fits", "restricted", "null_reference", "null",
    )  # fmt: skip

    hypothesis: str
    names: tuple[str, ...]
    statistic: float
    df: int
    chi2_pvalue: float
    fits: tuple[FitResult, ...]
    restricted: tuple[Law, ...]
    restricted_loglik: float
    pairs: tuple[np.ndarray, ...] | None  # as in `Allocation`

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        if len(self.fits) == 1:
            return self.cautions + self.fits[0].notes
        shown = zip(self.names, self.fits, strict=True) if len(self.fits) <= FEW_SAMPLES else ()
        return self.cautions + tuple(
            note.about(f"Sample {name}") for name, fit in shown for note in fit.notes
        )

    def differences(self, level: float = 0.95) -> pd.DataFrame:
        """Each later sample less the first, for every quantity that both estimate.

        Intervals combine the two samples' own (Zou and Donner's method), so they inherit their
        skew near a boundary and their allowance for differences between individuals or blocks.
        An animal or a block that is in both samples counts as a pair.

        Parameters
        ----------
        level
            The coverage of each interval.

        Returns
        -------
        pandas.DataFrame
            By quantity: `a`, `b`, `estimate_a`, `estimate_b`, `difference`, `se`, `lower`, `upper`.

        Examples
        --------
        >>> import markovlab as ml
        >>> test = ml.compare(ml.HMM(1, ml.Normal(sd=1.0)), [0, 2, 0, 2], [3, 5, 3, 5], draws=9)
        >>> test.differences().loc["mean[1]", ["difference", "lower", "upper"]].map(round).tolist()
        [3, 2, 4]
        """
        first, tables = self.fits[0].summary(level), []
        for j, fit in enumerate(self.fits[1:], start=1):
            other, layout = fit.summary(level), fit.likelihood.layout
            common = first.index.intersection(other.index, sort=False)
            common = common[(first["note"][common] != "fixed") | (other["note"][common] != "fixed")]
            a, b = first.loc[common], other.loc[common]
            gap = b["estimate"] - a["estimate"]
            angles = common.isin([layout.names[place] for place in layout.periodic])
            gap[angles] = wrap(gap[angles])
            r = self._correlations(j).reindex(common).fillna(0.0)
            columns = {
                "a": self.names[0],
                "b": self.names[j],
                "estimate_a": a["estimate"],
                "estimate_b": b["estimate"],
                "difference": gap,
                "se": _combine(a["se"], b["se"], r),
                "lower": gap - _combine(b["estimate"] - b["lower"], a["upper"] - a["estimate"], r),
                "upper": gap + _combine(b["upper"] - b["estimate"], a["estimate"] - a["lower"], r),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables) if tables else pd.DataFrame()

    def _correlations(self, j: int) -> pd.Series:
        """Between the first sample's estimates and sample j's, through the units in both."""
        size = self.fits[0].likelihood.layout.size
        if self.pairs is None or len(self.pairs[0]) < 3 or size > MOST_CORRELATED:
            return pd.Series(dtype=float)
        influences, lengths = [], []
        for fit, pair in ((self.fits[0], self.pairs[0]), (self.fits[j], self.pairs[j])):
            theory = uncertainty(fit.likelihood, fit.theta, fit.individuals)
            names = list(fit.likelihood.layout.quantities(fit.theta[None]))
            labels = pair[fit.individuals.searchsorted(theory.units[:, 0])]
            table = pd.DataFrame(theory.influence, labels, names)
            # As in the intervals, the spread is never taken as less than the model's own.
            lengths.append(np.maximum((table**2).sum() ** 0.5, theory.se))
            influences.append(table[~table.index.duplicated(keep=False)])
        return (influences[0] * influences[1]).sum() / (lengths[0] * lengths[1])

    def describe(self) -> list[str | pd.DataFrame]:
        error = f" (Monte Carlo error {self.mc_error:.2g})" if self.mc_error else ""
        headline = (
            f"Test of {self.hypothesis}: {_p(self.pvalue)}{error}, from {self.method}. "
            f"The likelihood-ratio statistic is {self.statistic:.3f} on {self.df} df"
        )
        limit = (
            "" if self.calibration == "chi2" else f"; chi-square would give {_p(self.chi2_pvalue)}"
        )
        table = pd.DataFrame(
            {
                "individuals": [len(fit.individuals) for fit in self.fits],
                "observations": [fit.observations for fit in self.fits],
                "loglik": [f"{fit.loglik:.3f}" for fit in self.fits],
            },
            index=pd.Index(self.names, name="sample"),
        )
        return [f"{headline}{limit}.", table, *self.notes]


def _p(value: float) -> str:
    return "p < 1e-300" if value < 1e-300 else f"p = {value:.3g}"


def _combine(x: pd.Series, y: pd.Series, r: pd.Series) -> pd.Series:
    """The margin of a difference, from its terms' margins and their correlation."""
    cross = (2 * r * x * y).where(np.isfinite(x + y), 0.0)
    return (x**2 + y**2 - cross).clip(lower=0) ** 0.5
