"""The Kafka transport: consumes a peer's topic, and notices what the topic has lost."""

import asyncio
import logging
import time
from collections.abc import Iterator

from ..storage import log
from ..storage.status import RegionStatus
from ..storage.store import Store
from ..storage.workers import Healthy
from ..streams.kafka import BrokerUnavailableError, Message, Topic, TopicReader, has_reached
from ..streams.records import Record, decode_record
from .applier import Applier, Source, group_by_source
from .gaps import Gaps
from .messages import StatusRequest
from .peers import Peer
from .positions import checkpoints, shared_replicas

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
        self._applier = Applier(store, peer.region)
        self.gaps = Gaps(store, peer, self._applier)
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

    async def audit(self, healthy: Healthy) -> None:
        """A lost record shows as a gap only once another follows it. This finds the last one."""
        with self._store.signals.watch("catalog") as watch:
            while True:
                await self._store.catalog.refresh()
                if shared := shared_replicas(self._store, self._peer.region):
                    theirs = await self._peer.call("status", StatusRequest(), RegionStatus)
                    if await self._unapplied(shared, theirs) and await self._drained():
                        for source, published in (await self._unapplied(shared, theirs)).items():
                            self.gaps.open(source, published)
                healthy()
                await watch.wait()

    async def _consume(self, reader: TopicReader, healthy: Healthy) -> None:
        saved, save_at, probe_at = self._handled, 0.0, 0.0
        while True:
            if time.monotonic() >= probe_at:
                await reader.end_offsets()  # a dead broker reads just like an idle one
                probe_at = time.monotonic() + PROBE_IDLE_BROKER_EVERY_S
                healthy()
            await self._handle(await reader.read(READ_WAIT_S))
            self._handled = await reader.offsets()
            self._progressed.set()
            if self._handled != saved and time.monotonic() >= save_at:
                await log.save_offsets(self._store.database, self._topic.name, self._handled)
                saved, save_at = self._handled, time.monotonic() + SAVE_OFFSETS_EVERY_S

    async def _handle(self, messages: list[Message]) -> None:
        runs = group_by_source(self._decode(messages))
        early = {source: runs.pop(source) for source in list(runs) if source in self.gaps}
        for source, records in early.items():
            self.gaps.hold(source, records)
        for source, records in (await self._applier.apply(runs, "kafka")).items():
            self.gaps.hold(source, records)

    def _decode(self, messages: list[Message]) -> Iterator[Record]:
        for message in messages:
            try:
                record = decode_record(message.value)
            except ValueError as error:
                _logger.warning(
                    "cannot decode a record in partition %d of %s (%s); "
                    "if a write is missing, it will be fetched from %s",
                    *(message.partition, self._topic.name, error, self._peer.region),
                )
            else:
                record.traceparent = message.traceparent
                yield record

    async def _unapplied(self, shared: dict[str, str], theirs: RegionStatus) -> dict[Source, int]:
        """The peer's last published numbers, where they are beyond our checkpoints."""
        applied = await checkpoints(self._store, shared)
        published = {
            Source(status.table_id, status.replica, number): shard.published
            for status in theirs.replicas
            for number, shard in enumerate(status.shards)
        }
        return {
            source: published[source]
            for source, checkpoint in applied.items()
            if published.get(source, 0) > checkpoint
        }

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
