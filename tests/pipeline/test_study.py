"""The steps of a study, called as its rules call them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import studies
import yaml

import markovlab as ml
from markovlab.comparison import observed
from markovlab.core.errors import InputError
from markovlab.pipeline.steps.study import fit as study_fit
from markovlab.report import answers, findings
from markovlab.report.limits import limits
from markovlab.report.methods import methods

POISSON = {"states": 2, "streams": {"count": {"family": "poisson"}}}
MODEL = ml.HMM(2, ml.Poisson())
TABLES = ["animals", "groups", "estimates", "states", "budgets", "tests", "differences", "shares"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()


def record(name, group, values=None, rate=6, **columns):
    truth = MODEL.at(transitions=[[0.8, 0.2], [0.2, 0.8]], rate=[0.5, rate])
    values = truth.simulate(150, rng=list(f"{name}{group}".encode())) if values is None else values
    table = pd.DataFrame({"id": name, "line": group, "count": values, **columns})
    table.to_csv(f"data/{group}{name}.csv", index=False)
    return values


def analyse(model=POISSON, groups=None, **data):
    settings = {
        "data": {"files": "data", "values": "count", "id": "id", **data},
        "groups": {"by": "line"} if groups is None else groups,
        "models": {"m": model},
        "tests": {"draws": 39},
    }
    Path("config.yaml").write_text(yaml.safe_dump({"version": 1, "study": settings}))
    studies.analyse()
    return {kind: studies.table("m", kind) for kind in TABLES}


def reported():
    """The last analysis as its report reads it, its answer, its methods and its figures."""
    model = studies.results()
    paragraph = methods(model.study, {"interval": None, "units": {}}, [model], 0)
    return model, str(findings.answer(model)), paragraph, studies.drawn()


def test_a_study_gives_what_the_library_gives():
    a = [record(f"a{i}", "A") for i in range(4)]
    b = [record(f"b{i}", "B", rate=12) for i in range(4)]
    found, expected = analyse(), ml.compare(MODEL, a, b, calibration="chi2")
    assert found["tests"].statistic[0] == pytest.approx(expected.statistic, abs=1e-3)
    assert list(found["groups"].loglik) == pytest.approx([fit.loglik for fit in expected.fits])
    rate = found["differences"].set_index("parameter").loc["rate[2]"]
    assert rate.lower < 6 < rate.upper
    assert len(found["states"]) == 8 * 150
    assert found["budgets"].groupby("id").share.sum().to_numpy() == pytest.approx(1)


def test_a_new_animal_costs_only_what_depends_on_it(capsys):
    for group in "ABC":
        record(f"{group}1", group), record(f"{group}2", group)
    analyse()
    capsys.readouterr()
    record("C0", "C")
    again = analyse()
    computed = [x[11:] for x in capsys.readouterr().out.splitlines() if x.startswith("Computing")]
    expected = ["group C", "groups all A B C", "pair all A C", "pair all B C", "common states"]
    assert len(computed) == 5 and all(map(str.startswith, computed, expected))
    pairs = again["tests"].query("scope == 'pair'")
    assert pairs.adjusted_pvalue.min() == pytest.approx(min(1, 3 * pairs.pvalue.min()))

    Path("results").rename("earlier")
    for name, table in analyse().items():
        pd.testing.assert_frame_equal(table, again[name], check_exact=True)


def test_a_control_is_fitted_once_for_all_its_lines_and_hypotheses(monkeypatch):
    for group in "control", "x", "y":
        walkers(group, [0.4, 2], animals=4)
    searched, population = [], observed.fit_population
    monkeypatch.setattr(
        observed, "fit_population", lambda *x, **y: searched.append(1) or population(*x, **y)
    )
    fitted, fit = [], study_fit.fit_like
    monkeypatch.setattr(study_fit, "fit_like", lambda *x: fitted.append(x[1].group[0]) or fit(*x))
    groups = {"by": "line", "control": "control"}
    found = analyse(GAMMA | {"hypotheses": ["transitions", "mean"]}, groups, values="step")
    assert fitted == ["control", "x", "y"] and not searched
    stays = found["estimates"].query("parameter == 'dwell[2]'").set_index("group").estimate
    gaps = found["differences"].query("parameter == 'dwell[2]'")
    assert list(gaps.ratio) == pytest.approx(list(stays[["x", "y"]] / stays["control"]), rel=1e-3)


def test_an_unfittable_animal_is_named_and_stops_nothing():
    for i in range(3):
        record(f"a{i}", "A"), record(f"b{i}", "B")
    record("negative", "A", [1, -2, 3, 4, 5, 6])
    record("empty", "A", [np.nan] * 5)
    record("short", "B", [0, 4])
    record("idle", "B", [0] * 50)
    found = analyse()
    odd = found["animals"].set_index("id").loc[["negative", "empty", "short", "idle"]]
    assert odd.used.to_dict() == {"negative": False, "empty": False, "short": True, "idle": True}
    assert odd.note.isna().equals(odd.used) and odd["rate[2]"].notna().equals(odd.used)
    assert list(found["groups"].animals) == [3, 5]
    assert 0 < found["tests"].pvalue[0] <= 1


def test_a_group_with_no_usable_animal_is_not_answered_by_another_test():
    for i in range(3):
        record(f"a{i}", "A"), record(f"b{i}", "B", [-1] * 20)
    with pytest.raises(InputError, match="usable animals in only one group"):
        analyse()


def test_a_chain_from_cuts_counts_no_transition_between_animals():
    series = [record(f"a{i}", "A") for i in range(2)]
    found = analyse(
        {"order": 1, "stream": "count", "cuts": [2], "symbols": ["few", "many"]}, groups={}
    )
    before, after = (
        np.concatenate([y[part] > 2 for y in series]) for part in (slice(-1), slice(1, None))
    )
    estimates = found["estimates"].set_index("parameter").estimate
    assert estimates.filter(regex=r"many.+many").item() == pytest.approx(after[before].mean())
    assert list(found["tests"].scope) == ["within"]
    own = found["animals"].filter(regex=r"many.+many").squeeze()
    assert list(own) == pytest.approx([(y[1:] > 2)[y[:-1] > 2].mean() for y in series])
    assert set(found["states"].state) == {"few", "many"}
    assert "the animals differ" in reported()[1]


def test_the_same_animals_in_two_groups_are_paired():
    for i in range(4):
        record(f"a{i}", "before"), record(f"a{i}", "after", rate=15)
    found = analyse(groups={"by": "line", "paired": True, "order": ["before", "after"]})
    assert found["tests"].pvalue[0] == pytest.approx(2 / 2**4)
    assert (found["differences"].a[0], len(found["animals"])) == ("before", 8)


def test_the_fit_to_a_group_knows_its_blocks(monkeypatch):
    for i in range(4):
        record(f"a{i}", "A", dish=f"A{i // 2}"), record(f"b{i}", "B", dish=f"B{i // 2}")
    seen, fit = [], ml.HMM.fit

    def spy(model, rows, **options):
        seen.append(model.read(rows).blocks)
        return fit(model, rows, **options)

    monkeypatch.setattr(ml.HMM, "fit", spy)
    analyse(groups={"by": "line", "block": "dish"})
    assert {("A0", "A0", "A1", "A1"), ("B0", "B0", "B1", "B1")} <= set(seen)


def test_a_formula_brings_its_covariate():
    for i in range(2):
        for group in "AB":
            record(f"{group}{i}", group, light=np.sin(np.arange(150) / 9))
    found = analyse(POISSON | {"transitions": "~ light", "hypotheses": ["light"]})
    assert found["tests"].df[0] == 2
    assert "light[1,2]" in set(found["estimates"].parameter)


def test_names_in_the_config_must_be_in_the_data():
    record("007", "A"), record("b", "B"), record("c", "B")
    with pytest.raises(InputError, match="Did you mean '007'"):
        analyse(exclude=["07"])
    with pytest.raises(InputError, match="not two groups"):
        analyse(exclude=["007"])
    with pytest.raises(InputError, match=r"study\.models\.m.*Did you mean 'poisson'"):
        analyse({"states": 2, "streams": {"count": {"family": "poison"}}})


@pytest.mark.parametrize(
    ("pvalue", "words"),
    [(0.05, "is evidence that A and B"), (0.051, "no clear evidence"), (np.nan, "No test")],
)
def test_the_answer_follows_the_p_value(pvalue, words):
    tests = pd.DataFrame(
        [{"scope": "groups", "hypothesis": "all", "pvalue": pvalue, "void": False}]
    )
    assert words in answers.between_groups(tests, ["A", "B"], 0.05)


def walkers(group, means, stopping=0.1, animals=6):
    """Simulated step lengths of animals that differ in speed."""
    for i, speed in enumerate(np.exp(np.linspace(-0.3, 0.3, animals))):
        mean, moves = speed * np.array(means), [[0.8, 0.2], [stopping, 1 - stopping]]
        law = ml.HMM(2, ml.Gamma()).at(moves, mean=mean, sd=mean * [0.4, 0.15])
        steps = law.simulate(200, rng=list(f"{group}{i}".encode()))
        pd.DataFrame({"id": f"{group}{i}", "line": group, "step": steps}).to_csv(
            f"data/{group}{i}.csv", index=False
        )


GAMMA = {"states": 2, "streams": {"step": {"family": "gamma"}}}


def test_a_sluggish_mutant_is_said_to_move_less():
    # In its own faster state, which is the control's slower one, the mutant spends the more time.
    walkers("control", [0.7, 2.2], stopping=0.1), walkers("mutant", [0.06, 0.7], stopping=0.03)
    found = analyse(GAMMA | {"hypotheses": ["all", "dwell", "a[2,1]"]}, values="step")
    own = found["budgets"].query("state == '2'").groupby("group").share.mean()
    assert own["mutant"] > own["control"]
    model, answer, _, figures = reported()
    assert answer.startswith("The states of control and mutant do not correspond")
    assert "mutant moves less than control" in answer and answer.count("cannot be judged") == 2
    assert "stays" not in answer and "goes more often" not in answer
    assert not found["differences"].parameter.str.match("stationary|dwell").any()
    assert not [ax for ax in next(figures)[1].axes if ax.get_xlabel().startswith("Stay")]
    common = found["shares"].query("state == '2'").groupby("group").share.mean()
    assert common["mutant"] < common["control"]
    assert f"{100 * common['control']:.1f}%" in answer and "less time in the common state" in answer
    (limit,) = (x for x in limits(model) if "correspond" in x.title)
    assert "mutant has “still” and “moving”, and control has “slow” and “fast”" in limit.text


def test_animals_have_their_own_parameters_and_what_differs_is_named():
    walkers("control", [0.3, 2]), walkers("mutant", [0.3, 2], stopping=0.35)
    found = analyse(GAMMA | {"hypotheses": ["transitions", "spread"]}, values="step")
    speeds = np.tile(2 * np.exp(np.linspace(-0.3, 0.3, 6)), 2)
    assert list(found["animals"]["mean[2]"]) == pytest.approx(speeds, rel=0.06)
    assert found["estimates"].query("parameter == 'mean[2]'").spread.between(0.15, 0.3).all()
    _, answer, paragraph, figures = reported()
    assert "mutant makes shorter stays in “fast” than control" in answer
    assert "no clear evidence that they differ in how much their animals vary" in answer
    assert "random effects" in paragraph and "max-T" in paragraph
    assert "likelihood ratio" not in paragraph
    residuals = next(figure for name, figure in figures if name == "residuals_1")
    normal, own = residuals.axes[0].lines[-1].get_data()
    assert np.interp([-1, 1], normal, own) == pytest.approx([-1, 1], abs=0.1)


def test_the_pooled_model_can_be_asked_for():
    walkers("control", [0.3, 2], animals=3), walkers("mutant", [0.3, 2], animals=3)
    found = analyse(GAMMA | {"random": "none", "initial": "stationary"}, values="step")
    rows = pd.concat(map(pd.read_csv, sorted(Path("data").glob("control*"))))
    pooled = ml.HMM(2, {"step": ml.Gamma()}, random=None, initial="stationary")
    assert found["groups"].loglik[0] == pytest.approx(pooled.fit(rows).loglik)
    paragraph = reported()[2]
    assert "shared one set of parameters." in paragraph and "the stationary one" in paragraph


def test_a_misfit_is_kept_for_the_report():
    drift = np.sin(np.arange(300) / 8)
    for i in range(2):
        record(f"a{i}", "A", np.round(60 + 50 * np.roll(drift, 9 * i)))
    analyse(groups={})
    assert list(reported()[0].noted("misfit")) == ["all"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"random": None}, "`random` is empty"),
        ({"initial": "first"}, "models.m.initial: 'first' must be auto, stationary, free"),
        ({"names": ["rest"]}, "1 names for 2 states"),
        ({"random": "none", "hypotheses": "spread"}, "`spread` needs groups"),
    ],
)
def test_faulty_settings_are_refused_before_any_job(settings, message):
    with pytest.raises(InputError, match=message):
        analyse(POISSON | settings)
