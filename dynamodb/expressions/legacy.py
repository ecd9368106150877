"""Translates the parameters that came before expressions into the same trees."""

from ..errors import ValidationError, invalid_parameter
from ..shapes import Request
from ..values import (
    ORDERED_TYPES,
    SET_TYPES,
    Value,
    check_attribute_name,
    comparable,
    normalize_value,
    type_of,
)
from .paths import Projection
from .tree import Call, Constant, Edit, Node, Path, attribute, call
from .updates import Update

_OPERATORS = {
    "EQ": "=",
    "NE": "<>",
    "LT": "<",
    "LE": "<=",
    "GT": ">",
    "GE": ">=",
    "BETWEEN": "BETWEEN",
    "IN": "IN",
    "NULL": "attribute_not_exists",
    "NOT_NULL": "attribute_exists",
    "BEGINS_WITH": "begins_with",
    "CONTAINS": "contains",
    "NOT_CONTAINS": "contains",
}
_VALUE_COUNTS = {"NULL": 0, "NOT_NULL": 0, "BETWEEN": 2}


def condition(entries: dict[str, Request], connective: str | None) -> Node | None:
    """Of `KeyConditions`, `QueryFilter` or `ScanFilter`."""
    tests = [
        _test(name, entry["ComparisonOperator"], entry.get("AttributeValueList", []))
        for name, entry in entries.items()
    ]
    return _joined(tests, connective)


def expectation(entries: dict[str, Request], connective: str | None) -> Node | None:
    """Of `Expected`."""
    return _joined([_expected(name, entry) for name, entry in entries.items()], connective)


def projection(names: list[str]) -> Projection:
    """Of `AttributesToGet`."""
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise invalid_parameter(f"Duplicate value in attribute name: {name}")
        seen.add(name)
    return Projection(map(_path, names))


def update(entries: dict[str, Request]) -> Update:
    """Of `AttributeUpdates`."""
    edits = [_edit(name, entry) for name, entry in entries.items()]
    return Update(edits, wrong_type="Type mismatch for attribute to update")


def _path(name: str) -> Path:
    if not check_attribute_name(name):
        raise invalid_parameter("Empty attribute name")
    return attribute(name)


def _joined(tests: list[Node], connective: str | None) -> Node | None:
    if connective and not tests:
        raise invalid_parameter("ConditionalOperator cannot be used without Filter or Expected")
    return Call(connective or "AND", tuple(tests)) if tests else None


def _expected(name: str, entry: Request) -> Node:
    def refuse(reason: str) -> ValidationError:
        return invalid_parameter(f"{reason} for Attribute: {name}")

    operator, exists = entry.get("ComparisonOperator"), entry.get("Exists")
    values = [entry["Value"]] if "Value" in entry else entry.get("AttributeValueList")
    if "Value" in entry and "AttributeValueList" in entry:
        raise refuse("Value and AttributeValueList cannot be used together")
    if operator:
        if exists is not None:
            raise refuse("Exists and ComparisonOperator cannot be used together")
        if values is None and _VALUE_COUNTS.get(operator) != 0:
            raise refuse(
                f"Value or AttributeValueList must be used with ComparisonOperator: {operator}"
            )
        return _test(name, operator, values or [])
    if "AttributeValueList" in entry:
        raise refuse("AttributeValueList can only be used with a ComparisonOperator")
    if exists is False:
        if values:
            raise refuse("Value cannot be used when Exists is false")
        return _test(name, "NULL", [])
    if not values:
        raise refuse(f"Value must be provided when Exists is {'true' if exists else 'null'}")
    return _test(name, "EQ", values)


def _test(name: str, operator: str, values: list[Value]) -> Node:
    for value in values:
        normalize_value(value)
    _check_values(operator, values)
    path = _path(name)
    test = call(_OPERATORS[operator], path, *map(Constant, values))
    if operator == "NOT_CONTAINS":  # unlike NOT contains(), it needs the attribute to be there
        return call("AND", call("attribute_exists", path), call("NOT", test))
    return test


def _check_values(operator: str, values: list[Value]) -> None:
    if not values if operator == "IN" else len(values) != _VALUE_COUNTS.get(operator, 1):
        raise invalid_parameter(
            f"Invalid number of argument(s) for the {operator} ComparisonOperator"
        )
    kinds = set(map(type_of, values))
    if len(kinds) > 1:
        raise invalid_parameter("AttributeValues inside AttributeValueList must be of same type")
    allowed = ("S", "B") if operator == "BEGINS_WITH" else ORDERED_TYPES
    if operator not in ("EQ", "NE") and not kinds.issubset(allowed):
        raise invalid_parameter(
            f"ComparisonOperator {operator} is not valid for {kinds.pop()} AttributeValue type"
        )
    if operator == "BETWEEN" and comparable(values[0]) > comparable(values[1]):
        raise ValidationError(
            "The BETWEEN condition was provided a range "
            "where the lower bound is greater than the upper bound"
        )


def _edit(name: str, entry: Request) -> Edit:
    action, value = entry.get("Action", "PUT"), entry.get("Value")
    if value is None:
        if action != "DELETE":
            raise invalid_parameter(
                "Only DELETE action is allowed when no attribute value is specified"
            )
        return Edit("REMOVE", _path(name))
    normalize_value(value)
    kind = type_of(value)
    if action == "DELETE" and kind not in SET_TYPES:
        raise invalid_parameter(f"DELETE action with value is not supported for the type {kind}")
    if action == "ADD" and kind not in ("N", "L", *SET_TYPES):
        raise invalid_parameter(f"ADD action is not supported for the type {kind}")
    return Edit("SET" if action == "PUT" else action, _path(name), Constant(value))
