"""From positions to steps, speeds and turning angles."""

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing
from markovlab.tracks.clock import Prepared, align, seconds

_BLOCK = 2**13  # rows at a time, so that the intermediate arrays stay in the processor's cache


def steps_between(
    positions: pd.DataFrame,
    interval: float | str | None,
    scale: float,
    tolerance: float,
    max_gap: int,
) -> Prepared:
    """What `to_steps` returns, for a table in the form that `read_positions` gives."""
    if not 0 < scale < np.inf:
        raise InputError(f"The option `scale` must be positive, not {scale}.")
    if positions.empty:
        raise InputError("The table of positions has no rows.")
    geographic = "longitude" in positions and "x" not in positions
    measured = ["longitude", "latitude"] if geographic else ["x", "y"]
    lost = np.isnan(positions[measured[0]].to_numpy()) | np.isnan(positions[measured[1]].to_numpy())
    aligned = align(positions, measured, ~lost, interval, tolerance, max_gap)
    rows = aligned.table

    x, y = (rows[name] for name in measured)
    if (x.isna() != y.isna()).any():
        x, y = x.where(y.notna()), y.where(x.notna())
    step, angle = _measure(x.to_numpy(), y.to_numpy(), aligned.ends, geographic)
    units = {name: unit for name, unit in positions.attrs.items() if name in ("time", "length")}
    if scale != 1:
        step *= scale
        x, y = (x, y) if geographic else (x * scale, y * scale)
        units.pop("length", None)
    speed = step / rows["interval"].iloc[0]
    for recording in aligned.irregular:
        elapsed = np.diff(seconds(rows["time"].to_numpy()[recording]), append=np.nan)
        speed[recording] = step[recording] / elapsed

    made = {"x": x, "y": y, "step": step, "speed": speed, "angle": angle}
    if clash := [name for name in made if name in rows and name not in measured]:
        raise InputError(f"Rename the column {clash[0]!r}: the steps have one of that name.")
    columns = {name: rows[name] for name in ("id", "segment", "interval", "time")} | made
    columns |= {name: rows[name] for name in rows if name not in [*columns, *measured]}
    table = pd.DataFrame(columns, copy=False)
    table.attrs = units | ({"geographic": True} if geographic else {})
    report = aligned.report.rename(columns={"missing": "missing_positions"}).assign(
        positions=aligned.count(x.notna().to_numpy()),
        steps=aligned.count(step >= 0),
        zero_steps=aligned.count(step == 0),
        angles=aligned.count(np.isfinite(angle)),
    )
    if len(idle := report["id"][report["steps"] == 0]):
        aligned.notes.append(f"No two positions lie one interval apart for {listing(idle)}.")
    return Prepared(table, report, tuple(aligned.notes))


def _measure(
    x: np.ndarray, y: np.ndarray, ends: np.ndarray, geographic: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The step from each position and the turn at it. No step leaves the rows `ends`."""
    step, angle = np.empty(len(x)), np.empty(len(x))
    for start in range(0, len(x) - 1, _BLOCK):
        low, high = max(start - 1, 0), min(start + _BLOCK, len(x) - 1)
        block = slice(low, high + 1)
        length, turn = (_geodesic if geographic else _planar)(x[block], y[block])
        turn[(length[1:] == 0) | (length[:-1] == 0)] = np.nan
        step[low:high], angle[low + 1 : high] = length, turn
    step[ends] = angle[ends] = angle[(ends + 1) % len(x)] = np.nan
    return step, angle


def _planar(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The length of each step, and the turn in (-pi, pi] from each to the next."""
    dx, dy = x[1:] - x[:-1], y[1:] - y[:-1]
    # Adding zero turns -0 into 0, so that an exact reversal is always pi.
    cross = dx[:-1] * dy[1:] - dy[:-1] * dx[1:] + 0.0
    dot = dx[:-1] * dx[1:] + dy[:-1] * dy[1:] + 0.0
    with np.errstate(divide="ignore", invalid="ignore"):  # twice as fast as arctan2
        turn = np.arctan(cross / dot) + np.copysign(np.pi, cross) * (dot < 0)
    return np.sqrt(dx * dx + dy * dy), turn


def _geodesic(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same on the WGS 84 ellipsoid, where the heading changes along a straight path."""
    from pyproj import Geod

    leaving, back, length = Geod(ellps="WGS84").inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    # Azimuths run clockwise, and a left turn is to be positive, as it is on a map.
    return length, np.radians(180 - (leaving[1:] - back[:-1]) % 360)
