"""Checks a request against its shape in botocore's service model, with AWS's messages.

botocore's own validator skips maximum lengths, patterns and enums, so this one walks the model.
Attribute values are left to `values`, which knows more about them than the model does.
"""

import functools
import re
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from .errors import SerializationError, ValidationError, unsupported, wrong_type
from .model_gaps import REFUSED_OPERATIONS, refuse_newer_member, refuse_newer_value
from .values import nested_too_deeply

Service = Literal["dynamodb", "dynamodbstreams", "application-autoscaling"]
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
_ENUM_ORDERS = {  # where AWS's messages depart from the model's order
    "ComparisonOperator": "IN NULL BETWEEN LT NOT_CONTAINS EQ GT NOT_NULL NE LE BEGINS_WITH GE",
    "ProjectionType": "ALL INCLUDE",
    "ReturnValue": "ALL_NEW UPDATED_OLD ALL_OLD",
    "ScalarAttributeType": "B N",
    "Select": "SPECIFIC_ATTRIBUTES COUNT",
}


@functools.cache
def service_model(service: Service) -> dict[str, Any]:
    from botocore.loaders import Loader  # it would slow every command

    # Only botocore's own data: a model in ~/.aws must not change what the server accepts.
    loader = Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    return loader.load_service_model(service, "service-2")


def operation_names(service: Service) -> frozenset[str]:
    return frozenset(service_model(service)["operations"]).union(
        REFUSED_OPERATIONS.get(service, ())
    )


def decode_request(body: bytes) -> Request:
    try:
        request = msgspec.json.decode(body)
    except RecursionError:
        raise nested_too_deeply() from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = "it has half of a surrogate pair" if _has_lone_surrogate(body) else error
        raise SerializationError(f"The request body is not valid JSON: {cause}") from None
    if type(request) is not dict:
        raise wrong_type(request, "a structure")
    return request


def _has_lone_surrogate(body: bytes) -> bool:
    without_pairs = re.sub(rb"(?i)\\\\|\\ud[89ab]..\\ud[c-f]", b"", body)
    return re.search(rb"(?i)\\ud[89a-f]", without_pairs) is not None


def check_request(service: Service, operation: str, request: Request) -> None:
    """Raises what AWS would for a request of the wrong shape. Drops members that are null."""
    violations: list[str] = []
    shape_name = service_model(service)["operations"][operation]["input"]["shape"]
    _check_for(service, shape_name)(request, "", violations)
    raise_violations(violations)


def refuse_other_members(structure: Request, supported: frozenset[str], owner: str) -> None:
    """A parameter is never accepted and then ignored."""
    if not supported.issuperset(structure):
        raise unsupported(f"{', '.join(sorted(structure.keys() - supported))} in {owner}")


def violation(value: Any, path: str, constraint: str) -> str:
    shown = "null" if value is None else f"'{show(value)}'"
    return f"Value {shown} at '{path}' failed to satisfy constraint: Member must {constraint}"


def bare_violation(path: str, constraint: str) -> str:
    """For a few members AWS leaves the value out."""
    return f"Value at '{path}' failed to satisfy constraint: Member must {constraint}"


def raise_violations(violations: list[str]) -> None:
    if violations:
        count = len(violations)
        raise ValidationError(
            f"{count} validation error{'s' if count > 1 else ''} detected: "
            + "; ".join(violations[:_MAX_REPORTED_VIOLATIONS])
        )


