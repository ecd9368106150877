from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from globaltables.dynamodb.errors import ValidationError
from globaltables.dynamodb.numbers import canonical_number, parse_number

numbers = st.builds(
    "{}E{}".format, st.integers(-(10**38) + 1, 10**38 - 1), st.integers(-130, 88)
) | st.builds("{}E{}".format, st.integers(-200, 200), st.integers(-2, 1))


@given(numbers)
def test_the_canonical_form_keeps_the_value_and_is_stable(text):
    canonical = parse_number(text).text()
    assert Decimal(canonical) == Decimal(text)
    assert parse_number(canonical).text() == canonical


@given(st.lists(numbers, min_size=2, max_size=30))
def test_key_bytes_sort_as_the_numbers_do(texts):
    by_bytes = sorted(texts, key=lambda text: parse_number(text).sortable())
    assert [Decimal(text) for text in by_bytes] == sorted(map(Decimal, texts))
    assert len({parse_number(text).sortable() for text in texts}) == len(set(map(Decimal, texts)))


@pytest.mark.parametrize(
    ("text", "canonical", "size"),
    [
        ("00042", "42", 2),
        ("3.1400", "3.14", 3),
        ("1.5E2", "150", 3),
        ("-0", "0", 1),
        ("0E999999999999999999", "0", 1),
        ("+.5", "0.5", 2),
        ("5.", "5", 2),
        ("-1e-3", "-0.001", 3),
        ("9" * 38, "9" * 38, 20),
        ("1E125", "1" + "0" * 125, 2),
        ("1E-130", "0." + "0" * 129 + "1", 2),
    ],
)
def test_canonical_forms_and_sizes(text, canonical, size):
    number = parse_number(text)
    assert (number.text(), number.size()) == (canonical, size)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (text, "cannot be converted")
            for text in ("", ".", "e5", " 1", "1\n", "NaN", "1_0", "٣")
        ),
        ("1" * 39, "more than 38 significant digits"),
        ("1E126", "overflow"),
        ("1E" + "9" * 5000, "overflow"),
        ("1E-131", "underflow"),
    ],
    ids=lambda text: text[:20],
)
def test_refused(text, message):
    with pytest.raises(ValidationError, match=message):
        parse_number(text)


@given(st.integers(1, 10**19), st.integers(0, 18))
def test_a_whole_number_is_the_same_however_it_is_written(digits, zeros):
    plain, scientific = f"{digits}{'0' * zeros}", f"{digits}E{zeros}"
    assert parse_number(plain) == parse_number(scientific)
    assert canonical_number(plain) == canonical_number(scientific)
