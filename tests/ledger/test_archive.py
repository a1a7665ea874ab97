import json
import subprocess
import zipfile

import pytest
import yaml

from markovlab.core.errors import InputError
from markovlab.pipeline.archive import code_hash, restore_study, source_of, verify, write_archive

CONFIG = {"version": 1, "seed": 7, "study": {"title": "Élan: <b>"}}
TABLE = (
    "id,n,loglik,mean,size_05,repaired,note\n"
    "007,5000,-56274.978,12.5,0.051,40,rejects 5.1% in 12 cells\n"
    "NA,5000,,0.00002,0.049,0,\n"
)


@pytest.fixture
def results(tmp_path):
    folder = tmp_path / "a run é" / "results"
    for name, text in {
        "tables/t.csv": TABLE,
        "figures/f é.png": "png",
        "reports/r.html": "r",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def archive(results, tmp_path):
    files = [path for path in results.rglob("*") if path.is_file()]
    write_archive(tmp_path / "run.zip", results, files, CONFIG, {"commit": "abc123"})
    return tmp_path / "run.zip"


def rewrite(archive, change):
    with zipfile.ZipFile(archive) as old:
        members = {name: old.read(name) for name in old.namelist()}
    change(members)
    with zipfile.ZipFile(archive, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)


def test_an_archive_records_its_run(archive, results, tmp_path):
    checked = verify(archive)
    assert checked.ok and set(checked.files.status) == {"intact"} and len(checked.files) == 3
    manifest = checked.manifest
    assert (manifest["version"], manifest["seed"], manifest["source"]["commit"]) == (1, 7, "abc123")
    assert {"numpy", "numba", "snakemake"} <= set(manifest["packages"])
    assert "abc123" in str(checked)
    assert set(verify(archive, results.parent).files.status) == {"identical"}
    restore_study(archive, tmp_path / "again")
    assert yaml.safe_load((tmp_path / "again/config.yaml").read_bytes()) == CONFIG
    with pytest.raises(InputError, match="overwritten"):
        restore_study(archive, tmp_path / "again")


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda m: m.update({"results/tables/t.csv": b"x"}), "t.csv does not match"),
        (lambda m: m.update({"config.yaml": b"seed: 8"}), "config.yaml does not match"),
        (lambda m: m.update({"manifest.json": m["manifest.json"] + b" "}), "json does not match"),
        (lambda m: m.update({"manifest.json": b"[]"}), "manifest.json cannot be read"),
        (lambda m: m.update({"results/new.csv": b"x"}), "new.csv was added"),
        (lambda m: m.update({"SHA256SUMS": b""}), "missing or incomplete"),
        (lambda m: m.pop("results/reports/r.html"), "r.html is missing"),
        (lambda m: m.pop("SHA256SUMS"), "SHA256SUMS is missing"),
        (lambda m: m.pop("manifest.json"), "manifest.json is missing"),
        (lambda m: m.clear(), "not a markovlab archive"),
        (
            lambda m: m.update(
                {"manifest.json": json.dumps(json.loads(m["manifest.json"]) | {"version": 2})}
            ),
            "newer markovlab",
        ),
    ],
)
def test_a_changed_archive_is_named(archive, change, message):
    rewrite(archive, change)
    with pytest.raises(InputError, match=message):
        verify(archive)


def test_no_flipped_bit_or_lost_tail_passes_with_other_contents(archive):
    def contents():
        with zipfile.ZipFile(archive) as opened:
            return {name: opened.read(name) for name in opened.namelist()}

    whole, expected, caught = archive.read_bytes(), contents(), 0
    for place in range(0, len(whole), 11):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for damaged in flipped, whole[:place]:
            archive.write_bytes(damaged)
            try:
                verify(archive)
            except InputError:
                caught += 1
            else:
                assert contents() == expected  # only a date or the like was hit
    assert caught > len(whole) / 11 * 1.8


@pytest.mark.parametrize(
    "old, new, agrees",
    [
        ("-56274.978", "-56274.979", True),
        ("-56274.978", "-56275.1", False),
        ("12.5", "12.505", True),
        ("12.5", "12.6", False),
        ("0.00002", "1e-05", True),
        ("0.00002", "", False),
        ("0.051", "0.052", True),
        ("0.051", "0.055", False),
        (",40,", ",43,", True),
        (",40,", ",50,", False),
        ("5000", "5001", False),
        ("007", "7", False),
        ("NA", "", False),
        ("5.1%", "5.2%", True),
        ("5.1%", "5.4%", False),
        ("12 cells", "13 cells", False),
        ("rejects", "accepts", False),
        ("mean", "sd", False),
        ("NA,5000,,0.00002,0.049,0,\n", "", False),
        (TABLE, "", False),
    ],
)
def test_another_run_must_agree_within_the_tolerances(archive, results, old, new, agrees):
    (results / "tables/t.csv").write_text(TABLE.replace(old, new))
    (results / "figures/f é.png").write_text("drawn by another version")
    checked = verify(archive, results)
    assert checked.ok == agrees
    assert ("t.csv" in str(checked)) != agrees


def test_a_missing_result_or_file_is_named(archive, results, tmp_path):
    (results / "reports/r.html").unlink()
    checked = verify(archive, results)
    assert not checked.ok and "r.html" in str(checked)
    with pytest.raises(InputError, match="no results folder"):
        verify(archive, tmp_path / "nowhere")
    with pytest.raises(InputError, match="Cannot read"):
        verify(tmp_path / "nowhere.zip")


@pytest.mark.parametrize("same_code", [True, False])
def test_only_other_code_excuses_a_rerun_that_differs(results, tmp_path, same_code):
    table, source = results / "tables/t.csv", {"code": code_hash() if same_code else "0" * 16}
    write_archive(tmp_path / "run.zip", results, [table], CONFIG, source)
    table.write_text(TABLE.replace("12.5", "13"))
    checked = verify(tmp_path / "run.zip", results, rerun=True)
    assert not checked.ok
    assert ("Another release" in str(checked)) != same_code


def test_the_commit_and_uncommitted_changes_are_found(tmp_path):
    def git(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        run = subprocess.run(
            ["git", *who, *arguments], cwd=tmp_path, check=True, capture_output=True
        )
        return run.stdout.decode().strip()

    (tmp_path / "file").write_text("one")
    git("init"), git("add", "file"), git("commit", "-m", "Add")
    assert source_of(tmp_path) == {"commit": git("rev-parse", "HEAD"), "modified": False}
    (tmp_path / "file").write_text("two")
    assert source_of(tmp_path)["modified"]
