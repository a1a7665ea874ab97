"""From the packed results of an earlier format to those of the present one."""

from typing import Any


def from_format_1(packed: Any) -> Any:
    """Every HMM was then pooled and began in its stationary law, and no p-value came from a z."""
    if isinstance(packed, list):
        return [from_format_1(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    packed = {tag: from_format_1(content) for tag, content in packed.items()}
    if law := packed.get("hmm"):
        law["model"]["dict"] += [["random", None], ["initial", "stationary"]]
        law["at"]["dict"] += [["initial", None]]
    if record := packed.get("record"):
        values, kind = dict(record["values"]["dict"]), record["kind"]
        if kind in ("hmm", "hmm fit") and "stationary" in values:
            values["initial"] = values["stationary"]
        if kind == "hmm fit":
            values["mixed"] = False
        if kind == "test":
            values["z"] = {"float": "nan"}
        record["values"]["dict"] = list(map(list, values.items()))
    return packed
