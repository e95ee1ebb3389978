"""Read an expression of a formula: Python's syntax, with R's operators and their precedence."""

import ast
import keyword
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise

Piece = str | list["Piece"]
"""A token, or a pair of brackets with all that is between them."""

_TOKEN = re.compile(
    r"""[rbfu]?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|`[^`]+`"""
    r"|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])|[\w.]+"
    r"|%%|%/%|%in%|\*\*|//|&&|\|\||[<>=!]=|\S"
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_PYTHON_SPELLING = {
    "^": "**", "%%": "%", "%/%": "//", "%in%": "in", "&&": "&", "||": "|", "!": "not",
    "TRUE": "True", "FALSE": "False",
}  # fmt: skip
_CONSTANTS = {"True", "False", "None"}
_KEYWORDS = {*keyword.kwlist} - _CONSTANTS

# From loose to tight. Python binds & and | tighter than a comparison, and % no tighter than *.
_SEPARATORS = {",", "=", ":", "if", "else", "for", "in", "lambda", "and", "or"}
_OR, _AND, _SPECIAL = {"|", "||"}, {"&", "&&"}, {"%%", "%/%", "%in%"}
_ORDINARY = {"<", "<=", ">", ">=", "==", "!=", "+", "-", "*", "/", "//", "%", "@", "is"}
_OPERATORS = _SEPARATORS | _OR | _AND | _SPECIAL | _ORDINARY | {"^", "**", "~", "!", "not"}


def pieces_of(text: str) -> list[Piece]:
    """The tokens, nested by their brackets."""
    levels: list[list[Piece]] = [[]]
    for token in _TOKEN.findall(text):
        if token in ("'", '"', "`"):
            raise SyntaxError(f"a {token} is not closed")
        if token in _CLOSERS:
            levels.append([])
        levels[-1].append(token)
        if token in _CLOSERS.values():
            if len(levels) == 1 or _CLOSERS[str(levels[-1][0])] != token:
                raise SyntaxError(f"a {token} closes nothing")
            group = levels.pop()
            levels[-1].append(group)
    if len(levels) > 1:
        raise SyntaxError(f"a {levels[-1][0]} is not closed")
    return levels[0]


def tokens_of(pieces: Iterable[Piece]) -> Iterator[str]:
    for piece in pieces:
        yield from [piece] if isinstance(piece, str) else tokens_of(piece)


def is_name(piece: Piece) -> bool:
    """Whether it is a word or is between backticks, and is no number."""
    return isinstance(piece, str) and bool(
        re.fullmatch(r"`[^`]+`|(?![\d.]+(?:[eE]\d+)?$)[\w.]+", piece)
    )


def split(pieces: list[Piece], separators: Container[str]) -> list[list[Piece]]:
    """The runs between these operators, where they stand outside all brackets."""
    runs: list[list[Piece]] = [[]]
    for piece in pieces:
        if isinstance(piece, str) and piece in separators:
            runs.append([])
        else:
            runs[-1].append(piece)
    return runs


def syntax_tree(text: str, columns: Container[str]) -> ast.expr:
    """Python's tree for the expression. A column is a `Name`, however it is spelt or quoted."""
    hidden = _HiddenNames()

    def hide(token: str) -> str:
        if token.startswith("`"):
            return hidden.alias(token[1:-1])
        # A name may have dots, as in R, and a method may follow it.
        name = token if is_name(token) and token not in _CONSTANTS else ""
        while name and name not in columns:
            name = name.rpartition(".")[0]
        if not name or (_is_plain(name) and name not in _PYTHON_SPELLING):
            return token
        return hidden.alias(name) + token.removeprefix(name)

    tokens = tokens_of(_bracketed(_mapped(pieces_of(text), hide)))
    source = " ".join(_PYTHON_SPELLING.get(token, token) for token in tokens)
    try:
        tree = ast.parse(source, mode="eval")
    except SyntaxError as error:
        raise SyntaxError(f"{text!r} is not a valid expression") from error
    body: ast.expr = _QuotedNames().visit(hidden.visit(tree)).body
    return body


def standard_spelling(pieces: list[Piece], columns: Container[str]) -> str:
    """The name of an expression: as Python prints it, unless that loses brackets that R needs."""
    spaced, hidden = _spaced(list(tokens_of(pieces))), _HiddenNames()
    meaning = ast.dump(syntax_tree(spaced, columns))

    def hide(token: str) -> str:
        name = token.strip("`")
        return name if name == token or _is_plain(name) else hidden.alias(token)

    with suppress(SyntaxError):
        source = " ".join(map(hide, tokens_of(pieces)))
        printed = ast.unparse(hidden.visit(ast.parse(source, mode="eval")))
        if ast.dump(syntax_tree(printed, columns)) == meaning:
            return printed
    return spaced


class _HiddenNames(ast.NodeTransformer):
    """Keeps names from Python's parser, and puts them back in its tree as mere labels."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def alias(self, name: str) -> str:
        alias = f"_hidden_name_{len(self.names)}"
        self.names[alias] = name
        return alias

    def visit_Name(self, node: ast.Name) -> ast.Name:
        node.id = self.names.get(node.id, node.id)
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        node.arg = node.arg and self.names.get(node.arg, node.arg)
        return self.generic_visit(node)


class _QuotedNames(ast.NodeTransformer):
    """Reads Q("a b") as the name that it quotes."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match self.generic_visit(node):
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return ast.copy_location(ast.Name(name, ast.Load()), node)
        return node


def _is_plain(name: str) -> bool:
    # Python's parser changes some letters outside ASCII, such as the micro sign.
    return name.isidentifier() and name.isascii() and not keyword.iskeyword(name)


def _mapped(pieces: list[Piece], change: Callable[[str], str]) -> list[Piece]:
    return [change(p) if isinstance(p, str) else _mapped(p, change) for p in pieces]


def _bracketed(pieces: list[Piece]) -> list[Piece]:
    """With brackets that make Python group the operators as R does."""
    pieces = [p if isinstance(p, str) else [p[0], *_bracketed(p[1:-1]), p[-1]] for p in pieces]
    return _between(pieces, _SEPARATORS, _disjunction)


def _disjunction(pieces: list[Piece]) -> list[Piece]:
    return _between(pieces, _OR, _conjunction, enclose=True)


def _conjunction(pieces: list[Piece]) -> list[Piece]:
    return _between(pieces, _AND, _negation, enclose=True)


def _negation(pieces: list[Piece]) -> list[Piece]:
    if "!" in pieces:
        start = pieces.index("!")
        pieces = [*pieces[:start], ["(", "!", *_negation(pieces[start + 1 :]), ")"]]
    return _between(pieces, _ORDINARY, _specials)


def _specials(pieces: list[Piece]) -> list[Piece]:
    places = [i for i, piece in enumerate(pieces) if isinstance(piece, str) and piece in _SPECIAL]
    if not places:
        return pieces
    return [["(", *_specials(pieces[: places[-1]]), *pieces[places[-1] :], ")"]]


def _between(
    pieces: list[Piece],
    operators: Container[str],
    change: Callable[[list[Piece]], list[Piece]],
    enclose: bool = False,
) -> list[Piece]:
    """Change each operand of these binary operators."""
    result: list[Piece] = []
    start = 0
    for i, piece in enumerate([*pieces, None]):
        if piece is None or (
            isinstance(piece, str) and piece in operators and not _is_prefix(pieces, i)
        ):
            operand = change(pieces[start:i])
            is_alone = start == 0 and piece is None
            result += [["(", *operand, ")"]] if enclose and operand and not is_alone else operand
            result += pieces[i : i + 1]
            start = i + 1
    return result


def _is_prefix(pieces: list[Piece] | list[str], place: int) -> bool:
    before = pieces[place - 1] if place else "("
    return pieces[place] in ("+", "-", "~", "!") and (
        isinstance(before, str) and (before in _OPERATORS or before in _CLOSERS)
    )


def _spaced(tokens: list[str]) -> str:
    text = "".join(tokens[:1])
    for i, (before, token) in enumerate(pairwise(tokens)):
        ends_operand = before not in _OPERATORS and before not in _KEYWORDS
        is_joined = (
            before in (*_CLOSERS, "=")
            or token in (*_CLOSERS.values(), ",", "=", ":")
            or _is_prefix(tokens, i)
            or (ends_operand and token[0] in "([")
            or (before[-1] in ")]`" and token[0] == ".")
        )
        text += token if is_joined else f" {token}"
    return text
