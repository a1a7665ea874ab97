"""What a study's report says and draws, against the truth of simulated animals."""

import base64
import hashlib
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import studies
import yaml
from figures import faults

import markovlab as ml
from markovlab.core.errors import InputError
from markovlab.plots import summary
from markovlab.plots.ethogram import ethogram
from markovlab.plots.scales import RowTime
from markovlab.report import findings
from markovlab.report.limits import limits
from markovlab.study.states import descriptive_names

STREAMS = {"step": {"family": "gamma"}, "angle": {"family": "vonmises"}}
WALKER = ml.HMM(2, {"step": ml.Gamma(), "angle": ml.VonMises()})


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def walker(speed=1.0, stopping=0.1, direction=0.0):
    means = speed * np.array([0.4, 2])
    return WALKER.at(
        [[0.75, 0.25], [stopping, 1 - stopping]],
        step={"mean": means, "sd": means / 4},
        angle={"mean": [direction, 0], "concentration": [1, 20]},
    )


def write(lines, groups=None, model=None, animals=6, **study):
    """Positions every 500 ms. `lines` maps a name to the arguments of `walker`."""
    rng, tables = np.random.default_rng(1), []
    for line, truth in lines.items():
        for k in range(animals):
            own = truth | {"speed": truth.get("speed", 1) * rng.lognormal(0, 0.05)}
            moves = pd.DataFrame(walker(**own).simulate(150, rng=rng))
            place = np.cumsum(moves.step * np.exp(1j * moves.angle.cumsum())).to_numpy()
            rows = {"time_ms": 500 * np.arange(150), "x": place.real, "y": place.imag}
            tables.append(pd.DataFrame(rows).assign(id=f"{len(tables)}_{k}", line=line))
    pd.concat(tables).to_csv("tracks.csv", index=False)
    study |= {
        "data": {"files": "tracks.csv", "unit": "mm"},
        "groups": {"by": "line"} | (groups or {}),
        "models": {"m": {"states": 2, "streams": STREAMS} | (model or {})},
    }
    Path("config.yaml").write_text(yaml.safe_dump({"version": 1, "study": study}))


def test_two_groups_in_seconds_and_millimetres(monkeypatch):
    write({"control": {}, "mutant": {"stopping": 0.4}}, model={"names": ["turn", "run"]})
    with monkeypatch.context() as briefly:
        report, model = studies.run_study(briefly), studies.results()
    assert "mutant makes shorter stays in “run” than control" in Path("answer.txt").read_text(
        "utf-8"
    )
    assert "rows)" not in report and "boundary" not in report and limits(model) == []
    sizes = studies.table("m", "findings").set_index("quantity")
    stay, speed = sizes.loc["Stay in “run”"], sizes.loc["Speed in “run”"]
    assert (stay.unit, speed.unit) == ("s", "mm/s")
    assert [stay.estimate_a, stay.estimate_b] == pytest.approx([0.5 / 0.1, 0.5 / 0.4], rel=0.25)
    assert stay.ratio_lower < 0.25 < stay.ratio_upper < 1
    assert speed.estimate_a == pytest.approx(2 / 0.5, rel=0.06) and speed.lower < 0 < speed.upper
    assert f"or {1 - stay.ratio:.0%} lower (95% interval {1 - stay.ratio_upper:.0%} to" in report
    drawn = dict(islice(studies.drawn(), 6))
    assert [*drawn][:2] == ["summary", "ethogram"]
    assert {name: faults(figure) for name, figure in drawn.items()} == {name: [] for name in drawn}


def test_groups_that_are_alike_get_a_bound_and_no_finding():
    write({"a1": {}, "a2": {}})
    studies.analyse()
    answer = findings.answer(studies.results())
    assert answer.text.startswith("There is no clear evidence") and not answer.points
    assert re.search(
        r"average speed of a2 may be anything from \d+% lower to \d+% higher", answer.text
    )


