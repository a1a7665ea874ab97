"""The parts of a report, for its notebook. What is passed in is shown as text, never as HTML."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, display
from markupsafe import Markup

DPI = 300  # as in style.save, whose import would cost every report a second
FOLDED = 25  # a table with more rows than this starts closed


def heading(text: str, level: int = 2) -> None:
    _show(f"<h{level}>{{}}</h{level}>", text)


def answer(text: str) -> None:
    """The sentence that a report leads with."""
    _show('<p class="answer">{}</p>', text)


def say(text: str) -> None:
    _show("<p>{}</p>", text)


def warn(text: str) -> None:
    _show('<p class="warning">{}</p>', text)


def bullets(items: Iterable[str]) -> None:
    if listed := Markup().join(Markup("<li>{}</li>").format(item) for item in items):
        _show("<ul>{}</ul>", listed)


def picture(paths: Iterable[str], caption: str) -> None:
    """Embed the PNGs among these files, side by side where they fit."""
    tag = Markup('<img src="data:image/png;base64,{}" alt="{}" width="{:.0f}">')
    pngs = [Path(path).read_bytes() for path in paths if path.endswith(".png")]
    # A PNG states its width in bytes 16 to 20. An inch of every figure is shown equally large.
    images = Markup().join(
        tag.format(base64.b64encode(png).decode(), caption, int.from_bytes(png[16:20]) * 125 / DPI)
        for png in pngs
    )
    _show("<figure>{}<figcaption>{}</figcaption></figure>", images, caption)


@contextmanager
def section(title: str, opened: bool = False) -> Iterator[None]:
    """What is shown inside can be folded away under the title."""
    _show("<details{}><summary>{}</summary>", " open" * opened, title)
    yield
    _show("</details>")


def show(
    table: pd.DataFrame,
    caption: str,
    formats: Mapping[str, str | Callable[[Any], str]] | None = None,
    folded: bool | None = None,
) -> None:
    """A table without its index. `formats` maps a column to a spec such as ".2f", or a function."""

    def cell(column: str, value: Any) -> Markup:
        spec = (formats or {}).get(column, number if isinstance(value, float) else str)
        text = "" if pd.isna(value) else spec(value) if callable(spec) else format(value, spec)
        text = text.replace("-", "−") if isinstance(value, float) else text
        return Markup('<td class="{}">{}</td>').format(kinds[column], text)

    kinds = {c: "number" if pd.api.types.is_numeric_dtype(table[c]) else "text" for c in table}
    head = Markup().join(Markup('<th class="{}">{}</th>').format(kinds[c], c) for c in table)
    body = Markup().join(
        Markup("<tr>{}</tr>").format(Markup().join(cell(*item) for item in row.items()))
        for row in table.to_dict("records")
    )
    grid = '<div class="scroll"><table><thead><tr>{1}</tr></thead><tbody>{2}</tbody></table></div>'
    if len(table) > FOLDED if folded is None else folded:
        _show(f"<details><summary>{{0}}</summary>{grid}</details>", caption, head, body)
    else:
        _show(f"<figure><figcaption>{{0}}</figcaption>{grid}</figure>", caption, head, body)


def number(value: float) -> str:
    """Three significant digits, without an exponent where none is needed."""
    if value == 0 or 1e3 <= abs(value) < 1e7:
        return f"{value:.0f}".replace("-", "−")
    return f"{value:#.3g}".rstrip(".").replace("-", "−")


def pvalue(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _show(template: str, *values: object) -> None:
    display(HTML(str(Markup(template).format(*values))))
