"""What CreateTable defines: a table's name, keys, billing and stream."""

import re
from typing import Any, Literal

from msgspec import Struct

from .errors import ResourceNotFoundError, ValidationError, invalid_parameter, wrong_type
from .keys import KeyAttribute, KeySchema
from .shapes import Request, raise_violations, violation

ACCOUNT_ID = "000000000000"

StreamView = Literal["KEYS_ONLY", "NEW_IMAGE", "OLD_IMAGE", "NEW_AND_OLD_IMAGES"]

_NAME_CHARACTERS = "[a-zA-Z0-9_.-]+"
_MIN_NAME_LENGTH = 3
_MAX_NAME_LENGTH = 255
_NAME = re.compile(f"{_NAME_CHARACTERS[:-1]}{{{_MIN_NAME_LENGTH},{_MAX_NAME_LENGTH}}}")
_ARN = re.compile(r"arn:[a-z-]+:dynamodb:([^:]*):([^:]*):table/([^/]*)")


class Throughput(Struct, frozen=True):
    read_units: int
    write_units: int


class TableDefinition(Struct, frozen=True):
    """The settings that all replicas of a table share."""

    keys: KeySchema
    throughput: Throughput | None = None  # none when billed per request
    stream_view: StreamView | None = None


def table_arn(region: str, name: str) -> str:
    return f"arn:aws:dynamodb:{region}:{ACCOUNT_ID}:table/{name}"


def is_table_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def parse_table_name(name_or_arn: Any, region: str) -> str:
    """The name in a request's `TableName`, which may be an ARN."""
    if type(name_or_arn) is not str:
        if name_or_arn is None:
            raise_violations([violation(None, "tableName", "not be null")])
        raise wrong_type(name_or_arn, "a string")
    if is_table_name(name_or_arn):
        return name_or_arn
    if arn := _ARN.fullmatch(name_or_arn):
        if (arn[1], arn[2]) != (region, ACCOUNT_ID):
            raise ResourceNotFoundError(
                f"Requested resource not found: this is account {ACCOUNT_ID} in {region}"
            )
        return parse_table_name(arn[3], region)
    broken = []
    if name_or_arn and not re.fullmatch(_NAME_CHARACTERS, name_or_arn):
        broken.append(f"satisfy regular expression pattern: {_NAME_CHARACTERS}")
    if len(name_or_arn) < _MIN_NAME_LENGTH:
        least = _MIN_NAME_LENGTH if name_or_arn else 1
        broken.append(f"have length greater than or equal to {least}")
    if len(name_or_arn) > _MAX_NAME_LENGTH:
        broken.append(f"have length less than or equal to {_MAX_NAME_LENGTH}")
    raise_violations([violation(name_or_arn, "tableName", constraint) for constraint in broken])
    raise AssertionError("a name that does not match breaks a constraint")


def parse_definition(request: Request) -> TableDefinition:
    """Reads a CreateTable request whose shape has been checked."""
    raise_violations(
        [
            violation(None, name[0].lower() + name[1:], "not be null")
            for name in ("AttributeDefinitions", "KeySchema")
            if name not in request
        ]
    )
    return TableDefinition(
        keys=_parse_keys(request["KeySchema"], request["AttributeDefinitions"]),
        throughput=_parse_throughput(request),
        stream_view=_parse_stream(request.get("StreamSpecification")),
    )


def _parse_keys(elements: list[Request], definitions: list[Request]) -> KeySchema:
    if len(elements) > 2:
        shown = ", ".join(
            f"KeySchemaElement(attributeName={each['AttributeName']}, keyType={each['KeyType']})"
            for each in elements
        )
        raise_violations(
            [violation(f"[{shown}]", "keySchema", "have length less than or equal to 2")]
        )
    names = [element["AttributeName"] for element in elements]
    types = {each["AttributeName"]: each["AttributeType"] for each in definitions}
    if len(names) > len(definitions):
        raise ValidationError("Invalid KeySchema: Some index key attribute have no definition")
    if len(types) < len(definitions):
        raise invalid_parameter("Duplicate AttributeName in AttributeDefinitions")
    if not types.keys() >= set(names):
        raise invalid_parameter(
            "Some index key attributes are not defined in AttributeDefinitions. "
            f"Keys: [{', '.join(names)}], AttributeDefinitions: [{', '.join(types)}]"
        )
    if len(set(names)) < len(names):
        raise ValidationError(
            "Both the Hash Key and the Range Key element in the KeySchema have the same name"
        )
    places = (("first", "HASH"), ("second", "RANGE"))
    for element, (place, key_type) in zip(elements, places, strict=False):
        if element["KeyType"] != key_type:
            raise ValidationError(
                f"Invalid KeySchema: The {place} KeySchemaElement is not a {key_type} key type"
            )
    if len(types) > len(names):
        raise invalid_parameter(
            "Number of attributes in KeySchema does not exactly match "
            "number of attributes defined in AttributeDefinitions"
        )
    return KeySchema(*(KeyAttribute(name, types[name]) for name in names))


def _parse_throughput(request: Request) -> Throughput | None:
    units = request.get("ProvisionedThroughput")
    if request.get("BillingMode") == "PAY_PER_REQUEST":
        if units is not None:
            raise invalid_parameter(
                "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified "
                "when BillingMode is PAY_PER_REQUEST"
            )
        return None
    if units is None:
        raise invalid_parameter(
            "ReadCapacityUnits and WriteCapacityUnits must both be specified "
            "when BillingMode is PROVISIONED"
        )
    return Throughput(units["ReadCapacityUnits"], units["WriteCapacityUnits"])


def _parse_stream(specification: Request | None) -> StreamView | None:
    if specification is None:
        return None
    view = specification.get("StreamViewType")
    if specification["StreamEnabled"] and view is None:
        raise invalid_parameter("StreamViewType must be specified when StreamEnabled is true")
    if not specification["StreamEnabled"] and view is not None:
        raise invalid_parameter("StreamViewType cannot be specified when StreamEnabled is false")
    return view
