"""Reads the definition that CreateTable gives, and the parts of it that UpdateTable shares."""

from msgspec.structs import replace

from .errors import ValidationError, invalid_parameter
from .indexes import Capacity, Index, IndexLayout, Throughput
from .keys import KeyAttribute, KeySchema
from .limits import (
    MAX_CAPACITY_UNITS,
    MAX_GLOBAL_INDEXES,
    MAX_INDEX_KEY_PARTS,
    MAX_LOCAL_INDEXES,
    MAX_PROJECTED_ATTRIBUTES,
)
from .shapes import Request, raise_violations, show, violation
from .tables import StreamView, TableDefinition

AWS_MANAGED_KEY = "alias/aws/dynamodb"
NO_MAXIMUM = -1

Attributes = dict[str, KeyAttribute]


def parse_definition(request: Request) -> TableDefinition:
    """Reads a CreateTable request whose shape has been checked."""
    raise_violations(
        [
            violation(None, name[0].lower() + name[1:], "not be null")
            for name in ("AttributeDefinitions", "KeySchema")
            if name not in request
        ]
    )
    elements = request["KeySchema"]
    _check_length(elements, "keySchema")
    throughput = parse_billing(request)
    if len(elements) > len(request["AttributeDefinitions"]):
        raise ValidationError("Invalid KeySchema: Some index key attribute have no definition")
    attributes = parse_attributes(request)
    partition, sort = _parse_keys(elements, attributes, is_compound=False)
    keys = KeySchema(*partition, *sort)
    indexes = [
        *(parse_local_index(each, attributes, keys) for each in _listed(request, "Local")),
        *(parse_global_index(each, attributes, throughput) for each in _listed(request, "Global")),
    ]
    definition = TableDefinition(keys, throughput, parse_stream(request), tuple(indexes))
    check_indexes(definition)
    _refuse_unused(attributes, definition)
    return with_options(definition, request)


def parse_attributes(request: Request) -> Attributes:
    attributes: Attributes = {}
    for each in request.get("AttributeDefinitions", ()):
        if (name := each["AttributeName"]) in attributes:
            raise invalid_parameter(f"Duplicate AttributeName in AttributeDefinitions: {name}")
        attributes[name] = KeyAttribute(name, each["AttributeType"])
    return attributes


def parse_global_index(
    request: Request, attributes: Attributes, table_throughput: Throughput | None
) -> Index:
    layout = _parse_layout(request, attributes, is_compound=True)
    index = Index(request["IndexName"], is_local=False, layout=layout)
    return with_index_capacity(index, request, table_throughput)


def with_index_capacity(
    index: Index, request: Request, table_throughput: Throughput | None
) -> Index:
    throughput = parse_throughput(request) or index.throughput
    if table_throughput is None and throughput:
        raise invalid_parameter(
            f"ProvisionedThroughput should not be specified for index: {index.name} "
            "when BillingMode is PAY_PER_REQUEST"
        )
    if table_throughput and throughput is None:
        raise invalid_parameter(f"ProvisionedThroughput must be specified for index: {index.name}")
    capacity = _with_capacity(index.capacity, request, throughput)
    return replace(index, throughput=throughput, capacity=capacity)


def with_options(definition: TableDefinition, request: Request) -> TableDefinition:
    """Takes in the settings that change no item and no index."""
    encryption_key = definition.encryption_key
    if (encryption := request.get("SSESpecification")) is not None:
        encryption_key = _encryption_key(encryption)
    return replace(
        definition,
        capacity=_with_capacity(definition.capacity, request, definition.throughput),
        table_class=request.get("TableClass", definition.table_class),
        encryption_key=encryption_key,
    )


def parse_throughput(request: Request) -> Throughput | None:
    units = request.get("ProvisionedThroughput")
    if units is None:
        return None
    for name, count in units.items():
        if count > MAX_CAPACITY_UNITS:
            raise ValidationError(f"Given value {count} for {name} is out of bounds")
    return Throughput(units["ReadCapacityUnits"], units["WriteCapacityUnits"])


