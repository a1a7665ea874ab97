"""The look of every figure: journal widths, colours for states and groups, legends and files."""

import colorsys
import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from PIL import Image

from markovlab.plots import fonts
from markovlab.plots.layout import Layout, width, wrapped
from markovlab.plots.scales import Grouped, Sparse

# States have Okabe and Ito's colours, but for black, which draws totals, and yellow, which is too
# pale for a line. Groups have others. Each set stays apart in all three kinds of colour blindness.
PALETTE = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#661100", "#DDCC77"]
GROUP_PALETTE = ["#000000", "#785EF0", "#EE6677", "#AAAA00", "#882255", "#332288"]
ACCENT = "#C8102E"  # of a finding, which is neither a state nor a group
GREY = "#666666"
BAND = "#E2E2E2"
COLUMN, PAGE = 3.5, 7.2  # inches
DPI, PREVIEW_DPI = 300, 150
MOST_VECTORS = 2000  # points or segments; a denser layer is an image within the vector file

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "figure.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "figure.labelsize": 8,
    "axes.titley": 1.0,  # saves a search for the title's place at each drawing
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 12),
    "text.hinting": "no_hinting",  # so that a text has one width at every resolution
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "markovlab",
    # A label such as "$5 or $10" stays text. Write symbols in Unicode.
    "text.parse_math": False,
}


