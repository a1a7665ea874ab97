"""The parts of a report, for its notebook. What is passed in is shown as text, never as HTML."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup
from PIL import Image

from markovlab.report.wording import number

DPI, PREVIEW_DPI = 300, 150  # as in plots/style.py, whose import would cost a report a second
SHOWN_DPI = 125  # an inch of every figure is shown equally large
SHORT = 32  # characters
FOLDED = 25  # a table with more rows than this starts closed

Formats = Mapping[str, str | Callable[[Any], str]]
_open: list[list[Markup]] = []  # what is being collected, the innermost last


class Cell(NamedTuple):
    """What is shown, the number that it sorts by, and whether it stands out."""

    text: str
    key: float | None = None
    strong: bool = False


@contextmanager
def collected() -> Iterator[list[Markup]]:
    """Gather what is shown within. Outside this, as in Jupyter, each part is displayed at once."""
    _open.append([])
    try:
        yield _open[-1]
    finally:
        _open.pop()


def heading(text: str, level: int = 2) -> None:
    _show(f"<h{level}>{{}}</h{level}>", text)


def answer(text: str, points: Iterable[str] = ()) -> None:
    """What a report leads with."""
    _show('<div class="answer"><p>{}</p>{}</div>', text, _list(points))


def say(text: str) -> None:
    _show("<p>{}</p>", text)


def warn(text: str) -> None:
    _show('<p class="warning">{}</p>', text)


def limit(title: str, text: str, advice: str) -> None:
    """Something that limits the answer, and what to do next. Backticks mark a config's keys."""
    parts = enumerate(advice.split("`"))
    steps = Markup().join(Markup("<code>{}</code>").format(x) if k % 2 else x for k, x in parts)
    steps = steps and Markup(" <b>Next:</b> {}").format(steps)
    _show('<p class="warning"><b>{}.</b> {}{}</p>', title, text, steps)


def bullets(items: Iterable[str]) -> None:
    _show("{}", _list(items))


def links(pages: Mapping[str, str]) -> None:
    """A list of other pages in the same folder, from each file's name to its title."""
    bullets(Markup('<a href="./{}">{}</a>').format(*item) for item in pages.items())


def picture(images: Iterable[str | bytes], caption: str) -> None:
    """Embed previews, or the PNGs among these files, side by side where they fit."""
    tags = []
    for image in images:
        if isinstance(image, str) and not image.endswith(".png"):
            continue
        content = image if isinstance(image, bytes) else Path(image).read_bytes()
        opened = Image.open(io.BytesIO(content))
        shown = opened.width * SHOWN_DPI / (PREVIEW_DPI if isinstance(image, bytes) else DPI)
        source = f"data:{opened.get_format_mimetype()};base64,{base64.b64encode(content).decode()}"
        tags.append(Markup('<img src="{}" alt="{}" width="{:.0f}">').format(source, caption, shown))
    if tags:
        _show("<figure>{}<figcaption>{}</figcaption></figure>", Markup().join(tags), caption)


@contextmanager
def section(title: str, opened: bool = False) -> Iterator[None]:
    """What is shown inside can be folded away under the title."""
    with collected() as parts:
        yield
    template = "<details{}><summary>{}</summary>{}</details>"
    _show(template, " open" * opened, title, Markup().join(parts))


def show(
    table: pd.DataFrame, caption: str, formats: Formats | None = None, folded: bool | None = None
) -> None:
    """A table without its index. `formats` maps a column to a spec such as ".2f", or a function."""

    def cell(column: str, value: Any) -> Markup:
        spec = (formats or {}).get(column, number if isinstance(value, float) else str)
        text = "" if pd.isna(value) else spec(value) if callable(spec) else format(value, spec)
        text = text.replace("-", "−") if isinstance(value, float) else text
        return Markup("<td{}>{}").format(kinds[column], text)

    def kind(values: pd.Series) -> str:
        """Numbers are set to the right, and short texts stay on one line."""
        if pd.api.types.is_numeric_dtype(values):
            return " class=n"
        return " class=s" * all(len(str(value)) <= SHORT for value in values)

    kinds = {column: kind(table[column]) for column in table}
    head = Markup().join(Markup("<th{}>{}").format(kinds[c], c) for c in table)
    body = Markup().join(
        Markup("<tr>") + Markup().join(cell(*item) for item in row.items())
        for row in table.to_dict("records")
    )
    grid = '<div class="scroll"><table><thead><tr>{1}</thead><tbody>{2}</tbody></table></div>'
    if len(table) > FOLDED if folded is None else folded:
        _show(f"<details><summary>{{0}}</summary>{grid}</details>", caption, head, body)
    else:
        _show(f"<figure><figcaption>{{0}}</figcaption>{grid}</figure>", caption, head, body)


def sortable(
    columns: Sequence[str], rows: Iterable[tuple[Sequence[Cell], list[Markup]]], caption: str
) -> None:
    """A table that sorts by any column. Each row's first cell opens what was `collected` for it."""

    def cell(one: Cell, template: str = "{}") -> Markup:
        key = Markup(' data-key="{:.6g}"').format(one.key) if pd.notna(one.key) else ""
        text = Markup("<b>{}</b>").format(one.text) if one.strong else one.text
        return Markup(f"<td{{}}>{template}").format(key, text)

    body = Markup().join(
        Markup('<tbody><tr>{}{}<tr class="more"><td colspan="{}">{}</tbody>').format(
            cell(first, "<details><summary>{}</summary></details>"),
            Markup().join(map(cell, others)),
            len(columns),
            Markup().join(detail),
        )
        for (first, *others), detail in rows
    )
    head = Markup().join(Markup("<th><button>{}</button>").format(name) for name in columns)
    grid = '<div class="scroll"><table class="sortable"><thead><tr>{1}</thead>{2}</table></div>'
    _show(
        f'<figure class="wide"><figcaption>{{0}}</figcaption>{grid}</figure>', caption, head, body
    )


def pvalue(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _list(items: Iterable[str]) -> Markup:
    listed = Markup().join(Markup("<li>{}</li>").format(item) for item in items)
    return listed and Markup("<ul>{}</ul>").format(listed)


def _show(template: str, *values: object) -> None:
    part = Markup(template).format(*values)
    if _open:
        _open[-1].append(part)
    else:
        from IPython.display import HTML, display

        display(HTML(str(part)))
