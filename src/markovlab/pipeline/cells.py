"""The cells of the simulation studies, and their division into jobs.

A cell is plain data: a name, a hypothesis, a number of replicates and its samples, each with a
family, `theta` (the two means or rates), `transitions` (a12 and a21) and a length `n`.
"""

from collections import defaultdict
from itertools import product
from typing import Any

Cell = dict[str, Any]


def size_cells(settings: dict[str, Any]) -> list[Cell]:
    """The grid of Section 4, the unequal lengths of Figure 3, and the extra cells."""
    replicates, unequal = settings["replicates"], settings["unequal"]
    axes = (settings[key] for key in ("emissions", "transitions", "hypotheses", "n"))
    grid = [
        _pair("grid", emission, transitions, hypothesis, (n, n), replicates)
        for emission, transitions, hypothesis, n in product(*axes)
    ]
    first = settings["emissions"][0], settings["transitions"][0]
    figure3 = [
        _pair("unequal", *first, "hom", (unequal["n1"], n2), unequal["replicates"])
        for n2 in unequal["n2"]
    ]
    extra = [
        {**cell, "name": name, "part": "extra", "batch": "extra", "replicates": replicates}
        for name, cell in settings["extra"].items()
    ]
    return grid + figure3 + extra


def calibration_cells(cells: dict[str, Cell], size: dict[str, int]) -> list[Cell]:
    """The cells to be tested with the default calibration, with these replicates and draws."""
    listed = []
    for name, cell in cells.items():
        part = "groups" if any(s["individuals"] > 1 for s in cell["samples"]) else "series"
        listed.append({**cell, **size, "name": name, "part": part, "batch": part})
    return listed


def chunks(cells: list[Cell], size: int) -> dict[str, list[Cell]]:
    """The work of each job: up to `size` replicates of every cell in one batch."""
    jobs = defaultdict(list)
    for cell in cells:
        for index, (start, stop) in enumerate(spans(cell["replicates"], size)):
            share = {"chunk": index, "replicates": stop - start}
            jobs[f"{cell['batch']}.{index}"].append(cell | share)
    return dict(jobs)


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """The start and stop of each run of up to `size` among `count` replicates."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def _pair(
    part: str, emission: dict, transitions: list, hypothesis: str, n: tuple, replicates: int
) -> Cell:
    law = "{}_{:g}_{:g}".format(emission["family"], *emission["theta"])
    (a12, a21), (n1, n2) = transitions, n
    return {
        "name": f"{part} {law} a={a12:g},{a21:g} {hypothesis} n={n1},{n2}",
        "part": part,
        "batch": law if part == "grid" else part,
        "hypothesis": hypothesis,
        "replicates": replicates,
        "samples": [{**emission, "transitions": transitions, "n": length} for length in n],
    }
