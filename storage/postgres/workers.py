"""Background work that outlives failures, and says why while it cannot go on."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from ..sql import statements
from .database import Database, DatabaseUnavailableError
from .safe_messages import describe_failure
from .signals import Signals

Healthy = Callable[[], None]
"""A worker calls this whenever it has reached all that it depends on."""

FIRST_RETRY_S = 0.05
MAX_RETRY_S = 1.0
RENEW_REPORT_S = 3.0

_SQL = statements("status")
_logger = logging.getLogger(__name__)


async def keep_running(
    database: Database, name: str, work: Callable[[Healthy], Awaitable[None]]
) -> None:
    """Runs `work` until it returns. After a failure it starts again, from what is stored."""
    problem = _Problem(database, name)
    async with asyncio.TaskGroup() as tasks:
        recording = tasks.create_task(problem.keep_recorded())
        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(Exception),
            wait=wait_random_exponential(FIRST_RETRY_S, MAX_RETRY_S),
        ):
            with attempt:
                try:
                    await work(problem.clear)
                except Exception as error:
                    problem.report(error)
                    raise
        recording.cancel()
    problem.clear()
    if problem.may_be_stored:
        with suppress(DatabaseUnavailableError):
            await problem.record()


class Job(NamedTuple):
    name: str
    work: Callable[[Healthy], Awaitable[None]]


async def keep_each_running(
    database: Database,
    signals: Signals,
    find_jobs: Callable[[], Awaitable[dict[object, Job]]],
    healthy: Healthy,
    rest_s: float = 0,
) -> None:
    """Looks for jobs when the catalog changes, and then rests.

    Each job has a task, so none holds up another.
    """
    running: set[object] = set()

    async def run(key: object, job: Job) -> None:
        await keep_running(database, *job)
        running.discard(key)
        watch.wake(None)  # it may be needed again already

    async def look(found: Healthy) -> None:
        while True:
            for key, job in (await find_jobs()).items():
                if key not in running:
                    running.add(key)
                    tasks.create_task(run(key, job))
            found()
            if rest_s:
                await asyncio.sleep(rest_s)
            await watch.wait()

    with signals.watch("catalog") as watch:
        async with asyncio.TaskGroup() as tasks:
            healthy()
            await keep_running(database, "catalog", look)


class _Problem:
    """Logs each problem once, and keeps it in the database for `status` while it lasts."""

    def __init__(self, database: Database, worker: str) -> None:
        self._database = database
        self.may_be_stored = True  # an earlier process may have left one behind
        self._worker = worker
        self._message: str | None = None
        self._changed = asyncio.Event()
        self._changed.set()

    def report(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        expected = isinstance(error, ConnectionError)
        message = str(error) if expected else describe_failure(error)
        if message != self._message:
            self._message = message
            self._changed.set()
            _logger.warning("%s: %s", self._worker, message, exc_info=None if expected else error)

    def clear(self) -> None:
        if self._message is not None:
            self._message = None
            self._changed.set()
            _logger.info("%s: recovered", self._worker)

    async def record(self) -> None:
        if self._message is None:
            await self._database.fetch(_SQL["clear_problem"], self._worker)
            self.may_be_stored = False
        else:
            self.may_be_stored = True
            printable = self._message.replace("\0", "")
            await self._database.fetch(_SQL["report_problem"], self._worker, printable)

    async def keep_recorded(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(RENEW_REPORT_S if self._message else None):
                    await self._changed.wait()
            self._changed.clear()
            try:
                await self.record()
            except DatabaseUnavailableError:
                self._changed.set()
                await asyncio.sleep(MAX_RETRY_S)
