"""Faults on the links into this region. They are stored, so they outlast a restart."""

from .database import Database, Session
from .signals import Signals
from .sql import statements

_SQL = statements("status")


async def paused_origins(session: Session) -> frozenset[str]:
    return frozenset(row[0] for row in await session.fetch(_SQL["paused_origins"]))


class Faults:
    def __init__(self, database: Database, signals: Signals) -> None:
        self._database = database
        self._signals = signals

    async def paused_origins(self) -> frozenset[str]:
        return await paused_origins(self._database)

    async def pause(self, origin: str) -> None:
        await self._database.fetch(_SQL["pause"], origin)

    async def heal(self, origin: str | None) -> None:
        """Clears the faults on one link, or on all."""
        await self._database.fetch(_SQL["heal"], origin)
        self._signals.send("faults")

    async def wait_until_open(self, origin: str) -> None:
        with self._signals.watch("faults") as watch:
            while origin in await self.paused_origins():
                await watch.wait()
