"""Time to live: deletes expired items through the committer, so that the deletes replicate."""

import asyncio
from contextlib import suppress

from ..dynamodb.keys import hash_partition
from ..dynamodb.limits import MAX_EXPIRY_AGE_S
from ..dynamodb.numbers import parse_number
from .batch import ItemId, StaleCatalogError
from .batcher import BatchTooLargeError
from .entries import EXPIRY_INDEX
from .local_writes import Expire
from .sql import statements
from .store import Store
from .tables import State, Table
from .workers import Healthy

SWEEP_INTERVAL_S = 1.0
MAX_ITEMS_PER_SWEEP = 256
PEER_GRACE_S = 60
"""An item is left this long to the replica that wrote it, or every replica would delete it."""

_SQL = statements("reads")


async def keep_sweeping(store: Store, healthy: Healthy) -> None:
    while True:
        await store.catalog.refresh()
        found = [await sweep(store, table) for table in list(store.catalog.tables())]
        healthy()
        if not any(found):
            await asyncio.sleep(SWEEP_INTERVAL_S)


async def sweep(store: Store, table: Table) -> bool:
    """Deletes some expired items. True if there may be more."""
    index = table.index_states.get(EXPIRY_INDEX)
    if index is None or table.state is not State.ACTIVE:
        return False
    now_us = store.clock_us()
    overdue_us = now_us - PEER_GRACE_S * 1_000_000
    rows = await store.database.fetch(
        _SQL["expired"],
        *(table.local_id, index.index_id, hash_partition(())),
        *map(_sort_key, (now_us - MAX_EXPIRY_AGE_S * 1_000_000, now_us, overdue_us)),
        *(overdue_us, list(table.peers), MAX_ITEMS_PER_SWEEP),
    )
    found = [(ItemId(*row[:4]), (row[4], row[5])) for row in rows]
    while found:
        with suppress(BatchTooLargeError):
            with suppress(StaleCatalogError):  # the next sweep starts from the new settings
                await store.committer.commit(Expire(table, dict(found)))
            break
        del found[len(found) // 2 :]
    return bool(rows)


def _sort_key(time_us: int) -> bytes:
    return parse_number(f"{time_us}e-6").sortable()
