"""The specification of a model, which commands, study configs and saved results share.

The fields of `HMMSpec` and `ChainSpec` are the arguments and attributes of `HMM` and `MarkovChain`.
A field added here is thereby read from a config, passed to the model, saved and loaded.
"""

from typing import Any

from pydantic import Field, StrictBool, StrictStr, field_validator

from markovlab.core.schema import ByName, Names, Section, Whole


class FamilySpec(Section):
    family: StrictStr
    shared: Names = []
    fixed: ByName[Any] | None = None
    degrees: StrictBool | None = None
    levels: list[Any] | None = None


class HMMSpec(Section):
    states: Whole = Field(ge=1)
    streams: ByName[FamilySpec] = Field(min_length=1)
    transitions: StrictStr | None = None
    random: StrictStr | list[StrictStr] | None = "auto"
    initial: StrictStr | list[float] = "auto"

    @field_validator("transitions")
    @classmethod
    def _allowed(cls, formula: str) -> str:
        from markovlab.core.formulas import variables  # reading a config need not wait for pandas

        if formula:
            variables(formula)
        return formula


class ChainSpec(Section):
    order: Whole = Field(ge=0)
    symbols: list[Any] | None = None
    missing: list[Any] | None = None
    forbidden: list[list[Any]] | None = None
