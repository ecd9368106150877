"""What one transaction reads and changes, held in memory while its entries run. No I/O."""

from collections import Counter
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from ..dynamodb.keys import Key
from ..dynamodb.tables import StreamView
from ..dynamodb.values import same_item
from . import versions
from .tables import ShardId, Table, region_of, shard_of
from .versions import Conflict, Positions, StoredItem, Write

Event = Literal["INSERT", "MODIFY", "REMOVE"]
Way = Literal["kafka", "feed", "snapshot"]
Outcome = Literal["applied", "duplicate", "superseded", "won_conflict", "lost_conflict"]


class StaleCatalogError(Exception):
    """The table has changed since the caller looked it up. Nothing was done."""


class LinkPausedError(Exception):
    """A fault holds the link. Nothing was done."""


class ItemId(NamedTuple):
    local_id: int
    shard: int
    partition_hash: bytes
    sort_key: bytes

    @classmethod
    def of(cls, table: Table, key: Key) -> "ItemId":
        return cls(table.local_id, shard_of(key), *key)

    @property
    def shard_id(self) -> ShardId:
        return self.local_id, self.shard


class Shard(Struct):
    """A row of `shards`, field for field."""

    local_id: int
    shard: int
    revision: int
    head: int = 0
    log_sequence: int = 0
    floor_us: int = 0
    checkpoints: Positions = msgspec.field(default_factory=dict)
    item_count: int = 0
    size_bytes: int = 0

    def applied(self, own_replica: str) -> Positions:
        return {**self.checkpoints, own_replica: self.head}


class LogEntry(NamedTuple):
    shard: ShardId
    sequence: int
    own: bool
    write: Write
    old_image: bytes | None
    event: Event | None
    stream_view: StreamView | None
    traceparent: str | None


class Batch:
    def __init__(
        self,
        now_us: int,
        shards: dict[ShardId, Shard],
        items: dict[ItemId, StoredItem],
        paused_origins: frozenset[str] = frozenset(),
    ) -> None:
        self.now_us = now_us
        self.shards = shards
        self.items = items
        self.paused_origins = paused_origins
        self.changed_items: set[ItemId] = set()
        self.log: list[LogEntry] = []
        self.conflicts: list[tuple[ItemId, Conflict]] = []
        self.counters: Counter[tuple[int, int, str, str]] = Counter()

    def shard(self, table: Table, number: int) -> Shard:
        shard = self.shards.get((table.local_id, number))
        if shard is None or shard.revision != table.revision:
            raise StaleCatalogError(table.name)
        return shard

    def require_open_link(self, origin: str) -> None:
        if origin in self.paused_origins:
            raise LinkPausedError(origin)

    def count(self, shard: Shard, origin: str, counter: str) -> None:
        self.counters[shard.local_id, shard.shard, origin, counter] += 1

    def image_bytes(self) -> int:
        """The size of the images that saving this batch sends, each as often as it is sent."""
        images = [self.items[item_id].write.image for item_id in self.changed_items]
        for entry in self.log:
            images += (entry.write.image, entry.old_image)
        for _, conflict in self.conflicts:
            images += (conflict.winner.image, conflict.loser.image)
        return sum(len(image) for image in images if image)

    def write(
        self,
        table: Table,
        item_id: ItemId,
        key: bytes,
        image: bytes | None,
        size: int,
        traceparent: str | None,
    ) -> bytes | None:
        """Makes a write of this replica's own, and returns the image that it replaced."""
        shard = self.shard(table, item_id.shard)
        stored = self.items.get(item_id)
        timestamp_us = versions.next_timestamp(stored, self.now_us, shard.floor_us)
        seen = versions.seen_by_local_write(stored, shard.applied(table.replica))
        shard.head += 1
        write = Write(table.replica, shard.head, timestamp_us, seen, key, image, size)
        self._store(table, item_id, versions.merge(stored, write)[0], traceparent)
        return stored.write.image if stored else None

    def receive(
        self,
        table: Table,
        item_id: ItemId,
        write: Write,
        traceparent: str | None = None,
        also_known: Positions | None = None,
    ) -> Outcome:
        """Merges a peer's write that is no duplicate."""
        merged, conflict = versions.merge(self.items.get(item_id), write)
        if also_known:
            merged = StoredItem(merged.write, versions.highest(merged.known, also_known))
        self._store(table, item_id, merged, traceparent)
        won = merged.write is write
        if conflict is None:
            return "applied" if won else "superseded"
        self.conflicts.append((item_id, conflict))
        self.count(self.shards[item_id.shard_id], region_of(write.replica), "conflicts")
        return "won_conflict" if won else "lost_conflict"

    def _store(
        self, table: Table, item_id: ItemId, item: StoredItem, traceparent: str | None
    ) -> None:
        before = self.items.get(item_id)
        self.items[item_id] = item
        self.changed_items.add(item_id)
        write = item.write
        if before and before.write is write:
            return
        shard = self.shards[item_id.shard_id]
        old_image, old_size = (before.write.image, before.write.size) if before else (None, 0)
        shard.item_count += (write.image is not None) - (old_image is not None)
        shard.size_bytes += write.size - old_size
        shard.log_sequence += 1
        self.log.append(
            LogEntry(
                shard=item_id.shard_id,
                sequence=shard.log_sequence,
                own=write.replica == table.replica,
                write=write,
                old_image=old_image,
                event=_event(old_image, write.image),
                stream_view=table.definition.stream_view,
                traceparent=traceparent,
            )
        )


def _event(old: bytes | None, new: bytes | None) -> Event | None:
    if old == new:
        return None
    if old is None:
        return "INSERT"
    if new is None:
        return "REMOVE"
    # Images are canonical but for their order, so equal items have images of equal length.
    if len(old) == len(new) and same_item(msgspec.json.decode(old), msgspec.json.decode(new)):
        return None
    return "MODIFY"
