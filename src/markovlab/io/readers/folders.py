"""Taking each recording once from the files that a tracker leaves in a folder."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from markovlab.core.errors import InputError, listing
from markovlab.io import files

# DeepLabCut appends the name of its network to that of the video.
_NETWORK = re.compile(r"(DLC|DeepCut)_.*shuffle\d+.*")
_DERIVED = re.compile(r"_(filtered|skeleton|tidy)$")
_TRAINING = re.compile(r"CollectedData_|machinelabels")  # DeepLabCut's labelled frames


def video(path: Path) -> str:
    """The name of the recording that a file comes from."""
    return _NETWORK.sub("", _DERIVED.sub("", files.stem(path)).removesuffix(".analysis"))


def _recording(path: Path) -> tuple[Path, str]:
    folder = path.absolute().parent
    # idtracker.ai keeps its text files one folder further down.
    return folder.parent if folder.name == "trajectories_csv" else folder, video(path)


def once_each(paths: list[Path], chosen: Collection[Path] = ()) -> list[Path]:
    """Of the files of one recording, those `chosen` by a sheet or a dict (as resolved paths), or
    else the tracker's own: unfiltered, and binary rather than rounded text."""
    copies: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        copies.setdefault(_recording(path), []).append(path)
    taken = set()
    for own in copies.values():
        if named := [path for path in own if path.resolve() in chosen]:
            taken |= set(named)
        elif not _TRAINING.match(own[0].name):
            taken.add(_best(own))
    return [path for path in paths if path in taken] or paths


def _best(copies: list[Path]) -> Path:
    if (
        len(runs := {_DERIVED.sub("", files.stem(p)) for p in copies if _NETWORK.search(p.name)})
        > 1
    ):
        raise InputError(
            f"{copies[0].parent} holds several analyses of one video: {listing(sorted(runs))}. "
            'Name the files of one, with a pattern such as "*shuffle1_200000.h5".'
        )

    def rank(path: Path) -> tuple[bool, ...]:
        derived, ending = _DERIVED.search(files.stem(path)), files.ending(path)
        return bool(derived), ending not in {*files.HDF5, ".npz"}, ending == ".txt"  # often a log

    return min(copies, key=rank)


def passed_over(copies: list[Path], empty: list[Path], others: Iterable[Path]) -> list[str]:
    """The note on the files that were not read."""
    kinds = {
        "further files of a recording, or frames for training": [path.name for path in copies],
        "files with no tracks or series": [path.name for path in empty],
        "other kinds of file": sorted({path.suffix.lower() or path.name for path in others}),
    }
    said = [f"{kind} ({listing(dict.fromkeys(own))})" for kind, own in kinds.items() if own]
    return [f"Passed over: {'; '.join(said)}."] if said else []
