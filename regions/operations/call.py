"""What every operation's handler is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ...dynamodb.shapes import Request, check_request, refuse_other_members
from ...dynamodb.tables import parse_table_name
from ...replicator.membership import Membership
from ...storage.store import Store

Response = dict[str, Any]


@dataclass(slots=True)
class Call:
    store: Store
    membership: Membership
    request: Request
    traceparent: str | None
    table_name: str = ""


class Operation:
    """A handler, and the parameters that it honours. Any other is refused before it runs."""

    def __init__(self, handler: Callable[[Call], Awaitable[Response]], *parameters: str) -> None:
        self._handler = handler
        self.parameters = frozenset(parameters)

    def run(self, name: str, call: Call) -> Awaitable[Response]:
        if "TableName" in self.parameters:  # AWS reports a bad name before all else
            call.table_name = parse_table_name(call.request.get("TableName"), call.store.region)
        check_request(name, call.request)
        refuse_other_members(call.request, self.parameters, name)
        return self._handler(call)
