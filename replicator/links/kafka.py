"""The Kafka transport: consumes a peer's topic, and notices what the topic has lost."""

import asyncio
import logging
import time

from ...storage.inspection.status import count_undecodable
from ...storage.postgres.workers import Healthy
from ...storage.reads import log
from ...storage.rules.status import ShardStatus
from ...storage.store import Store
from ...streams.kafka import BrokerUnavailableError, Message, Topic, TopicReader, has_reached
from ...streams.records import Record, decode_record
from ..peers.client import Peer
from .applier import Source
from .inbox import Inbox

READ_WAIT_S = 1.0
SAVE_OFFSETS_EVERY_S = 1.0
PROBE_IDLE_BROKER_EVERY_S = 5.0
MAX_DRAIN_WAIT_S = 10.0

_logger = logging.getLogger(__name__)


class KafkaLink:
    def __init__(self, store: Store, peer: Peer, topic: Topic) -> None:
        self._store = store
        self._peer = peer
        self._topic = topic
        self.inbox = Inbox(store, peer, "kafka")
        self._reader: TopicReader | None = None
        self._handled: dict[int, int] = {}  # by partition, the offset after the last record done
        self._progressed = asyncio.Event()

    async def consume(self, healthy: Healthy) -> None:
        await self._topic.ensure()
        self._handled = self._handled or await log.offsets(self._store.database, self._topic.name)
        async with self._topic.reader(self._handled) as reader:
            self._reader = reader
            try:
                await self._consume(reader, healthy)
            finally:
                self._reader = None

    def sent(self, status: ShardStatus) -> int:
        return status.published

    async def lost(self, missing: dict[Source, ShardStatus]) -> dict[Source, int]:
        is_drained = await self._drained()
        return {source: status.published for source, status in missing.items() if is_drained}

    async def _consume(self, reader: TopicReader, healthy: Healthy) -> None:
        saved, save_at, probe_at = self._handled, 0.0, 0.0
        while True:
            if time.monotonic() >= probe_at:
                await reader.end_offsets()  # a dead broker reads just like an idle one
                probe_at = time.monotonic() + PROBE_IDLE_BROKER_EVERY_S
                healthy()
            messages = await reader.read(READ_WAIT_S)
            await self.inbox.take(await self._decode(messages))
            self._handled = self._handled | {each.partition: each.offset + 1 for each in messages}
            if time.monotonic() >= save_at:
                save_at = time.monotonic() + SAVE_OFFSETS_EVERY_S
                self._handled = await reader.offsets()  # which also pass what the topic has lost
                if self._handled != saved:
                    await log.save_offsets(self._store.database, self._topic.name, self._handled)
                    saved = self._handled
            self._progressed.set()

    async def _decode(self, messages: list[Message]) -> list[Record]:
        records = []
        for message in messages:
            try:
                record = decode_record(message.value)
            except ValueError as error:
                _logger.warning(
                    "cannot decode a record in partition %d of %s (%s); "
                    "if a write is missing, it will be fetched from %s",
                    *(message.partition, self._topic.name, error, self._peer.region),
                )
                await count_undecodable(self._store.database, self._peer.region)
            else:
                record.traceparent = message.traceparent
                record.sent_at_us = max(0, message.sent_at_ms or 0) * 1000
                records.append(record)
        return records

    async def _drained(self) -> bool:
        """Waits for all that is in the topic now. A broker that is down has not lost anything."""
        if self._reader is None:
            return False
        try:
            async with asyncio.timeout(MAX_DRAIN_WAIT_S):
                ends = await self._reader.end_offsets()
                while not has_reached(self._handled, ends):
                    self._progressed.clear()
                    await self._progressed.wait()
        except (TimeoutError, BrokerUnavailableError):
            return False
        return True
