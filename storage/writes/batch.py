"""What one transaction reads and changes, held in memory while its entries run. No I/O."""

import random
import zlib
from collections import defaultdict
from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...dynamodb.actions import ABSENT, Image
from ...dynamodb.errors import ServiceUnavailableError, not_for_strong_tables
from ...dynamodb.tables import StreamView
from ...dynamodb.values import same_item
from ..capacity.ledger import Tab
from ..reads.log import Change
from ..rules import versions
from ..rules.faults import FaultsInForce
from ..rules.ids import (
    CollectionId,
    Event,
    ItemId,
    LinkPausedError,
    Outcome,
    StaleCatalogError,
    Token,
)
from ..rules.index_entries import Entry, entry_of
from ..rules.tables import ROLLED_BACK, ShardId, State, Table, region_of
from ..rules.versions import Conflict, Positions, StoredItem, Write

_WITH_OLD_IMAGE = ("OLD_IMAGE", "NEW_AND_OLD_IMAGES")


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
    marks: dict[str, int] = msgspec.field(default_factory=dict)
    reached: Positions = msgspec.field(default_factory=dict)
    collected: Positions = msgspec.field(default_factory=dict)
    logged_at_us: int = 0
    version: int = 0

    def copy(self) -> "Shard":
        return replace(
            self,
            checkpoints=dict(self.checkpoints),
            marks=dict(self.marks),
            reached=dict(self.reached),
            collected=dict(self.collected),
        )

    def applied(self, own_replica: str) -> Positions:
        return {**self.checkpoints, own_replica: self.head}


class LogEntry(Struct, frozen=True, gc=False):
    """From `sequence` on, it follows the type `saved_write`."""

    item_id: ItemId
    write: Write
    sequence: int
    own: bool
    old_image: bytes | None
    event: Event | None
    stream_view: StreamView | None
    traceparent: str | None
    previous_us: int | None


