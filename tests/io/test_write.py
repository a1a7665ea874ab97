import csv
import re

import numpy as np
import pandas as pd
import pytest

from markovlab import io
from markovlab.core.errors import InputError

LABELS = ["=1+1", "+/+", "-/-", "@x", " =A1", "\tx", "'quoted", "<b>", "007", "NA", 'a,"b"\nc']


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
def test_tables_come_back_exactly(tmp_path, name):
    numbers = -np.random.default_rng(0).random(len(LABELS))
    table = pd.DataFrame({"id": LABELS, "=v": np.where(numbers > -0.1, np.nan, numbers)})
    io.write_table(table, tmp_path / name)
    pd.testing.assert_frame_equal(io.read_written(tmp_path / name), table, check_exact=True)


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_no_cell_is_a_formula_and_numbers_stay_numbers(tmp_path, dtype):
    io.write_table(pd.DataFrame({"=id": pd.Series(LABELS, dtype=dtype), "v": -1}), tmp_path / "t")
    with (tmp_path / "t").open(newline="") as file:
        rows = list(csv.reader(file))
    assert not any(label.lstrip().startswith(tuple("=+-@")) for label, _ in rows)
    assert {number for _, number in rows[1:]} == {"-1"}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), io.atomic(tmp_path / "t.csv") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(InputError, match="Cannot write"):
        io.write_table(pd.DataFrame(), tmp_path / "t.csv" / "below.csv")


def test_file_names_are_safe_and_distinct_even_without_letter_case():
    ids = [*LABELS, "a/b", "a_b", "A_b", "..", "", "nul", "é", "e", "幼虫", "x" * 300, "x" * 301]
    names = [io.safe_name(id) for id in ids]
    assert len({name.lower() for name in names}) == len(ids)
    assert all(re.fullmatch(r"[A-Za-z0-9][\w-]{0,79}", name) and name != "nul" for name in names)
    assert io.safe_name("007") == "007"


@pytest.mark.parametrize("cells", [[], [None], [None, "007"]])
def test_a_text_column_is_text_however_empty(tmp_path, cells):
    io.write_table(pd.DataFrame({"id": cells, "n": range(len(cells))}), tmp_path / "t.csv")
    assert io.read_written(tmp_path / "t.csv")["id"].dtype == "str"
