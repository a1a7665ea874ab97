"""Notebooks to one self-contained HTML page."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from nbconvert import HTMLExporter
from traitlets.config import Config

from markovlab.pipeline import ROOT

REPORTS = ROOT / "reports"


def run(page: Path, notebooks: list[str], **parameters: Any) -> None:
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source.ipynb")
        nbformat.write(join(notebooks), source)
        # papermill only warns of a parameter that the notebook does not have.
        if stray := set(parameters) - set(papermill.inspect_notebook(source)):
            raise TypeError(f"The notebooks {notebooks} have no parameters {sorted(stray)}.")
        executed = papermill.execute_notebook(
            source,
            None,
            parameters=json.loads(json.dumps(parameters, default=str)),
            progress_bar=False,
            # Socket files, because kernels that start together can pick the same port.
            config=Config(KernelManager={"transport": "ipc", "ip": f"{scratch}/kernel"}),
        )
    exporter = HTMLExporter(
        template_name="basic",
        template_file=str(REPORTS / "page.html.j2"),
        exclude_anchor_links=True,
    )
    page.write_text(exporter.from_notebook_node(executed)[0], encoding="utf-8")


def join(names: list[str]) -> nbformat.NotebookNode:
    """The notebooks end to end, under one cell that holds the parameters of all."""
    cells = [cell for name in names for cell in jupytext.read(REPORTS / f"{name}.py").cells]
    declared = [cell for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    # papermill sees only one parameter on a line.
    given = re.findall(r"(\w+) =", "\n".join(cell.source for cell in declared))
    first = nbformat.v4.new_code_cell("\n".join(f"{name} = None" for name in given))
    first.metadata["tags"] = ["parameters"]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(
        cells=[first, *(cell for cell in cells if cell not in declared)],
        metadata={"kernelspec": kernel},
    )
