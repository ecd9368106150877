"""Decides whether a condition holds for an item.

An operand that is missing or of the wrong type is no error: the test is false, and `<>` is true.
"""

import operator
from collections.abc import Callable
from typing import Any

from ..values import ORDERED_TYPES, Item, Value, comparable, same_value, type_of
from .paths import find
from .tree import Call, Constant, Node, Path


def holds(condition: Node, item: Item) -> bool:
    assert isinstance(condition, Call)
    name, operands = condition.name, condition.operands
    if name == "NOT":
        return not holds(operands[0], item)
    if name in ("AND", "OR"):
        decisive = name == "OR"
        for operand in operands:
            if holds(operand, item) == decisive:
                return decisive
        return not decisive
    return _TESTS[name](*[_value_of(operand, item) for operand in operands])


def _value_of(operand: Node, item: Item) -> Value | None:
    if isinstance(operand, Path):
        return find(operand, item)
    if isinstance(operand, Constant):
        return operand.value
    assert isinstance(operand, Call)
    return _size(_value_of(operand.operands[0], item))


def _size(value: Value | None) -> Value | None:
    if value is None or (kind := type_of(value)) in ("N", "BOOL", "NULL"):
        return None
    if kind == "S":  # in UTF-16 code units, as on AWS
        return {"N": str(len(value["S"].encode("utf-16-le")) // 2)}
    return {"N": str(len(comparable(value)))}


def _equal(left: Value | None, right: Value | None) -> bool:
    return left is not None and right is not None and same_value(left, right)


def _of_one_type(
    types: tuple[str, ...], test: Callable[[Any, Any], bool]
) -> Callable[[Value | None, Value | None], bool]:
    def compare(left: Value | None, right: Value | None) -> bool:
        if left is None or right is None:
            return False
        kind = type_of(left)
        return kind in types and kind in right and test(comparable(left), comparable(right))

    return compare


_at_most = _of_one_type(ORDERED_TYPES, operator.le)
_has_part = _of_one_type(("S", "B"), operator.contains)


def _contains(whole: Value | None, part: Value | None) -> bool:
    if whole is None or part is None:
        return False
    ((kind, content),) = part.items()
    if kind in ORDERED_TYPES and f"{kind}S" in whole:
        return content in whole[f"{kind}S"]
    if "L" not in whole:
        return _has_part(whole, part)
    if kind in ORDERED_TYPES:
        return part in whole["L"]
    return any(kind in element and same_value(element, part) for element in whole["L"])


_TESTS: dict[str, Callable[..., bool]] = {
    "=": _equal,
    "<>": lambda left, right: not _equal(left, right),
    "<": _of_one_type(ORDERED_TYPES, operator.lt),
    "<=": _at_most,
    ">": _of_one_type(ORDERED_TYPES, operator.gt),
    ">=": _of_one_type(ORDERED_TYPES, operator.ge),
    "BETWEEN": lambda value, lower, upper: _at_most(lower, value) and _at_most(value, upper),
    "IN": lambda value, *choices: any(_equal(value, choice) for choice in choices),
    "attribute_exists": lambda value: value is not None,
    "attribute_not_exists": lambda value: value is None,
    "attribute_type": lambda value, kind: value is not None and kind["S"] in value,
    "begins_with": _of_one_type(("S", "B"), lambda whole, start: whole.startswith(start)),
    "contains": _contains,
}
