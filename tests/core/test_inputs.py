import numpy as np
import pandas as pd
import pytest

import markovlab as ml
from markovlab.core.inputs import as_data

A, B = [1.0, np.nan, 3.0], [4.0, 5.0]


@pytest.mark.parametrize(
    "source",
    [
        [A, B],
        ([1, None, 3], np.array(B)[:, None]),
        [np.ma.masked_invalid(A), pd.Series(B)],
        {"a": A, "b": pd.DataFrame({"y": B})},
        pd.DataFrame({"id": list("aaabb"), "y": A + B}),
        pd.DataFrame({"id": list("ababa"), "y": [1, 4, None, 5, 3], "time": [0, 0, 1, 1, 2]}),
        pd.DataFrame({"id": pd.Categorical(list("aaabb"), list("cba")), "value": A + B, "x": 0}),
        pd.DataFrame({"ID": list("aaabb"), "y": A + B}),
        pd.DataFrame({"id": list("aaabb"), "y": A + B}).set_index("id"),
        pd.Series(
            A + B, pd.MultiIndex.from_arrays([list("aaabb"), range(5)], names=["Id", "time"])
        ),
        pd.DataFrame(
            {"id": list("aaabb"), "y": A + B, "time": [0, None, 2, 0, 1]}
        ).convert_dtypes(),
        [pd.Categorical(A), pd.Categorical([4, 5])],
    ],
)
def test_every_form_gives_the_same_data(source):
    data = as_data(source)
    np.testing.assert_array_equal(data.columns["value"].astype(float), A + B)
    assert data.first_row.tolist() == [0, 3, 5]


def test_an_id_that_never_repeats_numbers_the_rows():
    assert as_data(pd.Series(A).rename_axis("ID")).individuals == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"interval": pd.Timedelta("2s")},
        {"interval": 2, "time": [0, 1, 9]},
        {"time": pd.date_range("2020", periods=3, freq="2s", tz="UTC")},
        {"time": [0, 2, 100], "segment": [0, 0, 1]},
    ],
)
def test_the_interval_is_as_stated_or_as_the_times_show(columns):
    assert as_data(pd.DataFrame({"y": A} | columns)).interval == 2


def test_time_as_a_covariate_may_start_again():
    assert as_data(pd.DataFrame({"y": A, "time": [22, 23, 0]}), ["y", "time"]).rows == 3


def test_segments_split_an_individual():
    data = as_data(pd.DataFrame({"id": list("aaab"), "segment": [0, 0, 1, 1], "y": range(4)}))
    assert (data.bounds.tolist(), data.first_segment.tolist()) == ([0, 2, 3, 4], [0, 2, 3])
    assert data.take(np.array([1, 0])).columns["value"].tolist() == [3, 0, 1, 2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "empty"),
        ({}, "empty"),
        ([A, []], "Individual 1: .*empty"),
        (3.0, "series of values"),
        ([1.0, A], "mix single values"),
        (np.zeros((5, 2)), r"shape \(5, 2\)"),
        (pd.DataFrame({"x": A, "y": A}), "2 columns that could hold"),
        (pd.DataFrame({"id": ["a", None, "a"], "y": A}), "'id' is empty in row 1"),
        (pd.DataFrame({"time": [0, 2, 1], "y": A}), "Time does not increase at row 2"),
        (pd.DataFrame({"interval": [1, 1, 2], "y": A}), "different intervals"),
        (pd.DataFrame({"block": [1, 1, 2], "y": A}), "one block"),
        ([pd.DataFrame({"id": "a", "y": A})] * 2, "more than one series"),
        ([pd.DataFrame({"block": 1, "y": A}), B], "every individual has a `block`"),
        (pd.DataFrame({"time": [0, 1, 2, 5], "y": 1}), "Time jumps at row 3"),
        ([pd.DataFrame({"time": [0, k], "y": B}) for k in (1, 2)], "different intervals"),
        (pd.DataFrame({"interval": "1s", "y": A}), "numbers or durations"),
        (pd.DataFrame([B], columns=["value", "value"]), "more than one column"),
        (pd.DataFrame({"id": list("aab"), "y": A}).groupby("id"), "not DataFrameGroupBy"),
        ((x for x in A), "not generator"),
        (pd.Series([A, B]), "whole series"),
        (pd.to_timedelta(B, unit="s"), "real numbers"),
    ],
)
def test_unusable_data_get_their_cause(source, message):
    with pytest.raises(ml.InputError, match=message):
        as_data(source)
