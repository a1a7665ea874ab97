"""How individuals were allocated: which of them could have been in one another's samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, product
from math import factorial, prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing
from markovlab.core.notes import Note
from markovlab.core.random import stream
from markovlab.core.thresholds import MOST_PAIRWISE

MANY = 10**30  # arrangements, past which they are not counted


class Regression(NamedTuple):
    """What is tested of the units' values, in a linear model with an effect for each stratum."""

    tested: np.ndarray  # (units, p)
    contrasts: np.ndarray  # (m, p): of the coefficients of those columns
    nuisance: np.ndarray  # (units, k): the other columns

    @classmethod
    def on_samples(cls, sample: np.ndarray, contrasts: np.ndarray | None = None) -> Regression:
        """Of the samples' means: by default every pair's difference, or the mean of just one."""
        count = sample.max() + 1
        contrasts = differences(count) if contrasts is None else contrasts
        return cls(np.eye(count)[sample], contrasts, np.empty((len(sample), 0)))

    @property
    def comparative(self) -> bool:
        """Whether units are set against one another, and not their mean against zero."""
        return bool(np.ptp(self.tested, axis=0).any())


def differences(count: int) -> np.ndarray:
    """Contrasts of so many means: each later less each earlier, or each less the others' mean."""
    each = np.eye(count)
    if count > MOST_PAIRWISE:
        return (count * each - 1) / (count - 1)
    return np.array([b - a for a, b in combinations(each, 2)] or each)


def distinct_rows(matrix: np.ndarray) -> np.ndarray:
    """A code for each row, from 0 in the order of first appearance."""
    return pd.factorize(np.unique(matrix, axis=0, return_inverse=True)[1].ravel())[0]


