"""From a command's options to the data and the model that they describe."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click
import pandas as pd

from markovlab import io
from markovlab.cli.models import (
    FROM_POSITIONS,
    HIDDEN,
    Options,
    formulas_in,
    given_families,
    hmm_of,
    joint_columns,
    one_or_list,
    sparse_in,
    split,
)
from markovlab.core.errors import InputError, listing, unknown
from markovlab.core.inputs import RESERVED, VALUE
from markovlab.hmm.families.categories import Categorical
from markovlab.hmm.families.circular import Circular
from markovlab.io.store.models import build_model, family_class
from markovlab.io.tables.table import NoColumn
from markovlab.study.animals import named_for_all
from markovlab.study.columns import to_read
from markovlab.tracks.zones import ZONE

if TYPE_CHECKING:
    from markovlab.study.factors import Factors

GROUP = "sample"  # the column of each row's group
_READING = ("id", "time", "format", "fps", "sheet", "separate", "distinct")
_DIALECT = ("dayfirst", "decimal", "encoding", "worksheet", "time_unit", "timezone")
_TIMING = ("interval", "tolerance", "max_gap", "window")
_TRACKING = ("x", "y", "lonlat", "point")
_STEPPING = ("scale", "clean", "max_speed", "zones", "within", "allow_lattice")


@dataclass(frozen=True)
class Request:
    options: Options
    prepared: io.Prepared
    streams: list[str]
    positions: pd.DataFrame | None = None

    @property
    def from_positions(self) -> bool:
        return self.positions is not None

    def coarser(self, multiple: int) -> pd.DataFrame:
        """The steps at a multiple of the interval."""
        own = {"interval": multiple * self.table["interval"].iloc[0], "allow_lattice": True}
        return io.to_steps(self.positions, **_given(self.options | own, _TIMING + _STEPPING)).table

    @cached_property
    def table(self) -> pd.DataFrame:
        """Its rows count from 1 in each individual, since errors name them with the individual."""
        table = self.prepared.table
        return table.set_axis(table.groupby("id").cumcount().to_numpy() + 1)

    def model(self, options: Options | None = None) -> Any:
        """The command's model, or one of its `rivals`."""
        options = options or self.options
        if options.get("order") is not None:
            chain = {name: options[name] for name in ("order", "mixture")}
            return build_model(chain | {"missing": self.missing(options)})
        return named_for_all(hmm_of(options, self.streams, self.from_positions), self.table)

    def settings(self, *names: str) -> Options:
        """The seed and these options, as the library takes them."""
        given = {name: self.options[name] for name in names}
        if "equal" in given:
            given["equal"] = one_or_list(given["equal"], "all")
        return given | {"rng": self.options["seed"]}

    @cached_property
    def factors(self) -> "Factors":
        return _factors(self.options)

    @cached_property
    def designed(self) -> pd.DataFrame:
        """The table, with the factors of --design as numbers or as levels."""
        return self.factors.typed(self.table, self.options["decimal"])

    def control(self) -> str | dict[str, str] | None:
        """The one control, or each line's own. A group's name may itself hold an = sign."""
        texts, names = self.options["control"], list(self.samples())
        if not texts or (len(texts) == 1 and (texts[0] in names or "=" not in texts[0])):
            return texts[0] if texts else None
        own = {}
        for text in texts:
            lines = [name for name in names if text.startswith(f"{name}=")]
            line = max(lines, key=len, default=text.partition("=")[0])
            if line in own or line == text:
                raise click.UsageError("Give one --control, or LINE=CONTROL once for each line.")
            own[line] = text[len(line) + 1 :]
        return own

    def margin(self) -> float | dict[str, float] | None:
        """A share, or a difference for each named quantity."""
        if not (parts := [text.rpartition("=") for text in self.options["margin"]]):
            return None
        with suppress(ValueError):
            sizes = {name.strip(): float(size) for name, _, size in parts}
            if len(sizes) == len(parts) and ("" not in sizes or len(sizes) == 1):
                return sizes.get("", sizes)
        raise click.UsageError("--margin takes one share, as 0.25, or NAME=NUMBER for each name.")

    def usual_length(self) -> int:
        """The median number of rows in which an individual of a group was observed."""
        seen = (rows.dropna(subset=self.streams, how="all") for rows in self.samples().values())
        return int(pd.concat([rows.groupby("id").size() for rows in seen]).median())

    def paired(self) -> bool | None:
        """A file with no id column gives all its groups one id, which says nothing of pairing."""
        given = self.options.get("paired")
        return False if given is None and len(self.prepared.report) == 1 else given

    def missing(self, options: Options | None = None) -> list[Any]:
        """The symbols of --missing, which arrive as text even where the data's are numbers."""
        texts = (options or self.options)["missing"]
        return [s for s in self.table[VALUE].cat.categories if str(s) in texts]

    def samples(self, least: int = 1) -> dict[str, pd.DataFrame]:
        """The rows of each group, in the order of --group or else of the files."""
        by = self.options.get("by")
        if by is None:
            if self.options.get("group"):
                raise click.UsageError("--group needs --by.")
            return {"all": self.table}
        column = "id" if by == "id" else GROUP
        groups = dict(iter(self.table.groupby(column, sort=False)))
        for name in self.options["group"]:
            if name not in groups:
                raise unknown("group", name, groups)
        groups = {name: groups[name] for name in self.options["group"] or groups}
        if len(groups) < least:
            raise InputError(
                f"There is only one group, {listing(groups)!r}. Name the groups' column with `by`."
            )
        return groups


