"""Formulas, and the columns that they make of covariates.

A formula is data, and may come from a stranger's file. formulaic would pass each expression to
`eval`, and pastes its quoted text into further code, so checking it first would not be enough.
Here an expression is built from the parts listed below, and anything else is refused.
"""

from __future__ import annotations

import ast
import math
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from markovlab.core.data import Data
from markovlab.core.errors import InputError, listing

FUNCTIONS = ("I", "C", "center", "scale", "standardize", "log", "log2", "log10", "exp", "exp2")
CURVES = ("poly", "bs", "cr", "cs", "cc")
CONTRASTS = ("Treatment", "Sum", "Diff", "Helmert", "Poly")
CONSTANTS = ("np.pi", "np.e", "np.inf")
# How many arguments each of NumPy's functions takes. One more would be an array to overwrite.
NUMPY: dict[Any, int] = {np.where: 3, np.clip: 3, np.round: 2}
NUMPY |= {f: f.nin for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}
NUMPY_KEYWORDS = {"min", "max", "a_min", "a_max", "decimals"}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: operator.pow,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.UAdd: operator.pos, ast.USub: operator.neg,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.Invert: operator.invert,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
ALLOWED = (
    "A formula may use columns, numbers, quoted text, lists, arithmetic, comparisons, & | ~, "
    f"{', '.join(FUNCTIONS + CURVES + CONTRASTS + CONSTANTS)}, contr.sum and the like, np.where, "
    "np.clip, np.round, and NumPy's elementwise functions such as np.sin, with no output argument."
)
MOST_DEGREE, MOST_COLUMNS = 100, 10_000


