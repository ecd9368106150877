"""The DynamoDB operations that a region serves."""

from . import items, tables
from .call import Operation

_WRITE_OPTIONS = ("ReturnValues", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics")
_READ_OPTIONS = ("ConsistentRead", "ReturnConsumedCapacity")

OPERATIONS = {
    "CreateTable": Operation(
        tables.create_table,
        *("TableName", "KeySchema", "AttributeDefinitions"),
        *("BillingMode", "ProvisionedThroughput", "StreamSpecification"),
    ),
    "DescribeTable": Operation(tables.describe_table, "TableName"),
    "ListTables": Operation(tables.list_tables, "ExclusiveStartTableName", "Limit"),
    "UpdateTable": Operation(tables.update_table, "TableName", "ReplicaUpdates"),
    "DeleteTable": Operation(tables.delete_table, "TableName"),
    "PutItem": Operation(items.put_item, "TableName", "Item", *_WRITE_OPTIONS),
    "DeleteItem": Operation(items.delete_item, "TableName", "Key", *_WRITE_OPTIONS),
    "GetItem": Operation(items.get_item, "TableName", "Key", *_READ_OPTIONS),
    "Scan": Operation(
        items.scan, "TableName", "ExclusiveStartKey", "Limit", "Select", *_READ_OPTIONS
    ),
}