def read(options: Options, chain: bool = False) -> Request:
    """Read values if the files have them, and otherwise positions."""
    chains = [one for one in _models(options) if chain or one.get("order") is not None]
    for given in (name for one in chains for name in HIDDEN if one.get(name)):
        raise click.UsageError(f"--{given} is for hidden Markov models, and --order for chains.")
    joint = (name for one in _models(options) for own in joint_columns(one) for name in own)
    more = [name for name in dict.fromkeys(joint) if name not in options["value"]]
    chain, options = bool(chains), options | {"value": [*options["value"], *more]}
    if len(set(options["value"])) < len(options["value"]) or (chain and len(options["value"]) > 1):
        raise click.UsageError("Give each --value once, and only one for a chain.")
    derived = not chain and all(name.lower() in FROM_POSITIONS for name in options["value"])
    if options.get("to_draw"):  # the figures help to choose an interval, so a poor one may pass
        options = options | {"allow_lattice": True}
    if _given(options, _TRACKING + _STEPPING):
        if not derived:
            raise click.UsageError("From positions, --value is step, speed or angle.")
        return _positions(options)
    if not derived:
        return _values(options, chain)
    as_column = options["value"] and not _given(options, ("format", "fps"))
    first, second = (_values, _positions) if as_column else (_positions, _values)
    try:
        return first(options)
    except NoColumn as error:
        if error.name not in (*options["value"], "x"):
            raise
        try:
            return second(options)
        except NoColumn as other:
            raise (error if other.name == "x" else other) from None


def _models(options: Options) -> list[Options]:
    """The options of each model that the data must serve."""
    return list(options["rivals"].values()) if "rivals" in options else [options]


def _sparse(options: Options, made: Iterable[str]) -> list[str]:
    return sorted({name for one in _models(options) for name in sparse_in(one)} - {*made})


def _given(options: Options, names: tuple[str, ...]) -> Options:
    return {name: options[name] for name in names if options.get(name) is not None}


def _shared(options: Options, made: list[str]) -> Options:
    """The arguments that both readers take."""
    formulas = [one.get("transitions") for one in _models(options)]
    formulas += [formula for one in _models(options) for _, formula in formulas_in(one)]
    labels = {GROUP: options.get("by"), "block": options.get("block")}
    labels = {name: column for name, column in labels.items() if column not in (None, "id")}
    labels |= _factors(options).labels if "design" in options else {}
    return _given(options, (*_READING, *_DIALECT, "confidence")) | {
        "labels": labels | {name: name for name in options.get("keep", ())},
        "covariates": sorted({*to_read(filter(None, formulas), made), *_sparse(options, made)}),
    }


def _factors(options: Options) -> "Factors":
    from markovlab.study.factors import Factors  # a fit need not wait for the tests' import

    levels = {name: split([text]) for name, text in (options["levels"] or {}).items()}
    return Factors(options["design"], split(options["blocks"]), options["paired"], levels)


def _values(options: Options, chain: bool = False) -> Request:
    columns = options["value"] or [""]
    streams = {VALUE if chain or c in ("", *RESERVED) else c: c for c in columns}
    kinds = [x for one in _models(options) for x in given_families(one, list(streams)).items()]
    try:
        prepared = io.read_values(
            options["files"],
            streams,
            symbols=chain or [stream for stream, kind in kinds if kind is Categorical],
            sparse=_sparse(options, streams),
            **_shared(options, list(streams)),
            **_given(options, _TIMING),
        )
    except InputError as error:
        if "is not a number (" not in str(error) or options.get("family", True):
            raise
        raise InputError(f"{error} For symbols, give `order`, or `family` categorical.") from None
    return Request(options, prepared, list(streams))


def _positions(options: Options) -> Request:
    zones = [*options["zones"], ZONE] if options["zones"] else []
    shared = _shared(options, [*FROM_POSITIONS, "x", "y", *zones])
    positions = io.read_positions(options["files"], **_given(options, _TRACKING), **shared)
    sparse = _sparse(options, FROM_POSITIONS)
    prepared = io.to_steps(positions, sparse=sparse, **_given(options, _TIMING + _STEPPING))
    families = _models(options)[0].get("family", ())
    circular = [issubclass(family_class(name), Circular) for name in families]
    streams = [name.lower() for name in options["value"]]
    streams = streams or ["angle" if turn else "step" for turn in circular] or ["step", "angle"]
    return Request(options, prepared, list(dict.fromkeys(streams)), positions)
