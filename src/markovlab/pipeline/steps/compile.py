"""Fills numba's cache before the jobs that would each compile the same code."""

from pathlib import Path

from markovlab.hmm.families import Normal
from markovlab.hmm.model import HMM


def run(flag: Path) -> None:
    model = HMM(2, Normal(sd=1.0))
    truth = model.at(transitions=[[0.6, 0.4], [0.2, 0.8]], mean=[0, 2])
    series = truth.simulate(200, rng=0)
    fit = model.fit(series)
    fit.state_table()
    fit.residuals()
    flag.touch()
