"""The errors of a call that finds no capacity left, with AWS's messages and reasons."""

from typing import Any, Literal, NamedTuple

from .errors import DynamoDBError, ThrottlingError
from .provisioning import Dimension

Limit = Literal["Provisioned", "KeyRange", "MaxOnDemand"]

_PROVISIONED = (
    "The level of configured provisioned throughput for the table was exceeded. "
    "Consider increasing your provisioning level with the UpdateTable API."
)
_PROVISIONED_INDEX = (
    "The level of configured provisioned throughput for one or more global secondary indexes of "
    "the table was exceeded. Consider increasing your provisioning level for the "
    "under-provisioned global secondary indexes with the UpdateTable API."
)
_ON_DEMAND = (
    "Throughput exceeds the current capacity of your table or index. DynamoDB is automatically "
    "scaling your table or index so please try again shortly. If exceptions persist, check if you "
    "have a hot key."
)
_MAXIMUM = "Throughput exceeds the maximum OnDemandThroughput configured on table or index"


class Shortage(NamedTuple):
    dimension: Dimension
    limit: Limit


class ThrottledError(DynamoDBError):
    reasons_field: str

    def __init__(self, message: str, reasons: list[dict[str, str]]) -> None:
        super().__init__(message)
        self._reasons = reasons

    def envelope(self) -> dict[str, Any]:
        return {**super().envelope(), self.reasons_field: self._reasons}


class _ProvisionedError(ThrottledError):
    code = "ProvisionedThroughputExceededException"
    reasons_field = "ThrottlingReasons"


class _OnDemandError(ThrottledError, ThrottlingError):
    reasons_field = "throttlingReasons"


def throttled(table_arn: str, shortages: list[Shortage], *, is_provisioned: bool) -> ThrottledError:
    reasons = [
        {
            "reason": f"{'Index' if name else 'Table'}{access}{limit}ThroughputExceeded",
            "resource": f"{table_arn}/index/{name}" if name else table_arn,
        }
        for (name, access), limit in dict.fromkeys(shortages)
    ]
    (name, _), limit = shortages[0]
    if is_provisioned:
        return _ProvisionedError(_PROVISIONED_INDEX if name else _PROVISIONED, reasons)
    return _OnDemandError(_MAXIMUM if limit == "MaxOnDemand" else _ON_DEMAND, reasons)
