"""The design of an experiment: which individuals could have been in one another's samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import factorial, prod

import numpy as np
import pandas as pd

from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing


@dataclass(frozen=True)
class Design:
    """For each individual of the samples in turn: its sample, and its stratum.

    Individuals are exchanged only within a stratum: one animal's recordings, or one block.
    """

    sample: np.ndarray
    stratum: np.ndarray
    notes: tuple[str, ...] = ()
    paired: bool = False

    @classmethod
    def plain(cls, sizes: Sequence[int]) -> Design:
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

    def arrangements(self) -> int:
        """The ways to deal the individuals to the samples; past any number of draws, just many."""
        total = 1
        for row in self.counts.tolist():
            if sum(row) - max(row) > 200 or total > 10**30:
                return 10**30
            rest = sorted(row)[:-1]
            total *= prod(range(max(row) + 1, sum(row) + 1)) // prod(map(factorial, rest))
        return total

    def least_pvalue(self) -> float:
        """Samples of the same make-up can trade places, which leaves the statistic as it is."""
        if self.sample.max() == 0:  # one sample: its individuals can only change sign
            return 2.0 ** (1 - len(self.sample))
        twins = Counter(map(tuple, self.counts.T.tolist())).values()
        return min(1.0, prod(map(factorial, twins)) / self.arrangements())

    def every_order(self) -> np.ndarray:
        """(arrangements, individuals), as `Samples.regroup` takes them."""
        places = [np.flatnonzero(self.stratum == s) for s in range(self.stratum.max() + 1)]
        labels = np.empty((self.arrangements(), len(self.sample)), dtype=np.int64)
        deals = product(*(list(_deals(row)) for row in self.counts.tolist()))
        labels[:, np.concatenate(places)] = [np.concatenate(deal) for deal in deals]
        return labels.argsort(axis=1, kind="stable")

    def random_orders(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shuffled = (self.stratum + rng.random((count, len(self.sample)))).argsort(axis=1)
        orders = np.empty_like(shuffled)
        orders[:, self.stratum.argsort(kind="stable")] = shuffled
        return orders


def _deals(sizes: list[int]) -> Iterator[np.ndarray]:
    """Every distinct sequence with sizes[j] copies of j."""
    if len(sizes) == 1:
        yield np.zeros(sizes[0], dtype=np.int64)
        return
    for chosen in combinations(range(sum(sizes)), sizes[-1]):
        for rest in _deals(sizes[:-1]):
            deal = np.full(sum(sizes), len(sizes) - 1)
            deal[np.setdiff1d(range(sum(sizes)), chosen)] = rest
            yield deal


def merge_nested_blocks(
    parts: Sequence[Data], paired: bool | None
) -> tuple[list[Data], tuple[str, ...]]:
    """Where whole blocks were assigned to the samples, the block is the unit of replication."""
    given = [part.blocks is not None for part in parts]
    if any(given) and not all(given):
        raise InputError("Either every sample has a `block` column, or none.")
    if not any(given) or _repeated([part.blocks or () for part in parts]):
        return list(parts), ()
    if paired or (paired is None and _repeated([part.ids or () for part in parts])):
        return list(parts), ()
    merged = [part.merge_blocks() for part in parts]
    if all(part.individuals == 1 for part in merged):
        note = "Each sample is one block, so a difference between blocks would look the same."
        return [part.without_blocks() for part in parts], (note,)
    sizes = " against ".join(str(part.individuals) for part in merged)
    return merged, (
        f"No block holds more than one sample, so whole blocks are the units: {sizes}.",
    )


def read_design(parts: Sequence[Data], kept: Sequence[np.ndarray], paired: bool | None) -> Design:
    """The design of the individuals that are `kept` in each part."""
    if paired and any(part.ids is None for part in parts):
        if len({part.individuals for part in parts}) > 1:
            raise InputError("Paired samples without ids must be lists of the same length.")
        ids = [[str(i) for i in mine] for mine in kept]
    else:
        ids = [
            [str(p.ids[i]) for i in mine] if p.ids else []
            for p, mine in zip(parts, kept, strict=True)
        ]
    repeated = _repeated(ids)
    if paired:
        named = [[str(i) for i in part.ids or range(part.individuals)] for part in parts]
        lonely = [
            i for i, n in Counter(i for mine in named for i in mine).items() if n < len(parts)
        ]
        if lonely and all(part.ids for part in parts):
            raise InputError(f"The design is paired, but not every sample holds {listing(lonely)}.")
    notes, animals = [], set() if paired is False else set(repeated)
    if animals and paired is None:
        notes.append(
            f"The id {listing(repeated)} is in more than one sample, and is taken as the same "
            "animal: a paired design. If they are different animals, give paired=False."
        )
    keys = []
    for part, mine, names in zip(parts, kept, ids, strict=True):
        for k, i in enumerate(mine):
            animal = names[k] if names else None
            keys.append(
                f"animal {animal}"
                if animal in animals
                else f"block {part.blocks[i] if part.blocks else ''}"
            )
    stratum = pd.factorize(pd.Index(keys))[0]
    design = Design(Design.plain([len(mine) for mine in kept]).sample, stratum)
    idle = design.counts[(design.counts > 0).sum(axis=1) == 1].sum()
    if idle and len(parts) > 1:
        notes.append(
            f"{idle} individual(s) have no counterpart from another sample in their block or pair, "
            "so they cannot count as evidence between individuals."
        )
    return Design(design.sample, stratum, tuple(notes), bool(animals))


def _repeated(labels: Sequence[Sequence[object]]) -> list[str]:
    """The labels that occur in more than one sample."""
    counts = Counter(label for mine in labels for label in dict.fromkeys(map(str, mine)))
    return [label for label, count in counts.items() if count > 1]
