"""Secondary indexes: which items are in one, where, and with which attributes."""

import hashlib
from typing import Literal, NamedTuple

from msgspec import Struct

from .errors import EmptyKeyError, ValidationError, invalid_parameter
from .keys import Key, KeyAttribute, KeySchema, check_key_sizes, hash_partition, join_key_parts
from .limits import MAX_PARTITION_KEY_BYTES, MAX_SORT_KEY_BYTES
from .values import Item, Value, type_of


class Throughput(Struct, frozen=True):
    read_units: int
    write_units: int


WARM_ON_DEMAND = Throughput(12_000, 4_000)


class Capacity(Struct, frozen=True, omit_defaults=True):
    """What was asked for a table or a global index, besides provisioned throughput."""

    on_demand_maximum: dict[str, int] = {}
    warm: dict[str, int] = {}


class Position(NamedTuple):
    """A place in a table or an index. In an index, `item_hash` orders items with equal keys."""

    partition_hash: bytes
    sort_key: bytes = b""
    item_hash: bytes = b""


class IndexLayout(Struct, frozen=True):
    """All that decides an index's entries."""

    partition: tuple[KeyAttribute, ...]
    sort: tuple[KeyAttribute, ...]
    projection: Literal["ALL", "KEYS_ONLY", "INCLUDE"]
    included: tuple[str, ...] = ()

    @property
    def attributes(self) -> tuple[KeyAttribute, ...]:
        return self.partition + self.sort

    def position(self, item: Item, key: Key) -> Position | None:
        """None if the item is not in the index.

        A write with an unfit index key is refused. But an item can be older than the index, or
        come from a region that does not know the index yet, and then it is left out.
        """
        if not all(each.type in item.get(each.name, ()) for each in self.attributes):
            return None
        try:
            partition = [each.encode(item[each.name]) for each in self.partition]
            sort = [each.encode(item[each.name]) for each in self.sort]
            check_key_sizes(sum(map(len, partition)), sum(map(len, sort)))
        except ValidationError:
            return None
        item_hash = hashlib.sha256(key.partition_hash + key.sort_key).digest()
        return Position(hash_partition(partition), join_key_parts(sort), item_hash)

    def projected_names(self, keys: KeySchema) -> tuple[str, ...] | None:
        """None if all attributes are projected."""
        if self.projection == "ALL":
            return None
        return (*(each.name for each in keys.attributes + self.attributes), *self.included)

    def project(self, item: Item, keys: KeySchema) -> Item:
        names = self.projected_names(keys)
        return item if names is None else {name: item[name] for name in names if name in item}


class Index(Struct, frozen=True):
    name: str
    is_local: bool
    layout: IndexLayout
    throughput: Throughput | None = None
    capacity: Capacity = Capacity()

    def check_keys(self, item: Item, only: set[str] | None = None) -> None:
        """Refuses an item whose index keys are unfit. An update answers for `only` what it set."""
        layout = self.layout
        if only is not None and only.isdisjoint(each.name for each in layout.attributes):
            return
        for attributes, limit in (
            (layout.partition, MAX_PARTITION_KEY_BYTES),
            (layout.sort, MAX_SORT_KEY_BYTES),
        ):
            size = 0
            for each in attributes:
                if each.name in item and (only is None or each.name in only):
                    size += self._checked_size(each, item[each.name], is_update=only is not None)
                elif each.type in item.get(each.name, ()) and item[each.name][each.type]:
                    size += len(each.encode(item[each.name]))
                if size > limit:
                    raise invalid_parameter(
                        f"Size limit exceeded for Index Key {each.name} Actual Size: {size} bytes "
                        f"Max Size: {limit} bytes IndexName: {self.name}"
                    )

    def _checked_size(self, attribute: KeyAttribute, value: Value, *, is_update: bool) -> int:
        if attribute.type not in value:
            raise invalid_parameter(
                f"Type mismatch for Index Key {attribute.name} Expected: {attribute.type} "
                f"Actual: {type_of(value)} IndexName: {self.name}"
            )
        if value[attribute.type]:
            return len(attribute.encode(value))
        empty = (
            "The AttributeValue for a key attribute cannot contain an empty "
            f"{attribute.type_name} value."
        )
        if is_update:
            raise EmptyKeyError(
                "One or more parameter values are not valid. The update expression attempted to "
                f"update a secondary index key to a value that is not supported. {empty}"
            )
        raise EmptyKeyError(
            "One or more parameter values are not valid. A value specified for a secondary index "
            f"key is not supported. {empty} IndexName: {self.name}, IndexKey: {attribute.name}"
        )
