"""Reading items: by key, and in pages."""

from collections.abc import Awaitable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from ...dynamodb.actions import Image
from ...dynamodb.indexes import Position
from ...dynamodb.key_ranges import Span
from ...dynamodb.keys import Key
from ...dynamodb.limits import MAX_PAGE_BYTES
from ...dynamodb.reads import PagedRead
from ..postgres.batcher import MAX_INDIVISIBLE_BYTES, Batcher, BatchTooLargeError, image_budget
from ..rules.ids import ItemId, StaleCatalogError
from ..rules.tables import SHARD_COUNT, Table, shard_of
from ..sql import statements

MAX_ROWS_PER_FETCH = 1000

_SQL = statements("reads")


def _page_statement(name: str, order: str) -> str:
    rows = statements("pages")[name].rstrip().removesuffix(";")
    return statements("pages")["page"].replace("{rows}", rows).replace("{order}", order)


_PAGE_SQL = {  # by whether it is of an index, is within one partition, and goes forward
    (of_index, is_query, forward): _page_statement(
        f"{'query' if is_query else 'scan'}_{'index' if of_index else 'table'}",
        "ASC" if forward else "DESC",
    )
    for of_index in (False, True)
    for is_query, forward in ((True, True), (True, False), (False, True))
}


class Row(NamedTuple):
    image: bytes
    size: int
    entry_size: int  # less than `size` if the image holds more than the index projects
    partition_hash: bytes


class Page(NamedTuple):
    rows: list[Row]
    is_full: bool  # by count or by size, so there may be more


class Readable(Protocol):
    async def fetch(self, statement: str, *arguments: Any) -> list[Any]: ...


class Reader:
    """A reader of the past accepts an older revision of the table, or none."""

    def __init__(self, database: Readable, *, is_of_past: bool = False) -> None:
        self._database = database
        self._is_of_past = is_of_past
        self._batcher: Batcher[tuple[int, ItemId]] = Batcher(self._get_many)

    def get(self, table: Table, key: Key) -> Awaitable[Image]:
        return self._batcher.submit((table.revision, ItemId.of(table, key)))

    async def get_together(
        self, wanted: Sequence[tuple[Table, Key]], room_bytes: int
    ) -> list[Image]:
        """From one snapshot: the first of the items, as many as fit."""
        columns = zip(*(ItemId.of(table, key) for table, key in wanted), strict=True)
        rows = await self._database.fetch(
            _SQL["get_together"], *columns, room_bytes, MAX_INDIVISIBLE_BYTES
        )
        found = zip(wanted, rows, strict=False)
        if not all(self._is_current(table.revision, row[0]) for (table, _), row in found):
            raise StaleCatalogError
        return [Image(image, size) for _, image, size in rows]

    async def page(self, table: Table, read: PagedRead) -> Page:
        rows: list[Row] = []
        limit, room_bytes = read.limit or MAX_PAGE_BYTES, MAX_PAGE_BYTES
        for span in read.spans if read.source.index else _within_shards(read.spans):
            while True:
                wanted = min(limit - len(rows), MAX_ROWS_PER_FETCH)
                fetched = await self._fetch(table, read, span, wanted, room_bytes)
                rows += [Row._make(row[1:5]) for row in fetched]
                room_bytes -= sum(row["size"] for row in fetched)
                if len(rows) == limit or room_bytes <= 0:
                    return Page(rows, is_full=True)
                if len(fetched) < wanted:
                    break
                span = span.beyond(
                    Position(*map(fetched[-1].get, Position._fields)), forward=read.forward
                )
        return Page(rows, is_full=False)

    async def _fetch(
        self, table: Table, read: PagedRead, span: Span, count: int, room_bytes: int
    ) -> list[Any]:
        (start, end), index = span, read.source.index
        is_query = span.is_one_partition
        if index:
            shard = 0  # any shard has the table's revision
            index_id = table.index_states[index.name].index_id
            bounds = (index_id, read.needs_whole_items, *start, *(end[1:] if is_query else end[:1]))
        else:
            # Items have no hash of their own, so one only ever marks what follows a sort key.
            shard = shard_of(Key(start.partition_hash, b""))
            last = end.sort_key + end.item_hash if is_query else end.partition_hash
            bounds = (start.partition_hash, start.sort_key + start.item_hash, last)
        statement = _PAGE_SQL[index is not None, is_query, read.forward]
        rows = await self._database.fetch(
            statement, table.local_id, shard, count, room_bytes, *bounds
        )
        if not self._is_current(table.revision, rows[0]["revision"] if rows else None):
            raise StaleCatalogError(table.name)
        return [row for row in rows if row["image"] is not None]

    async def _get_many(self, wanted: list[tuple[int, ItemId]]) -> list[Image | Exception]:
        if len(wanted) == 1:
            rows = await self._database.fetch(_SQL["get_one"], *wanted[0][1])
        else:
            columns = zip(*(item_id for _, item_id in wanted), strict=True)
            rows = await self._database.fetch(_SQL["get"], *columns, image_budget(len(wanted)))
        if not rows[0]["fits"]:
            raise BatchTooLargeError
        return [
            Image(image, size) if self._is_current(expected, revision) else StaleCatalogError()
            for (expected, _), (_, revision, image, size) in zip(wanted, rows, strict=True)
        ]

    def _is_current(self, expected: int, found: int | None) -> bool:
        return (found or 0) <= expected if self._is_of_past else found == expected


def _within_shards(spans: list[Span]) -> Iterator[Span]:
    for start, end in spans:
        for shard in range(1, SHARD_COUNT):
            boundary = Position(bytes([shard * 256 // SHARD_COUNT]))
            if start < boundary < end:
                yield Span(start, boundary)
                start = boundary
        yield Span(start, end)
