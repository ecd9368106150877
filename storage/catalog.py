"""The region's tables, and this process's cache of them.

The cache may be stale. Every read and write checks the table's revision on its shard's row, so a
stale entry costs a retry and never a wrong answer.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ..dynamodb.errors import ResourceInUseError, ResourceNotFoundError, ValidationError
from ..dynamodb.tables import TableDefinition
from .batch import StaleCatalogError
from .database import Database
from .signals import Signals
from .sql import statements
from .tables import SHARD_COUNT, Members, State, Table, merge_members

Result = TypeVar("Result")

MAX_ATTEMPTS_WHILE_CHANGING = 16

_SQL = statements("catalog")


class Catalog:
    def __init__(self, database: Database, signals: Signals, clock_us: Callable[[], int]) -> None:
        self._database = database
        self._signals = signals
        self._clock_us = clock_us
        self._revision = 0
        self._by_local_id: dict[int, Table] = {}
        self._by_replica: dict[str, Table] = {}
        self._by_name: dict[str, Table] = {}
        self._by_table_id: dict[str, Table] = {}

    def tables(self) -> Iterable[Table]:
        return self._by_name.values()

    def named(self, name: str) -> Table | None:
        return self._by_name.get(name)

    def with_table_id(self, table_id: str) -> Table | None:
        return self._by_table_id.get(table_id)

    def with_replica(self, replica: str) -> Table | None:
        """Finds dropped tables too."""
        return self._by_replica.get(replica)

    def latest(self, table: Table) -> Table:
        return self._by_local_id[table.local_id]

    async def with_local_id(self, local_id: int) -> Table:
        """Finds dropped tables too."""
        if local_id not in self._by_local_id:
            await self.refresh()
        return self._by_local_id[local_id]

    def serving(self, name: str) -> Table:
        """The table, if it takes item requests."""
        table = self._by_name.get(name)
        if table is None or table.state is not State.ACTIVE:
            raise ResourceNotFoundError("Requested resource not found")
        return table

    async def refresh(self) -> None:
        for row in await self._database.fetch(_SQL["changed_since"], self._revision):
            if row["revision"] > self._revision:  # another refresh may have overtaken this one
                self._remember(_table(row))

    async def retrying(self, action: Callable[[], Awaitable[Result]]) -> Result:
        """Runs an action that looks tables up, and again if a stale cache may be why it failed."""
        for _ in range(MAX_ATTEMPTS_WHILE_CHANGING - 1):
            revision = self._revision
            try:
                return await action()
            except (StaleCatalogError, ResourceNotFoundError, ValidationError):
                await self.refresh()
                if self._revision == revision:
                    raise
        return await action()

    async def create(
        self, name: str, table_id: str, replica: str, definition: TableDefinition, members: Members
    ) -> Table:
        async with self._database.connection() as connection, connection.transaction():
            revision = await connection.fetchval(_SQL["next_revision"])
            row = await connection.fetchrow(
                _SQL["create"],
                *(table_id, name, replica, definition, members),
                *(self._clock_us(), revision, SHARD_COUNT),
            )
            if row is None:
                raise ResourceInUseError(f"Table already exists: {name}")
        await self._announce()
        return _table(row)

    async def change(self, table: Table, edit: Callable[[Table], Table]) -> Table:
        """Applies `edit` to the table as it is now. No write is in flight on it meanwhile."""
        async with self._database.connection() as connection, connection.transaction():
            revision = await connection.fetchval(_SQL["next_revision"])
            current = _table(await connection.fetchrow(_SQL["by_local_id"], table.local_id))
            edited = edit(current)
            if edited != current:
                edited = replace(edited, revision=revision)
                await connection.execute(_SQL["lock_shards"], table.local_id)
                await connection.execute(
                    _SQL["update"],
                    *(table.local_id, edited.definition, edited.members),
                    *(edited.state is State.LEFT, revision),
                )
        await self._announce()
        return edited

    async def learn_members(self, table: Table, members: Members) -> Table:
        if with_members(table, members) == table:
            return table
        return await self.change(table, lambda current: with_members(current, members))

    async def not_agreed(self) -> list[Table]:
        """The tables whose members may not yet be known to all of them."""
        rows = await self._database.fetch(_SQL["not_agreed"])
        await self.refresh()
        return [self._by_local_id[row[0]] for row in rows]

    async def mark_agreed(self, table: Table) -> bool:
        """False if the table has changed since."""
        return bool(await self._database.fetch(_SQL["mark_agreed"], table.local_id, table.revision))

    async def totals(self, table: Table) -> tuple[int, int]:
        """The number of items and their size."""
        ((item_count, size_bytes),) = await self._database.fetch(_SQL["totals"], table.local_id)
        return item_count, size_bytes

    async def _announce(self) -> None:
        await self.refresh()
        self._signals.send("catalog")

    def _remember(self, table: Table) -> None:
        self._revision = table.revision
        self._by_local_id[table.local_id] = self._by_replica[table.replica] = table
        if table.state is not State.LEFT:
            self._by_name[table.name] = self._by_table_id[table.table_id] = table
        elif (cached := self._by_name.get(table.name)) and cached.local_id == table.local_id:
            del self._by_name[table.name], self._by_table_id[table.table_id]


def with_members(table: Table, members: Members) -> Table:
    """The table once it knows what `members` says. As on AWS, replicas bring a stream with them."""
    if table.state is State.LEFT:
        return table
    table = replace(table, members=merge_members(table.members, members))
    if table.peers and table.definition.stream_view is None:
        return replace(table, definition=with_stream(table.definition))
    return table


def with_stream(definition: TableDefinition) -> TableDefinition:
    return replace(definition, stream_view=definition.stream_view or "NEW_AND_OLD_IMAGES")


def _table(row: Any) -> Table:
    return msgspec.convert(dict(row), Table)
