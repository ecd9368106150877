"""Where an event or a snapshot lives: the plugin's two ways to shard writes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from hashlib import md5
from typing import NamedTuple

DEFAULT_SHARDS = 64
MAX_SEQUENCE_NR = 2**63 - 1


class Key(NamedTuple):
    pkey: str
    skey: str


def key_by_sequence_nr(persistence_id: str, sequence_nr: int, shards: int) -> Key:
    """The plugin's `SequenceNumberBased` and `SeqNr`."""
    return Key(f"{persistence_id}-{sequence_nr % shards}", str(sequence_nr))


def key_by_persistence_id(persistence_id: str, sequence_nr: int, shards: int) -> Key:
    """The plugin's `PersistenceIdBased` and `PersistenceIdWithSeqNr`."""
    digest = md5(persistence_id[::-1].encode(), usedforsecurity=False).digest()
    shard = abs(int.from_bytes(digest, signed=True)) % shards + 1  # the JVM's BigInt is signed
    if "-" not in persistence_id:
        return Key(f"{shard:040}", f"{sequence_nr:019}")
    prefix, body, *_ = persistence_id.split("-")
    return Key(f"{prefix}-{shard:040}", f"{body}-{sequence_nr:019}")


@dataclass(frozen=True)
class Sharding(ABC):
    """A table's scheme. It cannot change once the table has rows."""

    shards: int = DEFAULT_SHARDS

    def __post_init__(self) -> None:
        if self.shards < 1:
            raise ValueError(f"there must be at least 1 shard, not {self.shards}")

    def key(self, persistence_id: str, sequence_nr: int) -> Key:
        if not persistence_id:
            raise ValueError("a persistence id cannot be empty")
        if not 1 <= sequence_nr <= MAX_SEQUENCE_NR:
            raise ValueError(f"a sequence number is from 1 to 2**63 - 1, not {sequence_nr}")
        return self._key(persistence_id, sequence_nr)

    @abstractmethod
    def _key(self, persistence_id: str, sequence_nr: int) -> Key: ...


class BySequenceNr(Sharding):
    """Spreads one busy entity over many partitions, and so over the shards of the stream."""

    def _key(self, persistence_id: str, sequence_nr: int) -> Key:
        return key_by_sequence_nr(persistence_id, sequence_nr, self.shards)


class ByPersistenceId(Sharding):
    """Keeps an entity in one partition, and so its events in order in the stream."""

    def _key(self, persistence_id: str, sequence_nr: int) -> Key:
        # The key holds two parts of the id, so cart-a-1 and cart-a-2 could overwrite each other.
        parts = persistence_id.split("-")
        if len(parts) != 2 or not all(parts):
            raise ValueError(f"{persistence_id!r} must have one hyphen, as in 'cart-42'")
        return key_by_persistence_id(persistence_id, sequence_nr, self.shards)
