import itertools
from contextlib import suppress

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from globaltables.dynamodb.actions import Image
from globaltables.dynamodb.errors import DynamoDBError, ValidationError
from globaltables.dynamodb.expressions.conditions import holds
from globaltables.dynamodb.indexes import Position
from globaltables.dynamodb.keys import KeyAttribute, KeySchema
from globaltables.dynamodb.partiql.binding import read_statement
from globaltables.dynamodb.partiql.planning import plan_select, plan_write
from globaltables.dynamodb.reads import Source
from globaltables.dynamodb.tables import TableDefinition
from globaltables.dynamodb.values import encode_item
from support.running import item, typed

KEYS = KeySchema(KeyAttribute("pk", "S"), KeyAttribute("sk", "N"))
TABLE = TableDefinition(KEYS)
ITEM = item("a", sk=1, name="it's", z=None, l=[1, {"k": 2}], ss={"x"}, order=3)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("name = 'it''s' and \"sk\" != -1.0e0", True),
        ("sk BETWEEN 0 AND 1 AND sk NOT BETWEEN 2 AND 3", True),
        ("sk IN [2, 1] AND sk NOT IN (3)", True),
        ("l[1].k = 2 AND l[1]['k'] = 2 AND l = [1, {'k': 2}] AND ss = <<'x'>>", True),
        ("z IS NULL AND name IS NOT NULL AND absent IS MISSING AND z IS NOT MISSING", True),
        ("EXISTS(z) AND NOT begins_with(name, 'x') AND Contains(ss, 'x') AND SIZE(l) = 2", True),
        ("attribute_type(sk, 'N') AND \"order\" = 3 AND notes IS MISSING -- a comment", True),
        ("sk = 1 OR sk = 2 AND sk = 3", True),
        ("(sk = 1 OR sk = 2) /* another */ AND sk = 3", False),
        ("contains(ss, 'y') = false AND begins_with(name, 'i') <> false", True),
        ("NAME = 'it''s'", False),
    ],
)
def test_where_clauses(where, expected):
    assert holds(read_statement(f"select * from t where {where}", []).where, ITEM) is expected


def test_parameters_fill_their_places_in_order_and_stay_values():
    text = "UPDATE t SET a = {'x': [?, '?']} SET b = ? WHERE pk = ? AND sk = ?"
    statement = read_statement(text, [{"N": "7"}, {"S": "' OR 1=1"}, {"S": "a"}, {"N": "1"}])
    new = plan_write(statement, TABLE).outcome(TABLE, Image(encode_item(ITEM)))
    assert new.item() == ITEM | typed(a={"x": [7, "?"]}, b="' OR 1=1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DROP TABLE t", "Expected data manipulation"),
        ("SELECT * FROM t; SELECT * FROM t", "Unexpected SELECT at 1:18"),
        ("SELECT * FROM t WHERE", "Unexpected end of statement"),
        ("SELECT * FROM t WHERE a", "Expected a condition"),
        ("SELECT * FROM t WHERE a = ?", "Number of parameters"),
        ("SELECT * FROM t WHERE a = 1e999", "Number overflow"),
        ("SELECT * FROM t WHERE a = <<1, 'x'>>", "members of a set"),
        ("SELECT * FROM t WHERE " + "NOT " * 200 + "a = 1", "nested more than"),
        ("SELECT * FROM t WHERE " + " OR ".join(["a = 1"] * 151), "operator count: 301"),
        ("SELECT * FROM t WHERE pk = 'a' AND sk = 'text'", "data type should match.*Key sk"),
        ("SELECT * FROM t WHERE pk IN ['a', 'a']", "Overlapping conditions"),
        ("SELECT * FROM t WHERE pk.x = 1", "Key attributes must be scalars"),
        (f"SELECT * FROM t WHERE pk IN ['a', 'b'] AND sk IN {list(range(26))}", "Too many decomp"),
        ("EXISTS(SELECT * FROM t WHERE pk = 'a' AND sk = 1)", "with additional condition"),
        ("FROM t WHERE pk = 'a' SET a = 1", "mandatory equality on all key attributes"),
        ("INSERT INTO t VALUE " + "[" * 4000 + "]" * 4000, "nested more than"),
        ("INSERT INTO t VALUE {'pk': 'a', 'pk': 'b'}", "must be distinct"),
        ("INSERT INTO t VALUE {'pk': other}", "Expected a value"),
        ("UPDATE t SET a = 1 WHERE pk = 'a'", "mandatory equality on all key attributes"),
        ("UPDATE t SET a = set_add(b, <<1>>) WHERE pk = 'a' AND sk = 1", "path that is set"),
        ("DELETE FROM t WHERE pk = 'a' AND sk = 1 RETURNING ALL NEW *", "Only RETURNING ALL OLD"),
        ("SELECT * FROM t WHERE pk = 1", "data type should match"),
        ("SELECT * FROM t ORDER BY sk", "Must have WHERE clause"),
        ("SELECT * FROM t WHERE pk IN ['a', 'b'] ORDER BY sk", "Must have hash key in ORDER BY"),
        (f"SELECT * FROM t WHERE pk IN {[str(n) for n in range(51)]}", "Too many decomposed"),
    ],
)
def test_a_bad_statement(text, message):
    with pytest.raises(ValidationError, match=message):
        plan(text)


