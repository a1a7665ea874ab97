"""Maxima that are not interior: a state shrunk onto a few values, or an estimate on a boundary.

`count` (batch,) is the number of observations behind each member.
"""

import numpy as np

from markovlab.core.links import wrap
from markovlab.core.thresholds import BOUNDARY_INFORMATION, FEWEST_IN_NARROW_STATE, NARROW
from markovlab.hmm.emissions.stream import Stream
from markovlab.hmm.families.base import Values
from markovlab.hmm.families.circular import Circular
from markovlab.hmm.layout import HMMLayout


def degenerate_states(layout: HMMLayout, theta: np.ndarray, count: np.ndarray) -> np.ndarray:
    """(streams, states, batch): states shrunk onto tied values, or onto a few close ones."""
    emissions, values = layout.emissions, None
    collapsed, narrow = np.zeros((2, len(emissions.streams), layout.states, len(theta)), dtype=bool)
    for row, (s, parameter) in enumerate(emissions.rows):
        family, frame = emissions.streams[s].family, emissions.streams[s].frame
        # A family's second parameter sets its width. A state that the user made narrow is sound.
        free = emissions.free[row, :, None]
        if family.discrete or parameter not in family.parameters[1:2] or not free.any():
            continue
        values = values or emissions.values(theta)
        with np.errstate(all="ignore"):  # a failed search can end anywhere
            extent = family.extent(**values[s])
        if extent is not None:
            (place, width), least = extent, family.narrowest
            if place is not None:
                least = least * np.maximum(frame.scale, np.abs(place - frame.centre))
            collapsed[s] = free & (width < least)
            narrow[s] = free & (width < NARROW * width.max(axis=0))
    if narrow.any():
        held = layout.transitions.chain(theta).stationary * count
        collapsed |= narrow & (held < FEWEST_IN_NARROW_STATE)
    return collapsed


def describe_collapse(stream: Stream, y: np.ndarray, values: Values) -> str:
    """Name the value of y onto which a state with these parameters shrank."""
    y = y[~np.isnan(y)]
    y = y[y > 0] if "zero_mass" in values else y  # a mass at zero is meant to be a point
    with np.errstate(all="ignore"):
        value = y[np.nanargmax(stream.family.logpdf(y, **values))]
    gaps = wrap(y - value) if isinstance(stream.family, Circular) else y - value
    ties = int((np.abs(gaps) <= stream.family.narrowest * stream.frame.scale).sum())
    shown = stream.shown(value) + f" of {stream.column!r}" * bool(stream.prefix)
    if ties > 1:
        return f"a state shrinks onto the tied value {shown}, which occurs {ties} times"
    return f"a state shrinks onto the value {shown} and holds almost no other observation"


def on_boundary(layout: HMMLayout, theta: np.ndarray, count: np.ndarray) -> np.ndarray:
    """(batch, d): the estimates that have run so far out that they have no information left."""
    transitions, emissions = layout.transitions, layout.emissions

    def negligible(per_observation: np.ndarray) -> np.ndarray:
        return per_observation * count[:, None] < BOUNDARY_INFORMATION

    found = negligible(layout.curvature(theta))
    found[:, emissions.span] &= np.isfinite(emissions.interior()).any(axis=0)
    # A state that is always left, for several others: no one of those moves is extreme.
    staying = np.diagonal(transitions.matrices(theta))[:, transitions.origin]
    found[:, : transitions.intercepts] |= negligible(staying)
    # The same for the level that a categorical family's log-odds are taken against.
    for s, values in enumerate(emissions.values(theta)):
        family, own = emissions.streams[s].family, [owner == s for owner, _ in emissions.rows]
        for implied in set(family.reported()) - set(family.parameters):
            found[:, emissions.place[own]] |= negligible(values[implied.name].T)[:, None]
    return found
