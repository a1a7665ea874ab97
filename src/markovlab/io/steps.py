"""From positions to steps, speeds and turning angles."""

import numpy as np
import pandas as pd

from markovlab.core.errors import InputError, listing
from markovlab.io.clock import Prepared, align, count_by_animal
from markovlab.io.positions import read_positions
from markovlab.io.sources import is_tidy

_BLOCK = 2**16  # rows at a time, so that the intermediate arrays stay in the processor's cache


def to_steps(
    positions: pd.DataFrame,
    interval: float | str | None = None,
    *,
    scale: float = 1.0,
    tolerance: float = 0.2,
    max_gap: int = 100,
) -> Prepared:
    """Steps, speeds and turning angles between positions one `interval` apart.

    Each row is a position, with the step that leaves it and the turn made at it, in radians from
    the x axis toward the y axis. Nothing is interpolated: a step needs both of its ends, and an
    angle two steps of positive length. `interval` is in the unit of the times, or is a duration
    like "10min"; by default it is the rate of recording. Lengths are multiplied by `scale`, and
    are geodesic metres for longitude and latitude. With irregular times, a step may last the
    interval give or take the fraction `tolerance`. More than `max_gap` missing positions in a row
    start a new segment.
    """
    if not 0 < scale < np.inf:
        raise InputError(f"The option `scale` must be positive, not {scale}.")
    if not is_tidy(positions):
        positions = read_positions(positions)
    geographic = "longitude" in positions and "x" not in positions
    measured = ["longitude", "latitude"] if geographic else ["x", "y"]
    present = positions[measured].notna().all(axis=1).to_numpy()
    aligned = align(positions, measured, present, interval, tolerance, max_gap)

    x, y = (aligned.table[name].to_numpy() for name in measured)
    lost = np.isnan(x) | np.isnan(y)
    x, y = (np.where(lost, np.nan, axis) if lost.any() else axis for axis in (x, y))
    step, angle = np.full(len(x), np.nan), np.full(len(x), np.nan)
    for start in range(0, len(x) - 1, _BLOCK):
        low, high = max(start - 1, 0), min(start + _BLOCK, len(x) - 1)
        length, leaving, arriving = (_geodesic if geographic else _planar)(
            x[low : high + 1], y[low : high + 1]
        )
        length[np.isnan(aligned.elapsed[low:high])] = np.nan
        step[low:high] = length * scale
        turn = leaving[1:] - arriving[:-1]
        turn -= 2 * np.pi * np.ceil((turn - np.pi) / (2 * np.pi))  # into (-pi, pi]
        angle[low + 1 : high] = np.where((length[1:] > 0) & (length[:-1] > 0), turn, np.nan)

    if not geographic and scale != 1:
        x, y = x * scale, y * scale
    speed = np.divide(step, aligned.elapsed, out=aligned.elapsed)
    made = {"x": x, "y": y, "step": step, "speed": speed, "angle": angle}
    columns = {name: aligned.table[name] for name in ("id", "segment", "interval", "time")} | made
    columns |= {n: aligned.table[n] for n in aligned.table if n not in [*columns, *measured]}
    table = pd.DataFrame(columns, copy=False)
    units = {name: unit for name, unit in positions.attrs.items() if name in ("time", "length")}
    table.attrs = units if scale == 1 else {k: v for k, v in units.items() if k != "length"}
    report = aligned.report.rename(columns={"missing": "missing_positions"}).assign(
        positions=count_by_animal(table, ~lost),
        steps=count_by_animal(table, ~np.isnan(step)),
        zero_steps=count_by_animal(table, step == 0),
        angles=count_by_animal(table, ~np.isnan(angle)),
    )
    if len(idle := report["id"][report["steps"] == 0]):
        aligned.notes.append(f"No two positions lie one interval apart for {listing(idle)}.")
    return Prepared(table, report, tuple(aligned.notes))


def _planar(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each step's length, and its heading on leaving and on arriving."""
    dx, dy = np.diff(x), np.diff(y)
    heading = np.arctan2(dy, dx)
    return np.sqrt(dx * dx + dy * dy), heading, heading


def _geodesic(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same on the WGS 84 ellipsoid, where the heading changes along a straight path."""
    from pyproj import Geod

    forward, back, length = Geod(ellps="WGS84").inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    # Azimuths run clockwise; the sign makes a left turn positive, as it is on a map.
    return length, -np.radians(forward), -np.radians(back + 180)
