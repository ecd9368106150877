import socket

import pytest
from failover.customers import TABLE, Customers
from failover.routing import FAIL_FAST, NoRegionError, Router

from globaltables.lab import Cluster
from support import EU, US
from support.running import refused


def table_in(cluster, region, **config):
    return cluster.resource(region, **FAIL_FAST | config).Table("Customers")


@pytest.fixture
def tables(direct):
    """A table of its own in each region, so that an answer shows where it came from."""
    for region in (US, EU):
        direct[region].create_table(**TABLE)
        table_in(direct.cluster, region).put_item(Item={"id": "ada", "from": region})
    return {region: table_in(direct.cluster, region) for region in (US, EU)}


def test_it_moves_in_an_outage_and_stays_until_it_fails_back_or_fails_again(direct, tables):
    router = Router(tables)
    customers = Customers(router)
    assert customers.details("ada") == {"from": US}
    with direct.cluster.outage(US):
        customers.change("ada", "phone", "555-0100")
    assert customers.details("ada") == {"from": EU, "phone": "555-0100"}
    router.fail_back()
    assert customers.details("ada") == {"from": US}
    with direct.cluster.outage(US):
        assert customers.details("ada")["from"] == EU
    with direct.cluster.outage(EU):
        assert customers.details("ada")["from"] == US


def test_it_moves_when_a_region_hangs_or_takes_no_connection(direct, tables):
    impatient = table_in(direct.cluster, US, read_timeout=0.1)
    with socket.socket() as not_listening, direct.cluster.outage(US, hang=True):
        not_listening.bind(("127.0.0.1", 0))
        closed = table_in(Cluster(f"http://127.0.0.1:{not_listening.getsockname()[1]}"), US)
        for failing in (impatient, closed):
            assert Customers(Router(tables | {US: failing})).details("ada") == {"from": EU}


def test_it_names_each_failure_when_no_region_answers(direct, tables):
    both = rf"{US}: .*InternalServerError.*; {EU}: .*InternalServerError"
    with (
        direct.cluster.outage(US),
        direct.cluster.outage(EU),
        pytest.raises(NoRegionError, match=both),
    ):
        Customers(Router(tables)).details("ada")


def test_a_refusal_is_no_reason_to_move(tables):
    customers = Customers(Router(tables))
    with refused("ValidationException"):
        customers.change("ada", "id", "grace")
    with pytest.raises(LookupError, match=f"{US} has no customer 'grace'"):
        customers.details("grace")


def test_a_router_needs_a_region():
    with pytest.raises(ValueError, match="at least one region"):
        Router({})
