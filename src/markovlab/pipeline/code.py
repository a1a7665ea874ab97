"""Fingerprints of code, so that editing a module reruns exactly the rules that import it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Every run reads the imports of the whole package, and parsing all of its code would take a second.
_IMPORT = re.compile(r"^ *(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)


def fingerprint(*scripts: Path) -> str:
    """A hash of the scripts and of every module of ours that they import, however indirectly."""
    digests = sorted(hashlib.sha256(path.read_bytes()).digest() for path in dependencies(scripts))
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def dependencies(scripts: Iterable[Path]) -> set[Path]:
    found: set[Path] = set()
    waiting = list(scripts)
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += _imports(path)
    return found


@cache
def _imports(path: Path) -> list[Path]:
    if path.suffix != ".py":
        return []
    return [file for name in _imported_names(path) for file in _files(PACKAGE, name)]


def _imported_names(path: Path) -> Iterator[str]:
    code = re.sub("#.*", "", path.read_text(encoding="utf-8"))
    for dots, origin, names in _IMPORT.findall(code):
        package = path.parents[len(dots) - 1].relative_to(PACKAGE.parent).parts if dots else ()
        module = ".".join(filter(None, [*package, origin]))
        for name in re.findall(r"([\w.*]+)(?: as \w+)?", names):
            whole = f"{module}.{name}" if module else name
            yield whole if _files(PACKAGE, whole) else module


@cache
def _files(root: Path, module: str) -> list[Path]:
    """A module's source. A package counts in full, because it may load its parts lazily."""
    top, *parts = module.split(".")
    if top != root.name:
        return []
    path = root.joinpath(*parts)
    # Compared by name, since a file system that ignores case would take `HMM` for `hmm`.
    siblings = {entry.name for entry in path.parent.iterdir()} if path.parent.is_dir() else set()
    if path.name in siblings:
        return list(path.rglob("*.py"))
    return [path.with_suffix(".py")] if f"{path.name}.py" in siblings else []
