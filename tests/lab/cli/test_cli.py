import json
import re
import socket
from urllib.parse import urlsplit

import pytest
from typer.main import get_group

from globaltables.lab.cli import command_line
from globaltables.lab.local.ports import Ports
from support import EU, REGIONS, US
from support.commands import GLOBALTABLES, refusal, run
from support.running import item


@pytest.fixture
def closed_port():
    with Ports() as ports:
        yield ports.take()


def test_a_partition_from_the_command_line(direct):
    def command(*arguments):
        result = run(*arguments, GLOBALTABLES_ENDPOINT=direct.cluster.endpoint)
        return result.returncode, result.stdout

    table = direct.global_table([US, EU])
    assert command("fault", "pause", US, EU) == (0, f"Paused {US} -> {EU}\n")
    direct.put(US, table, "[bold]\x1b[31m")

    code, status = command("status")
    assert code == 0
    assert f"{US} -> {EU} paused 1 0 0 0 0 0" in " ".join(status.split())
    assert f"{US} (1 item), {EU} (0 items)" in status
    code, waiting = command("wait", "--timeout", "50ms")
    assert (code, "lacks 1 write" in waiting) == (1, True)
    code, difference = command("verify", "--table", table)
    assert (code, json.dumps(item("[bold]\x1b[31m")) in difference) == (1, True)

    assert command("heal", US, EU)[0] == 0
    code, waited = command("wait", "--json")
    assert (code, json.loads(waited)) == (0, {"caught_up": True, "waiting_for": []})
    assert command("verify") == (0, f"{table}: equal, 1 item in {US}, {EU}\n")

    assert len(json.loads(command("fault", "isolate", EU, "--json")[1])["links"]) == 4
    links = json.loads(command("status", "--json")[1])["links"]
    assert [link["paused"] for link in links] == [
        EU in (x["origin"], x["destination"]) for x in links
    ]


def test_each_fault_from_the_command_line(direct, capsys):
    def command(line):
        command_line()(
            [*line.split(), "--endpoint", direct.cluster.endpoint], standalone_mode=False
        )
        return capsys.readouterr().out

    table = direct.global_table([US, EU])
    command(f"fault pause {US} {EU} --table {table}")
    command(f"fault delay {US} {EU} 800ms --jitter 0.2s")
    command(f"fault duplicate {EU} {US}")
    command(f"fault drop {EU} {US} --share 0.25")
    command(f"fault skew {US} 5s --behind")
    command(f"fault outage {EU} --hang")
    assert sorted(command("fault list").splitlines()) == [
        f"Delayed {US} -> {EU} by 800ms and up to 200ms more",
        f"Dropping 25% of the records on {EU} -> {US}",
        f"Duplicating 100% of the records on {EU} -> {US}",
        f"Outage in {EU}: calls hang",
        f"Paused {US} -> {EU}, for table {table}",
        f"The clock of {US} is 5s behind",
    ]
    direct.put_all(US, table, [item(key) for key in "abc"])
    assert "Let 2 changes through; 1 still held." in command(f"step {US} {EU} --count 2")
    assert command(f"fault isolate {EU} --duration 1h").count(", until 2") == 4
    command("heal")
    assert json.loads(command("fault list --json")) == {"faults": [], "unreachable": []}


def test_mistakes_get_one_line(direct, closed_port):
    endpoint = ("--endpoint", direct.cluster.endpoint)
    assert "did you mean eu-west-1?" in refusal("fault", "isolate", "eu-wset-1", *endpoint)
    assert "such as 800ms" in refusal("wait", "--timeout", "soon", *endpoint)
    assert "start one with `globaltables up`" in refusal("status", "--endpoint", closed_port.url)
    assert "write a URL" in refusal("status", "--endpoint", "nowhere")
    assert "did you mean kafka?" in refusal("demo", "--transport", "kafak")
    assert "did you mean replicator?" in refusal("serve", "--region", US, "--roles", "replicater")
    assert "did you mean us-east-1?" in refusal("serve", "--region", "us-east1")
    assert "cannot read missing.toml" in refusal("gateway", "--config", "missing.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--regions", f"{US},{US}"], "twice"),
        (["--regions", "Moon Base"], "cannot be 'Moon Base'"),
        (["--port", "70000"], "--port cannot be 70000"),
        (["--transport", "direct", "--kafka", "127.0.0.1:1"], "uses no broker"),
        (["--stale-reads", "1m"], "from 10ms to 10s"),
        (["--postgres", "localhost"], "write a URL"),
    ],
)
def test_up_checks_its_options_before_it_touches_anything(tmp_path, arguments, message):
    assert message in refusal("up", *arguments, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_taken_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        lines = [
            refusal("up", "--port", port, cwd=tmp_path),
            refusal("serve", "--region", US, "--listen", f"127.0.0.1:{port}"),
            refusal("gateway", GLOBALTABLES_GATEWAY_LISTEN=f"127.0.0.1:{port}"),
        ]
    for line, cure in zip(lines, ("--port", "--listen", "GATEWAY_LISTEN"), strict=True):
        assert f"port {port} on 127.0.0.1 is already in use" in line
        assert cure in line


def test_an_unreachable_database(tmp_path, postgres, closed_port):
    server = urlsplit(postgres)
    for dsn in (
        f"postgresql://someone:hunter2@{closed_port}/db",
        f"postgresql://{server.username}:hunter2@127.0.0.1:{server.port}/postgres",
        "postgresql://someone:hunter2@127.0.0.1:port/db",
    ):
        with Ports() as ports:
            listen = ("--listen", ports.take())
            served = refusal("serve", "--region", US, *listen, GLOBALTABLES_US_EAST_1_POSTGRES=dsn)
        local = refusal("up", "--port", 0, "--postgres", dsn, cwd=tmp_path)
        assert "correct postgres under [regions.us-east-1]" in served
        assert "correct --postgres" in local
        assert "hunter2" not in served + local


@pytest.mark.long
@pytest.mark.parametrize("transport", ["direct", "kafka"])
def test_the_demo(request, tmp_path, transport):
    if transport == "kafka":
        request.getfixturevalue("local_kafka_is_available")
    setting = {"cwd": tmp_path, "TMPDIR": str(tmp_path), "AWS_PROFILE": "gone"}
    result = run("demo", "--transport", transport, program=GLOBALTABLES, **setting)
    assert result.returncode == 0, result
    assert result.stdout.count(" ms for the first write") == 2
    assert re.search(rf'lost  {EU} .*"cancelled".*\n +won   {US} .*"shipped"', result.stdout)
    assert f"orders: equal, 1 item in {', '.join(REGIONS)}" in result.stdout
    assert not list(tmp_path.glob("*globaltables*"))


def test_each_command_is_found_though_not_all_are_imported():
    def names(wanted=None):
        return set(get_group(command_line(wanted)).commands)

    assert all(name in names(name) for name in names())
    assert names("up") < names() == names("--help")
