"""Requests to change a table's replicas or its shared settings.

There is no coordinator. Each replica keeps a map from replica to state; states only advance, so
maps merge in any order. A request records one step here, and `Reconciler` sees the change through.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ...dynamodb.errors import (
    ResourceInUseError,
    ServiceUnavailableError,
    ValidationError,
    invalid_parameter,
    not_for_strong_tables,
)
from ...dynamodb.scaling import require_scaled_writes, with_reads_copied
from ...dynamodb.tables import TableDefinition
from ...storage.catalog import with_members, with_stream
from ...storage.rules.shared_settings import Settings
from ...storage.rules.status import ReplicaStatus
from ...storage.rules.tables import (
    Members,
    State,
    Strong,
    Table,
    merge_members,
    new_replica_id,
    peers_in,
    region_of,
)
from ...storage.store import Store
from ..peers import routes
from ..peers.client import PeerError, PeerRefusedError, Peers
from ..peers.fan_out import ask_each
from ..peers.messages import NAME_TAKEN, NO_SUCH_REPLICA, Invitation, MembersReply, MembersRequest
from . import strong

MAX_SETTLE_WAIT_S = 2.0


class Membership:
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._catalog = store.catalog
        self._peers = peers

    async def add_replica(self, table: Table, region: str) -> Table:
        table = await self._ready_for_change(table, region)
        self._require_region(region)
        require_scaled_writes(table.definition)
        confirm = self._store.standby.before_reading()
        if region in table.peer_regions:
            raise _already_exists(table, region)
        if self._prepared_for(region, table) != table:
            table = await self._catalog.configure(table, partial(self._prepared_for, region))
        definition = with_stream(table.definition)
        invitation = Invitation(
            table.table_id, table.name, definition, table.members, table.versions, table.protected
        )
        try:
            await confirm()
            joiner = await self._peers[region].call(routes.INVITE, invitation)
        except PeerError as error:
            if isinstance(error, PeerRefusedError) and error.status == NAME_TAKEN:
                raise _already_exists(table, region) from None
            raise ServiceUnavailableError(f"The replica was not added: {error}") from None
        # Should we crash before this line, the joiner introduces itself.
        return await self._catalog.learn(table, {joiner: State.JOINING})

    async def make_strong(
        self, table: Table, replicas: Sequence[str], witness: str | None
    ) -> Table:
        for region in replicas:
            table = await self._ready_for_change(table, region)
        for region in (*replicas, *filter(None, [witness])):
            self._require_region(region)
        require_scaled_writes(table.definition)
        if (await self._catalog.totals(table))[None].item_count:
            raise not_for_strong_tables("Tables that have items are")
        for region in await self._regions_with_name_taken(table, replicas, witness):
            raise _already_exists(table, region)

        def edit(current: Table) -> Table:
            if (current.members, current.definition) != (table.members, table.definition):
                raise _in_use(current)
            for region in replicas:
                current = self._prepared_for(region, current)
            return strong.made_strong(current, replicas, witness)

        return await self._catalog.configure(table, edit)

    async def remove_all(self, table: Table) -> Table:
        """Of a strong table, which is then a plain one."""
        if not table.protected.isdisjoint(table.peers):
            raise _protected()
        return await self._catalog.learn(table, dict.fromkeys(table.peers, State.LEAVING))

    async def accept(
        self, invitation: Invitation, replica: str | None = None, mode: Strong | None = None
    ) -> str:
        """Starts to join, and gives the replica's id; the same one if invited again."""
        replica = replica or new_replica_id(self._store.region)
        members = {**invitation.members, replica: State.JOINING}
        settings = Settings(invitation.definition, invitation.protected, invitation.versions)
        try:
            await self._catalog.create(
                invitation.name, invitation.table_id, replica, settings, members, strong=mode
            )
        except ResourceInUseError:
            await self._catalog.refresh()
            existing = self._catalog.with_table_id(invitation.table_id)
            if existing is None or existing.state not in (State.JOINING, State.ACTIVE):
                raise
            return existing.replica
        return replica

    async def remove_replica(self, table: Table, region: str) -> Table:
        """A replica that was rolled back has nothing sound to give, so it is not waited for."""
        table = await self._after_asking_peers(table)  # it may have found that out just now
        named = {peer: state for peer, state in table.peers.items() if region_of(peer) == region}
        if State.ROLLED_BACK in named.values():
            leavers = dict.fromkeys(named, State.EVICTED)
        else:
            table = await self._ready_for_change(table, region)
            leavers = {peer: State.LEAVING for peer in table.peers if region_of(peer) == region}
        if not leavers:
            raise not_members([region])
        if not table.protected.isdisjoint(leavers):
            raise _protected()
        return await self._catalog.learn(table, leavers)

    async def leave(self, table: Table) -> Table:
        """Stops taking writes. The table goes once its peers have them all."""

        def start_leaving(current: Table) -> Table:
            if current.state is State.ROLLED_BACK:
                return with_members(current, {current.replica: State.EVICTED})
            if current.replica in current.protected and current.state is State.ACTIVE:
                raise _protected()
            if current.strong:
                raise only_one_replica() if current.is_settled else _in_use(current)
            if State.JOINING in current.members.values() or current.disassociation == "begun":
                raise _in_use(current)
            state = State.LEAVING if current.peers else State.LEFT
            return with_members(current, {current.replica: state})

        return await self._catalog.change(await self._up_to_date(table), start_leaving)

    async def disassociate(self, table: Table, region: str) -> Table:
        """Leaves as `leave` does, but the table stays, as one of this region alone."""
        if region != self._store.region:
            raise invalid_parameter(
                f"A replica can only be disassociated through its own region, which is {region}"
            )

        def begin(current: Table) -> Table:
            if not current.is_settled:
                raise _in_use(current)
            if not current.peers:
                raise invalid_parameter(f"Table {current.name} is not a global table")
            if current.disassociation == "protected":
                raise ValidationError(
                    "The replica is protected against disassociation. "
                    "Set DisassociationProtectionEnabled to false first."
                )
            leaving = with_members(current, {current.replica: State.LEAVING})
            return replace(leaving, disassociation="begun")

        table = await self.settled(table)
        begin(table)  # its refusals come before any about a peer
        try:
            for peer in table.peers:  # or it would take no writes until that peer is back
                await self._peers[region_of(peer)].status(table.name)
        except PeerError as error:
            raise ServiceUnavailableError(f"The replica was not disassociated: {error}") from None
        return await self._catalog.change(table, begin)

    async def provision(
        self, table: Table, edit: Callable[[TableDefinition], TableDefinition]
    ) -> Table:
        """Changes the settings of throttling or of auto scaling. A silent peer hears later."""

        def edited(current: Table) -> Table:
            if current.state is not State.ACTIVE or current.is_unfilled:
                raise _in_use(current)
            return replace(current, definition=edit(current.definition))

        table = await self._catalog.configure(table, edited)
        await self.wait_briefly(table)
        return table

    async def wait_briefly(self, table: Table) -> None:
        """Gives a change a moment to finish everywhere, so that most callers need not poll."""
        with suppress(TimeoutError), self._store.signals.watch("catalog") as watch:
            async with asyncio.timeout(MAX_SETTLE_WAIT_S):
                leavers = (peer for peer, state in table.peers.items() if state is State.LEAVING)
                await ask_each({peer: self.tell(table, peer) for peer in leavers})
                await self._catalog.refresh_if_told()
                while _is_changing(table := self._catalog.latest(table)):
                    await watch.wait()
                    await self._catalog.refresh_if_told()
                await self.exchange(table)

    async def exchange(self, table: Table) -> tuple[dict[str, ReplicaStatus], dict[str, PeerError]]:
        return await ask_each({peer: self.tell(table, peer) for peer in table.peers})

    async def tell(self, table: Table, peer: str) -> ReplicaStatus:
        """Tells a peer the members and settings that we know, and learns those that it knows."""
        try:
            reply = await self._send_members(table, peer)
        except PeerRefusedError as error:
            is_wanted = table.takes_changes and table.members[peer] in (State.JOINING, State.ACTIVE)
            if not (table.strong and is_wanted and error.status == NO_SUCH_REPLICA):
                raise
            await strong.open_journal(self._store, table)  # once one has joined, it is too late
            await strong.invite(self._peers, table, peer)
            reply = await self._send_members(table, peer)
        if reply.state is State.EVICTED and reply.members.get(table.replica) is not State.EVICTED:
            await self._require_known_to_a_survivor(table, reply.members)
        if (latest := self._catalog.latest(table)).table_id == table.table_id:
            await self._catalog.learn(latest, reply.members, reply.settings, sender=peer)
        return reply

    async def settled(self, table: Table, *, may_be_joining: bool = False) -> Table:
        """The table, unless a replica is being added or removed."""
        table = await self._up_to_date(table)
        if may_be_joining and table.state is State.ACTIVE and State.JOINING in table.peers.values():
            return table
        if table.state is not State.ACTIVE or not table.is_settled or table.is_unfilled:
            raise _in_use(table)
        return table

    def _require_region(self, region: str) -> None:
        if region not in self._peers:
            raise invalid_parameter(
                f"Region {region} is not part of this cluster, "
                f"whose regions are {', '.join(self._peers)}"
            )

    async def _regions_with_name_taken(
        self, table: Table, replicas: Sequence[str], witness: str | None
    ) -> list[str]:
        about = table, replicas, witness
        return await strong.regions_with_name_taken(self._store, self._peers, *about)

    def _prepared_for(self, region: str, table: Table) -> Table:
        """A new replica has nothing of an earlier one in its region."""
        copied = with_reads_copied(table.definition, self._store.region, region)
        throttling = {where: it for where, it in copied.throttling.items() if where != region}
        return replace(table, definition=replace(copied, throttling=throttling))

    async def _send_members(self, table: Table, peer: str) -> MembersReply:
        await self._store.standby.before_reading()()
        request = MembersRequest(peer, table.members, table.settings, table.replica, table.table_id)
        return await self._peers[region_of(peer)].call(routes.MEMBERS, request)

    async def _require_known_to_a_survivor(self, table: Table, news: Members) -> None:
        """Knowing of an eviction is what shows a replica not to be stranded."""
        survivors = peers_in(merge_members(table.members, news), table.replica)
        replies, errors = await ask_each({it: self._send_members(table, it) for it in survivors})
        if errors and not replies:
            raise next(iter(errors.values()))

    async def _ready_for_change(self, table: Table, region: str) -> Table:
        if region == self._store.region:
            raise ValidationError(
                "Cannot add, delete, or update the local region through ReplicaUpdates. "
                "Use CreateTable, DeleteTable, or UpdateTable as required."
            )
        return await self.settled(table)

    async def _up_to_date(self, table: Table) -> Table:
        """The last change may have finished without word having reached us."""
        if table.is_settled:
            return self._catalog.latest(table)
        return await self._after_asking_peers(table)

    async def _after_asking_peers(self, table: Table) -> Table:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.exchange(table), MAX_SETTLE_WAIT_S)
        return self._catalog.latest(table)


