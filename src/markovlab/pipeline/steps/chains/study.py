"""Table 2 of the second paper. Computing times go apart from the table, which must repeat."""

from itertools import product
from pathlib import Path

import pandas as pd

from markovlab.chains.parametric.examples import azzalini
from markovlab.chains.parametric.simulation import estimator_names, simulate_estimates
from markovlab.core.random import stream
from markovlab.io.write import write_table

REPEATS = 3  # of each timing; the fastest counts, which also leaves out compilation
ON_BOUND = 1e-6


def run(
    study: Path,
    times: Path,
    delta: float,
    orders: list[int],
    theta: list[float],
    n: list[int],
    replicates: int,
    seed: int,
) -> None:
    family, names = azzalini(delta), estimator_names(orders)
    errors, seconds = {}, {}
    for cell in product(theta, n):
        runs = [
            simulate_estimates(
                family, [cell[0]], cell[1], replicates, names, stream(seed, "chain study", *cell)
            )
            for _ in range(REPEATS)
        ]
        on_bound = [
            ((x < ON_BOUND) | (x > 1 - ON_BOUND)).mean() for x in runs[0].estimates.values()
        ]
        errors[cell] = runs[0].errors(cell[0]).assign(on_bound=on_bound, replicates=replicates)
        seconds[cell] = pd.DataFrame([one.seconds for one in runs]).min().rename("cpu_seconds")
    for parts, path in (errors, study), (seconds, times):
        write_table(pd.concat(parts, names=["theta", "n", "estimator"]).reset_index(), path)
