import copy
import json
import re
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from globaltables.dynamodb.errors import ValidationError
from globaltables.dynamodb.expressions.conditions import holds
from globaltables.dynamodb.expressions.parser import parse_condition
from globaltables.dynamodb.expressions.reading import ExpressionReader
from globaltables.dynamodb.values import normalize_item
from support.running import typed

ITEM = {
    **typed(n=10, s="héllo 😀", t=True, z=None, ss={"a"}, ns={1}, l=[1, "x", {"k": [2]}]),
    **typed(m={"a": {"b": 1}, "c": 2}),
    "b": {"B": "AAH/"},
}
VALUES = {
    **typed(one=1, two=2, eight=8, ten=10, a="a", he="hé", llo="llo", x="x", N="N", true=True),
    **typed(list=[9], set={"b"}, seta={"a"}, tiny=Decimal("1e-37"), huge=Decimal("9e125")),
    **typed(map={"c": 2, "a": {"b": 1}}, nested={"k": [2]}),
    "b0": {"B": "AA=="},
    "bff": {"B": "/w=="},
}

read_all = ExpressionReader("UpdateExpression", "ConditionExpression", "ProjectionExpression")


def read(kind, text, **request):
    """Supplies the values that the text names."""
    named = {f":{name}": VALUES[name] for name in re.findall(r":(\w+)", text) if name in VALUES}
    request = {"ExpressionAttributeValues": copy.deepcopy(named)} | request if named else request
    return read_all({f"{kind}Expression": text, **request})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n = :ten", True),
        ("n > :two", True),  # by value, not as text
        ("n < :a", False),
        ("n <> :a", True),
        ("absent <> :a", True),
        ("absent = absent2", False),
        ("b < :bff", True),  # by bytes, not as base64
        ("n BETWEEN :two AND :ten", True),
        ("n between :one and :two", False),
        ("n IN (:one, :a, :ten)", True),
        ("m = :map", True),
        ("m.a.b = :one AND l[2].k[0] = :two", True),
        ("l[3] = :one OR m[0] = :one OR l.k = :one", False),
        ("attribute_exists(z) AND attribute_not_exists(m.d)", True),
        ("attribute_type(n, :N)", True),
        ("attribute_type(s, :N)", False),
        ("begins_with(s, :he) AND begins_with(b, :b0)", True),
        ("contains(s, :llo) AND contains(b, :bff)", True),
        ("contains(ss, :a) AND contains(ns, :one)", True),
        ("contains(l, :x) AND contains(l, :nested)", True),
        ("contains(n, :one) OR contains(m, :a) OR contains(ns, :a)", False),
        ("size(s) = :eight AND size(m) = :two AND size(b) > :two", True),
        ("size(n) >= :one", False),
        ("t = :true OR n = :one AND n = :two", True),
        ("(t = :true OR n = :one) AND n = :two", False),
        ("NOT n = :one AND n = :two", False),
        ("NOT (n = :one AND n = :two)", True),
        ("(n) = (:ten) AND (attribute_exists(n)) AND (size(m)) = :two", True),
        ("NOT " * 299 + "n = :one", True),
    ],
)
def test_conditions(text, expected):
    assert holds(read("Condition", text).condition, ITEM) is expected


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("SET n = n + :one, fresh = n - :one", typed(n=11, fresh=9)),
        ("SET n = s, s = n", {"n": ITEM["s"], "s": ITEM["n"]}),
        ("SET n = :one + :tiny", {"n": {"N": f"1.{'0' * 36}1"}}),
        ("SET n = if_not_exists(n, :one), o = if_not_exists(o, :one) + :one", typed(o=2)),
        ("SET l = list_append(:list, l)", typed(l=[9, 1, "x", {"k": [2]}])),
        ("SET l[9] = :two, l[5] = :one REMOVE l[0], l[2]", typed(l=["x", 1, 2])),
        (
            "SET o = m, m.a.b = :two",
            {"o": ITEM["m"], **typed(m={"a": {"b": 2}, "c": 2})},
        ),
        ("REMOVE n, absent, m.absent, l[7]", {"n": None}),
        ("ADD n :one, o :two, ss :set", {**typed(n=11, o=2), "ss": {"SS": ["a", "b"]}}),
        ("ADD ss :seta", {}),
        ("delete ss :seta, absent :seta", {"ss": None}),
    ],
)
def test_updates(text, changed):
    before = copy.deepcopy(ITEM)
    expected = {name: value for name, value in (ITEM | changed).items() if value}
    assert read("Update", text).update.apply(before) == expected
    assert before == ITEM


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SET n = absent + :one", "refers to an attribute that does not exist"),
        ("SET n = s + :one", "incorrect data type"),
        ("ADD ns :set", "incorrect data type"),
        ("SET absent.a = :one", "invalid for update"),
        ("SET m[0] = :one", "invalid for update"),
        ("SET n = n + :tiny", "Number overflow"),
        ("SET n = :huge + :huge", "Number overflow"),
    ],
)
def test_an_update_that_does_not_suit_the_item(text, message):
    update = read("Update", text).update
    with pytest.raises(ValidationError, match=message):
        update.apply(ITEM)


