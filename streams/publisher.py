"""Copies the region's own writes from the change log to its Kafka topic, each once and in order.

Three things make it once. A lock in PostgreSQL admits one publisher. The producer is idempotent,
so its retries add nothing. And a publisher that takes over first reads the end of the topic, to
find what its predecessor sent but did not live to record.
"""

from contextlib import suppress

import msgspec
from opentelemetry.trace import SpanKind

from ..storage import log
from ..storage.database import Connection
from ..storage.log import Change
from ..storage.signals import POLL_INTERVAL_S
from ..storage.store import Store
from ..storage.tables import ShardId
from ..storage.workers import Healthy
from .kafka import Message, Topic, TopicWriter, has_reached, partition_of
from .records import Record, decode_record
from .tail import LogTail
from .tracing import RecordSpans

_CATCH_UP_WAIT_S = 0.1


class Publisher:
    def __init__(self, store: Store, topic: Topic) -> None:
        self._store = store
        self._topic = topic
        self._span_attributes = {
            "messaging.system": "kafka",
            "messaging.operation.type": "send",
            "messaging.destination.name": topic.name,
        }

    async def run(self, healthy: Healthy) -> None:
        await self._store.database.run_alone(
            "publisher", lambda connection: self._publish(connection, healthy)
        )

    async def _publish(self, connection: Connection, healthy: Healthy) -> None:
        # Progress lost in a crash is found again in the topic, so it need not wait for the disk.
        await connection.execute("SET synchronous_commit = off")
        await self._topic.ensure()
        async with self._topic.writer() as writer:
            await self._record_what_topic_holds(connection)
            with self._store.signals.watch("log") as watch:
                tail = LogTail(connection, watch, await log.published(connection), all_tables=True)
                while True:
                    healthy()
                    if changes := await tail.read(POLL_INTERVAL_S):
                        offsets = await self._send(writer, changes)
                        numbers = {change.shard: change.write.number for change in changes}
                        await self._record_progress(connection, numbers, offsets)

    async def _send(self, writer: TopicWriter, changes: list[Change]) -> dict[int, int]:
        messages: list[Message] = []
        with RecordSpans("publish", SpanKind.PRODUCER, self._span_attributes) as spans:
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
        await self._store.catalog.refresh()
        found: dict[ShardId, int] = {}
        async with self._topic.reader(await log.offsets(connection, self._topic.name)) as reader:
            while not has_reached(await reader.offsets(), ends := await reader.end_offsets()):
                for message in await reader.read(_CATCH_UP_WAIT_S):
                    with suppress(msgspec.DecodeError, UnicodeError):  # then it is none of ours
                        record = decode_record(message.value)
                        if table := self._store.catalog.with_replica(record.replica):
                            shard = (table.local_id, record.shard)
                            found[shard] = max(record.number, found.get(shard, 0))
        heads = await log.heads(connection)
        numbers = {shard: min(number, heads.get(shard, 0)) for shard, number in found.items()}
        await self._record_progress(connection, numbers, ends)

    async def _record_progress(
        self, connection: Connection, numbers: dict[ShardId, int], offsets: dict[int, int]
    ) -> None:
        # In this order, a crash in between only makes the next publisher read a little more.
        await log.save_published(connection, numbers)
        await log.save_offsets(connection, self._topic.name, offsets)
