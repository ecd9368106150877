"""One region's view of the journal: each entity's events, numbered from 1 without a gap."""

import time
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any

from boto3.dynamodb.conditions import Attr, Key

from .batches import write_rows
from .keys import Sharding
from .tables import JOURNAL_INDEX, TAGS_INDEX, Row, all_rows, require_bytes

TAG_SEPARATOR = ","


@dataclass(frozen=True)
class Event:
    persistence_id: str
    sequence_nr: int
    message: bytes
    tags: Set[str] = frozenset()
    deleted: bool = False


class SequenceNrTakenError(Exception):
    """Another writer in this region came first. Replay, and decide again."""


class MissingEventError(Exception):
    """An event is not in this region, or not yet."""

    def __init__(self, persistence_id: str, sequence_nr: int) -> None:
        super().__init__(f"event {sequence_nr} of {persistence_id} is missing")


class DeletedEventError(Exception):
    """A replay needs a later snapshot, which may still be on its way to this region."""


class Journal:
    def __init__(self, table: Any, sharding: Sharding) -> None:
        self._table = table
        self._sharding = sharding

    def append(self, event: Event) -> None:
        """The caller numbers it. A taken number is refused, but only this region is asked."""
        try:
            self._table.put_item(
                Item=self._row(event), ConditionExpression=Attr("pkey").not_exists()
            )
        except self._table.meta.client.exceptions.ConditionalCheckFailedException:
            raise SequenceNrTakenError(
                f"{event.persistence_id} has an event {event.sequence_nr} already"
            ) from None

    def append_batch(self, events: Sequence[Event]) -> None:
        """For the only writer of these entities: a batch takes no condition, and is not atomic."""
        if len({(each.persistence_id, each.sequence_nr) for each in events}) < len(events):
            raise ValueError("two of the events have the same persistence id and sequence number")
        write_rows(self._table, [self._row(event) for event in events])

    def read(self, persistence_id: str, after: int = 0) -> Iterator[Event]:
        """Gives the events in order, deleted ones too. Raises MissingEventError at a gap."""
        if after < 0:
            raise ValueError(f"cannot read after event {after}")
        expected = after + 1
        rest = Key("persistence-id").eq(persistence_id) & Key("sequence-nr").gt(after)
        for row in all_rows(
            self._table.query, IndexName=JOURNAL_INDEX, KeyConditionExpression=rest
        ):
            if row["sequence-nr"] != expected:
                raise MissingEventError(persistence_id, expected)
            yield _event(row)
            expected += 1
        # An index can lag behind its table, so the table says where the events end.
        while row := self._get(persistence_id, expected):
            yield _event(row)
            expected += 1

    def replay(self, persistence_id: str, after: int = 0) -> Iterator[Event]:
        """Gives the events to rebuild a state from, which would be wrong if any were left out."""
        for event in self.read(persistence_id, after):
            if event.deleted:
                raise DeletedEventError(f"event {event.sequence_nr} of {persistence_id} is deleted")
            yield event

    def highest_sequence_nr(self, persistence_id: str) -> int:
        """Deleted events count, so that no number is used twice."""
        last = self._table.query(
            IndexName=JOURNAL_INDEX,
            KeyConditionExpression=Key("persistence-id").eq(persistence_id),
            ScanIndexForward=False,
            Limit=1,
        )["Items"]
        highest = int(last[0]["sequence-nr"]) if last else 0
        while self._get(persistence_id, highest + 1):
            highest += 1
        return highest

    def delete_to(self, persistence_id: str, sequence_nr: int) -> None:
        """Only marks the rows, so that a reader can tell a deleted event from a late one."""
        if sequence_nr < 0:
            raise ValueError(f"cannot delete up to event {sequence_nr}")
        for event in islice(self.read(persistence_id), sequence_nr):
            if not event.deleted:
                self._table.update_item(
                    Key=self._key(persistence_id, event.sequence_nr),
                    UpdateExpression="SET deleted = :yes",
                    ExpressionAttributeValues={":yes": True},
                )

    def last_tagged(self, tag: str) -> dict[str, int]:
        """Each entity that has used the tag, with the number of its last event that did."""
        _check_tag(tag)
        last: dict[str, int] = {}
        # The index's key is all of an event's tags in one string, so a Query cannot find one tag.
        for row in all_rows(
            self._table.scan, IndexName=TAGS_INDEX, FilterExpression=Attr("tags").contains(tag)
        ):
            event = _event(row)
            if tag in event.tags and event.sequence_nr > last.get(event.persistence_id, 0):
                last[event.persistence_id] = event.sequence_nr
        return last

    def _key(self, persistence_id: str, sequence_nr: int) -> Row:
        return self._sharding.key(persistence_id, sequence_nr)._asdict()

    def _get(self, persistence_id: str, sequence_nr: int) -> Row | None:
        key = self._key(persistence_id, sequence_nr)
        return self._table.get_item(Key=key, ConsistentRead=True).get("Item")

    def _row(self, event: Event) -> Row:
        require_bytes(event.message)
        if isinstance(event.tags, str):
            raise ValueError(f"tags are a set, such as {{{event.tags!r}}}")
        for tag in event.tags:
            _check_tag(tag)
        row = self._key(event.persistence_id, event.sequence_nr) | {
            "persistence-id": event.persistence_id,
            "sequence-nr": event.sequence_nr,
            "message": event.message,
            "deleted": event.deleted,
            "ordering": time.time_ns() // 1_000_000,
        }
        return row | ({"tags": TAG_SEPARATOR.join(sorted(event.tags))} if event.tags else {})


def _event(row: Row) -> Event:
    tags = frozenset(row["tags"].split(TAG_SEPARATOR) if "tags" in row else ())
    message = bytes(row["message"])
    return Event(row["persistence-id"], int(row["sequence-nr"]), message, tags, row["deleted"])


def _check_tag(tag: str) -> None:
    if not tag or TAG_SEPARATOR in tag:
        raise ValueError(f"{tag!r} cannot be a tag, which is some text without {TAG_SEPARATOR!r}")
