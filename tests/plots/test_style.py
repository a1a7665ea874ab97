import io
import logging
import warnings
from functools import cache
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from figures import faults
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.colors import to_rgb
from PIL import Image
from scipy.stats import chi2

from markovlab.plots import fonts, scales, style, tests


def small(label="a line"):
    figure, ax = style.single(2.5, 1.2)
    ax.plot([0, 1], label=label)
    ax.set(xlabel="x", ylabel="y", xticks=[0, 1], yticks=[0, 1])
    style.legend(figure)
    return figure, ax


def test_each_kind_of_fault_is_found():
    figure, ax = small()
    assert faults(figure) == []
    ax.set(xlabel="", ylim=(0, 1e35), yticks=[])
    ax.set_position([0.3, 0.3, 0.6, 0.05])
    for x, text in (0.95, "runs off"), (0.1, "one"), (0.12, "1.2e+05 ms"):
        figure.text(x, 0.3, text)
    found = {fault.split(":")[0] for fault in faults(figure)}
    assert found == {
        "clipped", "overprinted", "over a panel", "not a plain number", "unnamed", "absurd range",
        "squeezed",
    }  # fmt: skip


def test_files_are_reproducible_and_hold_a_users_text_as_text(tmp_path):
    label, kinds = "_<b>$5 or $6", ["svg", "pdf", "webp", "png"]
    for name in "ab":
        assert style.save(small(label)[0], [tmp_path / f"{name}.{kind}" for kind in kinds]) == []
    for kind in kinds:
        assert (tmp_path / f"a.{kind}").read_bytes() == (tmp_path / f"b.{kind}").read_bytes()
    (text,) = (x for x in ElementTree.parse(tmp_path / "a.svg").iter() if x.text == label)
    assert "'DejaVu Sans'," in text.get("style")
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    light = Image.open(io.BytesIO(style.preview(small()[0])))
    assert light.size == Image.open(tmp_path / "a.webp").size == (375, 180)
    assert Image.open(tmp_path / "a.png").size == (750, 360)


@pytest.fixture
def folder_of_fonts(tmp_path, monkeypatch):
    """A machine with DejaVu Sans and whatever the test puts in this folder."""
    manager = font_manager.fontManager
    own = [font for font in manager.ttflist if font.name.startswith(("DejaVu Sans", "Last"))]
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: map(str, tmp_path.glob("*.ttf")))
    for name in "_installed", "_covering", "_trimmed":
        monkeypatch.setattr(fonts, name, cache(getattr(fonts, name).__wrapped__))
    return tmp_path


def test_a_missing_font_is_named_once_with_no_warning(folder_of_fonts, caplog):
    with warnings.catch_warnings(action="error"), caplog.at_level(logging.WARNING):
        notes = [
            note
            for label in ("野生 αβ жук", "野 क")
            for note in style.save(small(label)[0], folder_of_fonts / "a.png")
        ]
    (note,) = fonts.once(notes)
    assert "characters क 生 野," in note
    assert "Noto Sans CJK, Noto Sans Devanagari" in note
    assert not caplog.records


def test_a_font_is_found_though_matplotlib_has_not_listed_it(folder_of_fonts):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in (0, 900), (900, 900), (900, 0):
        pen.lineTo(corner)
    pen.closePath()
    builder, glyphs = FontBuilder(1000), {".notdef": TTGlyphPen(None).glyph(), "box": pen.glyph()}
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord("野"): "box"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": "Boxes", "styleName": "Regular", "psName": "Boxes"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(folder_of_fonts / "boxes.ttf")
    figure, ax = small()
    ax.set_yticks([0], ["野"])
    assert style.save(figure, folder_of_fonts / "a.pdf") == []
    assert b"+Boxes" in (folder_of_fonts / "a.pdf").read_bytes()


# Normal sight, then Machado, Oliveira and Fernandes's protanopia, deuteranopia and tritanopia.
SIGHTS = [
    np.eye(3),
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]
XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])


def gaps(a, b):
    """The CIELAB distance between two colours, for each kind of sight."""
    seen = (np.array([to_rgb(a), to_rgb(b)]) ** 2.2 @ np.transpose(SIGHTS, (0, 2, 1))).clip(0, 1)
    x, y, z = np.diff(np.cbrt((seen @ XYZ.T).clip(0.003)), axis=1)[:, 0].T
    return np.linalg.norm([116 * y, 500 * (x - y), 200 * (y - z)], axis=0)


def test_colours_differ_also_for_colour_blind_readers_and_are_never_recycled():
    assert gaps("#D62728", "#2CA02C").min() < 12  # the usual red and green would fail
    for palette in style.PALETTE, style.GROUP_PALETTE:
        assert min(gaps(a, b).min() for a, b in combinations(palette, 2)) > 12
    assert min(gaps(a, b)[0] for a in style.PALETTE for b in style.GROUP_PALETTE) > 20
    assert len({style.state_colour(state) for state in range(1, 41)}) == 40
    assert {style.group_colour(k, 9) for k in range(9)} == {style.group_colour(50)} == {style.GREY}


def test_an_interval_with_no_limit_ends_in_an_arrow_and_others_are_whole():
    rows = pd.DataFrame([[1, 0, 1e35], [2, -np.inf, 3], [1.5, -1, 4]], columns=scales.ENDS)
    _, ax = style.single()
    low, high = ax.set_xlim(scales.limits(*rows.to_numpy().T))
    assert -3 < low < -1
    assert 4 < high < 6
    scales.intervals(ax, range(3), rows, color="k")
    arrows = {line.get_marker(): line.get_xydata().tolist() for line in ax.lines[1:-1]}
    assert arrows == {4: [[low, 1]], 5: [[high, 0]]}


def test_the_null_law_is_chi_square():
    x, y = tests.null_distribution(3.0, 5).axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, chi2.pdf(x, 5))


def test_of_many_groups_each_shows_how_many_it_differs_from():
    pairs = pd.DataFrame(combinations(map(str, range(21)), 2), columns=["a", "b"])
    pairs["adjusted_pvalue"] = np.where(pairs["b"] == "20", 0.05, 0.06)
    ax = tests.pairwise(pairs).axes[0]
    assert ax.get_yticklabels()[0].get_text() == "20"
    assert ax.lines[0].get_xdata().tolist() == [20] + [1] * 20


def test_shortened_names_stay_apart():
    names = [f"{'a' * 60}{k}{'b' * 60}" for k in range(40)]
    assert len(set(scales.row_names(names)[0])) == 40


def test_time_is_in_rows_unless_one_interval_has_a_unit():
    rows = pd.DataFrame({"interval": [0.5, 0.5, 2]})
    assert scales.RowTime.of(rows[:2]) == scales.ROWS
    rows.attrs["time"] = "s"
    assert scales.RowTime.of(rows[:2]) == (0.5, "s")
    assert scales.RowTime.of(rows) == scales.ROWS
