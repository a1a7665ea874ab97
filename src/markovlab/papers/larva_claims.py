"""The first paper's Tables 1 and 2 and what it reads from them. Its tracks are not available."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from markovlab.hmm.families import Normal
from markovlab.hmm.model import HMM
from markovlab.papers.findings import Evidence, Finding, effort, identity, printed_value
from markovlab.papers.printed import checked_pvalues, checked_shares
from markovlab.papers.sequential import below, jointly, rate_error

LOST = "The paper's tracks are not available."
ESTIMATES = ["a12", "a21", "mean", "kappa1", "kappa2"]


def table1_estimates(evidence: Evidence) -> list[Finding]:
    return [
        Finding(None, "", "", LOST, f"larva {int(row.larva)}, estimates",
                ", ".join(f"{name} {row[name]:g}" for name in ESTIMATES))
        for _, row in evidence.rows("larva_fits_printed").iterrows()
    ]  # fmt: skip


def table1_stationary(evidence: Evidence) -> list[Finding]:
    cells = [
        printed_value(
            f"larva {row.larva}, π1 from a12 and a21",
            row.pi1, 2, row.pi1_recomputed, (row.pi1_lowest, row.pi1_highest),
        )
        for row in _fits(evidence).itertuples()
    ]  # fmt: skip
    objection = "In Table 1, not every stationary share follows from its transition probabilities."
    return [replace(cell, objection=objection) for cell in cells]


def table2_statistics(evidence: Evidence) -> list[Finding]:
    lesson = (
        "The paper's larva tracks could not be found, so its Tables 1 and 2 cannot be recomputed."
    )
    return [
        Finding(None, "", "", LOST, f"{_pair(row)}, statistic", f"{row.statistic:.2f}", lesson)
        for _, row in _tests(evidence).iterrows()
    ]


def table2_pvalues(evidence: Evidence) -> list[Finding]:
    cells = [
        printed_value(
            f"{_pair(row)}, p-value from the statistic",
            row.chi2_pvalue, 3, row.pvalue_recomputed, (row.pvalue_lowest, row.pvalue_highest),
        )
        for _, row in _tests(evidence).iterrows()
    ]  # fmt: skip
    if all(cell.matches for cell in cells):
        lesson = "Every p-value of Table 2 follows from its statistic, rounded or cut short."
        return [replace(cell, lesson=lesson) for cell in cells]
    objection = "In Table 2, not every p-value follows from its printed statistic."
    return [replace(cell, objection=objection) for cell in cells]


def decisions(evidence: Evidence) -> Finding:
    tests = _tests(evidence)
    rejected = (tests.pvalue_recomputed < 0.05).groupby(tests.hypothesis).sum()
    return Finding(
        bool(rejected["hom"] == 2 and rejected["reg"] == 0),
        f"{rejected['hom']} and {rejected['reg']} rejections",
        "exact",
        "From the printed statistics.",
    )


def other_larvae(evidence: Evidence) -> Finding:
    """No verdict: the claim is about the authors' larvae, and others cannot refute it."""
    hom, reg = (
        evidence.rows("larva_tests", f"hypothesis == '{name}' and chi2_pvalue >= 0").chi2_pvalue
        for name in ("hom", "reg")
    )
    overall, moves = (f"{(p <= 0.05).sum()} of {len(p)}" for p in (hom, reg))
    return Finding(
        None,
        f"{moves} pairs of this run's larvae differ at 5%",
        "",
        f"{LOST} Other larvae neither confirm nor refute what was found in those.",
        lesson=f"Among this run's larvae, the paper's test separates {overall} pairs overall, and "
        f"{moves} in their transitions. Among the paper's own it is 2 of 3, and 0 of 3.",
    )


def similar_pvalues(evidence: Evidence) -> Finding:
    fits = _fits(evidence).set_index("larva")[["a12", "a21", "pi1_recomputed"]]
    tests = _tests(evidence).query("hypothesis == 'reg' and larva_b == 3")
    p = tests.set_index("larva_a").pvalue_recomputed
    apart = (fits - fits.loc[3]).abs()
    moves, shares = np.hypot(apart.a12, apart.a21), apart.pi1_recomputed
    return Finding(
        bool(abs(p[1] - p[2]) < 0.05 and moves[2] < moves[1] and shares[2] > shares[1]),
        f"p-values {p[1]:.3f} and {p[2]:.3f}; transitions {moves[1]:.2f} and {moves[2]:.2f} apart; "
        f"π1 {shares[1]:.2f} and {shares[2]:.2f} apart",
        "p-values within 0.05, and both orderings as stated",
        "From the printed estimates and statistics.",
    )


def a21_not_significant(evidence: Evidence) -> Finding:
    where = "hypothesis == 'reg' and larva_a == 1 and larva_b == 2"
    row = _tests(evidence).query(where).iloc[0]
    return Finding(
        bool(row.statistic < 3.84),
        f"the statistic for a21 alone is at most {row.statistic:.2f}",
        "below 3.84, the 5% point with one degree of freedom",
        "A test of a21 alone cannot have a larger statistic than the printed one for a12 and a21.",
    )


def superimposed(evidence: Evidence) -> Finding:
    moves = np.array([[[0.6, 0.4], [0.2, 0.8]], [[0.9, 0.1], [0.3, 0.7]]])
    means = np.array([[0.0, 2.0], [1.0, -1.0]])
    laws = [HMM(2, Normal(sd=1.0)).at(a, mean=mean) for a, mean in zip(moves, means, strict=True)]
    first, second = (law.simulate(200, rng=index) for index, law in enumerate(laws))
    joint = HMM(4, {"first": Normal(sd=1.0), "second": Normal(sd=1.0)}).at(
        np.kron(*moves),
        first={"mean": np.repeat(means[0], 2)},
        second={"mean": np.tile(means[1], 2)},
    )
    together = joint.loglik(pd.DataFrame({"first": first, "second": second}))
    return identity(
        abs(together - laws[0].loglik(first) - laws[1].loglik(second)),
        "The log-likelihood of the HMM on pairs against the sum of the two, on simulated series.",
    )


def _more_power(evidence: Evidence, larger: str, smaller: str) -> Finding:
    rows = evidence.simulated("paper_experiments", f"experiment in {[larger, smaller]}", 2)
    power = rows.set_index("experiment")["value"]
    error = np.hypot(*rate_error(rows["value"], rows.replicates))
    return Finding(
        jointly(below(power[smaller], power[larger], error), rows, "paper_experiments"),
        f"rejects {power[larger]:.1%} against {power[smaller]:.1%}",
        "larger",
        f"{effort(rows)} Larva 1 of Table 1 is simulated against a copy that takes from larva 2 "
        f"only “{larger}”, and against one that takes “{smaller}”.",
    )


kappa_causes = partial(_more_power, larger="kappa2", smaller="all but kappa2")
emissions_matter_more = partial(_more_power, larger="emissions", smaller="transitions")


def _fits(evidence: Evidence) -> pd.DataFrame:
    return checked_shares(evidence.rows("larva_fits_printed"))


def _tests(evidence: Evidence) -> pd.DataFrame:
    return checked_pvalues(evidence.rows("larva_tests_printed"))


def _pair(row: pd.Series) -> str:
    return f"larvae {row.larva_a} and {row.larva_b}, {row.hypothesis}"
