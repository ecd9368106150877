"""Checks a request against its shape in botocore's service model, with AWS's messages.

botocore's own validator skips maximum lengths, patterns and enums, so this one walks the model.
Attribute values are left to `values`, which knows more about them than the model does.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

import msgspec
from botocore.loaders import Loader

from .errors import SerializationError, ValidationError, unsupported, wrong_type
from .values import nested_too_deeply

Request = dict[str, Any]
_Shape = dict[str, Any]
# Takes a value and its path, and adds the constraints that it breaks to the list.
_Check = Callable[[Any, str, list[str]], None]

_MAX_REPORTED_VIOLATIONS = 10
_MAX_SHOWN_CHARACTERS = 1024
_JSON_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "structure": ((dict,), "a structure"),
    "map": ((dict,), "a map"),
    "list": ((list,), "a list"),
    "string": ((str,), "a string"),
    "blob": ((str,), "base64 text"),
    "boolean": ((bool,), "a boolean"),
    "integer": ((int,), "an integer"),
    "long": ((int,), "an integer"),
    "double": ((int, float), "a number"),
    "timestamp": ((int, float), "a number"),
}
_INTEGER_BITS = {"integer": 32, "long": 64}


@functools.cache
def _model() -> dict[str, Any]:
    # Only botocore's own data: a model in ~/.aws must not change what the server accepts.
    loader = Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    return loader.load_service_model("dynamodb", "service-2")


def operation_names() -> frozenset[str]:
    return frozenset(_model()["operations"])


def decode_request(body: bytes) -> Request:
    try:
        request = msgspec.json.decode(body)
    except RecursionError:
        raise nested_too_deeply() from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise SerializationError(f"The request body is not valid JSON: {error}") from None
    if type(request) is not dict:
        raise wrong_type(request, "a structure")
    return request


def check_request(operation: str, request: Request) -> None:
    """Raises what AWS would for a request of the wrong shape. Drops members that are null."""
    violations: list[str] = []
    _check_for(_model()["operations"][operation]["input"]["shape"])(request, "", violations)
    raise_violations(violations)


def refuse_other_members(structure: Request, supported: frozenset[str], owner: str) -> None:
    """A parameter is never accepted and then ignored."""
    if not supported.issuperset(structure):
        raise unsupported(f"{', '.join(sorted(structure.keys() - supported))} in {owner}")


def violation(value: Any, path: str, constraint: str) -> str:
    shown = "null" if value is None else f"'{_show(value)[:_MAX_SHOWN_CHARACTERS]}'"
    return f"Value {shown} at '{path}' failed to satisfy constraint: Member must {constraint}"


def raise_violations(violations: list[str]) -> None:
    if violations:
        count = len(violations)
        raise ValidationError(
            f"{count} validation error{'s' if count > 1 else ''} detected: "
            + "; ".join(violations[:_MAX_REPORTED_VIOLATIONS])
        )


def _show(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


@functools.cache
def _check_for(shape_name: str) -> _Check:
    shape = _model()["shapes"][shape_name]
    kind = shape["type"]
    json_types, expected = _JSON_TYPES[kind]
    checks = list(_constraints(shape))
    if check_contents := _contents_check(shape):
        checks.append(check_contents)

    def check(value: Any, path: str, violations: list[str]) -> None:
        if type(value) not in json_types:
            raise wrong_type(value, expected)
        if kind in _INTEGER_BITS and value.bit_length() >= _INTEGER_BITS[kind]:
            raise SerializationError(f"The value at '{path}' is too large for its type")
        for each in checks:
            each(value, path, violations)

    return check


def _constraints(shape: _Shape) -> list[_Check]:
    def constraint(text: str, holds: Callable[[Any], object]) -> _Check:
        def check(value: Any, path: str, violations: list[str]) -> None:
            if not holds(value):
                violations.append(violation(value, path, text))

        return check

    has_length = shape["type"] in ("string", "list", "map")
    measure: Callable[[Any], float] = len if has_length else float
    noun = "length" if has_length else "value"
    checks: list[_Check] = []
    if pattern := shape.get("pattern"):
        text = f"satisfy regular expression pattern: {pattern}"
        checks.append(constraint(text, re.compile(pattern).fullmatch))
    if (low := shape.get("min")) is not None:
        text = f"have {noun} greater than or equal to {low}"
        checks.append(constraint(text, lambda value: measure(value) >= low))
    if (high := shape.get("max")) is not None:
        text = f"have {noun} less than or equal to {high}"
        checks.append(constraint(text, lambda value: measure(value) <= high))
    if choices := shape.get("enum"):
        text = f"satisfy enum value set: [{', '.join(sorted(choices))}]"
        checks.append(constraint(text, frozenset(choices).__contains__))
    return checks


def _contents_check(shape: _Shape) -> _Check | None:
    match shape["type"]:
        case "structure":
            return _structure_check(shape)
        case "list" if shape["member"]["shape"] != "AttributeValue":
            return _list_check(shape)
        case "map" if shape["value"]["shape"] != "AttributeValue":
            return _map_check(shape)
        case _:
            return None


def _structure_check(shape: _Shape) -> _Check:
    members = {name: member["shape"] for name, member in shape["members"].items()}
    labels = {name: name[0].lower() + name[1:] for name in members}
    required = shape.get("required", ())

    def check(structure: Request, path: str, violations: list[str]) -> None:
        prefix = f"{path}." if path else ""
        for name, value in list(structure.items()):
            if value is None:
                del structure[name]
            elif name not in members:
                raise ValidationError(f"Unknown parameter: {prefix}{name[:_MAX_SHOWN_CHARACTERS]}")
            else:
                _check_for(members[name])(value, prefix + labels[name], violations)
        violations.extend(
            violation(None, prefix + labels[name], "not be null")
            for name in required
            if name not in structure
        )

    return check


def _list_check(shape: _Shape) -> _Check:
    def check(elements: list[Any], path: str, violations: list[str]) -> None:
        check_element = _check_for(shape["member"]["shape"])
        for position, element in enumerate(elements, start=1):
            check_element(element, f"{path}.{position}.member", violations)

    return check


def _map_check(shape: _Shape) -> _Check:
    def check(entries: dict[str, Any], path: str, violations: list[str]) -> None:
        check_key = _check_for(shape["key"]["shape"])
        check_value = _check_for(shape["value"]["shape"])
        for key, value in entries.items():
            check_key(key, path, violations)
            check_value(value, f"{path}.{key}.member", violations)

    return check
