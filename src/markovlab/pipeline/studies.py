"""What the study rules need to know before any job runs."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from markovlab.core.errors import InputError, listing, unknown
from markovlab.pipeline import ROOT

DOWNLOADED = Path("data/downloads/larvae")
DOWNLOADED_SHEET = "data/downloads/larvae.csv"
TRACK_STREAMS = ("step", "speed", "angle")
FOR_TRACKS = ("format", "x", "y", "lonlat", "fps", "point", "confidence", "scale")
FOR_HMMS = ("states", "streams", "transitions")
FOR_CHAINS = ("order", "stream", "cuts", "symbols", "missing", "forbidden")


@cache
def larva_source() -> dict[str, Any]:
    return yaml.safe_load((ROOT / "data" / "downloads.yaml").read_bytes())["larvae"]


def downloaded_tracks() -> list[str]:
    dishes = larva_source()["tracks"]
    return [f"{DOWNLOADED}/{dish}/{number}.csv" for dish in dishes for number in dishes[dish]]


def data_sources(data: dict[str, Any], downloads: bool) -> tuple[list[str], str]:
    """The files that another rule makes, and a hash of the names, sizes and dates of the rest.

    As inputs of the rule, the user's files would go unnoticed when replaced by older ones.
    """
    made = {str(DOWNLOADED): downloaded_tracks(), DOWNLOADED_SHEET: [DOWNLOADED_SHEET]}
    names = [*data["files"], *filter(None, [data.get("sheet")])]
    awaited = [path for name in names if downloads for path in made.get(name, [])]
    if not (own := [name for name in names if not (downloads and name in made)]):
        return awaited, ""
    from markovlab.io.files import expand
    from markovlab.io.readers.sheets import read_sheet

    paths = expand(own)
    if data.get("sheet") in own:
        sheet = read_sheet(data["sheet"], paths, encoding=data.get("encoding", "utf-8"))
        paths += map(Path, sheet.get("file", []))
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return awaited, hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]


def reading(study: dict[str, Any]) -> dict[str, Any]:
    """The settings that decide how the files are read, once the models are known to suit them."""
    data, groups = study["data"], study["groups"]
    if data["values"] and (stray := [key for key in FOR_TRACKS if key in data]):
        raise InputError(f"study.data: {listing(stray)} is for positions, not for `values`.")
    if data["degrees"] and not set(data["degrees"]) <= set(data["values"]):
        raise InputError("study.data: `degrees` must name columns that are in `values`.")
    if "by" not in groups and any(groups.values()):
        raise InputError("study.groups needs `by`, the column that names the groups.")
    symbols, formulas = set(), set()
    for name, model in study["models"].items():
        streams = _streams(name, model, data["values"] or TRACK_STREAMS)
        symbols |= {stream for stream, symbolic in streams.items() if symbolic}
        formulas |= {model["transitions"]} if "transitions" in model else set()
    if symbols and not data["values"]:
        raise InputError(f"{listing(sorted(symbols))} holds numbers: a chain needs `cuts` for it.")
    options = {key: value for key, value in data.items() if key != "unit"}
    labels = {key: value for key, value in groups.items() if key != "paired"}
    return {"symbols": sorted(symbols), "formulas": sorted(formulas), **labels, **options}


def hypotheses(study: dict[str, Any], model: str) -> list[str | list[str]]:
    """A model's own, or the study's. A chain has only transitions, so it needs one test."""
    spec = study["models"][model]
    return spec.get("hypotheses", ["all"] if "order" in spec else study["hypotheses"])


def model_only(spec: dict[str, Any]) -> dict[str, Any]:
    """Without the hypotheses, so that a change to those refits nothing."""
    return {key: value for key, value in spec.items() if key != "hypotheses"}


def _streams(name: str, model: dict[str, Any], available: Any) -> dict[str, bool]:
    """The columns that a model reads, and whether each holds symbols."""
    hidden, chain = (any(key in model for key in keys) for keys in (FOR_HMMS, FOR_CHAINS))
    if hidden == chain or not all(key in model for key in (FOR_HMMS if hidden else FOR_CHAINS)[:2]):
        raise InputError(
            f"study.models.{name} needs `states` and `streams` (a hidden Markov model), or "
            "`order` and `stream` (a Markov chain), and no keys of the other kind."
        )
    if hidden:
        streams = {k: s["family"].lower() == "categorical" for k, s in model["streams"].items()}
    else:
        streams = {model["stream"]: "cuts" not in model}
    if "cuts" in model and len(model.get("symbols", [0, *model["cuts"]])) != len(model["cuts"]) + 1:
        raise InputError(f"study.models.{name} needs one more of `symbols` than of `cuts`.")
    for stream in streams:
        if stream not in available:
            raise InputError(
                f"study.models.{name}: {unknown('stream', stream, available)} "
                "To analyse a column as it is, list it in study.data.values."
            )
    return streams
