"""Turns a statement's text into a tree with placeholders. Each text is parsed once."""

import functools
from importlib import resources
from typing import Any, Literal, cast

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args
from msgspec import Struct
from msgspec.structs import replace

from ..errors import ValidationError
from ..expressions.cache import cached
from ..expressions.parser import check_in_operands, list_index
from ..expressions.tree import Call, Constant, Edit, Node, Path, Placeholder, Step, call

LIST, SET, MAP = "[]", "<<>>", "{}"
"""The names of the calls that build a value from its parts."""


class Statement(Struct, frozen=True):
    verb: Literal["SELECT", "INSERT", "UPDATE", "DELETE", "EXISTS"]
    table_name: str
    index_name: str | None = None
    columns: tuple[Path, ...] = ()  # none for *
    where: Node | None = None
    ordering: tuple[tuple[Path, bool], ...] = ()  # each with whether it ascends
    item: Node | None = None
    edits: tuple[Edit, ...] = ()
    returning: str | None = None  # such as ALL OLD


def malformed(reason: str) -> ValidationError:
    return ValidationError(f"Statement wasn't well formed, can't be processed: {reason}")


@cached
def parse_statement(text: str) -> Statement:
    """A placeholder's name is its place in the text."""
    try:
        return cast(Statement, _parser().parse(text))
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and "_INSERT" in error.expected:
            raise malformed("Expected data manipulation") from None
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise malformed("Unexpected end of statement") from None
        found = text[error.pos_in_stream or 0 :].split(maxsplit=1)[:1]
        raise malformed(f"Unexpected {''.join(found)} at {error.line}:{error.column}") from None


@functools.cache
def _parser() -> Lark:
    grammar = resources.files(__spec__.parent).joinpath("grammar.lark").read_text("ascii")
    return Lark(grammar, parser="lalr", transformer=_Builder())


def _unquoted(token: Token) -> str:
    quote = token[0]
    return token[1:-1].replace(quote * 2, quote)


def _negated_if(negation: Token | None, test: Call) -> Call:
    return call("NOT", test) if negation else test


_Source = tuple[str, str | None]


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """Has a method for each rule of the grammar, which the parser calls as it goes."""

    def select(
        self, columns: tuple[Path, ...], source: _Source, where: Node | None, ordering: Any
    ) -> Statement:
        return Statement("SELECT", *source, columns, where, ordering or ())

    def insert(self, source: _Source, item: Node) -> Statement:
        return Statement("INSERT", *source, item=item)

    def update(
        self, source: _Source, edits: tuple[Edit, ...], where: Node, returning: str | None
    ) -> Statement:
        return Statement("UPDATE", *source, where=where, edits=edits, returning=returning)

    def update_from(
        self, source: _Source, where: Node, edits: tuple[Edit, ...], returning: str | None
    ) -> Statement:
        return self.update(source, edits, where, returning)

    def delete(self, source: _Source, where: Node, returning: str | None) -> Statement:
        return Statement("DELETE", *source, where=where, returning=returning)

    def exists(self, select: Statement) -> Statement:
        return replace(select, verb="EXISTS")

    def source(self, table_name: str, *rest: str) -> _Source:
        if len(rest) > 1:
            raise ValidationError("A path may contain at most 2 components in the FROM clause")
        return table_name, rest[0] if rest else None

    def _as_tuple(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    columns = ordering = edits = terms = _as_tuple

    def order(self, path: Path, direction: Token | None) -> tuple[Path, bool]:
        return path, direction is None or direction.type == "ASC"

    def returning(self, extent: Token, age: Token) -> str:
        return f"{extent.type} {age.type}"

    def assignment(self, path: Path, _: Token, value: Node) -> Edit:
        return Edit("SET", path, value)

    def removal(self, path: Path) -> Edit:
        return Edit("REMOVE", path)

    def or_(self, *operands: Node) -> Call:
        return Call("OR", operands)

    def and_(self, *operands: Node) -> Call:
        return Call("AND", operands)

    def not_(self, _: Token, operand: Node) -> Call:
        return call("NOT", operand)

    def operation(self, left: Node, operator: Token, right: Node) -> Call:
        return call("<>" if operator == "!=" else operator.value, left, right)

    def between(self, subject: Node, negation: Token | None, *bounds: Node) -> Call:
        return _negated_if(negation, call("BETWEEN", subject, *bounds))

    def in_(self, subject: Node, negation: Token | None, choices: tuple[Node, ...]) -> Call:
        check_in_operands(len(choices))
        return _negated_if(negation, call("IN", subject, *choices))

    def is_(self, subject: Node, negation: Token | None, kind: Token) -> Call:
        if kind.type == "MISSING":
            return _negated_if(negation, call("attribute_not_exists", subject))
        return _negated_if(negation, call("attribute_type", subject, Constant({"S": "NULL"})))

    def function(self, name: Token, operands: tuple[Node, ...]) -> Call:
        aliases = {"exists": "attribute_exists", "missing": "attribute_not_exists"}
        return Call(aliases.get(name.lower(), name.lower()), operands)

    def parameter(self, mark: Token) -> Placeholder:
        return Placeholder(str(mark.start_pos))

    def string(self, text: Token) -> Constant:
        return Constant({"S": _unquoted(text)})

    def number(self, sign: Token | None, digits: Token) -> Constant:
        return Constant({"N": f"{sign or ''}{digits}"})

    def keyword(self, word: Token) -> Constant:
        return Constant({"NULL": True} if word.type == "NULL" else {"BOOL": word.type == "TRUE"})

    def list_(self, elements: tuple[Node, ...] | None) -> Call:
        return Call(LIST, elements or ())

    def set_(self, members: tuple[Node, ...]) -> Call:
        return Call(SET, members)

    def map_(self, *keys_and_values: Node) -> Call:
        return Call(MAP, keys_and_values)

    def path(self, *steps: Step) -> Path:
        return Path(steps)

    def index(self, digits: Token) -> int:
        return list_index(digits)

    def name(self, token: Token) -> str:
        name = token.value if token.type == "NAME" else _unquoted(token)
        if not name:
            raise ValidationError("Path component cannot be an empty string")
        return name

    key = name
