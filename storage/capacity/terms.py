"""What a table or a global index is entitled to in one region. No I/O."""

from math import ceil
from typing import NamedTuple

from ...dynamodb.indexes import WARM_ON_DEMAND
from ...dynamodb.provisioning import ACCESSES, Access, Dimension, Throttling
from ...dynamodb.scaling import units_of
from ...dynamodb.tables import TableDefinition

BURST_S = 300
PERIOD_S = 10
MAX_PARTITIONS = 256


class Terms(NamedTuple):
    throttling: Throttling
    provisioned: dict[Access, int]  # empty if it is billed per request
    maximum: dict[Access, int]
    least_partitions: int

    @property
    def burst_s(self) -> float:
        return BURST_S / self.throttling.speed

    @property
    def period_s(self) -> float:
        return PERIOD_S / self.throttling.speed


def terms_of(
    definition: TableDefinition, region: str, name: str, throttling: Throttling, size_bytes: int
) -> Terms:
    capacity = definition.resources[name].capacity
    provisioned: dict[Access, int] = {}
    maximum: dict[Access, int] = {}
    needs = [size_bytes / throttling.partition_bytes]
    on_demand = (WARM_ON_DEMAND.read_units, WARM_ON_DEMAND.write_units)
    for access, at_first in zip(ACCESSES, on_demand, strict=True):
        if units := units_of(definition, region, Dimension(name, access)):
            provisioned[access] = units
        elif most := capacity.on_demand_maximum.get(f"Max{access}RequestUnits"):
            maximum[access] = most
        warm = capacity.warm.get(f"{access}UnitsPerSecond", 0)
        needs.append(max(units or at_first, warm) / throttling.ceiling(access))
    return Terms(throttling, provisioned, maximum, min(ceil(max(needs)), MAX_PARTITIONS))