def units_despite_on_demand() -> ValidationError:
    return invalid_parameter(
        "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified "
        "when BillingMode is PAY_PER_REQUEST"
    )


def parse_stream(request: Request) -> StreamView | None:
    specification = request.get("StreamSpecification")
    if specification is None:
        return None
    view = specification.get("StreamViewType")
    if specification["StreamEnabled"] and view is None:
        raise invalid_parameter("StreamViewType must be specified when StreamEnabled is true")
    if not specification["StreamEnabled"] and view is not None:
        raise invalid_parameter("StreamViewType cannot be specified when StreamEnabled is false")
    return view


def check_indexes(definition: TableDefinition) -> None:
    indexes = definition.indexes
    local_count = sum(index.is_local for index in indexes)
    if local_count > MAX_LOCAL_INDEXES:
        raise invalid_parameter(
            f"Number of LocalSecondaryIndexes exceeds per-table limit of {MAX_LOCAL_INDEXES}"
        )
    if len(indexes) - local_count > MAX_GLOBAL_INDEXES:
        raise invalid_parameter(
            f"GlobalSecondaryIndex count exceeds the per-table limit of {MAX_GLOBAL_INDEXES}"
        )
    for index in indexes:
        if definition.index(index.name) is not index:
            raise invalid_parameter(f"Duplicate index name: {index.name}")
    if (count := sum(len(index.layout.included) for index in indexes)) > MAX_PROJECTED_ATTRIBUTES:
        raise invalid_parameter(
            "Number of projected attributes in all indexes exceeds limit "
            f"of {MAX_PROJECTED_ATTRIBUTES}, number of projected attributes: {count}"
        )


def _listed(request: Request, scope: str) -> list[Request]:
    indexes = request.get(f"{scope}SecondaryIndexes")
    if indexes == []:
        raise invalid_parameter(f"List of {scope}SecondaryIndexes is empty")
    return indexes or []


def parse_billing(request: Request) -> Throughput | None:
    throughput = parse_throughput(request)
    if request.get("BillingMode") == "PAY_PER_REQUEST":
        if throughput:
            raise units_despite_on_demand()
    elif throughput is None:
        raise invalid_parameter(
            "ReadCapacityUnits and WriteCapacityUnits must both be specified "
            "when BillingMode is PROVISIONED"
        )
    return throughput


def _with_capacity(capacity: Capacity, request: Request, throughput: Throughput | None) -> Capacity:
    maximum, warm = request.get("OnDemandThroughput", {}), request.get("WarmThroughput", {})
    for name, units in {**maximum, **warm}.items():
        if units < 1 and not (name in maximum and units == NO_MAXIMUM):
            raise invalid_parameter(f"Requested {name} is outside of valid range")
    if throughput and maximum:
        raise invalid_parameter(
            f"{next(iter(maximum))} for OnDemandThroughput cannot be specified "
            "when table BillingMode is PROVISIONED."
        )
    maximum = {} if throughput else {**capacity.on_demand_maximum, **maximum}
    limited = {name: units for name, units in maximum.items() if units != NO_MAXIMUM}
    return Capacity(limited, {**capacity.warm, **warm})


def _encryption_key(specification: Request) -> str | None:
    if not specification.get("Enabled"):
        if specification.keys() - {"Enabled"}:
            raise invalid_parameter(
                "SSEType and KMSMasterKeyId can not be specified if Enabled is false"
            )
        return None
    if specification.get("SSEType") == "AES256":
        raise invalid_parameter("SSEType AES256 is not supported")
    key = specification.get("KMSMasterKeyId") or AWS_MANAGED_KEY
    if show(key) != key:
        raise invalid_parameter("KMSMasterKeyId is too long")
    return key


