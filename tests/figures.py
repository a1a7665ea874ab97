"""Finds what a journal would send a figure back for, from where its texts are drawn."""

import re
from itertools import combinations

import numpy as np
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox

from markovlab.plots import style

SLACK = 0.01  # inches by which boxes of text may meet, as glyphs do not fill them
SMALLEST_PANEL = 0.15  # inches
ABSURD = 1e10


def faults(figure):
    """Each clipped, overprinted or ill-written text, unnamed axis and absurd range, in words."""
    with style.laid_out(figure):
        figure.draw_without_rendering()
        boxes = [(text, text.get_window_extent()) for text in _texts(figure)]
        slack = SLACK * figure.dpi
        panels = [ax for ax in figure.axes if ax.axison]
        found = [fault for ax in panels for fault in _of_panel(ax)]
        for text, box in boxes:
            words = text.get_text()
            if not all(figure.bbox.padded(slack).contains(*corner) for corner in box.corners()):
                found.append(f"clipped: {words!r}")
            if re.search(r"\de[+−-]\d|^[−-]?\d+e\d+$|mathdefault|\b(nan|inf)\b", words):
                found.append(f"not a plain number: {words!r}")
            if any(text not in ax.texts and _meet(box, ax.bbox, slack) for ax in panels):
                found.append(f"over a panel: {words!r}")
    return found + [
        f"overprinted: {a.get_text()!r} and {b.get_text()!r}"
        for (a, first), (b, second) in combinations(boxes, 2)
        if _meet(first, second, slack)
    ]


def _meet(a: Bbox, b: Bbox, slack):
    (left, bottom), (right, top) = a.get_points().tolist()
    (x0, y0), (x1, y1) = b.get_points().tolist()
    return min(right, x1) - max(left, x0) > slack and min(top, y1) - max(bottom, y0) > slack


def _texts(figure):
    """All that are drawn, but for legends within a panel."""
    texts = list(figure.texts)
    for legend in figure.legends:
        texts += [legend.get_title(), *legend.get_texts()]
    for ax in figure.axes:
        texts += [child for child in ax.get_children() if hasattr(child, "get_text")]
        for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
            texts += [axis.label, axis.get_offset_text(), *_tick_labels(axis)]
    return [text for text in texts if text.get_visible() and text.get_text().strip()]


def _tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = [*axis.get_major_ticks(), *axis.get_minor_ticks()]
    shown = [tick for tick in ticks if low <= tick.get_loc() <= high]
    return [x for tick in shown for x in (tick.label1, tick.label2) if x.get_visible()]


def _of_panel(ax):
    figure, place = ax.figure, f"panel {ax.figure.axes.index(ax)}"
    if min(ax.bbox.size) < SMALLEST_PANEL * figure.dpi and ax.get_label() != "<colorbar>":
        yield f"squeezed: {place}"
    for name, axis, shared in (
        ("x", ax.xaxis, figure.get_supxlabel()),
        ("y", ax.yaxis, figure.get_supylabel()),
    ):
        if not np.abs(axis.get_view_interval()).max() < ABSURD:
            yield f"absurd range: {name} of {place}"
        labels = [x.get_text() for x in _tick_labels(axis) if x.get_text()]
        numbers = all(re.fullmatch(r"[−\d.,%π/-]+", label) for label in labels)
        names = isinstance(axis.get_major_locator(), FixedLocator) and not numbers
        if labels and not (names or shared or any(map(_label(name), _in_line(ax, name)))):
            yield f"unnamed: {name} of {place}"


def _label(name):
    return lambda ax: getattr(ax, f"get_{name}label")()


def _in_line(ax, name):
    """The panel, and those whose label may serve it: below it for x, and to its left for y."""
    own = ax.get_position()
    for other in ax.figure.axes:
        box = other.get_position()
        below = np.isclose(box.x0, own.x0) and box.y0 < own.y0
        left = np.isclose(box.y0, own.y0) and box.x0 < own.x0
        joined = getattr(ax, f"get_shared_{name}_axes")().joined(ax, other)
        if other is ax or (joined and (below if name == "x" else left)):
            yield other
