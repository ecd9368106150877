"""Turns a bound statement into a read or an action on the table that it names."""

from collections.abc import Callable
from itertools import islice, product

from ..actions import Action
from ..errors import ValidationError
from ..expressions.paths import find
from ..expressions.tree import Call, Constant, Node, Path, attribute, call, terms_of
from ..expressions.updates import Update
from ..indexes import IndexLayout
from ..keys import KeyAttribute
from ..limits import MAX_PARTITIONS_IN_SELECT
from ..reads import PagedRead, Source
from ..spans import KeyTest, Span, as_key_test, query_span, segment_span
from ..tables import TableDefinition
from ..values import Item, Value, comparable, normalize_value
from .parser import Statement, malformed

_Partition = tuple[object, ...]
"""The values of a partition key, as they compare."""


def whole_key(statement: Statement, definition: TableDefinition) -> Item | None:
    """The key of the one item that the WHERE clause can match, if it names one."""
    terms = terms_of(statement.where, "AND") if statement.where else []
    choices = {each.name: _choices(each, terms) for each in definition.keys.attributes}
    if any(len(values) != 1 for values in choices.values()):
        return None
    return {name: value for name, (value,) in choices.items()}


def plan_write(statement: Statement, definition: TableDefinition) -> Action:
    if statement.index_name is not None:
        raise ValidationError("This operation is not supported on an index")
    if statement.verb == "INSERT":
        if not isinstance(statement.item, Constant) or "M" not in statement.item.value:
            raise malformed("INSERT needs a map as its value")
        action = Action.put(statement.table_name, statement.item.value["M"])
        action.is_insert = True
        return action
    key = whole_key(statement, definition)
    if key is None or statement.where is None:
        raise ValidationError(
            "Where clause does not contain a mandatory equality on all key attributes"
        )
    action = Action.on_key("ConditionCheck", statement.table_name, key)
    action.condition = statement.where
    if statement.verb == "UPDATE":
        action.kind, action.update = "Update", Update(statement.edits)
        operands = (edit.operand for edit in statement.edits)
        action.size += sum(normalize_value(e.value) for e in operands if isinstance(e, Constant))
    elif statement.verb == "DELETE":
        if statement.returning not in (None, "ALL OLD"):
            raise ValidationError(
                f"Invalid returning clause: RETURNING {statement.returning} *. "
                "Only RETURNING ALL OLD * is allowed in DELETE statements."
            )
        is_absent = call("attribute_not_exists", attribute(definition.keys.partition.name))
        action.kind, action.condition = "Delete", call("OR", is_absent, statement.where)
    return action


def return_values(statement: Statement) -> str | None:
    """The RETURNING clause, as UpdateItem would spell it."""
    clause = statement.returning
    return clause and clause.replace("MODIFIED", "UPDATED").replace(" ", "_")


def plan_select(statement: Statement, source: Source) -> PagedRead:
    """The spans only narrow the read. The whole WHERE clause still judges each item."""
    partitions = _partitions(statement.where, source.layout) if statement.where else None
    source.refuse_unprojected(statement.columns)
    if partitions is not None:
        source.refuse_unprojected_filter(statement.where)
    read = PagedRead(
        source,
        [segment_span()] if partitions is None else list(partitions.values()),
        condition=statement.where,
        projection=projection_of(statement),
        needs_whole_items=bool(source.unprojected(statement.columns)),
    )
    if statement.ordering:
        _order(read, statement, partitions)
    return read


def projection_of(statement: Statement) -> Callable[[Item], Item] | None:
    """Unlike a ProjectionExpression, it lifts each value to the top, under its last name."""
    columns = [(_column_name(path), path) for path in statement.columns]

    def project(item: Item) -> Item:
        return {name: value for name, path in columns if (value := find(path, item))}

    if len(dict(columns)) < len(columns):
        raise ValidationError("Duplicate identifiers in select clause")
    return project if columns else None


def _column_name(path: Path) -> str:
    name = ""
    for step in path.steps:
        name = f"{name}[{step}]" if isinstance(step, int) else step
    return name


