"""Designs with several factors. For a normal mean, each is a textbook test of animal means."""

import numpy as np
import pandas as pd
import pytest
from inference.populations import STEPS, table, walkers
from scipy import stats

import markovlab as ml
from markovlab.pipeline.steps.validity.animals import Animals

MEAN = ml.HMM(1, ml.Normal(sd=0.01))  # so precise that an animal's pseudo-value is its own mean
LINE, HEAT = np.repeat([["wt", "wt", "mut", "mut"], ["cold", "hot"] * 2], [4, 7, 6, 5], axis=1)


def recorded(means, rows=20, **columns):
    """A recording with exactly each mean."""
    return table([mean + np.resize([-0.01, 0.01], rows) for mean in means], **columns)


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def row(found, term):
    return found.effects().set_index("term").loc[term]


def codes(found):
    return [note.code for note in found.notes]


def test_an_unbalanced_two_by_two_is_welchs_test_of_the_cell_means():
    y = noise(22) * np.where(LINE == "mut", 3, 1) + 2 * (HEAT == "hot")
    found = ml.anova(MEAN, recorded(y, line=LINE, heat=HEAT), "~ line * heat")
    cells = pd.Series(y).groupby([LINE, HEAT], sort=False)
    variances, df = cells.var() / cells.size(), cells.size() - 1
    weights = {"line": [-0.5, -0.5, 0.5, 0.5], "heat": [-0.5, 0.5] * 2, "line:heat": [1, -1, -1, 1]}
    for term, w in weights.items():
        estimate, parts = cells.mean() @ w, np.square(w) * variances
        law = stats.t(parts.sum() ** 2 / (parts**2 / df).sum(), estimate, parts.sum() ** 0.5)
        got = row(found, term)[["estimate", "lower", "upper"]].tolist()
        assert got == pytest.approx([estimate, *law.interval(0.95)], abs=1e-3)
    assert row(found, "line:heat")["contrast"] == "(mut - wt) by (hot - cold)"
    assert found["df"].tolist() == [1, 1, 1] and found["units"].tolist() == [22] * 3

    limits = stats.t(df, cells.mean(), variances**0.5).interval(0.9)
    means = found.means(level=0.9)
    np.testing.assert_allclose(
        means[["estimate", "lower", "upper"]].T, [cells.mean(), *limits], atol=1e-3
    )
    assert found.means("line")["estimate"][0] == pytest.approx(cells.mean()[:2].mean(), abs=1e-3)
    simple = found.contrasts("line", by="heat").set_index("heat").loc["hot"]
    hot = [y[(line == LINE) & (HEAT == "hot")] for line in ("mut", "wt")]
    assert simple["pvalue"] == pytest.approx(stats.ttest_ind(*hot, equal_var=False).pvalue, 1e-2)


@pytest.mark.parametrize("dose", [np.repeat([1.0, 10, 100], 6), np.exp(noise(18, 1))])
def test_a_number_has_the_slope_of_least_squares(dose):
    y, line = np.log(dose) + noise(18), np.resize(["a", "b"], 18)
    found = ml.anova(MEAN, recorded(y, dose=dose, line=line), "~ log(dose) + line")
    slopes = np.linalg.lstsq(np.column_stack([np.log(dose), line == "b", y**0]), y)[0]
    assert found.effects()["estimate"].tolist() == pytest.approx(slopes[:2], abs=1e-3)
    assert found.loc["log(dose)", "pvalue"] < 0.05


def test_a_factor_within_animals_is_tested_on_each_ones_change():
    line, level = np.repeat(["wt", "mut"], [7, 9]), 10 * noise(16, 1)
    change = noise(16) * np.where(line == "mut", 2, 1) + 1
    parts = [recorded(level + k * change, line=line).assign(phase=x) for k, x in enumerate("AB")]
    found = ml.anova(MEAN, pd.concat(parts), "~ line * phase")
    for term, y in ("line:phase", change), ("line", level + change / 2):
        welch = stats.ttest_ind(y[7:], y[:7], equal_var=False)
        assert row(found, term)["pvalue"] == pytest.approx(welch.pvalue, 1e-2)
    phase = row(found, "phase")
    assert phase["estimate"] == pytest.approx((change[:7].mean() + change[7:].mean()) / 2, 1e-3)
    assert phase["se"] == pytest.approx(row(found, "line:phase")["se"] / 2, 1e-3)


def test_repeated_trials_are_tested_on_each_animals_own_slope():
    y = noise(8, 1)[:, None] * np.arange(5) + 0.1 * noise(40).reshape(8, 5)
    data = pd.concat(recorded(y[:, k]).assign(trial=k) for k in range(5))
    slopes = np.polyfit(range(5), y.T, 1)[0]
    found = ml.anova(MEAN, data, "~ trial")
    assert row(found, "trial")["pvalue"] == pytest.approx(stats.ttest_1samp(slopes, 0).pvalue, 1e-2)
    assert found.loc["trial", "units"] == 8

    found = ml.anova(MEAN, data.query("id > 0 or trial < 4"), "~ C(trial)")
    last = found.effects().set_index("contrast").loc["4 - 0"]
    assert last["pvalue"] == pytest.approx(stats.ttest_rel(y[1:, 4], y[1:, 0]).pvalue, 1e-2)
    assert "incomplete" in codes(found) and found.loc["C(trial)", "df"] == 4


