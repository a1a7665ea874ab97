"""How time and memory grow with the size of the job."""

import resource
import tracemalloc
from collections.abc import Callable
from functools import partial

import markovlab as ml
from benchmarks.accuracy import require, require_close
from benchmarks.models import FIGURE_1, LARVA, normal, pooled, two_groups, two_larvae
from benchmarks.timing import fastest, once, row

MOST_GB = 2
MOST_GROWTH = 12  # "about tenfold"
LAW = normal(2)


def _on_series(method: Callable) -> Callable[[int], Callable]:
    return lambda n: partial(method, LAW.simulate(n, rng=0))


# Job: its usual size, and what makes the work of a size.
JOBS = {
    "fit, {:,} rows": (10**5, _on_series(LAW.model.fit)),
    "posteriors, {:,} rows": (10**6, _on_series(LAW.state_probabilities)),
    "Viterbi, {:,} rows": (10**6, _on_series(LAW.decode)),
    "pooled fit, {:,} tracks of 50": (
        1000,
        lambda n: partial(pooled(LAW.model).fit, list(LAW.simulate(50 * n, rng=0).reshape(n, 50))),
    ),
    "99 bootstrap draws, {} angles": (
        180,
        lambda n: partial(ml.compare, LARVA, *two_larvae(n), calibration="bootstrap", draws=99),
    ),
    "49 permutations of pooled fits, groups of {}": (
        15,
        lambda n: partial(
            ml.compare, pooled(LARVA), *two_groups(n), calibration="permutation", draws=49
        ),
    ),
    "simulate_test, {:,} replicates": (
        1000,
        lambda n: partial(
            ml.simulate_test, FIGURE_1.model, FIGURE_1, FIGURE_1, n=200, replicates=n
        ),
    ),
}


def memory() -> list[dict]:
    LAW.model.fit(LAW.simulate(10**5, rng=0))
    y = LAW.simulate(10**7, rng=0)
    fit = once(lambda: LAW.model.fit(y))
    require(fit.result.converged, "the fit did not converge")
    require_close("the means", fit.result.emissions["mean"], LAW.emissions["mean"], 0.005)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    note = f"the process peaks at {peak:.2f} GB, simulation included (target: {MOST_GB} GB)"
    return [row("Memory: default fit, 10^7 rows", fit, note=note) | {"met": peak < MOST_GB}]


def scaling() -> list[dict]:
    rows = []
    for name, (size, make) in JOBS.items():
        works = make(size), make(10 * size)
        usual, large = (fastest(work, 0.2) for work in works)
        before, after = map(_allocated, works)
        time, space = large.seconds / usual.seconds, after / before
        note = f"time × {time:.1f}, memory × {space:.1f} ({after / 1e6:,.0f} MB)"
        found = row(f"Ten times: {name.format(size)}", large, note=note)
        rows.append(found | {"met": max(time, space) <= MOST_GROWTH})
    return rows


def _allocated(work: Callable) -> int:
    """Peak bytes. Tracing slows the work, so it is a call of its own."""
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak
