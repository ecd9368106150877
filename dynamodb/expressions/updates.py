"""Applies an update to an item. Every operand and list index refers to the item as it was."""

from collections.abc import Iterable
from typing import Any

from ..errors import ItemTooLargeError, ValidationError
from ..limits import MAX_ITEM_BYTES
from ..numbers import add_numbers
from ..values import Item, Value, type_of
from .paths import PathTree, Projection, find
from .tree import Call, Constant, Edit, Node, Path

WRONG_TYPE = "An operand in the update expression has an incorrect data type"


class Update:
    def __init__(self, edits: Iterable[Edit], wrong_type: str = WRONG_TYPE) -> None:
        self.edits = tuple(edits)
        self._wrong_type = wrong_type
        self._tree = PathTree.of((edit.path, edit) for edit in self.edits)

    def apply(self, item: Item) -> Item:
        """A new item, which shares what is unchanged with the old."""
        return self._edit_map(self._tree, item, item)

    @property
    def only_takes_away(self) -> bool:
        """Then it does not create an item that is absent, though an empty update does."""
        return bool(self.edits) and all(edit.verb in ("REMOVE", "DELETE") for edit in self.edits)

    def touched(self, item: Item) -> Item:
        """The parts of the item that the update names."""
        return Projection(edit.path for edit in self.edits)(item)

    def _edit(self, tree: PathTree[Edit], value: Value | None, item: Item) -> Value | None:
        if tree.leaf:
            return self._result(tree.leaf, value, item)
        if value is None or ("L" if tree.is_list else "M") not in value:
            raise ValidationError(
                "The document path provided in the update expression is invalid for update"
            )
        if tree.is_list:
            return {"L": self._edit_list(tree, value["L"], item)}
        return {"M": self._edit_map(tree, value["M"], item)}

    def _edit_map(self, tree: PathTree[Edit], members: Item, item: Item) -> Item:
        members = dict(members)
        for step, branch in tree.branches.items():
            name = str(step)
            if value := self._edit(branch, members.get(name), item):
                members[name] = value
            else:
                members.pop(name, None)
        return members

    def _edit_list(self, tree: PathTree[Edit], elements: list[Value], item: Item) -> list[Value]:
        edited: list[Value | None] = list(elements)
        for index in sorted(map(int, tree.branches)):
            if index < len(elements):
                edited[index] = self._edit(tree.branches[index], elements[index], item)
            else:
                edited.append(self._edit(tree.branches[index], None, item))
        return [element for element in edited if element]

    def _result(self, edit: Edit, old: Value | None, item: Item) -> Value | None:
        if edit.operand is None:
            return None
        operand = self._value_of(edit.operand, item)
        if edit.verb == "SET":
            return operand
        if old is None:
            return operand if edit.verb == "ADD" else None
        kind = type_of(operand)
        content, given = self._content(old, kind), operand[kind]
        if edit.verb == "DELETE":
            unwanted = set(given)
            kept = [member for member in content if member not in unwanted]
            return {kind: kept} if kept else None
        if kind == "N":
            return {"N": add_numbers(content, given)}
        return {kind: content + given if kind == "L" else list(dict.fromkeys(content + given))}

    def _value_of(self, operand: Node, item: Item) -> Value:
        if isinstance(operand, Constant):
            return operand.value
        if isinstance(operand, Path):
            if value := find(operand, item):
                return value
            raise ValidationError(
                "The provided expression refers to an attribute that does not exist in the item"
            )
        assert isinstance(operand, Call)
        first, second = operand.operands
        if operand.name == "if_not_exists":
            assert isinstance(first, Path)
            return find(first, item) or self._value_of(second, item)
        kind = "L" if operand.name == "list_append" else "N"
        left = self._content(self._value_of(first, item), kind)
        right = self._content(self._value_of(second, item), kind)
        if kind == "N":
            return {"N": add_numbers(left, right, subtract=operand.name == "-")}
        if len(left) + len(right) > MAX_ITEM_BYTES:  # before nested calls make it longer still
            raise ItemTooLargeError
        return {"L": left + right}

    def _content(self, value: Value, kind: str) -> Any:
        if kind not in value:
            raise ValidationError(self._wrong_type)
        return value[kind]
