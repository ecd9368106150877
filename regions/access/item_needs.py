"""The permissions that calls on items need. They depend on the table, which names the key."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ...dynamodb.actions import wants_item_on_failure
from ...dynamodb.errors import DynamoDBError
from ...dynamodb.expressions.reading import ExpressionReader, Expressions
from ...dynamodb.expressions.tree import Call, Constant, Edit, Node, Path, paths_in, walk
from ...dynamodb.partiql.binding import read_statement
from ...dynamodb.partiql.narrowing import stretches
from ...dynamodb.partiql.parser import Statement
from ...dynamodb.partiql.planning import return_values
from ...dynamodb.reads import Source
from ...dynamodb.shapes import Request
from ...dynamodb.spans import as_key_test
from ...dynamodb.tables import TableDefinition, parse_table_name
from ...dynamodb.values import Item, normalize_value
from .policies import (
    ATTRIBUTES,
    EVERY,
    FULL_TABLE_SCAN,
    LEADING_KEYS,
    RETURN_VALUES,
    SELECT,
    Context,
    Values,
)

_read_get = ExpressionReader("ProjectionExpression")
_read_write = ExpressionReader("UpdateExpression", "ConditionExpression")
_read_page = ExpressionReader("ProjectionExpression", "FilterExpression", "KeyConditionExpression")


class ItemNeed(NamedTuple):
    action: str
    table_name: str
    context: Callable[[TableDefinition | None], Context]  # given None, there is no such table
    index_name: str | None = None
    enclosing: str | None = None


Needs = Callable[[Request, str], Iterable[ItemNeed]]
"""Takes a request of a sound shape, and the region."""


def _get(action: str, request: Request, region: str) -> ItemNeed:
    key = request["Key"]
    is_projected = "ProjectionExpression" in request or "AttributesToGet" in request

    def attributes() -> Values:
        return _named(_read_get(request)).union(key) if is_projected else EVERY

    def context(table: TableDefinition | None) -> Context:
        return {
            LEADING_KEYS: _key_of(key, table),
            ATTRIBUTES: attributes,
            SELECT: ("SPECIFIC_ATTRIBUTES" if is_projected else "ALL_ATTRIBUTES",),
        }

    return ItemNeed(action, parse_table_name(request["TableName"], region), context)


def _write(action: str, request: Request, region: str) -> ItemNeed:
    given = request["Item"] if "Item" in request else request["Key"]
    returned = _returned(request, request.get("ReturnValues"))

    def attributes() -> Values:
        return EVERY if _is_whole(returned) else _named(_read_write(request)).union(given)

    def context(table: TableDefinition | None) -> Context:
        keys = _key_of(given, table)
        return {LEADING_KEYS: keys, ATTRIBUTES: attributes, RETURN_VALUES: returned}

    return ItemNeed(action, parse_table_name(request["TableName"], region), context)


def _page(action: str, request: Request, region: str) -> ItemNeed:
    index_name = request.get("IndexName")
    select = "ALL_PROJECTED_ATTRIBUTES" if index_name else "ALL_ATTRIBUTES"
    if "ProjectionExpression" in request or "AttributesToGet" in request:
        select = "SPECIFIC_ATTRIBUTES"
    select = request.get("Select", select)

    def context(table: TableDefinition | None) -> Context:
        if (source := _source(table, index_name)) is None:
            return {SELECT: (select,)}

        def keys() -> Values:
            return _keys_tested(_read_page(request).key_condition, source)

        def attributes() -> Values:
            return _shown(source, select, _named(_read_page(request)))

        leading = keys if action == "Query" else EVERY
        return {LEADING_KEYS: leading, ATTRIBUTES: attributes, SELECT: (select,)}

    return ItemNeed(action, parse_table_name(request["TableName"], region), context, index_name)


def _batch_get(request: Request, region: str) -> Iterator[ItemNeed]:
    for label, entry in request["RequestItems"].items():
        for key in entry["Keys"]:
            yield _get("BatchGetItem", {**entry, "TableName": label, "Key": key}, region)


def _batch_write(request: Request, region: str) -> Iterator[ItemNeed]:
    for label, entries in request["RequestItems"].items():
        for write in (each for entry in entries for each in entry.values()):
            yield _write("BatchWriteItem", {**write, "TableName": label}, region)


def _transact(operation: str, request: Request, region: str) -> Iterator[ItemNeed]:
    for kind, part in (each for entry in request["TransactItems"] for each in entry.items()):
        need = (_get if kind == "Get" else _write)(f"{kind}Item", part, region)
        yield need._replace(enclosing=operation)


def _statements(requests: list[Request], enclosing: str | None) -> Iterator[ItemNeed]:
    for request in requests:
        with suppress(DynamoDBError):  # the operation refuses it too, in its own words
            statement = read_statement(request["Statement"], request.get("Parameters", []))
            is_read = statement.verb in ("SELECT", "EXISTS")
            action = f"PartiQL{'Select' if is_read else statement.verb.title()}"
            context = partial(_statement_context, request, statement)
            yield ItemNeed(action, statement.table_name, context, statement.index_name, enclosing)


def _statement_context(
    request: Request, statement: Statement, table: TableDefinition | None
) -> Context:
    if (source := _source(table, statement.index_name)) is None:
        return {}
    named = _names_in(*statement.columns, statement.where, *_nodes_of(statement.edits))
    keys = _keys_tested(statement.where, source)
    if statement.verb == "SELECT":
        select = "ALL_PROJECTED_ATTRIBUTES" if source.index else "ALL_ATTRIBUTES"
        select = "SPECIFIC_ATTRIBUTES" if statement.columns else select
        is_scan = _scans(statement, source)
        return {
            LEADING_KEYS: EVERY if is_scan else keys,
            ATTRIBUTES: _shown(source, select, named),
            SELECT: (select,),
            FULL_TABLE_SCAN: ("true" if is_scan else "false",),
        }
    if isinstance(statement.item, Constant):
        item = statement.item.value.get("M", {})
        keys, named = _key_of(item, table), set(item)
    returned = _returned(request, return_values(statement))
    attributes = EVERY if _is_whole(returned) else named
    return {LEADING_KEYS: keys, ATTRIBUTES: attributes, RETURN_VALUES: returned}


def _scans(statement: Statement, source: Source) -> bool:
    try:
        return statement.where is None or stretches(statement.where, source.layout) is None
    except DynamoDBError:  # it is refused as a page, but may yet run as a read of one item
        return False


def _source(table: TableDefinition | None, index_name: str | None) -> Source | None:
    """None if it does not exist, so that the call will reach no item."""
    index = table.index(index_name) if table and index_name else None
    return Source(table, index) if table and bool(index) == bool(index_name) else None


def _key_of(item: Item, table: TableDefinition | None) -> list[str]:
    name = table.keys.partition.name if table else None
    return [_as_text(item[name])] if name in item else []


def _keys_tested(condition: Node | None, source: Source) -> list[str]:
    """Every value that the partition key is anywhere said to equal."""
    key, found = Path((source.layout.partition[0].name,)), []
    for node in walk(condition):
        if (test := as_key_test(node)) and test[:2] == (key.attribute, "="):
            found += test.values
        elif isinstance(node, Call) and node.name == "IN" and node.operands[0] == key:
            found += (each.value for each in node.operands if isinstance(each, Constant))
    return list(map(_as_text, found))


def _as_text(value: Any) -> str:
    """As it is stored, so that 1.0 is not another key than 1."""
    normalize_value(value)
    (content,) = value.values()
    return str(content)


def _shown(source: Source, select: str, named: set[str]) -> Values:
    """The attributes that a page tests or shows. Its last key shows the key attributes."""
    keys = source.definition.keys
    if select == "ALL_PROJECTED_ATTRIBUTES" and (names := source.layout.projected_names(keys)):
        return named.union(names)
    if select.startswith("ALL_"):
        return EVERY
    return named.union(each.name for each in keys.attributes + source.layout.attributes)


def _returned(request: Request, choice: str | None) -> set[str]:
    on_failure = {"ALL_OLD"} if wants_item_on_failure(request) else set[str]()
    return (on_failure | {choice or "NONE"}) - {"NONE"} or {"NONE"}


def _is_whole(returned: set[str]) -> bool:
    return any(each.startswith("ALL_") for each in returned)


def _named(found: Expressions) -> set[str]:
    projected = found.projection.paths if found.projection else ()
    edited = _nodes_of(found.update.edits if found.update else ())
    return _names_in(found.condition, found.key_condition, *projected, *edited)


def _nodes_of(edits: Iterable[Edit]) -> list[Node | None]:
    return [node for edit in edits for node in (edit.path, edit.operand)]


def _names_in(*roots: Node | None) -> set[str]:
    return {path.attribute for path in paths_in(*roots)}


def _one(need: Callable[[str, Request, str], ItemNeed], action: str) -> Needs:
    return lambda request, region: (need(action, request, region),)


ITEM_NEEDS: dict[str, Needs] = {
    "GetItem": _one(_get, "GetItem"),
    **{name: _one(_write, name) for name in ("PutItem", "UpdateItem", "DeleteItem")},
    **{name: _one(_page, name) for name in ("Query", "Scan")},
    "BatchGetItem": _batch_get,
    "BatchWriteItem": _batch_write,
    **{name: partial(_transact, name) for name in ("TransactGetItems", "TransactWriteItems")},
    "ExecuteStatement": lambda request, _: _statements([request], None),
    "BatchExecuteStatement": lambda request, _: _statements(request["Statements"], None),
    "ExecuteTransaction": lambda request, _: _statements(
        request["TransactStatements"], "ExecuteTransaction"
    ),
}
