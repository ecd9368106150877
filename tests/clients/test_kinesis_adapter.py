"""The Kinesis Client Library, with its lease tables and its stream both in a replica's region."""

import re

import pytest

from globaltables.lab import Cluster
from globaltables.lab.local.processes import Child, Workspace
from support import EU, US
from support.running import Running, item
from support.toolchains import java_command
from support.waiting import eventually

pytestmark = pytest.mark.clients

KEYS = [f"key-{number}" for number in range(12)]
FOLLOWER_PATIENCE_S = 240  # it waits between many of its steps


@pytest.fixture
def rolling(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOBALTABLES_STREAMS_SHARD_LIFETIME", "20s")
    with Cluster.start(regions=[US, EU], postgres=postgres, data_dir=tmp_path / "data") as cluster:
        yield Running(cluster, tmp_path / "data/config.toml")


def test_it_reads_each_write_once_and_in_order_across_rollovers(rolling, environment_for, tmp_path):
    command = java_command("kinesis_adapter", "Follow.java")
    table = rolling.global_table()
    arn = rolling.describe(EU, table)["LatestStreamArn"]
    follower = Child(
        "follower", Workspace(tmp_path), [*command, arn], environment_for(rolling.cluster)
    )

    def write(version):
        rolling.put_all(US, table, [item(key, version=version) for key in KEYS])
        rolling.wait(table)

    def roll_over():
        before = len(rolling.shards(EU, arn))
        eventually(lambda: len(rolling.shards(EU, arn)) > before)

    def read(count):
        def records():
            log = follower.log.read_text()
            assert follower.is_running, log
            return re.findall(r"^record (\S+) (\S+) (\d+)$", log, re.M)

        eventually(lambda: len(records()) >= count, FOLLOWER_PATIENCE_S)
        return records()

    write(1)
    roll_over()  # it finds this child by listing the shards
    write(2)
    with follower:
        read(2 * len(KEYS))
        roll_over()  # and this one from the end of its parent
        write(3)
        records = read(3 * len(KEYS))

    for key in KEYS:
        shards, _, versions = zip(*(each for each in records if each[1] == key), strict=True)
        assert versions == ("1", "2", "3")
        assert len(set(shards)) == 3
    assert re.findall(r"^.* ERROR .*", follower.log.read_text(), re.M) == []
