"""What was asked of each partition during a stretch of time. No I/O."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct

from ...dynamodb.provisioning import ACCESSES, Access

HASH_SPACE = 2**32
MAX_HOT_KEYS = 10


class Tally(Struct, array_like=True, gc=False):
    """Of one partition key, in units. A scan counts no items, as it favours no key."""

    consumed: float = 0
    throttled: float = 0
    items: int = 0
    key: Any = None

    @property
    def demand(self) -> float:
        return self.consumed + self.throttled


class Load(Struct):
    """Units by partition, and the hottest keys by their hashes."""

    consumed: list[float]
    throttled: list[float]
    hot_keys: dict[str, Tally] = {}
    provisioned: int | None = None

    def add_keys(self, tallies: Iterable[tuple[str, Tally]]) -> None:
        for name, tally in tallies:
            total = self.hot_keys.setdefault(name, Tally())
            total.consumed += tally.consumed
            total.throttled += tally.throttled
            total.items += tally.items
            total.key = total.key or tally.key
        hottest = heapq.nlargest(MAX_HOT_KEYS, self.hot_keys.items(), lambda it: it[1].demand)
        self.hot_keys = dict(hottest)


class Period(Struct):
    start_s: float
    end_s: float
    starts: list[int]  # where each partition's range of the hash begins
    loads: dict[Access, Load]

    @classmethod
    def empty(cls, start_s: float, starts: list[int]) -> "Period":
        count = len(starts)
        return cls(
            start_s, start_s, starts, {it: Load([0] * count, [0] * count) for it in ACCESSES}
        )

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @property
    def is_busy(self) -> bool:
        return any(any(load.consumed) or any(load.throttled) for load in self.loads.values())

    def partition_of(self, partition_hash: bytes) -> int:
        return bisect_right(self.starts, place_of(partition_hash)) - 1

    def repartition(self, starts: list[int]) -> None:
        """Shares each partition's figures among the parts that it has split into, by width."""
        if starts == self.starts:
            return
        parents = [bisect_right(self.starts, start) - 1 for start in starts]
        before = widths(self.starts)
        parts = [
            (it, width / before[it]) for it, width in zip(parents, widths(starts), strict=True)
        ]
        for load in self.loads.values():
            load.consumed = [load.consumed[parent] * share for parent, share in parts]
            load.throttled = [load.throttled[parent] * share for parent, share in parts]
        self.starts = starts


def place_of(partition_hash: bytes) -> int:
    return int.from_bytes(partition_hash[:4])


def widths(starts: Sequence[int]) -> list[int]:
    return [end - start for start, end in pairwise((*starts, HASH_SPACE))]
