"""Puts a request's parameters into a statement, and checks what its clauses hold."""

from msgspec.structs import replace

from ..errors import ValidationError
from ..expressions.operands import check_call, check_edit
from ..expressions.parser import (
    CONDITION_FUNCTIONS,
    PREDICATES,
    UPDATE_FUNCTIONS,
    check_operand_count,
    too_many_operators,
)
from ..expressions.tree import (
    COMPARATORS,
    CONNECTIVES,
    Call,
    Constant,
    Edit,
    Node,
    Path,
    Placeholder,
    walk,
)
from ..limits import MAX_NESTING_LEVELS, MAX_OPERATORS
from ..values import ORDERED_TYPES, Value, normalize_value, type_of
from .parser import LIST, MAP, SET, Statement, malformed, parse_statement

MAX_DEPTH = 100

_TESTS = (*CONNECTIVES, *COMPARATORS, "BETWEEN", "IN", *PREDICATES)
_IN_TESTS = ("size",)
_IN_UPDATES = ("+", "-", *UPDATE_FUNCTIONS)
_SET_FUNCTIONS = {"set_add": "ADD", "set_delete": "DELETE"}
_OPERAND_COUNTS = {**CONDITION_FUNCTIONS, **UPDATE_FUNCTIONS, **dict.fromkeys(_SET_FUNCTIONS, 2)}


def read_statement(text: str, parameters: list[Value]) -> Statement:
    """The statement, with a constant in place of each parameter and literal."""
    statement = parse_statement(text)
    nodes = walk(statement.where, statement.item, *(edit.operand for edit in statement.edits))
    places = sorted((node.name for node in nodes if isinstance(node, Placeholder)), key=int)
    if len(places) != len(parameters):
        raise ValidationError("Number of parameters in request and statement don't match.")
    if sum(map(_operator_count, walk(statement.where))) > MAX_OPERATORS:
        raise too_many_operators()
    for value in parameters:
        normalize_value(value)
    binder = _Binder(dict(zip(places, parameters, strict=True)))
    return replace(
        statement,
        where=statement.where and binder.condition(statement.where),
        item=statement.item and binder.operand(statement.item, ()),
        edits=tuple(map(binder.edit, statement.edits)),
    )


class _Binder:
    def __init__(self, parameters: dict[str, Value]) -> None:
        self._parameters = parameters

    def condition(self, node: Node, depth: int = 0) -> Node:
        if not isinstance(node, Call) or node.name not in _TESTS:
            raise _misplaced(node, "a condition")
        _check_depth(depth)
        if (truth := _truth_tested(node)) is not None:
            test = self.condition(node.operands[0], depth + 1)
            return test if truth else Call("NOT", (test,))
        if node.name in CONNECTIVES:
            return Call(node.name, tuple(self.condition(each, depth + 1) for each in node.operands))
        return self._call(node, _IN_TESTS, depth)

    def edit(self, edit: Edit) -> Edit:
        if len(edit.path.steps) > MAX_NESTING_LEVELS:
            raise ValidationError("The document path has too many nesting levels")
        node = edit.operand
        if not isinstance(node, Call) or node.name not in _SET_FUNCTIONS:
            return replace(edit, operand=node and self.operand(node, _IN_UPDATES))
        target, members = self._call(node, (), depth=0).operands
        if target != edit.path:
            raise ValidationError(f"The first argument to {node.name} must be the path that is set")
        if not isinstance(members, Constant) or type_of(members.value) == "N":
            raise ValidationError(f"The second argument to {node.name} must be a set")
        edit = replace(edit, verb=_SET_FUNCTIONS[node.name], operand=members)
        check_edit(edit)
        return edit

    def operand(self, node: Node, functions: tuple[str, ...], depth: int = 0) -> Node:
        if isinstance(node, Path):
            return node
        if isinstance(node, Call) and node.name in functions:
            return self._call(node, functions, depth)
        value = self._value(node, depth)
        normalize_value(value)
        return Constant(value)

    def _call(self, node: Call, functions: tuple[str, ...], depth: int) -> Call:
        _check_depth(depth)
        if node.name in _OPERAND_COUNTS:
            check_operand_count(node, _OPERAND_COUNTS[node.name])
        operands = tuple(self.operand(each, functions, depth + 1) for each in node.operands)
        bound = Call(node.name, operands)
        check_call(bound)
        return bound

    def _value(self, node: Node, depth: int) -> Value:
        if isinstance(node, Placeholder):
            return self._parameters[node.name]
        if isinstance(node, Constant):
            return dict(node.value)  # the parsed tree is shared between requests
        if not isinstance(node, Call) or node.name not in (LIST, SET, MAP):
            raise _misplaced(node, "a value")
        _check_depth(depth)
        parts = [self._value(each, depth + 1) for each in node.operands]
        if node.name == LIST:
            return {"L": parts}
        return _set_of(parts) if node.name == SET else _map_of(parts[::2], parts[1::2])


def _operator_count(node: Node) -> int:
    if not isinstance(node, Call) or node.name in (LIST, SET, MAP):
        return 0
    return len(node.operands) - 1 if node.name in ("AND", "OR") else 1


def _truth_tested(comparison: Call) -> bool | None:
    """If it is such as `contains(a, 1) = false`, what the function must give for it to hold."""
    match comparison:
        case Call("=" | "<>", (Call(name), Constant({"BOOL": truth}))) if name in PREDICATES:
            return truth == (comparison.name == "=")
        case _:
            return None


def _set_of(members: list[Value]) -> Value:
    kind = type_of(members[0])
    if kind not in ORDERED_TYPES or any(kind not in member for member in members):
        raise ValidationError("The members of a set must be all strings, numbers or binaries")
    return {f"{kind}S": [member[kind] for member in members]}


def _map_of(keys: list[Value], values: list[Value]) -> Value:
    if any("S" not in key for key in keys):
        raise ValidationError("The keys of a map must be strings")
    members = {key["S"]: value for key, value in zip(keys, values, strict=True)}
    if len(members) < len(keys):
        raise ValidationError("The keys of a map must be distinct")
    return {"M": members}


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise malformed(f"Operators or values are nested more than {MAX_DEPTH} levels deep")


def _misplaced(node: Node, expected: str) -> ValidationError:
    if isinstance(node, Call):
        return malformed(f"Expected {expected}, found {node.name}")
    return malformed(
        f"Expected {expected}, found {'a name' if isinstance(node, Path) else 'a value'}"
    )
