"""How a rule calls a step.

    rule sizes:
        input: chunks=[...]
        output: sizes=table("lrt_size")
        log: "results/logs/simulations/sizes.log"
        params: **step("sizes.table", levels=config["levels"])
        run: execute(params, input, output, log, threads)

calls `run(chunks=[Path, ...], sizes=Path, levels=...)` of steps/sizes/table.py. The name
"sizes.table:calibration" calls that function in place of `run`. The settings and a hash of the
step's code are params, so a change to either reruns the rule and nothing else does.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from markovlab.pipeline import ROOT, lifecycle, workers
from markovlab.pipeline.code import PACKAGE, fingerprint


def step(name: str, /, uses: Iterable[Path] = (), **settings: Any) -> dict[str, Any]:
    """The params of a rule. A setting is plain data, or a function of the wildcards."""

    def resolve(wildcards: Any) -> str:
        return json.dumps({k: v(wildcards) if callable(v) else v for k, v in settings.items()})

    script = Path(PACKAGE, "pipeline", "steps", *name.partition(":")[0].split("."))
    code = fingerprint(script.with_suffix(".py"), *uses)
    return {"step": name, "code": code, "settings": resolve}


def execute(params: Any, input: Any, output: Any, log: Any, threads: int) -> None:
    """Run a rule's step in a worker process, and leave its cost or its error on record."""
    files = {"inputs": dict(input.items()), "outputs": dict(output.items())}
    job = {"name": params.step, "settings": json.loads(params.settings), **files}
    lifecycle.record(Path(log[0]))
    outcome = workers.submit(job, Path(log[0]), threads)
    lifecycle.record(Path(log[0]), **outcome)
    if outcome["error"]:
        raise RuntimeError(outcome["error"])


def notebooks(*names: str, **parameters: Any) -> dict[str, Any]:
    """The params of a rule that turns notebooks of reports/, end to end, into its output `page`.

    The rule's named inputs and the `parameters` become the parameters of the notebooks.
    """
    sources = [ROOT / "reports" / f"{name}.py" for name in names]
    frame = [ROOT / "reports" / name for name in ("page.html.j2", "sort.js")]
    return step("report", uses=[*sources, *frame], notebooks=names, **parameters)


def table(name: str) -> str:
    return f"results/tables/{name}.csv"


def figure(name: str) -> list[str]:
    return [f"results/figures/{name}.png", f"results/figures/{name}.pdf"]


def published(name: str) -> str:
    """A table of values as a paper prints them."""
    return str(ROOT / "data" / "published" / f"{name}.csv")
