"""Wake-ups after a commit, within this process and among the region's processes.

A signal only says that it is worth looking. One can be lost, so every watcher also polls.
"""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, get_args

import msgspec

from ..rules.tables import ShardId
from .database import Connection, Database

Topic = Literal["log", "catalog", "faults"]
Shards = set[ShardId] | None
"""The shards that a signal is about. None stands for any of them."""

POLL_INTERVAL_S = 5.0
MAX_SHARDS_IN_SIGNAL = 400  # a notification holds 8,000 bytes

_CHANNEL = "globaltables"
_Message = tuple[str, Topic | Literal["hello", "welcome"], Shards]


class Watch:
    def __init__(self) -> None:
        self._signalled = asyncio.Event()
        self._shards: Shards = set()
        self._poll_at = asyncio.get_running_loop().time() + POLL_INTERVAL_S

    def wake(self, shards: Shards) -> None:
        self._shards = _union(self._shards, shards)
        self._signalled.set()

    async def wait(self, at_most_s: float = POLL_INTERVAL_S) -> Shards:
        """Returns after a signal, at once if one has come since the last call."""
        loop = asyncio.get_running_loop()
        if not self._signalled.is_set() and at_most_s > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(self._poll_at, loop.time() + at_most_s)):
                    await self._signalled.wait()
        self._signalled.clear()
        shards, self._shards = self._shards, set()
        if loop.time() >= self._poll_at:
            self._poll_at = loop.time() + POLL_INTERVAL_S
            return None
        return shards


class Signals:
    def __init__(self, database: Database) -> None:
        self.heard_count = 0  # of other processes' signals, but for those about the log
        self._database = database
        self._process = secrets.token_hex(8)
        self._watches: dict[Topic, set[Watch]] = {topic: set() for topic in get_args(Topic)}
        self._has_siblings = False  # a process that is alone saves itself the notifications
        self._outbox: dict[str, Shards] = {}
        self._outbox_filled = asyncio.Event()

    @contextmanager
    def watch(self, topic: Topic) -> Iterator[Watch]:
        watch = Watch()
        self._watches[topic].add(watch)
        try:
            yield watch
        finally:
            self._watches[topic].discard(watch)

    def send(self, topic: Topic, shards: Shards = None) -> None:
        self._wake(topic, shards)
        self.send_to_others(topic, shards)

    def send_to_others(self, topic: Topic, shards: Shards) -> None:
        if self._has_siblings:
            self._post(topic, shards)

    async def relay(self, healthy: Callable[[], None]) -> None:
        """Carries signals to and from the region's other processes, until the connection fails."""
        async with self._database.own_connection() as connection:
            await connection.add_listener(_CHANNEL, self._receive)
            self._post("hello", None)
            healthy()
            await self._database.while_connected(connection, self._empty_outbox(connection))

    async def _empty_outbox(self, connection: Connection) -> None:
        while True:
            await self._outbox_filled.wait()
            self._outbox_filled.clear()
            outbox, self._outbox = self._outbox, {}
            for kind, shards in outbox.items():
                message = msgspec.json.encode((self._process, kind, shards)).decode()
                await connection.execute("SELECT pg_notify($1, $2)", _CHANNEL, message)

    def _post(self, kind: str, shards: Shards) -> None:
        self._outbox[kind] = _union(self._outbox.get(kind, set()), shards)
        self._outbox_filled.set()

    def _receive(self, _connection: object, _pid: int, _channel: str, payload: object) -> None:
        try:
            sender, kind, shards = msgspec.json.decode(str(payload), type=_Message)
        except msgspec.DecodeError:
            return  # from another release; polling covers for it
        if sender == self._process:
            return
        self.heard_count += kind != "log"
        if kind != "hello" and kind != "welcome":
            self._wake(kind, shards)
            return
        self._has_siblings = True
        if kind == "hello":
            self._post("welcome", None)
        for topic in self._watches:  # whatever it did before now, it did not tell us
            self._wake(topic, None)

    def _wake(self, topic: Topic, shards: Shards) -> None:
        for watch in self._watches[topic]:
            watch.wake(shards)


def _union(collected: Shards, more: Shards) -> Shards:
    if collected is None or more is None or len(collected) + len(more) > MAX_SHARDS_IN_SIGNAL:
        return None
    return collected | more
