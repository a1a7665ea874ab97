"""The result of a comparison."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.display import Displayed
from markovlab.core.links import wrap
from markovlab.inference.intervals import uncertainty

FEW_SAMPLES = 6  # whose fits are described one by one


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    hypothesis: str
    names: tuple[str, ...]
    statistic: float  # twice the log of the likelihood ratio
    df: int
    pvalue: float  # by `calibration`
    chi2_pvalue: float
    calibration: str  # "chi2", "bootstrap" or "individuals"
    method: str  # the same in words
    mc_error: float  # the standard error of the p-value from resampling
    null: np.ndarray  # the resampled statistics, NaN where a fit failed
    null_reference: float  # what `null` is compared with: for sign flips, a score statistic
    fits: tuple[Any, ...]  # the free fit of each sample, with states matched to the first
    restricted: tuple[Any, ...]  # the law of each sample under the hypothesis
    restricted_loglik: float
    repaired: int  # data sets whose free fit was restarted from the restricted one
    failed: int  # resamples with no proper maximum
    pairs: tuple[np.ndarray, ...] | None  # in a paired design, the pair of each individual
    cautions: tuple[str, ...]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about the test and the fits behind it."""
        if len(self.fits) == 1:
            return self.cautions + self.fits[0].notes
        shown = zip(self.names, self.fits, strict=True) if len(self.fits) <= FEW_SAMPLES else ()
        return self.cautions + tuple(
            f"Sample {name}: {x}" for name, fit in shown for x in fit.notes
        )

    def differences(self, level: float = 0.95) -> pd.DataFrame:
        """Each later sample less the first, for every quantity that both estimate.

        Intervals combine the two samples' own (Zou and Donner's method), so they inherit their
        skew near a boundary and their allowance for differences between individuals.
        """
        first, tables = self.fits[0].summary(level), []
        for j, fit in enumerate(self.fits[1:], start=1):
            other = fit.summary(level)
            common = first.index.intersection(other.index, sort=False)
            common = common[(first["note"][common] != "fixed") | (other["note"][common] != "fixed")]
            a, b = first.loc[common], other.loc[common]
            gap = b["estimate"] - a["estimate"]
            angles = common.isin(fit.likelihood.angles())
            gap[angles] = wrap(gap[angles])
            r = self._correlations(j).reindex(common).fillna(0.0)

            def combine(x: pd.Series, y: pd.Series, r: pd.Series = r) -> pd.Series:
                cross = (2 * r * x * y).where(np.isfinite(x + y), 0.0)
                return (x**2 + y**2 - cross).clip(lower=0) ** 0.5

            columns = {
                "a": self.names[0],
                "b": self.names[j],
                "estimate_a": a["estimate"],
                "estimate_b": b["estimate"],
                "difference": gap,
                "se": combine(a["se"], b["se"]),
                "lower": gap - combine(b["estimate"] - b["lower"], a["upper"] - a["estimate"]),
                "upper": gap + combine(b["upper"] - b["estimate"], a["estimate"] - a["lower"]),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables) if tables else pd.DataFrame()

    def _correlations(self, j: int) -> pd.Series:
        """Between the first sample's estimates and sample j's, through the animals in both."""
        fits = self.fits[0], self.fits[j]
        if self.pairs is None or len(self.pairs[0]) < 3 or fits[0].likelihood.size > 500:
            return pd.Series(dtype=float)
        influences, lengths = [], []
        for fit, pair in zip(fits, (self.pairs[0], self.pairs[j]), strict=True):
            theory = uncertainty(fit.likelihood, fit.theta, fit.individuals)
            table = pd.DataFrame(
                theory.influence, pair, list(fit.likelihood.quantities(fit.theta[None]))
            )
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
