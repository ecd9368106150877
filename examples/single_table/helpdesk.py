"""Tickets and their comments, in one table."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from boto3.dynamodb.conditions import Attr, Key

from .keys import from_millis, path, sortable, to_millis
from .table import INDEX

MAX_SHARDS = 100  # a search makes a query for each
PAGE_ITEMS = 100

Item = dict[str, Any]


@dataclass(frozen=True)
class Ticket:
    org: str
    type: str
    status: str
    title: str
    opened: datetime
    id: UUID = field(default_factory=uuid4)  # regions need not agree on it, as on a counter


class Helpdesk:
    """`shards` can grow, in readers first, with no item moved. It cannot shrink."""

    def __init__(self, table: Any, shards: int = 1) -> None:
        if not 1 <= shards <= MAX_SHARDS:
            raise ValueError(f"there can be 1 to {MAX_SHARDS} shards, not {shards}")
        self._table = table
        self._shards = shards

    def add(self, ticket: Ticket) -> None:
        item = _key(ticket.id) | {
            "GSI1PK": path("TICKETS", str(ticket.id.int % self._shards)),
            "GSI1SK": _place(ticket),
            "id": str(ticket.id),
            "org": ticket.org,
            "type": ticket.type,
            "status": ticket.status,
            "title": ticket.title,
            "opened": to_millis(ticket.opened),
        }
        self._table.put_item(Item=item)

    def get(self, ticket_id: UUID) -> Ticket:
        item = self._table.get_item(Key=_key(ticket_id), ConsistentRead=True).get("Item")
        if not item:
            raise LookupError(f"this region has no ticket {ticket_id}")
        return _ticket(item)

    def set_status(self, ticket_id: UUID, status: str) -> None:
        """The status is in the index's key alone, so one write moves the ticket in every region."""
        place = _place(replace(self.get(ticket_id), status=status))
        self._table.update_item(
            Key=_key(ticket_id),
            UpdateExpression="SET #status = :status, GSI1SK = :place",
            ConditionExpression=Attr("PK").exists(),
            ExpressionAttributeNames={"#status": "status"},
            ExpressionAttributeValues={":status": status, ":place": place},
        )

    def find(self, org: str, *type_and_status: str) -> Iterator[Ticket]:
        """By org, by org and type, or by all three. Tickets alike in those come oldest first."""
        if len(type_and_status) > 2:
            raise ValueError("find takes an org, a type and a status at most")
        below = Key("GSI1SK").begins_with(path(org, *type_and_status))
        shards = [
            self._query(Key("GSI1PK").eq(path("TICKETS", str(shard))) & below, IndexName=INDEX)
            for shard in range(self._shards)
        ]
        return map(_ticket, heapq.merge(*shards, key=lambda item: item["GSI1SK"]))

    def comment(self, ticket_id: UUID, text: str, written: datetime) -> None:
        """Each is an item of its own, so two regions' comments never conflict."""
        key = _key(self.get(ticket_id).id)
        key["SK"] = path("COMMENT", sortable(written), str(uuid4()))
        self._table.put_item(Item=key | {"text": text, "written": to_millis(written)})

    def comments(self, ticket_id: UUID) -> list[str]:
        """Oldest first."""
        of_ticket = Key("PK").eq(_key(ticket_id)["PK"]) & Key("SK").begins_with(path("COMMENT"))
        return [item["text"] for item in self._query(of_ticket)]

    def _query(self, condition: Any, **request: Any) -> Iterator[Item]:
        while True:
            page = self._table.query(KeyConditionExpression=condition, Limit=PAGE_ITEMS, **request)
            yield from page["Items"]
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]


def _key(ticket_id: UUID) -> Item:
    return {"PK": path("TICKET", str(ticket_id)), "SK": path("TICKET")}


def _place(ticket: Ticket) -> str:
    """The date and the id give tickets with the same org, type and status one order everywhere."""
    return path(ticket.org, ticket.type, ticket.status, sortable(ticket.opened), str(ticket.id))


def _ticket(item: Item) -> Ticket:
    opened, ticket_id = from_millis(int(item["opened"])), UUID(item["id"])
    return Ticket(item["org"], item["type"], item["status"], item["title"], opened, ticket_id)
