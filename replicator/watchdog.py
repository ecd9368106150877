"""Reports a link that applies none of its waiting writes, or cannot tell whether any wait."""

import asyncio
import time

from ..storage.conditions import Conditions
from ..storage.store import Store
from ..storage.workers import Healthy
from .applier import Source
from .audit import Audit
from .gaps import Gaps
from .peers import PeerError
from .positions import checkpoints, shared_replicas

WORKER_PREFIX = "progress from "


class Watchdog:
    """It goes by what the audit last heard from the peer. Time under a fault does not count."""

    def __init__(
        self,
        store: Store,
        origin: str,
        audit: Audit,
        gaps: Gaps,
        max_stall_s: float,
        interval_s: float,
    ) -> None:
        self._store = store
        self._origin = origin
        self._audit = audit
        self._gaps = gaps
        self._max_stall_s = max_stall_s
        self._interval_s = min(interval_s, max_stall_s / 2)
        self._waiting_since: dict[tuple[Source, int], float] = {}  # by the checkpoint it is at

    async def run(self, healthy: Healthy) -> None:
        while True:
            if self._is_cut_off():
                raise PeerError(f"it has not answered for over {self._max_stall_s:g} seconds")
            if stalled := await self._stalled_tables():
                raise PeerError(
                    f"writes to {min(stalled)} are waiting, "
                    f"and none has been applied for over {self._max_stall_s:g} seconds"
                )
            healthy()
            await asyncio.sleep(self._interval_s)

    def _is_cut_off(self) -> bool:
        since = self._audit.asking_since
        is_paused = self._store.faults.known().is_paused(self._origin)
        return since is not None and not is_paused and time.monotonic() - since > self._max_stall_s

    async def _stalled_tables(self) -> set[str]:
        origin, shared = self._origin, shared_replicas(self._store, self._origin)
        theirs = self._audit.heard if shared else {}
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
        delay = conditions.find("delay", self._origin, table)
        delay_s = (delay.delay_s or 0) + (delay.jitter_s or 0) if delay else 0
        return self._max_stall_s + conditions.lag_s + delay_s