def test_each_term_takes_the_unit_that_it_was_given_to():
    dish = np.repeat(range(16), 4)
    day, drug, line = dish // 2, dish % 2, np.resize(["a", "b"], 64)
    y = 3 * noise(8, 2)[day] + noise(16, 1)[dish] + noise(64)
    data = recorded(y, day=day, dish=drug, drug=drug, line=line, room=day % 2)
    found = ml.anova(MEAN, data, "~ C(room) + C(drug) + line", blocks=["day", "dish"])
    assert found["unit"].tolist() == ["day", "dish", "individual"]
    assert found["units"].tolist() == [8, 16, 64]
    assert "dish, of which there are 16, compared within each day" in found.notes[1]
    days, dishes = y.reshape(8, -1).mean(axis=1), y.reshape(16, -1).mean(axis=1)
    expected = [
        stats.ttest_ind(days[1::2], days[::2], equal_var=False).statistic,
        stats.ttest_rel(dishes[1::2], dishes[::2]).statistic,
    ]
    effects = found.effects()
    assert (effects["estimate"] / effects["se"])[:2].tolist() == pytest.approx(expected, 1e-2)
    assert effects["estimate"][2] == pytest.approx(y[1::2].mean() - y[::2].mean(), abs=1e-3)


def test_dishes_that_share_their_numbers_can_be_declared_nested():
    dish, line = np.repeat(range(8), 3), np.repeat(["wt", "mut"], 12)
    data = recorded(noise(8, 1)[dish] + 0.1 * noise(24), block=dish % 4, line=line)
    groups = [rows.drop(columns="line") for _, rows in data.groupby("line", sort=False)]
    shared, nested = (ml.compare(MEAN, *groups, nested=x) for x in (False, True))
    assert "shared_blocks" in codes(shared) and "4 against 4" in nested.notes[0]
    assert ml.anova(MEAN, data, "~ line").loc["line", "pvalue"] == shared.pvalue
    declared = ml.anova(MEAN, data, "~ line", blocks=["line", "block"]).loc["line"]
    assert (declared["pvalue"], declared["units"]) == (nested.pvalue, 8)


@pytest.mark.parametrize("equal", ["all", "transitions", "stationary", "spread"])
@pytest.mark.parametrize("sizes", [(5, 6), (4, 4, 5)])
def test_one_factor_is_compare(equal, sizes):
    groups = [walkers(n, 100, seed=k, speed=1 + k / 4) for k, n in enumerate(sizes)]
    data = table(
        [y for group in groups for y in group], line=np.repeat([*"abc"[: len(sizes)]], sizes)
    )
    test, found = (
        ml.compare(STEPS, *groups, equal=equal),
        ml.anova(STEPS, data, "~ line", equal=equal),
    )
    assert found.loc["line", "statistic"] == pytest.approx(test.z, abs=0.01)
    assert found.loc["line", "pvalue"] == pytest.approx(test.pvalue, abs=0.005)
    assert found.loc["line", "df"] == test.df


def test_a_change_in_speed_is_not_blamed_on_switching_nor_the_reverse():
    cells = [(line, heat) for line in range(2) for heat in range(2)]
    groups = [
        walkers(6, seed=k, speed=2**a, leave=(0.1 + 0.2 * b,) * 2) for k, (a, b) in enumerate(cells)
    ]
    line, heat = np.repeat(cells, 6, axis=0).T
    data = table([y for group in groups for y in group], line=line, heat=heat)
    for equal, real in ("transitions", "heat"), ("emissions", "line"):
        found = ml.anova(STEPS, data, "~ line * heat", equal=equal)
        assert found.table.query("pvalue < 0.01").index.tolist() == [real]
    assert "mean[average]" not in found.effects().query("term == 'line:heat'")["parameter"].tolist()
    assert "The clearest effects" in str(found)


def test_chains_take_a_design():
    rng, stay = np.random.default_rng(0), np.repeat([0.6, 0.7, 0.8, 0.9], 4)
    data = table([(rng.random(300) > p).cumsum() % 2 for p in stay], dose=np.repeat(range(4), 4))
    found = ml.anova(ml.MarkovChain(), data, "~ dose")
    assert found.loc["dose", "pvalue"] < 0.01 and found.loc["dose", "df"] == 2


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_rows_and_the_labels_change_no_effect(seed):
    rng = np.random.default_rng(seed)
    data = recorded(noise(22, seed), line=LINE, heat=HEAT)
    other = data.assign(id=rng.permutation(22)[data["id"]]).sort_values("id", kind="stable")
    other = other.assign(line=pd.Categorical(other["line"], ["wt", "mut"])).rename(
        columns={"id": "ID"}
    )
    a, b = (ml.anova(MEAN, x, "~ line * heat").effects() for x in (data, other))
    np.testing.assert_allclose(a["pvalue"], b["pvalue"], rtol=1e-3)
    assert a["estimate"][0] == pytest.approx(b["estimate"][0], abs=1e-4)


