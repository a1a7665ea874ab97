"""Exact shuffles of sequences that keep their counts of windows (Kandel et al. 1996).

Under any chain of order k - 1, the sequences that open with the same window of k symbols and hold
the same counts of such windows are equally likely. They are the Euler trails of a graph whose
edges are those windows and whose nodes are contexts. A uniform trail leaves each node by its edges
in random order, but for the last exits, which must form a tree that leads to the end of the trail.
Wilson's algorithm draws that tree.
"""

from typing import NamedTuple, Self

import numba
import numpy as np

from markovlab.chains.counts import Sequences
from markovlab.core.data import offsets, ranges


class Trails(NamedTuple):
    """The windows of some unbroken runs, as edges numbered in the order of the data."""

    key: np.ndarray  # of each edge's window
    kind: np.ndarray  # the same for edges with one key in one individual
    by_kind: np.ndarray  # the edges, sorted by kind
    head: np.ndarray  # the node that each edge enters; no two runs share a node
    exits: np.ndarray  # the edges but the first of each run, sorted by the node that they leave
    first_exit: np.ndarray  # of each node
    first_edge: np.ndarray  # of each run

    @classmethod
    def of(cls, sequences: Sequences, starts: np.ndarray, stops: np.ndarray, width: int) -> Self:
        lengths = stops - starts - width + 1
        key = sequences.keys_at(ranges(starts, lengths), width)
        run, first_edge = np.arange(len(starts)).repeat(lengths), offsets(lengths)
        kind = number_pairs(sequences.owners(starts)[run], key)
        head = number_pairs(run, key % sequences.size ** (width - 1))
        exits = np.delete(np.arange(len(key)), first_edge[:-1])
        tail = head[exits - 1]
        exits = exits[tail.argsort(kind="stable")]
        first_exit = offsets(np.bincount(tail, minlength=head.max() + 1))
        return cls(key, kind, kind.argsort(kind="stable"), head, exits, first_exit, first_edge)


def number_pairs(group: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Number the distinct pairs from 0, in sorted order. A key may take all 62 bits."""
    keys, key = np.unique(key, return_inverse=True)
    return np.unique(group * len(keys) + key, return_inverse=True)[1]


@numba.njit(cache=True, nogil=True)
def shuffle(trails: Trails, rng: np.random.Generator) -> np.ndarray:
    """The edge after each edge in one shuffle of every run, or -1 at its end."""
    head, first, first_edge = trails.head, trails.first_exit, trails.first_edge
    exits, nodes = trails.exits.copy(), len(first) - 1
    rooted, chosen = np.zeros(nodes, np.bool_), np.zeros(nodes, np.int64)
    rooted[head[first_edge[1:] - 1]] = True
    used, reserved = first[:-1].copy(), first[1:].copy()  # exits between these are yet to be drawn
    for start in range(nodes):
        node = start
        while not rooted[node]:  # choosing again at a node erases the loop
            chosen[node] = first[node] + int(rng.random() * (first[node + 1] - first[node]))
            node = head[exits[chosen[node]]]
        node = start
        while not rooted[node]:
            rooted[node], reserved[node] = True, reserved[node] - 1
            edge = exits[chosen[node]]
            exits[chosen[node]], exits[reserved[node]] = exits[reserved[node]], edge
            node = head[edge]
    after = np.full(len(head), -1)
    for run in range(len(first_edge) - 1):
        edge = first_edge[run]
        for _ in range(first_edge[run + 1] - edge - 1):
            node = head[edge]
            place = used[node] + int(rng.random() * (reserved[node] - used[node]))
            after[edge], exits[place] = exits[place], exits[used[node]]
            edge = after[edge]
            used[node] += 1
    return after


@numba.njit(cache=True, nogil=True)
def shuffled_counts(
    trails: Trails, size: int, cells: int, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each shuffle, what the windows one symbol longer than an edge show.

    Returns the summed log-likelihood (draws,) of every individual's own chain on those windows,
    and their pooled counts (draws, cells), by their key modulo `cells`.
    """
    kind, by_kind = trails.kind, trails.by_kind
    sizes = np.bincount(kind)
    numbers = np.arange(sizes.max() + 1)
    n_log_n = numbers * np.log(np.maximum(numbers, 1))
    context, symbol = trails.key % cells * size, trails.key % size
    loglik, pooled = np.zeros(draws), np.zeros((draws, cells))
    counts, seen = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for draw in range(draws):
        after, start = shuffle(trails, rng), 0
        for edges in sizes:
            visits, distinct = 0, 0
            for edge in by_kind[start : start + edges]:
                if after[edge] >= 0:
                    following = symbol[after[edge]]
                    if counts[following] == 0:
                        seen[distinct] = following
                        distinct += 1
                    counts[following] += 1
                    visits += 1
            for following in seen[:distinct]:
                loglik[draw] += n_log_n[counts[following]]
                pooled[draw, (context[by_kind[start]] + following) % cells] += counts[following]
                counts[following] = 0
            loglik[draw] -= n_log_n[visits]
            start += edges
    return loglik, pooled
