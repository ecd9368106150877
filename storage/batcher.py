"""Lets requests queue while one round trip to PostgreSQL is in flight, and sends them together."""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from .database import DatabaseUnavailableError

MAX_BATCH_ENTRIES = 256
MAX_BATCH_BYTES = 8 * 1024 * 1024
MAX_IMAGE_BYTES = 32 * 1024 * 1024
"""For the images that one round trip moves. A tiny request can name a huge stored item."""
MAX_INDIVISIBLE_BYTES = 256 * 1024 * 1024
"""The same, for a request that cannot be split."""
MAX_QUEUED_ENTRIES = 10_000
MAX_QUEUED_BYTES = 128 * 1024 * 1024

Entry = TypeVar("Entry")


class OverloadedError(Exception):
    """The queue is full. Nothing was done."""


class BatchTooLargeError(Exception):
    """Several items together are over `MAX_IMAGE_BYTES`. Nothing was done; ask for fewer."""


def image_budget(item_count: int) -> int:
    """One item alone is never too large."""
    return MAX_IMAGE_BYTES if item_count > 1 else sys.maxsize


class _Queued(NamedTuple):
    entry: Any
    weight_bytes: int
    reply: asyncio.Future[Any]


class Batcher(Generic[Entry]):
    """`run` takes entries, and gives for each a result, or the exception that refuses it."""

    def __init__(self, run: Callable[[list[Entry]], Awaitable[Sequence[Any]]]) -> None:
        self._run = run
        self._queue: deque[_Queued] = deque()
        self._queued_bytes = 0
        self._draining: asyncio.Task[None] | None = None

    def submit(self, entry: Entry, weight_bytes: int = 0) -> asyncio.Future[Any]:
        if len(self._queue) >= MAX_QUEUED_ENTRIES or self._queued_bytes >= MAX_QUEUED_BYTES:
            raise OverloadedError("too many requests are waiting for the database")
        reply = asyncio.get_running_loop().create_future()
        self._queue.append(_Queued(entry, weight_bytes, reply))
        self._queued_bytes += weight_bytes
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        return reply

    async def _drain(self) -> None:
        try:
            while self._queue:
                if batch := self._take():
                    await self._answer(batch)
        finally:
            self._draining = None

    def _take(self) -> list[_Queued]:
        batch: list[_Queued] = []
        batch_bytes = 0
        while self._queue and len(batch) < MAX_BATCH_ENTRIES and batch_bytes < MAX_BATCH_BYTES:
            queued = self._queue.popleft()
            self._queued_bytes -= queued.weight_bytes
            if not queued.reply.cancelled():
                batch.append(queued)
                batch_bytes += queued.weight_bytes
        return batch

    async def _answer(self, batch: list[_Queued]) -> None:
        try:
            results = await self._run([queued.entry for queued in batch])
        except DatabaseUnavailableError as error:
            results = [error] * len(batch)  # it may have committed, so it must not run again
        except Exception as error:
            if len(batch) > 1:
                # It rolled back. By halving, the entry at fault comes to fail alone.
                await self._answer(batch[: len(batch) // 2])
                await self._answer(batch[len(batch) // 2 :])
                return
            results = [error]
        for queued, result in zip(batch, results, strict=True):
            if queued.reply.cancelled():
                continue
            if isinstance(result, Exception):
                queued.reply.set_exception(result)
            else:
                queued.reply.set_result(result)
