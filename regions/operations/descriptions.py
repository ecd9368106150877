"""A table as DynamoDB's `TableDescription` shows it."""

import uuid
from collections.abc import Mapping, Sequence

from ...dynamodb.indexes import WARM_ON_DEMAND, Index, Throughput
from ...dynamodb.keys import KeyAttribute
from ...dynamodb.provisioning import TABLE
from ...dynamodb.scaling import throughput_in
from ...dynamodb.tables import ACCOUNT_ID, table_arn
from ...storage.catalog import Totals
from ...storage.tables import ROLLED_BACK, State, Table, region_of
from ...streams.names import stream_arn, stream_label
from .call import Response

STATUS = {
    State.JOINING: "CREATING",
    State.ACTIVE: "ACTIVE",
    State.LEAVING: "DELETING",
    State.ROLLED_BACK: "UPDATING",
    State.LEFT: "DELETING",
    State.EVICTED: "DELETING",
}


def describe(table: Table, totals: Mapping[int | None, Totals]) -> Response:
    definition = table.definition
    keys = definition.keys.attributes
    item_count, size_bytes = totals.get(None, Totals())
    is_updating = table.is_readable and not table.is_settled
    description: Response = {
        "TableName": table.name,
        "TableArn": table_arn(region_of(table.replica), table.name),
        "TableId": str(uuid.uuid5(uuid.NAMESPACE_OID, table.replica)),  # regional, as on AWS
        "TableStatus": "UPDATING" if is_updating else STATUS[table.state],
        "CreationDateTime": table.created_at_us // 1000 / 1000,
        "KeySchema": key_schema(keys[:1], keys[1:]),
        "AttributeDefinitions": [
            {"AttributeName": key.name, "AttributeType": key.type}
            for key in definition.key_attributes
        ],
        "ItemCount": item_count,
        "TableSizeBytes": size_bytes,
        "DeletionProtectionEnabled": table.replica in table.protected,
        **_capacity(table, TABLE, "ACTIVE"),
        **_stream(table),
        **_options(table),
    }
    if definition.throughput is None:
        description["BillingModeSummary"] = {
            "BillingMode": "PAY_PER_REQUEST",
            "LastUpdateToPayPerRequestDateTime": _changed_at(table, "throughput"),
        }
    elif definition.was_on_demand:
        description["BillingModeSummary"] = {"BillingMode": "PROVISIONED"}
    for index in definition.indexes:
        group = "LocalSecondaryIndexes" if index.is_local else "GlobalSecondaryIndexes"
        description.setdefault(group, []).append(_index(table, index, totals))
    if table.peers:
        description["GlobalTableVersion"] = "2019.11.21"
        description["DisassociationProtectionEnabled"] = table.disassociation == "protected"
        description["Replicas"] = [_replica(table, *peer) for peer in table.peers.items()]
    return description


def key_schema(partition: Sequence[KeyAttribute], sort: Sequence[KeyAttribute]) -> list[Response]:
    return [
        {"AttributeName": key.name, "KeyType": key_type}
        for keys, key_type in ((partition, "HASH"), (sort, "RANGE"))
        for key in keys
    ]


def _replica(table: Table, replica: str, state: State) -> Response:
    region = region_of(replica)
    description = {"RegionName": region, "ReplicaStatus": STATUS[state]}
    if state is State.ROLLED_BACK:
        description |= {"ReplicaStatus": "REGION_DISABLED", "ReplicaStatusDescription": ROLLED_BACK}
    return {**description, "ReplicaArn": table_arn(region, table.name)}


def _index(table: Table, index: Index, totals: Mapping[int | None, Totals]) -> Response:
    layout, state = index.layout, table.index_states[index.name]
    item_count, size_bytes = totals.get(state.index_id, Totals())
    included = {"NonKeyAttributes": layout.included} if layout.included else {}
    description = {
        "IndexName": index.name,
        "IndexArn": f"{table_arn(region_of(table.replica), table.name)}/index/{index.name}",
        "KeySchema": key_schema(layout.partition, layout.sort),
        "Projection": {"ProjectionType": layout.projection, **included},
        "ItemCount": item_count,
        "IndexSizeBytes": size_bytes,
    }
    if index.is_local:
        return description
    status = "ACTIVE" if state.is_built else "CREATING"
    description |= {"IndexStatus": status, **_capacity(table, index.name, status)}
    return description if state.is_built else {**description, "Backfilling": True}


def _capacity(table: Table, name: str, status: str) -> Response:
    throughput = throughput_in(table.definition, region_of(table.replica), name)
    capacity = table.definition.resources[name].capacity
    provisioned, warm = throughput or Throughput(0, 0), throughput or WARM_ON_DEMAND
    maximum = capacity.on_demand_maximum
    return {
        "ProvisionedThroughput": {
            "ReadCapacityUnits": provisioned.read_units,
            "WriteCapacityUnits": provisioned.write_units,
            "NumberOfDecreasesToday": 0,
        },
        "WarmThroughput": {
            "ReadUnitsPerSecond": warm.read_units,
            "WriteUnitsPerSecond": warm.write_units,
            **capacity.warm,
            "Status": status,
        },
        **({"OnDemandThroughput": maximum} if maximum else {}),
    }


def _stream(table: Table) -> Response:
    description: Response = {}
    if view := table.definition.stream_view:
        description["StreamSpecification"] = {"StreamEnabled": True, "StreamViewType": view}
    if table.stream_ms is not None:
        description["LatestStreamLabel"] = stream_label(table.stream_ms)
        description["LatestStreamArn"] = stream_arn(table, table.stream_ms)
    return description


def _options(table: Table) -> Response:
    description: Response = {}
    if table_class := table.definition.table_class:
        description["TableClassSummary"] = {"TableClass": table_class}
    if key := table.definition.encryption_key:
        if not key.startswith("arn:"):
            resource = key if key.startswith("alias/") else f"key/{key}"
            key = f"arn:aws:kms:{region_of(table.replica)}:{ACCOUNT_ID}:{resource}"
        encryption = {"Status": "ENABLED", "SSEType": "KMS", "KMSMasterKeyArn": key}
        description["SSEDescription"] = encryption
    return description


def _changed_at(table: Table, setting: str) -> float:
    time_us, _ = table.versions.get(setting, (table.created_at_us, ""))
    return time_us // 1000 / 1000
