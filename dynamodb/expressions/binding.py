"""Puts a request's names and values in the place of an expression's placeholders."""

import re
from collections.abc import Iterable

from ..errors import ValidationError
from ..limits import MAX_PLACEHOLDER_BYTES, MAX_SUBSTITUTION_BYTES
from ..shapes import Request, show
from ..values import Value, check_attribute_name, normalize_value
from .operands import check_call, check_edit
from .tree import Call, Constant, Edit, Node, Path, Placeholder, Step

NAMES = "ExpressionAttributeNames"
VALUES = "ExpressionAttributeValues"

_KEY_SYNTAX = {NAMES: re.compile("#[A-Za-z0-9_]+"), VALUES: re.compile(":[A-Za-z0-9_]+")}


class Binder:
    def __init__(self, request: Request) -> None:
        self._names: dict[str, str] = _substitutions(request, NAMES)
        self._values: dict[str, Value] = _substitutions(request, VALUES)
        self._used: set[str] = set()
        self.size = sum(_checked_size(NAMES, *entry) for entry in self._names.items())
        self.size += sum(_checked_size(VALUES, *entry) for entry in self._values.items())
        if self.size > MAX_SUBSTITUTION_BYTES:
            raise ValidationError(
                f"Combined size of {NAMES} and {VALUES} exceeds max size "
                f"of {MAX_SUBSTITUTION_BYTES} bytes"
            )

    def node(self, node: Node) -> Node:
        if isinstance(node, Path):
            return self.path(node)
        if isinstance(node, Placeholder):
            return self._constant(node.name)
        assert isinstance(node, Call)
        bound = Call(node.name, tuple(map(self.node, node.operands)))
        check_call(bound)
        return bound

    def path(self, path: Path) -> Path:
        return Path(tuple(map(self._step, path.steps)))

    def edit(self, edit: Edit) -> Edit:
        bound = Edit(edit.verb, self.path(edit.path), edit.operand and self.node(edit.operand))
        check_edit(bound)
        return bound

    def refuse_unused(self) -> None:
        if len(self._used) < len(self._names) + len(self._values):
            self._refuse_unused(NAMES, self._names)
            self._refuse_unused(VALUES, self._values)

    def _refuse_unused(self, parameter: str, keys: Iterable[str]) -> None:
        if unused := ", ".join(key for key in keys if key not in self._used):
            raise ValidationError(
                f"Value provided in {parameter} unused in expressions: keys: {{{show(unused)}}}"
            )

    def _step(self, step: Step) -> Step:
        if isinstance(step, int) or step[0] != "#":
            return step
        if step not in self._names:
            raise ValidationError(
                "An expression attribute name used in the document path is not defined; "
                f"attribute name: {step}"
            )
        self._used.add(step)
        return self._names[step]

    def _constant(self, name: str) -> Constant:
        if name not in self._values:
            raise ValidationError(
                "An expression attribute value used in expression is not defined; "
                f"attribute value: {name}"
            )
        self._used.add(name)
        return Constant(self._values[name])


def _substitutions(request: Request, parameter: str) -> Request:
    given = request.get(parameter)
    if given is None:
        return {}
    if not given:
        raise ValidationError(f"{parameter} must not be empty")
    for key in given:
        if len(key) > MAX_PLACEHOLDER_BYTES:
            raise ValidationError(
                f"{parameter} contains invalid key: The expression attribute map contains "
                f"a key that is too long; size of key: {len(key)}"
            )
        if not _KEY_SYNTAX[parameter].fullmatch(key):
            raise ValidationError(f'{parameter} contains invalid key: Syntax error; key: "{key}"')
    return given


def _checked_size(parameter: str, key: str, given: str | Value) -> int:
    try:
        if parameter == VALUES:
            return len(key) + normalize_value(given)
        if not given:
            raise ValidationError("Empty attribute name")
        return len(key) + check_attribute_name(str(given))
    except ValidationError as error:
        message = f"{parameter} contains invalid value: {error} for key {key}"
        raise ValidationError(message) from None
