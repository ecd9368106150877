"""Turns an expression's text into a tree with placeholders. Each text is parsed once."""

import functools
import re
from collections.abc import Iterable
from importlib import resources
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from ..errors import ValidationError
from ..limits import MAX_EXPRESSION_BYTES, MAX_IN_OPERANDS, MAX_NESTING_LEVELS, MAX_OPERATORS
from .cache import cached
from .tree import CONNECTIVES, Call, Edit, Node, Path, Placeholder, paths_in, walk

MAX_LIST_INDEX = 2**32 - 2

_FILES = resources.files(__spec__.parent)
_RESERVED_WORDS = frozenset(_FILES.joinpath("reserved_words.txt").read_text("ascii").split())
_TOKEN = re.compile(r"[#:]?[A-Za-z0-9][A-Za-z0-9_]*|[#:]_\w*|<>|<=|>=|[^ \t\r\n]")

PREDICATES = {  # with the number of operands that each takes
    "attribute_exists": 1,
    "attribute_not_exists": 1,
    "attribute_type": 2,
    "begins_with": 2,
    "contains": 2,
}
CONDITION_FUNCTIONS = {**PREDICATES, "size": 1}
UPDATE_FUNCTIONS = {"if_not_exists": 2, "list_append": 2}


@cached
def parse_condition(text: str) -> Node:
    root = _bare(_parse(text, "condition"))
    calls = _calls_in([root])
    _check_functions(calls, CONDITION_FUNCTIONS, "a condition")
    _check_roles(root)
    _check_names(paths_in(root))
    return root


@cached
def parse_update(text: str) -> tuple[Edit, ...]:
    sections: list[list[Edit]] = _parse(text, "update")
    edits = tuple(edit for section in sections for edit in section)
    nodes = [node for edit in edits for node in (edit.path, edit.operand)]
    calls = _calls_in(nodes)
    _check_names(paths_in(*nodes))
    _check_functions(calls, UPDATE_FUNCTIONS, "an update")
    for each in calls:
        for operand in each.operands:
            if isinstance(operand, Call) and each.name == operand.name == "list_append":
                raise _misused(operand)
    verbs = [section[0].verb for section in sections]
    for verb in verbs:
        if verbs.count(verb) > 1:
            raise ValidationError(
                f'The "{verb}" section can only be used once in an update expression;'
            )
    return edits


@cached
def parse_projection(text: str) -> tuple[Path, ...]:
    paths = _parse(text, "projection")
    _check_names(paths)
    return paths


def too_many_operators() -> ValidationError:
    return ValidationError(
        f"The expression contains too many operators; operator count: {MAX_OPERATORS + 1}"
    )


def check_in_operands(count: int) -> None:
    if count > MAX_IN_OPERANDS:
        raise ValidationError(
            f"The IN operator is provided with too many operands; number of operands: {count}"
        )


def check_operand_count(function: Call, expected: int) -> None:
    if len(function.operands) != expected:
        raise ValidationError(
            "Incorrect number of operands for operator or function; "
            f"operator or function: {function.name}, "
            f"number of operands: {len(function.operands)}"
        )


def _parse(text: str, start: str) -> Any:
    if not text:
        raise ValidationError("The expression can not be empty;")
    if (size := len(text.encode())) > MAX_EXPRESSION_BYTES:
        raise ValidationError(
            f"Expression size has exceeded the maximum allowed size; expression size: {size}"
        )
    try:
        return _parser().parse(text, start)
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        raise _syntax_error(text, len(text) if at_end else error.pos_in_stream or 0) from None


@functools.cache
def _parser() -> Lark:
    return Lark(
        _FILES.joinpath("grammar.lark").read_text("ascii"),
        start=["condition", "update", "projection"],
        parser="lalr",
        lexer="basic",
        transformer=_Builder(),
    )


def _syntax_error(text: str, position: int) -> ValidationError:
    """AWS quotes the token at fault with its neighbours."""
    tokens = list(_TOKEN.finditer(text))
    at = sum(token.end() <= position for token in tokens)
    near = tokens[max(at - 1, 0) : at + 2]
    found = tokens[at][0] if at < len(tokens) else "<EOF>"
    context = text[near[0].start() : near[-1].end()] if near else ""
    return ValidationError(f'Syntax error; token: "{found}", near: "{context}"')


