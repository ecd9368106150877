"""Items from JSON or JSON Lines, plain or in DynamoDB JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ...dynamodb.values import Item, Value
from ..plain import shown_name
from .target import BadLineError, Entry, Target

_SPACE = re.compile(r"[ \t\n]*")
_LEADING_ZERO = re.compile(r"[:\[,\s]-?0[0-9]$")


class _Number(str):
    """As it was written, because a float would round it."""


def json_entries(text: str, target: Target) -> Iterator[Entry]:
    """A key is never a map, so the key alone tells DynamoDB JSON from plain JSON."""
    key = target.keys.partition.name
    for line, found in _Scanner(text).values():
        try:
            for fields in _unwrapped(found, key):
                if not isinstance(fields, dict):
                    raise ValueError("this is not an item; write each as an object, in { }")
                is_typed = isinstance(fields.get(key), dict)
                yield Entry(line, _typed_item(fields) if is_typed else _plain_item(fields, target))
        except ValueError as error:
            raise BadLineError(line, str(error)) from None
        except RecursionError:
            raise BadLineError(line, "this is nested too deeply") from None


def _unwrapped(found: Any, key: str) -> list[Any]:
    """Takes the lines of an AWS export, and what a Scan or a Query answers."""
    if isinstance(found, dict) and key not in found:
        if isinstance(found.get("Items"), list):
            return found["Items"]
        if "Item" in found:
            return [found["Item"]]
    return [found]


def _typed_item(fields: dict[str, Any]) -> Item:
    def as_sent(content: Any) -> Any:
        if isinstance(content, _Number):
            raise ValueError(f'in DynamoDB JSON a number is written {{"N": "{content}"}}')
        if isinstance(content, dict):
            return {name: as_sent(each) for name, each in content.items()}
        return list(map(as_sent, content)) if isinstance(content, list) else content

    return as_sent(fields)


def _plain_item(fields: dict[str, Any], target: Target) -> Item:
    item = {name: _value(each) for name, each in fields.items()}
    for name, attribute in target.key_attributes.items():
        if attribute.type == "B" and "S" in item.get(name, ()):
            item[name] = {"B": fields[name]}
    return item


def _value(plain: Any) -> Value:
    match plain:
        case _Number():
            return {"N": str(plain)}
        case str():
            return {"S": plain}
        case bool():
            return {"BOOL": plain}
        case list():
            return {"L": list(map(_value, plain))}
        case dict():
            return {"M": {name: _value(each) for name, each in plain.items()}}
    return {"NULL": True}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        seen: set[str] = set()
        repeated = next(name for name, _ in pairs if name in seen or seen.add(name))
        raise ValueError(f"{shown_name(repeated)} is given twice; keep one")
    return fields


def _refuse_constant(name: str) -> None:
    raise ValueError(f"DynamoDB has no number {name}")


class _Scanner:
    """Gives the values at the top of the text, or the elements of an array there, with lines."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1
        self._decoder = json.JSONDecoder(
            parse_int=_Number,
            parse_float=_Number,
            parse_constant=_refuse_constant,
            object_pairs_hook=_object,
        )

    def values(self) -> Iterator[tuple[int, Any]]:
        while self._peek():
            if not self._take("["):
                yield self._value()
            elif not self._take("]"):
                yield self._value()
                while self._take(","):
                    yield self._value()
                if not self._take("]"):
                    problem = "a comma is missing" if self._peek() else "the file is cut short"
                    raise BadLineError(self._line, f"this is not valid JSON: {problem}")

    def _peek(self) -> str:
        space = _SPACE.match(self._text, self._position)
        self._move_to(space.end() if space else self._position)
        return self._text[self._position : self._position + 1]

    def _take(self, character: str) -> bool:
        is_there = self._peek() == character
        self._position += is_there
        return is_there

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _value(self) -> tuple[int, Any]:
        self._peek()
        line = self._line
        try:
            value, end = self._decoder.raw_decode(self._text, self._position)
        except json.JSONDecodeError as error:
            raise BadLineError(error.lineno, f"this is not valid JSON: {_cause(error)}") from None
        except ValueError as error:
            raise BadLineError(line, str(error)) from None
        except RecursionError:
            raise BadLineError(line, "this is nested too deeply") from None
        self._move_to(end)
        return line, value


def _cause(error: json.JSONDecodeError) -> str:
    before, there = error.doc[max(0, error.pos - 80) : error.pos], error.doc[error.pos :][:1]
    if not there:
        return "the file is cut short"
    if _LEADING_ZERO.search(before + there):
        return "a number starts with a zero; put it in quotes to keep it as text"
    if there in "]}" and before.rstrip().endswith(","):
        return f"there is a comma before the {there}"
    return (
        f"{error.msg.removesuffix(' at').lower()} at column {error.colno}, where it has {there!a}"
    )
