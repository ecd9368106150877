"""A table as DynamoDB's `TableDescription` shows it."""

import uuid
from datetime import UTC, datetime

from ...dynamodb.tables import Throughput, table_arn
from ...storage.tables import State, Table, region_of
from .call import Response

_STATUS = {
    State.JOINING: "CREATING",
    State.ACTIVE: "ACTIVE",
    State.LEAVING: "DELETING",
    State.LEFT: "DELETING",
}


def describe(table: Table, item_count: int, size_bytes: int) -> Response:
    definition = table.definition
    keys = definition.keys.attributes
    arn = table_arn(region_of(table.replica), table.name)
    created_at = table.created_at_us // 1000 / 1000
    throughput = definition.throughput or Throughput(0, 0)
    is_updating = table.state is State.ACTIVE and not table.is_settled
    description: Response = {
        "TableName": table.name,
        "TableArn": arn,
        "TableId": str(uuid.uuid5(uuid.NAMESPACE_OID, table.replica)),  # regional, as on AWS
        "TableStatus": "UPDATING" if is_updating else _STATUS[table.state],
        "CreationDateTime": created_at,
        "KeySchema": [
            {"AttributeName": key.name, "KeyType": key_type}
            for key, key_type in zip(keys, ("HASH", "RANGE"), strict=False)
        ],
        "AttributeDefinitions": [
            {"AttributeName": key.name, "AttributeType": key.type} for key in keys
        ],
        "ProvisionedThroughput": {
            "ReadCapacityUnits": throughput.read_units,
            "WriteCapacityUnits": throughput.write_units,
            "NumberOfDecreasesToday": 0,
        },
        "ItemCount": item_count,
        "TableSizeBytes": size_bytes,
        "DeletionProtectionEnabled": False,
    }
    if definition.throughput is None:
        description["BillingModeSummary"] = {
            "BillingMode": "PAY_PER_REQUEST",
            "LastUpdateToPayPerRequestDateTime": created_at,
        }
    if definition.stream_view:
        label = datetime.fromtimestamp(created_at, UTC).isoformat(timespec="milliseconds")[:-6]
        description |= {
            "StreamSpecification": {
                "StreamEnabled": True,
                "StreamViewType": definition.stream_view,
            },
            "LatestStreamLabel": label,
            "LatestStreamArn": f"{arn}/stream/{label}",
        }
    if table.peers:
        description["GlobalTableVersion"] = "2019.11.21"
        description["Replicas"] = [
            {"RegionName": region_of(replica), "ReplicaStatus": _STATUS[state]}
            for replica, state in table.peers.items()
        ]
    return description
