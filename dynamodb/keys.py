"""Primary keys: checked against a table's schema, and encoded so that bytes sort as keys do."""

import binascii
import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from .errors import DynamoDBError, EmptyKeyError, ValidationError, invalid_parameter
from .limits import MAX_PARTITION_KEY_BYTES, MAX_SORT_KEY_BYTES
from .numbers import parse_number
from .values import Item, Value, normalize_value, type_of


class Key(NamedTuple):
    """An item's place in its table.

    The partition key is hashed, because the longest legal key would not fit a B-tree entry.
    """

    partition_hash: bytes
    sort_key: bytes


class KeyAttribute(Struct, frozen=True):
    name: str
    type: Literal["S", "N", "B"]

    @property
    def type_name(self) -> str:
        return {"S": "string", "N": "number", "B": "binary"}[self.type]

    def value_in(self, text: str) -> Value:
        """Of a key as a person types it, a binary one in base64."""
        value = {self.type: text}
        try:
            normalize_value(value)
        except DynamoDBError:
            wanted = "binary, written in base64" if self.type == "B" else f"a {self.type_name}"
            raise ValidationError(f"the key {self.name} is {wanted}, and {text!r} is not") from None
        return value

    def encode(self, value: Value) -> bytes:
        content = value[self.type]
        if self.type == "N":
            return parse_number(content).sortable()
        if not content:
            raise EmptyKeyError(
                "One or more parameter values are not valid. The AttributeValue for a key "
                f"attribute cannot contain an empty {self.type_name} value. Key: {self.name}"
            )
        return content.encode() if self.type == "S" else binascii.a2b_base64(content)


class KeySchema(Struct, frozen=True):
    partition: KeyAttribute
    sort: KeyAttribute | None = None

    @property
    def attributes(self) -> tuple[KeyAttribute, ...]:
        return (self.partition, self.sort) if self.sort else (self.partition,)

    def key_of_item(self, item: Item) -> Key:
        """The key of a normalized item."""
        for attribute in self.attributes:
            value = item.get(attribute.name)
            if value is None:
                raise invalid_parameter(f"Missing the key {attribute.name} in the item")
            if attribute.type not in value:
                raise invalid_parameter(
                    f"Type mismatch for key {attribute.name} "
                    f"expected: {attribute.type} actual: {type_of(value)}"
                )
        return self._encode(item)

    def parse_key(self, key: Item) -> Key:
        """Checks a request's `Key`, which holds the key attributes and no others."""
        for value in key.values():
            normalize_value(value)
        if len(key) != (2 if self.sort else 1) or not self.are_in(key):
            raise key_mismatch()
        return self._encode(key)

    def are_in(self, item: Item) -> bool:
        """Whether the item has each key attribute, with its type."""
        partition, sort = self.partition, self.sort
        has_sort_key = sort is None or sort.type in item.get(sort.name, ())
        return has_sort_key and partition.type in item.get(partition.name, ())

    def project(self, item: Item) -> Item:
        """The key attributes alone, the partition key first."""
        key = {self.partition.name: item[self.partition.name]}
        if self.sort:
            key[self.sort.name] = item[self.sort.name]
        return key

    def _encode(self, item: Item) -> Key:
        partition_key = self.partition.encode(item[self.partition.name])
        sort_key = self.sort.encode(item[self.sort.name]) if self.sort else b""
        check_key_sizes(len(partition_key), len(sort_key))
        return Key(hashlib.sha256(partition_key).digest(), sort_key)


def key_mismatch() -> ValidationError:
    return ValidationError("The provided key element does not match the schema")


def check_key_sizes(partition_bytes: int, sort_bytes: int) -> None:
    if partition_bytes > MAX_PARTITION_KEY_BYTES:
        raise invalid_parameter(  # the missing space is AWS's
            f"Size of hashkey has exceeded the maximum size limit of{MAX_PARTITION_KEY_BYTES} bytes"
        )
    if sort_bytes > MAX_SORT_KEY_BYTES:
        raise invalid_parameter(
            "Aggregated size of all range keys has exceeded the size limit "
            f"of {MAX_SORT_KEY_BYTES} bytes"
        )


def hash_partition(parts: Sequence[bytes]) -> bytes:
    return hashlib.sha256(join_key_parts(parts)).digest()


def join_key_parts(parts: Sequence[bytes]) -> bytes:
    """Bytes that order as the tuple does. A global index's key can have several attributes."""
    return b"".join([*map(close_key_part, parts[:-1]), *parts[-1:]])


def escape_key_part(part: bytes) -> bytes:
    return part.replace(b"\0", b"\0\xff")


def close_key_part(part: bytes) -> bytes:
    """A part that others follow. Its end sorts before any byte that could have continued it."""
    return escape_key_part(part) + b"\0\1"
