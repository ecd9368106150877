"""Reads scenario files. A mistake in a name or a value is found here, before anything runs."""

import difflib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, cast

from ...dynamodb.errors import DynamoDBError
from ...dynamodb.keys import KeyAttribute, KeySchema
from ...dynamodb.tables import is_table_name
from ...dynamodb.values import Item, normalize_item, type_of
from ...regions.errors import SetupError
from ...regions.settings import MAX_REGIONS, nearest, parse_name
from ...storage.conditions import MAX_DELAY_S, MAX_DURATION_S, MAX_SKEW_S, MAX_STEPS
from ..clients import aws_regions
from ..cluster import Cluster
from ..local.folder import DEFAULT_REGIONS
from ..plain import shown_item, shown_name
from . import actions, expectations
from .nodes import Node, documents
from .stage import SUFFIX_LENGTH, Scenario, Step, Table

SHIPPED = Path(__file__).with_name("shipped")
MAX_WAIT_S = 3600
MAX_TRANSACTION_ITEMS = 100

_KEY_TYPES: dict[str, Any] = {"string": "S", "number": "N", "binary": "B"}
_WRITE_FIELDS = {  # those that are required, and the others
    "put": (("item",), ("if",)),
    "update": (("key",), ("set", "add", "remove", "if")),
    "delete": (("key",), ("if",)),
    "check": (("key", "if"), ()),
}
_LINK = ("from", "to")
_FAULT_FIELDS = {
    "pause": (_LINK, ("table",)),
    "isolate": (("region",), ("table",)),
    "delay": ((*_LINK, "by"), ("jitter", "table")),
    "duplicate": (_LINK, ("share", "table")),
    "drop": (_LINK, ("share", "table")),
    "skew": (("region", "by"), ("behind",)),
    "outage": (("region",), ()),
}
_EXPECTED = ("item", "absent", "items", "lost_writes")


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_scenarios(given: str, available: Sequence[str] | None) -> list[Scenario]:
    """`given` is a path or a shipped name. `available` has a running cluster's regions."""
    path = Path(given)
    if not path.exists() and given in shipped_names():
        path = SHIPPED / f"{given}.yaml"
    elif not path.exists():
        beside = [str(each) for each in path.parent.glob("*.y*ml")]
        meant = nearest(given, [*beside, *shipped_names()])
        raise SetupError(
            f"there is no scenario {given}{f'; did you mean {meant}?' if meant else ''}"
        )
    if not (roots := documents(path)):
        raise SetupError(f"{path} is empty; a scenario needs tables and steps")
    return [_scenario(root, available) for root in roots]


def _scenario(root: Node, available: Sequence[str] | None) -> Scenario:
    fields = root.fields(("tables", "steps"), ("name", "regions"))
    regions = list(available or DEFAULT_REGIONS)
    if "regions" in fields:
        regions = _regions(fields["regions"], available)
    tables = {name.text(): _table(name, body) for name, body in fields["tables"].pairs()}
    if not tables:
        raise fields["tables"].error("a scenario needs a table")
    reader = _StepReader(regions, tables)
    steps = [(each.line, reader.step(each)) for each in fields["steps"].elements()]
    if not steps:
        raise fields["steps"].error("a scenario needs a step")
    name = fields["name"].label() if "name" in fields else root.path.stem
    return Scenario(name, str(root.path), root.line, regions, list(tables.values()), steps)


def _regions(node: Node, available: Sequence[str] | None) -> list[str]:
    regions: list[str] = []
    for each in node.elements():
        name = each.choice(available, "a region of the cluster") if available else _new_region(each)
        if name in regions:
            raise each.error(f"{name} is listed twice")
        regions.append(name)
    if not 1 <= len(regions) <= MAX_REGIONS:
        raise node.error(f"list 1 to {MAX_REGIONS} regions")
    return regions


