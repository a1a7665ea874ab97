"""The laws that the data are simulated from."""

import numpy as np

import markovlab as ml
from markovlab.hmm.law import HMMLaw

FIGURE_1 = ml.HMM(2, ml.Normal(sd=1)).at([[0.6, 0.4], [0.2, 0.8]], mean=[0, 2])

LARVA = ml.HMM(2, ml.VonMises(shared="mean"))
ANGLES = 180
# Table 1 of Dannemann and Holzmann (2008).
LARVAE = [
    LARVA.at([[1 - a12, a12], [a21, 1 - a21]], mean=mean, concentration=concentration)
    for a12, a21, mean, concentration in [
        (0.34, 0.24, -0.0058, [1.726, 36.38]),
        (0.27, 0.12, -0.0056, [1.506, 111.39]),
        (0.27, 0.17, 0.0029, [1.559, 43.99]),
    ]
]


def pooled(model: ml.HMM) -> ml.HMM:
    """The likelihood that the peers have: no differences between individuals."""
    return ml.HMM(model.states, model.family, random=None, initial="stationary")


def sticky(states: int, stay: float = 0.9) -> np.ndarray:
    return np.where(np.eye(states), stay, (1 - stay) / (states - 1))


def normal(states: int) -> HMMLaw:
    """Means three standard deviations apart."""
    return ml.HMM(states, ml.Normal()).at(sticky(states), mean=3.0 * np.arange(states), sd=1)


def two_larvae(angles: int = ANGLES) -> list[np.ndarray]:
    return [LARVAE[i].simulate(angles, rng=i) for i in (0, 2)]


def two_groups(size: int = 15) -> list[list[np.ndarray]]:
    """Larvae that differ, in groups that do not."""
    animals = [LARVAE[i % 3].simulate(ANGLES, rng=i) for i in range(2 * size)]
    return [animals[:size], animals[size:]]
