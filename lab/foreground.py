"""`globaltables up`: a local cluster, and what its user should know about it."""

import time
from collections.abc import Iterator
from contextlib import suppress

from ..regions.settings import parse_addresses
from .cluster import Cluster, ClusterError
from .display import arrow, console, show_columns
from .local.kafka import is_listening
from .local.launch import LocalCluster, launch
from .local.options import Options


def run_in_foreground(options: Options) -> None:
    """Returns only through an exception, such as Ctrl-C's."""
    console.print("Starting...\n")
    with launch(options) as cluster:
        rows = [("Gateway", cluster.endpoint), *cluster.region_endpoints.items()]
        rows += [("Kafka", cluster.kafka)] if cluster.kafka else []
        show_columns([*rows, ("Data and logs", str(cluster.data_dir))])
        console.print(f"\nexport AWS_ENDPOINT_URL_DYNAMODB={cluster.endpoint}\n")
        for warning in _what_holds_up_replication(cluster):
            console.print(warning, style="yellow")
        console.print("Ready. Ctrl-C stops it.", style="green")
        while True:
            time.sleep(3600)


def _what_holds_up_replication(cluster: LocalCluster) -> Iterator[str]:
    if cluster.kafka and not any(map(is_listening, parse_addresses(cluster.kafka))):
        yield f"No broker answers at {cluster.kafka}. Writes will not replicate until one does."
    with suppress(ClusterError):
        for link in Cluster(cluster.endpoint).status().links:
            if link.paused:
                name = arrow(link.origin, link.destination)
                yield f"The link {name} is still paused. `globaltables heal` opens it."
