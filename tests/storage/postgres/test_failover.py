"""A region on three PostgreSQL nodes, with real Patroni and etcd, beside a region on one."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from botocore.exceptions import BotoCoreError, ClientError

from globaltables.lab.local.postgres import create_databases, database_dsn
from support import EU, US
from support.group import NODES, PATIENCE_S, running_group
from support.running import item, refused, sql, stream
from support.topics import read_all
from support.waiting import eventually

pytestmark = pytest.mark.long

WRITERS_PER_REGION = 3
WRITES_BETWEEN_FAULTS = 100
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE $1"


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    with running_group(tmp_path_factory.mktemp("group")) as group:
        yield group


@pytest.fixture(params=["direct", "kafka"])
def regions(request, deploy, group):
    """The database's own setting would have commits wait for no standby."""
    group.wait_until_whole()
    kafka = request.getfixturevalue("kafka") if request.param == "kafka" else None
    regions = deploy(kafka=kafka)
    create_databases(group.dsn, [name := f"test_{regions.config.cluster_id}"])
    sql(group.dsn_of(group.leader()), f'ALTER DATABASE "{name}" SET synchronous_commit = local')
    regions.start(US, GLOBALTABLES_US_EAST_1_POSTGRES=database_dsn(group.dsn, name))
    regions.start(EU)
    return regions


class Writers:
    """Each key is written once, so that no loss can hide behind a later write."""

    def __init__(self, regions, table):
        self._clients, self._table = {region: regions[region] for region in (US, EU)}, table
        self._stopping = threading.Event()
        self.acknowledged = {US: [], EU: []}  # when each began and ended, and its key

    def _write(self, region, writer):
        for number in range(10**9):
            key, began = f"{region} {writer} {number}", time.monotonic()
            with suppress(ClientError, BotoCoreError):
                self._clients[region].put_item(TableName=self._table, Item=item(key))
                self.acknowledged[region].append((began, time.monotonic(), key))
            if self._stopping.wait(0.01):
                return

    def resumed_after_s(self, since):
        def ends():
            return [ended for began, ended, _ in self.acknowledged[US] if began > since]

        eventually(lambda: len(ends()) >= WRITES_BETWEEN_FAULTS, PATIENCE_S)
        return min(ends()) - since

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(2 * WRITERS_PER_REGION) as pool:
            each = [(region, n) for region in (US, EU) for n in range(WRITERS_PER_REGION)]
            futures = [pool.submit(self._write, *it) for it in each]
            try:
                yield self
            finally:
                self._stopping.set()
        for future in futures:
            future.result()


def crash_postgres(group, node):
    group.signal(node, signal.SIGKILL, spares_patroni=True)
    return lambda: None


def kill_node(group, node):
    group.signal(node, signal.SIGKILL)
    return group.processes[node].start


def freeze_node(group, node):
    """It closes no connection, and wakes up believing that it leads."""
    group.signal(node, signal.SIGSTOP)
    return lambda: group.signal(node, signal.SIGCONT)


def lose_leaders(regions, group, faults):
    table = regions.global_table()
    with Writers(regions, table).running() as writers:
        for fault in faults:
            writers.resumed_after_s(time.monotonic())
            mend = fault(group, leader := group.leader())
            took_s = writers.resumed_after_s(time.monotonic())
            print(f"{fault.__name__}: writes resumed after {took_s:.1f} s")
            assert group.leader() != leader
            mend()
            group.wait_until_whole()
    regions.wait()
    acknowledged = {key for some in writers.acknowledged.values() for *_, key in some}
    assert acknowledged <= regions.keys(US, table) == regions.keys(EU, table)
    assert regions.cluster.verify(table).equal
    assert regions.replicas(EU, table) == {US: "ACTIVE"}
    eventually(lambda: regions.problems(US) + regions.problems(EU) == [])


def test_losing_the_leader_under_load_loses_no_acknowledged_write(regions, group):
    by_way = {"kafka": [kill_node], "feed": [crash_postgres, freeze_node]}
    lose_leaders(regions, group, by_way[regions.way])


@pytest.mark.slow
@pytest.mark.parametrize("regions", ["kafka"], indirect=True)
def test_how_long_writes_take_to_resume(regions, group):
    lose_leaders(regions, group, [crash_postgres, kill_node, freeze_node] * 3)


def test_a_write_that_no_standby_has_is_neither_acknowledged_nor_published(regions, group):
    """Cancelling its wait makes PostgreSQL report success, and show it to other sessions."""
    table, leader = regions.global_table(**stream()), group.leader()
    regions.put(US, table, "safe")
    regions.wait()
    streams, arn = regions.streams(US), regions.describe(US, table)["LatestStreamArn"]
    shard = {"StreamArn": arn, "ShardId": regions.shards(US, arn)[0]["ShardId"]}
    on_leader, standbys = group.dsn_of(leader), [each for each in NODES if each != leader]
    for node in standbys:
        group.signal(node, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as pool:
            writing = pool.submit(regions.put, US, table, "unsafe")
            ((pid,),) = eventually(lambda: sql(on_leader, WAITING, "%saved_write%"))
            sql(on_leader, "SELECT pg_cancel_backend($1)", pid)
            with refused("ServiceUnavailable"):
                writing.result()
        assert regions.get(US, table, "unsafe")
        with refused("ServiceUnavailable", "no standby"):
            regions.records(US, table)
        with refused("ServiceUnavailable", "no standby"):
            streams.get_shard_iterator(**shard, ShardIteratorType="LATEST")
        with refused("ServiceUnavailable", "no standby"):
            regions[US].put_item(
                TableName=table, Item=item("unsafe"), ConditionExpression="attribute_not_exists(pk)"
            )
        # Long enough for the publisher and the feed to have found it, as they poll.
        given_up = set()
        while len(given_up) < 6:
            given_up |= {pid for (pid,) in eventually(lambda: sql(on_leader, WAITING, "%emit%"))}
        assert regions.keys(EU, table) == {"safe"}
        if regions.way == "kafka":
            assert len(read_all(regions.topic(US))) == 1
    finally:
        for node in standbys:
            group.signal(node, signal.SIGCONT)
    eventually(lambda: regions.keys(EU, table) == {"safe", "unsafe"})
