import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from globaltables.lab import Cluster, SetupError
from globaltables.lab.local.postgres import create_databases, database_dsn, drop_databases
from support import servers
from support.deployment import Deployment
from support.running import Running

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The developer's own settings must not reach the servers and clients that the tests start.
for name in list(os.environ):
    if name.startswith(("AWS_", "OTEL_", "GLOBALTABLES_")) and name != "GLOBALTABLES_CACHE_DIR":
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of many children compiles the package


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """The DSN of a server on which tests may create databases."""
    with servers.postgres(tmp_path_factory.mktemp("postgres")) as dsn:
        yield dsn


@pytest.fixture(scope="session")
def local_kafka_is_available():
    try:
        servers.fetch_kafka()
    except SetupError as error:
        servers.skip_unless_in_ci(f"Kafka is not available: {error}")


@pytest.fixture(scope="session")
def kafka(request, tmp_path_factory):
    """The address of a broker."""
    if not servers.engine_answers():
        request.getfixturevalue("local_kafka_is_available")
    with servers.kafka(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture
def database(postgres):
    """The DSN of an empty database."""
    name = f"test_{uuid.uuid4().hex}"
    create_databases(postgres, [name])
    yield database_dsn(postgres, name)
    drop_databases(postgres, [name])


def _run_cluster(tmp_path_factory, **options):
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster.start(data_dir=folder, **options) as cluster:
        yield Running(cluster, folder / "config.toml")


@pytest.fixture(scope="session")
def _direct_cluster(tmp_path_factory, postgres):
    yield from _run_cluster(tmp_path_factory, postgres=postgres)


@pytest.fixture(scope="session")
def _kafka_cluster(tmp_path_factory, postgres, kafka):
    yield from _run_cluster(tmp_path_factory, postgres=postgres, kafka=kafka)


def _lend(running):
    yield running
    running.cluster.heal()
    running.delete_tables()


@pytest.fixture
def direct(_direct_cluster):
    """Three regions on the direct transport, with no tables and no faults."""
    yield from _lend(_direct_cluster)


@pytest.fixture(params=["direct", "kafka"])
def either(request):
    """The same, once on each transport."""
    yield from _lend(request.getfixturevalue(f"_{request.param}_cluster"))


@pytest.fixture
def deploy(tmp_path, postgres):
    """Makes regions whose processes the test starts, stops and kills itself."""
    deployments = []

    def make(**options):
        deployments.append(
            Deployment(tmp_path / f"deployment-{len(deployments)}", postgres, **options)
        )
        return deployments[-1]

    yield make
    for deployment in deployments:
        deployment.close()
