"""DynamoDB's unit arithmetic, and the `ConsumedCapacity` that reports it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from .actions import Effect, Image
from .indexes import Index
from .keys import KeySchema
from .provisioning import TABLE, Access
from .shapes import Request
from .tables import TableDefinition
from .values import Item, normalize_item, same_item

READ_UNIT_BYTES = 4096
WRITE_UNIT_BYTES = 1024

EVENTUAL, CONSISTENT, TRANSACTIONAL = 0.5, 1.0, 2.0
"""Rates, by which units are multiplied."""

_Place = tuple[str, str]
_TABLE: _Place = ("Table", "")


def read_rate(request: Request) -> float:
    return CONSISTENT if request.get("ConsistentRead") else EVENTUAL


def read_units(size: int) -> int:
    return max(1, -(-size // READ_UNIT_BYTES))


def write_units(size: int) -> int:
    return max(1, -(-size // WRITE_UNIT_BYTES))


class Cost(Struct, gc=False):
    """What a call takes from one partition key of a table, or of a global index."""

    index_name: str
    access: Access
    partition_hash: bytes
    units: float
    key: Item | bytes | None = None  # it holds the partition key's attributes, at least
    items: int = 1


def read_cost(partition_hash: bytes, key: Item | bytes, size: int, rate: float) -> Cost:
    return Cost(TABLE, "Read", partition_hash, read_units(size) * rate, key)


def write_costs(
    definition: TableDefinition,
    partition_hash: bytes,
    key: bytes,
    images: tuple[Image, Image],
    rate: float = CONSISTENT,
) -> list[Cost]:
    """Of replacing one image by another. The first is the table's, with its local indexes."""
    old, new = images
    costs = [Cost(TABLE, "Write", partition_hash, write_units(max(old.size, new.size)) * rate, key)]
    if definition.indexes and old is not new:
        items = old.item(), new.item()
        for index in definition.indexes:
            for cost in _index_costs(index, definition.keys, *items):
                if index.is_local:
                    costs[0].units += cost.units
                else:
                    costs.append(cost)
    return costs


class Meter:
    """Adds up what one request consumed, if the request asks for that."""

    def __init__(self, request: Request) -> None:
        self._detail = request.get("ReturnConsumedCapacity", "NONE")
        self._units: dict[str, defaultdict[_Place, float]] = {}
        self._kind: Literal["Read", "Write"] | None = None  # only transactions say which

    @property
    def is_on(self) -> bool:
        return self._detail != "NONE"

    def read(self, table_name: str, size: int, rate: float, index: Index | None = None) -> None:
        if self.is_on:
            self._add(table_name, index, read_units(size) * rate)
            self._kind = "Read" if rate == TRANSACTIONAL else None

    def write(
        self, table_name: str, definition: TableDefinition, effect: Effect, rate: float = CONSISTENT
    ) -> None:
        if not self.is_on:
            return
        self._add(table_name, None, write_units(max(effect.old.size, effect.new.size)) * rate)
        self._kind = "Write" if rate == TRANSACTIONAL else None
        if definition.indexes:
            old, new = effect.old.item(), effect.new.item()
            for index in definition.indexes:
                if units := sum(it.units for it in _index_costs(index, definition.keys, old, new)):
                    self._add(table_name, index, units)

    def for_one_table(self) -> dict[str, Any]:
        """The member to add to a response; there may be none."""
        return {"ConsumedCapacity": self._reports()[0]} if self._units else {}

    def for_each_table(self) -> dict[str, Any]:
        return {"ConsumedCapacity": self._reports()} if self._units else {}

    def _add(self, table_name: str, index: Index | None, units: float) -> None:
        place = _TABLE
        if index:
            place = f"{'Local' if index.is_local else 'Global'}SecondaryIndexes", index.name
        self._units.setdefault(table_name, defaultdict(float))[place] += units

    def _reports(self) -> list[dict[str, Any]]:
        reports = []
        for table_name, units in self._units.items():
            report: dict[str, Any] = {"TableName": table_name, **self._amount(sum(units.values()))}
            if self._detail == "INDEXES":
                report["Table"] = self._amount(units[_TABLE])
                for (group, name), amount in units.items():
                    if name:
                        report.setdefault(group, {})[name] = self._amount(amount)
            reports.append(report)
        return reports

    def _amount(self, units: float) -> dict[str, float]:
        by_kind = {f"{self._kind}CapacityUnits": units} if self._kind else {}
        return {"CapacityUnits": units, **by_kind}


def _index_costs(index: Index, keys: KeySchema, old: Item, new: Item) -> Iterator[Cost]:
    """An entry that moves is deleted and put. One that stays costs only if it changes."""
    layout = index.layout
    entries = [
        (position, layout.project(item, keys))
        for item in (old, new)
        if item and (position := layout.position(item, keys.key_of_item(item)))
    ]
    units = [write_units(normalize_item(entry)) for _, entry in entries]
    if len(entries) == 2 and entries[0][0] == entries[1][0]:
        units = [] if same_item(entries[0][1], entries[1][1]) else [max(units)]
    for (position, entry), count in zip(entries, units, strict=False):
        key = {each.name: entry[each.name] for each in layout.partition}
        yield Cost(index.name, "Write", position.partition_hash, count, key)
