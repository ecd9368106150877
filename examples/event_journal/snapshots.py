"""Saved states, so that a replay need not start at the first event."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from boto3.dynamodb.conditions import Key

from .journal import Event, Journal
from .keys import Sharding
from .tables import SNAPSHOT_INDEX, require_bytes


@dataclass(frozen=True)
class Snapshot:
    """An entity's state after the event with that number."""

    persistence_id: str
    sequence_nr: int = 0
    state: bytes = b""


class SnapshotStore:
    def __init__(self, table: Any, sharding: Sharding) -> None:
        self._table = table
        self._sharding = sharding

    def save(self, snapshot: Snapshot) -> None:
        require_bytes(snapshot.state)
        if snapshot == Snapshot(snapshot.persistence_id):
            return  # `latest` gives this one without a row
        key = self._sharding.key(snapshot.persistence_id, snapshot.sequence_nr)
        row = {
            "persistence-id": snapshot.persistence_id,
            "sequence-nr": snapshot.sequence_nr,
            "snapshot": snapshot.state,
            "created": time.time_ns() // 1_000_000,
        }
        self._table.put_item(Item=key._asdict() | row)

    def latest(self, persistence_id: str) -> Snapshot:
        """An entity that has none starts from an empty state, before its first event."""
        rows = self._table.query(
            IndexName=SNAPSHOT_INDEX,
            KeyConditionExpression=Key("persistence-id").eq(persistence_id),
            ScanIndexForward=False,
            Limit=1,
        )["Items"]
        if not rows:
            return Snapshot(persistence_id)
        return Snapshot(persistence_id, int(rows[0]["sequence-nr"]), bytes(rows[0]["snapshot"]))


def recover(journal: Journal, start: Snapshot, apply: Callable[[bytes, Event], bytes]) -> Snapshot:
    """Brings a snapshot up to date with the events that follow it."""
    current = start
    for event in journal.replay(start.persistence_id, after=start.sequence_nr):
        current = Snapshot(start.persistence_id, event.sequence_nr, apply(current.state, event))
    return current
