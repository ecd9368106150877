"""Where a peer's records arrive, whichever transport carries them."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from ..storage.batch import Way
from ..storage.faults import Kind
from ..storage.store import Store, system_clock_us
from ..storage.workers import Healthy
from ..streams.records import Record
from .applier import Applier, group_by_source
from .gaps import Gaps
from .peers import Peer, PeerError


class Inbox:
    def __init__(self, store: Store, peer: Peer, way: Way) -> None:
        self._store = store
        self._origin = peer.region
        self._way: Way = way
        self._applier = Applier(store, peer.region)
        self.gaps = Gaps(store, peer, self._applier, way)
        self.faults: dict[Kind, float] = {}
        self._consuming: asyncio.Timeout | None = None

    async def take(self, records: list[Record]) -> None:
        """Applies what it can. Records beyond a gap wait for it to be filled."""
        if self.faults and records:
            records = await self._with_faults(records)
        runs = group_by_source(records)
        for source in [source for source in runs if source in self.gaps]:
            self.gaps.hold(source, runs.pop(source))
        for source, rest in (await self._applier.apply(runs, self._way)).items():
            self.gaps.hold(source, rest)

    async def follow_faults(self, healthy: Healthy) -> None:
        with self._store.signals.watch("faults") as watch:
            while True:
                self.faults = await self._store.faults.on_link(self._origin)
                healthy()
                await watch.wait()

    async def consume(
        self, consumer: Callable[[Healthy], Awaitable[None]], healthy: Healthy
    ) -> None:
        """Runs the transport's consumer, until it fails or `interrupt` is called."""
        try:
            async with asyncio.timeout(None) as self._consuming:
                await consumer(healthy)
        except TimeoutError:
            if self._consuming and self._consuming.expired():
                raise PeerError("it had stopped advancing, and is started again") from None
            raise
        finally:
            self._consuming = None

    def interrupt(self) -> None:
        if self._consuming and not self._consuming.expired():
            self._consuming.reschedule(0)

    async def _with_faults(self, records: list[Record]) -> list[Record]:
        if delay_s := self.faults.get("delay"):
            age_s = (system_clock_us() - max(each.committed_at_us for each in records)) / 1e6
            await asyncio.sleep(min(delay_s, delay_s - age_s))
        delivered: list[Record] = []
        for record in records:
            if random.random() >= self.faults.get("drop", 0):
                delivered += [record] * (1 + (random.random() < self.faults.get("duplicate", 0)))
        return delivered
