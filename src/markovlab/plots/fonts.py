"""A font for every character of a figure, or a note that says which one to install."""

import unicodedata
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.text import Text

from markovlab.core.errors import InputError, listing
from markovlab.io.write import atomic

FAMILY = "DejaVu Sans"  # comes with Matplotlib, so figures are alike on every machine
COMMON = frozenset(map(chr, [*range(0x20, 0x7F), *range(0xA1, 0x100)])) | set("−–…→≤≥₁₂θκμπχ")
_CHINESE = {"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "FULLWIDTH"}


class Missing(str):
    """The note that no installed font has some `characters`."""

    characters: frozenset[str]


def assign(figure: Figure, trimmed: bool = True) -> list[str]:
    """Give each text fonts that have its characters. The notes name those that none has."""
    texts = figure.findobj(Text)
    # Named ticks have no text until they are drawn.
    ticks = [
        label
        for ax in figure.axes
        for axis in (ax.xaxis, ax.yaxis)
        if not isinstance(axis.get_major_formatter(), mpl.ticker.ScalarFormatter)
        for label in axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
    ]
    used = {c for c in "".join([*ticks, *(text.get_text() for text in texts)]) if c.isprintable()}
    if used <= COMMON:
        families, lacking = [_trimmed() if trimmed else FAMILY], set[str]()
    else:
        families, lacking = _covering(used)
    for text in texts:
        text.set_fontfamily(families if trimmed else [*families, "sans-serif"])
    return _notes(lacking)


def once(notes: Iterable[str]) -> list[str]:
    """The notes of several figures, with each missing font named once."""
    notes = list(notes)
    lacking = {c for note in notes if isinstance(note, Missing) for c in note.characters}
    return [*_notes(lacking), *dict.fromkeys(x for x in notes if not isinstance(x, Missing))]


def _notes(lacking: set[str]) -> list[str]:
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


def _covering(characters: set[str]) -> tuple[list[str], set[str]]:
    """Few families that have these characters between them, and the characters that none has."""
    families, lacking = [FAMILY], characters - _held(FAMILY, characters)
    while lacking:
        best = max(_installed(), key=lambda family: len(_held(family, lacking)), default=FAMILY)
        if not (found := _held(best, lacking)):
            break
        families.append(best)
        lacking -= found
    return families, lacking


def _held(family: str, characters: set[str]) -> set[str]:
    return {c for c in characters if _has(family, c)}


@cache
def _has(family: str, character: str) -> bool:
    with suppress(OSError, RuntimeError, ValueError):  # removed or damaged since it was listed
        wanted = FontProperties(family=[family])
        path = fontManager.findfont(wanted, fallback_to_default=False, rebuild_if_missing=False)
        return font_manager.get_font(path).get_char_index(ord(character)) > 0
    return False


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