def _check_roles(condition: Node) -> None:
    """`size` gives a value and the other functions a truth; neither can stand for the other."""
    for parent in walk(Call("NOT", (condition,))):
        if not isinstance(parent, Call):
            continue
        wants_truth = parent.name in CONNECTIVES
        for operand in parent.operands:
            if isinstance(operand, Call) and (operand.name == "size") == wants_truth:
                raise _misused(operand)


def _misused(function: Call) -> ValidationError:
    return ValidationError(
        "The function is not allowed to be used this way in an expression; "
        f"function: {function.name}"
    )


def _calls_in(roots: Iterable[Node | None]) -> list[Call]:
    calls = [node for node in walk(*roots) if isinstance(node, Call)]
    if len(calls) > MAX_OPERATORS:
        raise too_many_operators()
    return calls


def _check_functions(calls: list[Call], allowed: dict[str, int], kind: str) -> None:
    for each in calls:
        if each.name in allowed:
            check_operand_count(each, allowed[each.name])
        elif each.name in CONDITION_FUNCTIONS or each.name in UPDATE_FUNCTIONS:
            raise ValidationError(
                f"The function is not allowed in {kind} expression; function: {each.name}"
            )
        elif each.name.isidentifier() and each.name not in (*CONNECTIVES, "BETWEEN", "IN"):
            raise ValidationError(f"Invalid function name; function: {each.name}")


def _check_names(paths: Iterable[Path]) -> None:
    for path in paths:
        if len(path.steps) > MAX_NESTING_LEVELS:
            raise ValidationError(
                f"The document path has too many nesting levels; nesting levels: {len(path.steps)}"
            )
        for step in path.steps:
            if isinstance(step, str) and step.upper() in _RESERVED_WORDS:
                raise ValidationError(
                    f"Attribute name is a reserved keyword; reserved keyword: {step}"
                )


class _Group(NamedTuple):
    """A node in parentheses."""

    inner: Node


def _bare(node: Node | _Group) -> Node:
    return node.inner if isinstance(node, _Group) else node


def _call(name: str, *operands: Node | _Group) -> Call:
    return Call(name, tuple(map(_bare, operands)))


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """Has a method for each rule of the grammar, which the parser calls as it goes."""

    def or_(self, left: Node, right: Node) -> Call:
        return _call("OR", left, right)

    def and_(self, left: Node, right: Node) -> Call:
        return _call("AND", left, right)

    def not_(self, operand: Node) -> Call:
        return _call("NOT", operand)

    def compare(self, left: Node, operator: Token, right: Node) -> Call:
        return _call(operator.value, left, right)

    def between(self, *operands: Node) -> Call:
        return _call("BETWEEN", *operands)

    def in_(self, operand: Node, *choices: Node) -> Call:
        check_in_operands(len(choices))
        return _call("IN", operand, *choices)

    def function(self, name: Token, *operands: Node) -> Call:
        return _call(name.value, *operands)

    def group(self, inner: Node | _Group) -> _Group:
        if isinstance(inner, _Group):
            raise ValidationError("The expression has redundant parentheses;")
        return _Group(inner)

    def update(self, *sections: list[Edit]) -> list[list[Edit]]:
        return list(sections)

    def section(self, verb: Any, *edits: tuple[Path, Node | None]) -> list[Edit]:
        return [Edit(verb.type, path, operand) for path, operand in edits]

    def edit(self, path: Path, *rest: Node) -> tuple[Path, Node | None]:
        return path, _bare(rest[-1]) if rest else None

    def projection(self, *paths: Path) -> tuple[Path, ...]:
        return paths

    def path(self, *steps: Token) -> Path:
        return Path(
            tuple(list_index(step) if step.type == "INDEX" else step.value for step in steps)
        )

    def value(self, name: Token) -> Placeholder:
        return Placeholder(name.value)


def list_index(digits: str) -> int:
    if not digits.isdigit() or float(digits) > MAX_LIST_INDEX:
        raise ValidationError(f"List index is not within the allowable range; index: [{digits}]")
    return int(float(digits))  # int() would refuse a very long run of zeros
