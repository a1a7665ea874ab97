"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
from itertools import product
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from studies import analyse, table

from markovlab.cli import main
from markovlab.pipeline.steps.larvae import download

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
TUTORIAL = ROOT / "docs" / "tutorial.md"
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    """The code of each block, padded so that errors give the page's line."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(3)) + re.sub(f"(?m)^{block[1]}", "", block[3])
        for block in FENCE.finditer(text)
        if block[2] == language
    ]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def run_python(page, monkeypatch):
    module = ModuleType("example")  # dataclasses and numba look up the module of what they wrap
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), vars(module))


def words(text):
    """Without the numbers, whose last digits depend on the machine's rounding."""
    return " ".join(re.sub(r"\d[\d.,]*", "#", text).split())


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p != TUTORIAL and blocks(p, "python")], ids=lambda p: p.name
)
def test_examples_run(page, monkeypatch):
    run_python(page, monkeypatch)


def test_the_tutorial_runs_and_prints_what_it_and_the_readme_show(wheel, monkeypatch, capfd):
    monkeypatch.setattr(download, "fetch", lambda _, target, __: shutil.copy(wheel, target))
    for line in filter(None, "".join(blocks(TUTORIAL, "sh")).replace("\\\n", "").splitlines()):
        program, *arguments = shlex.split(line)
        assert program == "markovlab"
        assert main(arguments) == 0, line
    printed = "".join(capfd.readouterr())
    for shown in *blocks(TUTORIAL, "text"), *blocks(ROOT / "README.md", "text"):
        assert words(shown) in words(printed)
    assert float(re.search(r"p = (\S+), from the chi-square", printed)[1]) < 1e-17
    run_python(TUTORIAL, monkeypatch)


def test_the_screen_tests_each_line_against_its_own_control():
    page, rng = ROOT / "docs" / "studies.md", np.random.default_rng(0)
    Path("lines.csv").write_text(blocks(page, "csv")[0].lstrip())
    Path("config.yaml").write_text(blocks(page, "yaml")[1])
    Path("tracks").mkdir()
    lines = list(pd.read_csv("lines.csv")["line"])
    dates = pd.date_range("2014-02-01", periods=80, freq="s").strftime("%d/%m/%Y %H:%M:%S")
    for line, number in product(lines, (1, 10)):
        x, y = rng.normal(size=(2, len(dates))).cumsum(axis=1)
        track = pd.DataFrame({"Date": dates, "X": x, "Y": y})
        track.to_csv(f"tracks/{line}_-_{number}.csv", index=False)
    analyse()
    sizes = table("movement", "groups").set_index("group")["animals"]
    assert sizes.to_dict() == dict.fromkeys(lines, 2)
    tests = table("movement", "tests")
    assert set(tests["b"]) == {"BL_rprhid", "BLsens_rprhid"}
    assert (tests["a"] == tests["b"] + "_control").all()


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_relative_links_resolve(page):
    text = re.sub(r"`[^`]*`", "code", prose(page))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", text):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
