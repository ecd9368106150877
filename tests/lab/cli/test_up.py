"""`globaltables up` with servers of its own, from start to every kind of end."""

import fcntl
import json
import os
import signal
import subprocess
from contextlib import ExitStack

import psutil
import pytest

from globaltables.lab import Cluster, SetupError
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.postgres import drop_databases
from support import EU, US
from support.commands import GLOBALTABLES, refusal
from support.deployment import is_healthy
from support.running import Running, item, sql
from support.templates import global_table, saved
from support.waiting import PATIENCE_S, eventually

pytestmark = pytest.mark.long


def live_processes():
    """Each pid's parent."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = (line.split() for line in listing.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def descendants(root):
    parents, found = live_processes(), {root}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {root}


@pytest.fixture
def up(tmp_path):
    """Starts `up` in a folder that only its owner can enter, as root's home is."""
    folder = tmp_path / "a földer's name" / ".globaltables"
    folder.parent.mkdir(mode=0o700)

    def start(*arguments, wait=True):
        command = [GLOBALTABLES, "up", "--port", "0", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, cwd=folder.parent, start_new_session=True, **pipes)
        stack.enter_context(process)
        stack.callback(process.terminate)
        if not wait:
            return process
        process.said = ""
        while "Ready" not in process.said:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            process.said += line
        listing = json.loads((folder / "cluster.json").read_text())
        return process, Running(Cluster(listing["endpoint"]), folder / "config.toml")

    start.folder = folder
    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("transport", ["direct", "kafka"])
def test_every_end_leaves_no_process_and_the_data_comes_back(request, up, transport):
    if transport == "kafka":
        request.getfixturevalue("local_kafka_is_available")
    process, running = up("--regions", f"{US},{EU}", "--transport", transport)
    table = running.global_table()
    for count, ending in enumerate((signal.SIGINT, signal.SIGTERM, signal.SIGKILL), start=1):
        running.put(US, table, ending.name)
        family = descendants(process.pid)
        assert {running.pid(US), running.pid(EU)} < family
        os.killpg(process.pid, ending)  # the whole group, as a terminal does
        status = process.wait(PATIENCE_S)
        if ending != signal.SIGKILL:
            assert (status, process.stderr.read()) == (0, "")
            assert family.isdisjoint(live_processes())
        eventually(lambda: not (up.folder / "cluster.json").exists())

        process, running = up()
        eventually(lambda gone=family: gone.isdisjoint(live_processes()))
        running.wait()
        assert running.get(EU, table, ending.name) == item(ending.name)
        assert getattr(running.link(US, EU).applied, running.way) == count
    assert (running.config.transport, list(running.config.regions)) == (transport, [US, EU])


def test_a_kill_during_the_first_start_leaves_a_folder_that_works(up):
    process = up(wait=False)
    eventually((up.folder / "logs" / "initdb.log").exists)
    family = descendants(process.pid)
    process.kill()
    _, running = up()
    assert family.isdisjoint(live_processes())
    assert running[US].list_tables()["TableNames"] == []


def test_a_folder_stays_locked_until_the_last_region_has_stopped(up, postgres):
    process, running = up("--regions", US, "--postgres", postgres)
    tether = psutil.Process(running.pid(US)).parent()
    others = descendants(process.pid) - {tether.pid, running.pid(US)}
    tether.suspend()
    try:
        process.kill()
        process.wait(PATIENCE_S)
        eventually(lambda: others.isdisjoint(live_processes()))
        with (up.folder / "children.lock").open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        tether.resume()
    _, running = up("--postgres", postgres)
    assert running[US].list_tables()["TableNames"] == []


def test_cluster_json_follows_restarts_and_postgres_is_restarted_too(up):
    _, running = up("--regions", US)
    endpoint = running.config.endpoints[US]
    table = running.local_table()
    running.put(US, table, "a")
    killed = running.pid(US)
    assert json.loads((up.folder / "cluster.json").read_text()) == {
        "endpoint": running.cluster.endpoint,
        "kafka": None,
        "regions": {US: {"endpoint": endpoint, "pid": killed}},
    }
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: running.pid(US) != killed and is_healthy(endpoint))

    def postmaster():
        lines = (up.folder / "postgres" / "postmaster.pid").read_text().split()
        return int(lines[0])

    killed = postmaster()
    family = {killed, *descendants(killed)}
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: family.isdisjoint(live_processes()) and is_healthy(endpoint))
    assert postmaster() != killed
    assert running.get(US, table, "a") == item("a")