def _new_region(node: Node) -> str:
    """A throwaway cluster takes any name, but one that is nearly AWS's is a slip."""
    try:
        name = parse_name(node.text())
    except ValueError as cure:
        raise node.error(f"{node.text()!r} is not a region's name; {cure}") from None
    real = aws_regions()
    if name not in real and (meant := difflib.get_close_matches(name, real, n=1, cutoff=0.8)):
        raise node.error(f"{name!r} is not a region of AWS; did you mean {meant[0]}?")
    return name


def _table(name: Node, body: Node) -> Table:
    if not (is_table_name(name.text()) and is_table_name(name.text() + "x" * SUFFIX_LENGTH)):
        longest = 255 - SUFFIX_LENGTH
        raise name.error(f"a table's name has 3 to {longest} letters, digits, '_', '.' and '-'")
    fields = body.fields(("partition_key",), ("sort_key", "items"))
    keys = KeySchema(
        *(_key_attribute(fields[k]) for k in ("partition_key", "sort_key") if k in fields)
    )
    if keys.sort and keys.sort.name == keys.partition.name:
        raise fields["sort_key"].error("the sort key needs a name of its own")
    return Table(name.text(), keys, _items(fields["items"], keys) if "items" in fields else [])


def _key_attribute(node: Node) -> KeyAttribute:
    if not node.is_mapping:
        return KeyAttribute(node.label(), "S")
    if len(pairs := node.pairs()) != 1:
        raise node.error("write a name, or one name and its type, as in {id: number}")
    return KeyAttribute(
        pairs[0][0].label(), _KEY_TYPES[pairs[0][1].choice(_KEY_TYPES, "a key type")]
    )


def _attributes(node: Node, keys: KeySchema) -> Item:
    key_types = {each.name: each.type for each in keys.attributes}
    item = {
        name: value.key_value(key_types[name]) if name in key_types else value.value()
        for name, value in node.attributes().items()
    }
    try:
        normalize_item(item)
    except (DynamoDBError, UnicodeError) as error:
        raise node.error(f"DynamoDB would refuse this: {error}") from None
    return item


def _item(node: Node, keys: KeySchema, *, is_key: bool = False) -> Item:
    names = [each.name for each in keys.attributes]
    if is_key:
        node.fields(names)
    item = _attributes(node, keys)
    for name in names:
        if name not in item:
            similar = nearest(name, item)
            hint = f"; it has {shown_name(similar)}" if similar else ""
            raise node.error(f"the item lacks its key {shown_name(name)}{hint}")
    try:
        keys.key_of_item(item)
    except DynamoDBError as error:
        raise node.error(f"DynamoDB would refuse this: {error}") from None
    return keys.project(item) if is_key else item


def _items(node: Node, keys: KeySchema) -> list[Item]:
    items: dict[object, Item] = {}
    for each in node.elements():
        item = _item(each, keys)
        if items.setdefault(keys.key_of_item(item), item) is not item:
            raise each.error(f"the key {shown_item(keys.project(item))} is listed twice")
    return list(items.values())


