"""Connections to the region's PostgreSQL database."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeAlias

import asyncpg
import msgspec

from .pool import Connection as Connection
from .pool import DatabaseUnavailableError as DatabaseUnavailableError
from .pool import Pool

Session: TypeAlias = "Connection | Database"
"""Anything to `fetch` through."""

CONNECT_TIMEOUT_S = 5
STATEMENT_TIMEOUT_S = 60
LOCK_RETRY_S = 0.25
MAX_SILENCE_S = 10

_SETTINGS = {
    "application_name": "globaltables",
    "search_path": "globaltables",
    # A prepared plan made while a table was empty would otherwise scan it once it is full.
    "enable_seqscan": "off",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
    # A frozen process or a vanished host must not keep its locks from the region's others.
    "idle_in_transaction_session_timeout": "30s",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    # The committer reads after it has waited for a lock, and must see what was committed meanwhile.
    "default_transaction_isolation": "read committed",
}
_CONNECTION_ERRORS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
)


def without_password(dsn: str) -> str:
    return re.sub(r"(?<=password=)[^&\s]+", "***", re.sub(r"(//[^:/@]*):.*@", r"\1:***@", dsn))


class Database:
    def __init__(self, dsn: str) -> None:
        self.label = without_password(dsn)
        dsn, timeout_s = _split_off_timeout(dsn)
        self._options: dict[str, Any] = {
            "dsn": dsn,
            "timeout": timeout_s or CONNECT_TIMEOUT_S,
            "command_timeout": STATEMENT_TIMEOUT_S,
            "server_settings": _SETTINGS,
        }
        self._pool = Pool(self._connect)

    async def __aenter__(self) -> "Database":
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool.close()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        connection, failure = await self._pool.take(), None
        try:
            yield connection
        except BaseException as error:
            failure = error
            if isinstance(error, _CONNECTION_ERRORS):
                raise self._unavailable(error) from error
            raise
        finally:
            self._pool.give_back(connection, failure)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except _CONNECTION_ERRORS as error:
            raise self._unavailable(error) from error

    @asynccontextmanager
    async def own_connection(self) -> AsyncIterator[Connection]:
        """For work that holds a connection for long, or changes its session."""
        connection = await self._connect()
        try:
            yield connection
        except _CONNECTION_ERRORS as error:
            if connection.is_closed():  # otherwise it is the caller's own failure
                raise self._unavailable(error) from error
            raise
        finally:
            connection.terminate()

    async def fetch(self, statement: str, *arguments: Any) -> list[Any]:
        async with self.connection() as connection:
            return await connection.fetch(statement, *arguments)

    async def run_alone(self, role: str, work: Callable[[], Awaitable[None]]) -> None:
        """Waits until no other process has `role`, then runs `work` for as long as we have it."""

        async def work_and_show_life(connection: Connection) -> None:
            working = asyncio.ensure_future(work())
            try:
                while not (await asyncio.wait([working], timeout=MAX_SILENCE_S / 5))[0]:
                    await connection.execute("SELECT 1")
                working.result()
            finally:
                working.cancel()
                await asyncio.gather(working, return_exceptions=True)

        await self.run_alone_connected(role, work_and_show_life, MAX_SILENCE_S)

    async def run_alone_connected(
        self, role: str, work: Callable[[Connection], Awaitable[None]], max_silence_s: float
    ) -> None:
        """The role is a lock held by the connection that `work` is given.

        So whatever `work` does through that connection, it does as the only holder. If it leaves
        the connection unused for too long, as when its process is frozen, the role passes on.
        """
        async with self.own_connection() as connection:
            take = "SELECT pg_try_advisory_lock(hashtext('globaltables.' || $1))"
            # A process killed while it blocked on the lock would leave its session in the queue.
            while not await connection.fetchval(take, role):  # noqa: ASYNC110
                await asyncio.sleep(LOCK_RETRY_S)
            await connection.execute(f"SET idle_session_timeout = {round(max_silence_s * 1000)}")
            await self.while_connected(connection, work(connection))

    async def while_connected(self, connection: Connection, work: Awaitable[None]) -> None:
        """Runs `work`, and cuts it short if the connection is lost."""
        try:
            async with asyncio.timeout(None) as deadline:

                def cut_short(_: object) -> None:
                    if running:
                        deadline.reschedule(0)

                running = True
                connection.add_termination_listener(cut_short)
                try:
                    await work
                finally:
                    running = False
        except TimeoutError:
            if connection.is_closed():
                raise self._unavailable("the connection was lost") from None
            raise

    async def _connect(self) -> Connection:
        try:
            connection = await asyncpg.connect(**self._options)
            await _use_msgspec_for_json(connection)
        except (*_CONNECTION_ERRORS, asyncpg.PostgresError, ValueError, OverflowError) as error:
            raise self._unavailable(error) from error
        return connection

    def _unavailable(self, cause: object) -> DatabaseUnavailableError:
        if isinstance(cause, DatabaseUnavailableError):
            return cause
        reason = str(cause).partition("\n")[0] or "it did not answer in time"
        return DatabaseUnavailableError(f"cannot use PostgreSQL at {self.label}: {reason}")


def _split_off_timeout(dsn: str) -> tuple[str, int]:
    """asyncpg would pass libpq's `connect_timeout` on to the server, which refuses it."""
    match = re.search(r"(?<=[?&])connect_timeout=([0-9]{1,6})(&|$)", dsn)
    return (dsn.replace(match[0], "").rstrip("?&"), int(match[1])) if match else (dsn, 0)


async def _use_msgspec_for_json(connection: Connection) -> None:
    try:
        await connection.set_type_codec(
            "json",
            schema="pg_catalog",
            format="binary",
            encoder=msgspec.json.encode,
            decoder=msgspec.json.decode,
        )
    except BaseException:
        connection.terminate()
        raise
