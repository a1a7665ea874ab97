"""Time markovlab beside its peers, on simulated data, and print a Markdown table."""

import argparse
import sys
from time import perf_counter

from benchmarks.report import heading, table
from benchmarks.timing import isolated

# Each is a function of this package, with its arguments, that returns rows of the table.
WORKLOADS = {
    "w1": ["replicates.run"],
    "w2": ["larvae.many_starts"],
    "w3": ["long_series.passes"],
    "w3-fit2": ["long_series.fits", 2],
    "w3-fit4": ["long_series.fits", 4],
    "w3-fit8": ["long_series.fits", 8],
    "depmix": ["depmix.fits"],
    "regression": ["formulas.regression"],
    "glm-hmm": ["formulas.glm_hmm"],
    "formula-cost": ["formulas.cost_per_row"],
    "multivariate": ["extensions.multivariate"],
    "semi-markov": ["extensions.semi_markov"],
    "chains": ["chains.run"],
    "reading": ["reading.run"],
    "bootstrap": ["larvae.bootstrap"],
    "permutations": ["larvae.permutations"],
    "mixed": ["populations.mixed_fits"],
    "draws": ["populations.draws"],
    "animals": ["populations.animals"],
    "short-tracks": ["populations.short_tracks"],
    "screen": ["screens.cost"],
    "screen-growth": ["screens.growth"],
    "cores": ["cores.library"],
    "memory": ["growth.memory"],
    "scaling": ["growth.scaling"],
    "shapes": ["sweep.shapes"],
    "families": ["sweep.families"],
    "heavy-families": ["fits.heavy_families"],
    "spare-states": ["fits.spare_states"],
    "features": ["sweep.features"],
    "startup": ["startup.commands"],
    "first-call": ["startup.first_call"],
    "example": ["startup.example_study"],
    "pipeline": ["cores.pipeline"],
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default all but the pipeline"
    )
    names = parser.parse_args().names or [name for name in WORKLOADS if name != "pipeline"]
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"unknown workload {unknown[0]!r}; choose from {', '.join(WORKLOADS)}")
    rows, failed = [], []
    for name in names:
        start = perf_counter()
        try:
            rows += isolated(*WORKLOADS[name])
        except ChildProcessError as error:  # the other workloads are still worth running
            print(error, file=sys.stderr)
            failed.append(name)
            rows.append({"workload": name, "verdict": "**FAILED**"})
        print(f"{name}: {perf_counter() - start:.0f} s", file=sys.stderr)
    print(heading(), table(rows), sep="\n\n")
    if failed:
        sys.exit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
