"""What can be checked of the first paper's Tables 1 and 2 without its data."""

from pathlib import Path

import numpy as np
import pandas as pd

from markovlab.comparison.planning.size import simulate_test
from markovlab.core.random import stream
from markovlab.io.write import write_table
from markovlab.papers.designs import HYPOTHESES, LARVA, LENGTH, printed_larva
from markovlab.papers.printed import checked_pvalues, checked_shares


def run(
    printed_fits: Path,
    printed_tests: Path,
    fits: Path,
    tests: Path,
    statistics: Path,
    replicates: int,
    seed: int,
) -> None:
    one, two = (
        checked_shares(pd.read_csv(printed_fits)),
        checked_pvalues(pd.read_csv(printed_tests)),
    )
    truths = {row["larva"]: printed_larva(row) for row in one.to_dict("records")}

    simulated = {}
    for row in two.itertuples():
        name = f"{row.larva_a} {row.larva_b} {row.hypothesis}"
        simulated[name] = simulate_test(
            LARVA,
            truths[row.larva_a],
            truths[row.larva_b],
            n=(LENGTH, LENGTH),
            equal=HYPOTHESES[row.hypothesis],
            replicates=replicates,
            rng=stream(seed, "published", name),
        ).statistics
    draws = pd.DataFrame(simulated)
    two["replicates"] = replicates
    two["failed"] = draws.isna().sum().to_numpy()
    for name, level in ("025", 0.025), ("median", 0.5), ("975", 0.975):
        two[f"simulated_{name}"] = draws.quantile(level).to_numpy()
    two["percentile"] = np.asarray((draws <= two.statistic.to_numpy()).sum() / draws.count())
    write_table(one, fits)
    write_table(two, tests)
    write_table(draws, statistics)
