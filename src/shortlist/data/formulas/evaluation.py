"""Compute an expression's tree, so that each step follows the rules of `vectors`."""

import ast
import builtins
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from shortlist.data.formulas import vectors
from shortlist.data.formulas.transforms import FUNCTIONS, LEARNERS, State
from shortlist.data.formulas.vectors import as_logical, as_number, standardised, with_gaps_of


def _both(left: Any, right: Any) -> Any:
    return as_logical(left) & as_logical(right)


def _either(left: Any, right: Any) -> Any:
    return as_logical(left) | as_logical(right)


def _negated(value: Any) -> Any:
    return ~as_logical(value)


_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: operator.pow, ast.MatMult: operator.matmul,
    ast.USub: operator.neg, ast.UAdd: operator.pos,
}  # fmt: skip
_COMPARISONS = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{kind: partial(vectors.arithmetic, action) for kind, action in _ARITHMETIC.items()},
    **{kind: partial(vectors.compared, action) for kind, action in _COMPARISONS.items()},
    ast.BitAnd: _both, ast.And: _both, ast.BitOr: _either, ast.Or: _either,
    ast.Not: _negated, ast.Invert: _negated,
    ast.In: vectors.is_among,
    ast.NotIn: lambda values, choices: ~vectors.is_among(values, choices),
}  # fmt: skip

# By their number of operands, the calls whose gaps depend on the values.
_OWN_FUNCTIONS: dict[tuple[Any, int], Callable[..., Any]] = {
    (np.where, 3): vectors.chosen,
    (np.select, 2): vectors.first_chosen,
    (np.select, 3): vectors.first_chosen,
    (np.isin, 2): vectors.is_among,
    (np.logical_and, 2): _both,
    (np.logical_or, 2): _either,
    (np.logical_not, 1): _negated,
    (np.invert, 1): _negated,
}
_OWN_METHODS: dict[tuple[str, int], Callable[..., Any]] = {
    ("where", 2): lambda column, cond, other: vectors.chosen(cond, column, other),
    ("mask", 2): lambda column, cond, other: vectors.chosen(cond, other, column),
    ("isin", 1): lambda column, values: vectors.is_among(column, values),
    ("fillna", 1): vectors.filled,
    ("astype", 1): vectors.converted,
}

# An expression that uses one of these has its own plan for gaps.
_GAP_WORDS = {
    "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "isnat",
    "fillna", "ffill", "bfill", "interpolate", "combine_first", "replace", "shift",
    "fmax", "fmin", "fill_value", "na", "na_value", "na_option",
}  # fmt: skip
_ACCESSORS = ("str", "dt", "cat")
# As in a.astype(int). Other built-in names, such as type and id, are likelier a misspelt column.
_BUILTIN_ARGUMENTS = ("bool", "int", "float", "str", "object", "len", "round", "min", "max", "sum")


def is_known(name: str, is_called: bool) -> bool:
    """Whether a name means something without being a column."""
    if is_called:
        return name in FUNCTIONS or name in LEARNERS or hasattr(builtins, name)
    return name in FUNCTIONS or name in _BUILTIN_ARGUMENTS


