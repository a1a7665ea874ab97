import re
import subprocess
import sys

import pytest

from markovlab.core.errors import InputError
from markovlab.pipeline import ROOT
from markovlab.pipeline.archive import write_archive
from markovlab.pipeline.cells import chunks, size_cells
from markovlab.pipeline.config import Config, load

PAPER, STUDY = ROOT / "config" / "config.yaml", ROOT / "config" / "study.yaml"


def edited(tmp_path, old, new, source=STUDY):
    text = source.read_text(encoding="utf-8")
    assert old in text
    path = tmp_path / "config.yaml"
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed:", "sede:", "'sede'. Did you mean 'seed'"),
        ("  models:", "  modles:", "at study: Unknown key 'modles'. Did you mean 'models'"),
        ("{family: gamma}", "{famly: gamma}", "study.models.movement.streams.step.*'famly'"),
        ("    draws: 999", "    drwas:", "'drwas'"),
        ("draws: 999", "draws: many", "study.tests.draws: 'many' must be a whole number"),
        ("draws: 999", "calibration: boostrap", "Did you mean 'bootstrap'"),
        (
            "# exclude: [mutant_3]",
            "exclude: [007]",
            r"exclude.0: 7 must be text \(put it in quotes",
        ),
        ("    movement:", "    ../up:", "lower-case letters"),
        ("seed: 1", "seed: 1\nseed: 2", r"(?s)'seed' appears twice.*line 5"),
        ("  groups:", "\tgroups:", r"(?s)not valid YAML.*line \d+"),
        ("version: 1", "version: 2", "newer markovlab"),
        ("version: 1", "", "'version' is a required"),
        ("states: 2", "states: true", r"config\.yaml, at study.models.movement.states: True must"),
        ("draws: 999", "draws: 5", "draws: 5 must be at least 19"),
        ("interval: 1", "interval: 0", "interval: 0 must be a number over 0"),
        ("# fps: 25", "fps: '25'", "fps: '25' must be a number, without quotes"),
        ("[all, transitions]", "[all, all]", "hypotheses: 'all' appears twice"),
        (
            '# transitions: "~ light"',
            "transitions: ~ I(z + (z.to_csv('mark') or 0))",
            "at study.models.movement.transitions: .* is not allowed",
        ),
    ],
)
def test_a_faulty_config_names_its_fault(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(edited(tmp_path, old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("step: {", "stpe: {", "Did you mean 'step'"),
        ("states: 2", "order: 2", "needs `states` and `streams`"),
        ("by: genotype", "block: day", "needs `by`"),
        ("# scale: 0.1 ", "scale: 0.1\n    values: [step, angle] ", "scale is for positions"),
        ("family: vonmises", "family: vonmises, degrees: true", "study.data.degrees"),
    ],
)
def test_settings_that_cannot_go_together_are_refused_before_any_job(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(edited(tmp_path, old, new))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_the_same(tmp_path, encoding):
    path = tmp_path / "config.yaml"
    path.write_text(STUDY.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert load(path) == load(STUDY)


def test_numbers_may_have_an_exponent(tmp_path):
    assert load(edited(tmp_path, "# scale: 0.1", "scale: 1e-3"))["study"]["data"]["scale"] == 0.001
    assert load(edited(tmp_path, "draws: 999", "draws: 1e3"))["study"]["tests"]["draws"] == 1000


def test_one_name_needs_no_brackets(tmp_path):
    assert load(edited(tmp_path, "[simulated_tracks]", "simulated_tracks")) == load(STUDY)


def test_every_commented_setting_of_the_template_is_valid(tmp_path):
    lines = STUDY.read_text(encoding="utf-8").splitlines()
    bare = [line.replace("# ", "", 1) for line in lines]
    setting = r"^ {4,}# +[a-z]+:( |$)"
    text = [b if re.match(setting, a) else a for a, b in zip(lines, bare, strict=True)]
    (tmp_path / "all.yaml").write_text("\n".join(text), encoding="utf-8")
    with pytest.raises(InputError, match="is for positions, not for `values`"):
        load(tmp_path / "all.yaml")
    study = load(tmp_path / "all.yaml", {"study": {"data": {"values": None}}})["study"]
    assert study["data"]["fps"] == 25
    assert study["models"]["turns"]["order"] == 1


def test_the_grid_is_the_papers():
    cells = size_cells(load(PAPER)["simulations"])
    grid, figure3 = ([c for c in cells if c["part"] == part] for part in ("grid", "unequal"))
    assert len({cell["name"] for cell in grid}) == 96
    assert {cell["replicates"] for cell in grid} == {5000}
    assert [(c["samples"][1]["n"], c["replicates"]) for c in figure3] == [
        (50, 2500),
        (100, 2500),
        (500, 2500),
    ]


@pytest.mark.parametrize("size", [700, 2500, 10000])
def test_chunks_hold_every_replicate_once(size):
    cells = size_cells(load(PAPER)["simulations"])
    pieces = [piece for job in chunks(cells, size).values() for piece in job]
    assert len({(piece["name"], piece["chunk"]) for piece in pieces}) == len(pieces)
    for cell in cells:
        assert (
            sum(p["replicates"] for p in pieces if p["name"] == cell["name"]) == cell["replicates"]
        )


def test_a_calibration_with_no_cases_and_with_groups_of_animals_loads(tmp_path):
    path = edited(tmp_path, "  cases: {light: 2, heavy: 1000}\n", "", PAPER)
    six = {
        "family": "normal",
        "theta": [0, 2],
        "transitions": [0.4, 0.2],
        "n": 50,
        "individuals": 6,
    }
    cell = {"hypothesis": "hom", "spread": 0.3, "samples": [six, six]}
    calibration = load(path, {"calibration": {"cells": {"groups": cell}}})["calibration"]
    assert calibration["cases"] == load(PAPER)["calibration"]["cases"]
    assert calibration["cells"]["groups"] == cell


def test_the_manual_lists_every_key():
    schema = Config.model_json_schema()
    keys = {key for section in [schema, *schema["$defs"].values()] for key in section["properties"]}
    manual = "".join((ROOT / "docs" / x).read_text("utf-8") for x in ("studies.md", "pipeline.md"))
    assert {"seed", "states", "max_order"} < keys
    assert {key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)} == set()


def test_a_formula_in_an_archive_is_refused_by_a_rerun(tmp_path):
    config, mark = load(STUDY), tmp_path / "mark"
    config["study"]["models"]["movement"]["transitions"] = f"~ I(x + (x.to_csv('{mark}') or 0))"
    write_archive(tmp_path / "a.zip", tmp_path, [], config, {})
    command = [sys.executable, "-m", "markovlab", "verify", tmp_path / "a.zip", "--rerun"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and "is not allowed" in done.stderr
    assert not mark.exists()
