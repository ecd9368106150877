"""A consistent copy of one shard, with versions and tombstones, for a replica that joins."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from .batch import StaleCatalogError
from .database import Connection, Database
from .sql import statements
from .tables import Table
from .versions import Positions, StoredItem, Write

MAX_PAGE_ITEMS = 500
MAX_PAGE_BYTES = 2 * 1024 * 1024
MAX_WAIT_FOR_READER_S = 300

_SQL = statements("reads")


class Snapshot(NamedTuple):
    positions: Positions
    floor_us: int
    pages: AsyncIterator[list[StoredItem]]


@asynccontextmanager
async def open_snapshot(database: Database, table: Table, shard: int) -> AsyncIterator[Snapshot]:
    async with database.own_connection() as connection:
        await connection.execute(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
            f"SET idle_in_transaction_session_timeout = '{MAX_WAIT_FOR_READER_S}s'"
        )
        row = await connection.fetchrow(_SQL["snapshot_shard"], table.local_id, shard)
        if row is None:
            raise StaleCatalogError(table.name)
        positions = {**row["checkpoints"], table.replica: row["head"]}
        yield Snapshot(positions, row["floor_us"], _pages(connection, table, shard))


async def _pages(
    connection: Connection, table: Table, shard: int
) -> AsyncIterator[list[StoredItem]]:
    after = (b"", b"")
    while rows := await connection.fetch(
        _SQL["snapshot_items"], table.local_id, shard, *after, MAX_PAGE_ITEMS, MAX_PAGE_BYTES
    ):
        yield [StoredItem(Write(*row[2:-1]), row[-1]) for row in rows]
        after = rows[-1][:2]
