"""Results as plain data, under the names of their attributes."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.display import Displayed
from markovlab.core.errors import InputError
from markovlab.io.store.models import model_spec

_FIT = "loglik aic bic converged observations missing transitions stationary notes summary"
# These names are stored in users' files: add to them, but never rename one. Classes go by
# name, so that printing one kind of result does not import every other.
KINDS: dict[str, tuple[str, str]] = {
    "HMMFit": (
        "hmm fit",
        f"{_FIT} parameters emissions dwell_times effects starts starts_agreeing",
    ),
    "ChainFit": ("chain fit", f"{_FIT} parameters order symbols counts"),
    "ParametricFit": ("parametric chain fit", f"{_FIT} params se covariance"),
    "HMMLaw": ("hmm", "transitions stationary emissions dwell_times effects"),
    "Chain": ("chain", "symbols transitions stationary"),
    "ParametricLaw": ("parametric chain", "params transitions stationary"),
    "Comparison": (
        "test",
        "statistic df pvalue chi2_pvalue calibration mc_error hypothesis method names notes "
        "repaired failed restricted_loglik differences fits restricted null_reference null",
    ),
    "Power": ("power", "needed target level n curve"),
}
METHODS = ("summary", "differences")


class Saved(Displayed):
    """A result read from a file, with the attributes that it had and its tables at the 95% level.

    The observations are not saved. A fit's `estimate` is a working model, which can decode and
    evaluate data, simulate, or start another fit.
    """

    def __init__(self, kind: str, values: dict[str, Any], description: list[Any]) -> None:
        self.kind, self.values, self._description = kind, values, description

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "values":
            raise AttributeError(name)
        if name not in self.values:
            raise AttributeError(
                f"A saved {self.kind} has no {name!r}. It has: {', '.join(self.values)}."
            )
        return partial(self._table, name) if name in METHODS else self.values[name]

    def _table(self, name: str, /, level: float = 0.95, method: str = "auto") -> pd.DataFrame:
        if (level, method) != (0.95, "auto"):
            raise InputError(
                f"A saved {self.kind} holds only the default {name}(), at the level 0.95. Another "
                "level or method needs the observations, which are not saved: fit or test again."
            )
        return self.values[name].copy()

    def __dir__(self) -> list[str]:
        return ["kind", *self.values]

    @property
    def model(self) -> Any:
        return self.estimate.model

    def describe(self) -> list[str | pd.DataFrame]:
        return self._description


def attributes(result: Any) -> dict[str, Any]:
    """A result's public attributes, with the tables that `summary` and `differences` return."""
    if isinstance(result, Saved):
        return dict(result.values)
    found = {}
    for name in KINDS[type(result).__name__][1].split():
        with suppress(InputError):  # such as the stationary law of a chain that has several
            value = getattr(result, name)
            found[name] = value() if name in METHODS else value
    return found


def plain(value: Any) -> Any:
    """What strict JSON can hold: a table is its columns by name, and NaN or infinity is None."""
    if type(value).__name__ in KINDS or isinstance(value, Saved):
        spec = model_spec(getattr(getattr(value, "estimate", value), "model", None))
        found = {name: x for name, x in attributes(value).items() if name != "estimate"}
        return plain(found | ({"model": spec} if spec else {}))
    if isinstance(value, pd.DataFrame):
        table = value.reset_index(drop=not any(value.index.names))
        return {str(name): plain(column.tolist()) for name, column in table.items()}
    if isinstance(value, pd.Series):
        value = value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    absent = value is pd.NA or (isinstance(value, float) and not math.isfinite(value))
    return None if absent else value
