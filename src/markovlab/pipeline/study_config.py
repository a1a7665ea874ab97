"""The section `study` of the config: groups of animals, from their files to a report."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, StrictStr, field_validator, model_validator

from markovlab.core.errors import InputError, listing, unknown
from markovlab.core.schema import (
    ONE_OR_MORE,
    WITHOUT_EMPTY,
    Distinct,
    Names,
    Number,
    Section,
    Whole,
    must_be,
    without_empty,
)
from markovlab.core.specs import POOLED, ChainSpec, HMMSpec
from markovlab.study.columns import stream_columns

TRACK_STREAMS = ("step", "speed", "angle")
FOR_STEPS = ("scale", "clean", "max_speed", "zones", "within", "allow_lattice")
FOR_TRACKS = ("x", "y", "lonlat", "point", *FOR_STEPS)
LABEL = "text (put it in quotes) or a number"

Draws = Annotated[Whole, Field(ge=19, le=99_999)]
Calibration = Literal["auto", "individuals", "stretches", "permutation", "bootstrap", "chi2"]
Symbol = Annotated[StrictStr | Whole, must_be("text (put it in quotes) or a whole number")]
Hypothesis = Annotated[StrictStr | list[StrictStr], must_be("a name or a list of names")]
Hypotheses = Annotated[Distinct[Hypothesis], ONE_OR_MORE]
Interval = Annotated[
    Annotated[Number, Field(gt=0)] | StrictStr, must_be("a number over 0, or such as '10min'")
]
Edge = Annotated[
    Number | StrictStr | None,
    BeforeValidator(lambda edge: str(edge) if isinstance(edge, date) else edge),  # as YAML reads it
    must_be("a number, a duration such as '10min', a date, or null"),
]
Control = Annotated[
    StrictStr | Annotated[dict[StrictStr, StrictStr], Field(min_length=1)],
    must_be("a group's name, or `line: control` for each line (put numbers in quotes)"),
]
Positive = Annotated[Number, Field(gt=0)]
Margin = Annotated[
    Positive | Annotated[dict[StrictStr, Positive], Field(min_length=1)],
    must_be('a share such as 0.25, or a size for each quantity, such as {"dwell[2]": 5}'),
]
Level = Annotated[
    Number, Field(gt=0.5, lt=1), must_be("between 0.5 and 1, such as 0.99 for tests at 1%")
]
ModelName = Annotated[
    StrictStr,
    Field(pattern="^[a-z][a-z0-9_]{0,39}$"),
    must_be("a name of lower-case letters, digits and underscores"),
]


class Data(Section):
    files: Names = []
    sheet: StrictStr | None = None
    exclude: Names = []
    values: Names = []
    degrees: Names = []
    interval: Interval | None = None
    tolerance: Number | None = None
    max_gap: Whole | None = None
    window: Annotated[list[Edge], Field(min_length=2, max_length=2)] | None = None
    id: StrictStr | None = None
    time: StrictStr | None = None
    separate: StrictBool | None = None
    distinct: Names | None = None
    dayfirst: StrictBool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: StrictStr | None = None
    worksheet: StrictStr | None = None
    time_unit: StrictStr | None = None
    timezone: StrictStr | None = None
    format: StrictStr | None = None
    x: StrictStr | None = None
    y: StrictStr | None = None
    lonlat: StrictBool | None = None
    fps: Number | None = None
    point: StrictStr | None = None
    confidence: Number | None = None
    scale: Number | None = None
    clean: StrictBool | None = None
    max_speed: Number | None = None
    zones: dict[StrictStr, StrictStr] | None = None
    within: StrictStr | None = None
    allow_lattice: StrictBool | None = None
    unit: StrictStr | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.values and (stray := [key for key in FOR_TRACKS if key in self.model_fields_set]):
            raise InputError(f"{listing(stray)} is for positions, not for `values`.")
        if not set(self.degrees) <= set(self.values):
            raise InputError("`degrees` must name columns that are in `values`.")
        return self


class Groups(Section):
    by: StrictStr | None = None
    order: Names = []
    block: StrictStr | None = None
    nested: StrictBool | None = None
    paired: StrictBool | None = None
    control: Control | None = None
    pairs: StrictBool | None = None

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.by is None and (self.order or self.block or self.paired or self.control):
            raise InputError("It needs `by`, the column that names the groups.")
        if self.pairs is not None and (self.control or not self.by):
            raise InputError("`pairs` is for groups that have no `control`.")
        if self.nested and (self.paired or not self.block):
            raise InputError("`nested` needs a `block`, and groups that are not `paired`.")
        return self


class Design(Section):
    formula: StrictStr
    blocks: Names = []
    paired: StrictBool | None = None
    levels: dict[StrictStr, Distinct[Annotated[StrictStr | Number, must_be(LABEL)]]] = {}
    equal: Hypothesis | None = None

    @field_validator("formula")
    @classmethod
    def _allowed(cls, formula: str) -> str:
        from markovlab.comparison.designs.terms import terms_of  # which few configs need

        terms_of(formula)
        return formula


class Tests(Section):
    calibration: Calibration = "auto"
    draws: Draws = 999
    adjust: Literal["holm", "bh"] = "holm"
    within_groups: StrictBool = False


class Questions(Section):
    """What is asked of either kind of model."""

    hypotheses: Hypotheses | None = None
    margin: Margin | None = None


class StudyHMM(Questions, HMMSpec):
    effects: Annotated[Distinct[StrictStr], ONE_OR_MORE] | None = None
    names: Distinct[Annotated[StrictStr, Field(min_length=1)]] | None = None

    @model_validator(mode="after")
    def _a_name_for_each_state(self) -> Self:
        if self.names is not None and len(self.names) != self.states:
            raise InputError(f"`names` has {len(self.names)} names for {self.states} states.")
        return self

    @model_validator(mode="after")
    def _effects_exist(self) -> Self:
        if self.effects and not (
            self.transitions or any(x.formulas for x in self.streams.values())
        ):
            raise InputError(
                "`effects` needs covariates: give `transitions` or a stream `formulas`."
            )
        return self

    @model_validator(mode="after")
    def _read_with_the_data(self) -> Self:
        if any(stream.degrees or stream.levels for stream in self.streams.values()):
            raise InputError(
                "A study's streams take no `degrees` or `levels`. Angles in degrees are listed in "
                "study.data.degrees, and the levels are those of the data."
            )
        return self


class StudyChain(Questions, ChainSpec):
    stream: StrictStr
    cuts: Distinct[Number] | None = None
    symbols: list[Symbol] | None = None  # narrower, since YAML reads `no` as false
    missing: list[Symbol] | None = None

    @model_validator(mode="after")
    def _a_symbol_for_each_class(self) -> Self:
        if self.cuts and self.symbols is not None and len(self.symbols) != len(self.cuts) + 1:
            raise InputError("It needs one more of `symbols` than of `cuts`.")
        return self


def _model(given: Any) -> Section:
    """The keys say which kind of model it is."""
    if isinstance(given, dict) and given.get("random", "auto") is None:
        # Elsewhere in a config, an empty value is the default; in Python, None pools.
        raise InputError("`random` is empty. Write `none` to pool the animals, or `auto`.")
    given = without_empty(given)
    common = StudyHMM.model_fields.keys() & StudyChain.model_fields.keys()
    keys = given.keys() - common if isinstance(given, dict) else set()
    kinds = [kind for kind in (StudyHMM, StudyChain) if keys & kind.model_fields.keys()]
    if len(kinds) != 1:
        raise InputError(
            "A model needs `states` and `streams` (a hidden Markov model), or `order` and `stream` "
            "(a Markov chain), and no keys of the other kind."
        )
    return kinds[0].model_validate(given)


Model = Annotated[StudyHMM | StudyChain, BeforeValidator(_model)]


class Study(Section):
    title: StrictStr = "Do the groups differ?"
    simulated: StrictBool = False
    data: Data
    groups: Groups = Groups()
    design: Design | None = None
    models: Annotated[dict[ModelName, Model], WITHOUT_EMPTY] = Field(min_length=1)
    hypotheses: Hypotheses = ["all"]
    level: Level = 0.95
    cross_validate: StrictBool = True
    checks: Names | None = None
    tests: Tests = Tests()

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if self.design and self.groups.by:
            raise InputError(
                "Give `groups` or `design`, not both: a design's cells are its groups."
            )
        if self.design and self.design.equal and self.hypotheses != ["all"]:
            raise InputError("Give `design.equal` or `hypotheses`, not both.")
        if self.design and self.tests.calibration not in ("auto", "individuals"):
            raise InputError("A design is tested on its units, so it takes no `tests.calibration`.")
        for name, model in self.models.items():
            if model.margin and not self.groups.by:
                raise InputError(f"In models.{name}: a `margin` needs `groups` to compare.")
        return self

    @model_validator(mode="after")
    def _streams_exist(self) -> Self:
        available = self.data.values or TRACK_STREAMS
        for name, model in self.models.items():
            for stream in stream_columns(model.model_dump()):
                if stream not in available:
                    raise InputError(
                        f"In models.{name}: {unknown('stream', stream, available)} "
                        "To analyse a column as it is, list it in study.data.values."
                    )
        return self

    @model_validator(mode="after")
    def _spreads_exist(self) -> Self:
        for name, model in self.models.items():
            hidden = isinstance(model, HMMSpec)
            varies = isinstance(model, HMMSpec) and model.random != POOLED
            tested = model.hypotheses or (self.hypotheses if hidden else [])
            if "spread" in tested and not (varies and (self.groups.by or self.design)):
                raise InputError(
                    f"In models.{name}: the hypothesis `spread` needs groups, and a hidden Markov "
                    "model whose `random` is not `none`."
                )
        return self
