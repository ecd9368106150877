"""One region's storage, opened and ready."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import asyncpg

from ..dynamodb.provisioning import Throttling
from .capacity.ledger import Ledger
from .catalog import Catalog
from .fault_store import FaultStore
from .journal.etcd import EtcdSettings
from .journal.journal import Journal
from .migrations import SchemaTooNewError, migrate
from .postgres.database import Database
from .postgres.signals import Signals
from .postgres.standby import StandbyCheck
from .reads.items import Reader
from .reads.new_changes import NewChanges
from .reads.stale import StaleReads
from .rules.times import system_clock_us
from .sql import statements
from .telemetry.recorder import Recorder
from .writes.committer import Committer

_NOT_ENFORCED = Throttling()
_NO_ETCD = EtcdSettings()


class WrongDatabaseError(Exception):
    """The database answers, but this region cannot use it."""


class Store:
    def __init__(
        self,
        cluster_id: str,
        region: str,
        database: Database,
        clock_us: Callable[[], int],
        lag_s: float,
        throttling: Throttling,
        stale_reads_s: float,
        etcd: EtcdSettings = _NO_ETCD,
    ) -> None:
        self.cluster_id = cluster_id
        self.region = region
        self.database = database
        self.clock_us = clock_us
        self.standby = StandbyCheck(database)
        self.signals = Signals(database)
        self.catalog = Catalog(database, self.signals, clock_us)
        self.faults = FaultStore(region, database, self.signals, clock_us, lag_s)
        self.ledger = Ledger(region, database, clock_us, throttling)
        self.new_changes = NewChanges(self.signals)
        self.committer = Committer(
            database, self.standby, self.new_changes, self.faults, self.ledger, clock_us
        )
        self.reader = Reader(database)
        self.recorder = Recorder(database)
        self.stale_reads = StaleReads(database, self.faults, stale_reads_s)
        self.journal = Journal(
            *(cluster_id, region, etcd, database, self.catalog, self.committer),
            *(self.faults, self.ledger, self.recorder, clock_us),
        )

    async def open(self) -> None:
        """Also after the connection was lost: the database may be an older or an empty one."""
        await _prepare(self.database, self.cluster_id, self.region)
        await self.catalog.reload()
        self.ledger.forget()
        await self.faults.refresh()


@asynccontextmanager
async def open_store(
    dsn: str,
    cluster_id: str,
    region: str,
    clock_us: Callable[[], int] = system_clock_us,
    *,
    lag_s: float = 0,
    throttling: Throttling = _NOT_ENFORCED,
    stale_reads_s: float = 0,
    etcd: EtcdSettings = _NO_ETCD,
) -> AsyncIterator[Store]:
    async with Database(dsn) as database:
        store = Store(
            cluster_id, region, database, clock_us, lag_s, throttling, stale_reads_s, etcd
        )
        await store.open()
        try:
            yield store
        finally:
            store.journal.etcd.close()


async def _prepare(database: Database, cluster_id: str, region: str) -> None:
    subject = f"the database at {database.label}"
    async with database.own_connection() as connection:
        try:
            await migrate(connection)
        except SchemaTooNewError as error:
            raise WrongDatabaseError(f"{subject} {error}; upgrade globaltables") from None
        except (asyncpg.InsufficientPrivilegeError, asyncpg.ReadOnlySQLTransactionError) as error:
            raise WrongDatabaseError(
                f"{subject} cannot be set up ({error}); connect to a primary as its owner"
            ) from None
        (owner,) = await connection.fetch(
            statements("catalog")["claim_database"], cluster_id, region
        )
    if tuple(owner) != (cluster_id, region):
        raise WrongDatabaseError(
            f"{subject} belongs to region {owner['name']} of cluster {owner['cluster_id']}; "
            f"give region {region} of cluster {cluster_id} a database of its own"
        )
