"""What model specifications and configs are made of: strict pydantic types, with plain messages."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
    WrapValidator,
    model_validator,
)

from markovlab.core.errors import InputError, unknown

T = TypeVar("T")

# By pydantic's type of error, what the value must be.
MUST_BE = {
    "string_type": "text (put it in quotes)",
    "int_type": "a whole number, without quotes",
    "bool_type": "true or false",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a set of `key: value` lines",
    "model_type": "a set of `key: value` lines",
    "greater_than": "over {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "under {lt}",
    "less_than_equal": "at most {le}",
    "too_short": "longer, with {min_length} or more entries",
    "too_long": "shorter, with at most {max_length} entries",
}


class Section(BaseModel, defer_build=True):
    """A set of keys. An unknown one is an error, and an empty one is absent."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        # First, because a misspelt key also leaves a required one missing.
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return without_empty(given)

    @classmethod
    def checked(cls, given: Any, source: str) -> Self:
        """The section, or an InputError with the source, place and cause of the first fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as errors:
            error = errors.errors()[0]
        place, value, context = list(error["loc"]), error["input"], error.get("ctx", {})
        if error["type"] == "missing":
            cause = f"{place.pop()!r} is a required key."
        elif error["type"] == "literal_error":
            cause = str(unknown("value", value, re.findall("'(.*?)'", context["expected"])))
        elif error["type"] in MUST_BE:
            cause = f"{value!r} must be {MUST_BE[error['type']].format(**context)}."
        else:
            cause = str(context.get("error", error["msg"]))
        at = ".".join(str(key) for key in place if key != "[key]")
        raise InputError(f"{source}{at and ', at '}{at}: {cause}")


def must_be(words: str) -> WrapValidator:
    """One message for a union of types, where pydantic would give one for each."""

    def validate(value: Any, handler: Any) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise InputError(f"{value!r} must be {words}.") from None

    return WrapValidator(validate)


def without_empty(given: Any) -> Any:
    return {k: x for k, x in given.items() if x is not None} if isinstance(given, dict) else given


def _distinct(items: list[Any]) -> list[Any]:
    for place, item in enumerate(items):
        if item in items[:place]:
            raise InputError(f"{item!r} appears twice.")
    return items


WITHOUT_EMPTY = BeforeValidator(without_empty)
ONE_OR_MORE = BeforeValidator(lambda x: [x] if isinstance(x, str) else x)  # one needs no brackets
# 1e3 is a whole number too.
Whole = Annotated[
    StrictInt, BeforeValidator(lambda x: int(x) if isinstance(x, float) and x.is_integer() else x)
]
Number = Annotated[StrictInt | StrictFloat, must_be("a number, without quotes")]
Names = Annotated[list[StrictStr], ONE_OR_MORE]
Distinct = Annotated[list[T], Field(min_length=1), AfterValidator(_distinct)]
ByName = Annotated[dict[Any, T], WITHOUT_EMPTY]
