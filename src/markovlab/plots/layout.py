"""Fitting text to its room: wrapping, and a layout that leaves nothing clipped or overprinted."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from markovlab.plots import fonts

MOST_LINES = 4
MOST_PASSES = 3  # of wrapping, which changes the room; most figures need none


def width(text: str, size: float = 8) -> float:
    """About how many inches the longest line takes, at a font size in points."""
    return max(sum(map(_ems, line)) for line in text.split("\n")) * size / 72


def _ems(character: str) -> float:
    if character in "mwMW@%" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if unicodedata.combining(character):
        return 0.0
    return 0.36 if character in " .,:;/()[]-'fijltI" else 0.72 if character.isupper() else 0.62


def wrapped(text: object, inches: float, size: float = 8, lines: int = MOST_LINES) -> str:
    """The text in lines of about this width. If they are too many, its middle gives way to "…".

    Names of lines and files tend to differ at their ends.

    Examples
    --------
    >>> wrapped("w1118; UAS-TNT/GMR_57C10_AE_01", 1.2)
    'w1118; UAS-TNT/\\nGMR_57C10_AE_01'
    >>> wrapped("w1118; UAS-TNT/GMR_57C10_AE_01", 1.2, lines=1)
    'w1118; U…10_AE_01'
    """
    whole = shown = str(text)
    fitting = min(lines * inches / (width(whole.replace("\n", " "), size) or 1), 1)
    kept = int(fitting * len(whole) / 2) + 1  # characters at each end
    while len(found := list(_lines(shown, inches, size))) > lines and kept:
        shown, kept = f"{whole[:kept]}…{whole[-kept:]}".replace("\n", " "), kept - 1
    return "\n".join(found)


def _lines(text: str, inches: float, size: float) -> Iterator[str]:
    for paragraph in text.split("\n"):
        line = ""
        for word in re.split(r"(?<=[ _/>-])", paragraph):
            for piece in word if width(word.rstrip(), size) > inches else [word]:
                if line and width((line + piece).rstrip(), size) > inches:
                    yield line.rstrip()
                    line = ""
                line += piece
        yield line.rstrip()


class Layout(ConstrainedLayoutEngine):
    """Matplotlib's constrained layout, which also finds fonts, wraps labels and thins ticks."""

    def execute(self, fig: Figure) -> None:
        fonts.assign(fig)
        whole: dict[Text, str] = {}
        super().execute(fig)
        for _ in range(MOST_PASSES):
            if not sum(_wrap(text, room, whole) for text, room in _rooms(fig)):
                break
            super().execute(fig)
        for ax in fig.axes:
            _thin(ax)


def _rooms(figure: Figure) -> Iterator[tuple[Text, float]]:
    """Each title and label, with the pixels that it may take along its line."""
    slack = 0.08 * figure.dpi
    for text in figure.texts:
        yield text, figure.bbox.size[int(text.get_rotation() == 90)] - 2 * slack
    for ax in figure.axes:
        for child in ax.get_children():
            if isinstance(child, Text) and child not in ax.texts:  # one of its three titles
                yield child, ax.bbox.width + slack / 2
        yield ax.xaxis.label, ax.bbox.width + slack
        yield ax.yaxis.label, ax.bbox.height + slack


def _wrap(text: Text, room: float, whole: dict[Text, str]) -> bool:
    if not (shown := text.get_text()):
        return False
    length = text.get_window_extent().size[int(text.get_rotation() == 90)]
    if length > room:
        inches = 0.97 * width(shown) * room / length
        text.set_text(wrapped(whole.setdefault(text, shown), inches))
    return text.get_text() != shown


def _thin(ax: Axes) -> None:
    """Keep fewer ticks along x if their numbers touch. Matplotlib supposes that they are short."""
    if not ax.axison or isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        return
    ax.apply_aspect()
    low, high = sorted(ax.get_xlim())
    labels = [x for x in ax.get_xticklabels() if low <= x.get_position()[0] <= high]
    boxes = [label.get_window_extent().padded(0.025 * ax.figure.dpi) for label in labels]
    places, step = [label.get_position()[0] for label in labels], 1
    start = places.index(0) if 0 in places else 0
    while any(a.overlaps(b) for a, b in pairwise(boxes[start % step :: step])):
        step += 1
    if step > 1:
        ax.xaxis.set_major_locator(FixedLocator(places[start % step :: step]))
