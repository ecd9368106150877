"""The background work on a region's own data. One of its processes does all of it."""

import asyncio
from functools import partial

from ..storage.database import Connection
from ..storage.expiry import keep_sweeping
from ..storage.index_builder import build_indexes
from ..storage.janitor import keep_clean
from ..storage.store import Store
from ..storage.workers import Healthy, keep_running
from ..streams.shards import keep_tending
from .config import Config


async def keep_house(config: Config, store: Store, healthy: Healthy) -> None:
    chores = {
        "cleaner": partial(keep_clean, store, config.transport == "kafka"),
        "index builder": partial(build_indexes, store),
        "time to live": partial(keep_sweeping, store),
        "stream shards": partial(keep_tending, store, config.shard_lifetime_s),
    }

    async def run_all(_: Connection) -> None:
        healthy()
        async with asyncio.TaskGroup() as tasks:
            for name, chore in chores.items():
                tasks.create_task(keep_running(store.database, name, chore))

    await store.database.run_alone("janitor", run_all)
