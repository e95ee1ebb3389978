"""Split a formula into its target and terms. Nothing is run here.

formulaic expands the operators between terms. It sees only a stand-in for each column or
expression, because it would reprint them by Python's precedence.
"""

import ast
import keyword
import re
from collections.abc import Collection, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import mul
from typing import Any

from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet

from shortlist.data.checks import listed
from shortlist.data.formulas.derivation import SPECIALS
from shortlist.data.formulas.factors import Factor, unknown_name
from shortlist.data.formulas.notation import (
    Piece,
    is_name,
    pieces_of,
    split,
    standard_spelling,
    syntax_tree,
    tokens_of,
)

Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Parsed:
    response: Factor | None
    terms: list[Term]
    specials: dict[str, list[Factor]]
    """The arguments of each of `SPECIALS`."""


def response_name(formula: Any) -> str | None:
    """The first column that the formula's left side reads, if it has one; or a survival's stop."""
    left = _sides(formula)[0]
    if (
        left[:1] == ["Surv"]
        and len(left) == 2
        and len(parts := split(list(left[1][1:-1]), {","})) == 3
    ):
        left = parts[1]
    if len(left) == 1 and is_name(left[0]):
        return str(left[0]).strip("`")
    tokens = [*tokens_of(left), "", ""]
    for i, token in enumerate(tokens[:-2]):
        if token == "Q" and tokens[i + 1] == "(" and tokens[i + 2][0] in "'\"":
            return str(ast.literal_eval(tokens[i + 2]))
        if token.startswith("`"):
            return token[1:-1]
        if tokens[i + 1] == "(":
            # What is left of a called name is the column whose method it is.
            token = re.sub(r"(\.(str|dt|cat))?(^|\.)\w+$", "", token)
        is_column = is_name(token) and token.split(".")[0] not in ("np", "", "TRUE", "FALSE")
        is_syntax = keyword.iskeyword(token) and token not in ("class", "yield", "return")
        if is_column and not is_syntax and tokens[i + 1] != "=":
            return token
    if left:
        raise _form_error(formula)
    return None


def parse(formula: Any, names: list[str]) -> Parsed:
    """`names` are the columns, which a dot stands for. The target need not be among them."""
    (left, right), target = _sides(formula), response_name(formula)
    columns = dict.fromkeys(names if target is None else [*names, target])
    with _reading():
        response = read_factor(left, columns) if left else None
        stand_ins = _StandIns(columns)
        skeleton = " ".join(stand_ins.put_in(right))
    apart = [factor for factor in stand_ins.factors.values() if factor.function in SPECIALS]
    on_left = [name for factor in filter(None, [response, *apart]) for name in factor.reads]
    by_dot = [name for name in names if name not in on_left] if "." in tokens_of(right) else []
    available = [stand_ins.of(Factor.of_column(name)) for name in by_dot]
    try:
        expanded = Formula.from_spec(
            skeleton,
            parser=DefaultFormulaParser(operator_resolver=_OperatorsOfR()),
            context={"__formulaic_variables_available__": available},
        )
    except (FormulaicError, TypeError, StopIteration) as error:
        reason = stand_ins.taken_out(str(error).partition("\n")[0])
        raise _unreadable(f"{reason} Arithmetic and comparisons go inside I().") from error
    if "1" not in expanded:
        raise ValueError("Every model here has an intercept. Take the 0 or -1 out of the formula.")
    factors = stand_ins.named_apart()
    products = [[f.expr for f in term.factors if f.expr != "1"] for term in expanded]
    if any(item not in factors for product in products for item in product):
        raise _unreadable("a number is no part of a term. Arithmetic goes inside I().")
    terms = [tuple(factors[item] for item in product) for product in products if product]
    if target is not None:
        terms = [term for term in terms if [factor.column for factor in term] != [target]]
    specials: dict[str, list[Factor]] = {name: [] for name in SPECIALS}
    for term in terms:
        if found := next((factor for factor in term if factor.function in SPECIALS), None):
            if len(term) > 1:
                raise _unreadable(f"{found.text} cannot be in an interaction. Add it with +.")
            specials[str(found.function)] += found.arguments()
    return Parsed(response, [term for term in terms if term[0].function not in SPECIALS], specials)


