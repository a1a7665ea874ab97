"""How much samples differ in each quantity, with intervals that agree with the test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from markovlab.comparison.allocation import Regression
from markovlab.comparison.pseudovalues import PseudoValues
from markovlab.comparison.welch import Welch
from markovlab.core.links import ANGLE, wrap
from markovlab.inference.result import FitResult

COLUMNS = ["estimate_a", "estimate_b", "difference", "se", "lower", "upper", "pvalue", "z"]
RATIOS = ["ratio", "ratio_lower", "ratio_upper"]


def against_first(pseudo: PseudoValues) -> Welch:
    """For each later sample's mean less the first's."""
    each, allocation = np.eye(len(pseudo.variances)), pseudo.allocation
    return Welch(allocation, Regression.on_samples(allocation.sample, each[1:] - each[0]))


def from_units(pseudo: PseudoValues, level: float) -> list[pd.DataFrame]:
    """For each sample after the first: Welch's intervals, taken back to the natural scale."""
    count, sample = len(pseudo.variances), pseudo.allocation.sample
    found, model_se = against_first(pseudo).of(pseudo)
    margin, pvalue, z = found.margin(model_se, level), found.pvalue(model_se), found.z
    means = pd.DataFrame(pseudo.values).groupby(sample).mean().to_numpy()
    tables = []
    for j in range(count - 1):
        variances, rows = pseudo.variances[[0, j + 1]], {}
        for q in np.flatnonzero(found.se[j] > 1e-7 * (variances.sum(axis=0) < 1e-14)).tolist():
            (a, b), scale, se = means[[0, j + 1], q], pseudo.scales[q], found.se[j, q]
            # The two estimates give way to a contrast in proportion to their variances. So a
            # limit is zero on the natural scale just where it is on this one.
            share = (variances[0, q] + 1e-300) / (variances[:, q].sum() + 2e-300)
            steps = np.array([0, -margin[j, q], margin[j, q], -1e-3 * se, 1e-3 * se])
            shift = found.estimate[j, q] + steps - (b - a)
            ends = scale.inverse(a - share * shift), scale.inverse(b + (1 - share) * shift)
            gaps = ends[1] - ends[0]
            natural = [wrap(x) if scale is ANGLE else scale.inverse(x) for x in (a, b)]
            error = (gaps[4] - gaps[3]) / 2e-3
            tests = pvalue[j, q], z[j, q]
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = ends[1][:3] / ends[0][:3]
            rows[pseudo.names[q]] = [*natural, gaps[0], error, *gaps[1:3], *tests, *ratios]
        tables.append(pd.DataFrame.from_dict(rows, "index", float, [*COLUMNS, *RATIOS]))
    return tables


def from_summaries(fits: Sequence[FitResult], level: float) -> list[pd.DataFrame]:
    """The same from each fit's own limits (Zou and Donner's method), whose skew they inherit."""
    first, tables = fits[0].summary(level), []
    for fit in fits[1:]:
        other, layout = fit.summary(level), fit.likelihood.layout
        common = first.index.intersection(other.index, sort=False)
        common = common[(first["note"][common] != "fixed") | (other["note"][common] != "fixed")]
        a, b = first.loc[common], other.loc[common]
        gap = b["estimate"] - a["estimate"]
        angles = common.isin([layout.names[place] for place in layout.periodic])
        gap[angles] = wrap(gap[angles])
        columns = [a["estimate"], b["estimate"], gap, np.hypot(a["se"], b["se"])]
        columns += [*(gap + side for side in _reach(a, b)), np.nan, np.nan]
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = [np.log(x[["estimate", "lower", "upper"]]) for x in (a, b)]
            ratio = b["estimate"] / a["estimate"]
            columns += [ratio, *(ratio * np.exp(side) for side in _reach(*logs))]
        table = pd.DataFrame(dict(zip([*COLUMNS, *RATIOS], columns, strict=True)), dtype=float)
        tables.append(table)
    return tables


def _reach(a: pd.DataFrame, b: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """From b less a to its lower limit, and to its upper."""
    return (
        -np.hypot(b["estimate"] - b["lower"], a["upper"] - a["estimate"]),
        np.hypot(b["upper"] - b["estimate"], a["estimate"] - a["lower"]),
    )