class _StepReader:
    def __init__(self, regions: list[str], tables: dict[str, Table]) -> None:
        self._regions = regions
        self._tables = tables
        self._readers: dict[str, Callable[[str, Node], Step]] = {
            **dict.fromkeys(_WRITE_FIELDS, self._single_write),
            "transaction": self._transaction,
            "get": self._get,
            **dict.fromkeys(_FAULT_FIELDS, self._fault),
            "step": self._step,
            "heal": self._heal,
            "wait": self._wait,
            "enable_ttl": self._enable_ttl,
            "expect": self._expect,
            "note": lambda _, body: actions.Note(body.label()),
        }

    def step(self, node: Node) -> Step:
        if node.is_mapping:
            kind, body = _only_pair(node, self._readers, "a step")
            return self._readers[kind](kind, body)
        kind = node.choice(self._readers, "a step")
        if kind not in ("heal", "wait"):
            raise node.error(f"{kind} needs more, after a colon")
        return self._readers[kind](kind, node.as_null())

    def _region(self, node: Node) -> str:
        return node.choice(self._regions, "a region of this scenario")

    def _table(self, node: Node, fields: dict[str, Node]) -> Table:
        if "table" in fields:
            return self._tables[fields["table"].choice(self._tables, "a table of this scenario")]
        if len(self._tables) > 1:
            raise node.error("this lacks 'table', as the scenario has several")
        return next(iter(self._tables.values()))

    def _some_tables(self, node: Node, fields: dict[str, Node]) -> list[str]:
        return [self._table(node, fields).name] if "table" in fields else list(self._tables)

    def _single_write(self, kind: str, body: Node) -> Step:
        required, optional = _WRITE_FIELDS[kind]
        fields = body.fields(("region", *required), ("table", *optional, "fails"))
        write = self._write(kind, body, fields)
        return actions.Writes(
            self._region(fields["region"]), [write], False, _failure(fields, [write])
        )

    def _transaction(self, _: str, body: Node) -> Step:
        fields = body.fields(("region", "writes"), ("fails",))
        writes: list[actions.Write] = []
        for each in fields["writes"].elements():
            kind, member = _only_pair(each, _WRITE_FIELDS, "a write")
            required, optional = _WRITE_FIELDS[kind]
            write = self._write(kind, member, member.fields(required, ("table", *optional)))
            if any((other.table, other.key) == (write.table, write.key) for other in writes):
                raise each.error("a transaction can name an item only once")
            writes.append(write)
        if not 1 <= len(writes) <= MAX_TRANSACTION_ITEMS:
            raise fields["writes"].error(f"list 1 to {MAX_TRANSACTION_ITEMS} writes")
        return actions.Writes(
            self._region(fields["region"]), writes, True, _failure(fields, writes)
        )

    def _write(self, kind: Any, body: Node, fields: dict[str, Node]) -> actions.Write:
        table = self._table(body, fields)
        keys, condition = table.keys, _condition(fields.get("if"), table.keys)
        if kind == "put":
            item = _item(fields["item"], keys)
            return actions.Write(kind, table.name, keys.project(item), item, condition=condition)
        key = _item(fields["key"], keys, is_key=True)
        assigned, added = (
            _attributes(fields[k], keys) if k in fields else {} for k in ("set", "add")
        )
        removed = (
            tuple(each.text() for each in fields["remove"].elements()) if "remove" in fields else ()
        )
        changed = [*key, *assigned, *added, *removed]
        if kind == "update" and len(changed) == len(key):
            raise body.error("an update needs something to set, add or remove")
        if twice := [name for name in changed if changed.count(name) > 1]:
            raise body.error(f"{shown_name(twice[0])} is part of the key, or is changed twice")
        if any(type_of(each) not in ("N", "SS", "NS", "BS") for each in added.values()):
            raise fields["add"].error("add takes plain numbers, with no leading zero, and sets")
        return actions.Write(kind, table.name, key, {}, assigned, added, removed, condition)

    def _get(self, _: str, body: Node) -> Step:
        fields = body.fields(("region", "key"), ("table", "fails"))
        table = self._table(body, fields)
        key = _item(fields["key"], table.keys, is_key=True)
        return actions.Get(self._region(fields["region"]), table.name, key, _failure(fields))

    def _fault(self, kind: str, body: Node) -> Step:
        required, optional = _FAULT_FIELDS[kind]
        is_short = required == ("region",) and not body.is_mapping
        fields = {"region": body} if is_short else body.fields(required, (*optional, "duration"))
        return actions.SetFault(getattr(Cluster, kind), self._arguments(kind, body, fields))

    def _step(self, kind: str, body: Node) -> Step:
        fields = body.fields(_LINK, ("count", "table"))
        return actions.LetThrough(self._arguments(kind, body, fields))

    def _heal(self, kind: str, body: Node) -> Step:
        fields = {} if body.is_null else body.fields((), (*_LINK, "table"))
        if ("from" in fields) != ("to" in fields):
            raise body.error("name both ends of a link, or neither")
        return actions.Heal(self._arguments(kind, body, fields))

    def _arguments(self, kind: str, body: Node, fields: dict[str, Node]) -> dict[str, Any]:
        """For the method of `Cluster` that has the step's name."""
        readers: dict[str, Callable[[Node], object]] = {
            **dict.fromkeys((*_LINK, "region"), self._region),
            "table": lambda _: self._table(body, fields).name,
            "by": lambda node: node.seconds(MAX_SKEW_S if kind == "skew" else MAX_DELAY_S),
            "jitter": lambda node: node.seconds(MAX_DELAY_S),
            "duration": lambda node: node.seconds(MAX_DURATION_S, lowest=0.001),
            "share": Node.share,
            "behind": Node.boolean,
            "count": lambda node: node.whole_number(1, MAX_STEPS),
        }
        given = {name: readers[name](node) for name, node in fields.items()}
        if "from" in given:
            given["origin"], given["destination"] = given.pop("from"), given.pop("to")
            if given["origin"] == given["destination"]:
                raise body.error(f"{given['origin']} has no link to itself; name two regions")
        return given

    def _wait(self, _: str, body: Node) -> Step:
        if not (body.is_null or body.is_mapping):
            raise body.error(
                "wait is for replication, not for a time; to limit it, write {timeout: 5s}"
            )
        fields = {} if body.is_null else body.fields((), ("table", "timeout"))
        timeout = fields.get("timeout")
        timeout_s = timeout.seconds(MAX_WAIT_S) if timeout else expectations.TIMEOUT_S
        return actions.Wait(self._some_tables(body, fields), timeout_s)

    def _enable_ttl(self, _: str, body: Node) -> Step:
        fields = body.fields(("attribute",), ("table",))
        return actions.EnableTimeToLive(self._table(body, fields).name, fields["attribute"].label())

    def _expect(self, _: str, body: Node) -> Step:
        if not body.is_mapping:
            body.choice(("converged",), "an expectation by itself")
            return expectations.ExpectConverged()
        fields = body.fields((), (*_EXPECTED, "region", "table", "within"))
        if len(given := [name for name in _EXPECTED if name in fields]) != 1:
            raise body.error(f"expect exactly one of {', '.join(_EXPECTED)}")
        (what,), node = given, fields[given[0]]
        if what == "lost_writes":
            body.fields((what,), ("table",))
            number = node.whole_number(0, 10**9)
            return expectations.ExpectLostWrites(self._some_tables(body, fields), number)
        table = self._table(body, fields)
        if what == "items":
            key, items = None, _items(node, table.keys)
        else:
            item = _item(node, table.keys, is_key=what == "absent")
            key, items = table.keys.project(item), [item] if what == "item" else []
        region = self._region(fields["region"]) if "region" in fields else None
        within_s = fields["within"].seconds(MAX_WAIT_S) if "within" in fields else 0
        return expectations.ExpectItems(region, table, key, items, within_s)


def _only_pair(node: Node, kinds: Collection[str], what: str) -> tuple[str, Node]:
    pairs = node.pairs()
    if not pairs:
        raise node.error(f"expected {what}")
    kind = pairs[0][0].choice(kinds, what)
    if len(pairs) > 1:
        extra = pairs[1][0]
        raise extra.error(
            f"{extra.text()!r} stands beside {kind}; indent it further, or give it a dash"
        )
    return kind, pairs[0][1]


def _failure(
    fields: dict[str, Node], writes: Sequence[actions.Write] = ()
) -> actions.Failure | None:
    if (node := fields.get("fails")) is None:
        return None
    failure = node.choice(("condition", "outage"), "a way to fail")
    if failure == "condition" and not any(write.condition for write in writes):
        raise node.error("there is no condition here that could fail; add an `if`")
    return cast(actions.Failure, failure)


def _condition(node: Node | None, keys: KeySchema) -> actions.Condition:
    if node is None:
        return None
    if not node.is_mapping:
        return cast(Any, node.choice(("absent", "exists"), "a condition"))
    if not (attributes := _attributes(node, keys)):
        raise node.error("write absent, exists, or the values that the item must have")
    return attributes
