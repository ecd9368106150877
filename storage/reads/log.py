"""Reading the change log, and remembering how far its readers have come."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from ..postgres.database import Session
from ..rules.ids import Event
from ..rules.tables import ShardId
from ..rules.versions import Positions, Write
from ..sql import statements

MAX_PAGE_CHANGES = 1024
MAX_PAGE_BYTES = 4 * 1024 * 1024

_SQL = statements("log")


class Change(Struct, frozen=True, gc=False):
    shard: ShardId
    write: Write
    old_image: bytes | None  # only if the table's stream had old images at the time
    event: Event | None
    committed_at_us: int
    traceparent: str | None
    previous_us: int | None = None


class LogPage(NamedTuple):
    changes: list[Change]
    unfinished: set[ShardId]  # shards that may hold more


async def heads(session: Session, local_ids: list[int] | None = None) -> dict[ShardId, int]:
    """Of those tables, or of all."""
    if local_ids is None:
        rows = await session.fetch(_SQL["heads"])
    else:
        rows = await session.fetch(_SQL["some_heads"], local_ids)
    return {(row[0], row[1]): row[2] for row in rows}


async def applied_positions(session: Session, shards: list[ShardId]) -> dict[ShardId, Positions]:
    """Each one's checkpoints, and its own head."""
    rows = await session.fetch(_SQL["applied"], *zip(*shards, strict=True))
    return {(row[0], row[1]): {**row[2], row[3]: row[4]} for row in rows}


async def own_changes(session: Session, after: Mapping[ShardId, int]) -> LogPage:
    """This region's own writes beyond the given numbers: an unbroken run from each shard."""
    per_shard = max(1, MAX_PAGE_CHANGES // len(after))
    rows = await session.fetch(
        _SQL["own_changes"],
        *zip(*after, strict=True),
        *(list(after.values()), per_shard, MAX_PAGE_BYTES),
    )
    changes = [Change((row[0], row[1]), Write(*row[2:11]), *row[11:16]) for row in rows]
    if rows and rows[0]["cut_short"]:
        return LogPage(changes, set(after))
    counts = Counter(each.shard for each in changes)
    return LogPage(changes, {shard for shard, count in counts.items() if count == per_shard})


async def timestamp_of(session: Session, shard: ShardId, number: int) -> int | None:
    """Of one of this region's own writes, if the log still has it."""
    rows = await session.fetch(_SQL["timestamp_of"], *shard, number)
    return rows[0][0] if rows else None


async def commit_times(session: Session, after: list[tuple[int, int, int]]) -> list[int | None]:
    """For each local id, shard and number: when the next own write that the log has was made."""
    return [row[0] for row in await session.fetch(_SQL["commit_times"], *zip(*after, strict=True))]


async def published(session: Session) -> dict[ShardId, int]:
    return {(row[0], row[1]): row[2] for row in await session.fetch(_SQL["published"])}


async def save_published(session: Session, numbers: Mapping[ShardId, int]) -> None:
    rows = [(*shard, number, 0) for shard, number in numbers.items()]
    await session.fetch(_SQL["save_published"], rows)


async def offsets(session: Session, topic: str) -> dict[int, int]:
    return {row[0]: row[1] for row in await session.fetch(_SQL["offsets"], topic)}


async def save_offsets(session: Session, topic: str, next_offsets: Mapping[int, int]) -> None:
    rows = [(topic, partition, offset) for partition, offset in sorted(next_offsets.items())]
    await session.fetch(_SQL["save_offsets"], rows)
