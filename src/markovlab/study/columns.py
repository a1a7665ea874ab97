"""The columns that a model's specification names, before any data are read."""

from collections.abc import Iterable, Mapping
from typing import Any

MOTION = ("step", "speed")  # the streams that say how fast an animal moves


def to_read(formulas: Iterable[str], made: Iterable[str]) -> list[str]:
    """The columns that the files or the sheet must hold. The readers make the time and `made`."""
    from markovlab.core.formulas import variables  # reading a config need not wait for pandas

    return sorted({name for text in formulas for name in variables(text)} - {*made, "time"})


def stream_columns(spec: Mapping[str, Any]) -> list[str]:
    """Those whose values the model describes."""
    if "stream" in spec:
        return [spec["stream"]]
    return [x for name, one in spec["streams"].items() for x in one.get("columns") or [name]]


def sparse_columns(spec: Mapping[str, Any]) -> list[str]:
    """Those of trials and of known states, in which a gap must not take the last value."""
    trials = [stream.get("trials") for stream in spec.get("streams", {}).values()]
    known = spec.get("known") or []
    scored = [known] if isinstance(known, str) else list(known)
    return [x for x in trials if isinstance(x, str)] + scored


def common_share(state: object) -> str:
    """The name, in a study's tables, of the share of time in a common state, counted from 1."""
    return f"common[{state}]"
