"""Table 1 of the second paper (exact, printed and simulated), its Theorem 1, and efficiencies."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.chains.parametric.examples import azzalini
from markovlab.chains.parametric.model import ParametricChain
from markovlab.chains.parametric.simulation import estimator, estimator_names, simulate_estimates
from markovlab.core.random import Seed, stream
from markovlab.io.write import write_table

# The limit law knows no bounds. Estimates cut off at 0 and 1 would vary too little at 0.01 and
# 0.99, so the simulation searches a little past them, where the formula still gives a chain.
WIDER = [(-0.1, 1.1)]


def run(
    printed: Path,
    variances: Path,
    terms: Path,
    curves: Path,
    delta: float,
    orders: list[int],
    theta: list[float],
    n: int,
    replicates: int,
    seed: int,
) -> None:
    family, names = azzalini(delta), estimator_names(orders)
    rows = []
    for value in theta:
        rng = stream(seed, "chain variances", value)
        found = simulated(family, value, n, replicates, names, rng)
        rows += [exact(family, value, name) | found[name] for name in names]
    paper = pd.read_csv(printed).melt(["delta", "theta"], None, "estimator", "published")
    table = pd.DataFrame(rows).assign(n=n, replicates=replicates, delta=delta)
    write_table(table.merge(paper, how="left"), variances)

    parts = [{k: x.item() for k, x in family.theorem([value]).terms.items()} for value in theta]
    write_table(pd.DataFrame(parts, pd.Index(theta, name="theta")).reset_index(), terms)

    lines = [
        {
            "theta": value,
            "estimator": model.criterion.name,
            "efficiency": model.efficiency([value])[0],
        }
        for model in (estimator(family, name) for name in names[1:])
        for value in np.arange(1, 100) / 100
    ]
    write_table(pd.DataFrame(lines), curves)


def simulated(
    family: ParametricChain, theta: float, n: int, replicates: int, names: list[str], rng: Seed
) -> dict[Any, Any]:
    """For each estimator, n times the variance of its estimates, with its standard error."""
    study = simulate_estimates(replace(family, bounds=WIDER), [theta], n, replicates, names, rng)
    errors = study.errors(theta)
    columns = {"simulated": n * errors.sd**2, "simulated_se": n * errors.variance_se}
    return pd.DataFrame(columns).to_dict("index")


def exact(family: ParametricChain, theta: float, name: str) -> dict[str, Any]:
    model = estimator(family, name)
    row = {
        "theta": theta,
        "estimator": name,
        "variance": model.asymptotic_variance([theta]).item(),
        "efficiency": model.efficiency([theta]).item(),
    }
    if model.k is not None:
        theorem = family.theorem([theta])
        row["theorem_printed"] = theorem.variance(model.k, corrected=False).item()
        row["theorem_corrected"] = theorem.variance(model.k).item()
    return row