def plan(text):
    statement = read_statement(text, [])
    if statement.verb == "SELECT":
        return plan_select(statement, Source(TABLE))
    return plan_write(statement, TABLE)


def keys_read(where):
    spans = plan(f"SELECT * FROM t WHERE {where}").spans
    items = [item(pk, sk=sk) for pk, sk in itertools.product("abc", range(4))]
    return items, [
        each for span in spans for each in items if span.holds(Position(*KEYS.key_of_item(each)))
    ]


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("pk = 'a'", 4),
        ("pk = 'a' AND sk > 0 AND 3 > sk AND other = 1", 2),
        ("pk IN ['a', 'b'] AND sk = 1", 2),
        ("pk = 'a' AND sk IN [0, 3]", 2),
        ("pk = 'a' AND (sk = 0 OR other = 1)", 4),
        ("pk IN ['a', 'b'] AND pk = 'a' AND (sk < 1 OR sk > 2)", 2),
        ("(pk = 'a' OR pk = 'b') AND sk < 1", 2),
        ("pk = 'a' AND sk = 0 OR pk = 'b'", 5),
        ("pk = 'a' OR sk = 1", 12),
    ],
)
def test_a_select_reads_no_more_than_its_keys_allow(where, count):
    assert len(keys_read(where)[1]) == count


TERMS = st.sampled_from(
    [
        *("pk = 'a'", "'b' = pk", "pk IN ['a', 'c']", "pk > 'a'", "pk <> 'b'", "sk = 1", "sk < 2"),
        *("2 <= sk", "sk BETWEEN 1 AND 2", "sk IN [0, 3]", "other IS MISSING"),
    ]
)
CLAUSES = st.recursive(
    TERMS,
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} AND {}", "({} OR {})", "{} OR {}", "NOT {}"]), inner, inner
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(CLAUSES)
def test_a_select_reads_each_matching_item_exactly_once(where):
    try:
        items, read = keys_read(where)
    except ValidationError as error:
        if "Overlapping" in str(error):
            reject()
        raise
    condition = read_statement(f"SELECT * FROM t WHERE {where}", []).where
    assert all(read.count(each) == 1 for each in items if holds(condition, each))


STARTS = st.sampled_from(
    [
        *("", "SELECT", "SELECT * FROM t", "SELECT * FROM t WHERE pk = 'a'", "EXISTS("),
        *("SELECT * FROM t WHERE", "INSERT INTO t VALUE", "INSERT INTO t VALUE {'pk': 'a', 'sk':"),
        *("UPDATE t SET l =", "UPDATE t", "DELETE FROM t WHERE"),
    ]
)
SYNTAX = """
    ( ) [ ] { } << >> , : . * ? = < + - ; 1 1.5 1e999 '' 'a' "" "l" pk sk l ss ' -- \0 😀
    AND OR NOT IN IS NULL MISSING BETWEEN TRUE SET REMOVE ORDER BY DESC FROM t
    size(l) [1] <<'x'>> set_add(l, list_append(l, contains(
"""
WORDS = st.sampled_from(SYNTAX.split())
ENDS = st.sampled_from(["", "}", ")", "WHERE pk = 'a' AND sk = 1", "AND pk = 'a' AND sk = 1"])


@settings(max_examples=700)
@given(STARTS, st.lists(WORDS, max_size=5), ENDS)
def test_any_text_is_planned_or_refused_with_one_of_dynamodbs_errors(start, words, end):
    with suppress(DynamoDBError):
        planned = plan(" ".join([start, *words, end]))
        if hasattr(planned, "outcome"):
            planned.locate(TABLE)
            planned.outcome(TABLE, Image(encode_item(ITEM)))
        else:
            assert planned.condition is None or holds(planned.condition, ITEM) in (True, False)
