"""What regions say to each other under `/_peer/v1/`, besides records and statuses."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from ..dynamodb.tables import TableDefinition
from ..storage.settings import Settings, Versions
from ..storage.status import ReplicaStatus
from ..storage.tables import Members
from ..storage.versions import Positions, StoredItem, Write
from ..streams.feed import Cursor
from ..streams.records import Count, ShardNumber, image_bytes, raw_image

ADDRESSEE_HEADER = "x-globaltables-addressee"
"""Holds `<cluster id>/<region>`, so that a call to the wrong address is refused."""


class Refusal(Struct):
    error: str


class StatusRequest(Struct):
    table: str | None = None


class FollowRequest(Struct):
    cursors: list[Cursor]


class RangeRequest(Struct):
    cursor: Cursor
    until: Count


class Invitation(Struct):
    """Asks a region to become a replica. The answer is the new replica's id."""

    table_id: str
    name: str
    definition: TableDefinition
    members: Members
    versions: Versions = {}
    protected: frozenset[str] = frozenset()


class MembersRequest(Struct):
    """Tells a replica the members and settings that the caller knows."""

    replica: str
    members: Members
    settings: Settings | None = None


class MembersReply(ReplicaStatus, frozen=True):
    """Has settings only if the caller's differ."""

    settings: Settings | None = None


class SnapshotRequest(Struct):
    replica: str
    shard: ShardNumber
    joiner: str


class SnapshotItem(Struct, array_like=True, gc=False):
    replica: str
    number: int
    timestamp_us: int
    seen: Positions
    key: Raw
    image: Raw
    size: int
    known: Positions

    @classmethod
    def of(cls, item: StoredItem) -> "SnapshotItem":
        write = item.write
        return cls(
            *(write.replica, write.number, write.timestamp_us, write.seen),
            *(Raw(write.key), raw_image(write.image), write.size, item.known),
        )

    def stored(self) -> StoredItem:
        write = Write(
            *(self.replica, self.number, self.timestamp_us, self.seen),
            *(bytes(self.key), image_bytes(self.image), self.size),
        )
        return StoredItem(write, self.known)


class SnapshotPage(Struct):
    """The last page has no items. Without it, the snapshot was cut short."""

    positions: Positions
    floor_us: int
    items: list[SnapshotItem]


class BucketDigestsRequest(Struct):
    replica: str


class ItemDigestsRequest(Struct):
    replica: str
    bucket: Annotated[int, Meta(ge=0, le=255)]


class PauseRequest(Struct):
    """Pauses the link from `origin` into the region that is called."""

    origin: str


class HealRequest(Struct):
    """Without an origin, heals every link into the region that is called."""

    origin: str | None
