"""Reads the config, checks it against workflow/schemas, and fills in the defaults."""

import copy
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError

from markovlab.core.errors import InputError, unknown
from markovlab.pipeline import ROOT
from markovlab.pipeline.lifecycle import input_errors

VERSION = 1
KINDS = {
    "string": "text (put it in quotes)",
    "integer": "a whole number, without quotes",
    "number": "a number, without quotes",
    "boolean": "true or false",
    "array": "a list, such as [a, b]",
    "object": "a set of `key: value` lines",
    "null": "empty",
}


def find_config(folder: Path) -> Path | None:
    """A study keeps its config at the top of its folder, and the papers keep theirs in config/."""
    paths = folder / "config.yaml", folder / "config" / "config.yaml"
    return next((path for path in paths if path.is_file()), None)


def read_config(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The Snakefile's config: the working folder's or else the papers', under `overrides`."""
    with input_errors():
        return load(find_config(Path()) or ROOT / "config" / "config.yaml", overrides)


def load(path: Path, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The checked config. A section that is absent or empty is left out."""
    try:
        with path.open("rb") as stream:
            config = yaml.load(stream, _Loader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace(f'in "{path}",', "at").split())
        raise InputError(f"{path} is not valid YAML: {cause}.") from None
    if not isinstance(config, dict):
        raise InputError(
            f"{path} must hold `key: value` lines, starting with `version: {VERSION}`."
        )
    schema = _schema()
    config = _without_empty(_merge(config, overrides or {}), schema)
    if isinstance(config.get("version"), int) and config["version"] > VERSION:
        raise InputError(f"{path} has version {config['version']}, which needs a newer markovlab.")
    errors = list(Draft202012Validator(schema).iter_errors(config))
    if errors:
        # A misspelt key also leaves a required one missing, and the spelling is the cause.
        first = min(errors, key=lambda error: error.validator != "additionalProperties")
        where = f"{path} or the command line" if overrides else str(path)
        place = ".".join(map(str, first.absolute_path))
        raise InputError(f"{where}{f', at {place}' if place else ''}: {_explain(first)}")
    if "larvae" in config and "study" not in config:
        raise InputError(f"{path}: the section `larvae` needs `study`, which prepares its tracks.")
    return _with_defaults(config, schema)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which would otherwise silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                problem = f"the key {key.value!r} appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


# PyYAML alone would read 1e-3 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def _schema() -> dict[str, Any]:
    """Each file in workflow/schemas describes the top-level key of its name."""
    folder = ROOT / "workflow" / "schemas"
    parts = yaml.safe_load((folder / "parts" / "cells.yaml").read_bytes())

    def inline(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return inline(parts[node["$ref"]]) if "$ref" in node else {k: inline(node[k]) for k in node}

    files = sorted(folder.glob("*.yaml"))
    sections = {path.stem: inline(yaml.safe_load(path.read_bytes())) for path in files}
    return {"properties": sections, "required": ["version"], "additionalProperties": False}


def _explain(error: ValidationError) -> str:
    schema: Any = error.schema
    value: Any = error.instance
    expected: Any = error.validator_value
    if error.validator == "additionalProperties":
        key = next(key for key in value if key not in schema["properties"])
        return str(unknown("key", key, schema["properties"]))
    if error.validator == "enum":
        return str(unknown("value", value, expected))
    if error.validator == "type":
        kinds = [expected] if isinstance(expected, str) else expected
        return f"{value!r} must be {' or '.join(KINDS[kind] for kind in kinds)}."
    if error.validator == "pattern":
        return f"{value!r} must be {schema['description']}."
    return f"{error.message}."


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    return {**base, **{key: _merge(base.get(key), value) for key, value in over.items()}}


def _without_empty(value: Any, schema: dict[str, Any]) -> Any:
    """An empty value is an absent one. An unknown key stays, so that it is named."""
    if not isinstance(value, Mapping):
        return value
    known, other = schema.get("properties", {}), schema.get("additionalProperties", {})
    return {
        key: _without_empty(item, known.get(key, other or {}))
        for key, item in value.items()
        if item is not None or known.get(key, other) is False
    }


def _with_defaults(value: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return value
    if (
        isinstance(value, str)
        and schema.get("type") == ["array", "string"]
        and "pattern" not in schema
    ):
        return [value]  # one name needs no brackets
    if isinstance(value, list):
        return [_with_defaults(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        known = schema.get("properties", {})
        defaults = {key: copy.deepcopy(s["default"]) for key, s in known.items() if "default" in s}
        items = {**value, **{key: item for key, item in defaults.items() if key not in value}}
        other = schema.get("additionalProperties")
        return {key: _with_defaults(item, known.get(key, other)) for key, item in items.items()}
    return int(value) if schema.get("type") == "integer" and value is not None else value
