"""BatchGetItem and BatchWriteItem."""

from collections.abc import Awaitable
from typing import Any

from ...dynamodb.actions import Action, Image, refuse_repeats
from ...dynamodb.capacity import CONSISTENT, Meter, read_rate
from ...dynamodb.errors import ValidationError
from ...dynamodb.keys import key_mismatch
from ...dynamodb.limits import MAX_BATCH_GET_BYTES, MAX_BATCH_GET_KEYS, MAX_BATCH_WRITES
from ...dynamodb.shapes import Request, bare_violation, raise_violations, show
from ...dynamodb.tables import parse_table_name
from ...storage.batch import ItemId
from ...storage.batcher import BatchTooLargeError
from ...storage.local_writes import BatchWrite, Committed, LocalWrite
from ...storage.tables import Table
from .call import Call, Response
from .items import perform, read_projection, shown
from .reports import report_writes


def check_get_counts(request: Request) -> None:
    for name, entry in _request_items(request, "BatchGetItem").items():
        keys = entry.get("Keys") if isinstance(entry, dict) else None
        if isinstance(keys, list) and len(keys) > MAX_BATCH_GET_KEYS:
            constraint = f"have length less than or equal to {MAX_BATCH_GET_KEYS}"
            raise_violations([bare_violation(f"RequestItems.{show(name)}.member.Keys", constraint)])


def check_write_counts(request: Request) -> None:
    for name, entries in _request_items(request, "BatchWriteItem").items():
        if isinstance(entries, list) and not 1 <= len(entries) <= MAX_BATCH_WRITES:
            raise ValidationError(
                f"1 validation error detected: Value '{{{show(name)}={show(entries)}}}' "
                "at 'requestItems' failed to satisfy constraint: Map value must satisfy "
                f"constraint: [Member must have length less than or equal to {MAX_BATCH_WRITES}, "
                "Member must have length greater than or equal to 1]"
            )


async def batch_get_item(call: Call) -> Response:
    """What does not fit in one response is returned as unprocessed."""
    entries: dict[str, Request] = call.request["RequestItems"]
    names = {label: parse_table_name(label, call.store.region) for label in entries}
    projections = await call.parsing(
        lambda: {label: read_projection(entry).projection for label, entry in entries.items()}
    )
    wanted = [(label, key) for label, entry in entries.items() for key in entry["Keys"]]
    if len(wanted) > MAX_BATCH_GET_KEYS:
        raise ValidationError("Too many items requested for the BatchGetItem call")

    def read() -> Awaitable[list[Image]]:
        tables = {label: call.serving(name) for label, name in names.items()}
        keys = [
            (tables[label], tables[label].definition.keys.parse_key(key)) for label, key in wanted
        ]
        refuse_repeats([ItemId.of(*each) for each in keys], in_transaction=False)
        return call.reader(*entries.values()).get_together(keys, MAX_BATCH_GET_BYTES)

    images = await call.store.catalog.retrying(read)
    meter = Meter(call.request)
    responses: dict[str, list[Any]] = {label: [] for label in entries}
    for (label, _), image in zip(wanted, images, strict=False):
        meter.read(label, image.size, read_rate(entries[label]))
        if image.json:
            responses[label].append(shown(image.json, projections[label]))
    unprocessed: dict[str, Request] = {}
    for label, key in wanted[len(images) :]:
        unprocessed.setdefault(label, {**entries[label], "Keys": []})["Keys"].append(key)
    return {"Responses": responses, "UnprocessedKeys": unprocessed, **meter.for_each_table()}


async def batch_write_item(call: Call) -> Response:
    actions: list[Action] = []
    for label, entries in call.request["RequestItems"].items():
        name = parse_table_name(label, call.store.region)
        actions += [_action(name, entry) for entry in entries]
    if len(actions) > MAX_BATCH_WRITES:
        raise ValidationError("Too many items requested for the BatchWriteItem call")

    async def commit() -> tuple[list[LocalWrite], Committed]:
        tables = {name: call.serving(name) for name in {each.table_name for each in actions}}
        writes = [_write(call, tables[each.table_name], each) for each in actions]
        refuse_repeats([write.item_id for write in writes], in_transaction=False)
        return writes, await call.store.committer.commit(BatchWrite(writes))

    try:
        writes, committed = await call.store.catalog.retrying(commit)
    except BatchTooLargeError:  # the items that it replaces are huge
        done = [await perform(call, each.table_name, lambda _, it=each: it) for each in actions]
        writes, committed = [write for write, _ in done], Committed([effect for _, effect in done])
    return {"UnprocessedItems": {}, **report_writes(call.request, writes, committed, CONSISTENT)}


def _request_items(request: Request, operation: str) -> Request:
    entries = request.get("RequestItems")
    if entries in (None, {}):
        raise ValidationError(f"The requestItems parameter is required for {operation}")
    return entries if isinstance(entries, dict) else {}


def _action(table_name: str, entry: Request) -> Action:
    if len(entry) != 1:
        raise ValidationError("A WriteRequest must have exactly one of PutRequest or DeleteRequest")
    if put := entry.get("PutRequest"):
        return Action.put(table_name, put["Item"])
    return Action.on_key("Delete", table_name, entry["DeleteRequest"]["Key"])


def _write(call: Call, table: Table, action: Action) -> LocalWrite:
    if not table.definition.keys.are_in(action.attributes):
        raise key_mismatch()  # unlike PutItem, a batch does not say how
    return call.write(table, action)
