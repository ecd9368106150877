"""Copies a table to a replica that joins, one consistent snapshot for each shard."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

import msgspec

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
                await _commit(store, table, _merging(page, shard, source))
                if not page.items:
                    break
            else:
                raise PeerUnavailableError(f"the snapshot from {peer.region} was cut short")


def _merging(page: SnapshotPage, shard: int, source: str) -> Callable[[Table], Mutation[None]]:
    def mutation(table: Table) -> Mutation[None]:
        if not page.items:
            return FinishSnapshot(table, shard, source, page.positions, page.floor_us)
        items = [(item_id_of(table, bytes(item.key)), item.stored()) for item in page.items]
        return MergeSnapshotPage(table, shard, source, items, page.positions)

    return mutation


async def _commit(store: Store, table: Table, mutation: Callable[[Table], Mutation[None]]) -> None:
    await store.catalog.retrying(
        lambda: store.committer.commit(mutation(store.catalog.latest(table)))
    )
