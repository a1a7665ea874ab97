"""Notebooks to one self-contained HTML page.

A notebook is a file in jupytext's percent format. Its cells run here, in order. No Jupyter kernel
takes part, so no other that is installed can get in the way.
"""

import base64
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import Template
from markdown_it import MarkdownIt
from markupsafe import Markup

from markovlab.pipeline import ROOT
from markovlab.report.page import collected

REPORTS = ROOT / "reports"
CELL = re.compile(r"^# %%(.*)\n((?:(?!# %%).*\n)*)", re.MULTILINE)


def run(page: Path, notebooks: list[str], **parameters: Any) -> None:
    """The notebooks run end to end. Each declares its parameters in a cell with that tag."""
    cells = [cell for name in notebooks for cell in _cells(REPORTS / f"{name}.py")]
    names: dict[str, Any] = {}
    for kind, code in cells:
        if "parameters" in kind:
            exec(code, names)
    if stray := parameters.keys() - names.keys():
        raise TypeError(f"The notebooks {notebooks} have no parameters {sorted(stray)}.")
    names |= {name: _plain(value) for name, value in parameters.items()}
    with collected() as parts:
        for kind, code in cells:
            if "markdown" in kind:
                parts.append(Markup(MarkdownIt().render(code)))
            elif "parameters" not in kind:
                exec(code, names)
    template = Template((REPORTS / "page.html.j2").read_text(encoding="utf-8"), autoescape=True)
    # The page's policy lets only this script run.
    script = (REPORTS / "sort.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    text = template.render(body=Markup("\n").join(parts), script=Markup(script), digest=digest)
    page.write_text(text, encoding="utf-8", newline="\n")


def _cells(path: Path) -> Iterator[tuple[str, Any]]:
    """Each cell's heading, with its prose or its compiled code."""
    text = path.read_text(encoding="utf-8")
    for cell in CELL.finditer(text):
        if "markdown" in cell[1]:
            yield cell[1], re.sub(r"(?m)^# ?", "", cell[2])
        else:  # padded, so that a traceback gives the file's line
            yield (
                cell[1],
                compile("\n" * text.count("\n", 0, cell.start(2)) + cell[2], path, "exec"),
            )


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
