"""PutItem, UpdateItem, DeleteItem and GetItem."""

from collections.abc import Awaitable, Callable

from msgspec import Raw

from ...dynamodb.actions import Action, Effect, Image, Kind
from ...dynamodb.capacity import Meter, read_rate
from ...dynamodb.errors import ValidationError
from ...dynamodb.expressions.reading import ExpressionReader
from ...dynamodb.tables import TableDefinition
from ...dynamodb.values import Item, decode_item
from ...storage.writes.local import LocalWrite
from ..call import Call, Response
from .write_metrics import collection_metrics, wants_collection_metrics

read_projection = ExpressionReader("ProjectionExpression")

_ASKING_FOR_REPORTS = {"ReturnValues", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"}


def put_item(call: Call) -> Awaitable[Response]:
    return _write(call, "Put")


def update_item(call: Call) -> Awaitable[Response]:
    return _write(call, "Update")


def delete_item(call: Call) -> Awaitable[Response]:
    return _write(call, "Delete")


async def get_item(call: Call) -> Response:
    projection = read_projection(call.request).projection

    def read() -> Awaitable[Image]:
        table = call.serving(call.table_name)
        if projection:
            table.definition.keys.parse_key(call.request["Key"])  # its faults come first
            table.definition.refuse_paths_into_keys(projection.paths)
        return call.get(table, call.request["Key"], call.request)

    image = await call.store.catalog.retrying(read)
    response: Response = {"Item": shown(image.json, projection)} if image.json else {}
    if "ReturnConsumedCapacity" in call.request:
        meter = Meter(call.request)
        meter.read(call.table_name, image.size, read_rate(call.request))
        response |= meter.for_one_table()
    return response


def shown(image: bytes, projection: Callable[[Item], Item] | None) -> Item | Raw:
    """Unless it is projected, a stored item goes out without being parsed."""
    return projection(decode_item(image)) if projection else Raw(image)


def perform(
    call: Call, table_name: str, plan: Callable[[TableDefinition], Action]
) -> Awaitable[tuple[LocalWrite, Effect]]:
    """Commits the action that `plan` makes for the table."""

    async def attempt() -> tuple[LocalWrite, Effect]:
        table = call.serving(table_name)
        write = call.write(table, plan(table.definition))
        through = call.store.journal if table.strong else call.store.committer
        return write, await through.commit(write)

    return call.store.catalog.retrying(attempt)


async def _write(call: Call, kind: Kind) -> Response:
    choice = call.request.get("ReturnValues", "NONE")
    if kind != "Update" and choice not in ("NONE", "ALL_OLD"):
        raise ValidationError("ReturnValues can only be ALL_OLD or NONE")
    action = Action.read(kind, call.table_name, call.request)
    write, effect = await perform(call, call.table_name, lambda _: action)
    if _ASKING_FOR_REPORTS.isdisjoint(call.request):
        return {}

    meter = Meter(call.request)
    meter.write(call.table_name, write.table.definition, effect)
    response = meter.for_one_table()
    if choice != "NONE" and (attributes := action.returned(effect, choice)):
        response["Attributes"] = attributes
    if wants_collection_metrics(call.request, write):
        response["ItemCollectionMetrics"] = collection_metrics(write, effect)
    return response
