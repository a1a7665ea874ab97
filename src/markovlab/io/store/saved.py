"""Fits and tests as versioned JSON. A file holds numbers and text, never pickled objects."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from markovlab.chains.free.law import Chain
from markovlab.chains.mixture.law import MixtureLaw
from markovlab.core.display import Result
from markovlab.core.errors import InputError
from markovlab.core.notes import Note
from markovlab.core.times import is_dated
from markovlab.hmm.law import HMMLaw
from markovlab.hmm.transitions.dwell import SIZE
from markovlab.io import files
from markovlab.io.store.migration import migrated
from markovlab.io.store.models import build_model, model_spec
from markovlab.io.store.plain import Saved
from markovlab.io.write import atomic

FORMAT = "markovlab result"
VERSION = 2


def save(result: object, path: str | Path) -> None:
    """Write a result as JSON, completely or not at all.

    Parameters
    ----------
    result
        A fit, a test, a law, a power study or a table, or a dict or list of them.
    path
        The file to write.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.save(ml.MarkovChain().fit("aabaabbaab"), "fit.json")
    >>> ml.load("fit.json").parameters
    2
    """
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"markovlab {version('markovlab')}",
        "result": _pack(result),
    }
    with atomic(path) as temporary:
        temporary.write_bytes(json.dumps(document, allow_nan=False).encode() + b"\n")


def load(path: str | Path) -> Any:
    """Read what `save` wrote, in this release or an earlier one.

    Returns
    -------
    Saved, or whatever else was saved
        A fit or a test has its attributes and its tables at the 95% level, but no observations.
        A law, such as a fit's `estimate`, works in full. An HMM saved in format 1 has
        `random=None` and `initial="stationary"`, as every HMM then had.

    Examples
    --------
    >>> import markovlab as ml
    >>> ml.save({"fair": ml.MarkovChain(0, "ab").at([0.5, 0.5])}, "laws.json")
    >>> ml.load("laws.json")["fair"].stationary.round(3).tolist()
    [0.5, 0.5]
    """
    with files.opened(Path(path)) as stream:
        text = stream.read()
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("it was not written by `save` or --save")
        if document["version"] > VERSION:
            raise InputError(
                f"its format is version {document['version']}, and this release reads up to "
                f"{VERSION}; upgrade markovlab"
            )
        return _unpack(migrated(document["result"], document["version"]))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        cause = error if isinstance(error, InputError) else f"it is damaged ({error!r})"
        raise InputError(f"Cannot load {path}: {str(cause).rstrip('.')}.") from error


# Each JSON object is {tag: content}, so that no name of the user's can be taken for a tag.


def _pack(value: Any) -> Any:
    if isinstance(value, HMMLaw | Chain) and (spec := model_spec(value.model)):
        tag, at = ("chain", _chain(value)) if isinstance(value, Chain) else ("hmm", _hmm(value))
        return {tag: {"model": _pack(spec), "at": _pack(at)}}
    if isinstance(value, MixtureLaw):
        parts = {"model": model_spec(value.model), "weights": value.weights, "chain": value.chain}
        return {"mixture": _pack(parts)}
    if isinstance(value, Result):
        values = value.to_dict()
        values |= {"estimate": value.estimate} if hasattr(value, "estimate") else {}
        description = _pack(value.describe())
        return {"record": {"kind": value.kind, "values": _pack(values), "description": description}}
    if isinstance(value, pd.DataFrame):
        data = [_column(column) for _, column in value.items()]
        axes = {"index": _axis(value.index), "columns": _axis(value.columns)}
        return {"table": axes | {"data": data}}
    if isinstance(value, pd.Series):
        return {"series": _pack(value.to_frame())}
    if isinstance(value, np.ndarray):
        return {"array": _pack(value.tolist())}
    if isinstance(value, Mapping):
        return {"dict": [[_pack(name), _pack(item)] for name, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _pack(list(value))}
    if isinstance(value, list):
        return [_pack(item) for item in value]
    if isinstance(value, Note):
        return {"note": [value.code, str(value)]}
    value = value.item() if isinstance(value, np.generic) else None if value is pd.NA else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"A {type(value).__name__} cannot be saved.")


def _column(column: pd.Series | pd.Index) -> dict[str, Any]:
    if is_dated(column) and column.name != "id":
        return {"type": str(column.dtype), "ticks": pd.Index(column).asi8.tolist()}
    try:
        packed = {"type": str(column.dtype), "values": _pack(column.tolist())}
    except InputError:
        if column.name != "id":
            raise
        # Anything can name an individual, such as a date or a path.
        return {"type": "str", "values": [str(name) for name in column]}
    if isinstance(column.dtype, pd.CategoricalDtype):
        packed["levels"] = _pack(column.dtype.categories.tolist())
    return packed


def _axis(index: pd.Index) -> list[dict[str, Any]]:
    levels = map(index.get_level_values, range(index.nlevels))
    return [{"name": level.name, **_column(level)} for level in levels]


def _chain(law: Chain) -> dict[str, Any]:
    return {name: getattr(law, name) for name in ("symbols", "keys", "probabilities", "openings")}


def _hmm(law: HMMLaw) -> dict[str, Any]:
    """The arguments of `HMM.at`, and the levels that the data gave to categorical streams."""
    emissions = {name: column.to_numpy() for name, column in law.emissions.items()}
    levels = {s.column: s.family.levels for s in law.streams if hasattr(s.family, "levels")}
    # The formulas' knots, centres and levels are learnt again from the same covariates.
    covariates = None if law.covariates is None else law.covariates.reset_index(drop=True)
    return {
        "transitions": law.transitions,
        "initial": None if law.chain.initial is None else law.initial,
        "emissions": emissions | ({} if law.dwell_sizes is None else {SIZE: law.dwell_sizes}),
        "levels": levels,
        "effects": law.effects,
        "covariates": covariates,
    }


def _unpack(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpack(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    return _READERS[tag](content)


def _read_column(packed: dict[str, Any]) -> pd.Index:
    if "ticks" in packed:
        return pd.Index(np.array(packed["ticks"], dtype=np.int64), name=packed.get("name")).astype(
            packed["type"]
        )
    kind = pd.CategoricalDtype(_unpack(packed["levels"])) if "levels" in packed else packed["type"]
    return pd.Index(_unpack(packed["values"]), kind, name=packed.get("name"), tupleize_cols=False)


def _read_table(packed: dict[str, Any]) -> pd.DataFrame:
    index, columns = ([*map(_read_column, packed[axis])] for axis in ("index", "columns"))
    index, columns = (
        x[0] if len(x) == 1 else pd.MultiIndex.from_arrays(x) for x in (index, columns)
    )
    data = {j: pd.Series(_read_column(column), index) for j, column in enumerate(packed["data"])}
    return pd.DataFrame(data, index).set_axis(columns, axis=1)


def _read_hmm(packed: dict[str, Any]) -> HMMLaw:
    spec, at = _unpack(packed["model"]), _unpack(packed["at"])
    for column, levels in at["levels"].items():
        spec["streams"][column]["levels"] = levels
    model, own = build_model(spec), at["initial"]
    given = {name: at[name] for name in ("transitions", "effects", "covariates")} | at["emissions"]
    if own is not None:
        return model.at(initial=own, **given)
    # `at` refuses a stationary start if a state is transient, but a saved law may have one.
    anywhere = np.full(model.states, 1 / model.states)
    law = build_model(spec | {"initial": "free"}).at(initial=anywhere, **given)
    return replace(law, model=model, chain=replace(law.chain, initial=None))


def _read_chain(packed: dict[str, Any]) -> Chain:
    model = build_model(_unpack(packed["model"]))
    return Chain(model, **_unpack(packed["at"]))


def _read_mixture(packed: dict[str, Any]) -> MixtureLaw:
    parts = _unpack(packed)
    return MixtureLaw(build_model(parts["model"]), parts["weights"], parts["chain"])


_READERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "note": lambda parts: Note(*parts),
    "tuple": lambda items: tuple(_unpack(items)),
    "array": lambda items: np.array(_unpack(items)),
    "dict": lambda pairs: dict(_unpack(pairs)),
    "series": lambda table: _unpack(table).iloc[:, 0],
    "table": _read_table,
    "hmm": _read_hmm,
    "chain": _read_chain,
    "mixture": _read_mixture,
    "record": lambda x: Saved(x["kind"], _unpack(x["values"]), _unpack(x["description"])),
}