@dataclass(frozen=True)
class Allocation:
    """For each unit of replication of the samples in turn: its sample, and its stratum.

    Units are exchanged only within a stratum: one animal's recordings, or one block.
    """

    sample: np.ndarray
    stratum: np.ndarray
    notes: tuple[Note, ...] = ()
    paired: bool = False  # some animal is in several samples
    nested: tuple[np.ndarray, ...] = ()  # if blocks are the units: by sample, each individual's

    @classmethod
    def plain(cls, sizes: Sequence[int]) -> Allocation:
        return cls(np.repeat(np.arange(len(sizes)), sizes), np.zeros(sum(sizes), dtype=np.int64))

    @property
    def counts(self) -> np.ndarray:
        """(strata, samples)."""
        table = np.zeros((self.stratum.max() + 1, self.sample.max() + 1), dtype=np.int64)
        np.add.at(table, (self.stratum, self.sample), 1)
        return table

    @property
    def several(self) -> bool:
        return len(self.sample) > self.sample.max() + 1

    def by(self, columns: np.ndarray) -> Allocation:
        """With a sample for each distinct row of `columns` (units, p), as permutations see it."""
        return replace(self, sample=distinct_rows(columns))

    def members(self) -> Sequence[np.ndarray]:
        """For each sample: the unit that each of its individuals belongs to, from 0."""
        return self.nested or [np.arange(size) for size in self.counts.sum(axis=0)]

    @property
    def unit(self) -> np.ndarray:
        """For each individual of the samples in turn: its unit."""
        firsts = np.append(0, self.counts.sum(axis=0).cumsum())
        return np.concatenate([x + k for x, k in zip(self.members(), firsts, strict=False)])

    def describe(self, kind: str) -> str:
        """What a resample moves, and within what."""
        within = " within pairs" if self.paired else " within blocks" * (len(self.counts) > 1)
        return "stretches of the series" if kind == "stretches" else f"whole {kind}{within}"

    def resamples(self, draws: int, seed: int) -> tuple[Callable[[range], np.ndarray], int, bool]:
        """The orders of any range of resamples; how many there are; and whether they are all."""
        if self.arrangements() <= draws + 1:
            every = self.every_order()
            return lambda some: every[some], len(every), True

        def orders(some: range) -> np.ndarray:
            return self.random_orders(len(some), stream(seed, "permute", some.start))

        return orders, draws, False

    def arrangements(self) -> int:
        """The ways to deal the individuals to the samples; past any number of draws, just many."""
        total = 1
        for row in self.counts.tolist():
            if sum(row) - max(row) > 200 or total > MANY:
                return MANY
            rest = sorted(row)[:-1]
            total *= prod(range(max(row) + 1, sum(row) + 1)) // prod(map(factorial, rest))
        return total

    def least_pvalue(self) -> float:
        """Samples of the same make-up can trade places, which leaves the statistic as it is."""
        if self.sample.max() == 0:  # one sample: its individuals can only change sign
            return 2.0 ** (1 - len(self.sample))
        twins = Counter(map(tuple, self.counts.T.tolist())).values()
        if (total := self.arrangements()) != MANY:
            return min(1.0, prod(map(factorial, twins)) / total)
        # Many samples can trade places in more ways than that stand-in.
        counts = self.counts
        ways = gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum()
        return min(1.0, float(np.exp(gammaln(np.add([*twins], 1)).sum() - ways)))

    def every_order(self) -> np.ndarray:
        """(arrangements, units): the unit that takes each place."""
        places = [np.flatnonzero(self.stratum == s) for s in range(self.stratum.max() + 1)]
        labels = np.empty((self.arrangements(), len(self.sample)), dtype=np.int64)
        deals = product(*(list(_deals(row)) for row in self.counts))
        labels[:, np.concatenate(places)] = [np.concatenate(deal) for deal in deals]
        # Each place goes to a unit of its own stratum.
        orders = np.empty_like(labels)
        keys = self.stratum * len(self.sample) + labels
        orders[:, np.lexsort((self.sample, self.stratum))] = keys.argsort(axis=1, kind="stable")
        return orders

    def random_orders(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shuffled = (self.stratum + rng.random((count, len(self.sample)))).argsort(axis=1)
        orders = np.empty_like(shuffled)
        orders[:, self.stratum.argsort(kind="stable")] = shuffled
        return orders


def _deals(sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Every distinct sequence with sizes[j] copies of j."""
    *others, last = np.flatnonzero(sizes)
    if not others:
        yield np.full(sizes[last], last)
        return
    for chosen in combinations(range(sizes.sum()), sizes[last]):
        for rest in _deals(sizes[:last]):
            deal = np.full(sizes.sum(), last)
            deal[np.setdiff1d(range(sizes.sum()), chosen)] = rest
            yield deal


def allocate(
    parts: Sequence[Data],
    kept: Sequence[np.ndarray],
    paired: bool | None,
    nested: bool,
    notes: tuple[Note, ...],
) -> Allocation:
    """The allocation of the individuals that are `kept` in each part, with any further notes."""
    ids = [part.ids for part in parts]
    if paired and None in ids:
        if len({part.individuals for part in parts}) > 1:
            raise InputError("Paired samples without ids must be lists of the same length.")
        ids = [tuple(range(part.individuals)) for part in parts]
    elif paired:
        seen = Counter(str(name) for names in ids for name in names or ())
        if lonely := [name for name, count in seen.items() if count < len(parts)]:
            raise InputError(f"The design is paired, but not every sample holds {listing(lonely)}.")
    if len({part.blocks is None for part in parts}) > 1:
        raise InputError("Either every sample has a `block` column, or none.")
    names, blocks = _labels(ids, kept), _labels([part.blocks for part in parts], kept)
    animals = [] if paired is False else _repeated(names)
    if nested and (parts[0].blocks is None or paired):
        raise InputError("nested=True needs a `block` column, and samples that are not paired.")
    shared = [] if nested else _repeated(blocks)
    if nested or (parts[0].blocks is not None and not animals and not shared):
        return _whole_blocks(blocks, notes)
    if shared and not animals:
        text = (
            f"The block {listing(shared)} is in more than one sample, and is taken as the same "
            "dish or day: individuals are the units, compared within blocks. If each sample has "
            "its own blocks, which only share their numbers, give nested=True."
        )
        notes += (Note("shared_blocks", text),)
    if animals and paired is None:
        text = (
            f"The id {listing(animals)} is in more than one sample, and is taken as the same "
            "animal: a paired design. If they are different animals, give paired=False."
        )
        notes += (Note("paired", text),)
    block, same = list(chain(*blocks)), set(animals)
    keys = [
        f"animal {x}" if x in same else f"block {block[i]}" for i, x in enumerate(chain(*names))
    ]
    # Among pairs, the contrast of a few unpaired animals would add all their variance to the test.
    if 2 * sum(x in same for x in chain(*names)) >= len(keys):
        keys = [keys[i] if x in same else f"alone {i}" for i, x in enumerate(chain(*names))]
    sample, strata = Allocation.plain(list(map(len, kept))).sample, pd.Index(keys).factorize()[0]
    counts = Allocation(sample, strata).counts
    if len(parts) > 1 and (idle := counts[(counts > 0).sum(axis=1) == 1].sum()):
        text = (
            f"{idle} individual(s) have no counterpart from another sample in their block or pair, "
            "so they cannot count as evidence between individuals."
        )
        notes += (Note("unmatched", text),)
    return Allocation(sample, strata, notes, bool(animals))


def _whole_blocks(blocks: Sequence[Sequence[str]], notes: tuple[Note, ...]) -> Allocation:
    """Where whole blocks were assigned to the samples, the block is the unit of replication."""
    codes = tuple(pd.Index(own).factorize()[0] for own in blocks)
    sizes = [int(own.max()) + 1 for own in codes]
    if max(sizes) == 1:
        text = "Each sample is one block, so a difference between blocks would look the same."
        notes += (Note("one_block", text),) * (len(blocks) > 1)
        return replace(Allocation.plain(list(map(len, blocks))), notes=notes)
    cause = "No block holds more than one sample" if len(blocks) > 1 else "The data have blocks"
    text = f"{cause}, so whole blocks are the units: {' against '.join(map(str, sizes))}."
    return replace(Allocation.plain(sizes), notes=(*notes, Note("blocks", text)), nested=codes)


def _labels(labels: Sequence[tuple | None], kept: Sequence[np.ndarray]) -> list[list[str]]:
    """Each sample's labels for those that are kept, as text; empty where there are none."""
    each = zip(labels, kept, strict=True)
    return [[str(own[i]) if own else "" for i in keep] for own, keep in each]


def _repeated(labels: Sequence[Sequence[object] | None]) -> list[str]:
    """The labels that occur in more than one sample."""
    counts = Counter(label for own in labels for label in dict.fromkeys(map(str, own or ())))
    return [label for label, count in counts.items() if label and count > 1]
