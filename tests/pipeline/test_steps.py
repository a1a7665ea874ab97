"""Steps called directly, without Snakemake."""

import hashlib
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from markovlab.core.errors import InputError
from markovlab.papers.designs import LARVA
from markovlab.pipeline import ROOT, launch
from markovlab.pipeline.cells import chunks, size_cells
from markovlab.pipeline.config import load
from markovlab.pipeline.steps import __main__ as runner
from markovlab.pipeline.steps import report
from markovlab.pipeline.steps.larvae import download
from markovlab.pipeline.steps.larvae import tables as larva_tables
from markovlab.pipeline.steps.sizes import simulate
from markovlab.pipeline.steps.sizes import table as size_table


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_step_that_fails_leaves_no_output(monkeypatch):
    def half(first, second):
        first.write_text("complete")
        raise InputError("no second")

    monkeypatch.setitem(sys.modules, "markovlab.pipeline.steps.half", SimpleNamespace(run=half))
    with pytest.raises(InputError):
        runner.run("half", {}, {"first": "a.csv", "second": "b.csv"}, {})
    assert not Path("a.csv").exists()


def test_a_misspelt_parameter_of_a_notebook_is_an_error():
    with pytest.raises(TypeError, match="sizez"):
        report.run(Path("page.html"), ["simulations"], sizez="table.csv")


def source():
    with zipfile.ZipFile("tracks.whl", "w") as archive:
        archive.writestr("inside/dish01/7.csv", "1,2")
    digest = hashlib.sha256(Path("tracks.whl").read_bytes()).hexdigest()
    Path("dish01").mkdir()
    return {"requirement": "larvaworld==2.5.1", "sha256": digest, "folder": "inside"}


def test_a_file_supplied_by_hand_is_used_only_if_its_checksum_is_right():
    known, track = source(), Path("dish01/7.csv")
    with pytest.raises(InputError, match="SHA-256"):
        download.run([track], Path("sheet.csv"), known | {"sha256": "0" * 64}, "tracks.whl")
    assert not track.exists()
    download.run([track], Path("sheet.csv"), known, "tracks.whl")
    assert track.read_text() == "1,2"
    assert Path("sheet.csv").read_text() == "id,dish\ndish01/7,dish01\n"


def test_with_no_network_the_download_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(InputError, match=r"(?s)pip download.*copy absent.whl into"):
        download.run([], Path("sheet.csv"), source(), "absent.whl")


def cells(**changes):
    return size_cells(load(ROOT / "config" / "config.yaml")["simulations"] | changes)


def test_the_table_of_sizes_counts_what_was_simulated():
    cell = cells(replicates=1000)[0]
    statistics = 1.2 * stats.chi2.rvs(4, size=1000, random_state=0)
    statistics[:10] = np.nan
    for k, half in enumerate(np.split(statistics, 2)):
        p = stats.chi2.sf(half, 4)
        row = {"cell": cell["name"], "df": 4, "statistics": half, "pvalues": p, "chi2_pvalues": p}
        row |= {"repaired": 3, "boundary": 1, "failed": np.isnan(half).sum()}
        pd.DataFrame([row]).to_parquet(f"{k}.parquet")
    size_table.run([Path("0.parquet"), Path("1.parquet")], Path("size.csv"), Path("pp.csv"), [cell])

    size, curve = pd.read_csv("size.csv").iloc[0], pd.read_csv("pp.csv")
    expected = stats.binomtest(int((statistics > 9.487729).sum()), 990)
    assert size.size_05 == pytest.approx(expected.statistic)
    assert (size.size_05_lower, size.size_05_upper) == pytest.approx(
        expected.proportion_ci(), abs=1e-6
    )
    assert (size.repaired, size.boundary, size.failed) == (6, 2, 10)
    below = stats.ecdf(statistics[10:]).cdf.evaluate(stats.chi2.ppf(curve.nominal, 4))
    np.testing.assert_allclose(curve.empirical, below)


def test_a_cell_does_not_depend_on_the_others_and_its_chunks_differ():
    def statistics(lengths, job):
        listed = chunks(
            cells(replicates=20, n=lengths, hypotheses=["hom"], transitions=[[0.4, 0.2]]), 10
        )
        simulate.run(Path("out.parquet"), listed[job], calibrated=False, seed=1)
        return pd.read_parquet("out.parquet").statistics.iloc[-1]

    alone = statistics([100], "normal_0_2.0")
    np.testing.assert_array_equal(statistics([50, 100], "normal_0_2.0"), alone)
    assert not set(statistics([100], "normal_0_2.1")) & set(alone)


def test_supplied_angles_give_the_two_tables():
    truth = LARVA.at(transitions=[[0.7, 0.3], [0.2, 0.8]], mean=0, concentration=[1.5, 40])
    series = {
        "007": truth.simulate(180, rng=0),
        "NA": truth.simulate(180, rng=1),
        "still": [0.0] * 9,
    }
    rows = [pd.DataFrame({"ID": id, "Angle": np.degrees(y)}) for id, y in series.items()]
    pd.concat(rows).to_csv("angles.csv", index=False)
    larva_tables.run(
        Path("angles.csv"), Path("one.csv"), Path("two.csv"),
        supplied=True, degrees=True, individuals="all", seed=0, calibration="chi2",
    )  # fmt: skip
    one, two = (
        pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("one.csv", "two.csv")
    )
    assert list(one.larva) == list(series)
    assert float(one.loglik[0]) == pytest.approx(LARVA.fit(series["007"]).loglik, abs=1e-4)
    assert "constant" in one.note[2]
    assert two[["larva_a", "larva_b", "df"]].to_numpy().tolist() == [
        ["007", "NA", "5"],
        ["007", "NA", "2"],
    ]


@pytest.mark.parametrize(
    "taken", ["config.yaml", "config/config.yaml", "simulated_tracks/mutant_6.csv"]
)
def test_init_never_overwrites(taken):
    mine = Path("study", taken)
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="Nothing was written"):
        launch.init(Path("study"))
    assert [path for path in Path("study").rglob("*") if path.is_file()] == [mine]
    assert mine.read_text() == "mine"


def test_run_refuses_a_folder_with_no_config():
    with pytest.raises(InputError, match="markovlab init"):
        launch.run(Path())