def test_a_screen_tests_each_line_against_its_own_control(monkeypatch):
    slow, label = {"speed": 0.6}, "<b>=1+1"
    lines = {"w": {}, "same": {}, label: slow, "y": slow, "y_same": slow, "spare": {}}
    write(lines, {"control": {"same": "w", label: "w", "y_same": "y"}})
    report, model = studies.run_study(monkeypatch), studies.results()
    assert model.pairs[["b", "hit"]].to_numpy().tolist()[0] == [label, True]
    assert model.pairs.hit.sum() == 1 and len(model.tests) == 3
    assert f"1 of the 3 lines differs from its control overall: {label}" in report
    assert re.search(r"=1\+1 against line w\. It moves less: .* or [34]\d% lower", report)
    assert [limit.title for limit in limits(model)] == ["Not every group was tested"]
    page = Path("study.html").read_text("utf-8")
    assert label not in page and not re.search(r'(src|href)="(?!data:)', page)
    assert page.partition('class="sortable"')[2].count('<tr class="more">') == 3
    script = page.partition("<script>")[2].partition("</script>")[0].encode()
    assert (
        f"script-src 'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'" in page
    )
    assert faults(next(studies.drawn())[1]) == []


def test_many_groups_with_no_control_are_not_tested_in_pairs():
    lines = {f"line{k}": {"speed": 1 + k / 10} for k in range(7)}
    write(lines, model={"random": "none"}, animals=3)
    studies.analyse()
    model = studies.results()
    assert list(model.tests.scope) == ["groups"]
    assert "that the 7 groups differ" in (text := findings.answer(model).text)
    assert re.search(r"average speed ranges from .* in line[01] to .* in line[56]", text)
    assert "control" in limits(model)[-1].advice


def test_a_wrong_control_is_refused_with_the_likely_name():
    write({"wild": {}, "mutant": {}}, {"control": {"mutant": "wilde"}}, animals=2)
    with pytest.raises(InputError, match=r"study\.groups\.control.*Did you mean 'wild'"):
        studies.analyse()


@pytest.mark.parametrize(
    ("law", "names"),
    [
        (walker(), ["slow, turning", "fast, straight"]),
        (walker(direction=3), ["slow, reversing", "fast, straight"]),
        (
            ml.HMM(3, {"step": ml.Gamma()}).at(
                np.eye(3) * 0.7 + 0.1, mean=[0.05, 1, 3], sd=[0.02, 0.2, 0.3]
            ),
            ["still", "medium", "fast"],
        ),
        (
            ml.HMM(2, {"bites": ml.Poisson()}).at([[0.9, 0.1], [0.1, 0.9]], rate=[1, 9]),
            ["low bites", "high bites"],
        ),
        (
            ml.HMM(2, {"pitch": ml.Normal(mean=0.0)}).at([[0.9, 0.1], [0.1, 0.9]], sd=[1, 9]),
            ["state 1", "state 2"],
        ),
    ],
)
def test_states_are_named_after_what_is_done_in_them(law, names):
    rows = pd.DataFrame(law.simulate(600, rng=0)).rename(columns={0: law.model.columns[0]})
    fit = law.model.fit(rows, start=law)
    assert descriptive_names(fit, rows, fit.state_table()) == names


@pytest.mark.parametrize("count", [9, 100])
def test_the_figures_of_a_screen_hold_its_lines(count):
    rng = np.random.default_rng(0)
    names = [f"w1118; UAS-TNT/GMR_{k}C10_AE_01 in attP2" for k in range(count)]
    labels = {"speed": "Average speed (ratio)", "time": "Time in “fast, straight” (change, %)"}
    changes = pd.MultiIndex.from_product([names, labels], names=["group", "parameter"]).to_frame(
        False
    )
    size, hit = rng.lognormal(0, 0.3, len(changes)), changes["group"] == names[0]
    changes = changes.assign(estimate=size, lower=size / 2, upper=np.where(hit, 1e35, 2 * size))
    changes = changes.assign(hit=hit, found=hit, ratio=changes["parameter"] == "speed")
    assert faults(summary.screen(names, changes, labels)) == []
    rows = pd.MultiIndex.from_product([names, [1, 2], range(40)], names=["group", "id", "place"])
    rows = rows.to_frame(False).assign(state=lambda x: (x["group"] == names[-1]).astype(int))
    figure = ethogram(rows, ["rest", "run"], RowTime(0.5, "s"))
    assert faults(figure) == [] and figure.axes[0].get_xlim() == (0, 20)
    coloured = [x for x in figure.axes[0].images[0].get_array()[:, 0, :3].tolist() if min(x) < 255]
    assert coloured.count(coloured[-1]) / len(coloured) == pytest.approx(1 / count, rel=0.1)
