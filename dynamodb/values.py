"""Attribute values in DynamoDB JSON: checked, made canonical and measured in one pass."""

import binascii
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import msgspec

from .errors import (
    ItemTooLargeError,
    SerializationError,
    ValidationError,
    invalid_parameter,
    wrong_type,
)
from .limits import MAX_ATTRIBUTE_NAME_BYTES, MAX_ITEM_BYTES, MAX_NESTING_LEVELS
from .numbers import canonical_number

Value = dict[str, Any]
Item = dict[str, Value]

ORDERED_TYPES = ("S", "N", "B")
SET_TYPES = ("SS", "NS", "BS")
_CONTAINER_BYTES = 3
_ELEMENT_BYTES = 1


encode_item: Callable[[Item], bytes] = msgspec.json.encode
decode_item: Callable[[bytes], Item] = msgspec.json.decode


def nested_too_deeply() -> ValidationError:
    return ValidationError(
        "Nesting Levels have exceeded supported limits: "
        "Attributes in the item have nested levels beyond supported limit"
    )


def normalize_item(item: Item) -> int:
    """Checks an item, rewrites its numbers and binaries in place, and returns its size."""
    if "" in item:
        raise invalid_parameter("Empty attribute name")
    return _normalize_attributes(item, level=1)


def normalize_value(value: Any, level: int = 1) -> int:
    """As `normalize_item`, for one value."""
    if type(value) is not dict:
        raise _empty_value() if value is None else wrong_type(value, "an AttributeValue")
    if len(value) != 1:
        _keep_only_type(value)
    ((kind, content),) = value.items()
    if kind == "S" and type(content) is str:  # by far the commonest, so it goes first
        return len(content) if content.isascii() else len(content.encode())
    if content is None:
        raise _empty_value()
    if scalar := _SCALARS.get(kind):
        value[kind], size = scalar(content)
        return size
    if kind in ("M", "L"):
        return _normalize_container(kind, content, level)
    if kind in SET_TYPES:
        value[kind], size = _normalize_set(kind, content)
        return size
    raise _empty_value()


def check_attribute_name(name: str) -> int:
    """Returns the name's size."""
    size = len(name) if name.isascii() else len(name.encode())
    if size > MAX_ATTRIBUTE_NAME_BYTES:
        raise invalid_parameter(
            f"Attribute name is too large, must be less than {MAX_ATTRIBUTE_NAME_BYTES + 1} bytes"
        )
    return size


def type_of(value: Value) -> str:
    return next(iter(value))


def comparable(value: Value) -> Any:
    """A string, number or binary, as a Python value that orders as DynamoDB's does."""
    ((kind, content),) = value.items()
    if kind == "N":
        return Decimal(content)
    return binascii.a2b_base64(content) if kind == "B" else content


def same_item(left: Item, right: Item) -> bool:
    """Compares normalized items by meaning: the order of map keys and set members has none."""
    return left.keys() == right.keys() and all(
        same_value(value, right[name]) for name, value in left.items()
    )


def same_value(left: Value, right: Value) -> bool:
    ((kind, content),) = left.items()
    other = right.get(kind)
    if other is None or content == other:
        return other is not None
    if kind == "M":
        return same_item(content, other)
    if kind == "L":
        return len(content) == len(other) and all(map(same_value, content, other))
    return kind in SET_TYPES and len(content) == len(other) and set(content) == set(other)


def _empty_value() -> ValidationError:
    return ValidationError(
        "Supplied AttributeValue is empty, must contain exactly one of the supported datatypes"
    )


def _keep_only_type(value: Value) -> None:
    # Some SDKs spell out the types that a value is not, as nulls.
    for kind in [kind for kind, content in value.items() if content is None]:
        del value[kind]
    if not value:
        raise _empty_value()
    if len(value) > 1:
        raise ValidationError(
            "Supplied AttributeValue has more than one datatypes set, "
            "must contain exactly one of the supported datatypes"
        )


def _normalize_attributes(attributes: Item, level: int) -> int:
    """ASCII names and strings are by far the commonest, and are measured without a call."""
    size = 0
    for name, value in attributes.items():
        is_plain = name.isascii() and len(name) <= MAX_ATTRIBUTE_NAME_BYTES
        size += len(name) if is_plain else check_attribute_name(name)
        text = value.get("S") if type(value) is dict and len(value) == 1 else None
        size += len(text) if type(text) is str and text.isascii() else normalize_value(value, level)
        if size > MAX_ITEM_BYTES:
            raise ItemTooLargeError
    return size


def _normalize_container(kind: str, content: Any, level: int) -> int:
    if type(content) is not (dict if kind == "M" else list):
        raise wrong_type(content, "a map" if kind == "M" else "a list")
    if content and level >= MAX_NESTING_LEVELS:
        raise nested_too_deeply()
    size = _CONTAINER_BYTES + _ELEMENT_BYTES * len(content)
    if isinstance(content, dict):
        return size + _normalize_attributes(content, level + 1)
    for element in content:
        size += normalize_value(element, level + 1)
        if size > MAX_ITEM_BYTES:  # at once: the rest of a huge body is not worth the time
            raise ItemTooLargeError
    return size


def _normalize_set(kind: str, members: Any) -> tuple[list[str], int]:
    if type(members) is not list:
        raise wrong_type(members, "a list")
    if not members:
        raise invalid_parameter(_EMPTY_SET[kind])
    if len(members) > MAX_ITEM_BYTES:
        raise ItemTooLargeError
    canonical: list[str] = []
    size = 0
    for member, member_size in map(_SCALARS[kind[0]], members):
        canonical.append(member)
        size += member_size
        if size > MAX_ITEM_BYTES:
            raise ItemTooLargeError
    if len(set(canonical)) < len(canonical):
        raise invalid_parameter(f"Input collection [{', '.join(members)}] contains duplicates.")
    return canonical, size


def _string(content: Any) -> tuple[str, int]:
    if type(content) is not str:
        raise wrong_type(content, "a string")
    return content, len(content.encode())


def _number(content: Any) -> tuple[str, int]:
    if type(content) is not str:
        raise wrong_type(content, "a number in a string")
    return canonical_number(content)


def _binary(content: Any) -> tuple[str, int]:
    if type(content) is not str:
        raise wrong_type(content, "base64 text")
    try:
        data = binascii.a2b_base64(content, strict_mode=True)
    except ValueError as error:
        raise SerializationError(f"Invalid base64 in a binary value: {error}") from None
    return binascii.b2a_base64(data, newline=False).decode(), len(data)


def _boolean(content: Any) -> tuple[bool, int]:
    if type(content) is not bool:
        raise wrong_type(content, "a boolean")
    return content, 1


def _null(content: Any) -> tuple[bool, int]:
    if not _boolean(content)[0]:
        raise invalid_parameter("Null attribute value types must have the value of true")
    return True, 1


_SCALARS: dict[str, Callable[[Any], tuple[Any, int]]] = {
    "S": _string,
    "N": _number,
    "B": _binary,
    "BOOL": _boolean,
    "NULL": _null,
}
_EMPTY_SET = {  # AWS's own wording, spaces and all
    "SS": "An string set  may not be empty",
    "NS": "An number set  may not be empty",
    "BS": "Binary sets should not be empty",
}
