"""CreateTable, DescribeTable, ListTables, UpdateTable and DeleteTable."""

import uuid

from ...dynamodb.errors import ResourceNotFoundError, ValidationError, invalid_parameter
from ...dynamodb.limits import MAX_TABLES_PER_PAGE
from ...dynamodb.shapes import Request, refuse_other_members
from ...dynamodb.tables import parse_definition
from ...storage.tables import State, Table, new_replica_id
from .call import Call, Response
from .descriptions import describe

_REPLICA_ACTIONS = frozenset({"Create", "Delete"})


async def create_table(call: Call) -> Response:
    definition = parse_definition(call.request)
    replica = new_replica_id(call.store.region)
    table = await call.store.catalog.create(
        call.table_name, str(uuid.uuid4()), replica, definition, {replica: State.ACTIVE}
    )
    return {"TableDescription": describe(table, item_count=0, size_bytes=0)}


async def describe_table(call: Call) -> Response:
    table = await _existing(call)
    return {"Table": describe(table, *await call.store.catalog.totals(table))}


async def list_tables(call: Call) -> Response:
    await call.store.catalog.refresh()
    after = call.request.get("ExclusiveStartTableName", "")
    limit = call.request.get("Limit", MAX_TABLES_PER_PAGE)
    names = sorted(table.name for table in call.store.catalog.tables() if table.name > after)
    if len(names) > limit:
        return {"TableNames": names[:limit], "LastEvaluatedTableName": names[limit - 1]}
    return {"TableNames": names}


async def update_table(call: Call) -> Response:
    action, region = _replica_update(call.request)
    table = await _existing(call)
    totals = await call.store.catalog.totals(table)
    change = call.membership.add_replica if action == "Create" else call.membership.remove_replica
    table = await change(table, region)
    await call.membership.wait_briefly(table)
    return {"TableDescription": describe(table, *totals)}


async def delete_table(call: Call) -> Response:
    table = await _existing(call)
    totals = await call.store.catalog.totals(table)
    table = await call.membership.leave(table)
    await call.membership.wait_briefly(table)
    return {"TableDescription": describe(table, *totals)}


async def _existing(call: Call) -> Table:
    await call.store.catalog.refresh()
    table = call.store.catalog.named(call.table_name)
    if table is None:
        raise ResourceNotFoundError(
            f"Requested resource not found: Table: {call.table_name} not found"
        )
    return table


def _replica_update(request: Request) -> tuple[str, str]:
    """The one action that the request asks for, and its region."""
    if "ReplicaUpdates" not in request:
        raise ValidationError(
            "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, "
            "GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates is required"
        )
    actions: list[tuple[str, Request]] = []
    for update in request["ReplicaUpdates"]:
        refuse_other_members(update, _REPLICA_ACTIONS, "ReplicaUpdates")
        if not update:
            raise invalid_parameter("Each of ReplicaUpdates must hold an action")
        actions += update.items()
    if len(actions) > 1:
        raise ValidationError(
            "Update table operation with more than one create or delete replica actions not allowed"
        )
    ((action, arguments),) = actions
    refuse_other_members(arguments, frozenset({"RegionName"}), f"ReplicaUpdates.{action}")
    return action, arguments["RegionName"]
