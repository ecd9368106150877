"""The Python client of a cluster's admin API."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
import msgspec

from ..regions.settings import LOOPBACK, Transport, parse_endpoint
from ..replicator.messages import Refusal
from ..replicator.reports import (
    ClusterStatus,
    EvictionReport,
    FaultReport,
    Verification,
    WaitReport,
)
from .clients import boto3_client

Report = TypeVar("Report")

DEFAULT_ENDPOINT = f"http://{LOOPBACK}:8000"
ENDPOINT_VARIABLE = "GLOBALTABLES_ENDPOINT"
CONNECT_TIMEOUT_S = 3
REPLY_TIMEOUT_S = 30
VERIFY_TIMEOUT_S = 600


class ClusterError(Exception):
    """The cluster cannot be reached, or has refused the request."""


class WaitTimeoutError(TimeoutError):
    """`waiting_for` says what was still missing."""

    def __init__(self, waiting_for: list[str]) -> None:
        super().__init__(f"replication has not caught up: {'; '.join(waiting_for)}")
        self.waiting_for = waiting_for


class Cluster:
    """Attaches to a running cluster, through its gateway or any of its regions."""

    def __init__(self, endpoint: str | None = None) -> None:
        endpoint = endpoint or os.environ.get(ENDPOINT_VARIABLE) or DEFAULT_ENDPOINT
        try:
            self.endpoint = parse_endpoint(endpoint)
        except ValueError as cure:
            raise ClusterError(f"the endpoint cannot be {endpoint!r}; {cure}") from None
        # Keeps no connection, so there is nothing to close and nothing to go stale.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._http = httpx.Client(limits=limits, trust_env=False)

    @classmethod
    @contextmanager
    def start(
        cls,
        *,
        regions: Sequence[str] | None = None,
        transport: Transport | None = None,
        host: str = LOOPBACK,
        port: int = 0,
        data_dir: str | os.PathLike[str] | None = None,
        postgres: str | None = None,
        kafka: str | None = None,
    ) -> Iterator["Cluster"]:
        """Runs a cluster as `globaltables up` does, by default on free ports and temporary data."""
        from .local.launch import launch
        from .local.options import Options

        folder = None if data_dir is None else Path(data_dir)
        with launch(Options(regions, host, port, folder, transport, postgres, kafka)) as local:
            yield cls(local.endpoint)

    def client(self, region: str) -> Any:
        """A boto3 DynamoDB client for the region, with dummy credentials."""
        return boto3_client(self.endpoint, "dynamodb", region)

    def status(self, table: str | None = None) -> ClusterStatus:
        query = {} if table is None else {"table": table}
        return self._call("GET", "status", ClusterStatus, params=query)

    def wait(self, table: str | None = None, timeout: float = 30) -> None:
        """Returns once all earlier writes are in every replica, or raises WaitTimeoutError."""
        request = {"table": table, "timeout_s": timeout}
        report = self._call("POST", "wait", WaitReport, timeout + REPLY_TIMEOUT_S, json=request)
        if not report.caught_up:
            raise WaitTimeoutError(report.waiting_for)

    def verify(self, table: str | None = None, *, repair: bool = False) -> Verification:
        """Compares the items that the replicas hold now. With `repair`, mends what has diverged."""
        request = {"table": table, **({"repair": True} if repair else {})}
        return self._call("POST", "verify", Verification, VERIFY_TIMEOUT_S, json=request)

    def evict(self, region: str, table: str | None = None) -> EvictionReport:
        """Removes a dead region's replicas by force. Writes that only it had are lost."""
        return self._call("POST", "evict", EvictionReport, json={"region": region, "table": table})

    def pause(self, origin: str, destination: str) -> FaultReport:
        """Holds changes on their way from one region to another, until healed."""
        link = {"origin": origin, "destination": destination}
        return self._call("POST", "faults/pause", FaultReport, json=link)

    def isolate(self, region: str) -> FaultReport:
        """Pauses every link into and out of the region. It still takes reads and writes."""
        return self._call("POST", "faults/isolate", FaultReport, json={"region": region})

    def heal(self, origin: str | None = None, destination: str | None = None) -> FaultReport:
        """Clears the faults on one link, or without arguments on all."""
        link = {"origin": origin, "destination": destination}
        return self._call("POST", "heal", FaultReport, json=link)

    def _call(
        self,
        method: str,
        route: str,
        report: type[Report],
        timeout_s: float = REPLY_TIMEOUT_S,
        **request: Any,
    ) -> Report:
        url = f"{self.endpoint}/_admin/v1/{route}"
        timeout = httpx.Timeout(timeout_s, connect=CONNECT_TIMEOUT_S)
        try:
            response = self._http.request(method, url, timeout=timeout, **request)
            if response.is_success:
                return msgspec.json.decode(response.content, type=report)
            raise ClusterError(msgspec.json.decode(response.content, type=Refusal).error)
        except httpx.HTTPError:
            raise ClusterError(
                f"no cluster answers at {self.endpoint}; "
                "start one with `globaltables up`, or name it with --endpoint"
            ) from None
        except (msgspec.DecodeError, UnicodeError):
            raise ClusterError(
                f"{self.endpoint} is not a globaltables cluster; name one with --endpoint"
            ) from None
