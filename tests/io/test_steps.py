import cmath
import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from markovlab import io
from markovlab.core.errors import InputError

nan, pi = np.nan, np.pi


def steps(interval=None, **columns):
    return io.to_steps(pd.DataFrame(columns), interval)


def walk(n, seed=0):
    x, y = np.random.default_rng(seed).normal(size=(2, n)).cumsum(axis=1)
    return pd.DataFrame({"time": np.arange(n, dtype=float), "x": x, "y": y})


def test_a_left_turn_is_positive_and_a_reversal_is_pi():
    table = steps(time=[0, 2, 4, 6, 8], x=[0, 3, 3, 4, 3], y=[0, 0, 4, 4, 4]).table
    assert_allclose(table["step"], [3, 4, 1, 1, nan])
    assert_allclose(table["speed"], [1.5, 2, 0.5, 0.5, nan])
    assert_allclose(table["angle"], [nan, pi / 2, -pi / 2, pi, nan])
    assert (table["interval"] == 2).all()


def test_every_turn_on_a_pixel_grid():
    moves = [complex(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]
    path = np.cumsum([0, *itertools.chain(*itertools.product(moves, moves))])
    turns = np.round(np.diff(np.angle(np.diff(path))) / (pi / 4))
    expected = (4 - (4 - turns) % 8) * pi / 4
    assert_allclose(steps(x=path.real, y=path.imag).table["angle"][1:-1], expected)


@pytest.mark.parametrize("seed", range(6))
def test_damaged_shuffled_tracks_agree_with_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    stride, tracks = 1 + seed % 3, {}
    for name in "abc":
        track = walk(9000 if seed == 0 else 300, rng).assign(id=name)
        track.loc[rng.random(len(track)) < 0.05, "x"] = nan
        tracks[name] = track[rng.random(len(track)) < 0.9]
    rows = pd.concat([*tracks.values(), tracks["b"].head(7)]).sample(frac=1, random_state=seed)
    result = io.to_steps(rows, stride)

    assert result.report.set_index("id")["duplicates"].to_dict() == {"a": 0, "b": 7, "c": 0}
    for name, got in result.table.groupby("id"):
        at = {row.time: complex(row.x, row.y) for row in tracks[name].itertuples()}
        assert got["time"].iloc[0] == min(at)
        assert_allclose(np.diff(got["time"]), stride)
        moves = np.array([at.get(t + stride, nan) - at.get(t, nan) for t in got["time"]])
        turns = [cmath.phase(b * a.conjugate()) for a, b in itertools.pairwise(moves)]
        assert_allclose(got["step"], abs(moves))
        assert_allclose(got["angle"], [nan, *turns], atol=1e-9)


def test_a_repeated_position_has_step_zero_and_no_angles_beside_it():
    result = steps(x=[0, 1, 1, 2, 3], y=[0, 0, 0, 0, 0])
    assert_allclose(result.table["step"], [1, 0, 1, 1, nan])
    assert_allclose(result.table["angle"], [nan, nan, nan, 0, nan])
    assert result.report.loc[0, ["steps", "zero_steps", "angles"]].tolist() == [4, 1, 1]


def test_lost_frames_give_the_same_table_whether_absent_or_empty():
    track = walk(60)
    lost = track.index.isin([8, 9, 30])
    absent = io.to_steps(track[~lost], 2)
    empty = io.to_steps(track.assign(x=track["x"].mask(lost)), 2)
    pd.testing.assert_frame_equal(absent.table, empty.table)
    assert absent.table["step"].isna().to_numpy().nonzero()[0].tolist() == [3, 4, 14, 15, 29]
    assert (absent.report.loc[0, "gaps"], empty.report.loc[0, "missing_positions"]) == (2, 3)


def test_a_gap_of_a_year_starts_a_segment_and_takes_no_memory():
    track = walk(20)
    track["time"] = track["time"] / 25 + np.repeat([0, 365 * 86400], 10)
    tracemalloc.start()
    table = io.to_steps(track).table
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert table["segment"].tolist() == [1] * 10 + [2] * 10
    assert table["step"].isna().tolist() == ([False] * 9 + [True]) * 2
    assert table["angle"].notna().sum() == 16


def test_conflicting_rows_are_named():
    with pytest.raises(InputError, match=r"'m7' has rows with the same time but different x, at 1"):
        steps(id=["m7"] * 3, time=[0, 1, 1], x=[0, 1, 2], y=[0, 0, 0])


def test_a_row_without_a_position_yields_to_one_with():
    result = steps(time=[0, 1, 1, 2], x=[0, nan, 1, 2], y=[0, nan, 0, 0])
    assert_allclose(result.table["step"], [1, 1, nan])


def test_geodesic_steps_cross_the_date_line():
    table = steps(lon=[179, -180, -179, -179], lat=[0, 0, 0, 1]).table
    # A degree of the equator, and of the meridian from it, on the WGS 84 ellipsoid.
    assert_allclose(table["step"], [111319.491, 111319.491, 110574.389, nan], rtol=1e-8)
    assert_allclose(table["angle"], [nan, 0, pi / 2, nan], atol=1e-9)


def test_a_straight_path_over_the_pole_does_not_turn():
    assert_allclose(steps(lon=[10, 10, -170], lat=[80, 85, 85]).table["angle"][1], 0, atol=1e-9)


def test_degrees_out_of_range_are_named():
    with pytest.raises(InputError, match=r"row 2, column 'lat'.*not a latitude"):
        steps(lon=[1, 2], lat=[0, 120])


def test_different_rates_need_one_interval():
    slow, fast = walk(50).assign(id="slow"), walk(100).assign(id="fast")
    both = pd.concat([slow, fast.assign(time=fast["time"] / 2)])
    with pytest.raises(InputError, match=r"different rates.*`interval`.*fast 0.5, slow 1"):
        io.to_steps(both)
    assert io.to_steps(both, 1).report["steps"].tolist() == [49, 49]
    with pytest.raises(InputError, match=r"'slow' has a row every 1.*such as 1 or 2"):
        io.to_steps(both, 1.5)


@pytest.mark.parametrize(("fps", "digits"), [(30, 2), (29.97, 3), (28, 3), (14.985, 3)])
def test_rounded_time_stamps_lose_no_frame(fps, digits):
    track = walk(3000)
    timed = track.assign(time=(track["time"] / fps).round(digits))
    assert_allclose(io.to_steps(timed).table["interval"], 1 / fps, rtol=1e-4)
    assert_allclose(io.to_steps(timed, 1).table["x"], track["x"][:: round(fps)])


def test_irregular_fixes_are_chained_within_the_tolerance():
    minutes = np.array([0, 2, 11, 20.5, 35, 44.5, 47])
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(minutes, unit="min")
    with pytest.raises(InputError, match="irregular"):
        steps(time=time, x=minutes, y=0 * minutes)
    result = steps("10min", time=time, x=minutes, y=0 * minutes)
    assert_allclose(result.table["step"], [11, 9.5, nan, nan, 9.5, nan])
    assert_allclose(result.table["speed"].dropna(), 1 / 60)
    assert result.report.loc[0, "unused"] == 2


def test_covariates_and_labels_are_carried_through_gaps():
    track = walk(6).assign(light=[1, 2, nan, 4, 5, 6], group="wt").drop(index=4)
    table = io.to_steps(io.read_positions(track, covariates=["light"], labels=["group"])).table
    assert table["light"].tolist() == [1, 2, 2, 4, 4, 6]
    assert table["group"].tolist() == ["wt"] * 6


def test_scale_converts_lengths_and_leaves_the_input_alone():
    positions = io.read_positions(walk(5))
    before = positions.copy()
    plain, scaled = io.to_steps(positions).table, io.to_steps(positions, scale=0.1).table
    assert_allclose(scaled[["x", "step", "speed"]], plain[["x", "step", "speed"]] / 10)
    pd.testing.assert_frame_equal(positions, before)


def test_positions_may_be_filtered_before_they_become_steps():
    positions = io.read_positions(pd.concat([walk(5).assign(id=name) for name in "abc"]))
    report = io.to_steps(positions[positions["id"] != "b"]).report
    assert report[["id", "steps"]].to_numpy().tolist() == [["a", 4], ["c", 4]]
    with pytest.raises(InputError, match="no rows"):
        io.to_steps(positions[:0])


def test_an_animal_with_one_position_is_reported_not_fatal():
    result = steps(id=["a", "b", "b"], x=[0, 0, 1], y=[0, 0, 0])
    assert result.report["steps"].tolist() == [0, 1]
    assert "one interval apart for a." in result.notes[-1]


@pytest.mark.parametrize("interval", [0, -1, "soon", nan, "10min"])
def test_bad_intervals_are_refused(interval):
    with pytest.raises(InputError, match="interval"):
        steps(interval, x=[0, 1], y=[0, 1])
