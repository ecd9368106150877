"""Adding and removing replicas.

There is no coordinator. Each replica keeps a map from replica to state; states only advance, so
maps merge in any order. A request records one step here, and `Steward` sees the change through.
"""

import asyncio
from contextlib import suppress

from ..dynamodb.errors import (
    ResourceInUseError,
    ServiceUnavailableError,
    ValidationError,
    invalid_parameter,
)
from ..dynamodb.table_updates import not_auto_scaled
from ..dynamodb.tables import TableDefinition
from ..storage.catalog import with_members, with_stream
from ..storage.settings import Settings
from ..storage.status import RegionStatus, ReplicaStatus
from ..storage.store import Store
from ..storage.tables import State, Table, new_replica_id, region_of
from .messages import Invitation, MembersReply, MembersRequest, StatusRequest
from .peers import PeerError, PeerRefusedError, Peers
from .tasks import ask_each

MAX_SETTLE_WAIT_S = 2.0

NAME_TAKEN = 409


class Membership:
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._catalog = store.catalog
        self._peers = peers

    async def add_replica(self, table: Table, region: str) -> Table:
        table = await self._ready_for_change(table, region)
        if region not in self._peers:
            raise invalid_parameter(
                f"Region {region} is not part of this cluster, "
                f"whose regions are {', '.join(self._peers)}"
            )
        if table.definition.throughput is not None:
            raise not_auto_scaled()
        if any(region_of(replica) == region for replica in table.peers):
            raise _already_exists(table, region)
        definition = with_stream(table.definition)
        invitation = Invitation(
            table.table_id, table.name, definition, table.members, table.versions, table.protected
        )
        try:
            await self._require_able_to_hold(definition, table.name, region)
            joiner = await self._peers[region].call("invite", invitation, str)
        except PeerError as error:
            if isinstance(error, PeerRefusedError) and error.status == NAME_TAKEN:
                raise _already_exists(table, region) from None
            raise ServiceUnavailableError(f"The replica was not added: {error}") from None
        # Should we crash before this line, the joiner introduces itself.
        return await self._catalog.learn(table, {joiner: State.JOINING})

    async def accept(self, invitation: Invitation) -> str:
        """Starts to join, and gives the replica's id; the same one if invited again."""
        replica = new_replica_id(self._store.region)
        members = {**invitation.members, replica: State.JOINING}
        settings = Settings(invitation.definition, invitation.protected, invitation.versions)
        try:
            await self._catalog.create(
                invitation.name, invitation.table_id, replica, settings, members
            )
        except ResourceInUseError:
            await self._catalog.refresh()
            existing = self._catalog.with_table_id(invitation.table_id)
            if existing is None or existing.state is State.LEAVING:
                raise
            return existing.replica
        return replica

    async def remove_replica(self, table: Table, region: str) -> Table:
        table = await self._ready_for_change(table, region)
        leavers = {peer: State.LEAVING for peer in table.peers if region_of(peer) == region}
        if not leavers:
            raise ValidationError(
                "Update global table operation failed because one or more replicas were not part "
                f"of the global table. Please retry the request without these replicas: [{region}]."
            )
        if not table.protected.isdisjoint(leavers):
            raise _protected()
        return await self._catalog.learn(table, leavers)

    async def leave(self, table: Table) -> Table:
        """Stops taking writes. The table goes once its peers have them all."""

        def start_leaving(current: Table) -> Table:
            if current.replica in current.protected and current.state is State.ACTIVE:
                raise _protected()
            if State.JOINING in current.members.values():
                raise _in_use(current)
            state = State.LEAVING if current.peers else State.LEFT
            return with_members(current, {current.replica: state})

        return await self._catalog.change(await self._up_to_date(table), start_leaving)

    async def wait_briefly(self, table: Table) -> None:
        """Gives a change a moment to finish everywhere, so that most callers need not poll."""
        with suppress(TimeoutError), self._store.signals.watch("catalog") as watch:
            async with asyncio.timeout(MAX_SETTLE_WAIT_S):
                await self._catalog.refresh()
                while _is_changing(table := self._catalog.latest(table)):
                    await watch.wait()
                    await self._catalog.refresh()
                await self.exchange(table)

    async def exchange(self, table: Table) -> tuple[dict[str, ReplicaStatus], list[PeerError]]:
        """Tells each peer the members and settings that we know, and learns those that it knows."""

        async def tell(replica: str) -> ReplicaStatus:
            request = MembersRequest(replica, table.members, table.settings)
            reply = await self._peers[region_of(replica)].call("members", request, MembersReply)
            await self._catalog.learn(self._catalog.latest(table), reply.members, reply.settings)
            return reply

        statuses, errors = await ask_each({replica: tell(replica) for replica in table.peers})
        return statuses, list(errors.values())

    async def settled(self, table: Table) -> Table:
        """The table, unless a replica is being added or removed."""
        table = await self._up_to_date(table)
        if table.state is not State.ACTIVE or not table.is_settled:
            raise _in_use(table)
        return table

    async def _require_able_to_hold(
        self, definition: TableDefinition, name: str, region: str
    ) -> None:
        """The first release would drop, in silence, the settings that it does not know."""
        if definition != TableDefinition(definition.keys, stream_view=definition.stream_view):
            status = await self._peers[region].call("status", StatusRequest(name), RegionStatus)
            if status.schema_version < 2:
                raise ValidationError(
                    f"{region} runs a release that lacks this table's settings; upgrade it first"
                )

    async def _ready_for_change(self, table: Table, region: str) -> Table:
        if region == self._store.region:
            raise ValidationError(
                "Cannot add, delete, or update the local region through ReplicaUpdates. "
                "Use CreateTable, DeleteTable, or UpdateTable as required."
            )
        return await self.settled(table)

    async def _up_to_date(self, table: Table) -> Table:
        """The last change may have finished without word having reached us."""
        if not table.is_settled:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.exchange(table), MAX_SETTLE_WAIT_S)
        return self._catalog.latest(table)


def _is_changing(table: Table) -> bool:
    return table.state is not State.LEFT and (not table.is_settled or bool(table.unbuilt_indexes))


def _protected() -> ValidationError:
    return ValidationError(
        "Resource cannot be deleted as it is currently protected against deletion. "
        "Disable deletion protection first."
    )


def _in_use(table: Table) -> ResourceInUseError:
    return ResourceInUseError(
        "Attempt to change a resource which is still in use: "
        f"a replica of table {table.name} is being added or removed"
    )


def _already_exists(table: Table, region: str) -> ValidationError:
    return ValidationError(
        f"Failed to create a new replica of table: '{table.name}' "
        f"because one or more replicas already existed as tables: [{region}]."
    )
