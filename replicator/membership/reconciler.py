"""Sees changes to a table through: backfills a joiner, releases a leaver, tells the others."""

import asyncio
import functools
import uuid
from contextlib import suppress

from msgspec.structs import replace

from ...storage.catalog import with_members
from ...storage.inspection.status import replica_statuses
from ...storage.postgres.signals import Watch
from ...storage.postgres.workers import Healthy, Job, keep_each_running
from ...storage.reads.snapshots import forget_progress
from ...storage.rules.ids import LinkPausedError
from ...storage.rules.stability import is_level, may_leave
from ...storage.rules.status import ReplicaStatus
from ...storage.rules.tables import SHARD_COUNT, State, Table, region_of
from ...storage.store import Store
from ..peers.client import PeerError, PeerRefusedError, Peers
from ..peers.messages import NO_SUCH_REPLICA
from .changes import Membership
from .departures import hand_over_conflicts, level_with
from .snapshot_copy import backfill
from .strong import close_journal, copy_what_etcd_lost, open_journal
from .strong_copy import replace_shard

MAX_CONCURRENT_BACKFILLS = 4
FIRST_POLL_S = 0.01
MAX_POLL_S = 0.5
HEAD_START_S = 0.25
"""A replica that joins or leaves tells all the others. They give it this long before they ask."""

_Statuses = dict[str, ReplicaStatus]


class Reconciler:
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._catalog = store.catalog
        self._peers = peers
        self._membership = Membership(store, peers)
        self._backfills = asyncio.Semaphore(MAX_CONCURRENT_BACKFILLS)

    async def run(self, healthy: Healthy) -> None:
        async def jobs() -> dict[object, Job]:
            await self._catalog.refresh_if_told()
            return {
                table.local_id: Job(
                    f"table {table.name}", functools.partial(self._see_through, table)
                )
                for table in self._catalog.not_agreed()
            }

        await self._catalog.forget_agreed()
        await keep_each_running(self._store.database, self._store.signals, jobs, healthy)

    async def _see_through(self, table: Table, healthy: Healthy) -> None:
        poll_s = FIRST_POLL_S
        with self._store.signals.watch("catalog") as watch:
            await self._stand_by(self._catalog.latest(table), watch)
            while not await self._step(table):
                healthy()
                await watch.wait(poll_s)
                poll_s = min(2 * poll_s, MAX_POLL_S)

    async def _stand_by(self, table: Table, watch: Watch) -> None:
        """While others come or go, unless this replica gets something of its own to do or tell."""
        if table.peers and table.is_settled:
            return
        clock, versions = asyncio.get_running_loop().time, table.versions
        until = clock() + HEAD_START_S
        while table.state is State.ACTIVE and not table.strong and table.versions == versions:
            if clock() >= until:
                return
            await watch.wait(until - clock())
            await self._catalog.refresh_if_told()
            table = self._catalog.latest(table)

    async def _step(self, table: Table) -> bool:
        """True when there is nothing left to do."""
        await self._catalog.refresh_if_told()
        if self._catalog.latest(table).strong:  # etcd cannot check that the cache is current
            await self._catalog.refresh()
        table = self._catalog.latest(table)
        if table.state.is_gone:
            await hand_over_conflicts(self._store, self._peers, table)
            return await self._catalog.mark_agreed(table)
        if table.strong and table.state is State.ACTIVE:
            if not table.peers:
                await close_journal(self._store, table)
                return False
            await open_journal(self._store, table)
        statuses, errors = await self._membership.exchange(table)
        await self._evict_lost_leavers(table, errors)
        table = self._catalog.latest(table)
        if table.state is State.JOINING and await self._join(table, statuses):
            return False
        for peer in errors.keys() & table.peers.keys():
            raise errors[peer]
        statuses = {peer: statuses[peer] for peer in table.peers if peer in statuses}
        if len(statuses) < len(table.peers) or not all(
            s.agrees_with(table) for s in statuses.values()
        ):
            return False
        if table.strong and table.takes_changes and State.LEAVING in table.members.values():
            await copy_what_etcd_lost(self._store, self._peers, table, statuses)
        (ours,) = await replica_statuses(self._store.database, table.replica)
        are_whole = all(it.is_whole for it in (table.state, *table.peers.values()))
        if are_whole and not (table.strong or is_level([ours, *statuses.values()])):
            with suppress(LinkPausedError):
                await level_with(self._store, self._peers, table, ours, statuses)
            return False
        if table.state is State.ACTIVE:
            is_done = table.is_settled and is_level([ours, *statuses.values()])
            return is_done and await self._catalog.mark_agreed(table)
        if _may_go(ours, statuses):
            await self._go(table)
        return False

    async def _go(self, table: Table) -> None:
        if table.disassociation == "begun":
            await hand_over_conflicts(self._store, self._peers, table)
        after = await self._catalog.change(table, functools.partial(_gone_unless_changed, table))
        if after.state is State.LEFT or after.table_id != table.table_id:
            # A peer that misses this finds out when it asks.
            await self._membership.exchange(with_members(table, {table.replica: State.LEFT}))

    async def _evict_lost_leavers(self, table: Table, errors: dict[str, PeerError]) -> None:
        """A replica that was asked to leave, and whose database was wiped, has nothing to give."""
        lost = {
            peer: State.EVICTED
            for peer, error in errors.items()
            if table.members[peer] is State.LEAVING
            and isinstance(error, PeerRefusedError)
            and error.status == NO_SUCH_REPLICA
        }
        await self._catalog.learn(table, lost)

    async def _join(self, table: Table, statuses: _Statuses) -> bool:
        """Any full replica that answered can be the source: by answering, it has recorded us."""
        in_force = await self._store.faults.current()
        failure: PeerError | None = None
        for source, status in statuses.items():
            if not status.state.is_whole or in_force.is_paused(region_of(source), table.name):
                continue
            try:
                async with self._backfills:
                    await self._copy_from(table, status)
            except LinkPausedError:
                continue
            except PeerError as error:
                failure = error
                continue
            await self._catalog.advance(table, {table.replica: State.ACTIVE})
            await forget_progress(self._store.database, table)
            return True
        if failure:
            raise failure
        return False

    async def _copy_from(self, table: Table, source: ReplicaStatus) -> None:
        peer = self._peers[region_of(source.replica)]
        if not table.strong:
            return await backfill(self._store, table, peer, source)
        for shard in range(SHARD_COUNT):
            await replace_shard(self._store, table, shard, peer, source.replica)
        return None


def _may_go(ours: ReplicaStatus, statuses: _Statuses) -> bool:
    if ours.state is State.JOINING:  # its source was deleted before it heard of us
        return all(each.state is State.JOINING for each in statuses.values())
    return ours.state is State.LEAVING and may_leave(ours, statuses.values())


def _gone_unless_changed(judged: Table, current: Table) -> Table:
    if current.members != judged.members:
        return current
    if current.disassociation != "begun":
        return with_members(current, {current.replica: State.LEFT})
    # Under a new id it is another table, whose writes its former peers will never take.
    return replace(
        current,
        table_id=str(uuid.uuid4()),
        members={current.replica: State.ACTIVE},
        protected=current.protected & {current.replica},
        versions={},
        disassociation="protected",
    )
