import json
import socket
from urllib.parse import urlsplit

import pytest

from globaltables.lab.local.ports import Ports
from support import EU, REGIONS, US
from support.commands import refusal, run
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


@pytest.mark.parametrize("transport", ["direct", "kafka"])
def test_the_demo(request, tmp_path, transport):
    if transport == "kafka":
        request.getfixturevalue("local_kafka_is_available")
    result = run(
        "demo", "--transport", transport, cwd=tmp_path, TMPDIR=str(tmp_path), AWS_PROFILE="gone"
    )
    assert result.returncode == 0, result
    assert result.stdout.count(" ms for the first write") == 2
    assert f"status=shipped from {US} won everywhere" in result.stdout
    assert f"orders: equal, 1 item in {', '.join(REGIONS)}" in result.stdout
    assert not list(tmp_path.glob("*globaltables*"))