class Batch:
    def __init__(
        self,
        now_us: int,
        shards: dict[ShardId, Shard],
        items: dict[ItemId, StoredItem],
    ) -> None:
        self.now_us = now_us
        self.skew_us = 0
        self.is_draft = False  # its writes go to a journal, and it is never saved
        self.old_versions: list[int] | None = None
        self.logged_at_us = now_us
        self.shards = shards
        self.is_recalled = False  # and not loaded, so it only supposes that no other item exists
        self.items = items
        self.items_with_rows = set(items)
        self.in_force = FaultsInForce()
        self.tab: Tab | None = None  # without one, writes cost nothing
        self.collection_sizes: dict[CollectionId, int] = {}  # only for tables with local indexes
        self.tokens: dict[bytes, tuple[bytes, int]] = {}  # each with its digest and its expiry
        self.used_tokens: set[bytes] = set()
        # By place in their index. The stale are deleted before the fresh are inserted.
        self.stale_entries: dict[tuple[object, ...], Entry] = {}
        self.fresh_entries: dict[tuple[object, ...], Entry] = {}
        self.changed_items: set[ItemId] = set()
        self.removed_items: set[ItemId] = set()
        self.log: list[LogEntry] = []
        self.conflicts: list[tuple[ItemId, Conflict]] = []
        self.discarded: set[tuple[ItemId, str, int]] = set()  # arrivals that lost a conflict
        self.counters: defaultdict[tuple[int, int, str, str], int] = defaultdict(int)

    def shard(self, table: Table, number: int) -> Shard:
        shard = self.shards.get((table.local_id, number))
        if shard is None or shard.revision != table.revision:
            raise StaleCatalogError(table.name)
        return shard

    def writable_shard(self, table: Table, number: int) -> Shard:
        shard = self.shard(table, number)
        if table.strong and not self.is_draft:
            raise not_for_strong_tables("Transactions are")
        if table.state is State.ACTIVE:
            return shard
        if table.state is State.ROLLED_BACK:
            raise ServiceUnavailableError(f"{table.name} takes no writes here: {ROLLED_BACK}")
        raise ServiceUnavailableError(f"{table.name} takes no writes until it is disassociated")

    def image(self, item_id: ItemId) -> Image:
        stored = self.items.get(item_id)
        return Image(stored.write.image, stored.write.size) if stored else ABSENT

    def collection_size(self, item_id: ItemId) -> int:
        return self.collection_sizes.get(item_id.collection_id, 0) if self.collection_sizes else 0

    def digest_for(self, token: bytes) -> bytes | None:
        """Of the request that used the token, while that still counts."""
        digest, expires_at_us = self.tokens[token]
        return digest if expires_at_us > self.now_us else None

    def use_token(self, token: Token, lifetime_s: int) -> None:
        self.tokens[token.text] = token.digest, self.now_us + lifetime_s * 1_000_000
        self.used_tokens.add(token.text)

    def require_open_link(self, origin: str, table: Table) -> None:
        if self.in_force.is_paused(origin, table.name):
            raise LinkPausedError(origin)

    def count(self, shard: Shard, origin: str, counter: str) -> None:
        self.counters[shard.local_id, shard.shard, origin, counter] += 1

    def finish(self) -> None:
        """Gives its shards new versions, and its changes their time.

        An archived log never goes back, whatever the clocks do.
        """
        shards = self.shards.values()
        self.logged_at_us = max([self.now_us, *(shard.logged_at_us for shard in shards)])
        self.old_versions = [shard.version for shard in shards]
        for shard in shards:
            shard.logged_at_us = shard.logged_at_us and self.logged_at_us
            shard.version = random.getrandbits(63)

    @property
    def is_finished(self) -> bool:
        return self.old_versions is not None

    def has_written_new(self, item_ids: Iterable[ItemId]) -> bool:
        """Whether it has written each of them that had no row."""
        return (self.items_with_rows | self.changed_items).issuperset(item_ids)

    def own_changes(self) -> list[Change]:
        """As a reader of the log would find them."""
        return [
            Change(
                it.item_id[:2],
                it.write,
                it.old_image if it.stream_view in _WITH_OLD_IMAGE else None,
                it.event,
                self.logged_at_us,
                it.traceparent,
                it.previous_us,
            )
            for it in self.log
            if it.own
        ]

    def image_bytes(self) -> int:
        """The size of the images that saving this batch stores, each as often as it is stored."""
        images = [self.items[item_id].write.image for item_id in self.changed_items]
        for entry in self.log:
            images += (entry.write.image, entry.old_image)
        for _, conflict in self.conflicts:
            images += (conflict.winner.image, conflict.loser.image)
        images += (entry.image for entry in self.fresh_entries.values())
        return sum(map(len, filter(None, images)))

    def write(
        self,
        table: Table,
        item_id: ItemId,
        key: bytes,
        image: Image,
        traceparent: str | None = None,
        *,
        expired: bool = False,
        transaction_id: str | None = None,
    ) -> None:
        """Makes a write of this replica's own."""
        shard = self.shard(table, item_id.shard)
        stored = self.items.get(item_id)
        timestamp_us = versions.next_timestamp(stored, self.now_us + self.skew_us, shard.floor_us)
        seen = versions.seen_by_local_write(stored, shard.applied(table.replica))
        shard.head += 1
        write = Write(
            table.replica, shard.head, timestamp_us, seen, key, *image, expired, transaction_id
        )
        self._store(table, item_id, versions.after_own(write), traceparent)
        shard.marks[table.replica] = timestamp_us

    def follow(self, table: Table, item_id: ItemId, write: Write, traceparent: str | None) -> None:
        """Makes the next write of a journal, whoever's it is. None of those is concurrent."""
        self._store(table, item_id, versions.after_own(write), traceparent)
        shard = self.shards[item_id.shard_id]
        shard.marks[write.replica] = write.timestamp_us
        if write.replica == table.replica:
            shard.head = write.number
        else:
            shard.checkpoints[write.replica] = write.number

    def replace(self, table: Table, item_id: ItemId, item: StoredItem | None) -> None:
        """With what a snapshot has, whatever was there. It is logged as a peer's write."""
        if item is None:
            held = self.items[item_id].write
            gone = Write(held.replica, 0, held.timestamp_us, {}, held.key, *ABSENT)
            self._store(table, item_id, StoredItem(gone, {}), None, may_be_own=False)
            self.collect(item_id)
        else:
            self._store(table, item_id, item, None, may_be_own=False)

    def collect(self, item_id: ItemId) -> None:
        """Removes a tombstone. Later writes to its key must still be stamped after it."""
        write, shard = self.items.pop(item_id).write, self.shards[item_id.shard_id]
        self.changed_items.discard(item_id)
        self.removed_items.add(item_id)
        shard.floor_us = max(shard.floor_us, write.timestamp_us)
        shard.collected = versions.highest(shard.collected, {write.replica: write.number})

    def fill_index(self, table: Table, name: str, item_id: ItemId) -> None:
        image, keys = self.image(item_id), table.definition.keys
        if entry := entry_of(table.index_states[name], keys, item_id, image.item(), image.size):
            self.fresh_entries[entry.place] = entry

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
        if conflict:
            self.conflicts.append((item_id, conflict))
            if not won:
                self.discarded.add((item_id, write.replica, write.number))
        if conflict is None or conflict.is_harmless:
            return "applied" if won else "superseded"
        self.count(self.shards[item_id.shard_id], region_of(write.replica), "conflicts")
        return "won_conflict" if won else "lost_conflict"

    def _store(
        self,
        table: Table,
        item_id: ItemId,
        item: StoredItem,
        traceparent: str | None,
        *,
        may_be_own: bool = True,
    ) -> None:
        before, write = self.items.get(item_id), item.write
        self.items[item_id] = item
        self.changed_items.add(item_id)
        if self.removed_items:
            self.removed_items.discard(item_id)
        if before and before.write is write:
            return
        shard = self.shards[item_id[:2]]
        old_image, old_size = (before.write.image, before.write.size) if before else ABSENT
        if table.index_states and old_image != write.image:
            old, new = Image(old_image, old_size), Image(write.image, write.size)
            self._reindex(table, item_id, old, new)
        shard.item_count += (write.image is not None) - (old_image is not None)
        shard.size_bytes += write.size - old_size
        shard.log_sequence += 1
        is_own = may_be_own and write.replica == table.replica
        self.log.append(
            LogEntry(
                item_id=item_id,
                write=write,
                sequence=shard.log_sequence,
                own=is_own,
                old_image=old_image,
                event=event_of(old_image, write.image),
                stream_view=table.definition.stream_view,
                traceparent=traceparent,
                previous_us=shard.marks.get(table.replica) if is_own else None,
            )
        )

    def _reindex(self, table: Table, item_id: ItemId, old: Image, new: Image) -> None:
        keys, old_item, new_item = table.definition.keys, old.item(), new.item()
        growth = new.size - old.size
        for state in table.index_states.values():
            stale = entry_of(state, keys, item_id, old_item, old.size)
            fresh = entry_of(state, keys, item_id, new_item, new.size)
            if stale == fresh:
                continue
            if stale:
                self.fresh_entries.pop(stale.place, None)
                self.stale_entries[stale.place] = stale._replace(image=None)
            if fresh:
                self.fresh_entries[fresh.place] = fresh
            if state.is_local:
                growth += (fresh.size if fresh else 0) - (stale.size if stale else 0)
        if item_id.collection_id in self.collection_sizes:
            self.collection_sizes[item_id.collection_id] += growth


def event_of(old: bytes | None, new: bytes | None) -> Event | None:
    if old == new:
        return None
    if old is None:
        return "INSERT"
    if new is None:
        return "REMOVE"
    # Images are canonical but for their order, so those of equal items have the same bytes in them.
    may_be_same = len(old) == len(new) and _sum_of_bytes(old) == _sum_of_bytes(new)
    if may_be_same and same_item(msgspec.json.decode(old), msgspec.json.decode(new)):
        return None
    return "MODIFY"


def _sum_of_bytes(image: bytes) -> int:
    return zlib.adler32(image) & 0xFFFF
