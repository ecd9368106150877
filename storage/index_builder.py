"""Fills new indexes while their tables take writes.

Every write keeps an index's entries from the moment the index is defined. So it is enough to visit
each older item once, under its shard's lock. After a restart the visit begins again, harmlessly.
"""

from msgspec.structs import replace

from .batch import ItemId, StaleCatalogError
from .batcher import BatchTooLargeError
from .local_writes import FillIndex
from .sql import statements
from .store import Store
from .tables import State, Table
from .workers import Healthy

MAX_ITEMS_PER_STEP = 500

_SQL = statements("reads")


class _Build:
    def __init__(self, store: Store, table: Table, name: str) -> None:
        self._store = store
        self._table = table
        self._name = name
        self._index_id = table.index_states[name].index_id
        self._after = ItemId(table.local_id, 0, b"", b"")
        self._step_size = MAX_ITEMS_PER_STEP

    async def step(self) -> None:
        store = self._store
        rows = await store.database.fetch(_SQL["item_ids"], *self._after, self._step_size)
        table = store.catalog.latest(self._table)
        if not self._is_wanted(table):
            return
        if not rows:
            await store.catalog.change(table, self._finished)
            return
        item_ids = [ItemId(*row) for row in rows]
        try:
            await store.committer.commit(FillIndex(table, self._name, item_ids))
        except StaleCatalogError:
            await store.catalog.refresh()
        except BatchTooLargeError:
            self._step_size = len(item_ids) // 2
        else:
            self._after = item_ids[-1]
            self._step_size = min(2 * self._step_size, MAX_ITEMS_PER_STEP)

    def _is_wanted(self, table: Table) -> bool:
        state = table.index_states.get(self._name)
        return table.state is not State.LEFT and bool(state and state.index_id == self._index_id)

    def _finished(self, table: Table) -> Table:
        if not self._is_wanted(table):
            return table
        built = replace(table.index_states[self._name], is_built=True)
        return replace(table, index_states={**table.index_states, self._name: built})


async def build_indexes(store: Store, healthy: Healthy) -> None:
    """Builds take turns, so a small table does not wait for a large one."""
    builds: dict[int, _Build] = {}
    with store.signals.watch("catalog") as watch:
        while True:
            await store.catalog.refresh()
            builds = {
                state.index_id: builds.get(state.index_id) or _Build(store, table, name)
                for table in store.catalog.tables()
                for name, state in table.index_states.items()
                if not state.is_built
            }
            for build in builds.values():
                await build.step()
            healthy()
            if not builds:
                await watch.wait()
