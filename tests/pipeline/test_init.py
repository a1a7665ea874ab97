"""`markovlab init --larvae`, on a small wheel that stands in for the real one."""

import hashlib
import zipfile
from pathlib import Path

import pytest

from markovlab.cli import main
from markovlab.pipeline import example, launch
from markovlab.pipeline.config import load
from markovlab.pipeline.studies import larva_source

WHEEL = "larvaworld-2.5.1-py3-none-any.whl"


@pytest.fixture(autouse=True)
def wheel_and_no_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "nowhere"))
    source = larva_source()
    with zipfile.ZipFile(WHEEL, "w") as archive:
        for dish, numbers in source["tracks"].items():
            for number in numbers:
                archive.writestr(f"{source['folder']}/{dish}/{number}.csv", f"{dish} {number}")
    monkeypatch.setitem(source, "sha256", hashlib.sha256(Path(WHEEL).read_bytes()).hexdigest())


def init(*options):
    return main(["init", "new/study", *options])


def test_the_larvae_come_with_their_sheet_credit_and_config():
    assert init("--larvae", "--wheel", WHEEL) == 0
    folder = Path("new/study")
    assert len(list(folder.glob("tracks/*/*.csv"))) == 38
    assert (folder / "tracks/dish02/10.csv").read_text() == "dish02 10"
    assert "\ndish02/10,dish02\n" in (folder / "samples.csv").read_text()
    assert "Thoener and Schleyer" in (folder / "CREDIT.txt").read_text()
    study = load(folder / "config.yaml")["study"]
    assert (study["data"]["files"], study["data"]["sheet"]) == (["tracks"], "samples.csv")
    assert study["groups"]["by"] == "dish" and not study["simulated"]
    text = (folder / "config.yaml").read_text().lower()
    assert "# edit" in text and "simulated" not in text and "mutant" not in text


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--larvae"], 1, f"then copy it here, and add --wheel {WHEEL}"),
        (["--larvae", "--wheel", __file__], 1, "test_init.py has the SHA-256"),
        (["--larvae", "--paper"], 2, "not both"),
        (["--wheel", WHEEL], 2, "needs --larvae"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(options, code, words, capsys):
    assert init(*options) == code
    assert words in capsys.readouterr().err
    assert not Path("new").exists()


@pytest.mark.parametrize("mine", ["config.yaml", "tracks/fly.csv"])
def test_a_folder_in_use_is_refused_before_the_download(mine, monkeypatch, capsys):
    (path := Path("new/study", mine)).parent.mkdir(parents=True)
    path.write_text("mine")
    monkeypatch.setattr(example.download, "fetch", lambda *_: pytest.fail("downloaded"))
    assert init("--larvae") == 1
    assert "Nothing was written" in capsys.readouterr().err


def test_a_failed_write_leaves_only_what_was_there(capsys):
    (obstacle := Path("new/study/profiles")).parent.mkdir(parents=True)
    obstacle.write_text("a file where the last folder should go")
    assert init("--larvae", "--wheel", WHEEL) == 1
    assert "Cannot write" in capsys.readouterr().err
    assert list(obstacle.parent.iterdir()) == [obstacle]


def test_an_interrupt_leaves_nothing(monkeypatch):
    opened = Path.open

    def interrupted(path, *arguments, **options):
        if path.name == "10.csv":
            raise KeyboardInterrupt
        return opened(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", interrupted)
    with pytest.raises(KeyboardInterrupt):
        launch.init(Path("new/study"), larvae=True, wheel=Path(WHEEL))
    assert not Path("new").exists()
