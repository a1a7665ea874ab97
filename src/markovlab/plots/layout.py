"""Fitting text to its room: wrapping, and a layout that leaves nothing clipped or overprinted."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from markovlab.plots import fonts

MOST_LINES = 4
MOST_PASSES = 4  # of laying out; nearly every figure needs one, or two if a text was wrapped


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
    kept = min(len(whole), int(lines * inches / width(" ", size))) // 2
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
        for _ in range(MOST_PASSES):
            super().execute(fig)
            changed = [_wrap(text, room, whole) for text, room in _rooms(fig)]
            changed += [_thin(axis) for ax in fig.axes for axis in (ax.xaxis, ax.yaxis)]
            if not any(changed):
                return
        super().execute(fig)


def _rooms(figure: Figure) -> Iterator[tuple[Text, float]]:
    """Each title and label, with the pixels that it may take along its line."""
    slack = 0.08 * figure.dpi
    for text in figure.texts:
        yield text, figure.bbox.size[int(text.get_rotation() == 90)] - 2 * slack
    for ax in figure.axes:
        for text in ax.get_children():
            if isinstance(text, Text) and text not in ax.texts:  # one of its three titles
                yield text, ax.bbox.width + slack / 2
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


def _thin(axis: Axis) -> bool:
    """Ask for fewer ticks if their numbers touch. Matplotlib supposes that they are short."""
    locator = axis.get_major_locator()
    if axis.axis_name != "x" or not isinstance(locator, MaxNLocator) or not axis.axes.axison:  # type: ignore[attr-defined]
        return False
    low, high = sorted(axis.get_view_interval())
    labels = [x for x in axis.get_majorticklabels() if low <= x.get_position()[0] <= high]
    if max((len(x.get_text()) for x in labels), default=0) <= 3 or labels[0].get_rotation():
        return False
    boxes = [label.get_window_extent().padded(0.02 * axis.axes.figure.dpi) for label in labels]
    if crowded := any(a.overlaps(b) for a, b in pairwise(boxes)):
        locator.set_params(nbins=max(len(labels) - 2, 1), min_n_ticks=1 + (len(labels) > 2))
    return crowded
