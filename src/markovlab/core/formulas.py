"""Formulas, and the columns that they make of covariates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing


def variables(formula: str) -> tuple[str, ...]:
    """The columns that a formula reads."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.transforms import TRANSFORMS

    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The formula {formula!r} cannot be read: {reason}") from None
    if not isinstance(parsed, SimpleFormula) or "1" not in list(parsed):
        raise InputError(f"The formula must be like '~ x + z', with an intercept, not {formula!r}.")
    return tuple(sorted({str(name) for name in _names(parsed)} - {*TRANSFORMS, "np"}))


def _names(parsed: Any) -> set[str]:
    import ast

    from formulaic.utils.code import sanitize_variable_names

    found = set()
    for factor in (factor for term in parsed for factor in term.factors):
        if factor.eval_method.value == "lookup":
            found.add(factor.expr)
        elif factor.eval_method.value == "python":
            aliases: dict[str, str] = {}
            tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases))
            found |= {aliases.get(n.id, n.id) for n in ast.walk(tree) if isinstance(n, ast.Name)}
    return found


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """Covariates as centred and scaled columns, the first being the intercept."""

    spec: Any  # formulaic's record of the levels, knots and centres that the data gave
    names: tuple[str, ...]  # without the intercept, as are the next two
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, formula: str, table: pd.DataFrame) -> ModelMatrix:
        matrix = _model_matrix(formula, table)
        columns = np.asarray(matrix, dtype=float)[:, 1:]
        names = tuple(matrix.model_spec.column_names[1:])
        scale = columns.std(axis=0)
        constant = np.ptp(columns, axis=0) == 0
        if constant.any():
            raise InputError(
                f"The covariate {listing(np.array(names)[constant])} never varies, so its effect "
                "cannot be estimated."
            )
        design = cls(matrix.model_spec, names, columns.mean(axis=0), scale)
        standard = (columns - design.centre) / scale
        if names and np.linalg.eigvalsh(standard.T @ standard).min() < 1e-10 * len(standard):
            raise InputError(f"The covariates {listing(names)} are linearly dependent.")
        return design

    def columns(self, table: pd.DataFrame) -> np.ndarray:
        """(1 + len(names), rows)."""
        matrix = np.array(_model_matrix(self.spec, table), dtype=float).T
        matrix[1:] = (matrix[1:] - self.centre[:, None]) / self.scale[:, None]
        return matrix


def _model_matrix(formula: Any, table: pd.DataFrame) -> Any:
    import warnings

    from formulaic import model_matrix
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            matrix = model_matrix(formula, table, na_action="ignore", output="numpy", context={})
    except (FormulaicError, DataMismatchWarning) as error:
        raise InputError(f"The transition formula cannot be applied: {error}") from None
    faulty = ~np.isfinite(np.asarray(matrix, dtype=float)).all(axis=1)
    if faulty.any():
        raise InputError(
            f"The transition formula is not finite in row {listing(table.index[faulty])}."
        )
    return matrix


def covariate_table(data: Data, names: tuple[str, ...], observed: np.ndarray) -> pd.DataFrame:
    """The covariates. In a row with no observation, a missing one keeps its last value."""
    table = pd.DataFrame({name: data.columns[name] for name in names}).infer_objects()
    for name in names:
        missing = table[name].isna().to_numpy()
        if missing.any():
            owner = np.repeat(np.arange(data.individuals), np.diff(data.first_row))
            table[name] = table[name].groupby(owner).ffill().groupby(owner).bfill()
            faulty = missing & (observed | table[name].isna().to_numpy())
            if faulty.any():
                raise InputError(f"The covariate {name!r} is missing in {data.locate(faulty)}.")
    return table if data.index is None else table.set_axis(data.index)
