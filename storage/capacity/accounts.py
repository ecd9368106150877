"""A process's view of one table's capacity, between two settlements. No I/O."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from ...dynamodb.capacity import Cost
from ...dynamodb.provisioning import ACCESSES, Access, Dimension, Throttling
from ...dynamodb.tables import table_arn
from ...dynamodb.throttles import Shortage, ThrottledError, throttled
from ..rules.tables import Table, region_of
from .partitions import CRUMB, Partitions, Supply, Tallies
from .periods import Tally, place_of
from .terms import Terms

MAX_COPY_AGE_S = 0.25

Usage = defaultdict[tuple[str, Access], Tallies]
"""By dimension."""
Standing = dict[str, tuple[Partitions, Terms]]
"""By the name of a global index, or `TABLE`."""


class Account:
    """It admits calls from a copy of the shared buckets, and tallies them until it is settled."""

    def __init__(self, table: Table, throttling: Throttling) -> None:
        self.table = table
        self.throttling = throttling
        self.usage: Usage = defaultdict(dict)
        self.used_since_s = 0.0
        self.was_free = False  # the usage is from before capacity was enforced
        self.settled_at_s = 0.0
        self._supplies: dict[tuple[str, Access], tuple[list[int], list[list[Supply]]]] = {}

    def is_stale(self, now_s: float) -> bool:
        return self.throttling.enforced and abs(now_s - self.settled_at_s) > MAX_COPY_AGE_S

    def take(
        self, costs: Sequence[Cost], now_s: float, overdraft_s: float = 0
    ) -> ThrottledError | None:
        """Admits all of the costs, or none. An overdraft draws on the tokens to come."""
        found = [self._supplies_of(cost) for cost in costs] if self._supplies else None
        for supplies in found or ():
            for supply in supplies:
                if (
                    supply.bucket.tokens <= CRUMB
                    and not supply.has_tokens(now_s)
                    and supply.bucket.tokens <= CRUMB - supply.rate * overdraft_s
                ):
                    self.count_throttled(self.to_blame(costs, now_s), now_s)
                    return self.refusal(costs, now_s)
        self.charge(costs, now_s, found)
        return None

    def refusal(self, costs: Sequence[Cost], now_s: float) -> ThrottledError | None:
        shortages = [
            Shortage(Dimension(cost.index_name, cost.access), supply.limit)
            for cost in costs
            for supply in self._supplies_of(cost)
            if not supply.has_tokens(now_s)
        ]
        if not shortages:
            return None
        arn = table_arn(region_of(self.table.replica), self.table.name)
        return throttled(arn, shortages, is_provisioned=bool(self.table.definition.throughput))

    def charge(
        self, costs: Sequence[Cost], now_s: float, found: list[Sequence[Supply]] | None = None
    ) -> None:
        """`found` has each cost's supplies, if they have been looked up."""
        for position, cost in enumerate(costs):
            tally = self._tally(cost, now_s)
            tally.consumed += cost.units
            tally.items += cost.items
            if self._supplies:
                for supply in found[position] if found else self._supplies_of(cost):
                    supply.bucket.tokens -= cost.units

    def to_blame(self, costs: Sequence[Cost], now_s: float) -> list[Cost]:
        """Of the costs of a call that is refused, only these count as throttled."""
        return [
            cost
            for cost in costs
            if not all(supply.has_tokens(now_s) for supply in self._supplies_of(cost))
        ]

    def count_throttled(self, costs: Sequence[Cost], now_s: float) -> None:
        for cost in costs:
            tally = self._tally(cost, now_s)
            tally.throttled += cost.units
            tally.items += cost.items

    def hand_over(self) -> tuple[Usage, float]:
        usage, self.usage = self.usage, defaultdict(dict)
        return usage, self.used_since_s

    def adopt(self, standing: Standing, now_s: float) -> None:
        self.settled_at_s = now_s
        self._supplies = {
            (name, access): (partitions.period.starts, partitions.supplies(terms, access))
            for name, (partitions, terms) in (standing.items() if self.throttling.enforced else ())
            for access in ACCESSES
        }

    def _tally(self, cost: Cost, now_s: float) -> Tally:
        if not self.usage:
            self.used_since_s = now_s
        tallies = self.usage[cost.index_name, cost.access]
        if (tally := tallies.get(cost.partition_hash)) is None:
            tally = tallies[cost.partition_hash] = Tally(0, 0, 0, cost.key)
        return tally

    def _supplies_of(self, cost: Cost) -> Sequence[Supply]:
        if (found := self._supplies.get((cost.index_name, cost.access))) is None:
            return ()
        starts, by_partition = found
        return by_partition[bisect_right(starts, place_of(cost.partition_hash)) - 1]
