"""Reads the config, checks it, and fills in the defaults."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from markovlab.core.errors import InputError
from markovlab.core.schema import Section, Whole
from markovlab.pipeline import ROOT
from markovlab.pipeline.lifecycle import input_errors
from markovlab.pipeline.paper_config import Calibration, Chains, Larvae, Simulations
from markovlab.pipeline.study_config import Study

VERSION = 1


class Config(Section):
    """Each section turns on one stage."""

    version: Whole = Field(ge=1)
    seed: Whole = Field(default=0, ge=0)
    study: Study | None = None
    larvae: Larvae | None = None
    simulations: Simulations | None = None
    calibration: Calibration | None = None
    chains: Chains | None = None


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
    config = _merge(config, overrides or {})
    if isinstance(config.get("version"), int) and config["version"] > VERSION:
        raise InputError(f"{path} has version {config['version']}, which needs a newer markovlab.")
    checked = Config.checked(config, f"{path} or the command line" if overrides else str(path))
    if checked.larvae and not checked.study:
        raise InputError(f"{path}: the section `larvae` needs `study`, which prepares its tracks.")
    return checked.model_dump(exclude_none=True)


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


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    return {**base, **{key: _merge(base.get(key), value) for key, value in over.items()}}
