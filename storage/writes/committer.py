"""The one write path: every change to an item, local or replicated, is committed here.

A batch is recalled from memory or loaded, run in memory, and saved in one statement. Every write to
an item also writes its shard's row, so the save can tell whether anyone has come between. If so it
does nothing, and the batch runs again: loaded if it was recalled, and else with its shards locked.
"""

import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from opentelemetry.trace import SpanKind

from ...dynamodb.errors import DynamoDBError
from ..capacity.ledger import Ledger, Tab
from ..fault_store import FaultStore
from ..postgres.batcher import Batcher, BatchTooLargeError
from ..postgres.database import Connection, Database
from ..postgres.standby import StandbyCheck
from ..reads.log import Change
from ..reads.new_changes import NewChanges
from ..rules.ids import LinkPausedError, StaleCatalogError
from ..rules.tables import Table
from ..rules.times import system_clock_us
from ..telemetry.tracing import start_step
from .batch import Batch
from .load import Loader, lock_shards
from .memory import ShardMemory
from .mutations import Mutation, Needs
from .save import OvertakenError, save
from .turns import Turns

Part = TypeVar("Part")
Result = TypeVar("Result")
_Mutations = list[Mutation[Any]]
_Ran = tuple[Batch, list[Any]]

CONTENTION_MEMORY_S = 1.0
MAX_BATCHES_AT_ONCE = 2  # PostgreSQL saves one while this process prepares the other

_REFUSALS = (DynamoDBError, StaleCatalogError, LinkPausedError)


class Committer:
    def __init__(
        self,
        database: Database,
        standby: StandbyCheck,
        new_changes: NewChanges,
        faults: FaultStore,
        ledger: Ledger,
        clock_us: Callable[[], int],
    ) -> None:
        self._ledger = ledger
        self._loader = Loader(faults, clock_us)
        self._database = database
        self._standby = standby
        self._new_changes = new_changes
        self._memory = ShardMemory()
        self._batcher: Batcher[Mutation[Any]] = Batcher(self._commit, MAX_BATCHES_AT_ONCE)
        self._turns = Turns()
        self._contended_until = 0.0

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

    async def _commit(self, mutations: _Mutations) -> list[Any]:
        started_us, needs = system_clock_us(), Needs.of(mutations)
        async with self._turns.on(needs.shards):
            if waiting := self._ledger.prepare(needs.tables.values()):
                await waiting
            confirm = self._standby.before_reading()
            async with self._database.connection() as connection:
                batch, results = await self._commit_through(connection, mutations, needs)
            if batch.is_saved:
                self._memory.note_saved(batch)
        if not batch.log:  # a failed condition or a repeated token vouches for an earlier write
            await confirm()
        if changes := batch.own_changes():
            self._new_changes.hand_over(changes)
            if any(change.traceparent for change in changes):
                _trace_commit(changes, len(batch.log), needs.tables, started_us)
        return results

    async def _commit_through(
        self, connection: Connection, mutations: _Mutations, needs: Needs
    ) -> _Ran:
        """Each way costs more than the one before it, and is surer."""

        async def run(batch: Batch | None = None) -> _Ran:
            if batch is None:
                batch = await self._loader.load(connection, needs)
                self._memory.note_loaded(batch, needs)
            return batch, await self._run(connection, batch, mutations, needs)

        if time.monotonic() >= self._contended_until and not needs.tokens:
            if recalled := self._loader.recall(self._memory, needs):
                with suppress(OvertakenError):
                    return await run(recalled)
            with suppress(OvertakenError):
                return await run()
            self._contended_until = time.monotonic() + CONTENTION_MEMORY_S
        async with connection.transaction():
            await lock_shards(connection, needs)
            return await run()

    async def _run(
        self, connection: Connection, batch: Batch, mutations: _Mutations, needs: Needs
    ) -> list[Any]:
        batch.tab = tab = Tab(self._ledger, batch.now_us)
        try:
            results = [_result_or_refusal(mutation, batch) for mutation in mutations]
            if batch.image_bytes() > needs.budget:
                raise BatchTooLargeError
            is_refused = all(isinstance(result, Exception) for result in results)
            if batch.is_recalled and (is_refused or not batch.has_written_new(needs.items)):
                raise OvertakenError  # for all we know, as no save would check what it went by
            if not is_refused:
                await save(connection, batch)
        except Exception:
            tab.refund()
            raise
        return results


def _result_or_refusal(mutation: Mutation[Any], batch: Batch) -> Any:
    try:
        return mutation.apply(batch)
    except _REFUSALS as refusal:
        return refusal


def _trace_commit(
    changes: list[Change], batch_size: int, tables: Mapping[int, Table], started_us: int
) -> None:
    """Writes share a transaction, and each that is traced gets a span for all of it."""
    ended_ns = system_clock_us() * 1000
    attributes = {
        "db.system.name": "postgresql",
        "db.operation.name": "COMMIT",
        "globaltables.batch_size": batch_size,
    }
    for change in changes:
        if change.traceparent:
            local_id, shard = change.shard
            write = (change.write.replica, shard, change.write.number)
            subject = (change.traceparent, tables[local_id].name, write)
            start_step("commit", SpanKind.CLIENT, *subject, attributes, started_us).end(ended_ns)
