"""Reports a link that has writes to apply and applies none, though no fault holds them."""

import asyncio
import time

from ..storage.conditions import Conditions
from ..storage.store import Store
from ..storage.workers import Healthy
from .applier import Source
from .gaps import Gaps
from .peers import Peer, PeerError
from .positions import checkpoints, shared_replicas

WORKER_PREFIX = "progress from "


class Watchdog:
    """It goes by the status that the audit last had from the peer."""

    def __init__(
        self, store: Store, peer: Peer, gaps: Gaps, max_stall_s: float, interval_s: float
    ) -> None:
        self._store = store
        self._peer = peer
        self._gaps = gaps
        self._max_stall_s = max_stall_s
        self._interval_s = min(interval_s, max_stall_s / 2)
        self._waiting_since: dict[tuple[Source, int], float] = {}  # by the checkpoint it is at

    async def run(self, healthy: Healthy) -> None:
        while True:
            if stalled := await self._stalled_tables():
                raise PeerError(
                    f"writes to {min(stalled)} are waiting, "
                    f"and none has been applied for over {self._max_stall_s:g} seconds"
                )
            healthy()
            await asyncio.sleep(self._interval_s)

    async def _stalled_tables(self) -> set[str]:
        origin, heard = self._peer.region, self._peer.last_status
        shared = shared_replicas(self._store, origin)
        theirs = {each.replica: each for each in heard.replicas} if heard and shared else {}
        applied = await checkpoints(self._store, shared) if theirs else {}
        conditions, now = self._store.faults.known(), time.monotonic()
        waiting = {
            (source, checkpoint): status.name
            for source, checkpoint in applied.items()
            if (status := theirs.get(source.replica))
            and status.table_id == source.table_id
            and status.shards[source.shard].head > checkpoint
            and not (conditions.is_paused(origin, status.name) or self._gaps.is_copying(source))
        }
        self._waiting_since = {place: self._waiting_since.get(place, now) for place in waiting}
        return {
            table
            for place, table in waiting.items()
            if now - self._waiting_since[place] > self._patience_s(conditions, table)
        }

    def _patience_s(self, conditions: Conditions, table: str) -> float:
        delay = conditions.find("delay", self._peer.region, table)
        delay_s = (delay.delay_s or 0) + (delay.jitter_s or 0) if delay else 0
        return self._max_stall_s + conditions.lag_s + delay_s