def read_factor(pieces: list[Piece], columns: Container[str]) -> Factor:
    """One column or expression."""
    if len(pieces) == 1 and isinstance(pieces[0], list) and pieces[0][0] == "{":
        pieces = pieces[0][1:-1]
    if len(pieces) == 1 and is_name(pieces[0]):
        return Factor.of_column(str(pieces[0]).strip("`"))
    text = standard_spelling(pieces, columns)
    return Factor.of_expression(text, syntax_tree(text, columns), columns)


class _StandIns:
    """A plain name for each factor, the same however the factor is spelt."""

    def __init__(self, columns: Collection[str]) -> None:
        self.columns = columns
        self.by_meaning: dict[str, str] = {}
        self.factors: dict[str, Factor] = {}

    def of(self, factor: Factor) -> str:
        stand_in = self.by_meaning.setdefault(factor.meaning, f"factor_{len(self.factors)}")
        self.factors.setdefault(stand_in, factor)
        return stand_in

    def put_in(self, pieces: list[Piece]) -> Iterator[str]:
        start = 0
        while start < len(pieces):
            first, stop = pieces[start], start + 1
            if is_name(first) or (isinstance(first, list) and first[0] == "{"):
                while stop < len(pieces) and _continues_call(pieces[stop]):
                    stop += 1
                factor = read_factor(pieces[start:stop], self.columns)
                # A misspelt name after a minus sign would otherwise leave its column in.
                if factor.column is not None and factor.column not in self.columns:
                    raise unknown_name(factor.column, self.columns)
                yield self.of(factor)
            elif isinstance(first, list):
                yield from ("(", *self.put_in(first[1:-1]), ")")
            elif first in ("|", "~", "%%", "%/%"):
                raise SyntaxError(f"{first} is no operator between terms. Put it inside I()")
            else:
                yield first
            start = stop

    def taken_out(self, message: str) -> str:
        return re.sub(r"factor_\d+", lambda found: self.factors[found[0]].text, message)

    def named_apart(self) -> dict[str, Factor]:
        """The factors, where an expression gives way to a column that has its text as a name."""
        taken = {factor.text for factor in self.factors.values() if factor.column == factor.text}
        factors = {}
        for stand_in, factor in self.factors.items():
            while factor.text in taken and factor.column != factor.text:
                factor = replace(factor, text=f"I({factor.text})")
            factors[stand_in] = factor
        return factors


class _OperatorsOfR(DefaultOperatorResolver):
    """formulaic reads `a %in% f` as `f / a`. In R it binds tighter, and f is not added."""

    @property
    def operators(self) -> list[Any]:
        within = Operator(
            "in",
            arity=2,
            precedence=250,  # Between * and :.
            associativity="left",
            to_terms=lambda inner, outer: OrderedSet(reduce(mul, outer) * term for term in inner),
        )
        return [within, *(other for other in super().operators if other.symbol != "in")]


def _continues_call(piece: Piece) -> bool:
    if isinstance(piece, list):
        return piece[0] in ("(", "[")
    return is_name(piece) and piece.startswith(".")


def _sides(formula: Any) -> tuple[list[Piece], list[Piece]]:
    if not isinstance(formula, str):
        raise ValueError(f"formula={formula!r} must be text, such as 'y ~ a + b'.")
    with _reading():
        *lefts, right = split(pieces_of(formula), {"~"})
    left = lefts[0] if lefts else []
    # R would add them, but other formula languages mean several targets.
    summands = split(left, {"+"})
    has_several = len(summands) > 1 and all(len(s) == 1 and is_name(s[0]) for s in summands)
    if len(lefts) > 1 or has_several:
        raise _form_error(formula)
    return left, right


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except SyntaxError as error:
        raise _unreadable(f"{error.msg}.") from error


def _unreadable(reason: str) -> ValueError:
    return ValueError(f"The formula cannot be read: {reason}")


def _form_error(formula: str) -> ValueError:
    return ValueError(
        f"The formula {listed([formula])} must have the form: target ~ a + b. "
        "A sum of columns as the target goes inside I()."
    )
