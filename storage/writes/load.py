"""Gathers all that a batch's mutations will look at: from PostgreSQL, or from memory."""

from collections.abc import Callable, Sequence

from ..fault_store import FaultStore
from ..postgres.batcher import BatchTooLargeError
from ..postgres.database import Connection
from ..rules.versions import StoredItem, Write
from ..sql import statements
from .batch import Batch, Shard
from .memory import ShardMemory
from .mutations import Needs

_SQL = statements("commit")


class Loader:
    def __init__(self, faults: FaultStore, clock_us: Callable[[], int]) -> None:
        self._faults = faults
        self._clock_us = clock_us
        self._found_faults = False

    def recall(self, memory: ShardMemory, needs: Needs) -> Batch | None:
        """Faults, tokens and the sizes of collections are not remembered."""
        if self._found_faults or needs.tokens or needs.collections:
            return None
        if (known := memory.recall(needs)) is None:
            return None
        batch = Batch(self._clock_us(), *known)
        batch.is_recalled, batch.in_force = True, self._faults.in_rows(())
        return batch

    async def load(self, connection: Connection, needs: Needs) -> Batch:
        ((shard_rows, item_rows, sizes, fault_rows),) = await connection.fetch(
            _SQL["load"],
            *(*_columns(needs.shards, 2), *_columns(needs.items, 4), needs.budget),
            [(*each, 0) for each in needs.collections],
        )
        if item_rows is None:
            raise BatchTooLargeError
        shard_rows = sorted(filter(None, shard_rows), key=lambda row: row[:2])
        batch = Batch(
            self._clock_us(),
            {row[:2]: Shard(*row) for row in shard_rows},
            {needs.items[row[0]]: StoredItem(Write(*row[1:-1]), row[-1]) for row in item_rows},
        )
        batch.collection_sizes = dict(zip(needs.collections, sizes, strict=True))
        # Read here, so that no write made after a pause can slip through a cached answer.
        batch.in_force, self._found_faults = self._faults.in_rows(fault_rows), bool(fault_rows)
        if skew := batch.in_force.find("skew"):
            batch.skew_us = round((skew.skew_s or 0) * 1e6)
        if needs.tokens:
            rows = await connection.fetch(_SQL["lock_tokens"], needs.tokens)
            batch.tokens = {row[0]: (row[1], row[2]) for row in rows}
        return batch


async def lock_shards(connection: Connection, needs: Needs) -> None:
    await connection.execute(_SQL["lock_shards"], *_columns(needs.shards, 2))


def _columns(rows: Sequence[tuple[object, ...]], count: int) -> list[tuple[object, ...]]:
    return list(zip(*rows, strict=True)) or [()] * count
