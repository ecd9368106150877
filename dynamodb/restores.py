"""The definition of a restored table: its source's, with a request's overrides."""

from msgspec.structs import replace

from .definitions import (
    check_indexes,
    parse_billing,
    parse_global_index,
    parse_local_index,
    with_options,
)
from .errors import invalid_parameter
from .indexes import Capacity, Index, Throughput
from .provisioning import TABLE
from .scaling import throughput_in
from .shapes import Request
from .tables import TableDefinition

OVERRIDES = tuple(
    f"{name}Override"
    for name in (
        *("BillingMode", "ProvisionedThroughput", "OnDemandThroughput", "SSESpecification"),
        *("GlobalSecondaryIndex", "LocalSecondaryIndex"),
    )
)


def restored(source: TableDefinition, region: str, request: Request) -> TableDefinition:
    """As on AWS, it has no stream, time to live or auto scaling."""
    given = {name.removesuffix("Override"): request[name] for name in OVERRIDES if name in request}
    throughput = throughput_in(source, region, TABLE)
    mode = given.setdefault("BillingMode", "PROVISIONED" if throughput else "PAY_PER_REQUEST")
    if mode == "PAY_PER_REQUEST" or "ProvisionedThroughput" in given or throughput is None:
        throughput = parse_billing(given)
    indexes = (
        *_indexes(source, region, given.get("LocalSecondaryIndex"), throughput, is_local=True),
        *_indexes(source, region, given.get("GlobalSecondaryIndex"), throughput, is_local=False),
    )
    kept = TableDefinition(
        source.keys,
        throughput,
        indexes=indexes,
        capacity=source.capacity,
        table_class=source.table_class,
        encryption_key=source.encryption_key,
    )
    check_indexes(kept)
    return with_options(kept, given)


def _indexes(
    source: TableDefinition,
    region: str,
    overrides: list[Request] | None,
    throughput: Throughput | None,
    *,
    is_local: bool,
) -> list[Index]:
    """An override may leave indexes out, and change their capacity, but adds none."""
    own = {each.name: each for each in source.indexes if each.is_local == is_local}
    if overrides is None:
        return [it if is_local else _billed(it, source, region, throughput) for it in own.values()]
    attributes = {each.name: each for each in source.key_attributes}
    indexes = [
        parse_local_index(each, attributes, source.keys)
        if is_local
        else parse_global_index(each, attributes, throughput)
        for each in overrides
    ]
    for index in indexes:
        if index.name not in own or own[index.name].layout != index.layout:
            raise invalid_parameter(
                f"Index {index.name} does not match a secondary index of the source table"
            )
    return indexes


def _billed(
    index: Index, source: TableDefinition, region: str, table_throughput: Throughput | None
) -> Index:
    if table_throughput is None:
        return replace(index, throughput=None)
    if (throughput := throughput_in(source, region, index.name)) is None:
        raise invalid_parameter(
            f"ProvisionedThroughput must be specified for index: {index.name}; "
            "give it in GlobalSecondaryIndexOverride"
        )
    return replace(index, throughput=throughput, capacity=Capacity(warm=index.capacity.warm))
