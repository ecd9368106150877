"""Copies the region's own writes from the change log to its Kafka topic, each once and in order.

Three things make it once. A lock in PostgreSQL admits one publisher. The producer is idempotent,
so its retries add nothing. And a publisher that takes over first reads the end of the topic, to
find what its predecessor sent but did not live to record.

A publisher can lose its lock and not know it yet. So it sends only within a lease of last having
had the lock, and its successor lets that lease run out before it reads the topic.
"""

import asyncio
import time
from contextlib import suppress

import msgspec

from ..storage.postgres.database import (
    Connection,
    DatabaseUnavailableError,
    commit_without_flushing,
    show_life,
)
from ..storage.postgres.signals import POLL_INTERVAL_S
from ..storage.postgres.standby import Confirm
from ..storage.postgres.workers import Healthy
from ..storage.reads import log
from ..storage.reads.log import Change
from ..storage.rules.tables import ShardId
from ..storage.store import Store
from .kafka import Message, Topic, TopicWriter, has_reached, partition_of
from .records import Record, decode_record
from .tail import LogTail
from .tracing import Channel, PublishSpans

LEASE_S = 0.5
TAKEOVER_WAIT_S = 2 * LEASE_S  # the second half is for a last send to reach the broker
MAX_SILENCE_S = 45  # longer than any wait for the broker
RECORD_EVERY_S = 0.1
GATHER_S = 0.004
"""From one send to the next. Each costs the broker and every peer more than its writes do."""

_CATCH_UP_WAIT_S = 0.1


class Publisher:
    def __init__(self, store: Store, topic: Topic) -> None:
        self._store = store
        self._topic = topic

    async def run(self, healthy: Healthy) -> None:
        await self._store.database.run_alone_connected(
            "publisher", lambda connection: self._publish(connection, healthy), MAX_SILENCE_S
        )

    async def _publish(self, connection: Connection, healthy: Healthy) -> None:
        # Progress lost in a crash is found again in the topic, so it need not wait for the disk.
        await commit_without_flushing(connection)
        confirm = self._store.standby.before_reading()
        await self._topic.ensure()
        async with self._topic.writer() as writer:
            await self._record_what_topic_holds(connection)
            with self._store.new_changes.receiving() as receiver:
                published = await log.published(connection)
                tail = LogTail(connection, receiver, published, all_tables=True)
                await self._follow(tail, confirm, connection, writer, healthy)

    async def _follow(
        self,
        tail: LogTail,
        confirm: Confirm,
        connection: Connection,
        writer: TopicWriter,
        healthy: Healthy,
    ) -> None:
        numbers: dict[ShardId, int] = {}
        offsets: dict[int, int] = {}
        record_at = leased_at = 0.0
        while True:
            healthy()
            wait_s = record_at - time.monotonic() if numbers else POLL_INTERVAL_S
            if changes := await tail.read(wait_s):
                await confirm()
                leased_at = await _renewed_lease(connection, leased_at)
                gather_until = time.monotonic() + GATHER_S
                offsets |= await self._send(writer, changes)
                await asyncio.sleep(gather_until - time.monotonic())
                numbers |= {change.shard: change.write.number for change in changes}
            if numbers and time.monotonic() >= record_at:
                leased_at = time.monotonic()
                await self._record_progress(connection, numbers, offsets)
                numbers, offsets, record_at = {}, {}, time.monotonic() + RECORD_EVERY_S

    async def _send(self, writer: TopicWriter, changes: list[Change]) -> dict[int, int]:
        messages: list[Message] = []
        with PublishSpans(Channel("kafka", self._topic.name)) as spans:
            for change in changes:
                record = Record.of(await self._store.catalog.with_local_id(change.shard[0]), change)
                messages.append(
                    Message(
                        partition_of(record.shard),
                        record.message_key(),
                        msgspec.json.encode(record),
                        spans.hand_on(record, change.traceparent),
                    )
                )
            return await writer.send(messages)

    async def _record_what_topic_holds(self, connection: Connection) -> None:
        if offsets := await log.offsets(connection, self._topic.name):  # else we are the first
            await asyncio.sleep(TAKEOVER_WAIT_S)
        await self._store.catalog.refresh()
        numbers, heads = await log.published(connection), await log.heads(connection)
        async with self._topic.reader(offsets) as reader:
            while not has_reached(await reader.offsets(), ends := await reader.end_offsets()):
                await show_life(connection)  # a long read must not pass for a freeze
                for message in await reader.read(_CATCH_UP_WAIT_S):
                    with suppress(ValueError):  # then it is none of ours
                        record = decode_record(message.value)
                        if table := self._store.catalog.with_replica(record.replica):
                            shard = (table.local_id, record.shard)
                            if numbers.get(shard, 0) + 1 == record.number <= heads.get(shard, 0):
                                numbers[shard] = record.number
        await self._record_progress(connection, numbers, ends)

    async def _record_progress(
        self, connection: Connection, numbers: dict[ShardId, int], offsets: dict[int, int]
    ) -> None:
        # In this order, a crash in between only makes the next publisher read a little more.
        await log.save_published(connection, numbers)
        await log.save_offsets(connection, self._topic.name, offsets)


async def _renewed_lease(connection: Connection, asked_at: float) -> float:
    """An answer through the lock's connection shows that we had the lock when we asked."""
    if time.monotonic() - asked_at > LEASE_S:
        asked_at = time.monotonic()
        await show_life(connection)
        if time.monotonic() - asked_at > LEASE_S:
            raise DatabaseUnavailableError("PostgreSQL answers too slowly to publish safely")
    return asked_at
