"""The partitions of a table or a global index, and their token buckets. No I/O, and no clock."""

import heapq
from math import ceil

import msgspec
from msgspec import Struct

from ...dynamodb.provisioning import ACCESSES, Access
from ...dynamodb.throttles import Limit
from .adaptive import Controller, adapt
from .periods import HASH_SPACE, MAX_HOT_KEYS, Load, Period, Tally, place_of, widths
from .terms import MAX_PARTITIONS, Terms

HOT_SHARE = 0.9
HOT_PERIODS_BEFORE_SPLIT = 30
MAX_CLOCK_LEAD_S = 5
CRUMB = 1e-6  # what rounding leaves in a bucket that is empty

Tallies = dict[bytes, Tally]
"""By the hash of the partition key."""

_FULL = 1e18


class Bucket(Struct, array_like=True):
    """Any tokens admit a call, and what it costs beyond them is a debt. So none is too large."""

    tokens: float = _FULL
    at_s: float = 0


class Supply(Struct, gc=False):
    limit: Limit
    bucket: Bucket
    rate: float
    depth: float

    def has_tokens(self, now_s: float) -> bool:
        bucket = self.bucket
        if now_s > bucket.at_s or bucket.at_s > now_s + MAX_CLOCK_LEAD_S:
            bucket.tokens += self.rate * max(0, now_s - bucket.at_s)
            bucket.at_s = now_s
        bucket.tokens = min(bucket.tokens, self.depth)
        return bucket.tokens > CRUMB


class Lane(Struct, array_like=True):
    """One partition's reads, or its writes."""

    share: Bucket = msgspec.field(default_factory=Bucket)
    ceiling: Bucket = msgspec.field(default_factory=Bucket)
    controller: Controller = msgspec.field(default_factory=Controller)
    hot_periods: int = 0

    def half(self) -> "Lane":
        share = Bucket(self.share.tokens / 2, self.share.at_s)
        return Lane(share, Bucket(), Controller(self.controller.multiplier))