def variables(formula: str) -> tuple[str, ...]:
    """The columns that a formula reads. It is refused here if it holds anything not allowed.

    >>> variables("~ Treatment + np.clip(`time of day`, 6, 18)")
    ('Treatment', 'time of day')
    """
    from formulaic import Formula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    try:
        # Given an intercept to place, the parser would evaluate whatever stands left of the ~.
        size = _most_columns(DefaultFormulaParser(include_intercept=False).get_ast(formula))
        if size > MOST_COLUMNS:
            raise InputError(f"it could expand to over {MOST_COLUMNS:,} columns.")
        terms = list(Formula(formula))
        if "1" not in terms:
            raise InputError("it must be like '~ x + z', with an intercept.")
    except (FormulaicError, SyntaxError, ValueError, LookupError, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The formula {formula!r} cannot be read: {reason}") from None
    names = set()
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method.value == "python":
            names |= _Expression(factor.expr).columns
        elif factor.eval_method.value == "lookup":
            names.add(factor.expr)
    return tuple(sorted(names))


def _most_columns(node: Any) -> int:
    """Check formulaic's tree, and bound the work of expanding it. A column counts as one."""
    if not hasattr(node, "operator"):
        return _Expression(node.token).size if node and node.kind.value == "python" else 1
    symbol, sizes = node.operator.symbol, [_most_columns(part) for part in node.args]
    if symbol in ("~", "|") and len(sizes) > 1:
        raise InputError("it must be like '~ x + z', in one part with nothing before the ~.")
    if symbol in ("**", "^"):
        if not str(node.args[1]).isdecimal():
            raise InputError("the power of terms must be a whole number. For x², write I(x**2).")
        sizes = sizes[:1] * min(int(str(node.args[1])), MOST_DEGREE)
    return sum(sizes) if symbol in ("~", "+", "-") else math.prod(n + 1 for n in sizes) - 1


# A part of an expression, as a function of the table and of what its transforms have learnt.
Part = Callable[[pd.DataFrame, dict[str, Any]], Any]


class _Expression:
    """One factor, such as np.log(x + 1): its `columns`, a bound on its `size`, and `evaluate`."""

    def __init__(self, text: str) -> None:
        from formulaic.utils.code import sanitize_variable_names

        self.text, self.size = text, 1
        self.columns: set[str] = set()
        self.quoted: dict[str, str] = {}  # the names in backticks, by their stand-ins
        code = sanitize_variable_names(text, {}, self.quoted, template="_quoted_{}")
        self.evaluate = self.part(ast.parse(code, mode="eval").body)

    def part(self, node: ast.expr, contrast: bool = False) -> Part:
        """A bare name is a column, whatever else bears it, except as the contrast of C(x, Sum)."""
        match node:
            case ast.Constant(value):
                return lambda *_: value
            case ast.Name() | ast.Attribute() if contrast and _function(node):
                return lambda *_: _function(node)
            case ast.Name(name):
                self.columns.add(column := self.quoted.get(name, name))
                return lambda table, _: table[column]
            case ast.Attribute() if ast.unparse(node) in CONSTANTS:
                return lambda *_: getattr(np, node.attr)
            case ast.List(items) | ast.Tuple(items):
                return self.applied(lambda *x: list(x), items)
            case ast.UnaryOp(op, a) if type(op) in OPERATORS:
                return self.applied(OPERATORS[type(op)], [a])
            case ast.BinOp(a, op, b) if type(op) in OPERATORS:
                return self.applied(_elementwise(OPERATORS[type(op)]), [a, b])
            case ast.Compare(a, [test], [b]) if type(test) in OPERATORS:
                return self.applied(_elementwise(OPERATORS[type(test)], text=True), [a, b])
            case ast.Call(callee, arguments, keywords) if function := _function(callee):
                named = {word.arg or "_": word.value for word in keywords}
                if most := NUMPY.get(function):
                    if len(arguments) <= most and named.keys() <= NUMPY_KEYWORDS:
                        return self.call(_elementwise(function, function is np.where), node, named)
                elif not any(name.startswith("_") for name in named):
                    return self.call(function, node, named)
        raise InputError(f"{ast.unparse(node).replace('_quoted_', '')} is not allowed. {ALLOWED}")

    def applied(self, function: Callable[..., Any], nodes: list[ast.expr]) -> Part:
        parts = [self.part(node) for node in nodes]
        return lambda *given: function(*(part(*given) for part in parts))

    def call(self, function: Any, node: ast.Call, named: dict[str, ast.expr]) -> Part:
        name = ast.unparse(node.func)
        arguments: dict[Any, ast.expr] = dict(enumerate(node.args)) | named
        parts = {
            k: self.part(x, name == "C" and k in (1, "contrasts")) for k, x in arguments.items()
        }
        if name in CURVES:
            for key in arguments.keys() & {1, "df", "degree", 3 if name == "bs" else 1}:
                size = getattr(arguments[key], "value", math.inf) or 1
                if not isinstance(size, int) or size > MOST_DEGREE:
                    raise InputError(f"the df or degree of {name} must be 1 to {MOST_DEGREE}.")
                self.size *= size

        def evaluate(table: pd.DataFrame, state: dict[str, Any]) -> Any:
            values = {key: part(table, state) for key, part in parts.items()}
            if getattr(function, "__is_stateful_transform__", False):
                values["_state"] = state.setdefault(f"{self.text} at {node.col_offset}", {})
            positional = [values.pop(place) for place in range(len(node.args))]
            return function(*positional, **values)

        return evaluate


def _function(node: ast.expr) -> Any:
    """The allowed function or contrast that this names, or None."""
    from formulaic.transforms import TRANSFORMS

    match node:
        case ast.Name(name) if name in FUNCTIONS + CURVES + CONTRASTS:
            return TRANSFORMS[name]
        case ast.Attribute(ast.Name("contr"), name) if not name.startswith("_"):
            return vars(TRANSFORMS["contr"]).get(name)
        case ast.Attribute(ast.Name("np"), name):
            return next((f for f in NUMPY if f is vars(np).get(name)), None)
    return None


def _elementwise(function: Callable[..., Any], text: bool = False) -> Callable[..., Any]:
    """The function, but failing where its result could be far larger than its arguments."""

    def bounded(*values: Any, **keywords: Any) -> Any:
        given = (*values, *keywords.values())
        arrays = [np.asarray(x) for x in given if not isinstance(x, int | None)] or [np.ones(1)]
        if np.broadcast(*arrays).size > max(x.size for x in arrays):
            raise ValueError("its arguments differ in shape")
        lists = any(isinstance(x, list) for x in values)
        if lists or (not text and any(x.dtype.kind in "OSU" for x in arrays)):
            raise TypeError(f"{function.__name__} takes numbers, not text or lists")
        if function is operator.pow and all(isinstance(x, int) for x in values):
            math.pow(*values)  # overflows at once, where Python's whole numbers would run for ever
        return function(*values, **keywords)

    return bounded


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """Covariates as centred and scaled columns, the first being the intercept."""

    spec: Any  # formulaic's record of the levels, knots and centres that the data gave
    names: tuple[str, ...]  # without the intercept, as are the next two
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, formula: str, table: pd.DataFrame) -> ModelMatrix:
        variables(formula)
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
    from formulaic.errors import DataMismatchWarning, FormulaicError
    from formulaic.materializers import PandasMaterializer
    from formulaic.utils.variables import Variable

    class Materializer(PandasMaterializer):
        INTERFACE_EXPLICIT_OVERRIDES = False

        def _evaluate(self, expr: str, metadata: Any, spec: Any) -> tuple[Any, set[Variable]]:
            expression = _Expression(expr)
            value = expression.evaluate(table, spec.transform_state)
            return value, {Variable(name, roles=["value"]) for name in expression.columns}

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            matrix = Materializer(table).get_model_matrix(
                formula, na_action="ignore", output="numpy"
            )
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
