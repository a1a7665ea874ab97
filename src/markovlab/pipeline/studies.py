"""What the study rules need to know before any job runs."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from markovlab.core.errors import InputError, listing
from markovlab.pipeline import ROOT
from markovlab.study.columns import sparse_columns, stream_columns

DOWNLOADED = Path("data/downloads/larvae")
DOWNLOADED_SHEET = "data/downloads/larvae.csv"


@cache
def larva_source() -> dict[str, Any]:
    return yaml.safe_load((ROOT / "data" / "downloads.yaml").read_bytes())["larvae"]


def downloaded_tracks() -> list[str]:
    dishes = larva_source()["tracks"]
    return [f"{DOWNLOADED}/{dish}/{number}.csv" for dish in dishes for number in dishes[dish]]


def reading(study: dict[str, Any]) -> dict[str, Any]:
    """The settings that decide how the files are read."""
    data, groups = study["data"], study["groups"]
    symbols, formulas = set(), set()
    for model in study["models"].values():
        streams = model.get("streams", {})
        symbols |= {name for name, one in streams.items() if one["family"].lower() == "categorical"}
        symbols |= {model["stream"]} if "stream" in model and "cuts" not in model else set()
        formulas |= {model["transitions"]} if "transitions" in model else set()
        for stream in streams.values():
            formulas |= set((stream.get("formulas") or {}).values())
    if symbols and not data["values"]:
        raise InputError(f"{listing(sorted(symbols))} holds numbers: a chain needs `cuts` for it.")
    options = {key: value for key, value in data.items() if key != "unit"}
    labels = {key: groups[key] for key in ("by", "order", "block") if key in groups}
    labels |= {"design": design(study)} if "design" in study else {}
    sparse = {column for model in study["models"].values() for column in sparse_columns(model)}
    columns = {"symbols": sorted(symbols), "formulas": sorted(formulas), "sparse": sorted(sparse)}
    return columns | labels | options


def rivals(study: dict[str, Any]) -> list[dict[str, dict[str, Any]]]:
    """Each set of several models that describe the same values, and so can be ranked."""
    sets: dict[str, dict] = {}
    for name, spec in study["models"].items():
        classes = (sorted(spec["cuts"]), spec.get("symbols")) if "cuts" in spec else None
        sets.setdefault(repr([sorted(stream_columns(spec)), classes]), {})[name] = model_only(spec)
    return [models for models in sets.values() if len(models) > 1 and study["cross_validate"]]


def design(study: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `Experiment`."""
    return {key: value for key, value in study["design"].items() if key != "equal"}


def hypotheses(study: dict[str, Any], model: str) -> list[str | list[str]]:
    """A model's own, or the study's. A chain has only transitions, so it needs one test."""
    spec, equal = study["models"][model], study.get("design", {}).get("equal")
    usual = [equal] if equal else ["all"] if "order" in spec else study["hypotheses"]
    return spec.get("hypotheses", usual)


def settings_of_tests(study: dict[str, Any], model: str) -> dict[str, Any]:
    """The settings that decide a model's tests. A design's groups are left to its own step."""
    spec, groups = study["models"][model], study["groups"]
    given = {key: spec[key] for key in ("margin", "effects") if key in spec}
    given |= {key: groups[key] for key in ("paired", "nested", "control", "pairs") if key in groups}
    given |= {"hypotheses": hypotheses(study, model), "between": "design" not in study}
    return given | study["tests"] | {"level": study["level"]}


def outputs(study: dict[str, Any], model: str) -> dict[str, dict[str, str]]:
    """By step and kind, the files of one model. A design leaves out what it cannot fill."""
    specs, designed = study["models"].values(), "design" in study

    def tables(*kinds: str, asked: object = True) -> dict[str, str]:
        return {kind: f"results/tables/study_{model}_{kind}.csv" for kind in kinds if asked}

    def work(*files: str, asked: object = True) -> dict[str, str]:
        return {x.partition(".")[0]: f"results/work/study/{model}.{x}" for x in files if asked}

    alone = study["tests"]["within_groups"] or any("effects" in spec for spec in specs)
    return {
        "model": tables("animals", "groups", "estimates", "budgets", "states", "shares")
        | tables("tests", asked=alone or not designed)
        | tables("differences", "tested", asked=not designed)
        | tables("coefficients", "predictions", asked=reading(study)["formulas"])
        | tables("equivalence", asked=any("margin" in spec for spec in specs))
        | work("meanings.parquet", "dots.parquet", "details.json"),
        "design": tables("terms", "effects", "contrasts", "means", asked=designed)
        | work("typed_means.parquet", "own.parquet", "design_details.json", asked=designed),
        "figures": tables("findings", asked="by" in study["groups"]) | work("previews.zip"),
    }


def all_outputs(study: dict[str, Any], model: str) -> dict[str, str]:
    """The same by kind alone."""
    return {kind: path for own in outputs(study, model).values() for kind, path in own.items()}


def model_only(spec: dict[str, Any]) -> dict[str, Any]:
    """Without what is asked of it, so that a change to that refits nothing."""
    return {k: x for k, x in spec.items() if k not in ("hypotheses", "margin", "effects", "names")}
