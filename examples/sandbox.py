"""A cluster for a demo: a throwaway one, or the one at GLOBALTABLES_ENDPOINT, left as it was."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from botocore.exceptions import ClientError

# pyright cannot follow the import hook of an editable install.
from globaltables.lab import (  # pyright: ignore[reportMissingImports]
    Cluster,
    ClusterError,
    SetupError,
    WaitTimeoutError,
)

US, EU, AP = "us-east-1", "eu-west-1", "ap-northeast-1"
MAX_FAULT = "60s"  # so that a demo which is killed leaves no fault for good


@contextmanager
def sandbox(regions: Sequence[str], *tables: Mapping[str, Any]) -> Iterator[Cluster]:
    """Makes a global table of each CreateTable request, and deletes those afterwards."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    try:
        with ExitStack() as stack:
            if os.environ.get("GLOBALTABLES_ENDPOINT"):
                cluster = Cluster()
                _require_room(cluster, regions, [table["TableName"] for table in tables])
            else:
                cluster = stack.enter_context(Cluster.start(regions=regions))
            for table in tables:
                cluster.client(regions[0]).create_table(**table)
                stack.callback(_delete, cluster, table["TableName"])
                cluster.replicate(table["TableName"], regions)
            yield cluster
    except (ClusterError, SetupError, WaitTimeoutError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def _require_room(cluster: Cluster, regions: Sequence[str], names: Sequence[str]) -> None:
    status = cluster.status()
    if missing := [region for region in regions if region not in cluster.regions]:
        raise ClusterError(f"this demo needs a cluster with {' and '.join(missing)}")
    if taken := [table.name for table in status.tables if table.name in names]:
        raise ClusterError(
            f"the cluster has a table called {taken[0]} already; "
            "unset GLOBALTABLES_ENDPOINT to use a throwaway cluster"
        )
    if any(fault.table in (None, *names) for fault in status.faults):
        raise ClusterError("the cluster has faults that would reach this demo; heal them first")
    for region in regions:  # a region's own port could make all replicas, but not delete them
        try:
            cluster.client(region, retries={"total_max_attempts": 1}).describe_limits()
        except ClientError as error:
            raise ClusterError(f"{cluster.endpoint} does not serve {region}: {error}") from None


def _delete(cluster: Cluster, name: str) -> None:
    (table,) = cluster.status(name).tables
    for replica in table.replicas:
        client = cluster.client(replica.region)
        client.delete_table(TableName=name)
        client.get_waiter("table_not_exists").wait(
            TableName=name, WaiterConfig={"Delay": 0.05, "MaxAttempts": 600}
        )
