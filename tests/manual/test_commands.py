"""Types each page's commands, and compares what they print with what the page shows.

A fixture named after a page sets its scene. It may give, for the start of a command, something to
do just before that command.
"""

import os
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from globaltables.lab import Cluster
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.postgres import drop_databases
from support import AP, EU, PAGES, REGIONS, US, collector, examples, servers
from support.archive import backed_up, enable_recovery, exported
from support.deployment import is_healthy
from support.reader import Reader, commands, gist
from support.running import boto3_client
from support.waiting import eventually

pytestmark = pytest.mark.long

ORDER = {"id": "order-1"}
NOT_TYPED = (
    "docker ",  # needs an engine
    *("make ", "pip install ", "npm install "),  # these work in a checkout
    *("globaltables explore ", "globaltables run --explore"),  # of files that the reader has
    "globaltables chaos",  # takes minutes, and `make chaos` runs it
    *("python examples/", "aws ", "for region "),  # `tests/examples` and `tests/clients` type these
)
TESTED_APART = ("docs/clients.md", "examples/serverless/README.md")  # in those two folders, too


def typed_on(page):
    return [each for each in commands(page) if not each[0].startswith(NOT_TYPED)]


def archived_moment(cluster, orders):
    def is_covered():
        histories = [it for it in cluster.archive().holdings if it.kind == "history"]
        return any(datetime.fromisoformat(it.latest) >= moment for it in histories)

    moment = datetime.now(UTC)
    orders[US].put_item(Item={**ORDER, "status": "paid"})
    eventually(is_covered)
    return moment.isoformat()


@pytest.fixture
def reader(tmp_path):
    with Reader(tmp_path, os.environ) as made:
        yield made


@pytest.fixture
def orders(reader):
    reader.type("globaltables up")
    tables = reader.cluster.create_table("orders", "id")
    tables[US].put_item(Item={**ORDER, "status": "placed"})
    reader.cluster.wait()
    return tables


@pytest.fixture
def tutorial_page(reader):
    return {"python -c": lambda: reader.save("shop.py", *examples("docs/tutorial.md"))}


@pytest.fixture
def readme_page(reader, orders):
    enable_recovery(reader.cluster.client(US), "orders")
    reader.stand_ins["--time 5m"] = f"--time {archived_moment(reader.cluster, orders)}"


@pytest.fixture
def capacity_page(orders):
    pass


@pytest.fixture
def faults_page(reader):
    reader.type("globaltables up")
    reader.cluster.create_table("orders", "id")
    reader.cluster.create_table("accounts", "id")
    puts = [{"TableName": "accounts", "Item": {"id": {"S": it}}} for it in ("checking", "savings")]
    transfer = {"TransactItems": [{"Put": each} for each in puts]}
    return {"# ...": lambda: reader.cluster.client(US).transact_write_items(**transfer)}


@pytest.fixture
def conflicts_page(reader):
    reader.type("globaltables up")
    cluster = reader.cluster
    profiles = cluster.create_table("profiles", "user")
    orders = cluster.create_table("orders", "id", regions=[US, EU])
    with cluster.isolate(EU):
        profiles[US].put_item(Item={"user": "ada", "email": "new@example.com", "phone": "555-0100"})
        profiles[EU].put_item(Item={"user": "ada", "email": "old@example.com", "phone": "555-0199"})
    cluster.wait()

    def ship_and_delete():
        orders[US].put_item(Item={**ORDER, "status": "placed"})
        cluster.wait()
        with cluster.isolate(EU):
            orders[US].put_item(Item={**ORDER, "status": "shipped"})
            orders[EU].delete_item(Key=ORDER)
            cluster.step(US, EU)
        cluster.wait()

    return {"globaltables history": ship_and_delete}


