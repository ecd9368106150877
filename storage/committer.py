"""The one write path: every change to an item, local or replicated, is committed here.

A batch is loaded in one statement, run in memory, and written in another. Every write to an item
also writes its shard's row, so the second statement can tell whether anyone came between the two.
If so it does nothing, and the batch runs again with its shards locked from the start.

Under load, the next batch is run while this one is being written. It builds on this one's results,
and is written only once they are.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from ..dynamodb.errors import DynamoDBError
from .batch import Batch, LinkPausedError, StaleCatalogError
from .batcher import MAX_INDIVISIBLE_BYTES, Batcher, BatchTooLargeError, image_budget
from .database import Connection, Database
from .faults import Faults
from .loading import Loader, lock_shards
from .mutations import Mutation
from .saving import OvertakenError, save
from .signals import Signals
from .times import system_clock_us
from .tracing import trace_commit

Part = TypeVar("Part")
Result = TypeVar("Result")
_Mutations = list[Mutation[Any]]
_Ran = tuple[Batch, list[Any]]

CONTENTION_MEMORY_S = 1.0

_REFUSALS = (DynamoDBError, StaleCatalogError, LinkPausedError)


class _Unsaved(NamedTuple):
    batch: Batch
    version: asyncio.Future[int | None]  # that its shards' rows get; none if it fails


class Committer:
    def __init__(
        self, database: Database, signals: Signals, faults: Faults, clock_us: Callable[[], int]
    ) -> None:
        self._loader = Loader(faults, clock_us)
        self._database = database
        self._signals = signals
        self._batcher: Batcher[Mutation[Any]] = Batcher(self._commit)
        self._contended_until = 0.0
        self._running = asyncio.Lock()
        self._unsaved: list[_Unsaved] = []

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
        started_us = system_clock_us()
        async with self._database.connection() as connection:
            batch, results = await self._commit_through(connection, mutations)
        if grown := {entry.shard for entry in batch.log if entry.own}:
            self._signals.send("log", grown)
            if any(entry.traceparent for entry in batch.log):
                tables = {table.local_id: table for each in mutations for table in each.tables()}
                trace_commit(batch, tables, started_us)
        return results

    async def _commit_through(self, connection: Connection, mutations: _Mutations) -> _Ran:
        if time.monotonic() >= self._contended_until and not any(m.tokens() for m in mutations):
            try:
                return await self._commit_without_locks(connection, mutations)
            except OvertakenError:
                self._contended_until = time.monotonic() + CONTENTION_MEMORY_S
        async with connection.transaction():
            await lock_shards(connection, mutations)
            batch, results = await self._run(connection, mutations, None)
            if _did_anything(results):
                await save(connection, batch)
        return batch, results

    async def _commit_without_locks(self, connection: Connection, mutations: _Mutations) -> _Ran:
        async with self._running:
            earlier = self._unsaved[-1] if self._unsaved else None
            batch, results = await self._run(connection, mutations, earlier and earlier.batch)
        unsaved, version = _Unsaved(batch, asyncio.get_running_loop().create_future()), None
        self._unsaved.append(unsaved)
        try:
            if earlier and batch.inherited_shards:
                if (their_version := await asyncio.shield(earlier.version)) is None:
                    raise OvertakenError
                batch.row_versions |= dict.fromkeys(batch.inherited_shards, their_version)
            if _did_anything(results):
                version = await save(connection, batch)
        finally:
            self._unsaved.remove(unsaved)
            unsaved.version.set_result(version)
        return batch, results

    async def _run(
        self, connection: Connection, mutations: _Mutations, earlier: Batch | None
    ) -> _Ran:
        item_ids = [item_id for mutation in mutations for item_id in mutation.items()]
        budget = image_budget(len(item_ids))
        if len(mutations) == 1 and not mutations[0].is_divisible:
            budget = max(budget, MAX_INDIVISIBLE_BYTES)
        batch = await self._loader.load(connection, mutations, list(set(item_ids)), budget)
        if earlier:
            batch.follow(earlier, item_ids)
        results = [_result_or_refusal(mutation, batch) for mutation in mutations]
        if batch.image_bytes() > budget:
            raise BatchTooLargeError
        return batch, results


def _did_anything(results: list[Any]) -> bool:
    return not all(isinstance(result, Exception) for result in results)


def _result_or_refusal(mutation: Mutation[Any], batch: Batch) -> Any:
    try:
        return mutation.apply(batch)
    except _REFUSALS as refusal:
        return refusal
