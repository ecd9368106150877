"""Query and Scan."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Raw

from ...dynamodb.capacity import Meter, read_rate
from ...dynamodb.errors import ValidationError
from ...dynamodb.expressions.conditions import holds
from ...dynamodb.paging import plan_query, plan_scan
from ...dynamodb.reads import PagedRead
from ...dynamodb.shapes import Request, bare_violation, raise_violations
from ...dynamodb.tables import TableDefinition
from ...dynamodb.values import Item, decode_item
from ...storage.reads import Page, Row
from .call import Call, Response


class Found(NamedTuple):
    items: list[Item | Raw]
    scanned_count: int
    last_key: Item | None


def check_query_limit(request: Request) -> None:
    if type(limit := request.get("Limit")) is int and limit < 1:
        raise_violations([bare_violation("Limit", "have value greater than or equal to 1")])


async def query(call: Call) -> Response:
    return await _respond(call, plan_query(call.request))


async def scan(call: Call) -> Response:
    return await _respond(call, plan_scan(call.request))


async def read_page(
    call: Call, table_name: str, plan: Callable[[TableDefinition], PagedRead], meter: Meter
) -> Found:
    async def attempt() -> tuple[PagedRead, Page]:
        table = call.serving(table_name)
        read = plan(table.definition)
        if (index := read.source.index) and not table.index_states[index.name].is_built:
            raise ValidationError(
                f"Cannot read from backfilling global secondary index: {index.name}"
            )
        return read, await call.reader(call.request).page(table, read)

    read, (rows, is_full) = await call.store.catalog.retrying(attempt)
    if meter.is_on:
        rate = read_rate(call.request)
        meter.read(table_name, sum(row.entry_size for row in rows), rate, read.source.index)
        for row in rows if read.needs_whole_items else ():
            meter.read(table_name, row.size, rate)
    last_key = read.source.last_key(decode_item(rows[-1].image)) if is_full else None
    return Found(_kept(read, rows), len(rows), last_key)


def _kept(read: PagedRead, rows: list[Row]) -> list[Item | Raw]:
    if read.condition is None and read.projection is None:
        return [Raw(row.image) for row in rows]
    kept: list[Item | Raw] = []
    for row in rows:
        item = decode_item(row.image)
        if read.condition is None or holds(read.condition, item):
            kept.append(read.projection(item) if read.projection else Raw(row.image))
    return kept


async def _respond(call: Call, plan: Callable[[TableDefinition], PagedRead]) -> Response:
    meter = Meter(call.request)
    items, scanned_count, last_key = await read_page(call, call.table_name, plan, meter)
    response: Response = {"Count": len(items), "ScannedCount": scanned_count}
    if call.request.get("Select") != "COUNT":
        response["Items"] = items
    if last_key:
        response["LastEvaluatedKey"] = last_key
    return response | meter.for_one_table()
