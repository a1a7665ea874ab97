"""What an editor, a type checker and an importer see of the package."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

import markovlab as ml

ROOT = Path(__file__).parents[1]
# So that it finds the libraries' types in the cache that `make lint` has filled.
AS_IN_LINT = "--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache"


def test_a_type_checker_sees_every_public_name(tmp_path):
    """On the path of imports, as here, mypy reads a package only if it holds py.typed."""
    program = "import markovlab as ml\n" + "".join(f"reveal_type(ml.{n})\n" for n in ml.__all__)
    program += "reveal_type(ml.HMM(2, ml.Normal()).fit([1.0, 2.0]).aic)\nml.Hmm\n"
    printed = subprocess.run(
        [sys.executable, "-m", "mypy", *AS_IN_LINT, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(ml.__file__).parents[1])},
        capture_output=True,
        text=True,
    ).stdout
    *names, aic = re.findall(r'Revealed type is "(.*)"', printed)
    assert [kind[:5] for kind in names] == ["def ("] * len(ml.__all__)
    assert aic.removeprefix("builtins.") == "float"
    assert 'Module has no attribute "Hmm"' in printed


def test_every_dependency_is_pinned_within_its_bounds():
    """`make` installs the pins and nothing else."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = {pin.name: str(pin.specifier).removeprefix("==") for pin in map(Requirement, lines)}
    for wanted in map(Requirement, [*project["dependencies"], *extras["cluster"], *extras["dev"]]):
        if wanted.name not in ("markovlab", "pip"):
            assert pins.get(wanted.name, "0") in wanted.specifier, f"{wanted}: run `make pins`"


def test_every_public_name_loads():
    assert [getattr(ml, name).__name__ for name in ml.__all__] == ml.__all__


def test_importing_loads_no_library():
    program = "import sys, markovlab; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
