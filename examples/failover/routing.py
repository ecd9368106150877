"""Sends each call to one region, and moves to the next when that one fails."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from botocore.exceptions import ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as ConnectError

Result = TypeVar("Result")

# For botocore's Config. By default it tries a region ten times, and waits a minute each time.
FAIL_FAST: dict[str, Any] = {
    "connect_timeout": 1,
    "read_timeout": 5,
    "retries": {"mode": "standard", "total_max_attempts": 1},
}


class NoRegionError(Exception):
    """Every region failed. A write may have been committed all the same."""


class Router:
    """`tables` has a boto3 Table for each region, the preferred one first."""

    def __init__(self, tables: Mapping[str, Any]) -> None:
        if not tables:
            raise ValueError("a router needs a table in at least one region")
        self._tables = tables
        self.region = next(iter(tables))

    def call(self, request: Callable[[Any], Result]) -> Result:
        """Tries each region once. A failed write may have been made, so it must bear repeating."""
        failures = []
        for region in sorted(self._tables, key=lambda region: region != self.region):
            try:
                result = request(self._tables[region])
            except (ClientError, ConnectError, HTTPClientError) as error:
                if _is_refusal(error):
                    raise
                failures.append(f"{region}: {error}")
            else:
                self.region = region  # it stays, as each move risks a stale read or a lost write
                return result
        raise NoRegionError(f"no region answered; {'; '.join(failures)}")

    def fail_back(self) -> None:
        """Call it once the preferred region is up, and replication has caught up."""
        self.region = next(iter(self._tables))


def _is_refusal(error: Exception) -> bool:
    """The region is up, and says no to this request."""
    return (
        isinstance(error, ClientError)
        and error.response["ResponseMetadata"]["HTTPStatusCode"] < 500
    )
