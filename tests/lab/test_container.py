"""The testcontainers class. A stand-in for the Docker engine runs its command as a process."""

import subprocess
from types import SimpleNamespace

import pytest
from testcontainers.core import container as library
from testcontainers.core.config import ConnectionMode

from globaltables.lab import SetupError
from globaltables.lab.container import GlobalTablesContainer
from globaltables.lab.local.ports import Ports
from support import EU, US
from support.commands import GLOBALTABLES


class Engine:
    """It is its own one container, whose port is a free one on loopback."""

    id = short_id = name = "stand-in"
    status = "running"
    client = SimpleNamespace(close=lambda: None)

    def __init__(self, folder):
        self._folder = folder
        with Ports() as ports:
            self._port = ports.take().port

    def create(self, image, command, ports, **_):
        self.created = image, ports
        moved = {"--host=0.0.0.0": "--host=127.0.0.1", "--port=8000": f"--port={self._port}"}
        assert moved.keys() <= set(command)
        self._command = [GLOBALTABLES, *(moved.get(each, each) for each in command)]
        return self

    def start(self, _):
        with (self._folder / "output").open("w") as output:
            self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=output)

    def logs(self, stdout=True, **_):
        return (self._folder / "output").read_bytes() if stdout else b""

    def remove(self, **_):
        self._process.terminate()
        self._process.wait()

    def reload(self):
        assert self._process.poll() is None

    def get_connection_mode(self):
        return ConnectionMode.docker_host

    def host(self):
        return "localhost"

    def port(self, _, inside):
        return {8000: self._port}[inside]


@pytest.mark.long
def test_it_is_a_ready_cluster_published_on_loopback(tmp_path, monkeypatch):
    engine = Engine(tmp_path)
    monkeypatch.setattr(library, "DockerClient", lambda: engine)
    monkeypatch.setattr(library.c, "ryuk_disabled", True)
    with GlobalTablesContainer(regions=[US, EU], lag="10ms") as container:
        cluster = container.get_cluster()
        tables = cluster.create_table("orders", "id")
        tables[US].put_item(Item={"id": "a"})
        cluster.wait()
        assert (tables[EU].scan()["Items"], cluster.status().lag_s) == ([{"id": "a"}], 0.01)
    assert engine.created == ("globaltables", {"8000": ("127.0.0.1", None)})


def test_a_mistake_is_refused_before_docker_is_asked():
    with pytest.raises(SetupError, match="did you mean 5s"):
        GlobalTablesContainer(lag="5 seconds")
