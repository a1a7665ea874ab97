"""The second paper's tables and claims."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from markovlab.chains import laws
from markovlab.chains.free.model import MarkovChain
from markovlab.chains.parametric.criteria import Criterion
from markovlab.chains.parametric.examples import azzalini
from markovlab.chains.parametric.variance import sandwich
from markovlab.papers import printed
from markovlab.papers.findings import Evidence, Finding, effort, identity, printed_value, span
from markovlab.papers.sequential import at_least, below, between
from markovlab.report.wording import joined

ORDERS = [2, 3, 10, 100]
QL = [f"QL{k}" for k in ORDERS]
THETAS = [0.01, 0.3, 0.5, 0.7, 0.9, 0.99]
TABLE1 = f"delta == 0.2 and theta in {THETAS}"
TABLE2 = "theta in [0.4, 0.6] and n in [50, 100, 200, 500]"
# Two estimators are as accurate as each other if their root mean squared errors are this close.
AS_ACCURATE = 0.05
# A limit law serves if it gives the sd to this share: a 95% interval then covers 92% to 97%.
NEAR_LIMIT = 0.10


def variance_cells(evidence: Evidence) -> list[Finding]:
    rows = evidence.rows("asymptotic_variance", "published > 0")
    cells = [
        printed_value(f"θ = {row.theta:g}, {row.estimator}", row.published, 2, row.variance)
        for row in rows.itertuples()
    ]
    wrong = rows[[not cell.matches for cell in cells]]
    if wrong.empty:
        return [replace(cell, lesson="The variances of Table 1 are reproduced.") for cell in cells]
    ratio = wrong.published / wrong.variance
    ratios = ratio.where(ratio > 1, 1 / ratio).groupby(wrong.estimator, sort=False).max()
    sound = [name for name in rows.estimator.unique() if name not in ratios]
    objection = (
        f"The {joined(sound)} variances of Table 1 are reproduced. " * bool(sound)
        + f"Use the exact variances in place of its {joined(list(ratios.index))} columns, which "
        + f"are off by factors of up to {joined([f'{ratio:.3g}' for ratio in ratios])}."
    )
    return [replace(cell, objection=objection) for cell in cells]


def theorem_sensitivity(evidence: Evidence) -> Finding:
    reason = "Against minus the expected Hessian, at every θ and k of Table 1."
    return identity(_theorem_error("sensitivity"), reason)


def theorem_variability(evidence: Evidence) -> Finding:
    mended = identity(_theorem_error("variability", corrected=True), "")
    error = _theorem_error("variability")
    return replace(
        identity(error, ""),
        reproduced=f"up to {error:.0%} from the long-run variance of the score",
        reason=f"With three more covariances they are {mended.reproduced} (docs/formulas.md).",
        objection=f"Theorem 1 misses the variance of the QL score by up to {error:.0%}"
        + ("; three more covariances make it exact." if mended.matches else "."),
    )


def theorem_gives_table(evidence: Evidence) -> Finding:
    cells = _table1(evidence, QL)
    agree = printed.agrees(cells.published, 2, cells.theorem_printed, cells.theorem_printed)
    ratio = (cells.published / cells.theorem_printed).max()
    return Finding(
        bool(agree.all()),
        f"{agree.sum()} of {len(cells)} cells agree",
        f"every cell, {printed.RULE}",
        f"The table is up to {ratio:.0f} times the theorem summed as printed.",
        objection="Table 1 does not follow from Theorem 1: summed as printed, the "
        f"theorem gives {agree.sum()} of its {len(cells)} QL values. We do not know how the table "
        "was computed.",
    )


def first_order_form(evidence: Evidence) -> Finding:
    y = azzalini().simulate([0.5], 500, rng=0)
    error = abs(MarkovChain(2).fit(y).loglik - MarkovChain(1).fit(2 * y[:-1] + y[1:]).loglik)
    return identity(error, "The two maximised log-likelihoods, on a simulated chain.")


def stationary_formulas(evidence: Evidence) -> Finding:
    errors = []
    for kernel in azzalini().family.kernels(np.array(THETAS)[:, None]):
        p00, p01, p10, p11 = kernel[:, 1]
        pi = np.array([(1 - p10) / p00, 1, 1, p01 / (1 - p11)])
        pi /= (1 - p10) / p00 + 2 + p01 / (1 - p11)
        single = [pi[0] + pi[1], pi[2] + pi[3]]
        given = [pi[[0, 2]] / (pi[0] + pi[2]), pi[[1, 3]] / (pi[1] + pi[3])]
        pairs, singles = laws.window_law(kernel, 2), laws.window_law(kernel, 1)
        errors += [
            *(pi - pairs),
            *(single - singles),
            *(np.ravel(given) - pairs / singles.repeat(2)),
        ]
    return identity(np.abs(errors).max(), "Against the solution of the balance equations.")


def delta_range(evidence: Evidence) -> Finding:
    ones = azzalini(0.2).family.kernels(np.linspace(0, 1, 1001)[:, None])[..., 1] - 0.2
    error = max(abs(ones.min()), abs(1 - ones.max() - 7 / 16))
    return identity(error, "These are the limits at which a probability first reaches 0 or 1.")


def ql_loses(evidence: Evidence) -> Finding:
    best = _table1(evidence, QL).efficiency.max()
    return Finding(bool(best < 1), f"efficiency at most {best:.5f}", "below 1", "Exact variances.")


def ql_beats_pl(evidence: Evidence) -> Finding:
    """No verdict: the paper cites this of other chains, and does not claim it of its own."""
    variance = _wide(_table1(evidence, [*QL, "PL"]), "variance")
    better = variance[QL].lt(variance.PL, axis=0)
    return Finding(
        None,
        f"QL has the smaller variance in {better.to_numpy().sum()} of {better.size} cells",
        "",
        "It is Hjort and Varin's finding for first-order chains. Our figures are for Example 1, "
        f"where for QL2 alone it is {better.QL2.sum()} of {len(better)}.",
    )


def ql_approaches_ml(evidence: Evidence) -> Finding:
    efficiency = _wide(_table1(evidence, QL), "efficiency")[QL]
    least = efficiency.min()
    rising = bool((np.diff(efficiency, axis=1) > 0).all())
    return Finding(
        rising and bool(least.QL100 > 0.99),
        f"QL100 has efficiency {least.QL100:.4f} or more",
        "rising with k at every θ, to within 1% of ML",
        f"The exact efficiency {'rises' if rising else 'does not rise'} with k at every θ.",
        lesson="The paper's conclusion holds: quasi-likelihood of order k (QLk) approaches maximum "
        f"likelihood (ML) as k grows. At the values of θ in Table 1, QL2 keeps {least.QL2:.0%} or "
        f"more of the efficiency of ML, QL3 {least.QL3:.0%} and QL10 {least.QL10:.0%}.",
    )


def ql_does_well(evidence: Evidence) -> Finding:
    cells = _table1(evidence, ["ML", *QL])
    good = _wide(cells, "efficiency")[QL].to_numpy() >= 0.8
    table = _wide(cells, "published")
    by_print = (table[QL].rdiv(table.ML, axis=0) >= 0.8).to_numpy().sum()
    return Finding(
        bool(good.mean() > 0.5),
        f"efficiency of 80% or more in {good.sum()} of {good.size} cells",
        "more than half",
        f"By the exact variances. The printed ones would give {by_print}.",
    )


def ml_is_best(evidence: Evidence) -> Finding:
    cells = _against_ml(evidence, QL)
    best = cells.loc[cells.ratio.idxmin()]
    least = (
        f"{best.ratio:.2f} times that of ML, for {best.estimator} at θ = {best.theta:g} and "
        f"n = {best.n}"
    )
    margins = below(1 - AS_ACCURATE, cells.ratio, cells.ratio_se)
    return Finding(
        at_least(len(cells), margins, "estimator_study"),
        f"QL has {span(cells.ratio, '.2f')} times the root mean squared error of ML",
        f"no QL is more than {AS_ACCURATE:.0%} better in any cell",
        f"{effort(cells)} The least is {least}.",
        lesson="In chains of 50 to 500 symbols, no QL is much more accurate than ML: the least "
        f"root mean squared error is {least}.",
    )


def large_k_accurate(evidence: Evidence) -> Finding:
    cells = _against_ml(evidence, ["QL100"])
    margins = below(cells.ratio, 1 + AS_ACCURATE, cells.ratio_se)
    return Finding(
        at_least(len(cells), margins, "estimator_study"),
        f"QL100 has at most {cells.ratio.max():.3f} times the root mean squared error of ML",
        f"within {AS_ACCURATE:.0%} in every cell",
        f"{effort(cells)} Both are given the same chains.",
    )


def _against_ml(evidence: Evidence, names: list[str]) -> pd.DataFrame:
    """The cells of Table 2, with each root mean squared error as a `ratio` to that of ML."""
    where = f"{TABLE2} and estimator in {names}"
    cells = evidence.simulated("estimator_study", where, 8 * len(names))
    of_ml = cells.rmse**2 - cells.excess_mse
    ratio = cells.rmse / np.sqrt(of_ml)
    # By the delta method. Near a ratio of 1, the error of the paired excess is all that counts.
    return cells.assign(ratio=ratio, ratio_se=cells.excess_mse_se / (2 * ratio * of_ml))


def _table1(evidence: Evidence, names: list[str]) -> pd.DataFrame:
    where = f"{TABLE1} and estimator in {names}"
    return evidence.rows("asymptotic_variance", where, len(THETAS) * len(names))


def _wide(cells: pd.DataFrame, column: str) -> pd.DataFrame:
    return cells.pivot(index="theta", columns="estimator", values=column)


def _simulation_agrees(evidence: Evidence, names: list[str], remark: str) -> Finding:
    cells = evidence.simulated("asymptotic_variance", f"estimator in {names}")
    ratio, error = cells.simulated / cells.variance, cells.simulated_se / cells.simulated
    low, high = (1 - NEAR_LIMIT) ** 2, (1 + NEAR_LIMIT) ** 2
    margins = between(ratio, low, high, (low * error, high * error))
    return Finding(
        at_least(len(cells), margins, "asymptotic_variance"),
        f"the simulated sd is {span(np.sqrt(ratio), '.2f')} times that of the limit",
        f"within {NEAR_LIMIT:.0%} in every cell",
        f"{effort(cells)} Chains of length {cells.n.max():,} from Example 1.{remark}",
    )


@cache
def _theorem_error(half: str, corrected: bool = False) -> float:
    """The largest relative error of the theorem's J_k or K_k, over the cells of Table 1."""
    model, errors = azzalini(), []
    for theta in np.array(THETAS)[:, None]:
        kernel, slopes = model.family.kernels(theta), model.family.slopes(theta)
        for k in ORDERS:
            exact = getattr(sandwich(Criterion("ql", 2, k), kernel, slopes), half)
            errors.append(getattr(model.theorem(theta).sandwich(k, corrected), half) / exact - 1)
    return float(np.abs(errors).max())


ml_limit = partial(_simulation_agrees, names=["ML"], remark="")
ql_limit = partial(
    _simulation_agrees, names=QL, remark=" The sandwich is that with the corrected K_k."
)
