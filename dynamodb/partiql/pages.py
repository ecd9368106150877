"""The pages of a SELECT, and the tokens that lead from one to the next."""

import base64

import msgspec

from ..digests import digest_of
from ..errors import DynamoDBError, ValidationError
from ..reads import PagedRead, Source
from ..shapes import Request
from ..tables import TableDefinition
from ..values import Item
from .parser import Statement
from .planning import plan_select


def plan_page(request: Request, statement: Statement, definition: TableDefinition) -> PagedRead:
    index = definition.index(statement.index_name) if statement.index_name else None
    if statement.index_name and index is None:
        raise ValidationError("The table does not have the specified index")
    source = Source(definition, index)
    if source.is_global_index and request.get("ConsistentRead"):
        raise ValidationError(
            "Strongly consistent read is not supported on Global Secondary Indexes"
        )
    read = plan_select(statement, source)
    read.limit = request.get("Limit")
    if "NextToken" in request:
        _resume(read, request)
    return read


def next_token(request: Request, last_key: Item) -> str:
    return base64.b64encode(msgspec.json.encode((_digest(request), last_key))).decode()


def _resume(read: PagedRead, request: Request) -> None:
    invalid = ValidationError("Invalid NextToken")
    try:
        token = base64.b64decode(request["NextToken"], validate=True)
        digest, last_key = msgspec.json.decode(token, type=tuple[bytes, Item])
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise invalid from None
    if digest != _digest(request):
        raise ValidationError("NextToken does not match request")
    try:
        position = read.source.position(last_key)
    except DynamoDBError:
        raise invalid from None
    if not read.resume(position):
        raise invalid


def _digest(request: Request) -> bytes:
    return digest_of([request["Statement"], request.get("Parameters")])
