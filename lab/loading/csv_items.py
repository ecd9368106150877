"""Items from CSV. No type is guessed: a column is text, unless it is a key or its type is given."""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ...dynamodb.limits import MAX_ITEM_BYTES
from ...dynamodb.values import Value
from ...regions.settings import nearest, suggest
from ..plain import is_plain_number, shown_name
from .target import BadLineError, Entry, Target

DELIMITERS = ",;\t|"
TYPES = {"string": "S", "number": "N", "boolean": "BOOL", "binary": "B"}
MAX_LINES_ABOVE_HEADER = 50


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    is_spaced: bool  # as in "id, name"


class CsvItems:
    """The header is the first line that names the table's keys, which settles the delimiter too."""

    def __init__(self, text: str, target: Target, types: Mapping[str, str]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ITEM_BYTES))
        self._lines = io.StringIO(text)
        self._header = _find_header(text, target)
        self._types = self._column_types(target, types)
        self._untyped = [name for name in self._header.names if name not in self._types]
        self._only_numbers: dict[str, bool] = {}
        self._above = list(islice(self._lines, self._header.line))[:-1]

    def entries(self) -> Iterator[Entry]:
        header = self._header
        rows = csv.reader(
            self._lines, delimiter=header.delimiter, skipinitialspace=header.is_spaced, strict=True
        )
        while True:
            line = header.line + rows.line_num + 1
            try:
                row = next(rows, None)
                if row is None:
                    return
                if any(cell.strip() for cell in row):
                    yield Entry(line, self._item(row))
            except csv.Error as error:
                raise BadLineError(
                    line, f"a quote is out of place, or never closed ({error})"
                ) from None
            except ValueError as error:
                raise BadLineError(line, str(error)) from None

    def notes(self) -> Iterator[str]:
        """What the user should know, once all entries have been read."""
        if any(line.strip(f" \n{DELIMITERS}") for line in self._above):
            yield f"The header is on line {self._header.line}; the lines above it were skipped."
        if numeric := [name for name, is_numeric in self._only_numbers.items() if is_numeric]:
            flags = " ".join(f"--type {shown_name(name)}=number" for name in numeric)
            yield f"Some columns of numbers were loaded as text. To change that, add: {flags}"

    def _item(self, row: list[str]) -> dict[str, Value]:
        names = self._header.names
        if [cell.strip() for cell in row] == names:
            raise ValueError("this line repeats the header; remove it")
        if any(row[len(names) :]) or any(names[len(row) :]):
            raise ValueError(
                f"the header has {len(names)} columns, and this row has {len(row)}; "
                f"a value with {self._header.delimiter!r} in it needs double quotes"
            )
        cells = {name: cell for name, cell in zip(names, row, strict=False) if cell and name}
        for position, (name, cell) in enumerate(zip(names, row, strict=False), start=1):
            if cell and not name:
                raise ValueError(f"column {position} has a value, but no name in the header")
        for name in self._untyped:
            if name in cells and self._only_numbers.get(name, True):
                self._only_numbers[name] = is_plain_number(cells[name])
        return {
            name: _value(name, self._types.get(name, "S"), cell) for name, cell in cells.items()
        }

    def _column_types(self, target: Target, given: Mapping[str, str]) -> dict[str, str]:
        line, _, names, _ = self._header
        for name in filter(None, names):
            if names.count(name) > 1:
                raise BadLineError(line, f"two columns are called {shown_name(name)}; rename one")
        types: dict[str, str] = {name: key.type for name, key in target.key_attributes.items()}
        for name, word in given.items():
            if name not in names:
                raise BadLineError(
                    line, f"--type names no column: {name!r}; {suggest(name, names)}"
                )
            if types.setdefault(name, TYPES[word]) != TYPES[word]:
                key_type = target.key_attributes[name].type_name
                raise BadLineError(line, f"{name} is a key of type {key_type}; drop its --type")
        return types


def _find_header(text: str, target: Target) -> _Header:
    keys = [attribute.name for attribute in target.keys.attributes]
    seen: dict[str, int] = {}
    for number, line in enumerate(islice(io.StringIO(text), MAX_LINES_ABOVE_HEADER + 1), start=1):
        readings = []
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                names = [cell.strip() for cell in cells]
                readings.append(_Header(number, delimiter, names, f"{delimiter} " in line))
                seen = dict.fromkeys(names, number) | seen
        if fitting := [each for each in readings if set(keys) <= set(each.names)]:
            return max(fitting, key=lambda each: len(each.names))
    missing = next((key for key in keys if key not in seen), keys[-1])
    problem = f"no header names the table's key {shown_name(missing)}"
    if similar := nearest(missing, seen.keys() - {missing}):
        raise BadLineError(
            seen[similar], f"{problem}; did you mean to call {shown_name(similar)} that?"
        )
    raise BadLineError(1, f"{problem}; the columns need names, between , ; | or tabs")


def _value(name: str, kind: str, cell: str) -> Value:
    text = cell.strip()
    if kind == "BOOL":
        if text.lower() not in ("true", "false"):
            raise ValueError(
                f"{shown_name(name)} is a boolean, and {cell!r} is not; write true or false"
            )
        return {kind: text.lower() == "true"}
    if kind == "N" and not is_plain_number(text):
        if text.isdigit() and text.startswith("0"):
            raise ValueError(f"{shown_name(name)} is a number, so {text} would lose its zeros")
        raise ValueError(f"{shown_name(name)} is a number, and {cell!r} is not one such as -1234.5")
    return {kind: cell if kind == "S" else text}
