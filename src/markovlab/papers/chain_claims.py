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
from markovlab.papers.findings import STANDARD_ERRORS, Evidence, Finding, identity, printed_value

ORDERS = [2, 3, 10, 100]
QL = [f"QL{k}" for k in ORDERS]
THETAS = [0.01, 0.3, 0.5, 0.7, 0.9, 0.99]
TABLE1 = f"delta == 0.2 and theta in {THETAS}"
TABLE2 = "theta in [0.4, 0.6] and n in [50, 100, 200, 500]"
SLOWER = 1.5  # timings repeat only to about 30%, so a smaller ratio is no difference


def variance_cells(evidence: Evidence) -> list[Finding]:
    cells = evidence.rows("asymptotic_variance", "published > 0")
    return [
        printed_value(f"θ = {cell.theta:g}, {cell.estimator}", cell.published, 2, cell.variance)
        for cell in cells.itertuples()
    ]


def theorem_sensitivity(evidence: Evidence) -> Finding:
    reason = "Against minus the expected Hessian, at every θ and k of Table 1."
    return identity(_theorem_error("sensitivity"), reason)


def theorem_variability(evidence: Evidence) -> Finding:
    mended = identity(_theorem_error("variability", corrected=True), "").reproduced
    error = _theorem_error("variability")
    return replace(
        identity(error, ""),
        reproduced=f"up to {error:.0%} from the long-run variance of the score",
        reason=f"With three more covariances the two are {mended}: see docs/ql-variance.md.",
    )


def theorem_gives_table(evidence: Evidence) -> Finding:
    cells = _table1(evidence, QL)
    agree = (cells.published - cells.theorem_printed).abs() < 0.01
    ratio = (cells.published / cells.theorem_printed).max()
    return Finding(
        bool(agree.all()),
        f"{agree.sum()} of {len(cells)} cells agree",
        "0.01 in every cell",
        f"The table is up to {ratio:.0f} times the theorem summed as printed.",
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
    variance = _wide(_table1(evidence, [*QL, "PL"]), "variance")
    better = variance[QL].lt(variance.PL, axis=0)
    return Finding(
        bool(better.to_numpy().mean() > 0.5),
        f"QL has the smaller variance in {better.to_numpy().sum()} of {better.size} cells",
        "more than half",
        f"In Example 1. For QL2 alone it is {better.QL2.sum()} of {len(better)}.",
    )


def ql_approaches_ml(evidence: Evidence) -> Finding:
    efficiency = _wide(_table1(evidence, QL), "efficiency")[QL]
    rising = bool((np.diff(efficiency, axis=1) > 0).all())
    return Finding(
        rising and bool(efficiency.QL100.min() > 0.99),
        f"QL100 has efficiency {efficiency.QL100.min():.4f} or more",
        "rising with k at every θ, to within 1% of ML",
        f"The exact efficiency {'rises' if rising else 'does not rise'} with k at every θ.",
    )


def ql_does_well(evidence: Evidence) -> Finding:
    cells = _table1(evidence, ["ML", *QL])
    good = _wide(cells, "efficiency")[QL].to_numpy() >= 0.8
    printed = _wide(cells, "published")
    by_print = (printed[QL].rdiv(printed.ML, axis=0) >= 0.8).to_numpy().sum()
    return Finding(
        bool(good.mean() > 0.5),
        f"efficiency of 80% or more in {good.sum()} of {good.size} cells",
        "more than half",
        f"By the exact variances. The printed ones would give {by_print}.",
    )


def ml_is_best(evidence: Evidence) -> Finding:
    cells = evidence.simulated("estimator_study", f"{TABLE2} and estimator in {['ML', *QL]}", 40)
    cells = cells.assign(ratio=cells.rmse / np.sqrt(cells.rmse**2 - cells.excess_mse))
    wins = cells[cells.excess_mse < -STANDARD_ERRORS * cells.excess_mse_se]
    best = cells.loc[cells.ratio.idxmin()]
    return Finding(
        wins.empty,
        f"a QL beats ML in {len(wins.drop_duplicates(['theta', 'n']))} of 8 cells",
        f"no QL has a mean squared error lower by {STANDARD_ERRORS} standard errors",
        f"The least ratio of root mean squared errors is {best.ratio:.3f}, for {best.estimator} at "
        f"θ = {best.theta:g} and n = {best.n}.",
    )


def large_k_accurate(evidence: Evidence) -> Finding:
    cells = evidence.simulated("estimator_study", f"{TABLE2} and estimator in ['ML', 'QL100']", 16)
    rmse = cells.pivot(index=["theta", "n"], columns="estimator", values="rmse")
    worst = (rmse.QL100 / rmse.ML).max()
    return Finding(
        bool(worst < 1.05),
        f"QL100 has at most {worst:.3f} times the root mean squared error of ML",
        "within 5% in every cell",
        "On the same simulated chains.",
    )


def _slower(evidence: Evidence, slow: str, fast: str) -> Finding:
    evidence.simulated("estimator_study")  # with few chains, the times are all overhead
    cells = evidence.rows("estimator_times", f"{TABLE2} and estimator in {[slow, fast]}", 16)
    times = cells.pivot(index=["theta", "n"], columns="estimator", values="cpu_seconds")
    slower = bool((times[slow] / times[fast]).median() > SLOWER)
    # No time is quoted, so that the ledger is the same on every run.
    return Finding(
        slower,
        f"{slow} takes {'more' if slower else 'less'} than {SLOWER} times as long as {fast}",
        f"more than {SLOWER} times, in the median cell",
        "In our program, where every estimator works from the same counts. The paper's may differ. "
        "The times are in results/timings.",
    )


def _table1(evidence: Evidence, names: list[str]) -> pd.DataFrame:
    where = f"{TABLE1} and estimator in {names}"
    return evidence.rows("asymptotic_variance", where, len(THETAS) * len(names))


def _wide(cells: pd.DataFrame, column: str) -> pd.DataFrame:
    return cells.pivot(index="theta", columns="estimator", values=column)


def _simulation_agrees(evidence: Evidence, names: list[str], remark: str) -> Finding:
    cells = evidence.simulated("asymptotic_variance", f"estimator in {names}")
    gaps = ((cells.simulated - cells.variance) / cells.simulated_se).abs()
    return Finding(
        bool(gaps.max() < STANDARD_ERRORS),
        f"simulation is within {gaps.max():.1f} standard errors in all {len(cells)} cells",
        f"{STANDARD_ERRORS} standard errors",
        f"Chains of length {cells.n.max():,} from Example 1.{remark}",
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
ml_is_slower = partial(_slower, slow="ML", fast="QL3")
cost_rises = partial(_slower, slow="QL100", fast="QL3")
