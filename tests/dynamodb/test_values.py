import pytest
from hypothesis import given
from hypothesis import strategies as st

from globaltables.dynamodb.errors import DynamoDBError, SerializationError, ValidationError
from globaltables.dynamodb.values import normalize_item, same_item

KINDS = ["S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M", "X"]
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "1", "AA==", "é"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KINDS), inner, max_size=2)
    ),
)


def nested(levels):
    value = {"S": "x"}
    for level in range(levels - 1):
        value = {"L": [value]} if level % 2 else {"M": {"m": value}}
    return {"a": value}


@pytest.mark.parametrize(
    ("value", "size"),
    [
        ({"S": "é😀"}, 6),
        ({"B": "AAEC"}, 3),
        ({"BOOL": False}, 1),
        ({"NULL": True}, 1),
        ({"SS": ["ab", "c"]}, 3),
        ({"L": []}, 3),
        ({"L": [{"S": "ab"}]}, 6),
        ({"M": {"key": {"S": "ab"}}}, 9),
    ],
)
def test_size_is_the_name_and_the_value(value, size):
    assert normalize_item({"name": value}) == 4 + size


def test_the_size_limit_is_exact():
    assert normalize_item({"a": {"S": "x" * 409_599}}) == 409_600
    with pytest.raises(ValidationError, match="Item size has exceeded"):
        normalize_item({"a": {"S": "x" * 409_600}})


def test_the_nesting_limit_is_exact():
    assert normalize_item(nested(32))
    with pytest.raises(ValidationError, match="Nesting Levels"):
        normalize_item(nested(33))


def test_values_are_made_canonical_at_any_depth():
    item = {"a": {"L": [{"NS": ["1.0", "2e1"], "S": None}, {"M": {"n": {"N": "007"}}}]}}
    normalize_item(item)
    assert item == {"a": {"L": [{"NS": ["1", "20"]}, {"M": {"n": {"N": "7"}}}]}}


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        ({}, ValidationError, "is empty"),
        ({"S": "a", "N": "1"}, ValidationError, "more than one datatypes"),
        ({"NULL": False}, ValidationError, "must have the value of true"),
        ({"SS": []}, ValidationError, "may not be empty"),
        ({"NS": ["1", "1.0"]}, ValidationError, "contains duplicates"),
        ({"B": "not base64"}, SerializationError, "base64"),
        ({"N": 1}, SerializationError, "A number was found"),
        ({"L": {}}, SerializationError, "where a list was expected"),
    ],
)
def test_refused(value, error, message):
    with pytest.raises(error, match=message):
        normalize_item({"a": value})


@given(any_json)
def test_any_json_is_refused_with_a_dynamodb_error_or_stays_valid(value):
    item = {"a": value}
    try:
        size = normalize_item(item)
    except DynamoDBError:
        return
    assert normalize_item(item) == size
    assert same_item(item, item)


def test_only_lists_have_an_order():
    one, two = {"N": "1"}, {"N": "2"}
    assert same_item({"a": {"SS": ["x", "y"]}, "b": one}, {"b": one, "a": {"SS": ["y", "x"]}})
    assert not same_item({"a": {"L": [one, two]}}, {"a": {"L": [two, one]}})
    assert not same_item({"a": one}, {"a": {"S": "1"}})


@pytest.mark.parametrize("value", [{"L": [{"S": "x" * 409_601}, {}]}, {"SS": ["x" * 409_601, 1]}])
def test_a_large_item_is_refused_before_the_rest_of_it_is_read(value):
    with pytest.raises(ValidationError, match="Item size has exceeded"):
        normalize_item({"a": value})
