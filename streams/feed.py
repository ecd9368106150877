"""The region's own writes over HTTP: the direct transport, and the cure for what Kafka lost."""

import time
from collections.abc import AsyncGenerator

from msgspec import Struct
from msgspec.structs import astuple

from ..storage.reads import log
from ..storage.reads.log import Change
from ..storage.rules.times import system_clock_us
from ..storage.store import Store
from .records import Count, Record, ShardNumber
from .tail import LogTail
from .tracing import Channel, PublishSpans

HEARTBEAT_S = 3.0


class Cursor(Struct, frozen=True):
    """A reader has this replica's writes in this shard, up to and including `after`."""

    replica: str
    shard: ShardNumber
    after: Count


async def follow(store: Store, cursors: list[Cursor], reader: str) -> AsyncGenerator[list[Record]]:
    """Pages of records for ever. An empty one shows that the feed is alive."""
    await store.catalog.refresh()
    after = {
        (table.local_id, cursor.shard): cursor.after
        for cursor in cursors
        if (table := store.catalog.with_replica(cursor.replica))
    }
    with store.new_changes.receiving() as receiver:
        tail = LogTail(store.database, receiver, after, all_tables=False)
        heartbeat_at = 0.0
        while True:
            changes = await tail.read(heartbeat_at - time.monotonic())
            if changes or time.monotonic() >= heartbeat_at:
                yield await _page_of(store, changes, reader)
                heartbeat_at = time.monotonic() + HEARTBEAT_S


async def read_range(store: Store, cursor: Cursor, until: int, reader: str) -> list[Record]:
    """One page of the records after the cursor, none beyond the number `until`."""
    await store.catalog.refresh()
    changes: list[Change] = []
    if table := store.catalog.with_replica(cursor.replica):
        after = {(table.local_id, cursor.shard): cursor.after}
        changes, _ = await log.own_changes(store.database, after)
    return await _page_of(store, [each for each in changes if each.write.number <= until], reader)


async def commit_times(store: Store, cursors: list[Cursor]) -> list[int | None]:
    """When the first record after each cursor was committed."""
    await store.catalog.refresh()
    after = [
        (table.local_id if (table := store.catalog.with_replica(replica)) else 0, shard, number)
        for replica, shard, number in map(astuple, cursors)
    ]
    return await log.commit_times(store.database, after) if after else []


async def _page_of(store: Store, changes: list[Change], reader: str) -> list[Record]:
    records: list[Record] = []
    with PublishSpans(Channel.feed_of(store.region), reader) as spans:
        for change in changes:
            record = Record.of(await store.catalog.with_local_id(change.shard[0]), change)
            if change.traceparent:
                record.traceparent = spans.hand_on(record, change.traceparent)
                record.sent_at_us = system_clock_us()
            records.append(record)
    return records
