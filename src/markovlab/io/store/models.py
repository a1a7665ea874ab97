"""From a specification to its model, and back.

pydantic and the chains are imported where they are used, so that a command need not wait for them.
"""

from collections.abc import Mapping
from typing import Any

from markovlab.core.errors import InputError, unknown
from markovlab.core.inputs import VALUE
from markovlab.hmm import families
from markovlab.hmm.families.base import Family
from markovlab.hmm.model import HMM
from markovlab.io.tables.table import key

FAMILIES: dict[str, type[Family]] = {
    name.lower(): kind
    for name in families.__all__
    if issubclass(kind := getattr(families, name), Family) and kind is not Family
}


def family_class(name: str) -> type[Family]:
    """The family of this name, however it is spelt: vonmises, von_mises or VonMises."""
    if key(name) not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[key(name)]


def _family(spec: Mapping[str, Any]) -> Family:
    kind = family_class(spec["family"])
    fixed, formulas = spec["fixed"] or {}, spec["formulas"] or {}
    apart = "family", "columns", "fixed", "formulas"
    options = {name: x for name, x in spec.items() if x and name not in apart}
    for name in fixed.keys() & formulas:
        raise InputError(f"The parameter {name!r} cannot both be fixed and have a formula.")
    for name in (name for name, x in fixed.items() if isinstance(x, str)):
        raise InputError(f"The fixed {name} must be numbers. A formula goes under `formulas`.")
    if kind is families.Categorical and (fixed or (spec["shared"] and not formulas)):
        raise InputError("The probabilities of a categorical family cannot be fixed or shared.")
    return kind(**options | fixed | formulas)


def build_model(spec: Mapping[str, Any]) -> Any:
    """An HMM from the fields of `HMMSpec`, or a chain from those of `ChainSpec`.

    >>> build_model({"states": 2, "streams": {"angle": {"family": "vonmises", "shared": ["mean"]}}})
    HMM(2, {'angle': VonMises(shared=('mean',))})
    """
    from markovlab.core.specs import POOLED, ChainSpec, HMMSpec

    if "order" in spec:
        from markovlab.chains import MarkovChain, MixtureChain

        given = ChainSpec.checked(spec, "The model").model_dump(exclude_none=True)
        if given.pop("mixture", False):
            return MixtureChain(given["order"], given.get("symbols"), given.get("missing", ()))
        return MarkovChain(**given)
    options = dict(HMMSpec.checked(spec, "The model"))
    options["random"] = None if options["random"] == POOLED else options["random"]
    streams = {name: dict(one) for name, one in options.pop("streams").items()}
    return build_hmm(streams, **options)


def build_hmm(streams: Mapping[str, Mapping[str, Any]], **options: Any) -> HMM:
    """From the fields of each `FamilySpec` and the other arguments of `HMM`, of the right types."""
    made = {tuple(one.get("columns") or ()) or name: _family(one) for name, one in streams.items()}
    return HMM(family=made[VALUE] if list(made) == [VALUE] else made, **options)


def model_spec(model: object) -> dict[str, Any] | None:
    """The inverse of `build_model`, or None for a model that holds the user's own code."""
    from markovlab.core.specs import HMMSpec

    if not isinstance(model, HMM):
        from markovlab.chains import MarkovChain, MixtureChain

        if isinstance(model, MixtureChain):
            return vars(model) | {"mixture": True}
        return dict(vars(model)) if isinstance(model, MarkovChain) else None
    streams = {}
    given = model.family if isinstance(model.family, Mapping) else {VALUE: model.family}
    for column, family in given.items():
        if type(family) not in FAMILIES.values():
            return None
        fixed, formulas = family.fixed, family.formulas
        options = {k: x for k, x in family.arguments().items() if k not in fixed | formulas}
        options |= {"formulas": dict(formulas)} if formulas else {}
        if isinstance(column, tuple):
            column, options["columns"] = ", ".join(column), list(column)
        name = type(family).__name__.lower()
        streams[column] = {"family": name, "fixed": dict(fixed), **options}
    spec = {name: getattr(model, name) for name in HMMSpec.model_fields} | {"streams": streams}
    # A model that does without these is saved as earlier releases can read it.
    return {name: x for name, x in spec.items() if x or name not in ("dwell", "forbidden", "known")}