def show(value: Any) -> str:
    """For a message, so not at any length."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    if len(text) > _MAX_SHOWN_CHARACTERS:
        return f"{text[:_MAX_SHOWN_CHARACTERS]}...{text[-1]}"
    return text


@functools.cache
def _check_for(service: Service, shape_name: str) -> _Check:
    shape = service_model(service)["shapes"][shape_name]
    kind = shape["type"]
    json_types, expected = _JSON_TYPES[kind]
    checks = _constraints(shape_name, shape)
    if check_contents := _contents_check(service, shape_name, shape):
        checks.append(check_contents)

    def check(value: Any, path: str, violations: list[str]) -> None:
        if type(value) not in json_types:
            raise wrong_type(value, expected)
        if type(value) is int and value.bit_length() >= (32 if kind == "integer" else 64):
            raise SerializationError(f"The value at '{path}' is too large for its type")
        for each in checks:
            each(value, path, violations)

    return check


def _constraints(shape_name: str, shape: _Shape) -> list[_Check]:
    def constraint(text: str, holds: Callable[[Any], object]) -> _Check:
        def check(value: Any, path: str, violations: list[str]) -> None:
            if not holds(value):
                refuse_newer_value(shape_name, value, path)
                violations.append(violation(value, path, text))

        return check

    has_length = shape["type"] in ("string", "list", "map")
    measure: Callable[[Any], float] = len if has_length else float
    noun = "length" if has_length else "value"
    checks: list[_Check] = []
    if pattern := shape.get("pattern"):
        text = f"satisfy regular expression pattern: {pattern}"
        checks.append(constraint(text, _from_java(pattern).fullmatch))
    if (low := shape.get("min")) is not None:
        text = f"have {noun} greater than or equal to {low}"
        checks.append(constraint(text, lambda value: measure(value) >= low))
    if (high := shape.get("max")) is not None:
        text = f"have {noun} less than or equal to {high}"
        checks.append(constraint(text, lambda value: measure(value) <= high))
    if choices := shape.get("enum"):
        listed = _ENUM_ORDERS.get(shape_name, "").split()
        listed += [choice for choice in choices if choice not in listed]
        text = f"satisfy enum value set: [{', '.join(listed)}]"
        checks.append(constraint(text, frozenset(choices).__contains__))
    return checks


def _from_java(pattern: str) -> re.Pattern[str]:
    beyond_16_bits = r"\uD800\uDC00-\uDBFF\uDFFF", r"\U00010000-\U0010FFFF"
    if pattern.endswith(r"[\.\-\w]*[a-z0-9A-Z]+$"):  # a bucket's name, which would take cubic time
        return re.compile(r"[a-z0-9A-Z][.\-\w]*[a-z0-9A-Z]", re.ASCII)
    return re.compile(pattern.replace(r"\p{Print}", "[ -~]").replace(*beyond_16_bits))


def _contents_check(service: Service, shape_name: str, shape: _Shape) -> _Check | None:
    match shape["type"]:
        case "structure" if "NULL" not in shape["members"]:  # which marks AttributeValue
            return _structure_check(service, shape_name, shape)
        case "list" if shape["member"]["shape"] != "AttributeValue":
            return _list_check(service, shape)
        case "map" if shape["value"]["shape"] != "AttributeValue":
            return _map_check(service, shape)
        case _:
            return None


def _structure_check(service: Service, shape_name: str, shape: _Shape) -> _Check:
    labels = {name: name[0].lower() + name[1:] for name in shape["members"]}
    required = shape.get("required", ())
    checks: dict[str, _Check] = {}  # made on first use, because shapes can hold themselves

    def check_of(name: str, prefix: str) -> _Check:
        if name not in labels:
            refuse_newer_member(shape_name, name)
            raise ValidationError(f"Unknown parameter: {prefix}{show(name)}")
        checks[name] = _check_for(service, shape["members"][name]["shape"])
        return checks[name]

    def check(structure: Request, path: str, violations: list[str]) -> None:
        prefix = f"{path}." if path else ""
        for name, value in list(structure.items()):
            if value is None:
                del structure[name]
            else:
                check_member = checks.get(name) or check_of(name, prefix)
                check_member(value, prefix + labels[name], violations)
        for name in required:
            if name not in structure:
                violations.append(violation(None, prefix + labels[name], "not be null"))

    return check


def _list_check(service: Service, shape: _Shape) -> _Check:
    def check(elements: list[Any], path: str, violations: list[str]) -> None:
        check_element = _check_for(service, shape["member"]["shape"])
        for position, element in enumerate(elements, start=1):
            check_element(element, f"{path}.{position}.member", violations)

    return check


def _map_check(service: Service, shape: _Shape) -> _Check:
    def check(entries: dict[str, Any], path: str, violations: list[str]) -> None:
        check_key = _check_for(service, shape["key"]["shape"])
        check_value = _check_for(service, shape["value"]["shape"])
        for key, value in entries.items():
            check_key(key, path, violations)
            check_value(value, f"{path}.{show(key)}.member", violations)

    return check
