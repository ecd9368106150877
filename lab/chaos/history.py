"""All that a chaos run saw. Every write has a value of its own, which names it."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["acknowledged", "refused", "unknown"]


class Operation(Struct, omit_defaults=True):
    """A write holds only if the item still has the value that it `replaces`.

    So the history knows what a write overwrote, even if its answer was lost.
    """

    region: str
    kind: Literal["read", "put", "delete"]
    key: str
    outcome: Outcome
    started_s: float
    ended_s: float
    value: str | None = None  # written, or read
    replaces: str | None = None


class StreamEvent(Struct, array_like=True):
    key: str
    sequence_number: int
    old: str | None
    new: str | None


class StreamRun(Struct):
    """Records of one stream, with none missed in between. The times are surely covered."""

    region: str
    arn: str
    events: list[StreamEvent]
    from_s: float
    until_s: float = 0
    from_start: bool = False
    reaches_end: bool = False


class Conflict(Struct, array_like=True):
    """A delete has no value."""

    loser: str | None
    winner: str | None
    winner_region: str


class Eviction(Struct):
    """Its conflict records were saved at `from_s`, and its replica was gone at `until_s`."""

    region: str
    from_s: float
    until_s: float


class History(Struct):
    seed: int
    transport: str
    duration_s: float
    operations: list[Operation] = []
    link_faults: list[str] = []  # their kinds, in order
    server_faults: list[str] = []
    evictions: list[Eviction] = []
    trouble: list[str] = []  # why the cluster did not recover
    items: dict[str, dict[str, str]] = {}  # at the end: by region, the value at each key
    indexes: dict[str, dict[str, list[tuple[str, str]]]] = {}  # by region and index
    streams: list[StreamRun] = []
    topics: dict[str, list[int]] = {}  # the numbers in Kafka, by replica and shard
    heads: dict[str, int] = {}  # the last of those that there should be
    conflicts: dict[str, Conflict] = {}  # by the name of the lost write
    snapshot_items: int = 0
