"""A font for every character of a figure, or a note that says which one to install."""

import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from markovlab.core.errors import InputError, listing
from markovlab.io.write import atomic

FAMILY = "DejaVu Sans"  # comes with Matplotlib, so figures are alike on every machine
COMMON = frozenset(map(chr, [*range(0x20, 0x7F), *range(0xA1, 0x100)])) | set("−–…→≤≥₁₂θκμπχ")
_CHINESE = {"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "FULLWIDTH"}


UNSHAPED = (
    "Matplotlib before 3.11 cannot join or order the letters of Arabic, Hebrew and Indian scripts, "
    "so such labels are drawn wrongly. Upgrade it: pip install --upgrade matplotlib."
)
OUTLINED = (
    "Some labels need the font {}, which is not TrueType, so the text of their PDF figures cannot "
    "be edited. That of SVG figures can. A TrueType font for the script, such as those from "
    "fonts.google.com/noto, gives editable PDF too."
)


class Assigned(NamedTuple):
    """What came of finding a figure's fonts."""

    notes: list[str]
    not_truetype: list[str]  # families, which Matplotlib would embed in a PDF as if they were


class Missing(str):
    """The note that no installed font has some `characters`."""

    characters: frozenset[str]


def assign(figure: Figure, trimmed: bool = True) -> Assigned:
    """Give each text fonts that have its characters. The notes name those that none has."""
    texts = list(_texts(figure))
    used = {c for c in "".join(text.get_text() for text in texts) if c.isprintable()}
    if used <= COMMON:
        families, lacking = [_trimmed() if trimmed else FAMILY], frozenset[str]()
    else:
        families, lacking = _covering(frozenset(used))
    for text in texts:
        text.set_fontfamily(families if trimmed else [*families, "sans-serif"])
    shaped = any(
        unicodedata.bidirectional(c) in ("R", "AL") or unicodedata.category(c) == "Mc" for c in used
    )
    notes = _notes(lacking) + [UNSHAPED] * (shaped and mpl.__version_info__ < (3, 11))
    return Assigned(notes, [family for family in families[1:] if not _truetype(family)])


def _texts(artist: Artist) -> Iterator[Text]:
    if isinstance(artist, Text):
        yield artist
    elif isinstance(artist, Axis):  # whose children would include minor ticks, made for the purpose
        artist.get_majorticklabels()  # which have no text until they are asked for
        for tick in artist.majorTicks:
            yield from (tick.label1, tick.label2)
        yield from (artist.label, artist.offsetText)
    else:
        for child in artist.get_children():
            yield from _texts(child)


def once(notes: Iterable[str]) -> list[str]:
    """The notes of several figures, with each missing font named once."""
    notes = list(notes)
    lacking = {c for note in notes if isinstance(note, Missing) for c in note.characters}
    return [*_notes(lacking), *dict.fromkeys(x for x in notes if not isinstance(x, Missing))]


def _notes(lacking: Set[str]) -> list[str]:
    if not lacking:
        return []
    shown = " ".join(sorted(lacking)[:20]) + " …" * (len(lacking) > 20)
    note = Missing(
        f"No installed font has the characters {shown}, so the figures show boxes in their place. "
        f"Install {listing(sorted(set(map(_suggested, lacking))))} (free, from "
        "fonts.google.com/noto; on Debian and Ubuntu, in the packages fonts-noto-core and "
        "fonts-noto-cjk), and draw the figures again."
    )
    note.characters = frozenset(lacking)
    return [note]


def _suggested(character: str) -> str:
    """Noto's fonts are named after scripts, as Unicode's letters are."""
    script = unicodedata.name(character, "?").replace("-", " ").split()[0]
    if script in _CHINESE:
        return "Noto Sans CJK"
    kind = unicodedata.category(character)
    if kind[0] in "LM" and script != "?":
        return f"Noto Sans {script.title()}"
    return "Noto Emoji" if ord(character) >= 0x1F300 and kind == "So" else "Noto Sans Symbols"


@cache
def _trimmed() -> str:
    """The family of a small copy of the font, kept beside Matplotlib's own list of fonts.

    Each PDF embeds the glyphs that it uses. Picking them from the whole font takes longer than
    drawing the figure.
    """
    characters = "".join(sorted(COMMON))
    key = zlib.crc32(f"{mpl.__version__}{characters}".encode())
    path = Path(mpl.get_cachedir()) / f"markovlab-{key:08x}.ttf"
    try:
        font_manager.get_font(path)
    except (OSError, RuntimeError):  # absent or damaged
        from fontTools import subset

        options = subset.Options(hinting=False, notdef_outline=True, glyph_names=True)
        options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM", "kern"]
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=characters)
        whole = Path(mpl.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
        try:
            with subset.load_font(whole, options) as font, atomic(path) as temporary:
                subsetter.subset(font)
                font.save(temporary)
        except InputError:  # nowhere to keep it
            return FAMILY
    fontManager.ttflist.append(FontEntry(str(path), name=f"{FAMILY} trimmed", size="scalable"))
    return fontManager.ttflist[-1].name


@cache
def _covering(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Few families that have these characters between them, and the characters that none has."""
    families, lacking = [FAMILY], characters - _held(FAMILY, characters)
    # Han characters have regional forms, and a font for each.
    region = " JP" if any("ぁ" <= c <= "ヿ" for c in lacking) else " SC"
    while lacking:
        held = {family: found for family in _installed() if (found := _held(family, lacking))}
        if not held:
            break
        families.append(max(held, key=lambda x: (len(held[x]), _truetype(x), x.endswith(region))))
        lacking -= held[families[-1]]
    return families, lacking


def _held(family: str, characters: Set[str]) -> set[str]:
    try:
        font = _font(family)
    except (OSError, RuntimeError, ValueError):  # removed or damaged since it was listed
        return set()
    return {c for c in characters if font.get_char_index(ord(c))}


def _truetype(family: str) -> bool:
    from fontTools.ttLib import TTFont

    with TTFont(_font(family).fname, fontNumber=0, lazy=True) as font:
        return "glyf" in font


def _font(family: str) -> FT2Font:
    wanted = FontProperties(family=[family])
    path = fontManager.findfont(wanted, fallback_to_default=False, rebuild_if_missing=False)
    return font_manager.get_font(path)


@cache
def _installed() -> list[str]:
    """The families that have a regular face, those without serifs first."""
    # Matplotlib lists the fonts only once, so it would miss one installed on our advice.
    listed = {font.fname for font in fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - listed):
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(path)
    names = {x.name for x in fontManager.ttflist if x.style == "normal" and x.weight == 400}
    # A font of last resort has a box for every character.
    names = {name for name in names if "lastresort" not in name.lower().replace(" ", "")}
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, len(name), name))
