"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote

import pytest

from markovlab.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """The language and code of each block to run, padded so that errors give the page's line."""
    text = page.read_text(encoding="utf-8")
    languages = ("python", "sh") if page.name == "tutorial.md" else ("python",)
    for block in FENCE.finditer(text):
        indent, language, code = block.groups()
        if language in languages:
            above = text.count("\n", 0, block.start(3))
            yield language, "\n" * above + re.sub(f"(?m)^{indent}", "", code)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("example")  # dataclasses and numba look up the module of what they wrap
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page, "exec"), vars(module))
            continue
        for line in filter(None, code.replace("\\\n", "").splitlines()):
            program, *arguments = shlex.split(line)
            assert program == "markovlab"
            assert main(arguments) == 0, line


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
