"""Batches that share a shard decide in turn, and save in turn. One decides while another saves."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..postgres.batcher import WAITED_TOO_LONG, OverloadedError
from ..rules.tables import ShardId


class Turn:
    def __init__(self, shards: Sequence[ShardId], under_way: list["Turn"], deadline: float) -> None:
        self.shards = set(shards)
        self.decided = asyncio.Event()
        self.ended = asyncio.Event()
        self._earlier = [each for each in under_way if not each.shards.isdisjoint(shards)]
        self._deadline = deadline

    async def to_decide(self) -> None:
        for each in self._earlier:
            await self._wait(each.decided)

    async def to_use_database(self) -> None:
        while self._earlier:
            await self._wait(self._earlier.pop().ended)

    async def _wait(self, event: asyncio.Event) -> None:
        if event.is_set():
            return
        try:
            async with asyncio.timeout_at(self._deadline):
                await event.wait()
        except TimeoutError:
            raise OverloadedError(WAITED_TOO_LONG) from None


class Turns:
    def __init__(self) -> None:
        self._under_way: list[Turn] = []

    @contextmanager
    def on(self, shards: Sequence[ShardId], deadline: float) -> Iterator[Turn]:
        self._under_way.append(turn := Turn(shards, self._under_way, deadline))
        try:
            yield turn
        finally:
            self._under_way.remove(turn)
            turn.decided.set()
            turn.ended.set()
