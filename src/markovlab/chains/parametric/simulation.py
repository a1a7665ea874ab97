"""Monte Carlo studies of the estimators of a parametric chain."""

from collections.abc import Sequence
from time import thread_time
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from markovlab.chains.counts import Sequences
from markovlab.chains.parametric.likelihood import CompositeLikelihood
from markovlab.chains.parametric.model import ParametricChain
from markovlab.core.errors import InputError, require_count
from markovlab.core.progress import map_batches
from markovlab.core.random import Seed, draw_seed, stream
from markovlab.core.thresholds import RESAMPLE_TOLERANCE

SYMBOLS_AT_ONCE = 2**24


class EstimatorStudy(NamedTuple):
    """By the name of the estimator: estimates (replicates, d), and CPU seconds to compute them."""

    estimates: dict[str, np.ndarray]
    seconds: dict[str, float]

    def errors(self, truth: float, index: int = 0) -> pd.DataFrame:
        """A row for each estimator of one parameter, with Monte Carlo standard errors.

        `excess_mse` is the mean squared error less that of the first estimator, on the same chains.
        """
        values = pd.DataFrame({name: x[:, index] for name, x in self.estimates.items()})
        squares = (values - truth) ** 2
        excess = squares.sub(squares.iloc[:, 0], axis=0)
        columns = {
            "mean": values.mean(),
            "sd": values.std(),
            "mean_se": values.sem(),
            "variance_se": ((values - values.mean()) ** 2).sem(),
            "rmse": squares.mean() ** 0.5,
            "excess_mse": excess.mean(),
            "excess_mse_se": excess.sem(),
        }
        return pd.DataFrame(columns).rename_axis("estimator")


def estimator(family: ParametricChain, name: str) -> ParametricChain:
    """The family with the estimator of this name: "ML", "PL", or "QL" and k, such as "QL3"."""
    method, k = name[:2].lower(), name[2:]
    if method not in ("ml", "ql", "pl") or not (k.isdecimal() if method == "ql" else not k):
        raise InputError(f'An estimator is "ML", "PL", or "QL" with its order k, not {name!r}.')
    return family.using(method, int(k) if k else None)


def estimator_names(orders: Sequence[int]) -> list[str]:
    """ML, QL of each order, and PL."""
    return ["ML", *(f"QL{k}" for k in orders), "PL"]


def simulate_estimates(
    family: ParametricChain,
    theta: ArrayLike,
    n: int,
    replicates: int,
    estimators: Sequence[str] = ("ML",),
    rng: Seed = 0,
) -> EstimatorStudy:
    """Simulate stationary chains of length n, and give every estimator the same ones.

    Parameters
    ----------
    family, theta
        The family, and the true value of its parameters.
    n, replicates
        The length of each chain, and how many there are.
    estimators
        Names such as "ML", "QL3" and "PL".
    rng
        A seed or a NumPy generator.

    Returns
    -------
    EstimatorStudy

    Examples
    --------
    >>> from markovlab.chains import azzalini, simulate_estimates
    >>> study = simulate_estimates(azzalini(), [0.4], 500, 2000, ["ML", "QL3"])
    >>> study.errors(0.4)["sd"].round(2).to_dict()
    {'ML': 0.09, 'QL3': 0.1}
    """
    models = {name: estimator(family, name) for name in estimators}
    for model in models.values():
        model.check_estimable()
    truth, seed = family.at(theta), draw_seed(rng)
    template = truth.template(n)

    def batch(part: range) -> dict[str, tuple[np.ndarray, float]]:
        rows = np.tile(template.layout.pack(truth), (len(part), 1))
        data = template.simulate(rows, np.zeros(len(part), int), stream(seed, part.start))
        found = {}
        for name, model in models.items():
            start = thread_time()
            likelihood = CompositeLikelihood(model, data, Sequences.of(data, truth.chain.symbols))
            likelihood.require_windows()
            estimates = likelihood.fitter.estimates(
                np.arange(len(part))[:, None], RESAMPLE_TOLERANCE
            )
            found[name] = estimates, thread_time() - start
        return found

    require_count("number of replicates", replicates)
    parts = map_batches(batch, replicates, min(1 + SYMBOLS_AT_ONCE // n, 20_000), "estimates")
    return EstimatorStudy(
        {name: np.concatenate([part[name][0] for part in parts]) for name in models},
        {name: sum(part[name][1] for part in parts) for name in models},
    )
