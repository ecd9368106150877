"""Over how many partition keys a load must be spread, so that none outgrows a partition."""

from math import ceil

from msgspec import Struct

from ...dynamodb.capacity import READ_UNIT_BYTES, WRITE_UNIT_BYTES, write_units
from ...dynamodb.provisioning import Access


class ShardingAdvice(Struct, frozen=True):
    """`partitions` is how many the load would fill, and `shards` is that, rounded up."""

    items_per_s: float
    item_bytes: int
    partitions: float
    shards: int


def advise(access: Access, items_per_s: float, item_bytes: int, ceiling: int) -> ShardingAdvice:
    """A query packs items into read units, but each write is rounded up by itself."""
    units_per_item = item_bytes / READ_UNIT_BYTES if access == "Read" else write_units(item_bytes)
    partitions = items_per_s * units_per_item / ceiling
    return ShardingAdvice(items_per_s, item_bytes, partitions, max(1, ceil(partitions)))


def advise_on_measured(
    items_per_s: float, units_per_s: float, access: Access, ceiling: int
) -> ShardingAdvice:
    """The size is the one that the items were charged as, so a small one counts as a whole unit."""
    unit_bytes = READ_UNIT_BYTES if access == "Read" else WRITE_UNIT_BYTES
    item_bytes, partitions = round(unit_bytes * units_per_s / items_per_s), units_per_s / ceiling
    return ShardingAdvice(items_per_s, item_bytes, partitions, max(1, ceil(partitions)))