@pytest.fixture
def observability_page(reader, kafka):
    reader.type(f"globaltables up --kafka {kafka}")
    orders = reader.cluster.create_table("orders", "id")
    orders[US].put_item(Item={"id": "first"})
    reader.cluster.wait()  # a link that is still connecting could take longer than the delay
    reader.cluster.delay(US, EU, "800ms")
    reader.cluster.pause(US, AP)
    orders[US].put_item(Item=ORDER)
    eventually(lambda: "apply" in reader.type("globaltables trace orders order-1"))
    with collector.collecting() as receiver:
        reader.stand_ins["http://127.0.0.1:4318"] = receiver.endpoint
        yield


@pytest.fixture
def scenarios_page(reader, orders):
    reader.save("usernames.yaml", examples("docs/scenarios.md", "yaml")[0])


@pytest.fixture
def templates_page(reader):
    reader.type("globaltables up")
    reader.save("shop.yaml", examples("docs/templates.md", "yaml")[0])


@pytest.fixture
def loading_page(reader):
    reader.type("globaltables up")
    products, client = reader.cluster.create_table("products", "id")[US], reader.cluster.client(US)
    reader.save("products.jsonl", '{"id": "tea", "price": 3}\n')
    reader.save("products.csv", "id,price\njam,4\n")
    products.put_item(Item={"id": "rice"})
    enable_recovery(client, "products")
    exported(client, TableArn=products.table_arn, S3Bucket="downloads")
    (export,) = reader.folder.glob(".globaltables/**/manifest-files.json")
    reader.stand_ins["downloads/AWSDynamoDB/01769851800000-5f0c2a9e"] = str(export.parent)


@pytest.fixture
def backups_page(reader, orders, tmp_path):
    enable_recovery(reader.cluster.client(US), "orders")
    backed_up(reader.cluster.client(US), "orders", "nightly")
    reader.stand_ins["2026-01-31T09:30Z"] = archived_moment(reader.cluster, orders)
    with servers.s3(tmp_path / "s3") as (endpoint, *_):
        boto3_client(endpoint, US, service="s3").create_bucket(Bucket="backups")
        reader.stand_ins |= {"http://127.0.0.1:8333": endpoint, "=…": "=dummy"}
        yield


@pytest.fixture
def recovery_page(reader, deploy):
    regions = deploy(regions=REGIONS)
    *_, doomed = regions.start(*REGIONS)
    regions.put(US, regions.global_table(), "a")
    regions.wait()
    regions.kill(doomed)
    reader.attach(regions.cluster)


@pytest.fixture
def access_page(reader):
    reader.save("own-item.json", *examples("docs/access.md", "json"))
    reader.save("principals.toml", examples("docs/access.md", "toml")[0])


@pytest.fixture
def configuration_page(reader, postgres, kafka):
    server = urlsplit(postgres)
    reader.environment |= {"PGHOST": server.hostname, "PGPORT": str(server.port)}
    reader.environment |= {"PGUSER": server.username, "PGPASSWORD": server.password}
    reader.environment["XDG_DATA_HOME"] = str(reader.folder)
    with Ports() as ports:
        free = {f"127.0.0.1:{port}": str(ports.take()) for port in (8000, 8001, 8002)}
        reader.stand_ins |= {**free, ":5432": f":{server.port}", "127.0.0.1:9092": kafka}
        reader.save("cluster.toml", examples("docs/configuration.md", "toml")[0])
        yield
        eventually(lambda: all(is_healthy(f"http://{address}") for address in free.values()))
        cluster = Cluster(f"http://{free['127.0.0.1:8000']}")
        cluster.create_table("orders", "id")[US].put_item(Item=ORDER)
        cluster.assert_converged()
        reader.close()
    drop_databases(postgres, ["us_east_1", "eu_west_1"])


@pytest.mark.parametrize("page", [it for it in PAGES if typed_on(it) and it not in TESTED_APART])
def test_the_commands_work_and_print_what_is_shown(request, reader, page):
    scene = f"{Path(page).stem.lower()}_page"
    before = request.getfixturevalue(scene) if scene in globals() else None
    for command, shown in typed_on(page):
        for start, act in (before or {}).items():
            if command.startswith(start):
                act()
        printed = reader.type(command)
        if shown is not None:
            assert gist(printed) == gist(shown), command
