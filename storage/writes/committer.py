"""The one write path: every change to an item, local or replicated, is committed here.

A batch is recalled from memory or loaded, then decided, and saved in one statement. Every write to
an item also writes its shard's row, so the save can tell whether anyone has come between. If so it
does nothing, and the batch runs again: loaded if it was recalled, and else with its shards locked.
"""

import time
from collections.abc import Awaitable, Callable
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
from ..rules.times import system_clock_us
from ..telemetry.tracing import after_replies, start_step
from .batch import Batch
from .load import Loader, lock_shards
from .memory import ShardMemory
from .mutations import Mutation, Needs
from .save import OvertakenError, save
from .turns import Turn, Turns

Part = TypeVar("Part")
Result = TypeVar("Result")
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

    async def _commit(self, mutations: list[Mutation[Any]]) -> list[Any]:
        started_us, deadline = system_clock_us(), self._batcher.last_deadline
        needs = Needs.of(mutations)
        if waiting := self._ledger.prepare(needs.tables.values()):
            await waiting
        confirm = self._standby.before_reading()
        with self._turns.on(needs.shards, deadline) as turn:
            ran = await self._from_memory(needs, turn)
            batch, results = ran or await self._from_database(needs, turn)
        if not batch.log:  # a failed condition or a repeated token vouches for an earlier write
            await confirm()
        if changes := batch.own_changes():
            self._new_changes.hand_over(changes)
            if any(change.traceparent for change in changes):
                times_us = started_us, system_clock_us()
                after_replies(lambda: _trace_commit(changes, len(batch.log), needs, *times_us))
        return results

    async def _from_memory(self, needs: Needs, turn: Turn) -> _Ran | None:
        """It builds on the batch before it. If that one is not saved, neither is this."""
        await turn.to_decide()
        if batch := self._loader.recall(self._memory, needs):
            with suppress(OvertakenError), Tab(self._ledger, batch.now_us) as batch.tab:
                results = self._decide(batch, needs)
                turn.decided.set()
                await turn.to_use_database()
                async with self._database.connection() as connection:
                    await save(connection, batch)
                return batch, results
        return None

    async def _from_database(self, needs: Needs, turn: Turn) -> _Ran:
        await turn.to_use_database()
        async with self._database.connection() as connection:
            if time.monotonic() >= self._contended_until and not needs.tokens:
                with suppress(OvertakenError):
                    return await self._load_and_save(connection, needs)
                self._contended_until = time.monotonic() + CONTENTION_MEMORY_S
            async with connection.transaction():
                await lock_shards(connection, needs)
                return await self._load_and_save(connection, needs)

    async def _load_and_save(self, connection: Connection, needs: Needs) -> _Ran:
        batch = await self._loader.load(connection, needs)
        self._memory.note_loaded(batch, needs)
        with Tab(self._ledger, batch.now_us) as batch.tab:
            results = self._decide(batch, needs)
            if batch.is_finished:
                await save(connection, batch)
        return batch, results

    def _decide(self, batch: Batch, needs: Needs) -> list[Any]:
        """Finishes the batch, unless all of it is refused."""
        results = [_result_or_refusal(mutation, batch) for mutation in needs.mutations]
        if batch.image_bytes() > needs.budget:
            raise BatchTooLargeError
        is_refused = all(isinstance(result, Exception) for result in results)
        # Only a save checks the memory, and of the items supposed new, only those that it writes.
        if batch.is_recalled and (is_refused or not batch.has_written_new(needs.items)):
            raise OvertakenError
        if not is_refused:
            batch.finish()
            self._memory.note_finished(batch)
        return results


def _result_or_refusal(mutation: Mutation[Any], batch: Batch) -> Any:
    try:
        return mutation.apply(batch)
    except _REFUSALS as refusal:
        return refusal


def _trace_commit(
    changes: list[Change], batch_size: int, needs: Needs, started_us: int, ended_us: int
) -> None:
    """Writes share a transaction, and each that is traced gets a span for all of it."""
    ended_ns = ended_us * 1000
    attributes = {
        "db.system.name": "postgresql",
        "db.operation.name": "COMMIT",
        "globaltables.batch_size": batch_size,
    }
    for change in changes:
        if change.traceparent:
            local_id, shard = change.shard
            write = (change.write.replica, shard, change.write.number)
            subject = (change.traceparent, needs.tables[local_id].name, write)
            start_step("commit", SpanKind.CLIENT, *subject, attributes, started_us).end(ended_ns)
