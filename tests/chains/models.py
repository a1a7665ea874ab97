"""Families of chains for the tests, and slow, readable oracles."""

from itertools import product

import numpy as np
from scipy.special import softmax

from markovlab.chains import ParametricChain


def random_family(symbols, order, parameters, seed=0, **options):
    """Log-linear probabilities with random coefficients."""
    rng = np.random.default_rng(seed)
    shape = (symbols,) * (order + 1)
    base, design = 0.6 * rng.normal(size=shape), rng.normal(size=(*shape, parameters))

    def transitions(theta):
        odds = np.exp(base + design @ theta)
        return odds / odds.sum(axis=-1, keepdims=True)

    return ParametricChain(transitions, [(-2, 2)] * parameters, **options)


def random_kernel(symbols, order, rng):
    return softmax(rng.normal(size=(symbols,) * (order + 1)), axis=-1)


def stationary_contexts(transitions):
    """By running the chain for a long time."""
    law = np.ones(transitions.shape[:-1]) / transitions[..., 0].size
    for _ in range(300):
        law = (law[..., None] * transitions).sum(axis=0)
    return law


def word_probability(transitions, law, word):
    order = transitions.ndim - 1
    if len(word) <= order:
        return law[tuple(word)].sum()
    steps = [transitions[tuple(word[t - order : t + 1])] for t in range(order, len(word))]
    return law[tuple(word[:order])] * np.prod(steps)


def criterion(transitions, sequence, method, k=None):
    """Each criterion straight from its definition, one position at a time."""
    order, size, y = transitions.ndim - 1, len(transitions), list(sequence)
    law = stationary_contexts(transitions)

    def windows(width):
        return [y[t : t + width] for t in range(len(y) - width + 1)]

    def log_word(word):
        return np.log(word_probability(transitions, law, word))

    if method == "ml":
        return log_word(y[:order]) + sum(np.log(transitions[tuple(w)]) for w in windows(order + 1))
    if method == "pl":
        return sum(
            log_word(w)
            - np.log(sum(np.exp(log_word([*w[:order], s, *w[order + 1 :]])) for s in range(size)))
            for w in windows(2 * order + 1)
        )
    if k <= order + 1:
        return sum(log_word(w) for w in windows(k))
    return sum(
        log_word(w[:order]) + (k - order) * np.log(transitions[tuple(w)])
        for w in windows(order + 1)
    )


def words(symbols, length):
    return list(product(range(symbols), repeat=length))
