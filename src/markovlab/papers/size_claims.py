"""The first paper's claims about the law of the statistic, against the simulation study.

The paper judges its P-P plots by eye. Here a test is usable when it meets Bradley's liberal
criterion, that at 5% it rejects 2.5% to 7.5%. A fit is good when, besides, its P-P curve stays
within 0.05 of the diagonal.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from markovlab.papers.experiments import SERIES, STATES
from markovlab.papers.findings import Evidence, Finding, effort, span
from markovlab.papers.sequential import at_least, below, between, jointly, rate_error

SIZES = "lrt_size"
LEVEL, SLACK, GAP = 0.05, 0.025, 0.05
# Times the root of the replicates: the most that a point of a P-P curve varies, and the most that
# noise adds to its largest gap on average, which is the mean of Kolmogorov's distribution.
GAP_ERROR, GAP_BIAS = 0.5, 0.87
NEGATIVE = 0.01  # a share of bad starts that moves no point of a P-P curve visibly
CRITERIA = {
    "usable": "rejects 2.5% to 7.5% at 5%",
    "good": "rejects 2.5% to 7.5% at 5%, with a P-P gap under 0.05",
}
ALL, MOST, FEW = "all", "more than half", "at most half"
EQUAL = {"hom": "equal parameters", "reg": "equal transitions", "stationary": "equal shares"}

NORMAL = "part == 'grid' and family == 'normal' and theta1 == 0 and theta2 == 2"
POISSON = "part == 'grid' and family == 'poisson' and theta1 == 1 and theta2 == 4"
CLOSE = (
    "part == 'grid' and (family == 'normal' and theta1 == 0 and theta2 == 1"
    " or family == 'poisson' and theta1 == 1 and theta2 == 2)"
)
MAIN, PERSISTENT = "(a12 == 0.4 and a21 == 0.2)", "(a12 == 0.1 and a21 == 0.05)"
OTHERS = f"({PERSISTENT} or a12 == 0.9 and a21 in [0.8, 0.2])"
FIGURE3 = (
    f"part == 'unequal' and family == 'normal' and theta1 == 0 and theta2 == 2 and {MAIN}"
    " and n1 == 50 and n2 in [50, 100, 500]"
)


def _cells(evidence: Evidence, count: int | None, *where: str) -> pd.DataFrame:
    """With the largest `gap` of each P-P curve, whose distances from the diagonal are `gaps`."""
    query = " and ".join(f"({part})" for part in (*where, "n1 in [50, 100, 200]"))
    cells = evidence.simulated(SIZES, query, count)
    gap = [np.abs(gaps).max() for gaps in cells.gaps]
    return cells.assign(gap=gap, trials=cells.replicates - cells.failed)


def _margins(cells: pd.DataFrame, quality: str) -> pd.Series:
    low, high, root = LEVEL - SLACK, LEVEL + SLACK, np.sqrt(cells.trials)
    errors = rate_error(low, cells.trials), rate_error(high, cells.trials)
    level = between(cells.size_05, low, high, errors)
    curve = below(cells.gap, GAP, GAP_ERROR / root, GAP_BIAS / root)
    return level if quality == "usable" else np.minimum(level, curve)


def _fit(cells: pd.DataFrame, rule: str, quality: str = "good", lesson: str = "") -> Finding:
    margins, count = _margins(cells, quality), len(cells)
    needed = {ALL: count, MOST: count // 2 + 1, FEW: count - count // 2}[rule]
    poor, rates = cells[margins <= 0], span(cells.size_05, ".1%")
    reason = f"{effort(cells)} The largest P-P gap is {cells.gap.max():.3f}."
    if 0 < len(poor) <= 4 and len(poor) < count:
        reason += f" Not {quality}: {_listed(poor)}."
    return Finding(
        at_least(needed, -margins if rule == FEW else margins, SIZES),
        f"{count - len(poor)} of {count} cells {quality}, rejecting {rates} at 5%",
        f"{rule} {quality}; a {quality} cell {CRITERIA[quality]}",
        reason,
        lesson=lesson.format(rates=rates),
    )


def _listed(cells: pd.DataFrame) -> str:
    return "; ".join(
        f"{EQUAL[c.hypothesis]} at a12 = {c.a12:g}, a21 = {c.a21:g}, n = {c.n1} "
        f"({c.family.capitalize()}: rejects {c.size_05:.1%}, P-P gap {c.gap:.3f})"
        for c in cells.itertuples()
    )


def _claim(rule: str, count: int | None, *where: str, **how: str) -> Callable[[Evidence], Finding]:
    return lambda evidence: _fit(_cells(evidence, count, *where), rule, **how)


# The claims that some cells are good: how many must be, how many there are, and which.
theorem_holds = _claim(ALL, 4, f"{NORMAL} or {POISSON}", MAIN, "n1 == 200")
figure1_fits = _claim(
    ALL, 3, NORMAL, MAIN, "hypothesis == 'hom'",
    lesson="The χ² test of two HMMs works as the paper says: in its main setting, with 50 to 200 "
    "observations a sample, it rejects {rates} of true hypotheses of equal parameters at 5%.",
)  # fmt: skip
figure2_fits = _claim(ALL, 3, NORMAL, MAIN, "hypothesis == 'reg'")
figure3_fits = _claim(ALL, 3, FIGURE3)
other_transitions = _claim(MOST, 18, NORMAL, OTHERS)
persistent_fails = _claim(FEW, 2, NORMAL, PERSISTENT, "n1 == 50")
poisson_fits = _claim(MOST, 8, POISSON, f"{MAIN} or {OTHERS}", "n1 == 50")
close_short = _claim(
    FEW, 16, CLOSE, f"{MAIN} or {OTHERS}", "n1 == 50",
    lesson="As the authors warn, do not rely on χ² for 50 observations of states that are close: "
    "there it rejects {rates} at 5%.",
)  # fmt: skip
# Here the paper says only that the limit "can be used", not that it fits well.
close_long = _claim(MOST, 16, CLOSE, f"{MAIN} or {OTHERS}", "n1 == 200", quality="usable")
_extra = partial(_claim, ALL, None, "part == 'extra'")
nonlinear_restriction = _extra("hypothesis == 'stationary'")
more_samples = _extra("samples > 2")
different_families = _extra("family == 'normal+poisson'")


def only_persistent_fails(evidence: Evidence) -> Finding:
    cells = _cells(evidence, 16, NORMAL, OTHERS, f"not ({PERSISTENT} and n1 == 50)")
    worst = cells.loc[[_margins(cells, "good").idxmin()]]
    return replace(
        _fit(cells, ALL),
        objection="The paper names persistent states at n = 50 as the only poor fit with well "
        f"separated normal states. The test of {_listed(worst)} also misses our limits, which are "
        "a reading of plots that the authors judged by eye.",
    )


def degrees_of_freedom(evidence: Evidence) -> Finding:
    cells = evidence.rows(SIZES, NORMAL)
    hom, reg = (
        evidence.rows(SIZES, f"{NORMAL} and hypothesis == '{name}'")["df"].max()
        for name in ("hom", "reg")
    )
    matches = (cells["df"] == cells.hypothesis.map({"hom": 4, "reg": 2})).all()
    return Finding(
        bool(matches), f"{hom} and {reg}", "exact", "As counted in the simulation study."
    )


def true_starts_suffice(evidence: Evidence) -> Finding:
    """Judged on Figures 1 to 3, which the remark introduces. Elsewhere the authors have doubts."""
    cells, grid = _cells(evidence, 9, f"{NORMAL} and {MAIN} or {FIGURE3}"), evidence.rows(SIZES)
    shares = (grid.repaired + grid.failed) / grid.replicates
    own = shares[cells.index]
    margins = below(own, NEGATIVE, rate_error(NEGATIVE, cells.replicates))
    return Finding(
        at_least(len(cells), margins, SIZES),
        f"up to {own.max():.1%} of a cell's replicates needed another start",
        f"under {NEGATIVE:.0%} in every cell of Figures 1 to 3",
        f"{effort(cells)} In those replicates the restricted fit beat a free fit from the true "
        "values, so the statistic would have been negative. Other local maxima are not counted.",
        lesson="Starting from the true values serves for Figures 1 to 3, where it gives a negative "
        f"statistic in at most {own.max():.1%} of replicates. Over all settings the share reaches "
        f"{shares.max():.1%}, so restart the free fit from the restricted one.",
    )


def figure1_liberal(evidence: Evidence) -> Finding:
    cells = _cells(evidence, 1, NORMAL, MAIN, "hypothesis == 'hom' and n1 == 50")
    return Finding(
        at_least(1, below(LEVEL, cells.size_05, rate_error(LEVEL, cells.trials)), SIZES),
        f"rejects {cells.size_05.iloc[0]:.1%} at 5%, for n = 50",
        "above 5%",
        effort(cells),
    )


def _smaller_gap(better: pd.DataFrame, worse: pd.DataFrame) -> float:
    """The standard errors by which the mean P-P gap of some cells is below that of others."""
    first, second = better.gap.mean(), worse.gap.mean()
    error = GAP_ERROR * np.sqrt(sum((1 / c.trials).mean() / len(c) for c in (better, worse)))
    bias = GAP_BIAS * ((worse if first < second else better).trials ** -0.5).mean()
    return np.sign(second - first) * max(abs(second - first) - bias, 0) / error


def figure2_better(evidence: Evidence) -> Finding:
    cells = _cells(evidence, 6, NORMAL, MAIN)
    reg, hom = (cells[cells.hypothesis == name] for name in ("reg", "hom"))
    return Finding(
        jointly(_smaller_gap(reg, hom), cells, SIZES),
        f"{reg.gap.mean():.3f} against {hom.gap.mean():.3f}",
        "smaller",
        f"{effort(cells)} The P-P gap, averaged over the three lengths.",
    )


def figure3_ratio(evidence: Evidence) -> Finding:
    cells = _cells(evidence, 3, FIGURE3)
    pairs = combinations(
        zip(cells.size_05, rate_error(cells.size_05, cells.trials), strict=True), 2
    )
    margin = min(
        below(abs(a - b), SLACK, np.hypot(first, second)) for (a, first), (b, second) in pairs
    )
    return Finding(
        jointly(margin, cells, SIZES),
        "rejects " + ", ".join(f"{size:.1%}" for size in cells.size_05) + " at 5%",
        "the three rates are within 2.5 points of each other",
        f"{effort(cells)} At ratios of 1, 2 and 10.",
    )


def close_worse(evidence: Evidence) -> Finding:
    near, far = (
        _cells(evidence, 48, where, f"{MAIN} or {OTHERS}")
        for where in (CLOSE, f"{NORMAL} or {POISSON}")
    )
    families = {
        name: (far[far.family == name], near[near.family == name]) for name in near.family.unique()
    }
    weakest = min(families.values(), key=lambda pair: _smaller_gap(*pair))
    return Finding(
        jointly(_smaller_gap(*weakest), pd.concat(weakest), SIZES),
        "; ".join(
            f"{name}: {close.gap.mean():.3f} against {apart.gap.mean():.3f}"
            for name, (apart, close) in families.items()
        ),
        "larger in both families",
        f"{effort(pd.concat([near, far]))} The P-P gap, averaged over the cells.",
    )


def number_of_states(evidence: Evidence) -> Finding:
    rows = evidence.simulated("paper_experiments", f"experiment == '{STATES}'", least=SERIES)
    margins = below(GAP, (rows["value"] - 0.5).abs(), rate_error(0.5, rows.replicates))
    return Finding(
        at_least(1, margins, "paper_experiments"),
        f"{rows['value'].iloc[0]:.0%} of the statistics are below the median of χ²",
        "further from 50% than the P-P gap of a good fit, 0.05",
        f"{effort(rows)} One normal state against two, and χ² with the 3 degrees of freedom that "
        "counting parameters gives.",
    )
