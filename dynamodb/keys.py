"""Primary keys: checked against a table's schema, and encoded so that bytes sort as keys do."""

import binascii
import hashlib
from typing import Literal, NamedTuple

from msgspec import Struct

from .errors import ValidationError, invalid_parameter
from .limits import MAX_PARTITION_KEY_BYTES, MAX_SORT_KEY_BYTES
from .numbers import parse_number
from .values import Item, normalize_value


class Key(NamedTuple):
    """An item's place in its table.

    The partition key is hashed, because the longest legal key would not fit a B-tree entry.
    """

    partition_hash: bytes
    sort_key: bytes


class KeyAttribute(Struct, frozen=True):
    name: str
    type: Literal["S", "N", "B"]

    def encode(self, item: Item) -> bytes:
        content = item[self.name][self.type]
        if self.type == "N":
            return parse_number(content).sortable()
        if not content:
            raise ValidationError(
                "One or more parameter values are not valid. The AttributeValue for a key "
                f"attribute cannot contain an empty {'string' if self.type == 'S' else 'binary'} "
                f"value. Key: {self.name}"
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
                    f"expected: {attribute.type} actual: {next(iter(value))}"
                )
        return self._encode(item)

    def parse_key(self, key: Item) -> Key:
        """Checks a request's `Key`, which holds the key attributes and no others."""
        for value in key.values():
            normalize_value(value)
        attributes = self.attributes
        if len(key) != len(attributes) or any(
            attribute.type not in key.get(attribute.name, ()) for attribute in attributes
        ):
            raise ValidationError("The provided key element does not match the schema")
        return self._encode(key)

    def project(self, item: Item) -> Item:
        """The key attributes alone, the partition key first."""
        return {attribute.name: item[attribute.name] for attribute in self.attributes}

    def _encode(self, item: Item) -> Key:
        partition_key = self.partition.encode(item)
        if len(partition_key) > MAX_PARTITION_KEY_BYTES:
            raise invalid_parameter(  # the missing space is AWS's
                "Size of hashkey has exceeded the maximum size limit "
                f"of{MAX_PARTITION_KEY_BYTES} bytes"
            )
        sort_key = self.sort.encode(item) if self.sort else b""
        if len(sort_key) > MAX_SORT_KEY_BYTES:
            raise invalid_parameter(
                "Aggregated size of all range keys has exceeded the size limit "
                f"of {MAX_SORT_KEY_BYTES} bytes"
            )
        return Key(hashlib.sha256(partition_key).digest(), sort_key)
