"""What counts as changed, damaged or ours."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from markovlab.core.errors import InputError
from markovlab.pipeline import cache, written
from markovlab.pipeline.lifecycle import KEPT
from markovlab.pipeline.sources import data_sources


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")


def write(name, text="ours"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def job(name, *outputs):
    written.note(write(f"results/logs/{name}.log"), {x: Path(x) for x in outputs})


def contents(folder="results"):
    files = [x for x in Path(folder).rglob("[!.]*") if x.is_file() and "written" not in x.parts]
    return {x.relative_to(folder).as_posix(): x.read_text() for x in files}


@pytest.mark.parametrize("name", ["data/a.csv", "elsewhere/b.csv", "sheet.csv"])
def test_inputs_are_known_by_their_content_alone(name, monkeypatch):
    write("data/a.csv", "x\n1\n"), write("elsewhere/b.csv", "x\n1\n")
    write("sheet.csv", "file,dose\ndata/a.csv,1\nelsewhere/b.csv,1\n")
    data = {"files": ["data"], "sheet": "sheet.csv"}
    before = data_sources(data, downloads=False)
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    os.utime(name, (0, 0))
    assert data_sources(data, downloads=False) == before
    write(name, Path(name).read_text().replace("1", "2"))
    os.utime(name, (0, 0))
    assert data_sources(data, downloads=False) != before


def test_a_missing_sheet_is_named():
    write("a.csv")
    with pytest.raises(InputError, match=r"no file sheet\.csv"):
        data_sources({"files": ["a.csv"], "sheet": "sheet.csv"}, downloads=False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: own,
        lambda own, other: b"",
        lambda own, other: own[:-3],
        lambda own, other: own.replace(b"0.25", b"0.75"),
        lambda own, other: b'{"p": 0.75}',
        lambda own, other: b"\xff" * len(own),
        lambda own, other: other,
    ],
)
def test_a_cache_entry_is_computed_again_if_and_only_if_it_is_damaged(damage):
    kept, calls = cache.Kept("m.test", cache.__file__, {}), []
    kept.get(["a"], [], lambda: {"p": 0.25})
    (path,) = kept.used
    kept.get(["b"], [], lambda: {"p": 0.5})
    (other,), sound = kept.used - {path}, path.read_bytes()
    path.write_bytes(damaged := damage(sound, other.read_bytes()))
    assert kept.get(["a"], [], lambda: calls.append(1) or {"p": 0.25}) == {"p": 0.25}
    assert len(calls) == (damaged != sound) and path.read_bytes() == sound


def test_a_removed_model_takes_only_our_files_with_it():
    for name in "tables/old.csv", "tables/old_edited.csv", "figures/old/1.png", "fits/old/a.json":
        write(f"results/{name}")
    outputs = "tables/old.csv", "tables/old_edited.csv", "figures/old", "fits/old"
    job("study/old.fit", *(f"results/{name}" for name in outputs))
    job("study/new.fit", str(write("results/tables/new.csv")))
    job("chains/old", str(write("results/tables/old_chains.csv")))
    write(KEPT / "old.fit" / f"{'0' * 32}.json"), write(f"results/fits/old/{written.TIMESTAMP}")
    mine = "tables/old_edited.csv", "figures/old/2.png", "tables/old_notes.csv"
    for name in mine:
        write(f"results/{name}", "mine")
    written.Manifest().drop_obsolete({"study"}, lambda path: "old" not in path)
    ours = (
        "tables/new.csv",
        "logs/study/new.fit.log",
        "tables/old_chains.csv",
        "logs/chains/old.log",
    )
    assert contents() == dict.fromkeys(mine, "mine") | dict.fromkeys(ours, "ours")
    assert not Path("results/fits/old").exists() and not (KEPT / "old.fit").exists()


def test_what_is_not_ours_is_set_aside_and_never_overwritten():
    table, folder = Path("results/tables/t.csv"), Path("results/figures/m")
    for round in "first", "second":
        write(table), write(folder / "ours.png"), write(folder / "edited.png")
        job("study/m", table.as_posix(), folder.as_posix())
        write(table, round), write(folder / "edited.png", round), write(folder / "own/a", "mine")
        manifest = written.Manifest()
        manifest.protect([table, folder])
        manifest.withdraw([table, folder])
        assert not table.exists() and not folder.exists()
        write(folder / written.TIMESTAMP)
        manifest.settle()
        assert contents(folder) == {"own/a": "mine"}
        shutil.rmtree(folder)
    assert contents(written.SET_ASIDE) == {
        "tables/t.csv": "first",
        "tables/t.2.csv": "second",
        "figures/m/edited.png": "first",
        "figures/m/edited.2.png": "second",
    }


def test_what_was_made_from_an_output_is_followed_to_the_end():
    for log, source, output in [("x/b", "a", "b"), ("y/c", "b", "c"), ("y/d", "other", "d")]:
        written.note(Path(log), {output: write(output)}, inputs=[source])
    assert written.Manifest().made_from([Path("a")]) == {Path("b"): "x", Path("c"): "y"}


def test_results_with_no_manifest_are_ours_if_written_while_their_job_ran():
    dates = {"m/ours": 15, "m/copied_in": 5, "m/edited": 25, "ours": 20, "edited": 21, "other": 15}
    for name, date in dates.items():
        os.utime(write(f"results/{name}"), (date, date))
    record = SimpleNamespace(log=["results/logs/study/m.log"], starttime=10, endtime=20)
    written.adopt({f"results/{name}": record for name in ("m", "ours", "edited")}.get)
    written.Manifest().drop_obsolete({"study"}, lambda _: False)
    assert set(contents()) == {"m/copied_in", "m/edited", "edited", "other"}
