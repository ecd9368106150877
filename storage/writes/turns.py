"""Lets batches be under way together, unless they share a shard."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ..rules.tables import ShardId


class Turns:
    def __init__(self) -> None:
        self._under_way: dict[asyncio.Future[None], set[ShardId]] = {}

    @asynccontextmanager
    async def on(self, shards: Sequence[ShardId]) -> AsyncIterator[None]:
        """It waits for those that asked before."""
        earlier = [end for end, its in self._under_way.items() if not its.isdisjoint(shards)]
        end = asyncio.get_running_loop().create_future()
        self._under_way[end] = set(shards)
        try:
            if earlier:
                await asyncio.wait(earlier)
            yield
        finally:
            del self._under_way[end]
            end.set_result(None)
