"""DynamoDB's numbers: exact decimals of up to 38 digits, kept as text."""

import re
from decimal import Context, Decimal

from msgspec import Struct

from .errors import ValidationError
from .limits import MAX_NUMBER_DIGITS, MAX_NUMBER_EXPONENT, MIN_NUMBER_EXPONENT

_SYNTAX = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?)([0-9]+))?")
# Most numbers are positive and whole, and need no parsing.
_is_whole = re.compile(rf"[1-9][0-9]{{0,{MAX_NUMBER_DIGITS - 1}}}").fullmatch
_MAX_EXPONENT_DIGITS = 10  # far out of range already, and int() refuses very long text
_EXACT = Context(prec=MAX_NUMBER_EXPONENT - MIN_NUMBER_EXPONENT + 2 * MAX_NUMBER_DIGITS)


class Number(Struct, frozen=True, gc=False):
    """`digits` has no zero at either end, and its first is worth 10**exponent. Zero has none."""

    negative: bool
    digits: str
    exponent: int

    def text(self) -> str:
        """The form that DynamoDB returns: no exponent, no needless zeros."""
        if not self.digits:
            return "0"
        whole_digits = self.exponent + 1
        if whole_digits <= 0:
            plain = f"0.{'0' * -whole_digits}{self.digits}"
        elif whole_digits >= len(self.digits):
            plain = self.digits.ljust(whole_digits, "0")
        else:
            plain = f"{self.digits[:whole_digits]}.{self.digits[whole_digits:]}"
        return f"-{plain}" if self.negative else plain

    def size(self) -> int:
        """One byte, one for each pair of digits counted from the point, and one for a minus."""
        if not self.digits:
            return 1
        last_exponent = self.exponent - len(self.digits) + 1
        return 2 + self.exponent // 2 - last_exponent // 2 + self.negative

    def sortable(self) -> bytes:
        """Bytes that compare as the numbers do."""
        if not self.digits:
            return b"\x02"
        magnitude = bytes([self.exponent - MIN_NUMBER_EXPONENT]) + self.digits.encode()
        if not self.negative:
            return b"\x03" + magnitude
        # The closing byte puts -1 after -1.5, whose digits begin the same.
        return b"\x01" + bytes(255 - byte for byte in magnitude) + b"\xff"


_ZERO = Number(False, "", 0)


def canonical_number(text: str) -> tuple[str, int]:
    """The form that DynamoDB returns, and its size."""
    if _is_whole(text):
        trailing_zeros = len(text) - len(text.rstrip("0"))
        return text, 2 + (len(text) - 1) // 2 - trailing_zeros // 2
    number = parse_number(text)
    return number.text(), number.size()


def parse_number(text: str) -> Number:
    if _is_whole(text):
        return Number(False, text.rstrip("0"), len(text) - 1)
    match = _SYNTAX.fullmatch(text)
    if match is None or not (match[2] or match[3]):
        shown = f": {text}" if text else ""
        raise ValidationError(f"The parameter cannot be converted to a numeric value{shown}")
    sign, whole, fraction, exponent_sign, exponent_digits = match.groups("")
    from_first_digit = (whole + fraction).lstrip("0")
    digits = from_first_digit.rstrip("0")
    if not digits:
        return _ZERO
    exponent = len(from_first_digit) - len(fraction) - 1
    if exponent_digits := exponent_digits.lstrip("0"):
        exponent += int(exponent_sign + exponent_digits[:_MAX_EXPONENT_DIGITS])
    if exponent > MAX_NUMBER_EXPONENT:
        raise _overflow()
    if exponent < MIN_NUMBER_EXPONENT:
        raise ValidationError(
            "Number underflow. "
            "Attempting to store a number with magnitude smaller than supported range"
        )
    if len(digits) > MAX_NUMBER_DIGITS:
        raise ValidationError(
            f"Attempting to store more than {MAX_NUMBER_DIGITS} significant digits in a Number"
        )
    return Number(sign == "-", digits, exponent)


def add_numbers(left: str, right: str, *, subtract: bool = False) -> str:
    """Never rounds: a result that DynamoDB cannot hold is an error."""
    operation = _EXACT.subtract if subtract else _EXACT.add
    result = operation(Decimal(left), Decimal(right)).normalize(_EXACT)
    if len(result.as_tuple().digits) > MAX_NUMBER_DIGITS:
        raise _overflow()  # AWS's word for it
    return parse_number(str(result)).text()


def _overflow() -> ValidationError:
    return ValidationError(
        "Number overflow. Attempting to store a number with magnitude larger than supported range"
    )