@dataclass(frozen=True)
class Evaluation:
    """One computation of an expression. Calls that learn keep their state in `states`."""

    columns: Mapping[str, pd.Series]
    states: dict[tuple[int, int | None], State]

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self.columns:
                return standardised(self.columns[name])
            case ast.List(items) | ast.Tuple(items):
                values = [self.value(item) for item in items]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self.value(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.BoolOp(op, operands):
                return reduce(_OPERATORS[type(op)], map(self.value, operands))
            case ast.Compare(first, ops, others) if all(type(op) in _OPERATORS for op in ops):
                sides = [self.value(side) for side in (first, *others)]
                tests = [_OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops)]
                return reduce(_both, tests)
            case ast.Attribute(_, name):
                owner, column = self._owner(node)
                return with_gaps_of(getattr(owner, name), [column])
            case ast.Subscript(whole, index):
                return self._part(self.value(whole), self._as_stored(index))
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.Call():
                return self._call(node)
        return self._by_python(node)

    def _as_stored(self, node: ast.expr) -> Any:
        """Where a column's values are labels, and doubles could merge or rename them."""
        if isinstance(node, ast.Name) and node.id in self.columns:
            return self.columns[node.id]
        return self.value(node)

    def _owner(self, node: ast.Attribute) -> tuple[Any, Any]:
        """What has the attribute, and the column behind it, as `f` is behind `f.str`."""
        if isinstance(node.value, ast.Attribute) and node.value.attr in _ACCESSORS:
            column = self.value(node.value.value)
            return getattr(column, node.value.attr), column
        owner = (self._as_stored if node.attr == "astype" else self.value)(node.value)
        return owner, owner

    @staticmethod
    def _part(whole: Any, index: Any) -> Any:
        if isinstance(index, pd.Series) and vectors.is_logical(index):
            return whole[standardised(index).to_numpy(bool, na_value=False)]
        return with_gaps_of(whole[index], [index])

    def _call(self, node: ast.Call) -> Any:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        read = self._as_stored if name in ("C", "factor") else self.value
        arguments = [read(argument) for argument in node.args]
        options = {str(item.arg): self.value(item.value) for item in node.keywords}
        if name in LEARNERS:
            state = self.states.setdefault((node.col_offset, node.end_col_offset), {})
            return LEARNERS[name](state, *arguments, **options)
        operands = [*arguments, *options.values()]
        if isinstance(node.func, ast.Attribute):
            owner, column = self._owner(node.func)
            function = getattr(owner, node.func.attr)
            own_method = _OWN_METHODS.get((node.func.attr, len(operands)))
            if own_method and isinstance(owner, pd.Series):
                return own_method(owner, *arguments, **options)
            operands.append(column)
        elif name:
            # A column hides no function.
            function = FUNCTIONS[name] if name in FUNCTIONS else getattr(builtins, name)
        else:
            function = self.value(node.func)
        own_function = _OWN_FUNCTIONS.get((function, len(arguments)))
        if own_function and options.keys() <= {"default"}:
            return own_function(*arguments, **options)
        if isinstance(function, np.ufunc):
            arguments = list(map(as_number, arguments))
        elif getattr(function, "__module__", "") == "numpy":
            arguments = _with_columns_as_numbers(arguments)
        return _checked(function(*arguments, **options), operands, node)

    def _by_python(self, node: ast.expr) -> Any:
        """Lambdas, comprehensions and the rest, which Python computes by its own rules."""
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        columns = {name: standardised(self.columns[name]) for name in names & {*self.columns}}
        result = eval(compile(ast.Expression(node), "formula", "eval"), FUNCTIONS | columns)
        if isinstance(node, ast.ListComp) and columns:
            return _checked(pd.Series(result), list(columns.values()), node)
        return result


def _with_columns_as_numbers(value: Any) -> Any:
    """NumPy cannot hold a logical column's gaps."""
    if isinstance(value, list | tuple):
        return type(value)(map(_with_columns_as_numbers, value))
    return as_number(value) if isinstance(value, pd.Series) else value


def _checked(result: Any, operands: list[Any], node: ast.expr) -> Any:
    """A foreign function's result, with the gaps of its operands unless it deals with them."""
    if _deals_with_gaps(node):
        operands = [pd.notna(column) for column in vectors.columns_among(operands)]
    return with_gaps_of(result, operands)


def _deals_with_gaps(node: ast.expr) -> bool:
    """Whether this step names a way to test or fill gaps. Its operands' steps do not count."""
    parts: list[ast.AST]
    if isinstance(node, ast.Call):
        inline = [a for a in node.args if isinstance(a, ast.Lambda | ast.Dict)]
        parts = [node.func, *node.keywords, *(part for a in inline for part in ast.walk(a))]
    else:
        parts = list(ast.walk(node))
    words = [getattr(part, "attr", None) or getattr(part, "arg", None) or "" for part in parts]
    return any(word in _GAP_WORDS or word.startswith("nan") for word in words)
