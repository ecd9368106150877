"""Keeps a region's processes to one set of buckets, with no round trip for a call.

Each process admits calls from its own copy, and settles with the copy in PostgreSQL ten times a
second. What several of them overspend in between is a debt, which all then wait out.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from ...dynamodb.capacity import Cost
from ...dynamodb.provisioning import ACCESSES, EVERYWHERE, TABLE, Access, Throttling
from ...dynamodb.throttles import ThrottledError
from ...dynamodb.values import decode_item
from ..postgres.database import Database
from ..postgres.workers import Healthy
from ..rules.tables import Table
from ..sql import statements
from .accounts import Account, Standing
from .partitions import Partitions, Tallies
from .periods import Period
from .terms import terms_of

SETTLE_EVERY_S = 0.1
MEASURE_EVERY_S = 1.0  # for tables that are only measured
MEASURE_PAUSE_PER_TABLE_S = 0.005
MAX_TALLIED_KEYS = 50_000
MAX_STORED_PERIODS = 360
MAX_KEY_CHARACTERS = 100
HELD_WRITES_RETRY_S = 0.2
REPLICATION_OVERDRAFT_S = HELD_WRITES_RETRY_S / 2
"""Gives held writes about half of the capacity, where eager callers would take every token."""

_SQL = statements("capacity")
_decode_shared = msgspec.json.Decoder(dict[str, Partitions]).decode
_decode_period = msgspec.json.Decoder(Period).decode


class Ledger:
    def __init__(
        self, region: str, database: Database, clock_us: Callable[[], int], default: Throttling
    ) -> None:
        self.default = default
        self._region = region
        self._database = database
        self._clock_us = clock_us
        self._accounts: dict[int, Account] = {}
        self._held_until: dict[int, float] = {}
        self._is_used = asyncio.Event()
        self._settling = asyncio.Lock()

    def forget(self) -> None:
        """For when the database may have been replaced, and its tables' ids with it."""
        self._accounts = {}

    def throttling(self, table: Table) -> Throttling:
        chosen = table.definition.throttling
        return chosen.get(self._region) or chosen.get(EVERYWHERE) or self.default

    def account(self, table: Table) -> Account:
        account = self._accounts.get(table.local_id)
        if account is None:
            account = self._accounts[table.local_id] = Account(table, self.throttling(table))
        elif table.revision > account.table.revision:
            account.was_free |= bool(account.usage) and not account.throttling.enforced
            account.table, account.throttling = table, self.throttling(table)
            account.adopt({}, 0)
        if not account.usage:
            self._is_used.set()
        return account

    def prepare(self, tables: Iterable[Table]) -> Awaitable[None] | None:
        """What to wait for before taking from the tables' accounts, if anything."""
        stale = [table for table in tables if self._is_stale(table)]
        return self._freshen(stale) if stale else None

    async def take(self, table: Table, costs: Sequence[Cost]) -> ThrottledError | None:
        account, now_s = self.account(table), self._clock_us() / 1e6
        if account.is_stale(now_s):
            await self._freshen([table])
            account, now_s = self.account(table), self._now_s()
        return account.take(costs, now_s)

    async def take_together(
        self, parts: Sequence[tuple[Table, Sequence[Cost]]]
    ) -> list[ThrottledError | None]:
        if waiting := self.prepare(table for table, _ in parts):
            await waiting
        return Tab(self, self._clock_us()).take_together(parts)

    def hold_replication(self, table: Table) -> None:
        self._held_until[table.local_id] = asyncio.get_running_loop().time() + HELD_WRITES_RETRY_S

    def was_held(self, table: Table) -> bool:
        until = self._held_until.get(table.local_id)
        return until is not None and asyncio.get_running_loop().time() < until + HELD_WRITES_RETRY_S

    async def wait_while_held(self, table: Table) -> None:
        if self.was_held(table):
            await asyncio.sleep(
                self._held_until[table.local_id] - asyncio.get_running_loop().time()
            )

    async def standing(self, table: Table) -> Standing:
        """With all that this process has admitted until now."""
        async with self._settling:
            return (await self._settle([self.account(table)])).get(table.local_id, {})

    async def periods(self, table: Table, name: str, limit: int) -> list[Period]:
        """The latest that have ended, oldest first."""
        rows = await self._database.fetch(_SQL["periods"], table.local_id, _id(table, name), limit)
        return [_decode_period(row[0]) for row in reversed(rows)]

    async def run(self, healthy: Healthy) -> None:
        loop = asyncio.get_running_loop()
        while True:
            healthy()
            if not self._accounts:
                self._is_used.clear()
                await self._is_used.wait()
            started = loop.time()
            while not self._is_time_to_measure(loop.time() - started):
                await asyncio.sleep(SETTLE_EVERY_S)
                await self._settle_used(
                    lambda it: it.throttling.enforced or it.throttling.speed > 1
                )
            self._accounts = {
                key: each for key, each in self._accounts.items() if self._keeps(each)
            }
            await self._settle_used(lambda _: True)

    def _is_time_to_measure(self, waited_s: float) -> bool:
        accounts = self._accounts.values()
        keys = sum(len(tallies) for account in accounts for tallies in account.usage.values())
        pause_s = max(MEASURE_EVERY_S, len(accounts) * MEASURE_PAUSE_PER_TABLE_S)
        return waited_s >= pause_s or keys > MAX_TALLIED_KEYS

    def _keeps(self, account: Account) -> bool:
        """One that has just been prepared must still be there when its call is admitted."""
        age_s = self._now_s() - account.settled_at_s
        return bool(account.usage) or (account.throttling.enforced and age_s < 10 * MEASURE_EVERY_S)

    def _is_stale(self, table: Table) -> bool:
        account = self.account(table)
        return account.throttling.enforced and account.is_stale(self._now_s())

    async def _freshen(self, tables: list[Table]) -> None:
        async with self._settling:
            stale = {it.local_id: self.account(it) for it in tables if self._is_stale(it)}
            await self._settle(list(stale.values()))

    async def _settle_used(self, is_due: Callable[[Account], bool]) -> None:
        async with self._settling:
            await self._settle([it for it in self._accounts.values() if it.usage and is_due(it)])

    async def _settle(self, accounts: list[Account]) -> dict[int, Standing]:
        if not accounts:
            return {}
        by_id = {account.table.local_id: account for account in accounts}
        standings: dict[int, Standing] = {}
        async with self._database.connection() as connection, connection.transaction():
            rows = await connection.fetch(_SQL["lock"], sorted(by_id))
            states, periods, now_s = [], [], self._now_s()
            for local_id, state, sizes in rows:
                account = by_id[local_id]
                shared, ended = self._merge(account, _decode_shared(state), sizes, now_s)
                kept = {str(_id(account.table, name)): it for name, (it, _) in shared.items()}
                states.append((local_id, msgspec.json.encode(kept)))
                periods += ((local_id, *each) for each in ended)
                standings[local_id] = shared
            await connection.execute(_SQL["save"], states, periods)
        for local_id in by_id.keys() - standings.keys():  # its table has gone
            self._accounts.pop(local_id, None)
        return standings

    def _merge(
        self, account: Account, stored: dict[str, Partitions], sizes: dict[str, int], now_s: float
    ) -> tuple[Standing, list[tuple[int, int, float, bytes]]]:
        table, (usage, since_s) = account.table, account.hand_over()
        was_free, account.was_free = account.was_free, False
        standing: Standing = {}
        rows = []
        for name in table.definition.resources:
            index_id = _id(table, name)
            size_bytes = sizes.get(str(index_id), 0)
            terms = terms_of(table.definition, self._region, name, account.throttling, size_bytes)
            used: dict[Access, Tallies] = {
                it: usage[name, it] for it in ACCESSES if (name, it) in usage
            }
            partitions = stored.get(str(index_id)) or Partitions.new(
                terms.least_partitions, since_s if used else now_s
            )
            ended = partitions.settle(terms, used, since_s, now_s, was_free=was_free)
            for period in (*ended, partitions.period):
                _name_keys(table, name, period)
            for number, period in enumerate(ended, partitions.closed_periods - len(ended)):
                slot = number % MAX_STORED_PERIODS
                rows.append((index_id, slot, period.end_s, msgspec.json.encode(period)))
            standing[name] = partitions, terms
        account.adopt(standing, now_s)
        return standing, rows

    def _now_s(self) -> float:
        return self._clock_us() / 1e6


