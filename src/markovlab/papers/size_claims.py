"""The first paper's claims about the law of the statistic, against the simulation study.

The paper judges its P-P plots by eye. Here a fit is good when it meets Bradley's liberal criterion,
that a test at 5% rejects 2.5% to 7.5%, and its P-P curve stays within 0.05 of the diagonal.
"""

from collections.abc import Callable
from functools import partial

import pandas as pd
from scipy.special import chdtrc

from markovlab.papers.findings import Evidence, Finding

GOOD = "a cell is good if it rejects 2.5% to 7.5% at 5% and its P-P curve is within 0.05"
ALL, MOST, FEW = "all good", "more than half good", "at most half good"
NORMAL = "part == 'grid' and family == 'normal' and theta1 == 0 and theta2 == 2"
POISSON = "part == 'grid' and family == 'poisson' and theta1 == 1 and theta2 == 4"
CLOSE = (
    "part == 'grid' and (family == 'normal' and theta1 == 0 and theta2 == 1"
    " or family == 'poisson' and theta1 == 1 and theta2 == 2)"
)
MAIN, PERSISTENT = "(a12 == 0.4 and a21 == 0.2)", "(a12 == 0.1 and a21 == 0.05)"
OTHERS = f"({PERSISTENT} or a12 == 0.9 and a21 in [0.8, 0.2])"
FIGURE3 = f"part == 'unequal' and theta1 == 0 and theta2 == 2 and {MAIN} and n1 == 50"


def _cells(evidence: Evidence, count: int, *where: str) -> pd.DataFrame:
    query = " and ".join(f"({part})" for part in (*where, "n1 in [50, 100, 200]"))
    cells = evidence.simulated("lrt_size", query, count)
    return cells.assign(good=_good(cells))


def _good(cells: pd.DataFrame, errors: float = 0.0) -> pd.Series:
    """Which cells are good, with the limits widened by this many Monte Carlo standard errors."""
    slack = errors / cells.replicates**0.5
    level = (cells.size_05 - 0.05).abs() <= 0.025 + slack * (0.05 * 0.95) ** 0.5
    return level & (cells.pp_distance <= 0.05 + slack * 0.5)


def _verdict(cells: pd.DataFrame, rule: str) -> Finding:
    def holds(good: pd.Series) -> bool:
        return {ALL: good.all(), MOST: good.mean() > 0.5, FEW: good.mean() <= 0.5}[rule]

    low, high = cells.size_05.min(), cells.size_05.max()
    rates = f"{low:.1%}" if low == high else f"{low:.1%} to {high:.1%}"
    reason = f"The largest gap of a P-P curve from the diagonal is {cells.pp_distance.max():.3f}."
    poor = cells[~cells.good]
    if 0 < len(poor) <= 4 and len(poor) < len(cells):
        listed = (f"({c.a12:g}, {c.a21:g}), {c.hypothesis}, n = {c.n1}" for c in poor.itertuples())
        reason += f" Not good: {'; '.join(listed)}."
    if holds(_good(cells, 2)) != holds(_good(cells, -2)):
        reason += " This is within Monte Carlo error of the limit: another seed could reverse it."
    found = f"{cells.good.sum()} of {len(cells)} cells good; they reject {rates} at 5%"
    return Finding(bool(holds(cells.good)), found, f"{rule}; {GOOD}", reason)


def _claim(rule: str, count: int, *where: str) -> Callable[[Evidence], Finding]:
    return lambda evidence: _verdict(_cells(evidence, count, *where), rule)


def _extra(where: str, evidence: Evidence) -> Finding:
    count = len(evidence.rows("lrt_size", f"part == 'extra' and {where}"))
    return _verdict(_cells(evidence, count, "part == 'extra'", where), ALL)


