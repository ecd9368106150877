"""The background work on a region's own data. One of its processes does all of it."""

import asyncio
from functools import partial

from ..replicator.auto_scaler import AutoScaler
from ..replicator.membership import Membership
from ..replicator.peers import Peers
from ..replicator.sweeper import sweep_tables
from ..storage.archive.archivist import Archivist
from ..storage.archive.places import Archive
from ..storage.collection import Retention
from ..storage.index_builder import build_indexes
from ..storage.janitor import keep_clean
from ..storage.status import HOUSEKEEPING_LOCK
from ..storage.store import Store
from ..storage.workers import Healthy, keep_running
from ..streams.shards import keep_tending
from .config import Config


async def keep_house(
    config: Config,
    retention: Retention,
    store: Store,
    peers: Peers,
    archive: Archive,
    healthy: Healthy,
) -> None:
    chores = {
        "janitor": partial(keep_clean, store, retention, config.transport == "kafka"),
        "index builder": partial(build_indexes, store),
        "time to live": partial(sweep_tables, store, Membership(store, peers)),
        "auto scaling": AutoScaler(store, Membership(store, peers)).run,
        "archivist": Archivist(store, archive).run,
        "stream shards": partial(keep_tending, store, config.shard_lifetime_s, retention.log_s),
    }

    async def run_all() -> None:
        healthy()
        async with asyncio.TaskGroup() as tasks:
            for name, chore in chores.items():
                tasks.create_task(keep_running(store.database, name, chore))

    await store.database.run_alone(HOUSEKEEPING_LOCK, run_all)
