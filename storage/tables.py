"""A table as one region holds it: its identity, its shards and its fellow replicas."""

import secrets
from enum import StrEnum

from msgspec import Struct

from ..dynamodb.keys import Key
from ..dynamodb.tables import TableDefinition
from .entries import IndexState
from .settings import Settings, Versions

SHARD_COUNT = 4
"""Part of the stored format, and the same in every replica."""

ShardId = tuple[int, int]
"""A table's `local_id`, and a shard of it."""


class State(StrEnum):
    """A replica only ever moves down this list, so two views merge by taking the later state."""

    JOINING = "joining"
    ACTIVE = "active"
    LEAVING = "leaving"
    LEFT = "left"


Members = dict[str, State]

_PROGRESS = {state: position for position, state in enumerate(State)}


class Table(Struct, frozen=True):
    local_id: int
    table_id: str
    name: str
    replica: str
    definition: TableDefinition
    members: Members
    created_at_us: int
    revision: int
    versions: Versions = {}
    protected: frozenset[str] = frozenset()
    index_states: dict[str, IndexState] = {}
    stream_ms: int | None = None  # when its latest stream was enabled

    @property
    def settings(self) -> Settings:
        return Settings(self.definition, self.protected, self.versions)

    @property
    def unbuilt_indexes(self) -> set[str]:
        return {name for name, state in self.index_states.items() if not state.is_built}

    @property
    def state(self) -> State:
        return self.members[self.replica]

    @property
    def peers(self) -> Members:
        """The other replicas that have not left."""
        return {
            replica: state
            for replica, state in self.members.items()
            if replica != self.replica and state is not State.LEFT
        }

    @property
    def takes_changes(self) -> bool:
        """A leaver still does, or two leavers would wait for each other for ever."""
        return self.state in (State.ACTIVE, State.LEAVING)

    @property
    def is_settled(self) -> bool:
        return all(state in (State.ACTIVE, State.LEFT) for state in self.members.values())


def shard_of(key: Key) -> int:
    """By the top bits of the hash, so that shard order and hash order agree."""
    return key.partition_hash[0] * SHARD_COUNT // 256


def new_replica_id(region: str) -> str:
    return f"{region}/{secrets.token_hex(6)}"


def region_of(replica: str) -> str:
    return replica.partition("/")[0]


def merge_members(ours: Members, theirs: Members) -> Members:
    merged = dict(ours)
    for replica, state in theirs.items():
        merged[replica] = max(state, merged.get(replica, state), key=_PROGRESS.__getitem__)
    return merged
