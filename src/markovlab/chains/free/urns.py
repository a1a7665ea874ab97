"""The null law of the test that chains are equal, by walking them again without replacement.

Each context has an urn with all the transitions seen out of it. Every run starts where it did and
draws its transitions from those urns, so together the samples use up the same transitions as the
data.

Two simpler schemes fail. Drawing with replacement (the parametric bootstrap) is far too liberal for
sparse counts: a context seen once has a certain successor in the fit, so simulated samples agree
better than real ones. Shuffling within contexts is too liberal for short, persistent chains, since
how often a sample visits a context then depends on what it draws there.
"""

import numba
import numpy as np
from scipy.special import xlogy

from markovlab.chains.support import Support
from markovlab.core.data import offsets
from markovlab.core.progress import map_batches
from markovlab.core.random import draw_seed, stream
from markovlab.core.thresholds import LONG_CHAINS, UNUSUAL_TRANSITIONS

DRAWN_AT_ONCE = 2 * 10**6


def mixes_fast(support: Support, counts: np.ndarray) -> bool:
    """Whether the samples are long and far from persistent, so that the quicker shuffle serves."""
    pooled = counts.sum(axis=0)
    usual = np.lexsort([-pooled, support.source])[support.first]
    unusual = counts.sum(axis=1) - counts[:, usual].sum(axis=1)
    return bool(pooled.sum() > LONG_CHAINS and unusual.min() >= UNUSUAL_TRANSITIONS)


def urn_null(
    support: Support,
    counts: np.ndarray,
    runs: list[np.ndarray],
    tied: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Statistics for equality of the `tied` contexts.

    `counts` is (samples, cells). For each sample, `runs` has rows of first context and transitions.
    """
    null = _null(support, counts, runs, np.ones_like(tied), tied, draws, rng)
    if tied.all():
        return null
    # The other contexts may differ, so each sample should have its own urns there; but urns with
    # a few transitions vary too little. The more cautious of the two laws is taken.
    return max(null, _null(support, counts, runs, tied, tied, draws, rng), key=np.mean)


def _null(
    support: Support,
    counts: np.ndarray,
    runs: list[np.ndarray],
    shared: np.ndarray,
    tested: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    samples, contexts = len(counts), len(support.first)
    sample, cell = np.nonzero(counts)
    owner = np.where(shared[support.source[cell]], 0, sample + 1)
    keys, urn = np.unique(owner * contexts + support.source[cell], return_inverse=True)
    order, sizes = np.argsort(urn, kind="stable"), counts[sample, cell].astype(np.int64)
    urn_of = np.full((1 if shared.all() else samples + 1) * contexts, -1)
    urn_of[keys] = np.arange(len(keys))
    first, owners = offsets(np.bincount(urn, sizes)), keys // contexts
    tokens = np.repeat(cell[order], sizes[order])
    holder = np.repeat(np.arange(len(keys)), np.diff(first))
    numbers = np.arange(len(tokens) + 1)
    fixed = (
        first,
        holder,
        owners,
        np.bincount(owners[holder], minlength=samples + 1),
        urn_of.reshape(-1, contexts),
        np.concatenate(runs),
        offsets(np.array([len(own) for own in runs])),
        support.source,
        support.target,
        shared,
        tested,
        np.diff(xlogy(numbers, numbers)),
    )
    seed = draw_seed(rng)

    def work(part: range) -> np.ndarray:
        turns = np.repeat(sample, sizes)
        return np.abs(_rewalk(tokens.copy(), turns, *fixed, len(part), stream(seed, part.start)))

    return np.concatenate(map_batches(work, draws, 1 + DRAWN_AT_ONCE // sizes.sum(), "resamples"))


@numba.njit(cache=True, nogil=True)
def _rewalk(
    tokens: np.ndarray,
    turns: np.ndarray,
    first: np.ndarray,
    holder: np.ndarray,
    owners: np.ndarray,
    supply: np.ndarray,
    urn_of: np.ndarray,
    runs: np.ndarray,
    first_run: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    shared: np.ndarray,
    tested: np.ndarray,
    gain: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Urn u holds the cells tokens[first[u]:first[u + 1]], of which those from top[u] on are left.

    Owners, and the rows of `cells` and `visits`, are 0 for all samples or else the sample + 1.
    `supply` is each owner's number of tokens, and `gain[n]` the rise in n log n from n to n + 1.
    """
    n, samples = len(tokens), len(first_run) - 1
    cells = np.zeros((samples + 1, len(source)), np.int32)
    visits = np.zeros((samples + 1, len(shared)), np.int32)
    drawn, statistics = np.zeros(n, np.int64), np.zeros(draws)
    for draw in range(draws):
        top, stock, run = first[:-1].copy(), supply.copy(), first_run[:-1].copy()
        context, left = np.zeros(samples, np.int64), np.zeros(samples, np.int64)
        for step in range(n):
            # The samples take turns at random, so that none is left with all the remnants.
            other = step + int(rng.random() * (n - step))
            turns[step], turns[other] = turns[other], turns[step]
            who = turns[step]
            if left[who] == 0:
                context[who], left[who] = runs[run[who], 0], runs[run[who], 1]
                run[who] += 1
            left[who] -= 1
            if stock[0] + stock[who + 1] == 0:
                continue
            here = context[who]
            urn = -1 if here < 0 else urn_of[0 if shared[here] else who + 1, here]
            if urn < 0 or top[urn] == first[urn + 1]:
                while True:  # a dead end or an empty urn: go on from any transition that is left
                    place = int(rng.random() * n)
                    urn = holder[place]
                    if place >= top[urn] and (owners[urn] == 0 or owners[urn] == who + 1):
                        break
            place = top[urn] + int(rng.random() * (first[urn + 1] - top[urn]))
            cell = drawn[step] = tokens[place]
            tokens[place], tokens[top[urn]] = tokens[top[urn]], cell
            top[urn] += 1
            stock[owners[urn]] -= 1
            context[who], here = target[cell], source[cell]
            if tested[here]:
                for row, sign in ((who + 1, 2.0), (0, -2.0)):
                    statistics[draw] += sign * (gain[cells[row, cell]] - gain[visits[row, here]])
                    cells[row, cell] += 1
                    visits[row, here] += 1
        for step in range(n):
            for row in (turns[step] + 1, 0):
                cells[row, drawn[step]] = visits[row, source[drawn[step]]] = 0
    return statistics
