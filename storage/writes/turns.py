"""Batches that share a shard decide in turn, and save in turn. One decides while another saves."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..rules.tables import ShardId


class Turn:
    def __init__(self, shards: Sequence[ShardId], under_way: list["Turn"]) -> None:
        self.shards = set(shards)
        self.decided = asyncio.Event()
        self.ended = asyncio.Event()
        self._earlier = [each for each in under_way if not each.shards.isdisjoint(shards)]

    async def to_decide(self) -> None:
        for each in self._earlier:
            await each.decided.wait()

    async def to_use_database(self) -> None:
        while self._earlier:
            await self._earlier.pop().ended.wait()


class Turns:
    def __init__(self) -> None:
        self._under_way: list[Turn] = []

    @contextmanager
    def on(self, shards: Sequence[ShardId]) -> Iterator[Turn]:
        self._under_way.append(turn := Turn(shards, self._under_way))
        try:
            yield turn
        finally:
            self._under_way.remove(turn)
            turn.decided.set()
            turn.ended.set()
