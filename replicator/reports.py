"""What the admin API answers, and `globaltables.lab.Cluster` returns. Fields are only added."""

from typing import Any

from msgspec import Struct


class RegionReport(Struct, frozen=True):
    name: str
    endpoint: str
    reachable: bool
    problems: list[str]


class ReplicaReport(Struct, frozen=True):
    """`state` is joining, active, leaving or rolled back.

    `item_count` is null if the region did not answer, and `progress_percent` unless it is joining.
    """

    region: str
    state: str
    item_count: int | None
    progress_percent: int | None = None


class TableReport(Struct, frozen=True):
    name: str
    replicas: list[ReplicaReport]


class AppliedCounts(Struct, frozen=True):
    """Changes applied, by the way they came."""

    kafka: int = 0
    feed: int = 0
    snapshot: int = 0


class LinkReport(Struct, frozen=True):
    """Replication in one direction. `pending` is null if the origin did not answer."""

    origin: str
    destination: str
    paused: bool
    pending: int | None
    applied: AppliedCounts
    duplicates: int
    conflicts: int
    undecodable: int = 0


class ClusterStatus(Struct, frozen=True):
    """`links` has those into the regions that answered."""

    cluster_id: str
    transport: str
    regions: list[RegionReport]
    tables: list[TableReport]
    links: list[LinkReport]

    def link(self, origin: str, destination: str) -> LinkReport:
        for link in self.links:
            if (link.origin, link.destination) == (origin, destination):
                return link
        raise KeyError(f"no link from {origin} to {destination} is reported")


class WaitReport(Struct, frozen=True):
    """`waiting_for` says what was still missing when time ran out."""

    caught_up: bool
    waiting_for: list[str]


class TableComparison(Struct, frozen=True):
    """A key that differs is `lagging` if its latest write is still on the way, and else `diverged`.

    The lists have the first few keys, in DynamoDB JSON. `differing_keys` has both kinds.
    """

    name: str
    equal: bool
    item_counts: dict[str, int]
    pending: int
    differing_keys: list[dict[str, Any]]
    lagging: int = 0
    diverged: int = 0
    diverged_keys: list[dict[str, Any]] = []
    repaired: int = 0


class Verification(Struct, frozen=True):
    equal: bool
    tables: list[TableComparison]


class Link(Struct, frozen=True):
    origin: str
    destination: str


class FaultReport(Struct, frozen=True):
    """The links that were paused or healed."""

    links: list[Link]


class EvictionReport(Struct, frozen=True):
    region: str
    tables: list[str]
