"""Real servers. PostgreSQL and Kafka are from testcontainers where an engine answers."""

import functools
import os
from contextlib import closing, contextmanager

import pytest
import yaml
from botocore.exceptions import BotoCoreError, ClientError

from globaltables.lab import SetupError
from globaltables.lab.local.cache import from_conda_forge
from globaltables.lab.local.java import find_java
from globaltables.lab.local.kafka import LocalKafka, find_jars
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.postgres import LocalPostgres, answers
from globaltables.lab.local.processes import Child, Workspace, run_coroutine
from globaltables.streams.kafka import BrokerUnavailableError, Topic
from support import CHECKOUT, US
from support.running import boto3_client
from support.waiting import eventually

CONTAINER_START_S = 180
DUMMY_KEY = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


def skip_unless_in_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def compose_services():
    return yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]


@functools.cache
def engine_answers():
    """Only an engine on this machine counts, as the tests reach their servers on loopback."""
    import docker

    if not os.environ.get("DOCKER_HOST", "unix:").startswith("unix:"):
        return False
    try:
        with closing(docker.from_env(timeout=5)) as engine:
            return engine.ping()
    except (docker.errors.DockerException, OSError):
        return False


def fetch_kafka():
    find_jars(find_java())


@contextmanager
def postgres(folder):
    with Ports() as ports:
        if engine_answers():
            address = _free_address()
            dsn = f"postgresql://globaltables:globaltables@{address}/postgres"
            with _container(f"postgres-{US}", 5432, address).with_command("-N 400"):
                eventually(lambda: answers(dsn), CONTAINER_START_S)
                yield dsn
        else:
            server = LocalPostgres(folder / "data", ports.take(), "secret", Workspace(folder))
            with server.running() as process:
                process.wait_until_ready(server.answers)
                yield server.dsn


@contextmanager
def kafka(folder):
    if engine_answers():
        address = _free_address()
        container = _container(f"kafka-{US}", 9092, address)
        with container.with_env("KAFKA_ADVERTISED_LISTENERS", f"PLAINTEXT://{address}"):
            eventually(lambda: _creates_topics(str(address)), CONTAINER_START_S)
            yield str(address)
    else:
        with Ports() as ports, local_broker(folder, ports) as (broker, process):
            process.wait_until_ready(broker.answers)
            yield str(broker.address)


@contextmanager
def local_broker(folder, ports):
    broker = LocalKafka(folder / "kafka", ports.take(), ports.take(), Workspace(folder))
    with broker.running() as process:
        yield broker, process


@contextmanager
def s3(folder):
    """SeaweedFS, with the key `dummy`. Gives its endpoint, its process, and a test of readiness."""
    try:
        weed = from_conda_forge("seaweedfs", 4, "check the network") / "bin" / "weed"
    except SetupError as error:
        skip_unless_in_ci(f"SeaweedFS is not available: {error}")
    folder.mkdir()
    with Ports() as ports:
        address = ports.take()
        flags = {"dir": folder, "ip": address.host, "ip.bind": address.host, "s3": "true"}
        for part in ("master", "volume", "filer", "s3"):
            flags[f"{part}.port"] = address.port if part == "s3" else ports.take().port
            flags[f"{part}.port.grpc"] = ports.take().port
        flags |= {"master.telemetry": "false", "s3.port.iceberg": 0, "s3.iam": "false"}
        flags |= {"master.volumeSizeLimitMB": 64, "volume.max": 50, "volume.preStopSeconds": 0}
        command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
        environment = {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true", **DUMMY_KEY}
        client = boto3_client(address.url, US, service="s3")

        def stores():
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="ready")
                return client.put_object(Bucket="ready", Key="ready", Body=b"ready" * 1000)
            except (BotoCoreError, ClientError):
                return False

        with Child(
            "s3", Workspace(folder), command, environment, options={"cwd": str(folder)}
        ) as process:
            process.wait_until_ready(stores)
            yield address.url, process, stores


def _container(service, port, address):
    """The Compose file's own image and settings, published on loopback only."""
    os.environ["TESTCONTAINERS_RYUK_DISABLED"] = "true"  # it would listen on every interface
    from testcontainers.core.container import DockerContainer

    definition = compose_services()[service]
    container = DockerContainer(definition["image"], env=dict(definition["environment"]))
    container.ports[str(port)] = tuple(address)
    return container


def _free_address():
    with Ports() as ports:
        return ports.take()


def _creates_topics(brokers):
    try:
        run_coroutine(Topic(brokers, "ready").ensure())
    except BrokerUnavailableError:
        return False
    return True