def _partitions(where: Node, layout: IndexLayout) -> dict[_Partition, Span] | None:
    """None if the clause could match an item in any partition."""
    spans: dict[_Partition, Span] = {}
    for terms in _alternatives(where, layout):
        if not _names_partitions(terms, layout):
            return None
        choices = product(*(_choices(each, terms) for each in layout.partition))
        for values in islice(choices, MAX_PARTITIONS_IN_SELECT + 1):
            span = _span(layout, values, terms)
            partition = tuple(map(comparable, values))
            other = spans.get(partition, span)
            spans[partition] = Span(min(span.start, other.start), max(span.end, other.end))
    if len(spans) > MAX_PARTITIONS_IN_SELECT:
        raise ValidationError("Too many decomposed read operations for a given query.")
    return spans


def _alternatives(where: Node, layout: IndexLayout) -> list[list[Node]]:
    """Lists of terms. An item that matches the clause matches all the terms of one of them."""
    terms = terms_of(where, "AND")
    if not _names_partitions(terms, layout):
        for term in terms:
            branches = [terms_of(branch, "AND") + terms for branch in terms_of(term, "OR")]
            if all(_names_partitions(branch, layout) for branch in branches):
                return branches
    return [terms]


def _names_partitions(terms: list[Node], layout: IndexLayout) -> bool:
    return all(_choices(each, terms) for each in layout.partition)


def _choices(key: KeyAttribute, terms: list[Node]) -> list[Value]:
    """The values that an equality or an IN leaves for a key attribute. None, if there is none."""
    subject = attribute(key.name)
    for term in terms:
        if not isinstance(term, Call) or term.name not in ("=", "IN"):
            continue
        first, *others = term.operands
        if term.name == "=" and others[0] == subject:
            first, others = subject, [first]
        values = [each.value for each in others if isinstance(each, Constant)]
        if first == subject and len(values) == len(others):
            if any(key.type not in value for value in values):
                raise ValidationError(
                    "Key attribute's data type should match its data type in table's schema: "
                    f"Key {key.name}"
                )
            return values
    return []


def _span(layout: IndexLayout, partition: tuple[Value, ...], terms: list[Node]) -> Span:
    tests = {
        each.name: KeyTest(each.name, "=", (value,))
        for each, value in zip(layout.partition, partition, strict=True)
    }
    span = query_span(layout, tests)
    candidates = [test for term in terms if (test := as_key_test(term))]
    for each in layout.sort:
        usable = [
            test
            for test in candidates
            if test.attribute == each.name and all(value.get(each.type) for value in test.values)
        ]
        for test in usable:
            narrower = query_span(layout, {**tests, each.name: test})
            span = Span(max(span.start, narrower.start), min(span.end, narrower.end))
        equality = next((test for test in usable if test.operator == "="), None)
        if equality is None:
            break
        tests[each.name] = equality
    return span


def _order(
    read: PagedRead, statement: Statement, partitions: dict[_Partition, Span] | None
) -> None:
    if statement.where is None:
        raise ValidationError("Must have WHERE clause in the statement when using ORDER BY clause.")
    if partitions is None:
        raise ValidationError(
            "Must have at least one non-optional hash key condition in WHERE clause "
            "when using ORDER BY clause."
        )
    layout = read.source.layout
    keys = [attribute(each.name) for each in (layout.partition[0], *layout.sort[:1])]
    ascends = dict(statement.ordering)
    if [path for path, _ in statement.ordering] not in (keys, keys[:1], keys[1:]):
        raise ValidationError(
            "ORDER BY can only name the partition key and the sort key, in that order"
        )
    if len(partitions) > 1 and keys[0] not in ascends:
        raise ValidationError(
            "Must have hash key in ORDER BY clause when more than one hash key condition "
            "specified in WHERE clause."
        )
    in_order = sorted(partitions, reverse=not ascends.get(keys[0], True))
    read.spans = [partitions[partition] for partition in in_order]
    read.forward = ascends.get(keys[-1], True)
