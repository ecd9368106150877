"""Reads the items and keys in a scenario, as its table demands them."""

from ...dynamodb.errors import DynamoDBError
from ...dynamodb.keys import KeySchema
from ...dynamodb.values import Item, normalize_item
from ...regions.settings import nearest
from ..plain import shown_item, shown_name
from .nodes import Node


def read_attributes(node: Node, keys: KeySchema) -> Item:
    key_types = {each.name: each.type for each in keys.attributes}
    item = {
        name: value.key_value(key_types[name]) if name in key_types else value.value()
        for name, value in node.attributes().items()
    }
    try:
        normalize_item(item)
    except (DynamoDBError, UnicodeError) as error:
        raise node.error(f"DynamoDB would refuse this: {error}") from None
    return item


def read_item(node: Node, keys: KeySchema, *, is_key: bool = False) -> Item:
    names = [each.name for each in keys.attributes]
    if is_key:
        node.fields(names)
    item = read_attributes(node, keys)
    for name in names:
        if name not in item:
            similar = nearest(name, item)
            hint = f"; it has {shown_name(similar)}" if similar else ""
            raise node.error(f"the item lacks its key {shown_name(name)}{hint}")
    try:
        keys.key_of_item(item)
    except DynamoDBError as error:
        raise node.error(f"DynamoDB would refuse this: {error}") from None
    return keys.project(item) if is_key else item


def read_items(node: Node, keys: KeySchema) -> list[Item]:
    items: dict[object, Item] = {}
    for each in node.elements():
        item = read_item(each, keys)
        if items.setdefault(keys.key_of_item(item), item) is not item:
            raise each.error(f"the key {shown_item(keys.project(item))} is listed twice")
    return list(items.values())
