"""One round of strong writes: decides them here, appends them by compare-and-swap, applies them.

A round takes this replica's position for the journal's head, and the swap shows whether it was.
Where it was not, the shard catches up, and its writes are to be decided again.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...dynamodb.errors import DynamoDBError, ReplicatedWriteConflictError
from ..capacity.ledger import Ledger, Tab
from ..fault_store import FaultStore
from ..postgres.batcher import BatchTooLargeError
from ..postgres.database import Database
from ..rules.ids import StaleCatalogError
from ..rules.journal import Journaled, position_of
from ..rules.tables import ShardId
from ..rules.times import system_clock_us
from ..rules.versions import Positions
from ..telemetry.recorder import Recorder
from ..writes.batch import Batch
from ..writes.load import Loader
from ..writes.local import LocalWrite
from ..writes.mutations import Needs
from .catching_up import CatchUp, Place
from .entries import MAX_BYTES_IN_APPEND, MAX_SHARDS_IN_CALL, Claim, Entries, Entry, Verdict
from .etcd import JournalUnavailableError
from .spans import Trip, trace_append

MAX_WAIT_S = 5
"""For the journal to answer, and for a write to get its turn. An election takes up to 2 seconds."""
RETRY_PAUSE_S = 0.05


@dataclass(slots=True)
class Attempt:
    """`seen` is what its shard had once it had caught up. Later writes are concurrent with it."""

    write: LocalWrite
    trip: Trip
    seen: Positions | None = None


@dataclass(slots=True)
class Lost:
    """The write was not made, and can be decided again once its shard has caught up."""

    applied: Positions | None = None  # if it has
    obstacle: Exception | None = None  # if it has not


@dataclass
class _Draft:
    """What one shard's attempts come to, if the shard is at the journal's head."""

    place: Place
    position: int
    results: dict[int, Any] = field(default_factory=dict)  # by the attempt's place in the round
    tabs: list[Tab] = field(default_factory=list)
    writes: list[Journaled] = field(default_factory=list)
    trips: dict[str, Trip] = field(default_factory=dict)  # by traceparent

    def discard(self, result: object) -> None:
        self.results = dict.fromkeys(self.results, result)
        for each in self.tabs:
            each.refund()


class Appender:
    def __init__(
        self,
        database: Database,
        faults: FaultStore,
        ledger: Ledger,
        recorder: Recorder,
        clock_us: Callable[[], int],
        entries: Entries,
        catch_up: CatchUp,
    ) -> None:
        self.claimed: dict[ShardId, int] = {}  # positions that a round is about to apply itself
        self._database = database
        self._loader = Loader(faults, clock_us)
        self._ledger = ledger
        self._recorder = recorder
        self._entries = entries
        self._catch_up = catch_up

    async def run(self, attempts: list[Attempt]) -> list[Any]:
        """It raises only before anything is appended, so the batcher may run the halves."""
        started_us, results = system_clock_us(), [None] * len(attempts)
        drafts = await self._decide(attempts, results)
        try:
            claims = await _claims_of(drafts, is_divisible=len(attempts) > 1)
        except BatchTooLargeError:
            for each in drafts:
                each.discard(None)
            raise
        self.claimed = {it.place.id: it.position + len(it.writes) for it in drafts}
        try:
            await self._carry_out(drafts, claims, started_us)
        except Exception as error:
            for each in drafts:
                each.results = dict.fromkeys(each.results, error)
        finally:
            self.claimed = {}
        for draft in drafts:
            for place, result in draft.results.items():
                results[place] = result
        return results

    async def _decide(self, attempts: list[Attempt], results: list[Any]) -> list[_Draft]:
        """As the committer would, but nothing is saved."""
        writes = [each.write for each in attempts]
        if len((needs := Needs.of(writes)).shards) > MAX_SHARDS_IN_CALL:
            raise BatchTooLargeError
        if waiting := self._ledger.prepare(each.table for each in writes):
            await waiting
        async with self._database.connection() as connection:
            batch = await self._loader.load(connection, needs)
        batch.is_draft = True
        drafts: dict[ShardId, _Draft] = {}
        for place, attempt in enumerate(attempts):
            table, item_id = attempt.write.table, attempt.write.item_id
            try:
                position = position_of(batch.shard(table, item_id.shard).applied(table.replica))
            except StaleCatalogError as error:
                results[place] = error
                continue
            draft = drafts.setdefault(
                item_id.shard_id, _Draft(Place(table, item_id.shard), position)
            )
            draft.tabs.append(tab := Tab(self._ledger, batch.now_us))
            batch.tab = tab
            if traceparent := attempt.write.traceparent:
                draft.trips[traceparent] = attempt.trip
            draft.results[place] = _outcome_of(attempt, batch)
        for each in batch.log:
            journaled = Journaled(each.write, each.traceparent, batch.now_us)
            drafts[each.item_id.shard_id].writes.append(journaled)
        return list(drafts.values())

    async def _carry_out(self, drafts: list[_Draft], claims: list[Claim], started_us: int) -> None:
        verdicts, is_sure = await self._settle(claims) if claims else ([], True)
        won, lost = [], []
        for draft, claim, verdict in zip(drafts, claims, verdicts, strict=True):
            if verdict.holds or (claim.entry and verdict.next == claim.entry.label):
                won.append(draft)
            elif (
                is_sure
                or not claim.entry
                or (verdict.next and verdict.next.start == claim.position)
            ):
                lost.append(draft)
            else:
                draft.discard(JournalUnavailableError("cannot tell whether the journal took it"))
        took_us = system_clock_us() - started_us
        for draft in (*won, *lost):
            error = "" if draft in won else "lost"
            self._recorder.observe("journal", draft.place.table.local_id, "append", took_us, error)
        await asyncio.gather(*(self._apply(each) for each in won), self._redo(lost))

    async def _settle(self, claims: list[Claim]) -> tuple[list[Verdict], bool]:
        """Also says if it asked only once. Otherwise a claim may have failed on its own entry."""
        deadline, is_first = time.monotonic() + MAX_WAIT_S, True
        while True:
            try:
                return await self._entries.settle(claims), is_first
            except JournalUnavailableError:
                if time.monotonic() > deadline:
                    raise
            is_first = False
            await asyncio.sleep(RETRY_PAUSE_S)

    async def _apply(self, draft: _Draft) -> None:
        trace_append(*draft.place, draft.writes, draft.trips, draft.position)
        try:
            await self._catch_up.apply(draft.place, draft.position, draft.writes)
        except Exception as error:  # whatever it is, the caller must not take it for a refusal
            failure = JournalUnavailableError(f"cannot apply what the journal has taken: {error}")
            failure.__cause__ = error
            draft.results = dict.fromkeys(draft.results, failure)

    async def _redo(self, drafts: list[_Draft]) -> None:
        results = await self._catch_up.to_head([each.place for each in drafts])
        for draft, result in zip(drafts, results, strict=True):
            draft.discard(Lost(result) if isinstance(result, dict) else Lost(obstacle=result))


def _outcome_of(attempt: Attempt, batch: Batch) -> Any:
    write, stored = attempt.write, batch.items.get(attempt.write.item_id)
    is_foreign = stored and stored.write.replica != write.table.replica
    if (
        stored
        and is_foreign
        and attempt.seen is not None
        and not stored.write.is_within(attempt.seen)
    ):
        return ReplicatedWriteConflictError()
    try:
        return write.apply(batch)
    except DynamoDBError as refusal:
        return refusal


async def _claims_of(drafts: list[_Draft], *, is_divisible: bool) -> list[Claim]:
    """A shard with no write has one too, as a failed condition must have seen the latest."""
    entries = [await Entry.of(it.position, it.writes) if it.writes else None for it in drafts]
    if is_divisible and sum(len(each.packed) for each in entries if each) > MAX_BYTES_IN_APPEND:
        raise BatchTooLargeError
    return [Claim(it.place.lane, it.position, its) for it, its in zip(drafts, entries, strict=True)]
