"""Markov chains of any order: counts, order selection, ML, QL and PL, and exact variances."""

from markovlab.chains.chain import Chain
from markovlab.chains.examples import azzalini
from markovlab.chains.markov import MarkovChain
from markovlab.chains.markov_fit import ChainFit
from markovlab.chains.order import select_order
from markovlab.chains.parametric import ParametricChain, ParametricLaw
from markovlab.chains.parametric_fit import ParametricFit
from markovlab.chains.study import simulate_estimates

__all__ = [
    "Chain",
    "ChainFit",
    "MarkovChain",
    "ParametricChain",
    "ParametricFit",
    "ParametricLaw",
    "azzalini",
    "select_order",
    "simulate_estimates",
]