class Tab:
    """What one batch has taken, so that it can be given back if the batch is not saved."""

    def __init__(self, ledger: Ledger, now_us: int) -> None:
        self._ledger = ledger
        self._now_s = now_us / 1e6
        self._taken: list[tuple[Account, Sequence[Cost]]] = []
        self._throttled: list[tuple[Account, Sequence[Cost]]] = []

    def __enter__(self) -> "Tab":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.refund()

    def take(
        self, table: Table, costs: Sequence[Cost], overdraft_s: float = 0
    ) -> ThrottledError | None:
        account = self._ledger.account(table)
        if (refusal := account.take(costs, self._now_s, overdraft_s)) is None:
            self._taken.append((account, costs))
        else:
            self._throttled.append((account, account.to_blame(costs, self._now_s)))
        return refusal

    def take_together(
        self, parts: Sequence[tuple[Table, Sequence[Cost]]]
    ) -> list[ThrottledError | None]:
        """A transaction is admitted whole, or not at all."""
        wanted = [(self._ledger.account(table), costs) for table, costs in parts]
        refusals = [account.refusal(costs, self._now_s) for account, costs in wanted]
        for account, costs in wanted:
            if any(refusals):
                account.count_throttled(blamed := account.to_blame(costs, self._now_s), self._now_s)
                self._throttled.append((account, blamed))
            else:
                account.charge(costs, self._now_s)
                self._taken.append((account, costs))
        return refusals

    def refund(self) -> None:
        for account, costs in self._taken:
            account.charge(_undone(costs), self._now_s)
        for account, costs in self._throttled:
            account.count_throttled(_undone(costs), self._now_s)


def _undone(costs: Sequence[Cost]) -> list[Cost]:
    return [replace(cost, units=-cost.units, items=-cost.items) for cost in costs]


def _id(table: Table, name: str) -> int:
    """An index that is removed and added again starts afresh."""
    return 0 if name == TABLE else table.index_states[name].index_id


def _name_keys(table: Table, name: str, period: Period) -> None:
    """A call gives its key in whatever form it has at hand. Only the hottest are made text."""
    index = table.definition.index(name)
    attributes = index.layout.partition if index else (table.definition.keys.partition,)
    for tally in (each for load in period.loads.values() for each in load.hot_keys.values()):
        if tally.key and not isinstance(tally.key, str):
            item: Any = decode_item(tally.key) if isinstance(tally.key, bytes) else tally.key
            text = ", ".join(item[each.name][each.type] for each in attributes)
            tally.key = text if len(text) <= MAX_KEY_CHARACTERS else f"{text[:MAX_KEY_CHARACTERS]}…"
