"""The result of a comparison."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import pandas as pd

from markovlab.comparison.calibration.base import Calibrated, Case
from markovlab.comparison.calibration.choice import calibrate
from markovlab.comparison.calibration.max_t import adjusted_pvalues
from markovlab.comparison.correspondence import on_common_states
from markovlab.comparison.differences import RATIOS, from_summaries, from_units
from markovlab.comparison.equivalence import Equivalence, Margin
from markovlab.core.display import FEW_SAMPLES, Result
from markovlab.core.errors import FitError, InputError
from markovlab.core.interfaces import Law
from markovlab.core.notes import UNLIKE, Note
from markovlab.core.random import Seed, draw_seed
from markovlab.hmm.law import HMMLaw
from markovlab.inference.intervals import require_level
from markovlab.inference.result import FitResult

MOST_STORED = 200_000  # rows of time budgets in a saved test
SHOWN = 0.05  # printing lists the differences with an adjusted p-value up to this


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Calibrated, Result):
    """A test between samples, with the fits behind it.

    Attributes
    ----------
    statistic, df
        Twice the log of the likelihood ratio, and its degrees of freedom.
    pvalue, mc_error
        The p-value by `calibration`, and its standard error from resampling.
    z
        The statistic behind a p-value from "individuals" or "stretches": the largest Welch
        deviate over the tested quantities, or their ranks' joint statistic on that scale.
        NaN where the p-value is the likelihood ratio's.
    chi2_pvalue
        The likelihood ratio's p-value by the chi-square limit, whatever the calibration.
    calibration, method
        The name of the calibration, and the same in words.
    null, null_reference
        The resampled statistics, NaN where a fit failed, and the observed value that they are
        compared with: `z` if there is one.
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
        "fits", "restricted", "null_reference", "null", "z", "time_budget",
    )  # fmt: skip

    hypothesis: str
    names: tuple[str, ...]
    statistic: float
    df: int
    chi2_pvalue: float
    fits: tuple[FitResult, ...]
    restricted: tuple[Law, ...]
    restricted_loglik: float
    case: Case

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        if len(self.fits) == 1:
            return self.cautions + self.fits[0].notes
        shown = zip(self.names, self.fits, strict=True) if len(self.fits) <= FEW_SAMPLES else ()
        return self.cautions + tuple(
            note.about(f"Sample {name}") for name, fit in shown for note in fit.notes
        )

    @property
    def least_pvalue(self) -> float:
        """The smallest that the numbers of units allow, however many the draws."""
        by_units = self.calibration in ("individuals", "permutation")
        return self.case.allocation.least_pvalue() if by_units else 0.0

    def redrawn(self, draws: int, rng: Seed = 0) -> Self:
        """The same test with another number of resamples, and no new fit to the data."""
        found = calibrate(self.case, self.calibration, draws, draw_seed(rng))
        codes = {note.code for note in found.cautions} | {"failed"}
        kept = tuple(note for note in self.cautions if note.code not in codes)
        repaired = found.repaired + int(self.case.ratio.repaired[0])
        found = replace(found, cautions=kept + found.cautions, repaired=repaired)
        return replace(self, **vars(found))

    def equivalence(self, margin: Margin, level: float = 0.95) -> Equivalence:
        """Test that the samples are alike within a margin, by two one-sided tests.

        A large p-value from `compare` does not show that. This does, for every tested parameter.

        Parameters
        ----------
        margin
            A share: 0.2 allows a factor of 1.2 up or down from the first sample's estimate, and
            for a mean or a direction 0.2 of its state's sd. Or a mapping from the quantities of
            `differences` to the largest difference that does not matter, in their own units.
        level
            The confidence: 0.95 tests at 5%, with 90% intervals.

        Returns
        -------
        Equivalence

        Examples
        --------
        >>> import markovlab as ml
        >>> model = ml.HMM(1, ml.Poisson())
        >>> animals = [model.at(rate=9).simulate(99, rng=k) for k in range(12)]
        >>> test = ml.compare(model, animals[:6], animals[6:])
        >>> test.equivalence(0.2).equivalent, test.equivalence({"rate[1]": 0.01}).equivalent
        (True, False)
        """
        require_level(level)
        return Equivalence.of(self.case, self.names, margin, level)

    def differences(self, level: float = 0.95, ratios: bool = False) -> pd.DataFrame:
        """Each later sample less the first, for every quantity that both estimate.

        The intervals come from the units, strata and statistic of the default test: one excludes
        zero just where its `pvalue` is under 1 - `level`. With blocks, `difference` is that within
        them. Short single series have no such units, so their own limits are combined. For
        equal="spread", the quantities are the sds between individuals.

        Parameters
        ----------
        level
            The coverage of each interval.
        ratios
            Add `ratio`, `ratio_lower` and `ratio_upper`: the later sample's over the first's, for
            the quantities that cannot be negative. A limit is 1 just where the difference's is 0.

        Returns
        -------
        pandas.DataFrame
            By quantity: `a`, `b`, `estimate_a`, `estimate_b`, `difference`, `se`, `lower`, `upper`
            and `pvalue`. The tested ones have an `adjusted_pvalue`, which allows for all of them.
            Shares and dwell times are left out for a sample whose states do not correspond.

        Examples
        --------
        >>> import markovlab as ml
        >>> test = ml.compare(ml.HMM(1, ml.Normal(sd=1.0)), [0, 2, 0, 2], [3, 5, 3, 5], draws=9)
        >>> test.differences().loc["mean[1]", ["difference", "lower", "upper"]].map(round).tolist()
        [3, 2, 4]
        """
        require_level(level)
        if len(self.fits) == 1:
            return pd.DataFrame()
        tables = self._differences(level)
        for j, table in enumerate(tables):
            table.insert(0, "a", self.names[0])
            table.insert(1, "b", self.names[j + 1])
        table = pd.concat(tables).rename_axis("parameter")
        table["adjusted_pvalue"] = self._adjusted(table)
        if not ratios:
            return table.drop(columns=["z", *RATIOS])
        layout, theta = self.fits[0].likelihood.layout, self.fits[0].theta[None]
        known = layout.quantities(theta) | layout.averages(theta)
        table.loc[table.index.isin([x for x in known if known[x].link.low < 0]), RATIOS] = np.nan
        return table.drop(columns="z")

    def adjusted_pvalues(self) -> pd.Series:
        """For two samples: the `adjusted_pvalue` of `differences`, without the cost of the rest.

        Examples
        --------
        >>> import markovlab as ml
        >>> model = ml.HMM(1, ml.Poisson())
        >>> animals = [model.at(rate=2 + 5 * (k > 5)).simulate(50, rng=k) for k in range(12)]
        >>> ml.compare(model, animals[:6], animals[6:]).adjusted_pvalues().lt(0.01).to_dict()
        {'rate[1]': True}
        """
        if np.isnan(self.z) or not self.case.tested.scales or self.case.hypothesis.spreads:
            return self.differences()["adjusted_pvalue"].dropna()
        (table,) = from_units(self.case.jackknife.of_quantities(self.case.tested.names), 0.95)
        return pd.Series(self._adjusted(table), table.index).dropna()

    def _adjusted(self, table: pd.DataFrame) -> np.ndarray:
        z, adjusted = table["z"].to_numpy(), np.full(len(table), np.nan)
        if not np.isnan(self.z):
            tested = table.index.isin(self.case.tested.names) & ~np.isnan(z)
            adjusted[tested] = np.maximum(
                adjusted_pvalues(self, z[tested]), table["pvalue"][tested]
            )
        return adjusted

    def _differences(self, level: float) -> list[pd.DataFrame]:
        jackknife = self.case.jackknife
        if self.case.hypothesis.spreads:
            return from_units(self.case.tested, level)
        if not (jackknife.small and (self.case.allocation.several or jackknife.long_series)):
            tables = from_summaries(self.fits, level)
        else:
            names = jackknife.common_quantities()
            tables = from_units(jackknife.of_quantities(names), level)
            if any(len(table) < len(names) for table in tables):  # on a boundary in both, or flat
                pairs = zip(tables, from_summaries(self.fits, level), strict=True)
                tables = [pd.concat([x, y.drop(x.index, errors="ignore")]) for x, y in pairs]
                tables = [x.loc[[name for name in names if name in x.index]] for x in tables]
        for j in self.case.unlike:
            quantities = self.fits[j].likelihood.layout.quantities(self.fits[j].theta[None])
            derived = [name for name, quantity in quantities.items() if quantity.derived]
            tables[j - 1] = tables[j - 1].drop(derived, errors="ignore")
        return tables

    def time_budget(self) -> pd.DataFrame:
        """Each individual's share of time in one set of states, fitted to all the samples pooled.

        Each sample's own states can mean something else, but these shares are always comparable.

        Returns
        -------
        pandas.DataFrame
            The columns of a fit's `time_budget`, after `sample`.

        Examples
        --------
        >>> import markovlab as ml
        >>> slow, fast = [0, 1, 0, 2, 1, 0, 21, 19] * 5, [1, 0, 19, 22, 18, 21, 20, 20] * 5
        >>> test = ml.compare(ml.HMM(2, ml.Poisson()), slow, fast, calibration="chi2")
        >>> test.time_budget().query("state == 2")["share"].round(2).tolist()
        [0.25, 0.75]
        """
        pairs = zip(self.names, self._on_common_states, strict=True)
        table = pd.concat({name: fit.time_budget() for name, fit in pairs}, names=["sample"])
        return table.reset_index("sample").reset_index(drop=True)

    @property
    def common(self) -> Law:
        """The HMM whose states `time_budget` uses: one pooled fit to all the samples."""
        if not self.fits[0].likelihood.layout.states:
            raise InputError("A chain's states are its symbols, which are common to all samples.")
        return self._on_common_states[0].estimate

    @cached_property
    def _on_common_states(self) -> Sequence[FitResult]:
        return on_common_states(self.case.samples, self.fits)

    def _affordable(self, name: str) -> bool:
        if name != "time_budget":
            return True
        rows = (len(fit.individuals) * len(getattr(fit, "symbols", ())) for fit in self.fits)
        return sum(rows) <= MOST_STORED  # a chain has one for each individual and symbol

    def describe(self, alpha: float = SHOWN) -> list[str | pd.DataFrame]:
        error = f" (Monte Carlo error {self.mc_error:.2g})" if self.mc_error else ""
        ratio = f"likelihood-ratio statistic is {self.statistic:.3f} on {self.df} df"
        limit = f"; chi-square would give {_p(self.chi2_pvalue)}" * (self.calibration != "chi2")
        basis = (
            f"The {ratio}{limit}." if np.isnan(self.z) else f"Its statistic is z = {self.z:.2f}."
        )
        headline = f"Test of {self.hypothesis}: {_p(self.pvalue)}{error}, from {self.method}."
        table = pd.DataFrame(
            {
                "individuals": [len(fit.individuals) for fit in self.fits],
                "observations": [fit.observations for fit in self.fits],
                "loglik": [f"{fit.loglik:.3f}" for fit in self.fits],
            },
            index=pd.Index(self.names, name="sample"),
        )
        first = [note for note in self.notes if note.code == UNLIKE]
        parts = [*first, f"{headline} {basis}", *self._findings(alpha), table]
        if not np.isnan(self.z + self.statistic):
            parts.append(f"The {ratio}, which this p-value does not use.")
        return [*parts, *(note for note in self.notes if note.code != UNLIKE)]

    def _findings(self, alpha: float) -> list[str | pd.DataFrame]:
        """What differs, and the shares of time on common states."""
        if not 1 < len(self.fits) <= FEW_SAMPLES:
            return []
        parts: list[str | pd.DataFrame] = []
        if self.pvalue <= alpha and not np.isnan(self.z) and self.case.jackknife.small:
            found = self.differences().query(f"adjusted_pvalue <= {alpha}")
            said = [
                f"{name} is {'higher' if row.difference > 0 else 'lower'} in sample {row.b} "
                f"({row.estimate_b:.3g} against {row.estimate_a:.3g}, {_p(row.adjusted_pvalue)})"
                for name, row in found.sort_values("pvalue").head(8).iterrows()
            ]
            text = f"Against sample {self.names[0]}, with adjusted p: {'; '.join(said)}."
            parts.append(text if said else "No one quantity is clearly different on its own.")
        if self.case.samples.shared and self.fits[0].likelihood.layout.states > 1:
            with suppress(FitError):
                shares = self.time_budget().pivot_table("share", "state", "sample", sort=False)
                shares = shares.add_prefix("share in ").join(
                    cast(HMMLaw, self.common).emissions.round(4)
                )
                parts += ["Mean shares of time, on one common set of states:", shares]
        return parts


def _p(value: float) -> str:
    return "p < 1e-300" if value < 1e-300 else f"p = {value:.3g}"