def not_members(regions: Sequence[str]) -> ValidationError:
    return ValidationError(
        "Update global table operation failed because one or more replicas were not part of the "
        f"global table. Please retry the request without these replicas: [{', '.join(regions)}]."
    )


def only_one_replica() -> ValidationError:
    return not_for_strong_tables("Deletion of only one table replica is")


def _is_changing(table: Table) -> bool:
    return not table.state.is_gone and (not table.is_settled or bool(table.unbuilt_indexes))


def _protected() -> ValidationError:
    return ValidationError(
        "Resource cannot be deleted as it is currently protected against deletion. "
        "Disable deletion protection first."
    )


def _in_use(table: Table) -> ResourceInUseError:
    if table.is_unfilled:
        return ResourceInUseError(
            "Attempt to change a resource which is still in use: "
            f"Table is being created: {table.name}"
        )
    is_damaged = State.ROLLED_BACK in table.members.values()
    return ResourceInUseError(
        "Attempt to change a resource which is still in use: "
        f"a replica of table {table.name} "
        f"{'was rolled back; delete it first' if is_damaged else 'is being added or removed'}"
    )


def _already_exists(table: Table, region: str) -> ValidationError:
    return ValidationError(
        f"Failed to create a new replica of table: '{table.name}' "
        f"because one or more replicas already existed as tables: [{region}]."
    )
