"""Copies a table to a replica that joins, one consistent snapshot for each shard."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
from msgspec.structs import replace

from ..storage.batcher import BatchTooLargeError
from ..storage.mutations import FinishSnapshot, MergeSnapshotPage, Mutation
from ..storage.snapshots import open_snapshot
from ..storage.store import Store
from ..storage.tables import SHARD_COUNT, Table
from .applier import item_id_of
from .messages import SnapshotItem, SnapshotPage, SnapshotRequest
from .peers import Peer, PeerUnavailableError


async def serve_snapshot(store: Store, table: Table, shard: int) -> AsyncGenerator[bytes]:
    async with open_snapshot(store.database, table, shard) as (positions, floor_us, pages):
        async for items in pages:
            page = SnapshotPage(positions, floor_us, [SnapshotItem.of(item) for item in items])
            yield msgspec.json.encode(page)
        yield msgspec.json.encode(SnapshotPage(positions, floor_us, []))


async def backfill(store: Store, table: Table, peer: Peer, source: str) -> None:
    """Safe to repeat after a failure: what was merged before merges again to the same."""
    for shard in range(SHARD_COUNT):
        request = SnapshotRequest(source, shard, joiner=table.replica)
        async with aclosing(peer.stream("snapshot", request, SnapshotPage)) as pages:
            async for page in pages:
                await _merge(store, table, shard, source, page)
                if not page.items:
                    break
            else:
                raise PeerUnavailableError(f"the snapshot from {peer.region} was cut short")


async def _merge(store: Store, table: Table, shard: int, source: str, page: SnapshotPage) -> None:
    def mutation(table: Table) -> Mutation[None]:
        if not page.items:
            return FinishSnapshot(table, shard, source, page.positions, page.floor_us)
        items = [(item_id_of(table, bytes(item.key)), item.stored()) for item in page.items]
        return MergeSnapshotPage(table, shard, source, items, page.positions)

    try:
        await store.catalog.retrying(
            lambda: store.committer.commit(mutation(store.catalog.latest(table)))
        )
    except BatchTooLargeError:
        middle = len(page.items) // 2
        for half in (page.items[:middle], page.items[middle:]):
            await _merge(store, table, shard, source, replace(page, items=half))
