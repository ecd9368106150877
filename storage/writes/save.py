"""Writes a batch to PostgreSQL. The tuples here follow the columns of their tables."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import astuple

from ..postgres.database import Connection
from ..rules.ids import ItemId
from ..rules.versions import Conflict, Write
from ..sql import statements
from .batch import Batch

_SQL = statements("commit")
_NOT_LOGGED = (None,) * 7


class OvertakenError(Exception):
    """The batch went by what is no longer so. Nothing was done."""


async def save(connection: Connection, batch: Batch) -> None:
    others = list(_other_statements(batch))
    if not others or connection.is_in_transaction():
        await _write(connection, batch, others)
    else:
        async with connection.transaction():
            await _write(connection, batch, others)


async def _write(connection: Connection, batch: Batch, others: list[tuple[Any, ...]]) -> None:
    shards = [astuple(shard) for shard in batch.shards.values()]
    counters = [(*counter, total) for counter, total in batch.counters.items()]
    rows = shards, batch.old_versions, _saved_writes(batch), batch.logged_at_us, counters
    if not await connection.fetchval(_SQL["write"], *rows, batch.is_recalled):
        raise OvertakenError
    for name, *arguments in others:
        await connection.execute(_SQL[name], *arguments)


def _other_statements(batch: Batch) -> Iterator[tuple[Any, ...]]:
    """Each is a name, and then its arguments."""
    if batch.removed_items:
        yield "remove_items", *zip(*batch.removed_items, strict=True)
    if batch.stale_entries:
        yield "delete_entries", list(batch.stale_entries.values())
    if batch.fresh_entries:
        yield "insert_entries", list(batch.fresh_entries.values())
    if batch.collection_sizes:
        yield "write_collections", [(*key, size) for key, size in batch.collection_sizes.items()]
    if batch.used_tokens:
        yield "use_tokens", [(token, *batch.tokens[token]) for token in batch.used_tokens]
    if batch.conflicts:
        yield "record_conflicts", [_conflict_row(batch, *each) for each in batch.conflicts]


def _saved_writes(batch: Batch) -> list[tuple[object, ...]]:
    """An item goes with its last entry of the log, if it has one."""
    items, with_rows = batch.items, batch.items_with_rows
    last_entries = {entry.item_id: entry for entry in batch.log}
    rows: list[tuple[object, ...]] = []
    for entry in batch.log:
        item_id, write, *logged = astuple(entry)
        item = items.get(item_id) if last_entries[item_id] is entry else None
        known = item.known if item else None
        rows.append((*item_id, known, item_id not in with_rows, *astuple(write), *logged))
    for item_id in batch.changed_items.difference(last_entries):
        write, known = astuple(items[item_id])
        rows.append((*item_id, known, False, *astuple(write), *_NOT_LOGGED))
    return rows


def _conflict_row(batch: Batch, item_id: ItemId, conflict: Conflict) -> tuple[object, ...]:
    loser, winner = conflict.loser, conflict.winner
    is_discarded = (item_id, loser.replica, loser.number) in batch.discarded
    return (
        *(*item_id, loser.key, *_side(loser), *_side(winner), batch.now_us, is_discarded),
        *(loser.expired, winner.expired, loser.transaction_id),
    )


def _side(write: Write) -> tuple[str, int, int, bytes | None]:
    return write.replica, write.number, write.timestamp_us, write.image
