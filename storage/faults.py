"""Faults on the links into this region, and on its clock. They are stored, to outlast a restart."""

from typing import Literal

from .database import Database, Session
from .signals import Signals
from .sql import statements

Kind = Literal["pause", "delay", "duplicate", "drop", "skew"]
"""A delay or a skew has seconds as its amount, and the next two a share of the records.

A skew has this region as its origin. It moves the timestamps of writes, and no other time.
"""

_SQL = statements("status")


async def paused_origins(session: Session) -> frozenset[str]:
    return frozenset(row[0] for row in await session.fetch(_SQL["paused_origins"]))


class Faults:
    def __init__(self, database: Database, signals: Signals) -> None:
        self._database = database
        self._signals = signals

    async def paused_origins(self) -> frozenset[str]:
        return await paused_origins(self._database)

    async def on_link(self, origin: str) -> dict[Kind, float]:
        return dict(await self._database.fetch(_SQL["faults_on_link"], origin))

    async def add(self, origin: str, kind: Kind, amount: float = 0) -> None:
        await self._database.fetch(_SQL["add_fault"], origin, kind, amount)
        self._signals.send("faults")

    async def heal(self, origin: str | None) -> None:
        """Clears the faults on one link, or all."""
        await self._database.fetch(_SQL["heal"], origin)
        self._signals.send("faults")

    async def wait_until_open(self, origin: str) -> None:
        with self._signals.watch("faults") as watch:
            while origin in await self.paused_origins():
                await watch.wait()
