"""Deletes the rows of dropped tables, a few at a time, so that DeleteTable need not wait."""

from .database import Connection
from .sql import statements
from .store import Store
from .workers import Healthy

MAX_ROWS_PER_DELETE = 2000

_SQL = statements("janitor")


async def purge_dropped_tables(store: Store, await_publisher: bool, healthy: Healthy) -> None:
    """With `await_publisher`, a table's log stays until its last write has reached Kafka."""

    async def purge(connection: Connection) -> None:
        with store.signals.watch("catalog") as watch:
            while True:
                for (local_id,) in await connection.fetch(_SQL["purgeable"], await_publisher):
                    while await connection.fetchval(
                        _SQL["purge_some"], local_id, MAX_ROWS_PER_DELETE
                    ):
                        pass
                    await connection.execute(_SQL["purge_rest"], local_id)
                healthy()
                await watch.wait()

    await store.database.run_alone("janitor", purge)
