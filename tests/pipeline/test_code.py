import ast

import pytest

from markovlab.pipeline import code
from markovlab.pipeline.code import PACKAGE, dependencies


def modules(step):
    found = dependencies([PACKAGE / "pipeline" / "steps" / f"{step}.py"])
    return {path.relative_to(PACKAGE).as_posix() for path in found}


@pytest.mark.parametrize(
    "step", ["sizes/simulate", "validity/simulate", "larvae/tables", "study/fit", "study/test"]
)
def test_statistics_depend_on_the_engine_and_on_no_plot(step):
    assert {"hmm/engine/recursions.py", "core/optimiser.py"} <= modules(step)
    assert not [name for name in modules(step) if name.startswith("plots/")]


def test_the_download_does_not_depend_on_the_library():
    assert modules("larvae/download") == {"pipeline/steps/larvae/download.py", "core/errors.py"}


@pytest.mark.parametrize(
    "statement",
    [
        "import markovlab.part.leaf",
        "from markovlab.part import leaf",
        "from markovlab.part.leaf import thing",
        "from markovlab.part import thing",
        "from .part.leaf import thing",
        "from .part import leaf",
        "import numpy as np, markovlab.part.leaf as leaf",
        "from markovlab.part import (  # a (long) list\n    leaf as other,\n)",
        "def later():\n    from markovlab.part import leaf",
    ],
)
def test_every_form_of_import_is_followed(tmp_path, monkeypatch, statement):
    package = tmp_path / "markovlab"
    (package / "part").mkdir(parents=True)
    sources = {
        "script.py": statement,
        "other.py": "",
        "deep.py": "",
        "part/__init__.py": "",
        "part/leaf.py": "import numpy\nfrom .. import deep",
    }
    for name, text in sources.items():
        (package / name).write_text(text)
    monkeypatch.setattr(code, "PACKAGE", package)
    before = code.fingerprint(package / "script.py")
    (package / "other.py").write_text("x = 1")
    assert code.fingerprint(package / "script.py") == before
    (package / "deep.py").write_text("x = 1")
    assert code.fingerprint(package / "script.py") != before


def test_no_import_in_the_package_escapes_the_pattern():
    for path in PACKAGE.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        lines = text.splitlines()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                line = lines[node.lineno - 1]
                assert code._IMPORT.match(line) and not line.endswith("\\"), path
