"""Reading items: by key, and in pages."""

from collections.abc import Awaitable
from typing import NamedTuple

from ..dynamodb.keys import Key
from ..dynamodb.limits import MAX_PAGE_BYTES
from .batch import ItemId, StaleCatalogError
from .batcher import Batcher, BatchTooLargeError, image_budget
from .catalog import Catalog
from .database import Database
from .sql import statements
from .tables import Table, shard_of

MAX_ROWS_PER_FETCH = 1000

_SQL = statements("reads")


class Page(NamedTuple):
    images: list[bytes]
    last_key: bytes | None  # none once the table is exhausted


class Reader:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database = database
        self._catalog = catalog
        self._batcher: Batcher[tuple[int, ItemId]] = Batcher(self._get_many)

    def get(self, table: Table, key: Key) -> Awaitable[bytes | None]:
        return self._batcher.submit((table.revision, ItemId.of(table, key)))

    async def scan(self, table: Table, after: Key | None, limit: int | None) -> Page:
        page = await self._read_page(table, after, limit or MAX_PAGE_BYTES)
        await self._catalog.refresh()
        if self._catalog.latest(table).revision != table.revision:
            raise StaleCatalogError(table.name)
        return page

    async def _read_page(self, table: Table, after: Key | None, limit: int) -> Page:
        images: list[bytes] = []
        room_bytes = MAX_PAGE_BYTES
        while True:
            wanted = min(limit - len(images), MAX_ROWS_PER_FETCH)
            start = (shard_of(after), *after) if after else (0, b"", b"")
            rows = await self._database.fetch(
                _SQL["scan"], table.local_id, *start, wanted, room_bytes
            )
            images += (row["image"] for row in rows)
            room_bytes -= sum(row["size"] for row in rows)
            if len(images) == limit or room_bytes <= 0:
                return Page(images, rows[-1]["key"])
            if len(rows) < wanted:
                return Page(images, None)
            after = Key(rows[-1]["partition_hash"], rows[-1]["sort_key"])

    async def _get_many(self, wanted: list[tuple[int, ItemId]]) -> list[bytes | Exception | None]:
        columns = zip(*(item_id for _, item_id in wanted), strict=True)
        rows = await self._database.fetch(_SQL["get"], *columns, image_budget(len(wanted)))
        if not rows[0]["fits"]:
            raise BatchTooLargeError
        return [
            image if revision == expected else StaleCatalogError()
            for (expected, _), (_, revision, image) in zip(wanted, rows, strict=True)
        ]