# The claims that some cells are good: how many must be, how many there are, and which.
theorem_holds = _claim(ALL, 4, f"{NORMAL} or {POISSON}", MAIN, "n1 == 200")
figure1_fits = _claim(ALL, 3, NORMAL, MAIN, "hypothesis == 'hom'")
figure2_fits = _claim(ALL, 3, NORMAL, MAIN, "hypothesis == 'reg'")
figure3_fits = _claim(ALL, 3, FIGURE3, "n2 in [50, 100, 500]")
other_transitions = _claim(MOST, 18, NORMAL, OTHERS)
persistent_fails = _claim(FEW, 2, NORMAL, PERSISTENT, "n1 == 50")
only_persistent_fails = _claim(ALL, 16, NORMAL, OTHERS, f"not ({PERSISTENT} and n1 == 50)")
poisson_fits = _claim(MOST, 8, POISSON, f"{MAIN} or {OTHERS}", "n1 == 50")
close_short = _claim(FEW, 16, CLOSE, f"{MAIN} or {OTHERS}", "n1 == 50")
close_long = _claim(MOST, 16, CLOSE, f"{MAIN} or {OTHERS}", "n1 == 200")
nonlinear_restriction = partial(_extra, "hypothesis == 'stationary'")
more_samples = partial(_extra, "samples > 2")
different_families = partial(_extra, "family == 'normal+poisson'")


def degrees_of_freedom(evidence: Evidence) -> Finding:
    cells = evidence.rows("lrt_size", NORMAL)
    hom, reg = (
        evidence.rows("lrt_size", f"{NORMAL} and hypothesis == '{name}'")["df"].max()
        for name in ("hom", "reg")
    )
    matches = (cells["df"] == cells.hypothesis.map({"hom": 4, "reg": 2})).all()
    return Finding(
        bool(matches), f"{hom} and {reg}", "exact", "As counted in the simulation study."
    )


def true_starts_suffice(evidence: Evidence) -> Finding:
    cells = evidence.simulated("lrt_size", "part == 'grid'")
    share = (cells.repaired + cells.failed) / cells.replicates
    return Finding(
        bool(share.max() < 0.01),
        f"up to {share.max():.1%} of a cell's replicates needed another start",
        "under 1% in every cell",
        "In those replicates the restricted fit beat a free fit from the true values, which would "
        "have made the statistic negative.",
    )


def figure1_liberal(evidence: Evidence) -> Finding:
    cell = _cells(evidence, 1, NORMAL, MAIN, "hypothesis == 'hom' and n1 == 50").iloc[0]
    return Finding(
        bool(cell.size_05_lower > 0.05 or cell.size_10_lower > 0.10),
        f"{cell.size_10:.1%} at 10% and {cell.size_05:.1%} at 5%, for n = 50",
        "a 95% Monte Carlo interval lies above its level",
        f"The intervals start at {cell.size_10_lower:.1%} and {cell.size_05_lower:.1%}.",
    )


def figure2_better(evidence: Evidence) -> Finding:
    gap = _cells(evidence, 6, NORMAL, MAIN).groupby("hypothesis").pp_distance.mean()
    return Finding(
        bool(gap["reg"] < gap["hom"]),
        f"{gap['reg']:.3f} against {gap['hom']:.3f}",
        "smaller",
        "The largest gap of the P-P curve from the diagonal, averaged over the three lengths.",
    )


def figure3_ratio(evidence: Evidence) -> Finding:
    cells = _cells(evidence, 3, FIGURE3, "n2 in [50, 100, 500]")
    common = cells.size_05 @ cells.replicates / cells.replicates.sum()
    statistic = (cells.size_05 - common) ** 2 @ cells.replicates / (common * (1 - common))
    pvalue = chdtrc(len(cells) - 1, statistic)
    return Finding(
        bool(pvalue > 0.01),
        "rejects " + ", ".join(f"{size:.1%}" for size in cells.size_05) + " at 5%",
        "the three rates do not differ at the 1% level",
        f"Pearson's test of equal rates gives p = {pvalue:.2f}.",
    )


def close_worse(evidence: Evidence) -> Finding:
    near, far = (
        _cells(evidence, 48, where, f"{MAIN} or {OTHERS}").groupby("family").pp_distance.mean()
        for where in (CLOSE, f"{NORMAL} or {POISSON}")
    )
    return Finding(
        bool((near > far).all()),
        "; ".join(f"{name}: {near[name]:.3f} against {far[name]:.3f}" for name in near.index),
        "larger in both families",
        "The largest gap of the P-P curve from the diagonal, averaged over the cells.",
    )


def number_of_states(evidence: Evidence) -> Finding:
    row = evidence.rows("paper_experiments", "experiment == 'one state against two'").iloc[0]
    return Finding(
        bool(row.pvalue < 0.001),
        f"the P-P curve is up to {row.value:.2f} from the diagonal",
        "the Kolmogorov-Smirnov test rejects χ² at the 0.1% level",
        f"One normal state against two, in {row.replicates} simulated series, against χ² with the "
        "3 degrees of freedom that counting parameters gives.",
    )
