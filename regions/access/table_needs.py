"""The permissions that calls on tables, streams, backups and buckets need."""

from collections.abc import Callable, Iterator

from ...dynamodb.shapes import Request, Service
from ...dynamodb.tables import parse_table_name, table_arn
from ...storage.store import Store
from ...streams import names
from .policies import ATTRIBUTES, EVERY, LEADING_KEYS, REQUESTED_REGION, SELECT, Need, Values

_ALL_ITEMS: dict[str, Values] = {
    LEADING_KEYS: EVERY,
    ATTRIBUTES: EVERY,
    SELECT: ("ALL_ATTRIBUTES",),
}
_REACH_ALL_ITEMS = frozenset(
    (
        *("GetRecords", "CreateBackup", "RestoreTableFromBackup", "RestoreTableToPointInTime"),
        *("ExportTableToPointInTime", "ImportTable", "DeleteTable", "UpdateTimeToLive"),
    )
)

_Resource = Callable[[Request, Store], str]


def table_needs(service: Service, operation: str, request: Request, store: Store) -> Iterator[Need]:
    if service == "application-autoscaling":
        yield Need(f"{service}:{operation}", "*", {})
        if operation == "RegisterScalableTarget" and request.get("Tags"):
            yield Need(f"{service}:TagResource", "*", {})
        return
    resource = RESOURCES[operation](request, store)
    yield Need(
        f"dynamodb:{operation}", resource, _ALL_ITEMS if operation in _REACH_ALL_ITEMS else {}
    )
    if operation == "CreateTable" and request.get("Tags"):
        yield Need("dynamodb:TagResource", resource, {})
    elif operation == "UpdateTable":
        yield from _of_replicas(request, store)
    elif operation.startswith("RestoreTable"):
        yield Need("dynamodb:BatchWriteItem", _table("TargetTableName")(request, store), _ALL_ITEMS)
    elif operation == "ExportTableToPointInTime":
        folder = f"{request.get('S3Prefix', '').removesuffix('/')}/AWSDynamoDB/".removeprefix("/")
        yield Need("s3:PutObject", f"arn:aws:s3:::{request['S3Bucket']}/{folder}", {}, True)
    elif operation == "ImportTable":  # or it could read the export of any table
        source = request["S3BucketSource"]
        prefix = f"arn:aws:s3:::{source['S3Bucket']}/{source.get('S3KeyPrefix', '')}"
        yield Need("s3:GetObject", prefix, {}, True)


def _of_replicas(request: Request, store: Store) -> Iterator[Need]:
    name = parse_table_name(request["TableName"], store.region)
    for update in request.get("ReplicaUpdates", []):
        for action, arguments in update.items():
            region = arguments["RegionName"]
            verb, context = ("Create", _ALL_ITEMS) if action == "Create" else ("Delete", {})
            context = {**context, REQUESTED_REGION: (region,)}
            yield Need(f"dynamodb:{verb}TableReplica", table_arn(region, name), context)


def _table(*parameters: str, below: str = "") -> _Resource:
    """The table that one of the parameters names, or else all tables."""

    def resource(request: Request, store: Store) -> str:
        given = [request[each] for each in parameters if each in request]
        name = parse_table_name(given[0], store.region) if given else "*"
        return table_arn(store.region, name) + below

    return resource


def _as_given(parameter: str) -> _Resource:
    """A backup, an export or an import is found only by its exact ARN."""
    return lambda request, _: request[parameter]


def _stream(request: Request, store: Store) -> str:
    name, stream_ms = names.parse_stream_arn(request["StreamArn"], store.region)
    return f"{table_arn(store.region, name)}/stream/{names.stream_label(stream_ms)}"


def _stream_of_iterator(request: Request, store: Store) -> str:
    iterator = names.Iterator.parse(request["ShardIterator"])
    if (table := store.catalog.with_replica(iterator.replica)) is None:
        raise names.no_such_shard()
    return names.stream_arn(table, iterator.stream_ms)


def _imported(request: Request, store: Store) -> str:
    return _table("TableName")(request["TableCreationParameters"], store)


RESOURCES: dict[str, _Resource] = {
    **dict.fromkeys(
        (
            *("CreateTable", "DescribeTable", "UpdateTable", "DeleteTable", "ListTables"),
            *("DescribeTimeToLive", "UpdateTimeToLive", "CreateBackup"),
            *("DescribeTableReplicaAutoScaling", "UpdateTableReplicaAutoScaling"),
            *("DescribeContinuousBackups", "UpdateContinuousBackups"),
        ),
        _table("TableName"),
    ),
    **dict.fromkeys(("TagResource", "UntagResource", "ListTagsOfResource"), _table("ResourceArn")),
    **dict.fromkeys(("DescribeLimits", "DescribeEndpoints"), lambda *_: "*"),
    **dict.fromkeys(
        ("DescribeBackup", "DeleteBackup", "RestoreTableFromBackup"), _as_given("BackupArn")
    ),
    "ListBackups": _table("TableName", below="/backup/*"),
    "RestoreTableToPointInTime": _table("SourceTableName", "SourceTableArn"),
    **dict.fromkeys(("ExportTableToPointInTime", "ListExports", "ListImports"), _table("TableArn")),
    "DescribeExport": _as_given("ExportArn"),
    "ImportTable": _imported,
    "DescribeImport": _as_given("ImportArn"),
    "ListStreams": _table("TableName", below="/stream/*"),
    **dict.fromkeys(("DescribeStream", "GetShardIterator"), _stream),
    "GetRecords": _stream_of_iterator,
}
