"""Digests of a table's items, so that replicas can be compared without shipping them."""

from msgspec import Raw, Struct

from ..dynamodb.keys import Key
from .database import Database
from .sql import statements
from .tables import Table, shard_of

MAX_ITEM_DIGESTS = 20_000

_SQL = statements("reads")


class BucketDigest(Struct, frozen=True):
    """A bucket holds the items whose partition hashes begin with the same byte."""

    item_count: int
    digest: str


class ItemDigest(Struct, frozen=True):
    position: bytes
    key: Raw
    digest: bytes


async def bucket_digests(database: Database, table: Table) -> dict[int, BucketDigest]:
    rows = await database.fetch(_SQL["bucket_digests"], table.local_id)
    return {bucket: BucketDigest(item_count, digest) for bucket, item_count, digest in rows}


async def item_digests(database: Database, table: Table, bucket: int) -> list[ItemDigest]:
    """The bucket's first `MAX_ITEM_DIGESTS` items, in order of position."""
    first = bytes([bucket])
    last = first.ljust(32, b"\xff")
    shard = shard_of(Key(first, b""))
    rows = await database.fetch(
        _SQL["item_digests"], table.local_id, shard, first, last, MAX_ITEM_DIGESTS
    )
    return [ItemDigest(position, Raw(key), digest) for position, key, digest in rows]
