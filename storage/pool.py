"""Lends connections. asyncpg's own pool starts a task for each loan, which a read cannot afford."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

import asyncpg

Connection: TypeAlias = "asyncpg.Connection[Any]"

MAX_CONNECTIONS = 8
MAX_WAIT_S = 10


class DatabaseUnavailableError(ConnectionError):
    """The connection failed. A transaction that was committing may have succeeded."""


class OverloadedError(DatabaseUnavailableError):
    """Too much is waiting for the database. Nothing was done."""


class Pool:
    def __init__(self, connect: Callable[[], Awaitable[Connection]]) -> None:
        self._connect = connect
        self._idle: list[Connection] = []
        self._turns = asyncio.Semaphore(MAX_CONNECTIONS)
        self._is_closed = False

    async def take(self) -> Connection:
        await (self._wait_for_turn() if self._turns.locked() else self._turns.acquire())
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        try:
            return await self._connect()
        except BaseException:
            self._turns.release()
            raise

    def give_back(self, connection: Connection, failure: BaseException | None) -> None:
        """After an interruption the server may still be at work on it, so it is not lent again."""
        self._turns.release()
        was_interrupted = isinstance(failure, asyncio.CancelledError | OSError)
        if self._is_closed or was_interrupted or connection.is_in_transaction():
            connection.terminate()
        else:
            self._idle.append(connection)

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().terminate()

    async def _wait_for_turn(self) -> None:
        try:
            async with asyncio.timeout(MAX_WAIT_S):
                await self._turns.acquire()
        except TimeoutError:
            raise OverloadedError("no connection to the database came free in time") from None