class Partitions(Struct):
    period: Period  # the one that is open
    lanes: dict[Access, list[Lane]]
    maximum: dict[Access, Bucket]
    closed_periods: int = 0

    @classmethod
    def new(cls, count: int, now_s: float) -> "Partitions":
        starts = [number * HASH_SPACE // count for number in range(count)]
        lanes: dict[Access, list[Lane]] = {it: [Lane() for _ in starts] for it in ACCESSES}
        return cls(Period.empty(now_s, starts), lanes, {it: Bucket() for it in ACCESSES})

    def supplies(self, terms: Terms, access: Access) -> list[list[Supply]]:
        """For each partition, the buckets that a call takes its units from."""
        lanes, ceiling = self.lanes[access], terms.throttling.ceiling(access)
        found = [[Supply("KeyRange", lane.ceiling, ceiling, ceiling)] for lane in lanes]
        share, most = terms.provisioned.get(access, 0) / len(lanes), terms.maximum.get(access)
        for supplies, lane in zip(found, lanes, strict=True):
            if share:
                rate = share * lane.controller.multiplier
                supplies.append(Supply("Provisioned", lane.share, rate, share * terms.burst_s))
            elif most:
                supplies.append(Supply("MaxOnDemand", self.maximum[access], most, most))
        return found

    def settle(
        self,
        terms: Terms,
        used: dict[Access, Tallies],
        since_s: float,
        now_s: float,
        *,
        was_free: bool = False,
    ) -> list[Period]:
        """Takes in what a process has admitted and refused, and gives the periods that ended."""
        self._grow(terms.least_partitions)
        ended = self._pass_quiet_time(terms, since_s if used else now_s)
        for access, tallies in used.items():
            self._take_in(terms, access, tallies, None if was_free else since_s)
            self.period.end_s = max(self.period.end_s, now_s)
        self._refill(terms, now_s)
        if self.period.seconds >= terms.period_s:
            ended.append(self._end_period(terms, self.period.end_s))
        return ended

    def _pass_quiet_time(self, terms: Terms, until_s: float) -> list[Period]:
        """A period ends with its last call, so that a short load shows at its true rate."""
        ended, period = [], self.period
        if period.is_busy and until_s >= period.start_s + terms.period_s:
            end_s = max(period.end_s, period.start_s + terms.period_s / 10)
            ended.append(self._end_period(terms, end_s))
        if until_s >= self.period.start_s + terms.period_s:
            for lane in (lane for lanes in self.lanes.values() for lane in lanes):
                lane.controller = Controller()
            ended.append(self._end_period(terms, until_s))
        return ended

    def _take_in(
        self, terms: Terms, access: Access, tallies: Tallies, since_s: float | None
    ) -> None:
        """Without a time, the usage is only measured."""
        load, partition_of = self.period.loads[access], self.period.partition_of
        before = load.consumed.copy()
        for partition_hash, tally in tallies.items():
            number = partition_of(partition_hash)
            load.consumed[number] += tally.consumed
            load.throttled[number] += tally.throttled
        keyed = (each for each in tallies.items() if each[1].items > 0)
        hottest = heapq.nlargest(MAX_HOT_KEYS, keyed, lambda it: it[1].demand)
        load.add_keys((partition_hash.hex(), tally) for partition_hash, tally in hottest)
        if since_s is None:
            return
        for number, supplies in enumerate(self.supplies(terms, access)):
            for supply in supplies if load.consumed[number] != before[number] else ():
                supply.has_tokens(since_s)
                supply.bucket.tokens -= load.consumed[number] - before[number]

    def _refill(self, terms: Terms, now_s: float) -> None:
        for access in ACCESSES:
            for supply in (each for some in self.supplies(terms, access) for each in some):
                if terms.throttling.enforced:
                    supply.has_tokens(now_s)
                else:
                    supply.bucket.tokens = _FULL

    def _end_period(self, terms: Terms, end_s: float) -> Period:
        period, cuts = self.period, []
        period.end_s = end_s
        for access, load in period.loads.items():
            lanes, ceiling = self.lanes[access], terms.throttling.ceiling(access)
            consumed = [units / period.seconds for units in load.consumed]
            throttled = [units / period.seconds for units in load.throttled]
            load.provisioned = terms.provisioned.get(access)
            if load.provisioned:
                controllers = [lane.controller for lane in lanes]
                adapt(controllers, consumed, throttled, load.provisioned, ceiling)
            for number, lane in enumerate(lanes):
                is_hot = consumed[number] >= HOT_SHARE * ceiling
                lane.hot_periods = lane.hot_periods + 1 if is_hot else 0
                if lane.hot_periods >= HOT_PERIODS_BEFORE_SPLIT:
                    cuts += _cuts_for_heat(period, load, number)
        self.period = Period.empty(end_s, period.starts)
        self.closed_periods += 1
        self._split(cuts)
        return period

    def _grow(self, least: int) -> None:
        """As on AWS, partitions split in half, and never merge."""
        while len(starts := self.period.starts) < least:
            ranges = zip(starts, widths(starts), strict=True)
            widest = ceil(HASH_SPACE / least)
            self._split([start + width // 2 for start, width in ranges if width >= widest])

    def _split(self, cuts: list[int]) -> None:
        for cut in cuts:
            starts = self.period.starts
            if cut not in starts and len(starts) < MAX_PARTITIONS:
                number = self.period.partition_of(cut.to_bytes(4))
                for lanes in self.lanes.values():
                    lanes[number : number + 1] = lanes[number].half(), lanes[number].half()
                self.period.repartition(sorted((*starts, cut)))


def _cuts_for_heat(period: Period, load: Load, number: int) -> list[int]:
    """Between its two hottest keys. No split can help a single key."""
    keys = [(bytes.fromhex(name), tally) for name, tally in load.hot_keys.items()]
    own = [each for each in keys if period.partition_of(each[0]) == number]
    demand = load.consumed[number] + load.throttled[number]
    if own and own[0][1].demand >= HOT_SHARE * demand:
        return []
    if own[1:] and own[0][1].demand + own[1][1].demand >= demand / 2:
        return [(place_of(own[0][0]) + place_of(own[1][0]) + 1) // 2]
    return [period.starts[number] + widths(period.starts)[number] // 2]
