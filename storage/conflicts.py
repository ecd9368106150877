"""Conflict records, as one replica passes them to another."""

from msgspec import Struct
from msgspec.structs import astuple

from .database import Database
from .sql import statements
from .tables import Table

MAX_PAGE_RECORDS = 500
MAX_PAGE_BYTES = 2 * 1024 * 1024

WriteName = tuple[int, str, int]
"""A shard, a replica and a number."""

BEFORE_ALL: WriteName = (0, "", 0)

_SQL = statements("conflicts")


class ConflictRecord(Struct, frozen=True, array_like=True):
    """A row of `conflicts`, but for the table."""

    shard: int
    partition_hash: bytes
    sort_key: bytes
    key: bytes
    loser_replica: str
    loser_number: int
    loser_timestamp_us: int
    loser_image: bytes | None
    winner_replica: str
    winner_number: int
    winner_timestamp_us: int
    winner_image: bytes | None
    detected_at_us: int

    @property
    def loser(self) -> WriteName:
        return self.shard, self.loser_replica, self.loser_number


async def read_conflicts(
    database: Database, table: Table, after: WriteName
) -> list[ConflictRecord]:
    rows = await database.fetch(
        _SQL["page"], table.local_id, *after, MAX_PAGE_RECORDS, MAX_PAGE_BYTES
    )
    return [ConflictRecord(*row[1:-2]) for row in rows]


async def add_conflicts(database: Database, table: Table, records: list[ConflictRecord]) -> None:
    await database.fetch(_SQL["add"], [(table.local_id, *astuple(each)) for each in records])
