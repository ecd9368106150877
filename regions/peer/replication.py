"""The peer routes behind replication, membership and `verify`."""

from collections.abc import AsyncGenerator

from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.routing import Route

from ...dynamodb.errors import ResourceInUseError
from ...replicator.journal.far_faults import serve_link_faults
from ...replicator.membership.changes import Membership
from ...replicator.membership.departures import inherit_conflicts
from ...replicator.membership.snapshot_copy import serve_snapshot
from ...replicator.peers import messages, routes
from ...replicator.peers.client import Peers
from ...replicator.peers.messages import NAME_TAKEN, NO_SUCH_REPLICA, Point
from ...storage.inspection.conflicts import ConflictRecord, read_conflicts
from ...storage.inspection.status import region_status, replica_statuses, status_changes
from ...storage.journal.etcd import JournalUnavailableError
from ...storage.reads import digests
from ...storage.rules.faults import Fault
from ...storage.rules.ids import item_id_of
from ...storage.rules.status import RegionStatus, ReplicaStatus, StatusChanges
from ...storage.rules.tables import State, Table, is_stranded
from ...storage.store import Store
from ...storage.writes.background import FoundItem, Rewrite
from ...streams import feed
from ...streams.records import Record
from ..telemetry.metrics import measure_region
from .endpoints import Endpoints


