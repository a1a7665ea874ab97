"""The power of the default test against the number of individuals in each group."""

from pathlib import Path

from markovlab.comparison.planning.power import power
from markovlab.core.random import stream
from markovlab.io.write import write_table
from markovlab.papers.designs import HYPOTHESES, model_and_truth


def run(curve: Path, design: dict, replicates: int, seed: int) -> None:
    (model, first), (_, second) = map(model_and_truth, design["samples"])
    result = power(
        model,
        first,
        second,
        n=tuple(sample["n"] for sample in design["samples"]),
        individuals=design["individuals"],
        spread=design["spread"],
        equal=HYPOTHESES[design["hypothesis"]],
        rng=stream(seed, "power"),
        replicates=replicates,
    )
    write_table(result.curve.assign(replicates=replicates), curve)