def panels(
    rows: int = 1, columns: int = 1, width: float = PAGE, height: float = 2.3, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its 2-D array of axes. `height` is that of one row, in inches."""
    mpl.rcParams.update(STYLE)
    figure = Figure(figsize=(width, rows * height), layout=Layout())
    FigureCanvasAgg(figure)
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_locator(Sparse())
            axis.set_major_formatter(Grouped())
        ax.spines[:].set_in_layout(False)  # they lie within their ticks, and are slow to measure
    return figure, axes


def grid(
    count: int, columns: int, width: float = PAGE, height: float = 2.3, **options: Any
) -> tuple[Figure, list[Axes]]:
    """`count` panels, row by row. The rest of the last row stays blank."""
    figure, axes = panels(math.ceil(count / columns), columns, width, height, **options)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


def single(width: float = COLUMN, height: float = 2.3) -> tuple[Figure, Axes]:
    figure, axes = panels(1, 1, width, height)
    return figure, axes[0, 0]


def title(figure: Figure, text: str) -> None:
    """A title for a finished figure. A legend above its panels has that place, and so takes it."""
    if above := [legend for legend in figure.legends if legend.get_gid() == "upper"]:
        lines = wrapped(text, figure.get_figwidth() - 0.3), above[0].get_title().get_text()
        above[0].set_title("\n".join(filter(None, lines)))
        above[0].get_title().set_multialignment("center")
    else:
        figure.suptitle(text)
    grow(figure, 0.2)


def grow(figure: Figure, inches: float) -> None:
    """Add height, for text that would otherwise take it from the panels."""
    figure.set_figheight(figure.get_figheight() + inches)


def legend(
    figure: Figure,
    place: str = "upper center",
    keys: Mapping[str, Artist] | None = None,
    **options: Any,
) -> None:
    """A legend outside the panels: of `keys`, or else of all that has a label.

    It has as many columns as fit, up to `ncols`. The figure grows by any rows after the first.
    """
    if not (keys := _labelled(figure) if keys is None else keys):
        return
    room, beside = figure.get_figwidth() - 0.2, place.startswith(("left", "right"))
    labels = [wrapped(label, min(room - 0.5, 2 if beside else 5)) for label in keys]
    if options.get("title"):
        options["title"] = wrapped(options["title"], room - 0.1)
    for columns in range(1 if beside else min(options.pop("ncols", 9), len(keys)), 0, -1):
        stacks = np.array_split(np.array(labels, object), columns)
        if sum(max(map(width, stack)) + 0.42 for stack in stacks) <= room:
            break
    if not beside:
        height = max(sum(0.18 + 0.13 * label.count("\n") for label in stack) for stack in stacks)
        grow(figure, height - 0.18)
    look: Any = {"loc": f"outside {place}", "handlelength": 1.6, "columnspacing": 1.2} | options
    # Matplotlib may drop a label that starts with "_", but not one that is set afterwards.
    drawn = figure.legend(list(keys.values()), ["key"] * len(keys), ncols=columns, **look)
    drawn.set_gid(place.split()[0])
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)


def _labelled(figure: Figure) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    artist: Any
    for artist in (x for ax in figure.axes for x in (*ax.get_children(), *ax.containers)):
        label = artist.get_label()
        if isinstance(label, str) and not re.fullmatch(r"|_(child|container)\d+|_nolegend_", label):
            keys.setdefault(label, artist)
    return keys


def state_colour(state: int) -> str:
    """The colour of a state, counted from 1. Past the palette, each has a new hue."""
    if state <= len(PALETTE):
        return PALETTE[state - 1]
    return to_hex(colorsys.hls_to_rgb(state * 0.618 % 1, 0.35 + 0.15 * (state % 3), 0.55))


def state_names(states: int, names: Sequence[str] | None = None) -> list[str]:
    """A name for each state: those given, then "State 3" and so on."""
    given = [] if names is None else list(names)[:states]
    return given + [f"State {j + 1}" for j in range(len(given), states)]


def state_keys(states: int, names: Sequence[str] | None = None) -> dict[str, Artist]:
    """The states, for `legend`."""
    return {
        name: Line2D([], [], color=state_colour(state), lw=2)
        for state, name in enumerate(state_names(states, names), start=1)
    }


def group_colour(index: int, count: int = 0) -> str:
    """The colour of a group, counted from 0, among `count` of them.

    If they outnumber the colours then all are grey, and the figure must name each where it lies.
    """
    return GROUP_PALETTE[index] if max(index + 1, count) <= len(GROUP_PALETTE) else GREY


def save(figure: Figure, paths: Path | Iterable[Path]) -> list[str]:
    """Write the figure in the format of each path, with no date, so that reruns are identical.

    A path that ends in .webp gets the `preview`, at little cost if a PNG is written too. The notes
    that are returned name any characters that lack a font; `fonts.once` joins several figures'.
    """
    paths, image = [paths] if isinstance(paths, Path) else list(paths), None
    with laid_out(figure) as (notes, not_truetype):
        for path in sorted(paths, key=lambda path: path.suffix.lower() != ".png"):
            suffix = path.suffix.lower()
            if suffix == ".png":
                image = _image(figure, DPI)
                image.save(path, dpi=(DPI, DPI), compress_level=2)
            elif suffix == ".webp":
                path.write_bytes(_light(figure, image))
            else:
                if suffix == ".svg":  # which names its fonts for the reader's machine to find
                    fonts.assign(figure, trimmed=False)
                elif not_truetype:
                    mpl.rcParams["pdf.fonttype"] = 3
                    notes.append(fonts.OUTLINED.format(" and ".join(not_truetype)))
                undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(suffix)
                figure.savefig(path, dpi=DPI, metadata=undated)
                if suffix == ".svg":
                    fonts.assign(figure)
    return notes


def preview(figure: Figure) -> bytes:
    """A light WebP image of the figure, for a page."""
    with laid_out(figure):
        return _light(figure, None)


@contextmanager
def laid_out(figure: Figure) -> Iterator[fonts.Assigned]:
    """Fix the places of everything, once for all formats, and find the fonts."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        if isinstance(engine := figure.get_layout_engine(), Layout):
            engine.execute(figure)
            mpl.rcParams.update(
                {"figure.autolayout": False, "figure.constrained_layout.use": False}
            )
            figure.set_layout_engine(None)
        yield fonts.assign(figure)


def _image(figure: Figure, dpi: int) -> Image.Image:
    before, canvas = figure.dpi, FigureCanvasAgg(figure)
    figure.set_dpi(dpi)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    figure.set_dpi(before)
    return image


def _light(figure: Figure, full: Image.Image | None) -> bytes:
    image = _image(figure, PREVIEW_DPI) if full is None else full.reduce(DPI // PREVIEW_DPI)
    image.thumbnail((16383, 16383))  # the most that WebP holds
    image.save(file := io.BytesIO(), "webp", quality=75, method=0)
    return file.getvalue()


def message(text: str) -> Figure:
    """A figure that says why there is nothing to draw."""
    figure, ax = single(PAGE, 0.5)
    ax.set_axis_off()
    ax.text(0.5, 0.5, text, ha="center", va="center", color=GREY)
    return figure