def test_a_folder_is_kept_from_misuse(up, postgres):
    def refused(*arguments):
        return refusal("up", "--port", 0, "--data-dir", up.folder, *arguments)

    process, running = up("--regions", US)
    assert "another cluster is running" in refused()
    assert running.pid(US) in descendants(process.pid)
    process.terminate()
    process.wait(PATIENCE_S)
    assert f"also has {US}" in refused("--regions", EU)
    assert "drop --postgres" in refused("--postgres", postgres)
    (up.folder / "state.json").write_text("{")
    assert "damaged" in refused()
    (up.folder / "state.json").unlink()
    assert "no state.json" in refused()


@pytest.mark.parametrize("name", ["config.toml", "cluster.json", "kafka/data/x", "state.json"])
def test_a_users_own_files_are_never_replaced(tmp_path, name):
    file = tmp_path / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("{}")
    assert "--data-dir" in refusal("up", "--port", 0, "--transport=kafka", "--data-dir", tmp_path)
    assert file.read_text() == "{}"


def test_a_lost_database_is_not_replaced_by_an_empty_one(tmp_path, postgres):
    with Cluster.start(regions=[US], postgres=postgres, data_dir=tmp_path) as cluster:
        name = f"globaltables_{cluster.status().cluster_id}_us_east_1"
    drop_databases(postgres, [name])
    line = refusal("up", "--port", 0, "--postgres", postgres, "--data-dir", tmp_path)
    assert f"{name} of {US} is no longer on its server" in line


def test_up_says_what_holds_replication_up_and_remembers_the_broker(up, postgres):
    with Ports() as ports:
        nobody = str(ports.take())
        process, running = up("--regions", f"{US},{EU}", "--postgres", postgres, "--kafka", nobody)
        running.cluster.pause(US, EU)
        process.terminate()
        process.wait(PATIENCE_S)
        process, running = up("--postgres", postgres)
        assert f"No broker answers at {nobody}" in process.said
        for name in (
            "AWS_ENDPOINT_URL_DYNAMODB",
            "AWS_ENDPOINT_URL_DYNAMODB_STREAMS",
            "GLOBALTABLES_ENDPOINT",
        ):
            assert f"export {name}={running.cluster.endpoint}\n" in process.said
        assert f"Paused {US} -> {EU}. This is still in force" in process.said
        process.terminate()
        process.wait(PATIENCE_S)


def test_a_temporary_cluster_leaves_nothing_on_the_users_server(postgres):
    with Cluster.start(regions=[US], postgres=postgres) as cluster:
        pattern = f"globaltables_{cluster.status().cluster_id}%"
        assert cluster.client(US).list_tables()["TableNames"] == []
        assert sql(postgres, "SELECT true FROM pg_database WHERE datname LIKE $1", pattern)
    assert not sql(postgres, "SELECT true FROM pg_database WHERE datname LIKE $1", pattern)


def test_a_region_that_cannot_start_says_why(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "zipkin")
    with (
        pytest.raises(SetupError, match=f"{US} did not start: OTEL_TRACES_EXPORTER cannot be"),
        Cluster.start(regions=[US], postgres=postgres, data_dir=tmp_path),
    ):
        pass


def test_a_templates_tables_are_there_when_it_is_ready_and_a_flawed_one_stops_it(up, tmp_path):
    name = {"Fn::Sub": "${Prefix}-${AWS::AccountId}"}
    resources = {"Orders": global_table(US, EU, TableName=name)}
    content = {"Parameters": {"Prefix": {"Type": "String"}}, "Resources": resources}
    path = saved(tmp_path / "shop.json", content)
    options = ("--regions", f"{US},{EU}", "--account", "123456789012", "--template", path)
    assert "name one with --template" in refusal("up", "--parameter", "Prefix=a", cwd=tmp_path)

    stopped = up(*options, wait=False)
    assert "Prefix has no default" in stopped.communicate(timeout=PATIENCE_S)[1]
    assert (stopped.returncode, (up.folder / "cluster.json").exists()) == (2, False)

    process, running = up(*options, "--parameter", "Prefix=orders")
    assert running.describe(EU, "orders-123456789012")["TableStatus"] == "ACTIVE"
    assert "created" in process.said
