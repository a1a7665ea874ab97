"""Likelihood inference in Markov models. Names load on first use, so importing is instant."""

from importlib import import_module
from typing import Any

_MODULES = {
    "chains.parametric.examples": ["azzalini"],
    "chains.free.model": ["MarkovChain"],
    "chains.free.order": ["select_order"],
    "chains.parametric.model": ["ParametricChain"],
    "comparison.compare": ["compare", "compare_individuals", "covariate_test"],
    "comparison.pairs": ["compare_pairs"],
    "comparison.planning.power": ["power"],
    "comparison.planning.size": ["simulate_test"],
    "comparison.states": ["select_states"],
    "core.errors": ["FitError", "InputError", "LimitError"],
    "hmm.families": [
        "Bernoulli",
        "Categorical",
        "Family",
        "Gamma",
        "LogNormal",
        "NegativeBinomial",
        "Normal",
        "Parameter",
        "Poisson",
        "StudentT",
        "VonMises",
        "Weibull",
        "WrappedCauchy",
    ],
    "hmm.model": ["HMM"],
    "io.readers.positions": ["read_positions"],
    "io.readers.sheets": ["read_sheet"],
    "io.readers.values": ["read_values"],
    "tracks.steps": ["to_steps"],
    "io.store.saved": ["load", "save"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
