"""DynamoDB Streams' shards: stretches of the change log that close, have children and expire."""

import asyncio
from typing import NamedTuple

from ..dynamodb.limits import MAX_PAGE_BYTES
from ..dynamodb.tables import StreamView
from ..storage.batch import Event
from ..storage.database import Database
from ..storage.janitor import purge_log
from ..storage.sql import statements
from ..storage.store import Store
from ..storage.workers import Healthy

MAX_TENDING_INTERVAL_S = 60.0

_SQL = statements("streams")
_LOCK_SHARDS = statements("catalog")["lock_shards"]


class Stream(NamedTuple):
    local_id: int
    stream_ms: int
    view: StreamView
    closed_at_ms: int | None


class ShardName(NamedTuple):
    """Within its stream. Names sort by age."""

    opened_at_ms: int
    shard: int


class StreamShard(NamedTuple):
    """Holds the log's entries beyond `after_sequence`, up to and including `end_sequence`."""

    name: ShardName
    parent_ms: int | None
    after_sequence: int
    trimmed_through: int
    end_sequence: int
    is_closed: bool


class StreamRecord(NamedTuple):
    sequence: int
    event: Event
    key: bytes
    size: int
    committed_at_us: int
    expired: bool
    new_image: bytes | None
    old_image: bytes | None


class RecordPage(NamedTuple):
    records: list[StreamRecord]
    view: StreamView
    trimmed_through: int
    next_after: int | None  # none once a closed shard is drained


async def list_streams(
    database: Database, table_name: str | None, beyond: tuple[int, str], limit: int
) -> list[tuple[int, int]]:
    return await database.fetch(_SQL["list"], table_name, *beyond, limit)


async def find_stream(database: Database, table_name: str, stream_ms: int) -> Stream | None:
    rows = await database.fetch(_SQL["find"], table_name, stream_ms)
    return Stream(*rows[0]) if rows else None


async def list_shards(
    database: Database, stream: Stream, after: ShardName, limit: int, parent: ShardName | None
) -> list[StreamShard]:
    rows = await database.fetch(_SQL["shards"], *stream[:2], *after, limit, *parent or (None, None))
    return [StreamShard(ShardName(*row[:2]), *row[2:]) for row in rows]


async def find_shard(database: Database, stream: Stream, name: ShardName) -> StreamShard | None:
    shards = await list_shards(database, stream, name._replace(shard=name.shard - 1), 1, None)
    return shards[0] if shards and shards[0].name == name else None


async def read_records(
    database: Database, local_id: int, stream_ms: int, name: ShardName, after: int, limit: int
) -> RecordPage | None:
    """None if the shard has expired."""
    rows = await database.fetch(
        _SQL["records"], local_id, stream_ms, *name, after, limit, MAX_PAGE_BYTES
    )
    if not rows:
        return None
    view, trimmed_through, end_sequence, is_closed = rows[0][:4]
    records = [StreamRecord(*row[4:12]) for row in rows if row["sequence"] is not None]
    is_full = records and (len(records) == limit or len(records) < rows[0]["found_count"])
    reached = records[-1].sequence if is_full else max(after, end_sequence)
    is_drained = is_closed and reached >= end_sequence
    return RecordPage(records, view, trimmed_through, None if is_drained else reached)


async def last_before(
    database: Database, local_id: int, shard: int, after: int, end: int, time_us: int
) -> int:
    """The last sequence from `after` to `end` that was committed before the time, by bisection."""
    while after < end:
        middle = (after + end + 1) // 2
        rows = await database.fetch(_SQL["committed_at"], local_id, shard, middle)
        if not rows or rows[0][0] < time_us:
            after = middle
        else:
            end = middle - 1
    return after


async def keep_tending(
    store: Store, shard_lifetime_s: float, retention_s: float, healthy: Healthy
) -> None:
    while True:
        await tend(store, shard_lifetime_s, retention_s)
        healthy()
        await asyncio.sleep(min(shard_lifetime_s / 4, retention_s / 4, MAX_TENDING_INTERVAL_S))


async def tend(store: Store, shard_lifetime_s: float, retention_s: float) -> None:
    await _roll_over(store, round(shard_lifetime_s * 1000))
    await _trim(store.database, store.clock_us() - round(retention_s * 1e6))


async def _roll_over(store: Store, lifetime_ms: int) -> None:
    now_ms = store.clock_us() // 1000
    for (local_id,) in await store.database.fetch(_SQL["due_for_rollover"], now_ms - lifetime_ms):
        async with store.database.connection() as connection, connection.transaction():
            await connection.execute(_LOCK_SHARDS, local_id)
            closed_at_ms = max(now_ms, store.clock_us() // 1000)
            await connection.execute(
                _SQL["roll_over"], local_id, closed_at_ms, now_ms - lifetime_ms
            )


async def _trim(database: Database, horizon_us: int) -> None:
    await database.fetch(_SQL["forget_shards"], horizon_us // 1000)
    for local_id, stream_ms, opened_at_ms, shard, after, end in await database.fetch(
        _SQL["due_for_trimming"], horizon_us
    ):
        through = await last_before(database, local_id, shard, after, end, horizon_us)
        await database.fetch(_SQL["trim"], local_id, stream_ms, opened_at_ms, shard, through)
    for local_id, stream_ms, keeps_log in await database.fetch(_SQL["expired"], horizon_us // 1000):
        if keeps_log:
            await purge_log(database, local_id)
        await database.fetch(_SQL["forget"], local_id, stream_ms)
