"""Lets requests queue while one round trip to PostgreSQL is in flight, and sends them together."""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

from .pool import DatabaseUnavailableError
from .pool import OverloadedError as OverloadedError

MAX_BATCH_ENTRIES = 256
MIN_HALVED_ENTRIES = 8
MAX_BATCH_BYTES = 512 * 1024
"""Small enough that under load the next requests are parsed while PostgreSQL has these."""
MAX_IMAGE_BYTES = 32 * 1024 * 1024
"""For the images that one round trip moves. A tiny request can name a huge stored item."""
MAX_INDIVISIBLE_BYTES = 256 * 1024 * 1024
"""The same, for a request that cannot be split."""
MAX_QUEUED_ENTRIES = 10_000
MAX_QUEUED_BYTES = 128 * 1024 * 1024
MAX_QUEUED_S = 10
WAITED_TOO_LONG = "it waited too long for the database"

Entry = TypeVar("Entry")


class BatchTooLargeError(Exception):
    """Several items together are over `MAX_IMAGE_BYTES`. Nothing was done; ask for fewer."""


def image_budget(item_count: int) -> int:
    """One item alone is never too large."""
    return MAX_IMAGE_BYTES if item_count > 1 else sys.maxsize


class _Queued(Struct):
    entry: Any
    weight_bytes: int
    deadline: float
    reply: asyncio.Future[Any]


class Batcher(Generic[Entry]):
    """`run` takes entries, and gives for each a result, or the exception that refuses it.

    Only a full batch runs beside another, up to `max_at_once`.
    """

    def __init__(
        self, run: Callable[[list[Entry]], Awaitable[Sequence[Any]]], max_at_once: int = 1
    ) -> None:
        self._run = run
        self._last_count = 0
        self.last_deadline = 0.0  # of the batch last taken, for a `run` that waits before it begins
        self._max_at_once = max_at_once
        self._queue: deque[_Queued] = deque()
        self._queued_bytes = 0
        self._loop = asyncio.get_running_loop()
        self._draining: set[asyncio.Task[Any] | None] = set()
        self._expiring: asyncio.TimerHandle | None = None

    def submit(self, entry: Entry, weight_bytes: int = 0) -> asyncio.Future[Any]:
        if len(self._queue) >= MAX_QUEUED_ENTRIES or self._queued_bytes >= MAX_QUEUED_BYTES:
            raise OverloadedError("too many requests are waiting for the database")
        reply, deadline = self._loop.create_future(), self._loop.time() + MAX_QUEUED_S
        self._queue.append(_Queued(entry, weight_bytes, deadline, reply))
        self._queued_bytes += weight_bytes
        if not self._draining or (len(self._draining) < self._max_at_once and self._has_full_batch):
            self._draining.add(self._loop.create_task(self._drain()))
        if self._expiring is None:
            self._expiring = self._loop.call_at(self._queue[0].deadline, self._expire)
        return reply

    @property
    def _has_full_batch(self) -> bool:
        as_many_as_last = len(self._queue) >= max(MIN_HALVED_ENTRIES, self._last_count)
        return as_many_as_last or self._queued_bytes >= MAX_BATCH_BYTES

    def _expire(self) -> None:
        """A caller is better served by an error that it can retry than by a time-out."""
        while self._queue and self._queue[0].deadline <= self._loop.time():
            queued = self._queue.popleft()
            self._queued_bytes -= queued.weight_bytes
            if not queued.reply.cancelled():
                queued.reply.set_exception(OverloadedError(WAITED_TOO_LONG))
        self._expiring = None
        if self._queue:
            self._expiring = self._loop.call_at(self._queue[0].deadline, self._expire)

    async def _drain(self) -> None:
        try:
            while self._queue and (len(self._draining) == 1 or self._has_full_batch):
                if batch := self._take():
                    await self._answer(batch)
        finally:
            self._draining.discard(asyncio.current_task())

    def _take(self) -> list[_Queued]:
        """Half of those who call, so that the others' calls are parsed while these wait."""
        batch: list[_Queued] = []
        batch_bytes = 0
        half = (len(self._queue) + self._last_count + 1) // 2
        most = min(MAX_BATCH_ENTRIES, max(MIN_HALVED_ENTRIES, half))
        while self._queue and len(batch) < most and batch_bytes < MAX_BATCH_BYTES:
            queued = self._queue.popleft()
            self._queued_bytes -= queued.weight_bytes
            if not queued.reply.cancelled():
                batch.append(queued)
                batch_bytes += queued.weight_bytes
        self._last_count = len(batch)
        return batch

    async def _answer(self, batch: list[_Queued]) -> None:
        self.last_deadline = batch[0].deadline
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
