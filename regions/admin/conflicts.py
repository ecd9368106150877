"""The admin routes that show lost writes, and one item's history."""

from collections.abc import Awaitable
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from starlette.exceptions import HTTPException

from ...replicator.inquiry import BadKeyError, find_conflicts, find_history, place_in
from ...replicator.messages import HistoryRequest, PlainKey, SearchRequest
from ...replicator.peers import Peers
from ...replicator.reports import ConflictPage, History
from ...storage.times import microseconds_in
from .names import Report, TableFilter, check_table_name, of_known_table

MAX_LIMIT = 1000

_Moment = Annotated[datetime, Meta(tz=True)]
_END_OF_TIME_US = 2**62


class Conflicts(TableFilter):
    """Keys are plain values. `since` and `until` are about the loser's time."""

    partition_key: str | None = None
    sort_key: str | None = None
    since: _Moment | None = None
    until: _Moment | None = None
    limit: int = MAX_LIMIT
    after: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_limit(self.limit)
        if self.partition_key is not None and self.table is None:
            raise ValueError("a key needs its table")
        if self.sort_key is not None and self.partition_key is None:
            raise ValueError("a sort key needs its partition key")
        if self.since and self.until and self.since > self.until:
            raise ValueError("`since` is later than `until`; swap them")
        if self.after is not None:
            place_in(self.after)


class ItemHistory(Struct, forbid_unknown_fields=True):
    """Keys are plain values. `limit` counts the latest events."""

    table: str
    partition_key: str
    sort_key: str | None = None
    limit: int = 100

    def __post_init__(self) -> None:
        check_table_name(self.table)
        _check_limit(self.limit)


class ConflictRoutes:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers

    async def conflicts(self, request: Conflicts) -> ConflictPage:
        """Each write that was lost to a concurrent one, once, with the write that beat it."""
        key = None
        if request.partition_key is not None:
            key = PlainKey(request.partition_key, request.sort_key)
        after = (microseconds_in(request.since) if request.since else 0, "", 0, 0)
        if request.after:
            after = max(after, place_in(request.after))
        before_us = microseconds_in(request.until) if request.until else _END_OF_TIME_US
        search = SearchRequest(request.table, key, after, before_us, request.limit)
        return await self._of_known_key(find_conflicts(self._peers, search))

    async def history(self, request: ItemHistory) -> History:
        """What happened to one item in all regions, on one timeline."""
        key = PlainKey(request.partition_key, request.sort_key)
        finding = find_history(self._peers, HistoryRequest(request.table, key, request.limit))
        return await self._of_known_key(finding)

    async def _of_known_key(self, finding: Awaitable[Report]) -> Report:
        try:
            return await of_known_table(self._peers, finding)
        except BadKeyError as error:
            raise HTTPException(400, str(error)) from None


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_LIMIT:
        raise ValueError(f"the limit must be from 1 to {MAX_LIMIT}")
