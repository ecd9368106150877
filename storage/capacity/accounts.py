"""A process's view of one table's capacity, between two settlements. No I/O."""

from collections import defaultdict
from collections.abc import Sequence

from ...dynamodb.capacity import Cost
from ...dynamodb.provisioning import ACCESSES, Access, Dimension, Throttling
from ...dynamodb.tables import table_arn
from ...dynamodb.throttles import Shortage, ThrottledError, throttled
from ..tables import Table, region_of
from .partitions import Partitions, Supply, Tallies
from .periods import Tally
from .terms import Terms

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
        self.settled_at_s = 0.0
        self._standing: Standing = {}
        self._supplies: dict[tuple[str, Access], list[list[Supply]]] = {}

    def refusal(self, costs: Sequence[Cost], now_s: float) -> ThrottledError | None:
        shortages = [
            Shortage(Dimension(cost.index_name, cost.access), supply.limit)
            for cost in costs
            for supply in self._supplies_of(cost.index_name, cost.access, cost.partition_hash)
            if not supply.has_tokens(now_s)
        ]
        if not shortages:
            return None
        arn = table_arn(region_of(self.table.replica), self.table.name)
        return throttled(arn, shortages, is_provisioned=bool(self.table.definition.throughput))

    def take(self, costs: Sequence[Cost], now_s: float) -> ThrottledError | None:
        """Admits all of the costs, or none."""
        refusal = self.refusal(costs, now_s) if self._supplies else None
        self.record(costs, now_s, is_refused=refusal is not None)
        return refusal

    def record(self, costs: Sequence[Cost], now_s: float, *, is_refused: bool) -> None:
        if not self.usage:
            self.used_since_s = now_s
        for cost in costs:
            name, access, partition_hash = cost.index_name, cost.access, cost.partition_hash
            tallies = self.usage[name, access]
            if (tally := tallies.get(partition_hash)) is None:
                tally = tallies[partition_hash] = Tally(0, 0, 0, cost.key)
            supplies = self._supplies_of(name, access, partition_hash) if self._supplies else ()
            if not is_refused:
                tally.consumed += cost.units
                tally.items += cost.items
                for supply in supplies:
                    supply.bucket.tokens -= cost.units
            elif not all(supply.has_tokens(now_s) for supply in supplies):
                tally.throttled += cost.units
                tally.items += cost.items

    def hand_over(self) -> tuple[Usage, float]:
        usage, self.usage = self.usage, defaultdict(dict)
        return usage, self.used_since_s

    def adopt(self, standing: Standing, now_s: float) -> None:
        self.settled_at_s, self._standing, self._supplies = now_s, standing, {}
        if not self.throttling.enforced:
            return
        for name, (partitions, terms) in standing.items():
            for access in ACCESSES:
                self._supplies[name, access] = partitions.supplies(terms, access)

    def _supplies_of(self, name: str, access: Access, partition_hash: bytes) -> Sequence[Supply]:
        if by_partition := self._supplies.get((name, access)):
            return by_partition[self._standing[name][0].period.partition_of(partition_hash)]
        return ()