def test_a_projection_keeps_the_shape_and_closes_up_lists():
    text = "l[2].k[0], l[0], l[8], m.#a.b, m.absent, absent, n.x"
    projection = read("Projection", text, ExpressionAttributeNames={"#a": "a"}).projection
    assert projection(ITEM) == typed(l=[1, {"k": [2]}], m={"a": {"b": 1}})


def test_a_substituted_name_is_one_step_whatever_it_holds():
    names = {"#a": "a.b[0]", "#b": "#a"}
    update = read("Update", "SET #a = :one, #b = :two", ExpressionAttributeNames=names).update
    assert update.apply({}) == typed(**{"a.b[0]": 1, "#a": 2})


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("Condition", "", "Invalid ConditionExpression: The expression can not be empty;"),
        ("Condition", "n = = :one", 'Syntax error; token: "=", near: "= = :one"'),
        ("Condition", "n =", 'Syntax error; token: "<EOF>", near: "="'),
        ("Condition", "n AND s", 'Syntax error; token: "AND"'),
        ("Condition", "Status = :one", "reserved keyword: Status"),
        ("Condition", "((n = :one))", "redundant parentheses"),
        ("Condition", "n = n", "first operand must be distinct"),
        ("Condition", "size(n)", "not allowed to be used this way"),
        ("Condition", "contains(s, :a) = :true", "not allowed to be used this way"),
        ("Condition", "sizes(n) = :one", "Invalid function name; function: sizes"),
        ("Condition", "if_not_exists(n, :one) = :one", "not allowed in a condition"),
        ("Condition", "contains(s)", "number of operands: 1"),
        ("Condition", "attribute_exists( :one)", "requires a document path"),
        ("Condition", "attribute_type(n, :a)", "Invalid attribute type name found"),
        ("Condition", "begins_with(s, :one)", "operand type: N"),
        ("Condition", "n < :true", "operand type: BOOL"),
        ("Condition", "n BETWEEN :two AND :one", "upper bound to be greater"),
        ("Condition", "n BETWEEN :one AND :a", "same data type"),
        ("Condition", "#n = :one", "attribute name: #n"),
        ("Condition", "n = :other", "attribute value: :other"),
        ("Condition", "n = s".ljust(4097), "expression size: 4097"),
        ("Condition", "NOT " * 300 + "n = s", "operator count: 301"),
        ("Condition", "n = " + "f(" * 1300 + "s" + ")" * 1300, "too many operators"),
        ("Condition", f"n IN ({', '.join('s' * 101)})", "number of operands: 101"),
        ("Projection", "m" + ".a" * 32, "nesting levels: 33"),
        ("Projection", "l[4294967295]", "not within the allowable range"),
        ("Projection", "m, m.a", "overlap.*path one: \\[m\\], path two: \\[m, a\\]"),
        ("Update", "SET m.a = :one REMOVE m[0]", "conflict.*path two: \\[m, \\[0\\]\\]"),
        ("Update", "SET n = :one SET s = :a", '"SET" section can only be used once'),
        ("Update", "SET n = :one + :one + :one", "Syntax error"),
        ("Update", "SET n = :a + :one", "operand type: S"),
        ("Update", "SET l = list_append(list_append(l, l), l)", "not allowed to be used this way"),
        ("Update", "ADD s :a", "operator: ADD, operand type: STRING"),
        ("Update", "DELETE n :one", "operator: DELETE, operand type: NUMBER"),
    ],
)
def test_a_bad_expression(kind, text, message):
    with pytest.raises(ValidationError, match=message):
        read(kind, text)


@pytest.mark.parametrize(
    ("names", "values", "message"),
    [
        ({"#a": "n", "#b": "s"}, {}, "Names unused in expressions: keys: {#b}"),
        ({"#a": "n"}, typed(**{":b": 1}), "Values unused in expressions: keys: {:b}"),
        ({"a": "n"}, {}, 'invalid key: Syntax error; key: "a"'),
        ({"#a": ""}, {}, "Empty attribute name for key #a"),
        ({"#" + "a" * 255: "n"}, {}, "size of key: 256"),
        ({"#a": "n"}, {":b": {"N": "x"}}, "numeric value: x for key :b"),
        ({"#a": "n"}, {f":v{n}": {"S": "x" * 400_000} for n in range(6)}, "exceeds max size"),
    ],
)
def test_bad_substitutions(names, values, message):
    given_values = {"ExpressionAttributeValues": values} if values else {}
    with pytest.raises(ValidationError, match=message):
        read("Condition", "attribute_exists(#a)", ExpressionAttributeNames=names, **given_values)


