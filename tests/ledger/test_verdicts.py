"""The checks on made-up results: each must be able to go either way."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from markovlab.papers import chain_claims, larva_claims, size_claims
from markovlab.papers.findings import Evidence, printed_value
from markovlab.papers.verdicts import judge
from markovlab.pipeline.steps.chains import variances as chain_variances

PUBLISHED = Path(__file__).parents[2] / "data" / "published"
CLAIMS = pd.read_csv(PUBLISHED / "claims.csv")


def verdicts(**tables):
    return judge(CLAIMS, Evidence(tables)).set_index("item").verdict


def sizes(as_claimed, replicates=5000):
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
        df=2 + 2 * hom, replicates=replicates, repaired=0 if as_claimed else 200, failed=0,
        size_05=size, size_05_lower=size - 0.005, size_10=size, size_10_lower=size,
        pp_distance=0.01 + 0.01 * hom + 0.1 * poor,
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


def test_the_printed_ml_variances_match_and_those_of_ql_do_not(variances):
    found = verdicts(asymptotic_variance=variances)
    assert found.filter(like="Table 1, θ").size == 30
    assert set(found.filter(regex="θ = .*, ML$")) == {"matches"}
    assert set(found.filter(regex="θ = .*, QL(2|3|10)$")) == {"differs"}
    assert found["Theorem 1 and Table 1"] == "differs"
    mended = verdicts(asymptotic_variance=variances.assign(published=variances.variance.round(2)))
    assert set(mended.filter(like="Table 1, θ")) == {"matches"}


def test_claims_about_efficiency_follow_the_variances(variances):
    about = ["Section 1, loss", "Section 1, QL against PL", "Table 1, growing k"]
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
    seconds = table.estimator.map({"QL3": 0.5} if as_claimed else {}).fillna(1.0)
    found = verdicts(
        estimator_study=table.assign(rmse=rmse, excess_mse=rmse**2 - 1, excess_mse_se=0.01),
        estimator_times=table.assign(cpu_seconds=seconds),
    )
    about = ["Table 2, best estimator", "Table 2, cost of ML", "Table 2, cost of k"]
    assert set(found[[*about, "Section 4, accuracy"]]) == {"matches" if as_claimed else "differs"}


@pytest.mark.parametrize("as_claimed", [True, False])
def test_claims_about_the_larvae_follow_the_tables(as_claimed):
    fits, tests = (pd.read_csv(PUBLISHED / f"larva_{name}.csv") for name in ("fits", "tests"))
    pi1 = fits.pi1 if as_claimed else pd.Series([0.9, 0.6, 0.6])
    p = tests.chi2_pvalue if as_claimed else tests.chi2_pvalue / 100 - 0.002
    names = ["kappa2", "emissions", "all but kappa2", "transitions", "one state against two"]
    power = pd.Series([0.9, 0.9, 0.1, 0.1, 0.3])
    found = verdicts(
        published_larva_fits=fits.assign(pi1_recomputed=pi1, pi1_lowest=pi1, pi1_highest=pi1),
        published_larva_tests=tests.assign(
            statistic=tests.statistic + (not as_claimed), replicates=5000,
            pvalue_recomputed=p, pvalue_lowest=p, pvalue_highest=p,
            simulated_025=0, simulated_975=9, percentile=0.5 if as_claimed else 0.99,
        ),
        larva_tests=tests.assign(chi2_pvalue=p.abs()),
        paper_experiments=pd.DataFrame(
            {"experiment": names, "value": power if as_claimed else 1 - power, "replicates": 1000}
        ).assign(pvalue=0.0 if as_claimed else 0.5),
    ).filter(regex="Table ., larva|Section 5|Remark 5|Section 1, larvae")  # fmt: skip
    assert found.value_counts().to_dict() == {"matches" if as_claimed else "differs": 22}


@pytest.mark.parametrize(
    "printed, ours, matches", [(2.23, 2.2355, True), (2.24, 2.2355, True), (4.02, 4.0301, False)]
)
def test_a_printed_number_may_be_rounded_or_cut_short(printed, ours, matches):
    assert printed_value("", printed, 2, ours).matches == matches
