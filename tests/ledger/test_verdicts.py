"""The checks on made-up results: each must be able to go either way."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from markovlab.papers import chain_claims, larva_claims, size_claims
from markovlab.papers.findings import Evidence, printed_value
from markovlab.papers.printed import checked_pvalues
from markovlab.papers.verdicts import judge
from markovlab.pipeline.steps.chains import variances as chain_variances

PUBLISHED = Path(__file__).parents[2] / "data" / "published"
CLAIMS = pd.read_csv(PUBLISHED / "claims.csv")


def ledger(**tables):
    return judge(CLAIMS, Evidence(tables)).set_index("item")


def verdicts(**tables):
    return ledger(**tables).verdict


def sizes(as_claimed, replicates=500_000):
    """A grid that is just as the paper says, or the reverse."""
    emissions = [("normal", 0, 2), ("normal", 0, 1), ("poisson", 1, 4), ("poisson", 1, 2)]
    moves = [(0.4, 0.2), (0.1, 0.05), (0.9, 0.8), (0.9, 0.2)]
    cells = product(emissions, moves, ["hom", "reg"], [50, 100, 200])
    rows = [("grid", *e, *a, h, n, n, 2) for e, a, h, n in cells]
    main = (0, 2, 0.4, 0.2)
    rows += [("unequal", "normal", *main, "hom", 50, n, 2) for n in (50, 100, 500)]
    extra = [("normal+poisson", "reg", 2), ("normal", "stationary", 2), ("normal", "hom", 3)]
    rows += [("extra", family, *main, h, 200, 200, k) for family, h, k in extra]
    names = [
        "part",
        "family",
        "theta1",
        "theta2",
        "a12",
        "a21",
        "hypothesis",
        "n1",
        "n2",
        "samples",
    ]
    table = pd.DataFrame(rows, columns=names)
    hard = (table.n1 == 50) & ((table.a12 == 0.1) | (table.theta2 - table.theta1 == 1))
    poor, hom = hard == as_claimed, (table.hypothesis == "hom") == as_claimed
    size = 0.06 - 0.05 * poor + 0.1 * ((table.n2 == 500) & (not as_claimed))
    return table.assign(
        df=2 + 2 * hom, replicates=replicates, repaired=0 if as_claimed else replicates // 25,
        failed=0, size_05=size,
        gaps=[np.array([0, -gap]) for gap in 0.01 + 0.01 * hom + 0.1 * poor],
    )  # fmt: skip


@pytest.fixture(scope="module")
def variances(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("ledger") / name for name in ("a.csv", "b.csv", "c.csv")]
    settings = {"delta": 0.2, "orders": [2, 3, 10, 100], "n": 100, "replicates": 5, "seed": 0}
    printed = PUBLISHED / "chain_variances.csv"
    chain_variances.run(printed, *paths, theta=chain_claims.THETAS, **settings)
    return pd.read_csv(paths[0])


def test_every_check_has_one_claim_and_every_claim_a_check_or_a_reason():
    checks = [
        name
        for module in (size_claims, larva_claims, chain_claims)
        for name, value in vars(module).items()
        if getattr(getattr(value, "func", value), "__module__", "") == module.__name__
        and not name.startswith("_")
    ]
    assert sorted(checks) == sorted(CLAIMS.check.dropna())
    assert (CLAIMS.check.isna() == CLAIMS.reason.notna()).all()


def test_without_results_only_formulas_are_judged():
    found = verdicts()
    assert found[found != "cannot be checked"].to_dict() == {
        "Remark 2": "matches",
        "Section 1, first-order form": "matches",
        "Theorem 1, J_k": "matches",
        "Theorem 1, K_k": "differs",
        "Example 1, stationary law": "matches",
        "Example 1, range of δ": "matches",
    }


def test_claims_about_the_size_follow_the_simulation():
    about = CLAIMS["item"][CLAIMS.check.isin(set(vars(size_claims)) - {"number_of_states"})]
    assert set(verdicts(lrt_size=sizes(True))[about]) == {"matches"}
    assert set(verdicts(lrt_size=sizes(False))[about]) == {"differs"}
    assert set(verdicts(lrt_size=sizes(True, 60))[about].drop("Remark 3")) == {"cannot be checked"}
    assert verdicts(lrt_size=sizes(True).query("n1 < 200"))["Figure 1"] == "cannot be checked"


def test_starts_are_judged_only_in_the_figures():
    cells = sizes(True)
    hard = cells.assign(repaired=50_000 * (cells.theta2 - cells.theta1 == 1))
    row = ledger(lrt_size=hard).loc["Section 4, starts"]
    assert row.verdict == "matches" and "10.0%" in row.finding


def test_a_verdict_near_its_limit_is_undecided_and_the_front_page_says_so():
    cells = sizes(True, 5000)
    cells.at[0, "gaps"] = np.array([0.052])
    row = ledger(lrt_size=cells).loc["Figure 1"]
    assert row.verdict == "undecided" and "undecided" in row.finding


def test_findings_follow_the_verdicts(variances):
    good, bad = (ledger(lrt_size=sizes(x), asymptotic_variance=variances) for x in (True, False))
    assert "works as the paper says" in good.finding["Figure 1"]
    assert "differ from" in bad.finding["Figure 1"]
    assert (bad.finding[bad.verdict == "differs"] != "").all()
    (sentence,) = set(good.finding.filter(like="Table 1, θ")) - {""}
    assert "The ML variances" in sentence and "74.8" in sentence


def test_the_printed_ml_variances_match_and_those_of_ql_do_not(variances):
    found = verdicts(asymptotic_variance=variances)
    assert found.filter(like="Table 1, θ").size == 30
    assert set(found.filter(regex="θ = .*, ML$")) == {"matches"}
    assert set(found.filter(regex="θ = .*, QL(2|3|10)$")) == {"differs"}
    assert found["Theorem 1 and Table 1"] == "differs"
    mended = verdicts(asymptotic_variance=variances.assign(published=variances.variance.round(2)))
    assert set(mended.filter(like="Table 1, θ")) == {"matches"}


def test_claims_about_efficiency_follow_the_variances(variances):
    about = ["Section 1, loss", "Table 1, growing k"]
    about += ["Table 1, QL does well", "Section 3, limit of ML", "Theorem 1, form"]
    agreeing = variances.assign(simulated=variances.variance, simulated_se=0.01, replicates=2000)
    assert set(verdicts(asymptotic_variance=agreeing)[about]) == {"matches"}
    upset = agreeing.assign(variance=1 / agreeing.variance, efficiency=2 - 2 * agreeing.efficiency)
    assert set(verdicts(asymptotic_variance=upset)[about]) == {"differs"}


@pytest.mark.parametrize("as_claimed", [True, False])
def test_claims_about_table_two_follow_the_study(as_claimed):
    cells = product([0.4, 0.6], [50, 100, 200, 500], ["ML", "QL2", "QL3", "QL10", "QL100"])
    table = pd.DataFrame(cells, columns=["theta", "n", "estimator"]).assign(replicates=10_000)
    rmse = table.estimator.map({} if as_claimed else {"QL3": 0.9, "QL100": 1.2}).fillna(1.0)
    found = verdicts(
        estimator_study=table.assign(rmse=rmse, excess_mse=rmse**2 - 1, excess_mse_se=0.01)
    )
    about = ["Table 2, best estimator", "Section 4, accuracy"]
    assert set(found[about]) == {"matches" if as_claimed else "differs"}
    assert set(found[["Table 2, cost of ML", "Table 2, cost of k"]]) == {"cannot be checked"}


@pytest.mark.parametrize("as_claimed", [True, False])
def test_claims_about_the_larvae_follow_the_tables(as_claimed):
    fits, tests = (pd.read_csv(PUBLISHED / f"larva_{name}.csv") for name in ("fits", "tests"))
    if not as_claimed:
        fits, tests = fits.assign(a21=[0.17, 0.4, 0.1]), tests.assign(statistic=[5, 9, 5, 5, 5, 2])
    names = ["kappa2", "emissions", "all but kappa2", "transitions", "one state against two"]
    rates = [0.9, 0.9, 0.1, 0.1, 0.8] if as_claimed else [0.1, 0.1, 0.9, 0.9, 0.5]
    found = verdicts(
        larva_fits_printed=fits,
        larva_tests_printed=tests,
        larva_tests=tests,
        paper_experiments=pd.DataFrame({"experiment": names, "value": rates, "replicates": 4000}),
    )
    checked = found.filter(regex="from|Section 5|Remark 5")
    assert checked.value_counts().to_dict() == {"matches" if as_claimed else "differs": 15}
    assert found["Section 1, larvae"] == "cannot be checked"


@pytest.mark.parametrize(
    "printed, ours, matches",
    [(2.23, 2.2355, True), (2.24, 2.2355, True), (4.02, 4.0301, False), (2.24, 2.2345, False)],
)
def test_a_printed_number_may_be_rounded_or_cut_short(printed, ours, matches):
    assert printed_value("", printed, 2, ours).matches == matches


@pytest.mark.parametrize("pvalue, agrees", [(0.001, False), (0.002, True), (0.003, True)])
def test_the_larva_report_and_the_ledger_agree_on_a_printed_pvalue(pvalue, agrees):
    tests = pd.read_csv(PUBLISHED / "larva_tests.csv").replace({"chi2_pvalue": {0.002: pvalue}})
    assert checked_pvalues(tests).pvalue_agrees.all() == agrees  # 18.04 on 5 df gives 0.0029
    cells = larva_claims.table2_pvalues(Evidence({"larva_tests_printed": tests}))
    assert all(cell.matches for cell in cells) == agrees
