"""The region's tables, and this process's cache of them.

The cache may be stale. Every read and write checks the table's revision on its shard's row, so a
stale entry costs a retry and never a wrong answer.
"""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from ..dynamodb.errors import ResourceInUseError, ResourceNotFoundError, ValidationError
from ..dynamodb.tables import TableDefinition
from .postgres.database import Connection, Database
from .postgres.signals import Signals
from .rules.ids import StaleCatalogError
from .rules.index_entries import index_states
from .rules.shared_settings import Settings, merge_settings, stamped
from .rules.tables import (
    SHARD_COUNT,
    Members,
    Provenance,
    State,
    Strong,
    Table,
    is_stranded,
    merge_members,
)
from .sql import statements

Result = TypeVar("Result")
Key = TypeVar("Key")
Tags = dict[str, str]

MAX_ATTEMPTS_WHILE_CHANGING = 16
MAX_UNCHECKED_S = 1.0

_SQL = statements("catalog")
_STREAMS_SQL = statements("streams")


class Totals(NamedTuple):
    item_count: int = 0
    size_bytes: int = 0


class Catalog:
    def __init__(self, database: Database, signals: Signals, clock_us: Callable[[], int]) -> None:
        self.reload_count = 0
        self._database = database
        self._signals = signals
        self._clock_us = clock_us
        self._revision = 0
        self._by_local_id: dict[int, Table] = {}
        self._by_replica: dict[str, Table] = {}
        self._by_name: dict[str, Table] = {}
        self._by_table_id: dict[str, Table] = {}
        self._collected: dict[Callable[[Table], Mapping[Any, Any]], dict[Any, Any]] = {}
        self._not_agreed: dict[int, Table] = {}
        self._refreshed_at, self._heard_count = 0.0, 0

    @property
    def revision(self) -> int:
        return self._revision

    def tables(self) -> Iterable[Table]:
        return self._by_name.values()

    def collect(self, entries_of: Callable[[Table], Mapping[Key, Result]]) -> dict[Key, Result]:
        """The entries of all `tables`. Give it the same function each time.

        They are kept up to date table by table, so that a change costs no more among many.
        """
        if (found := self._collected.get(entries_of)) is None:
            found = self._collected[entries_of] = {}
            for table in self.tables():
                found.update(entries_of(table))
        return found.copy()

    def strong_tables(self) -> list[Table]:
        return list(self.collect(_if_strong).values())

    def named(self, name: str) -> Table | None:
        return self._by_name.get(name)

    def with_table_id(self, table_id: str) -> Table | None:
        return self._by_table_id.get(table_id)

    def with_replica(self, replica: str) -> Table | None:
        """Finds dropped tables too."""
        return self._by_replica.get(replica)

    def has_held(self, name: str) -> bool:
        return any(table.name == name for table in self._by_local_id.values())

    def latest(self, table: Table) -> Table:
        """A table that went with a replaced database counts as having left."""
        return self._by_replica.get(table.replica) or replace(
            table, members={table.replica: State.LEFT}
        )

    async def with_local_id(self, local_id: int) -> Table:
        """Finds dropped tables too."""
        if local_id not in self._by_local_id:
            await self.refresh()
        return self._by_local_id[local_id]

    def serving(self, name: str) -> Table:
        """The table, if it takes item requests."""
        table = self._by_name.get(name)
        if table is None or not table.is_readable:
            raise ResourceNotFoundError("Requested resource not found")
        return table

    async def refresh(self) -> None:
        began = time.monotonic(), self._signals.heard_count
        for row in await self._database.fetch(_SQL["changed_since"], self._revision):
            if row["revision"] > self._revision:  # another refresh may have overtaken this one
                self._remember(row)
        self._refreshed_at, self._heard_count = began

    async def refresh_if_told(self) -> None:
        """For a worker that has been woken. This process's own changes are in the cache already."""
        is_due = time.monotonic() > self._refreshed_at + MAX_UNCHECKED_S
        if is_due or self._heard_count != self._signals.heard_count:
            await self.refresh()

    async def reload(self) -> None:
        """For when the database may have been replaced by an older one."""
        rows = await self._database.fetch(_SQL["changed_since"], 0)
        self._revision = 0
        self._by_local_id, self._by_replica, self._by_name, self._by_table_id = {}, {}, {}, {}
        self._collected, self._not_agreed = {}, {}
        self.reload_count += 1
        for row in rows:
            self._remember(row)
        await self.refresh()  # one that finished meanwhile has just been forgotten

    async def retrying(self, action: Callable[[], Awaitable[Result]]) -> Result:
        """Runs an action that looks tables up, and again if a stale cache may be why it failed."""
        for _ in range(MAX_ATTEMPTS_WHILE_CHANGING - 1):
            revision = self._revision
            try:
                return await action()
            except (StaleCatalogError, ResourceNotFoundError, ValidationError):
                await self.refresh()
                if self._revision == revision:
                    raise
        return await action()

    async def create(
        self,
        name: str,
        table_id: str,
        replica: str,
        settings: Settings,
        members: Members,
        tags: Tags | None = None,
        *,
        provenance: Provenance | None = None,
        strong: Strong | None = None,
        along: Callable[[Connection, Table], Awaitable[None]] | None = None,
    ) -> Table:
        """`along` runs in the same transaction."""
        definition = settings.definition
        async with self._database.connection() as connection, connection.transaction():
            revision = await connection.fetchval(_SQL["next_revision"])
            now_us = self._clock_us()
            planned = Table(
                local_id=0,  # the database gives it one
                table_id=table_id,
                name=name,
                replica=replica,
                members=members,
                created_at_us=now_us,
                revision=revision,
                index_states=index_states(definition, {}, revision, is_empty=True),
                stream_ms=now_us // 1000 if definition.stream_view else None,
                provenance=provenance,
                strong=strong,
                **asdict(settings),
            )
            row = await connection.fetchrow(
                _SQL["create"],
                *(SHARD_COUNT, table_id, name, replica, now_us, tags or {}),
                *_changeable(planned),
            )
            if row is None:
                raise ResourceInUseError(f"Table already exists: {name}")
            table = _table(row)
            if definition.stream_view:
                await _open_stream(connection, table)
            if along:
                await along(connection, table)
        return await self._announce(row)

    async def change(self, table: Table, edit: Callable[[Table], Table]) -> Table:
        """Applies `edit` to the table as it is now. No write is in flight on it meanwhile."""
        async with self._database.connection() as connection, connection.transaction():
            revision = await connection.fetchval(_SQL["next_revision"])
            row = await connection.fetchrow(_SQL["by_local_id"], table.local_id)
            edited = edit(current := _table(row))
            if edited != current:
                await connection.execute(_SQL["lock_shards"], table.local_id)
                edited = await self._follow_stream(connection, current, edited)
                states = index_states(
                    edited.definition, edited.index_states, revision, is_empty=False
                )
                edited = replace(edited, revision=revision, index_states=states)
                is_dropped = edited.state.is_gone
                row = await connection.fetchrow(
                    _SQL["update"],
                    *(table.local_id, is_dropped, is_dropped and not edited.peers),
                    *(edited.table_id, edited.disassociation, *_changeable(edited)),
                )
        return await self._announce(row)

    async def advance(self, table: Table, members: Members) -> Table:
        """Moves some members on to later states."""
        return await self._merge(table, lambda current: with_members(current, members))

    async def configure(self, table: Table, edit: Callable[[Table], Table]) -> Table:
        """As `change`, for what a user asks of this replica: the settings get new versions."""

        def edit_and_stamp(current: Table) -> Table:
            shared = edited = edit(current)
            if current.strong:  # each of its replicas has a stream of its own, or none
                view = current.definition.stream_view
                shared = replace(edited, definition=replace(edited.definition, stream_view=view))
            versions = stamped(current.settings, shared.settings, self._clock_us(), table.replica)
            return replace(edited, versions=versions)

        return await self.change(table, edit_and_stamp)

    async def learn(
        self,
        table: Table,
        members: Members,
        settings: Settings | None = None,
        sender: str | None = None,
    ) -> Table:
        """Takes in what a peer knows, unless that peer has been evicted or is stranded."""

        def informed(current: Table) -> Table:
            is_distrusted = sender and (
                current.members.get(sender) is State.EVICTED
                or is_stranded(sender, members, current.members)
            )
            if current.state.is_gone or current.table_id != table.table_id or is_distrusted:
                return current
            if settings:
                current = replace(current, **asdict(merge_settings(current.settings, settings)))
            if current.state is State.JOINING and members.get(current.replica) is State.ACTIVE:
                # Only we could have told them so, and we no longer remember having finished.
                # A strong replica has nothing that the others lack, so it simply joins again.
                state = State.JOINING if current.strong else State.ROLLED_BACK
                return with_members(current, {**members, current.replica: state})
            return with_members(current, members)

        return table if informed(table) == table else await self._merge(table, informed)

    async def tags(self, table: Table) -> Tags:
        return (await self._database.fetch(_SQL["tags"], table.local_id))[0][0]

    async def retag(self, table: Table, edit: Callable[[Tags], Tags]) -> None:
        """No read or write depends on tags, so this leaves the table's revision as it is."""
        async with self._database.connection() as connection, connection.transaction():
            tags = await connection.fetchval(_SQL["lock_tags"], table.local_id)
            await connection.execute(_SQL["set_tags"], table.local_id, edit(tags))

    def not_agreed(self) -> list[Table]:
        """The tables whose members or settings may not yet be known to all of them."""
        return list(self._not_agreed.values())

    async def forget_agreed(self) -> None:
        """Another process's `mark_agreed` changes no revision, so no refresh brings it."""
        asked_about = self.not_agreed()
        still = {row[0] for row in await self._database.fetch(_SQL["not_agreed"])}
        for table in asked_about:
            if table.local_id not in still:
                self._note_agreed(table)

    async def mark_agreed(self, table: Table) -> bool:
        """False if the table has changed since."""
        rows = await self._database.fetch(_SQL["mark_agreed"], table.local_id, table.revision)
        if rows:
            self._note_agreed(table)
        if table.state.is_gone:
            self._signals.send("catalog")  # for the purge
        return bool(rows)

    async def totals(self, table: Table) -> dict[int | None, Totals]:
        """By index id. The table's own are under None."""
        rows = await self._database.fetch(_SQL["totals"], table.local_id)
        return {index_id: Totals(*totals) for index_id, *totals in rows}

    async def _merge(self, table: Table, edit: Callable[[Table], Table]) -> Table:
        """As `change`, but in one statement if only members move, as most often."""
        edited = edit(table)
        if replace(edited, members=table.members) != table or edited.state.is_gone:
            return await self.change(table, edit)
        arguments = table.local_id, table.revision, edited.members
        if rows := await self._database.fetch(_SQL["set_members"], *arguments):
            return await self._announce(rows[0])
        await self.refresh()
        table = self.latest(table)  # often the same news has come by another way
        return table if edit(table) == table else await self.change(table, edit)

    async def _follow_stream(self, connection: Connection, before: Table, after: Table) -> Table:
        view = None if after.state.is_gone else after.definition.stream_view
        if view == before.definition.stream_view:
            return after
        now_ms = self._clock_us() // 1000
        await connection.execute(_STREAMS_SQL["close"], after.local_id, now_ms)
        if view:
            after = replace(after, stream_ms=max(now_ms, (before.stream_ms or 0) + 1))
            await _open_stream(connection, after)
        return after

    async def _announce(self, row: Any) -> Table:
        if row["revision"] == self._revision + 1:  # so the cache lacks nothing else
            table = self._remember(row)
        else:
            table = _table(row)
            await self.refresh()
        self._signals.send("catalog")
        return table

    def _note_agreed(self, table: Table) -> None:
        if self._not_agreed.get(table.local_id) == table:
            del self._not_agreed[table.local_id]

    def _remember(self, row: Any) -> Table:
        table = _table(row)
        self._revision = table.revision
        self._not_agreed[table.local_id] = table
        if row["agreed"]:
            self._note_agreed(table)
        if (before := self._by_local_id.get(table.local_id)) and before.table_id != table.table_id:
            self._by_table_id.pop(before.table_id, None)
        for entries_of, collected in self._collected.items():
            outdated = entries_of(before) if before and not before.state.is_gone else {}
            for key, value in outdated.items():
                if collected.get(key) == value:  # or a successor has been heard of first
                    collected.pop(key, None)
            collected.update({} if table.state.is_gone else entries_of(table))
        self._by_local_id[table.local_id] = self._by_replica[table.replica] = table
        if not table.state.is_gone:
            self._by_name[table.name] = self._by_table_id[table.table_id] = table
        elif (cached := self._by_name.get(table.name)) and cached.local_id == table.local_id:
            del self._by_name[table.name]
            self._by_table_id.pop(table.table_id, None)  # a disassociation gives a table a new id
        return table


def with_members(table: Table, members: Members) -> Table:
    """The table once it knows what `members` says. As on AWS, replicas bring a stream with them."""
    if table.state.is_gone:
        return table
    table = replace(table, members=merge_members(table.members, members))
    if table.peers and table.definition.stream_view is None and not table.strong:
        return replace(table, definition=with_stream(table.definition))
    return table


def with_stream(definition: TableDefinition) -> TableDefinition:
    return replace(definition, stream_view=definition.stream_view or "NEW_AND_OLD_IMAGES")


def _if_strong(table: Table) -> dict[int, Table]:
    return {table.local_id: table} if table.strong else {}


async def _open_stream(connection: Connection, table: Table) -> None:
    view = table.definition.stream_view
    await connection.execute(_STREAMS_SQL["open"], table.local_id, table.stream_ms, view)


def _changeable(table: Table) -> tuple[Any, ...]:
    return (
        *(table.definition, table.members, table.versions, table.protected),
        *(table.index_states, table.stream_ms, table.revision, table.provenance, table.strong),
    )


def _table(row: Any) -> Table:
    return msgspec.convert(dict(row), Table)