def test_a_text_is_parsed_once_and_takes_new_values_each_time():
    for number, expected in ((10, True), (11, False)):
        found = read("Condition", "n = :v", ExpressionAttributeValues=typed(**{":v": number}))
        assert holds(found.condition, ITEM) is expected
    for text in ("n = :v", "n = :v".ljust(4096)):
        assert parse_condition(text) is parse_condition(text)


@pytest.mark.parametrize(
    ("operator", "names", "text"),
    [
        ("EQ", ["ten"], "{} = :ten"),
        ("NE", ["ten"], "{} <> :ten"),
        ("LE", ["ten"], "{} <= :ten"),
        ("LT", ["ten"], "{} < :ten"),
        ("GE", ["a"], "{} >= :a"),
        ("GT", ["two"], "{} > :two"),
        ("IN", ["one", "ten"], "{} IN ( :one, :ten)"),
        ("BETWEEN", ["one", "ten"], "{} BETWEEN :one AND :ten"),
        ("NULL", [], "attribute_not_exists({})"),
        ("NOT_NULL", [], "attribute_exists({})"),
        ("BEGINS_WITH", ["he"], "begins_with({}, :he)"),
        ("CONTAINS", ["one"], "contains({}, :one)"),
        ("NOT_CONTAINS", ["one"], "attribute_exists({0}) AND NOT contains({0}, :one)"),
    ],
)
def test_a_legacy_condition_means_what_its_expression_does(operator, names, text):
    entry = {"ComparisonOperator": operator, "AttributeValueList": [VALUES[n] for n in names]}
    for name in (*ITEM, "absent"):
        expected = holds(read("Condition", text.format(name)).condition, ITEM)
        for parameter in ("Expected", "ScanFilter", "QueryFilter"):
            assert holds(read_all({parameter: {name: entry}}).condition, ITEM) is expected


def test_legacy_updates_projections_and_connectives():
    either = {"n": {"Value": VALUES["one"]}, "absent": {"Exists": False}}
    assert not holds(read_all({"Expected": either}).condition, ITEM)
    assert holds(read_all({"Expected": either, "ConditionalOperator": "OR"}).condition, ITEM)
    assert read_all({"AttributesToGet": ["n", "m.a"]}).projection(ITEM) == typed(n=10)
    updates = {
        "a.b": {"Value": VALUES["one"]},
        "n": {"Action": "ADD", "Value": VALUES["one"]},
        "l": {"Action": "ADD", "Value": VALUES["list"]},
        "s": {"Action": "DELETE"},
    }
    updated = read_all({"AttributeUpdates": updates}).update.apply(typed(n=1, l=[8], s="x"))
    assert updated == typed(**{"a.b": 1}, n=2, l=[8, 9])


SYNTAX = """
    ( ) ( ) , , . [ ] [0] [9] 0 = = <> < >= + - AND OR NOT BETWEEN IN SET REMOVE ADD DELETE # : ' 😀
    size( contains( begins_with( attribute_exists( attribute_type( list_append( if_not_exists( \0
"""
WORDS = st.sampled_from([*SYNTAX.split(), *ITEM, *(f":{name}" for name in VALUES)])
PATHS = st.sampled_from([*ITEM, "absent", "m.a", "m.a.b", "l[0]", "l[2].k", "l[5]", "n.x"])
PLAIN = PATHS | st.sampled_from([f":{name}" for name in VALUES])


def shaped(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


OPERANDS = PLAIN | shaped(["size( {} )"], PLAIN)
TESTS = shaped(
    [
        *("{} = {}", "{} < {}", "{} BETWEEN {} AND {}", "{} IN ( {} , {} )"),
        *("contains( {} , {} )", "begins_with( {} , {} )", "attribute_type( {} , {} )"),
    ],
    *[OPERANDS] * 3,
)
CONDITIONS = st.recursive(
    TESTS, lambda inner: shaped(["{} AND {}", "( {} OR {} )", "NOT {}"], inner, inner), max_leaves=3
)
SOURCES = shaped(
    ["{}", "{} + {}", "list_append( {} , {} )", "if_not_exists( {} , {} )"], PLAIN, PLAIN
)
EDITS = shaped(
    ["SET {0} = {1}", "REMOVE {0}", "ADD {0} {2}", "DELETE {0} {2}"], PATHS, SOURCES, PLAIN
)


@settings(max_examples=700)
@given(st.one_of(st.lists(WORDS, max_size=9).map(" ".join), CONDITIONS, EDITS, st.text(max_size=9)))
def test_any_text_is_evaluated_or_refused_with_a_validation_error(text):
    before = json.dumps(ITEM)
    with suppress(ValidationError):
        assert holds(read("Condition", text).condition, ITEM) in (True, False)
    with suppress(ValidationError):
        assert read("Projection", text).projection(ITEM).keys() <= ITEM.keys()
    updated = {}
    with suppress(ValidationError):
        updated = read("Update", text).update.apply(ITEM)
    normalize_item(updated)  # whatever an update makes can be stored
    assert json.dumps(ITEM) == before