def parse_local_index(request: Request, attributes: Attributes, keys: KeySchema) -> Index:
    name = request["IndexName"]
    if keys.sort is None:
        raise invalid_parameter(
            "Table KeySchema does not have a range key, "
            "which is required when specifying a LocalSecondaryIndex"
        )
    _check_length(request["KeySchema"], "localSecondaryIndexes.member.keySchema")
    layout = _parse_layout(request, attributes, is_compound=False)
    if not layout.sort:
        raise invalid_parameter(f"Index KeySchema does not have a range key for index: {name}")
    if layout.partition != (keys.partition,):
        raise invalid_parameter(
            "Index KeySchema does not have the same leading hash key as table KeySchema for index: "
            f"{name}. index hash key: {layout.partition[0].name}, "
            f"table hash key: {keys.partition.name}"
        )
    return Index(name, is_local=True, layout=layout)


def _parse_layout(request: Request, attributes: Attributes, *, is_compound: bool) -> IndexLayout:
    partition, sort = _parse_keys(request["KeySchema"], attributes, is_compound=is_compound)
    projection = request["Projection"].get("ProjectionType")
    included = tuple(request["Projection"].get("NonKeyAttributes", ()))
    if projection is None:
        raise invalid_parameter("Unknown ProjectionType: null")
    if bool(included) != (projection == "INCLUDE"):
        raise invalid_parameter(
            f"ProjectionType is {projection}, "
            f"but NonKeyAttributes is {'specified' if included else 'not specified'}"
        )
    if len(set(included)) < len(included):
        raise invalid_parameter("Duplicate element in NonKeyAttributes")
    return IndexLayout(partition, sort, projection, included)


def _check_length(elements: list[Request], path: str) -> None:
    if len(elements) > 2:
        shown = ", ".join(
            f"KeySchemaElement(attributeName={each['AttributeName']}, keyType={each['KeyType']})"
            for each in elements
        )
        raise_violations([violation(f"[{shown}]", path, "have length less than or equal to 2")])


def _parse_keys(
    elements: list[Request], attributes: Attributes, *, is_compound: bool
) -> tuple[tuple[KeyAttribute, ...], tuple[KeyAttribute, ...]]:
    """The partition key's attributes and the sort key's. A compound key may have several."""
    names = [element["AttributeName"] for element in elements]
    roles = [element["KeyType"] for element in elements]
    if not attributes.keys() >= set(names):
        raise invalid_parameter(
            "Some index key attributes are not defined in AttributeDefinitions. "
            f"Keys: [{', '.join(names)}], AttributeDefinitions: [{', '.join(attributes)}]"
        )
    if len(set(names)) < len(names):
        raise ValidationError(
            "Both the Hash Key and the Range Key element in the KeySchema have the same name"
        )
    if fault := _fault_in_roles(roles, is_compound=is_compound):
        raise ValidationError(f"Invalid KeySchema: {fault}")
    keys = tuple(attributes[name] for name in names)
    return keys[: roles.count("HASH")], keys[roles.count("HASH") :]


def _fault_in_roles(roles: list[str], *, is_compound: bool) -> str | None:
    if roles[0] != "HASH":
        return "The first KeySchemaElement is not a HASH key type"
    if not is_compound and roles[1:] == ["HASH"]:
        return "The second KeySchemaElement is not a RANGE key type"
    if roles != sorted(roles):
        return "All HASH key attributes must precede RANGE key attributes"
    for role in ("HASH", "RANGE"):
        if roles.count(role) > MAX_INDEX_KEY_PARTS:
            return f"The number of {role} key attributes exceeds the limit of {MAX_INDEX_KEY_PARTS}"
    return None


def _refuse_unused(attributes: Attributes, definition: TableDefinition) -> None:
    used = [each.name for each in definition.key_attributes]
    if len(used) == len(attributes):
        return
    if definition.indexes:
        raise invalid_parameter(
            "Some AttributeDefinitions are not used. "
            f"AttributeDefinitions: [{', '.join(attributes)}], keys used: [{', '.join(used)}]"
        )
    raise invalid_parameter(
        "Number of attributes in KeySchema does not exactly match "
        "number of attributes defined in AttributeDefinitions"
    )
