"""`globaltables up`: a local cluster, and what its user should know about it."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...regions.config.errors import SetupError
from ...regions.config.parsers import parse_addresses
from ...regions.config.secret_files import TOKEN_VARIABLE
from ..client.boto3_clients import ENDPOINT_VARIABLE, SDK_ENDPOINT_VARIABLES
from ..display.describe import fault_in_words
from ..display.terminal import console, show_columns
from ..local.kafka import is_listening
from ..local.launch import READY, LocalCluster, launch
from ..local.options import Options
from ..templates.parameters import parse_parameters


def run_in_foreground(options: Options, template: Path | None, assignments: Sequence[str]) -> None:
    """Returns only through an exception, such as Ctrl-C's."""
    parameters = parse_parameters(assignments)
    if template is None and parameters:
        raise SetupError("--parameter is for a template; name one with --template")
    if template and not template.exists():
        raise SetupError(f"there is no template {template}")

    warnings: list[str] = []

    def prepare(cluster: LocalCluster) -> None:
        if template:
            _deploy(cluster, template, parameters)
        warnings.extend(_what_holds_up_replication(cluster))

    console.print("Starting...\n")
    with launch(options, prepare) as cluster:
        rows = [("Gateway and console", cluster.endpoint), *cluster.region_endpoints.items()]
        rows += [("Kafka", cluster.kafka)] if cluster.kafka else []
        show_columns([*rows, ("Data and logs", str(cluster.data_dir))])
        console.print()
        for name in (*SDK_ENDPOINT_VARIABLES, ENDPOINT_VARIABLE):
            console.print(f"export {name}={cluster.endpoint}")
        if cluster.token_file:
            console.print(f"export {TOKEN_VARIABLE}_FILE={shlex.quote(str(cluster.token_file))}")
        console.print()
        for warning in warnings:
            console.print(warning, style="yellow")
        console.print(READY, style="green")
        while True:
            time.sleep(3600)


def _deploy(cluster: LocalCluster, template: Path, parameters: dict[str, str]) -> None:
    from ..client.cluster import Cluster  # it would slow every start
    from .deploy import show_deployment

    show_deployment(Cluster(cluster.endpoint, token=cluster.token).deploy(template, parameters))
    console.print()


def _what_holds_up_replication(cluster: LocalCluster) -> Iterator[str]:
    if cluster.kafka and not any(map(is_listening, parse_addresses(cluster.kafka))):
        yield f"No broker answers at {cluster.kafka}. Writes will not replicate until one does."
    if cluster.is_new:  # so it has no faults
        return
    from ..client.cluster import Cluster
    from ..client.connection import ClusterError

    with suppress(ClusterError):
        for fault in Cluster(cluster.endpoint, token=cluster.token).faults().faults:
            yield f"{fault_in_words(fault)}. This is still in force; `globaltables heal` clears it."
