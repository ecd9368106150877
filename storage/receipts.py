"""How far each peer has applied this region's writes, as last heard. It outlasts the peer."""

from collections.abc import Iterator
from typing import NamedTuple

from .database import Database
from .sql import statements
from .status import RegionStatus
from .store import Store
from .tables import State, peers_in

_SQL = statements("receipts")


class Receipt(NamedTuple):
    sender: str
    receiver: str
    is_joining: bool
    checkpoints: list[int]  # by shard


def receipts_in(status: RegionStatus) -> Iterator[Receipt]:
    for each in status.replicas:
        for sender in peers_in(each.members, each.replica):
            checkpoints = [shard.checkpoints.get(sender, 0) for shard in each.shards]
            yield Receipt(sender, each.replica, each.state is State.JOINING, checkpoints)


async def save_receipts(store: Store, theirs: RegionStatus) -> None:
    rows = [
        (table.local_id, *rest)
        for sender, *rest in receipts_in(theirs)
        if (table := store.catalog.with_replica(sender)) and not table.state.is_gone
    ]
    await store.database.fetch(_SQL["save_receipts"], sorted(rows))


async def stored_receipts(database: Database) -> list[Receipt]:
    return [Receipt(*row) for row in await database.fetch(_SQL["receipts"])]
