"""How far this region has applied one peer."""

from ..storage.status import replica_statuses
from ..storage.store import Store
from ..storage.tables import region_of
from .applier import Source


def shared_replicas(store: Store, origin: str) -> dict[str, str]:
    """The origin's replicas whose writes this region takes, each with ours of the same table."""
    return {
        replica: table.replica
        for table in store.catalog.tables()
        if table.takes_changes
        for replica in table.peers
        if region_of(replica) == origin and table.accepts_from(replica)
    }


async def checkpoints(store: Store, shared: dict[str, str]) -> dict[Source, int]:
    ours = {status.replica: status for status in await replica_statuses(store.database)}
    return {
        Source(status.table_id, replica, number): shard.checkpoints.get(replica, 0)
        for replica, our_replica in shared.items()
        if (status := ours.get(our_replica))
        for number, shard in enumerate(status.shards)
    }
