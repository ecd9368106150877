"""Fetches from a peer's feed exactly the writes that Kafka did not deliver.

It runs beside the consumer, so a gap that cannot be filled holds up no other shard.
"""

import asyncio
import logging
from dataclasses import dataclass, field

from ..storage.status import replica_statuses
from ..storage.store import Store
from ..storage.workers import Healthy
from ..streams.feed import Cursor
from ..streams.records import Record
from .applier import Applier, Source
from .messages import RangeRequest
from .peers import Peer

MAX_HELD_BYTES = 32 * 1024 * 1024
_RECORD_OVERHEAD_BYTES = 1024

_logger = logging.getLogger(__name__)


@dataclass
class _Gap:
    until: int  # the last number to fetch
    held: list[Record] = field(default_factory=list)  # what Kafka has delivered beyond it
    held_bytes: int = 0


class Gaps:
    def __init__(self, store: Store, peer: Peer, applier: Applier) -> None:
        self._store = store
        self._peer = peer
        self._applier = applier
        self._gaps: dict[Source, _Gap] = {}
        self._opened = asyncio.Event()

    def __contains__(self, source: Source) -> bool:
        return source in self._gaps

    def open(self, source: Source, until: int) -> None:
        self._gaps.setdefault(source, _Gap(until))
        self._opened.set()

    def hold(self, source: Source, records: list[Record]) -> None:
        """Keeps records that came early. Beyond the limit, the feed supplies these as well."""
        self.open(source, records[0].number - 1)
        gap = self._gaps[source]
        gap.held += records
        gap.held_bytes += sum(
            len(each.new_image) + len(each.old_image) + _RECORD_OVERHEAD_BYTES for each in records
        )
        if sum(each.held_bytes for each in self._gaps.values()) > MAX_HELD_BYTES:
            gap.until = max(gap.until, *(record.number for record in gap.held))
            gap.held, gap.held_bytes = [], 0

    async def fill(self, healthy: Healthy) -> None:
        while True:
            self._opened.clear()
            while self._gaps:
                for source in list(self._gaps):  # a page each, in turn
                    await self._advance(source, self._gaps[source])
                    healthy()
            healthy()
            await self._opened.wait()

    async def _advance(self, source: Source, gap: _Gap) -> None:
        checkpoint = await self._checkpoint(source)
        if checkpoint is None:
            del self._gaps[source]
        elif checkpoint < gap.until:
            await self._fetch_page(source, gap, checkpoint)
        elif gap.held:
            held, gap.held, gap.held_bytes = gap.held, [], 0
            if beyond := (await self._applier.apply({source: held}, "kafka")).get(source):
                gap.until = max(gap.until, beyond[0].number - 1)
                came_meanwhile, gap.held, gap.held_bytes = gap.held, [], 0
                self.hold(source, beyond + came_meanwhile)
        else:
            del self._gaps[source]

    async def _fetch_page(self, source: Source, gap: _Gap, checkpoint: int) -> None:
        request = RangeRequest(Cursor(source.replica, source.shard, checkpoint), gap.until)
        records = await self._peer.call("range", request, list[Record])
        if not records or await self._applier.apply({source: records}, "feed"):
            # Dropping the held records loses nothing: the audit finds any that were real.
            _logger.warning(
                "%s has no write %d in shard %d, though its topic implies one",
                *(source.replica, checkpoint + 1, source.shard),
            )
            del self._gaps[source]

    async def _checkpoint(self, source: Source) -> int | None:
        if table := self._applier.table_for(source):
            (status,) = await replica_statuses(self._store.database, table.replica)
            if status.shards:
                return status.shards[source.shard].checkpoints.get(source.replica, 0)
        return None
