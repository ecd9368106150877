"""The two tables, as CreateTable requests, and how to read them a page at a time."""

from collections.abc import Callable, Iterator
from typing import Any

Row = dict[str, Any]

JOURNAL_INDEX = "GetJournalRowsIndex"
SNAPSHOT_INDEX = "GetSnapshotRowsIndex"
TAGS_INDEX = "TagsIndex"
PAGE_ROWS = 100


def _key_schema(*names: str) -> list[dict[str, str]]:
    roles = zip(names, ("HASH", "RANGE"), strict=False)
    return [{"AttributeName": name, "KeyType": role} for name, role in roles]


def _table(name: str, indexes: dict[str, list[str]]) -> dict[str, Any]:
    attributes = ["pkey", "skey", *(key for keys in indexes.values() for key in keys)]
    return {
        "TableName": name,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": _key_schema("pkey", "skey"),
        "AttributeDefinitions": [
            {"AttributeName": each, "AttributeType": "N" if each == "sequence-nr" else "S"}
            for each in attributes
        ],
        "GlobalSecondaryIndexes": [
            {
                "IndexName": index,
                "KeySchema": _key_schema(*keys),
                "Projection": {"ProjectionType": "ALL"},
            }
            for index, keys in indexes.items()
        ],
        "StreamSpecification": {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    }


_BY_ENTITY = ["persistence-id", "sequence-nr"]
JOURNAL = _table("Journal", {JOURNAL_INDEX: _BY_ENTITY, TAGS_INDEX: ["tags"]})
SNAPSHOT = _table("Snapshot", {SNAPSHOT_INDEX: _BY_ENTITY})


def all_rows(read: Callable[..., Any], **request: Any) -> Iterator[Row]:
    """`read` is a table's `query` or `scan`."""
    while True:
        page = read(Limit=PAGE_ROWS, **request)
        yield from page["Items"]
        if "LastEvaluatedKey" not in page:
            return
        request["ExclusiveStartKey"] = page["LastEvaluatedKey"]


def require_bytes(payload: object) -> None:
    """DynamoDB would store a text or a number too, and then no replay could pass that row."""
    if not isinstance(payload, bytes):
        raise ValueError(f"a message or a state must be bytes, not {type(payload).__name__}")
