"""Applies a peer's records, whichever way they came."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from opentelemetry.trace import SpanKind

from ..dynamodb.errors import DynamoDBError
from ..dynamodb.values import Item
from ..storage.batch import ItemId, Outcome, StaleCatalogError, Way
from ..storage.batcher import BatchTooLargeError
from ..storage.mutations import ApplyRun, Arrival, RunResult
from ..storage.store import Store, system_clock_us
from ..storage.tables import Table, region_of
from ..streams.records import Record
from ..streams.tracing import RecordSpans
from .tasks import gather_all

MAX_RUN_RECORDS = 512

_logger = logging.getLogger(__name__)
_decode_key = msgspec.json.Decoder(Item).decode


class Source(NamedTuple):
    """One peer replica's writes in one shard: a sequence numbered without gaps."""

    table_id: str
    replica: str
    shard: int

    @classmethod
    def of(cls, record: Record) -> "Source":
        return cls(record.table_id, record.replica, record.shard)


class Rest(NamedTuple):
    """The records of a run that could not be applied yet."""

    records: list[Record]
    is_held: bool  # by a fault, and not by a gap


def group_by_source(records: Iterable[Record]) -> dict[Source, list[Record]]:
    runs: defaultdict[Source, list[Record]] = defaultdict(list)
    for record in records:
        runs[Source.of(record)].append(record)
    return runs


def item_id_of(table: Table, key: bytes) -> ItemId:
    return ItemId.of(table, table.definition.keys.parse_key(_decode_key(key)))


class Applier:
    """With `is_stepping`, no pause or delay holds it."""

    def __init__(self, store: Store, origin: str, *, is_stepping: bool = False) -> None:
        self._is_stepping = is_stepping
        self._store = store
        self._origin = origin

    def table_for(self, source: Source) -> Table | None:
        """The local replica, if it takes these writes now."""
        table = self._store.catalog.with_table_id(source.table_id)
        if region_of(source.replica) != self._origin:
            return None
        if table and table.takes_changes and table.accepts_from(source.replica):
            return table
        return None

    async def apply(self, runs: dict[Source, list[Record]], way: Way) -> dict[Source, Rest]:
        """Applies each run up to its first gap or fault, and gives back what is left.

        Records of tables that this region does not replicate are dropped.
        """
        if not all(map(self.table_for, runs)):
            await self._store.catalog.refresh()
        rests = await gather_all(self._apply_run(*run, way) for run in runs.items())
        return {source: rest for source, rest in zip(runs, rests, strict=True) if rest}

    async def _apply_run(self, source: Source, records: list[Record], way: Way) -> Rest | None:
        at_most = MAX_RUN_RECORDS
        while records and (table := self.table_for(source)):
            arrivals = self._arrivals(table, source, records[:at_most])
            if not arrivals:
                _logger.warning(
                    "a record from %s has a key that does not fit table %s; "
                    "if a write is missing, it will be fetched from there",
                    *(self._origin, table.name),
                )
                records = records[1:]
                continue
            try:
                outcomes, is_held = await self._commit(table, source, records, arrivals, way)
            except StaleCatalogError:
                await self._store.catalog.refresh()
            except BatchTooLargeError:
                at_most = len(arrivals) // 2
            else:
                records = records[len(outcomes) :]
                if len(outcomes) < len(arrivals):
                    return Rest(records, is_held)
        return None

    def _arrivals(self, table: Table, source: Source, records: list[Record]) -> list[Arrival]:
        """As far as the records are sound."""
        arrivals: list[Arrival] = []
        for record in records:
            write = record.write()
            try:
                item_id = item_id_of(table, write.key)
            except (DynamoDBError, msgspec.DecodeError):
                break
            if item_id.shard != source.shard:
                break
            details = (record.traceparent, record.previous_us, record.committed_at_us)
            arrivals.append(Arrival(item_id, write, *details))
        return arrivals

    async def _commit(
        self, table: Table, source: Source, records: list[Record], arrivals: list[Arrival], way: Way
    ) -> RunResult:
        started_ns = time.time_ns()
        run = ApplyRun(table, source.shard, source.replica, arrivals, way, self._is_stepping)
        result = await self._store.committer.commit(run)
        _trace(zip(records, result.outcomes, strict=False), way, started_ns)
        return result


def _trace(handled: Iterable[tuple[Record, Outcome]], way: Way, started_ns: int) -> None:
    """After the fact, so that a record held by a gap or a pause still gets only one span."""
    attributes = {"messaging.operation.type": "process", "globaltables.way": way}
    now_us = system_clock_us()
    with RecordSpans("apply", SpanKind.CONSUMER, attributes, started_ns) as spans:
        for record, outcome in handled:
            if record.traceparent:
                lag_ms = max(0, now_us - record.committed_at_us) / 1000
                spans.start(record, record.traceparent).set_attributes(
                    {"globaltables.outcome": outcome, "globaltables.lag_ms": lag_ms}
                )
