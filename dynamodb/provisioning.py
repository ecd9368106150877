"""The settings of auto scaling and of throttling, as a table's definition holds them."""

from typing import Literal, NamedTuple

from msgspec import Struct

from .limits import MAX_CAPACITY_UNITS

Access = Literal["Read", "Write"]

ACCESSES: tuple[Access, ...] = ("Read", "Write")
TABLE = ""
"""In place of an index's name, it means the table with its local indexes."""
EVERYWHERE = "*"
MAX_SPEED = 60


class Dimension(NamedTuple):
    """What has a capacity of its own."""

    index_name: str
    access: Access

    def key(self, region: str) -> str:
        """In `TableDefinition.scaling`. Replicas share their settings for writes."""
        return self.regional_key(region if self.access == "Read" else EVERYWHERE)

    def regional_key(self, region: str) -> str:
        return f"{self.access}/{region}/{self.index_name}"


class Policy(Struct, frozen=True):
    name: str
    target_percent: float
    created_at_s: float
    scale_out_cooldown_s: int | None = None
    scale_in_cooldown_s: int | None = None
    disables_scale_in: bool | None = None


class Scaling(Struct, frozen=True):
    minimum: int
    maximum: int
    role_arn: str
    created_at_s: float
    suspended: dict[str, bool] = {}  # AWS's `SuspendedState`
    policy: Policy | None = None


class TargetTags(Struct, frozen=True):
    """One replica's, on one registration of a target. Its successors do not inherit them."""

    replica: str
    registered_at_s: float
    tags: dict[str, str]


class Throttling(Struct, frozen=True):
    """At a `speed` of 60, a minute of burst or of a controller's patience lasts a second."""

    enforced: bool = False
    speed: float = 1
    partition_read_units: int = 3000
    partition_write_units: int = 1000
    partition_bytes: int = 10 * 1024**3

    def __post_init__(self) -> None:
        if not 1 <= self.speed <= MAX_SPEED:
            raise ValueError(f"the speed must be from 1 to {MAX_SPEED}")
        limits = (self.partition_read_units, self.partition_write_units, self.partition_bytes)
        if not all(1 <= limit <= MAX_CAPACITY_UNITS for limit in limits):
            raise ValueError(f"a partition's limits must be from 1 to {MAX_CAPACITY_UNITS:,}")

    def ceiling(self, access: Access) -> int:
        return self.partition_read_units if access == "Read" else self.partition_write_units
