"""What a request does to one item, whichever operation or statement asked for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec import Struct

from .errors import (
    ConditionFailedError,
    DuplicateItemError,
    ItemTooLargeError,
    ValidationError,
    invalid_parameter,
)
from .expressions.conditions import holds
from .expressions.reading import ExpressionReader
from .expressions.tree import Constant, Node, paths_in
from .expressions.updates import Update
from .keys import Key
from .shapes import Request
from .tables import TableDefinition
from .values import Item, decode_item, encode_item, normalize_item, normalize_value

Kind = Literal["Put", "Update", "Delete", "ConditionCheck"]

_read_condition = ExpressionReader("ConditionExpression")
_read_update = ExpressionReader("UpdateExpression", "ConditionExpression")


class Image(NamedTuple):
    """An item as JSON, with its size as DynamoDB counts it. An absent item has no JSON."""

    json: bytes | None = None
    size: int = 0

    def item(self) -> Item:
        return decode_item(self.json) if self.json else {}


ABSENT = Image()


class Effect(Struct, frozen=True, gc=False):
    old: Image
    new: Image
    collection_size: int = 0  # of the item's partition, in a table with local indexes


@dataclass(slots=True)
class Action:
    kind: Kind
    table_name: str
    attributes: Item  # the key, or for a put the whole item
    size: int  # of all that the request gave
    image: Image = ABSENT  # a put's
    update: Update | None = None
    condition: Node | None = None
    shows_item_on_failure: bool = False
    is_insert: bool = False  # PartiQL's, which refuses to replace an item

    @classmethod
    def put(cls, table_name: str, item: Item) -> "Action":
        size = normalize_item(item)
        return cls("Put", table_name, item, size, Image(encode_item(item), size))

    @classmethod
    def on_key(cls, kind: Kind, table_name: str, key: Item) -> "Action":
        size = sum(len(name) + normalize_value(value) for name, value in key.items())
        return cls(kind, table_name, key, size)

    @classmethod
    def read(cls, kind: Kind, table_name: str, request: Request) -> "Action":
        """From a single write, or from an entry of a batch or a transaction."""
        if kind == "Put":
            action = cls.put(table_name, request["Item"])
        else:
            action = cls.on_key(kind, table_name, request["Key"])
        found = (_read_update if kind == "Update" else _read_condition)(request)
        action.update, action.condition = found.update, found.condition
        action.size += found.size
        action.shows_item_on_failure = wants_item_on_failure(request)
        return action

    def locate(self, definition: TableDefinition) -> Key:
        """The item's key, if the action suits the table."""
        if self.kind == "Put":
            key = definition.keys.key_of_item(self.attributes)
            for index in definition.indexes:
                index.check_keys(self.attributes)
            return key
        key = definition.keys.parse_key(self.attributes)
        if self.update:
            self._check_update(self.update, definition)
        return key

    def outcome(self, definition: TableDefinition, old: Image) -> Image | None:
        """What the item becomes, or None if there is nothing to write. Raises if it is refused."""
        if self.is_insert and old.json:
            raise DuplicateItemError("Duplicate primary key exists in table")
        item = old.item() if self.condition or self.update else {}
        if self.condition and not holds(self.condition, item):
            raise ConditionFailedError(old.json if self.shows_item_on_failure else None)
        if self.kind != "Update":
            return None if self.kind == "ConditionCheck" else self.image
        if not old.json and self.update and self.update.only_takes_away:
            return None
        if old.json and not self.update:
            return old
        return self._updated(item or definition.keys.project(self.attributes), definition)

    def _updated(self, item: Item, definition: TableDefinition) -> Image:
        try:
            item = self.update.apply(item) if self.update else item
            size = normalize_item(item)
        except ItemTooLargeError:
            message = "Item size to update has exceeded the maximum allowed size"
            raise ItemTooLargeError(message) from None
        if self.update and definition.indexes:
            edited = {edit.path.attribute for edit in self.update.edits}
            for index in definition.indexes:
                index.check_keys(item, only=edited)
        return Image(encode_item(item), size)

    def _check_update(self, update: Update, definition: TableDefinition) -> None:
        for edit in update.edits:
            if edit.path.attribute in self.attributes:
                raise invalid_parameter(
                    f"Cannot update attribute {edit.path.attribute}. "
                    "This attribute is part of the key"
                )
        if not definition.indexes:
            return
        definition.refuse_paths_into_keys(paths_in(*(edit.path for edit in update.edits)))
        constants = {
            edit.path.attribute: edit.operand.value
            for edit in update.edits
            if edit.verb != "DELETE" and isinstance(edit.operand, Constant)
        }
        for index in definition.indexes:
            index.check_keys(constants, only=set(constants))

    def returned(self, effect: Effect, choice: str) -> Item:
        """The attributes that `ReturnValues` asks for."""
        extent, _, age = choice.partition("_")
        item = (effect.old if age == "OLD" else effect.new).item()
        if extent == "ALL":
            return item
        return self.update.touched(item) if self.update else {}


def wants_item_on_failure(request: Request) -> bool:
    return request.get("ReturnValuesOnConditionCheckFailure") == "ALL_OLD"


def refuse_repeats(items: Sequence[object], *, in_transaction: bool) -> None:
    if len(set(items)) == len(items):
        return
    if in_transaction:
        raise ValidationError("Transaction request cannot include multiple operations on one item")
    raise ValidationError("Provided list of item keys contains duplicates")