class ReplicationHandlers:
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._peers = peers
        self._membership = Membership(store, peers)

    def served_by(self, serve: Endpoints) -> list[Route]:
        return [
            serve.call(routes.PING, self._ping),
            serve.call(routes.STATUS, self._status),
            serve.call(routes.STATUS_CHANGES, self._status_changes),
            serve.call(routes.METRICS, self._metrics),
            serve.stream(routes.FOLLOW, self._follow),
            serve.call(routes.RANGE, self._range),
            serve.call(routes.COMMIT_TIMES, self._commit_times),
            serve.call(routes.INVITE, self._invite),
            serve.call(routes.PREPARE_JOURNAL, self._prepare_journal),
            serve.call(routes.JOIN_STRONG, self._join_strong),
            serve.stream(routes.LINK_FAULTS, self._link_faults),
            serve.call(routes.MEMBERS, self._members),
            serve.stream(routes.SNAPSHOT, self._snapshot),
            serve.call(routes.CONFLICTS, self._conflicts),
            serve.call(routes.HAND_OVER, self._hand_over),
            serve.call(routes.BOUNDARIES, self._boundaries),
            serve.call(routes.DIGESTS, self._digests),
            serve.call(routes.LISTING, self._listing),
            serve.call(routes.REWRITE, self._rewrite),
        ]

    async def _ping(self, request: messages.Nothing) -> bool:
        await self._store.database.ping()
        return True

    async def _metrics(self, request: messages.Nothing) -> list[Point]:
        return await measure_region(self._store, self._peers)

    async def _commit_times(self, request: messages.CommitTimesRequest) -> list[int | None]:
        return await feed.commit_times(self._store, request.cursors)

    async def _status(self, request: messages.StatusRequest) -> RegionStatus:
        store = self._store
        return await region_status(store.database, await store.faults.current(), request.table)

    async def _status_changes(self, request: messages.StatusChangesRequest) -> StatusChanges:
        return await status_changes(self._store.database, request.since)

    async def _follow(self, request: messages.FollowRequest) -> AsyncGenerator[list[Record]]:
        return feed.follow(self._store, request.cursors, request.reader)

    async def _range(self, request: messages.RangeRequest) -> list[Record]:
        return await feed.read_range(self._store, request.cursor, request.until, request.reader)

    async def _invite(self, request: messages.Invitation) -> str:
        try:
            return await self._membership.accept(request)
        except ResourceInUseError as error:
            raise HTTPException(NAME_TAKEN, str(error)) from None

    async def _prepare_journal(self, request: messages.PrepareRequest) -> messages.PrepareReply:
        await self._store.catalog.refresh()
        is_name_taken = self._store.catalog.named(request.table) is not None
        try:
            return messages.PrepareReply(await self._store.journal.prepare(), is_name_taken)
        except JournalUnavailableError as error:
            raise HTTPException(409, f"it {error}") from None

    async def _join_strong(self, request: messages.StrongInvitation) -> str:
        try:
            return await self._membership.accept(
                request.invitation, request.replica, request.strong
            )
        except ResourceInUseError as error:
            raise HTTPException(NAME_TAKEN, str(error)) from None

    async def _link_faults(self, request: messages.Nothing) -> AsyncGenerator[list[Fault]]:
        return serve_link_faults(self._store)

    async def _members(self, request: messages.MembersRequest) -> messages.MembersReply:
        if reply := await self._members_by_cache(request):
            return reply
        table = await self._table(request.replica)
        if request.table_id not in (None, table.table_id):  # it was disassociated from that one
            gone = {table.replica: State.LEFT}
            return messages.MembersReply(str(request.table_id), table.name, table.replica, gone, [])
        if request.sender and is_stranded(request.sender, request.members, table.members):
            raise HTTPException(
                403,
                "this replica is stranded: it joined through one that was evicted before any "
                "other had heard of it; evict it too, and add it again",
            )
        table = await self._store.catalog.learn(
            table, request.members, request.settings, request.sender
        )
        (status,) = await replica_statuses(self._store.database, request.replica)
        return _members_reply(request, table, status)

    async def _members_by_cache(
        self, request: messages.MembersRequest
    ) -> messages.MembersReply | None:
        """Saves a refresh, as the status that it reads shows whether the cache was current."""
        catalog = self._store.catalog
        table = catalog.with_replica(request.replica)
        if table is None or table.table_id != request.table_id:
            return None
        table = await catalog.learn(table, request.members, request.settings, request.sender)
        found = await replica_statuses(self._store.database, request.replica)
        if found and found[0].agrees_with(table) and request.sender in table.members:
            return _members_reply(request, table, found[0])
        return None

    async def _snapshot(
        self, request: messages.SnapshotRequest
    ) -> AsyncGenerator[messages.SnapshotPage]:
        table = await self._table(request.replica)
        # A recorded member keeps this replica from leaving, and so from being purged.
        if not table.takes_changes or request.joiner not in table.peers:
            raise HTTPException(409, f"{table.name} cannot seed {request.joiner}")
        return serve_snapshot(self._store, table, request)

    async def _boundaries(self, request: messages.BoundariesRequest) -> list[bytes]:
        table = await self._table(request.replica)
        return await digests.boundaries(self._store.database, table, request.shard, request.start)

    async def _digests(self, request: messages.DigestsRequest) -> list[digests.RangeDigest]:
        table, database = await self._table(request.replica), self._store.database
        return await digests.range_digests(database, table, request.shard, request.boundaries)

    async def _listing(self, request: messages.ListingRequest) -> digests.Listing:
        table, database = await self._table(request.replica), self._store.database
        return await digests.listing(database, table, request.shard, request.start, request.end)

    async def _rewrite(self, request: messages.RewriteRequest) -> int:
        table, store = await self._table(request.replica), self._store
        if table.state is not State.ACTIVE or table.strong:
            return 0
        found = [
            FoundItem(item_id_of(table, bytes(r.key)), r.replica, r.number) for r in request.rows
        ]
        counts = await store.catalog.retrying(
            lambda: store.committer.commit_in_parts(
                found, lambda part: Rewrite(store.catalog.latest(table), part)
            )
        )
        return sum(counts)

    async def _conflicts(self, request: messages.ConflictsRequest) -> list[ConflictRecord]:
        table = await self._table(request.replica)
        return await read_conflicts(self._store.database, table, request.after)

    async def _hand_over(self, request: messages.HandOverRequest) -> messages.HandOverReply:
        table = await self._staying(request.replica)
        last = await inherit_conflicts(self._store, self._peers, table, request)
        await self._staying(request.replica)  # or it may have handed over its own already
        return messages.HandOverReply(last)

    async def _staying(self, replica: str) -> Table:
        table = await self._table(replica)
        if table.state is not State.ACTIVE:
            raise HTTPException(409, f"its replica of {table.name} is {table.state}")
        return table

    async def _table(self, replica: str) -> Table:
        await self._store.catalog.refresh()
        table = self._store.catalog.with_replica(replica)
        if table is None:
            raise HTTPException(
                NO_SUCH_REPLICA, f"its database does not hold the replica {replica}"
            )
        return table


def _members_reply(
    request: messages.MembersRequest, table: Table, status: ReplicaStatus
) -> messages.MembersReply:
    is_agreed = request.settings and request.settings.versions == table.versions
    return messages.MembersReply(**asdict(status), settings=None if is_agreed else table.settings)
