"""The one write path: every change to an item, local or replicated, is committed here."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from msgspec.structs import astuple

from ..dynamodb.errors import DynamoDBError
from .batch import Batch, ItemId, LinkPausedError, Shard, StaleCatalogError
from .batcher import MAX_INDIVISIBLE_BYTES, Batcher, BatchTooLargeError, image_budget
from .database import Connection, Database
from .faults import Faults
from .mutations import Mutation
from .signals import Signals
from .sql import statements
from .times import system_clock_us
from .tracing import trace_commit
from .versions import Conflict, StoredItem, Write

Part = TypeVar("Part")
Result = TypeVar("Result")

_SQL = statements("commit")
_REFUSALS = (DynamoDBError, StaleCatalogError, LinkPausedError)


class Committer:
    def __init__(
        self, database: Database, signals: Signals, faults: Faults, clock_us: Callable[[], int]
    ) -> None:
        self._faults = faults
        self._database = database
        self._signals = signals
        self._clock_us = clock_us
        self._batcher: Batcher[Mutation[Any]] = Batcher(self._commit)

    def commit(self, mutation: Mutation[Result]) -> Awaitable[Result]:
        """The result comes once the change is durable."""
        return self._batcher.submit(mutation, mutation.weight_bytes())

    async def commit_in_parts(
        self, parts: list[Part], mutation: Callable[[list[Part]], Mutation[Result]]
    ) -> list[Result]:
        """As one mutation if the items that it touches are not too large, and else as several."""
        try:
            return [await self.commit(mutation(parts))]
        except BatchTooLargeError:
            halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
            return [each for half in halves for each in await self.commit_in_parts(half, mutation)]

    async def _commit(self, mutations: list[Mutation[Any]]) -> list[Any]:
        started_us = system_clock_us()
        item_ids = [item_id for mutation in mutations for item_id in mutation.items()]
        budget = image_budget(len(item_ids))
        if len(mutations) == 1 and not mutations[0].is_divisible:
            budget = max(budget, MAX_INDIVISIBLE_BYTES)
        async with self._database.connection() as connection, connection.transaction():
            batch = await self._load(connection, mutations, list(set(item_ids)), budget)
            results = [_result_or_refusal(mutation, batch) for mutation in mutations]
            if batch.image_bytes() > budget:
                raise BatchTooLargeError
            await _save(connection, batch)
        if grown := {entry.shard for entry in batch.log if entry.own}:
            self._signals.send("log", grown)
            if any(entry.traceparent for entry in batch.log):
                tables = {table.local_id: table for each in mutations for table in each.tables()}
                trace_commit(batch, tables, started_us)
        return results

    async def _load(
        self,
        connection: Connection,
        mutations: list[Mutation[Any]],
        item_ids: list[ItemId],
        budget: int,
    ) -> Batch:
        shard_ids = sorted({shard for mutation in mutations for shard in mutation.shards()})
        rows = await connection.fetch(_SQL["lock_shards"], *zip(*shard_ids, strict=True))
        shards = {(row[0], row[1]): Shard(*row[:-1]) for row in rows}
        skew_s, skew_until_us = rows[0]["skew"] if rows else (0, 0)

        items: dict[ItemId, StoredItem] = {}
        if item_ids:
            rows = await connection.fetch(_SQL["read_items"], *zip(*item_ids, strict=True), budget)
            if rows and not rows[0]["fits"]:
                raise BatchTooLargeError
            items = {item_ids[row[1]]: StoredItem(Write(*row[2:-1]), row[-1]) for row in rows}

        batch = Batch(self._clock_us(), shards, items)
        batch.skew_us = round(skew_s * 1e6) if skew_until_us > batch.now_us else 0
        if any(mutation.from_peer for mutation in mutations):
            # Read here, so that no write made after a pause can slip through a cached answer.
            batch.conditions = await self._faults.current(connection)

        tables = (table for mutation in mutations for table in mutation.tables())
        if measured := {table.local_id for table in tables if table.definition.has_local_indexes}:
            ids = {each.collection_id for each in item_ids if each.local_id in measured}
            rows = await connection.fetch(_SQL["read_collections"], [(*each, 0) for each in ids])
            batch.collection_sizes = {(row[0], row[1]): row[2] for row in rows}
        if tokens := sorted({token for mutation in mutations for token in mutation.tokens()}):
            rows = await connection.fetch(_SQL["lock_tokens"], tokens)
            batch.tokens = {row[0]: (row[1], row[2]) for row in rows}
        return batch


def _result_or_refusal(mutation: Mutation[Any], batch: Batch) -> Any:
    try:
        return mutation.apply(batch)
    except _REFUSALS as refusal:
        return refusal


async def _save(connection: Connection, batch: Batch) -> None:
    """The tuples, like the fields of `LogEntry`, follow the columns of their tables."""
    items = [
        (*item_id, *astuple(batch.items[item_id].write), batch.items[item_id].known)
        for item_id in batch.changed_items
    ]
    changes = [
        (*shard, sequence, own, *astuple(write), *details, batch.now_us, expired, previous_us)
        for shard, sequence, own, write, *details, expired, previous_us in batch.log
    ]
    shards = [astuple(shard) for shard in batch.shards.values()]
    await connection.execute(_SQL["write"], items, changes, shards)

    if batch.removed_items:
        await connection.execute(_SQL["remove_items"], *zip(*batch.removed_items, strict=True))
    if batch.stale_entries:
        await connection.execute(_SQL["delete_entries"], list(batch.stale_entries.values()))
    if batch.fresh_entries:
        await connection.execute(_SQL["insert_entries"], list(batch.fresh_entries.values()))
    if batch.collection_sizes:
        sizes = [(*collection_id, size) for collection_id, size in batch.collection_sizes.items()]
        await connection.execute(_SQL["write_collections"], sizes)
    if batch.used_tokens:
        tokens = [(token, *batch.tokens[token]) for token in batch.used_tokens]
        await connection.execute(_SQL["use_tokens"], tokens)
    if batch.counters:
        conflicts = [_conflict_row(batch, *each) for each in batch.conflicts]
        counters = [(*counter, total) for counter, total in batch.counters.items()]
        await connection.execute(_SQL["record_arrivals"], conflicts, counters)


def _conflict_row(batch: Batch, item_id: ItemId, conflict: Conflict) -> tuple[object, ...]:
    loser, winner = conflict.loser, conflict.winner
    is_discarded = (item_id, loser.replica, loser.number) in batch.discarded
    return (*item_id, loser.key, *_side(loser), *_side(winner), batch.now_us, is_discarded)


def _side(write: Write) -> tuple[str, int, int, bytes | None]:
    return write.replica, write.number, write.timestamp_us, write.image
