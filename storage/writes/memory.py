"""What the committer's last batches left in their shards, so that the next need not load it.

None of it is trusted: the save checks that the shards are unchanged, and that the items which were
taken for new are absent.
"""

from dataclasses import dataclass, field

from ..rules.ids import ItemId
from ..rules.tables import ShardId
from ..rules.versions import StoredItem
from .batch import Batch, Shard
from .mutations import Needs

MAX_REMEMBERED_BYTES = 32 * 1024 * 1024
MAX_REMEMBERED_SHARDS = 4096
OVERHEAD_BYTES = 1024  # of an item
NEW_ITEMS_TO_EXPECT_MORE = 8


@dataclass(slots=True)
class _Remembered:
    row: Shard
    items: dict[ItemId, StoredItem] = field(default_factory=dict)
    size_bytes: int = 0  # with the tombstones that have gone
    new_items: int = 0  # in a row, among those that it did not have
    has_other_writers: bool = False


class ShardMemory:
    def __init__(self) -> None:
        self._shards: dict[ShardId, _Remembered] = {}  # the least recently written first
        self._size_bytes = 0

    def recall(self, needs: Needs) -> tuple[dict[ShardId, Shard], dict[ItemId, StoredItem]] | None:
        """None where it would probably be wrong."""
        rows: dict[ShardId, Shard] = {}
        items: dict[ItemId, StoredItem] = {}
        for shard_id in needs.shards:
            shard = self._shards.get(shard_id)
            if shard is None or shard.has_other_writers:
                return None
            if shard.row.revision != needs.tables[shard.row.local_id].revision:
                return None
            rows[shard_id] = shard.row.copy()
        for item_id in needs.items:
            shard = self._shards[item_id[:2]]
            if item := shard.items.get(item_id):
                items[item_id] = item
            elif shard.new_items < NEW_ITEMS_TO_EXPECT_MORE:
                return None
        return rows, items

    def note_loaded(self, batch: Batch, needs: Needs) -> None:
        for shard_id, row in batch.shards.items():
            shard = self._shards.get(shard_id)
            if shard is None or shard.row.version != row.version:
                self._forget(shard_id)
                self._shards[shard_id] = _Remembered(row.copy(), has_other_writers=bool(shard))
            else:
                shard.row, shard.has_other_writers = row.copy(), False
        for item_id in needs.items:
            if (shard := self._shards.get(item_id[:2])) and item_id not in shard.items:
                shard.new_items = 0 if item_id in batch.items else shard.new_items + 1
        self._make_room()

    def note_finished(self, batch: Batch) -> None:
        """Of one that has just been recalled or loaded. If it is never saved, its versions show."""
        for shard_id, row in batch.shards.items():
            shard = self._shards.pop(shard_id, None) or _Remembered(row)
            self._shards[shard_id], shard.row = shard, row
        for item_id in batch.removed_items:
            self._shards[item_id[:2]].items.pop(item_id, None)
        for item_id, item in batch.items.items():
            shard = self._shards[item_id[:2]]
            growth, old = len(item.write.image or b""), shard.items.get(item_id)
            growth += (
                -len(old.write.image or b"") if old else OVERHEAD_BYTES + 2 * len(item.write.key)
            )
            shard.items[item_id] = item
            shard.size_bytes += growth
            self._size_bytes += growth
        self._make_room()

    def _make_room(self) -> None:
        while self._size_bytes > MAX_REMEMBERED_BYTES or len(self._shards) > MAX_REMEMBERED_SHARDS:
            self._forget(next(iter(self._shards)))

    def _forget(self, shard_id: ShardId) -> None:
        if shard := self._shards.pop(shard_id, None):
            self._size_bytes -= shard.size_bytes
