"""The larvae's turns as left, straight or right: the order of the chain, its fits, and tests."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.chains.free.model import MarkovChain
from markovlab.chains.free.order import select_order
from markovlab.comparison.compare import compare, compare_individuals
from markovlab.core.random import stream
from markovlab.io.write import write_table
from markovlab.study.animals import chosen, split

TURNS = ["right", "straight", "left"]  # by increasing angle: positive is anticlockwise
EVERY = "all larvae"
MOST_PAIRED = 6  # more larvae than this are compared all at once, not in pairs
KEPT = "statistic", "df", "chi2_pvalue", "pvalue", "mc_error", "calibration"


def run(
    steps: Path,
    orders: Path,
    fits: Path,
    tests: Path,
    individuals: list[str] | str,
    straight: float,
    max_order: int,
    draws: int,
    seed: int,
) -> None:
    table = pd.read_parquet(steps)
    limit = np.radians(straight)
    value = pd.cut(table["angle"], [-np.inf, -limit, limit, np.inf], labels=TURNS)
    turns = table[["id", "segment", "group"]].assign(value=value)
    larvae = chosen(turns, individuals)
    larvae = larvae if len(larvae) <= MOST_PAIRED else {}
    samples = {EVERY: turns, **larvae}

    selected = {
        name: select_order(rows, max_order, draws=draws, rng=stream(seed, "turn order", name))
        for name, rows in samples.items()
    }
    write_table(pd.concat(selected, names=["sample"]).reset_index(), orders)

    model = MarkovChain(int(selected[EVERY].bic.idxmin()), TURNS[::-1])
    summaries = {name: model.fit(rows).summary() for name, rows in samples.items()}
    write_table(pd.concat(summaries, names=["sample"]).reset_index(), fits)

    def options(name: str) -> dict[str, Any]:
        return {"draws": draws, "rng": stream(seed, "turn test", name)}

    results = {"among all larvae": compare_individuals(model, turns, **options(EVERY))}
    for group in split(turns, "group"), larvae:
        for a, b in combinations(group, 2):
            name = f"{a} against {b}"
            results[name] = compare(model, group[a], group[b], **options(name))
    rows = [
        {"comparison": name, "order": model.order} | {key: getattr(test, key) for key in KEPT}
        for name, test in results.items()
    ]
    write_table(pd.DataFrame(rows), tests)
