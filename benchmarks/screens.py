"""What a screen costs beside fitting its lines once, and how its time and its report grow."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy import require
from benchmarks.timing import Timed, once, row
from markovlab.pipeline.config import load
from markovlab.pipeline.steps import report
from markovlab.pipeline.steps.study import figures, model, prepare
from markovlab.pipeline.steps.validity.animals import Animals
from markovlab.pipeline.studies import model_only, outputs, reading, settings_of_tests
from markovlab.study.animals import model_and_table, split

MOVEMENT = {"states": 2, "streams": {"step": {"family": "gamma"}, "angle": {"family": "vonmises"}}}
MOST_FITS = 6


def cost() -> list[dict]:
    """Of five simulated lines; or of the study in the folder that BENCHMARK_STUDY names."""
    _timed(3)  # loads the code
    given = os.environ.get("BENCHMARK_STUDY")
    found = _timed(Path(given).resolve() if given else 5)
    study, fits = found["study"], found["fits"]
    note = f"{study.seconds / fits.seconds:.1f} times as long (target: at most {MOST_FITS})"
    name = f"A screen of {found['lines']} lines, less its figures"
    return [row(name, study, "one fit to each line", fits, 1 / MOST_FITS, note)]


def growth(few: int = 10, many: int = 100) -> list[dict]:
    _timed(3)
    small, large = _timed(few), _timed(many)
    whole = [Timed(x["study"].seconds + x["figures"].seconds) for x in (large, small)]
    note = (
        f"{whole[0].seconds / whole[1].seconds:.1f} times as long; the report has "
        f"{large['bytes'] / 1e6:.2f} MB against {small['bytes'] / 1e6:.2f}"
    )
    return [row(f"A screen of {many} lines", whole[0], f"{few} lines", whole[1], few / many, note)]


def write_screen(folder: Path, lines: int, animals: int = 10, steps: int = 300) -> None:
    """A simulated screen, whose first line is the control. Every tenth after it is a mutant."""
    rng, tables = np.random.default_rng(lines), []
    for line in range(lines):
        kind = line // 10 % 3 if line % 10 == 1 else None
        leaving = (0.15, 0.3 if kind == 0 else 0.1)
        count = animals * (1 + (line == 0))
        paths = Animals(count, steps, leaving=leaving).states(rng)
        for animal, path in enumerate(paths):
            speed, straightness = rng.lognormal(0, 0.15, 2) * [
                1 - (kind == 1) / 2.5,
                1 - (kind == 2) / 1.5,
            ]
            length = speed * rng.gamma(np.array([2, 12])[path], np.array([0.15, 0.1])[path])
            heading = rng.vonmises(0, straightness * np.array([1, 20])[path]).cumsum()
            place = np.cumsum(length * np.exp(1j * heading))
            name = f"R{line:02}A{line * 7 % 12 + 1:02}-GAL4" if line else "control"
            columns = {"id": f"{name}_{animal}", "line": name, "time_s": np.arange(steps) / 2}
            tables.append(pd.DataFrame(columns | {"x": place.real, "y": place.imag}))
    pd.concat(tables).round(4).to_csv(folder / "simulated.csv", index=False)
    study = {
        "title": f"A simulated screen of {lines} lines",
        "simulated": True,
        "data": {"files": "simulated.csv", "unit": "mm"},
        "groups": {"by": "line", "control": "control"},
        "models": {"movement": MOVEMENT},
        "hypotheses": ["all", "transitions"],
    }
    (folder / "config.yaml").write_text(json.dumps({"version": 1, "study": study}), "utf-8")


def _timed(source: Path | int) -> dict[str, Any]:
    """The steps of a study's first model, in this process and in a folder of their own."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if isinstance(source, int):
            write_screen(Path(), source)
        else:
            for path in source.iterdir():
                if path.name != "results":
                    Path(path.name).symlink_to(path)
        config = load(Path("config.yaml"))
        study, seed = config["study"], config["seed"]
        ((name, spec),) = study["models"].items()
        work = Path("results/work/study")
        work.mkdir(parents=True)
        steps, checks, notes = (work / x for x in ("steps.parquet", "data.csv", "notes.json"))
        made, drawn = (
            {k: Path(x) for k, x in outputs(study, name)[s].items()} for s in ("model", "figures")
        )
        shared = {"steps": steps, "name": name, "fits": work / "fits", **made}
        jobs: list[Callable[[], None]] = [
            lambda: prepare.run(steps, checks, notes, **reading(study)),
            lambda: model.run(
                spec=model_only(spec), seed=seed, settings=settings_of_tests(study, name), **shared
            ),
            lambda: figures.run(work / "figures", notes=notes, study=study, **shared, **drawn),
            lambda: report.run(
                work / "page",
                ["study"],
                study=study,
                seed=seed,
                data_checks=checks,
                data_notes=notes,
            ),
        ]
        times = [once(job) for job in jobs]
        hmm, table = model_and_table(model_only(spec), steps)
        lines = split(table, "group").values()
        fits = once(lambda: [hmm.fit(rows) for rows in lines])
        require(pd.read_csv(made["tests"])["pvalue"].notna().all(), "a test has no p-value")
        drawing = times.pop(2)
        found = {"study": Timed(sum(x.seconds for x in times)), "figures": drawing, "fits": fits}
        return found | {"lines": len(lines), "bytes": (work / "page").stat().st_size}
