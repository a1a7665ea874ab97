"""Gives hidden states their meaning: a stated order, or a match with another sample's states."""

import numpy as np

from markovlab.hmm.emissions import Emissions
from markovlab.hmm.transitions import Transitions


def align(
    emissions: Emissions, transitions: Transitions, theta: np.ndarray, reference: np.ndarray | None
) -> np.ndarray:
    """Theta with its states renumbered. Members that need no change keep every bit."""
    ranking = emissions.ranking()
    if ranking is None or emissions.states == 1:
        return theta
    with np.errstate(all="ignore"):  # a failed member can hold anything
        if reference is None:
            stream, name = ranking
            order = emissions.values(theta)[stream][name].argsort(axis=0, kind="stable").T
        else:
            order = _cheapest(emissions.distances(theta, np.broadcast_to(reference, theta.shape)))
    changed = np.flatnonzero((order != np.arange(emissions.states)).any(axis=1))
    theta = theta.copy()
    if len(changed):
        theta[changed] = relabel(emissions, transitions, theta[changed], order[changed])
    return theta


def relabel(
    emissions: Emissions, transitions: Transitions, theta: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The same laws, with the state `order[b, i]` of member b now called i."""
    members, result = np.arange(len(theta)), theta.copy()
    moved = transitions.effects(theta)[order.T[:, None], order.T[None], :, members]
    result[:, : transitions.size] = transitions.flatten(moved.swapaxes(2, 3))
    for slots in emissions.slot[emissions.per_state]:
        result[:, slots] = theta[members[:, None], slots[order]]
    return result


def _cheapest(cost: np.ndarray) -> np.ndarray:
    """(batch, states): the pairing with the least total cost, from (states, states, batch)."""
    if len(cost) == 2:
        swap = cost[0, 1] + cost[1, 0] < cost[0, 0] + cost[1, 1]
        return np.column_stack([swap, ~swap]).astype(np.intp)
    from scipy.optimize import linear_sum_assignment

    finite = np.nan_to_num(cost, posinf=1e300).transpose(2, 0, 1)
    return np.array([linear_sum_assignment(matrix)[1] for matrix in finite]).reshape(-1, len(cost))
