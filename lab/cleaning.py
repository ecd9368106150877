"""Deletes the tables that a test or a scenario has made."""

import time
from collections.abc import Collection

from botocore.exceptions import ClientError

from .cluster import Cluster, WaitTimeoutError

PATIENCE_S = 60
POLL_S = 0.02

_PASSING = ("ResourceInUseException", "ResourceNotFoundException")  # a replica is coming or going


def delete_tables(cluster: Cluster, names: Collection[str]) -> None:
    """In every region, protected or not. Returns once their names are free."""
    deadline, clients = time.monotonic() + PATIENCE_S, {}
    while left := [table for table in cluster.status().tables if table.name in names]:
        if time.monotonic() > deadline:
            raise WaitTimeoutError([f"{table.name} is still being deleted" for table in left])
        active = [(t.name, it.region) for t in left for it in t.replicas if it.state == "active"]
        for name, region in active:
            client = clients[region] = clients.get(region) or cluster.client(region)
            try:
                if client.describe_table(TableName=name)["Table"]["DeletionProtectionEnabled"]:
                    client.update_table(TableName=name, DeletionProtectionEnabled=False)
                client.delete_table(TableName=name)
            except ClientError as error:
                if error.response.get("Error", {}).get("Code") not in _PASSING:
                    raise
        time.sleep(POLL_S)
