"""PutItem, DeleteItem, GetItem and Scan.

Every read is strongly consistent within the region, which `ConsistentRead=false` allows too.
"""

from collections.abc import Awaitable, Callable

import msgspec
from msgspec import Raw

from ...dynamodb.errors import ValidationError, unsupported
from ...dynamodb.keys import Key, KeySchema
from ...dynamodb.values import Item, normalize_item
from ...storage.batch import ItemId
from ...storage.mutations import LocalWrite
from ...storage.reads import Page
from .call import Call, Response

_encode = msgspec.json.encode


async def put_item(call: Call) -> Response:
    item = call.request["Item"]
    size = normalize_item(item)
    return await _write(call, item, KeySchema.key_of_item, _encode(item), size)


async def delete_item(call: Call) -> Response:
    return await _write(call, call.request["Key"], KeySchema.parse_key, image=None, size=0)


async def get_item(call: Call) -> Response:
    _refuse_capacity_report(call)

    def read() -> Awaitable[bytes | None]:
        table = call.store.catalog.serving(call.table_name)
        return call.store.reader.get(table, table.definition.keys.parse_key(call.request["Key"]))

    image = await call.store.catalog.retrying(read)
    return {"Item": Raw(image)} if image else {}


async def scan(call: Call) -> Response:
    _refuse_capacity_report(call)
    select = call.request.get("Select", "ALL_ATTRIBUTES")
    if select not in ("ALL_ATTRIBUTES", "COUNT"):
        raise unsupported(f"Select={select}")

    def read() -> Awaitable[Page]:
        table = call.store.catalog.serving(call.table_name)
        after = _start_key(table.definition.keys, call.request.get("ExclusiveStartKey"))
        return call.store.reader.scan(table, after, call.request.get("Limit"))

    images, last_key = await call.store.catalog.retrying(read)
    response: Response = {"Count": len(images), "ScannedCount": len(images)}
    if select != "COUNT":
        response["Items"] = [Raw(image) for image in images]
    if last_key:
        response["LastEvaluatedKey"] = Raw(last_key)
    return response


async def _write(
    call: Call,
    attributes: Item,
    find_key: Callable[[KeySchema, Item], Key],
    image: bytes | None,
    size: int,
) -> Response:
    # ReturnItemCollectionMetrics needs nothing: only tables with local indexes have any.
    _refuse_capacity_report(call)
    return_values = call.request.get("ReturnValues", "NONE")
    if return_values not in ("NONE", "ALL_OLD"):
        raise ValidationError("ReturnValues can only be ALL_OLD or NONE")

    def commit() -> Awaitable[bytes | None]:
        table = call.store.catalog.serving(call.table_name)
        schema = table.definition.keys
        item_id = ItemId.of(table, find_key(schema, attributes))
        key = _encode(schema.project(attributes))
        return call.store.committer.commit(
            LocalWrite(table, item_id, key, image, size, call.traceparent)
        )

    old_image = await call.store.catalog.retrying(commit)
    return {"Attributes": Raw(old_image)} if old_image and return_values == "ALL_OLD" else {}


def _start_key(schema: KeySchema, key: Item | None) -> Key | None:
    try:
        return None if key is None else schema.parse_key(key)
    except ValidationError as error:
        raise ValidationError(f"The provided starting key is invalid: {error}") from None


def _refuse_capacity_report(call: Call) -> None:
    if (wanted := call.request.get("ReturnConsumedCapacity", "NONE")) != "NONE":
        raise unsupported(f"ReturnConsumedCapacity={wanted}")
