"""What Windows does otherwise than Linux, in tests that run on both."""

import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import click
import numpy as np
import pandas as pd
import pytest

from markovlab import io
from markovlab.cli import main, options
from markovlab.core.errors import InputError
from markovlab.io import files, write

# The libraries make their own choice of modules first. Then Unix's are hidden from ours.
AS_ON_WINDOWS = """
import sys, warnings, click, numba, pandas, scipy.special
before = set(sys.modules)
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
sys.stdout.reconfigure(encoding="cp1252", errors="strict")
warnings.filterwarnings("error", category=EncodingWarning, module="markovlab")
from markovlab.__main__ import main
code = main()
print(*sys.modules.keys() - before, file=sys.stderr)
sys.exit(code)
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def series(*paths, column="y"):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        y = np.random.default_rng(0).normal(np.repeat([0, 5, 0, 5], 15))
        pd.DataFrame({column: y}).to_csv(path.absolute(), index=False)


def test_a_later_fit_needs_no_unix_or_code_page_and_imports_little():
    series("幼虫.csv", column="Δχ²")
    arguments = ["fit", "幼虫.csv", "--value", "Δχ²", "--decode", "states.csv"]
    assert main(arguments) == 0  # compiles, if no test has yet
    done = subprocess.run(
        [sys.executable, "-X", "warn_default_encoding", "-c", AS_ON_WINDOWS, *arguments],
        env=os.environ | {"PYTHONIOENCODING": ""},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert "Δχ²" in done.stdout
    slow = {"formulaic", "matplotlib", "pydantic", "scipy.linalg", "scipy.stats", "numba.np.linalg"}
    assert not slow.intersection(done.stderr.split())


def test_arguments_are_taken_as_typed(monkeypatch, capsys):
    series("a.csv")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["markovlab", "prepare", "a.csv", "--value", "*"])
    assert main() == 1
    assert "column '*'" in capsys.readouterr().err


def test_a_pattern_stands_for_what_a_shell_would_name():
    series("trial [2]/wild/day1/a.csv", "trial [2]/wild/b.csv", "trial [2]/mutant/c.csv")
    Path("trial [2]/wild/~$open.xlsx").touch()
    assert files.expand(["trial [2]/wild/*.*"]) == [Path("trial [2]/wild/b.csv")]
    table = io.read_values("trial [2]/*", "y", labels={"line": "folder"}).table
    assert set(table["line"]) == {"wild", "mutant"}
    assert options.grouped({"files": ["trial [2]/*"], "sheet": None, "by": None})["by"] == "folder"


def test_a_tilde_is_the_home_folder_unless_it_starts_a_name(monkeypatch):
    series("home/a.csv", "~b.csv")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(Path("home").resolve()))
    assert main(["prepare", "~/a.csv", "~b.csv", "--value", "y", "--output", "~/both.csv"]) == 0
    assert set(io.read_written("home/both.csv")["id"]) == {"a", "~b"}


def test_files_may_lie_on_several_drives():
    one, other, far = map(PureWindowsPath, [r"C:\lab\wild\a", r"c:\LAB\mutant\a", r"D:\wild\a"])
    assert [x.as_posix() for x in files._below_common([one, other])] == ["wild/a", "mutant/a"]
    assert files._below_common([one, far]) == [one, far]


@pytest.mark.parametrize("name", ["NUL", "con.csv", "aux/a.csv", "10:30.csv", "a?.csv", "a./b.csv"])
def test_a_name_that_windows_reserves_is_refused(name, monkeypatch):
    monkeypatch.setattr(write, "WINDOWS", True)
    io.write_table(pd.DataFrame(), Path("..", Path.cwd().name, "control.1.csv"))
    with pytest.raises(InputError, match="Windows does not allow"):
        io.write_table(pd.DataFrame(), name)
    assert [path.name for path in Path().iterdir()] == ["control.1.csv"]


def test_a_file_that_is_held_open_is_refused_before_any_work(monkeypatch, capsys):
    def held(path, *_):
        raise PermissionError(13, "Permission denied", path)

    series("a.csv", "states.csv")
    monkeypatch.setattr(write, "WINDOWS", True)
    monkeypatch.setattr(Path, "open", held)
    assert main(["fit", "a.csv", "--value", "y", "--decode", "states.csv"]) == 1
    assert capsys.readouterr().err.startswith("Error: Cannot write states.csv: it is read-only, or")
