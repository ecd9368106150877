"""Refuses operands that could never suit their operator, before any item is read."""

from ..errors import ValidationError
from ..values import ORDERED_TYPES, SET_TYPES, Value, comparable, type_of
from .tree import COMPARATORS, Call, Constant, Edit, Node, Path

ATTRIBUTE_TYPES = ("B", "NULL", "SS", "BOOL", "L", "BS", "N", "NS", "S", "M")

_ALLOWED_TYPES = {
    **dict.fromkeys(("<", "<=", ">", ">=", "BETWEEN"), ORDERED_TYPES),
    "begins_with": ("S", "B"),
    "size": ("S", "B", "L", "M", *SET_TYPES),
    "list_append": ("L",),
    "+": ("N",),
    "-": ("N",),
}
_NEED_PATH = ("attribute_exists", "attribute_not_exists", "if_not_exists")
_NEED_DISTINCT = (*COMPARATORS, "attribute_type", "begins_with", "contains")
_TYPE_NAMES = {
    "S": "STRING",
    "N": "NUMBER",
    "B": "BINARY",
    "BOOL": "BOOLEAN",
    "L": "LIST",
    "M": "MAP",
    "NULL": "NULL",
}


def check_call(call: Call) -> None:
    name, first = call.name, call.operands[0]
    if name in _NEED_PATH and not isinstance(first, Path):
        raise ValidationError(
            f"Operator or function requires a document path; operator or function: {name}"
        )
    if name in _NEED_DISTINCT and isinstance(first, Path) and first == call.operands[1]:
        raise ValidationError(
            "The first operand must be distinct from the remaining operands for this operator "
            f"or function; operator: {name}, first operand: {first}"
        )
    if allowed := _ALLOWED_TYPES.get(name):
        for operand in call.operands:
            if (kind := _known_type(operand)) and kind not in allowed:
                raise _wrong_operand(name, kind)
    if name == "attribute_type":
        _check_type_name(call.operands[1])
    elif name == "BETWEEN":
        _check_bounds(*call.operands[1:])


def check_edit(edit: Edit) -> None:
    if edit.verb in ("ADD", "DELETE") and isinstance(edit.operand, Constant):
        kind = type_of(edit.operand.value)
        if kind not in SET_TYPES and (edit.verb, kind) != ("ADD", "N"):
            raise ValidationError(
                "Incorrect operand type for operator or function; "
                f"operator: {edit.verb}, operand type: {_TYPE_NAMES[kind]}, "
                f"typeSet: ALLOWED_FOR_{edit.verb}_OPERAND"
            )


def _known_type(node: Node) -> str | None:
    if isinstance(node, Constant):
        return type_of(node.value)
    return "N" if isinstance(node, Call) and node.name == "size" else None


def _wrong_operand(name: str, kind: str) -> ValidationError:
    return ValidationError(
        "Incorrect operand type for operator or function; "
        f"operator or function: {name}, operand type: {kind}"
    )


def _check_type_name(operand: Node) -> None:
    if not isinstance(operand, Constant) or "S" not in operand.value:
        any_type = "{NS,SS,L,BS,N,M,B,BOOL,NULL,S}"
        raise _wrong_operand("attribute_type", _known_type(operand) or any_type)
    if operand.value["S"] not in ATTRIBUTE_TYPES:
        raise ValidationError(
            f"Invalid attribute type name found; type: {operand.value['S']}, "
            f"valid types: {{{','.join(ATTRIBUTE_TYPES)}}}"
        )


def _check_bounds(lower: Node, upper: Node) -> None:
    if not isinstance(lower, Constant) or not isinstance(upper, Constant):
        return
    if type_of(lower.value) != type_of(upper.value):
        need = "same data type for lower and upper bounds"
    elif comparable(lower.value) > comparable(upper.value):
        need = "upper bound to be greater than or equal to lower bound"
    else:
        return
    raise ValidationError(
        f"The BETWEEN operator requires {need}; lower bound operand: {_show(lower.value)}, "
        f"upper bound operand: {_show(upper.value)}"
    )


def _show(value: Value) -> str:
    ((kind, content),) = value.items()
    return f"AttributeValue: {{{kind}:{content}}}"
