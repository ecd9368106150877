"""Sees changes to a table through: backfills a joiner, releases a leaver, spreads the word."""

import asyncio
import functools

from ..storage.batch import LinkPausedError
from ..storage.catalog import with_members
from ..storage.status import ReplicaStatus, replica_statuses
from ..storage.store import Store
from ..storage.tables import State, Table, region_of
from ..storage.workers import Healthy, Job, keep_each_running
from .backfill import backfill
from .membership import Membership
from .peers import PeerError, Peers

MAX_CONCURRENT_BACKFILLS = 4
FIRST_POLL_S = 0.01
MAX_POLL_S = 0.5

_Statuses = dict[str, ReplicaStatus]


class Steward:
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._catalog = store.catalog
        self._peers = peers
        self._membership = Membership(store, peers)
        self._backfills = asyncio.Semaphore(MAX_CONCURRENT_BACKFILLS)

    async def run(self, healthy: Healthy) -> None:
        async def jobs() -> dict[object, Job]:
            return {
                table.local_id: Job(f"table {table.name}", functools.partial(self._tend, table))
                for table in await self._catalog.not_agreed()
            }

        await keep_each_running(self._store.database, self._store.signals, jobs, healthy)

    async def _tend(self, table: Table, healthy: Healthy) -> None:
        poll_s = FIRST_POLL_S
        with self._store.signals.watch("catalog") as watch:
            while not await self._step(table):
                healthy()
                await watch.wait(poll_s)
                poll_s = min(2 * poll_s, MAX_POLL_S)

    async def _step(self, table: Table) -> bool:
        """True when there is nothing left to do."""
        await self._catalog.refresh()
        table = self._catalog.latest(table)
        if table.state is State.LEFT:
            return True
        statuses, errors = await self._membership.exchange(table)
        table = self._catalog.latest(table)
        if table.state is State.JOINING and await self._join(table, statuses):
            return False
        if errors:
            raise errors[0]
        if not all(peer in statuses and _agrees(statuses[peer], table) for peer in table.peers):
            return False
        if table.state is State.ACTIVE:
            # A peer of an earlier release takes no settings, so they wait for its upgrade.
            is_told = all((each.versions or {}) == table.versions for each in statuses.values())
            return is_told and table.is_settled and await self._catalog.mark_agreed(table)
        if await self._may_go(table, statuses):
            await self._catalog.change(table, functools.partial(_gone_unless_changed, table))
        return False

    async def _join(self, table: Table, statuses: _Statuses) -> bool:
        """Any full replica that answered can be the source: by answering, it has recorded us."""
        paused = await self._store.faults.paused_origins()
        failure: PeerError | None = None
        for source, status in statuses.items():
            if status.state not in (State.ACTIVE, State.LEAVING) or region_of(source) in paused:
                continue
            try:
                async with self._backfills:
                    await backfill(self._store, table, self._peers[region_of(source)], source)
            except LinkPausedError:
                continue
            except PeerError as error:
                failure = error
                continue
            await self._catalog.learn(table, {table.replica: State.ACTIVE})
            return True
        if failure:
            raise failure
        return False

    async def _may_go(self, table: Table, statuses: _Statuses) -> bool:
        if table.state is State.JOINING:  # its source was deleted before it heard of us
            return all(state is State.JOINING for state in table.peers.values())
        (ours,) = await replica_statuses(self._store.database, table.replica)
        return all(
            state is not State.JOINING and statuses[peer].lacks(ours) == 0
            for peer, state in table.peers.items()
        )


def _agrees(status: ReplicaStatus, table: Table) -> bool:
    return status.members == table.members and status.versions in (None, table.versions)


def _gone_unless_changed(judged: Table, current: Table) -> Table:
    if current.members != judged.members:
        return current
    return with_members(current, {current.replica: State.LEFT})
