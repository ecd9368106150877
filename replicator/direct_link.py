"""The direct transport: follows a peer's HTTP feed, with no broker in between."""

import asyncio
from contextlib import aclosing

from ..storage.signals import Watch
from ..storage.store import Store
from ..storage.workers import Healthy
from ..streams.feed import Cursor
from ..streams.records import Record
from .applier import Applier, group_by_source
from .messages import FollowRequest
from .peers import Peer, PeerUnavailableError
from .positions import checkpoints, shared_replicas


class DirectLink:
    def __init__(self, store: Store, peer: Peer) -> None:
        self._store = store
        self._peer = peer
        self._applier = Applier(store, peer.region)
        self._applying = asyncio.Lock()

    async def run(self, healthy: Healthy) -> None:
        """One request covers all shared tables, so it is made again when they change."""
        with self._store.signals.watch("catalog") as watch:
            await self._store.catalog.refresh()
            while True:
                shared = shared_replicas(self._store, self._peer.region)
                async with asyncio.TaskGroup() as tasks:
                    following = tasks.create_task(self._follow(shared, healthy))
                    await self._wait_for_change(shared, watch)
                    async with self._applying:  # or the page in hand would be fetched twice
                        following.cancel()

    async def _wait_for_change(self, shared: dict[str, str], watch: Watch) -> None:
        while shared_replicas(self._store, self._peer.region) == shared:
            await watch.wait()
            await self._store.catalog.refresh()

    async def _follow(self, shared: dict[str, str], healthy: Healthy) -> None:
        if not shared:
            return healthy()
        applied = await checkpoints(self._store, shared)
        cursors = [Cursor(source.replica, source.shard, after) for source, after in applied.items()]
        feed = self._peer.stream("follow", FollowRequest(cursors), list[Record])
        async with aclosing(feed) as pages:
            async for records in pages:
                healthy()
                async with self._applying:
                    if await self._applier.apply(group_by_source(records), "feed"):
                        raise PeerUnavailableError(f"the feed of {self._peer.region} has a gap")
        raise PeerUnavailableError(f"{self._peer.region} closed its feed")
