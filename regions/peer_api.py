"""The routes under `/_peer/v1/`, which regions call on each other. They are not public."""

import asyncio

from msgspec import Raw
from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route

from ..dynamodb.errors import ResourceInUseError
from ..replicator import messages
from ..replicator.backfill import serve_snapshot
from ..replicator.membership import NAME_TAKEN, Membership
from ..storage import digests
from ..storage.status import RegionStatus, region_status, replica_statuses
from ..storage.store import Store
from ..storage.tables import State, Table
from ..streams import feed
from .routes import JsonRoute, LineStream


class PeerApi:
    def __init__(
        self, cluster_id: str, store: Store, membership: Membership, stopping: asyncio.Event
    ) -> None:
        self._identity = f"{cluster_id}/{store.region}"
        self._store = store
        self._membership = membership
        self._stopping = stopping

    def routes(self) -> list[Route]:
        handlers = {
            "status": self._status,
            "follow": self._follow,
            "range": self._range,
            "invite": self._invite,
            "members": self._members,
            "snapshot": self._snapshot,
            "bucket-digests": self._bucket_digests,
            "item-digests": self._item_digests,
            "pause": self._pause,
            "heal": self._heal,
        }
        return [
            JsonRoute("POST", f"/_peer/v1/{name}", handler).route(self._check_addressee)
            for name, handler in handlers.items()
        ]

    def _check_addressee(self, http: Request) -> None:
        if (addressee := http.headers.get(messages.ADDRESSEE_HEADER)) != self._identity:
            raise HTTPException(
                421,
                f"its endpoint leads to {self._identity}, not {addressee}; correct the endpoint",
            )

    async def _status(self, request: messages.StatusRequest) -> RegionStatus:
        return await region_status(self._store.database, request.table)

    async def _follow(self, request: messages.FollowRequest) -> LineStream:
        return LineStream(feed.follow(self._store, request.cursors), self._stopping)

    async def _range(self, request: messages.RangeRequest) -> Raw:
        return Raw(await feed.read_range(self._store, request.cursor, request.until))

    async def _invite(self, request: messages.Invitation) -> str:
        try:
            return await self._membership.accept(request)
        except ResourceInUseError as error:
            raise HTTPException(NAME_TAKEN, str(error)) from None

    async def _members(self, request: messages.MembersRequest) -> messages.MembersReply:
        table = await self._table(request.replica)
        table = await self._store.catalog.learn(table, request.members, request.settings)
        (status,) = await replica_statuses(self._store.database, request.replica)
        is_agreed = request.settings and request.settings.versions == table.versions
        return messages.MembersReply(
            **asdict(status), settings=None if is_agreed else table.settings
        )

    async def _snapshot(self, request: messages.SnapshotRequest) -> LineStream:
        table = await self._table(request.replica)
        # A recorded joiner keeps this replica from leaving, and so keeps its rows from the janitor.
        if not table.takes_changes or table.members.get(request.joiner) is not State.JOINING:
            raise HTTPException(409, f"{table.name} cannot seed {request.joiner}")
        return LineStream(serve_snapshot(self._store, table, request.shard), self._stopping)

    async def _bucket_digests(
        self, request: messages.BucketDigestsRequest
    ) -> dict[int, digests.BucketDigest]:
        table = await self._table(request.replica)
        return await digests.bucket_digests(self._store.database, table)

    async def _item_digests(self, request: messages.ItemDigestsRequest) -> list[digests.ItemDigest]:
        table = await self._table(request.replica)
        return await digests.item_digests(self._store.database, table, request.bucket)

    async def _pause(self, request: messages.PauseRequest) -> bool:
        await self._store.faults.pause(request.origin)
        return True

    async def _heal(self, request: messages.HealRequest) -> bool:
        await self._store.faults.heal(request.origin)
        return True

    async def _table(self, replica: str) -> Table:
        await self._store.catalog.refresh()
        table = self._store.catalog.with_replica(replica)
        if table is None:
            raise HTTPException(404, f"its database does not hold the replica {replica}")
        return table