def test_what_cannot_be_tested_says_why():
    data = recorded(noise(22), line=LINE, heat=HEAT, copy=HEAT, dish=LINE)
    found = ml.anova(MEAN, data, "~ line + heat + copy", blocks="dish")
    assert found["pvalue"].isna().all() and codes(found).count("untestable") == 3
    found = ml.anova(MEAN, data.query("line == 'wt' or heat == 'hot'"), "~ line * heat")
    assert np.isnan(found.loc["line:heat", "pvalue"]) and len(found.means()) == 3
    found = ml.anova(MEAN, recorded([0, 1, 2, 50, 51, 52], line=[*"aaabbb"]), "~ line")
    assert found.loc["line", "pvalue"] == 0.1 and "few_individuals" in codes(found)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ lime", {}, "Did you mean 'line'"),
        ("~ 1", {}, "no term"),
        ("~ line:heat", {}, r"Write line \* heat"),
        ("~ line + (1|id)", {}, "is not needed"),
        ("~ lag(line)", {}, "belongs in the model"),
        ("~ one", {}, "never varies"),
        ("~ log(zero)", {}, "not finite"),
        ("~ tick", {}, "changes every few rows"),
        ("~ gaps", {}, "'gaps' is empty in row"),
        ("~ id", {}, "cannot be a factor"),
        ("~ line", {"blocks": "half"}, "is in more than one half"),
        ("~ line", {"equal": lambda a, b: a.mean - b.mean}, "use compare"),
    ],
)
def test_an_unusable_design_gets_its_cause(formula, options, message):
    data = recorded(noise(22), line=LINE, heat=HEAT, zero=np.arange(22) % 3)
    data = data.assign(one=1, tick=data.index % 2, half=data.index // 10 % 2)
    data["gaps"] = data["line"].where(data["id"] > 0)
    with pytest.raises(ml.InputError, match=message):
        ml.anova(MEAN, data, formula, **options)


@pytest.mark.parametrize("formula", ["~ dose", "~ log(dose + 1)", "~ C(dose)", "~ `the line`"])
def test_a_covariate_of_whole_animals_may_change_what_is_not_tested(formula):
    animals = [y for k in range(3) for y in walkers(4, 100, seed=k, speed=0.5**k, spread=0.1)]
    labels = {"dose": np.repeat(range(3), 4), "the line": np.repeat([*"abc"], 4)}
    test = ml.covariate_test(ml.HMM(2, ml.Gamma(), formula), table(animals, **labels))
    terms = test.fits[0].meanings().query("term != ''")
    assert set(terms.query("kind == 'emissions'")["parameter"]) == {"mean", "sd"}
    assert test.df == (terms["kind"] == "transitions").sum() and "followed" in codes(test)
    assert test.hypothesis.endswith("on the transitions") and test.pvalue > 0.05


@pytest.mark.parametrize("term", ["light", "cycle(time, 100)"])
def test_a_light_that_only_slows_is_not_blamed_on_the_switching(term):
    time, close = np.arange(300), Animals(10, 300, means=(1.0, 2.5), shapes=(3.0, 6.0))
    light = time // 50 % 2
    steps = close.lengths(np.random.default_rng(0)) * 0.6**light
    data = [pd.DataFrame({"value": y, "light": light, "time": time}) for y in steps]
    test = ml.covariate_test(ml.HMM(2, ml.Gamma(), f"~ {term}"), data, draws=199)
    assert test.pvalue > 0.05 and "followed" in codes(test)
    if term == "light":  # with its formula alone, the model does blame it
        written = ml.HMM(2, ml.Gamma(), "~ light", random=None)
        assert ml.covariate_test(written, data, draws=199).pvalue < 0.05


def test_a_covariate_that_is_missing_for_other_streams_gets_no_more_formulas():
    data = table(walkers(4, 60), dose=range(4))
    depth = pd.Series(noise(len(data))).where(data.index % 3 > 0)
    model = ml.HMM(2, {"value": ml.Gamma(), "heat": ml.Normal(mean="~ depth")})
    test = ml.covariate_test(model, data.assign(depth=depth, heat=depth + noise(len(data), 1)))
    assert "followed" not in codes(test) and test.df == 2
    symbols = data.assign(value=np.where(data["value"] > 2, "run", "rest"))
    test = ml.covariate_test(ml.HMM(2, ml.Categorical(), "~ dose", random="transitions"), symbols)
    assert "followed" in codes(test)
